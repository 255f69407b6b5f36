//! How `import` meets a collector that is busy, restarting, or no collector.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use spawnmeter::client::{Answer, Retry};
use ureq::http::Response;
use ureq::{Error, Timeout};

use crate::harness::{Folder, Ran, plain_answer, run, text};
use crate::support::Collector;

pub struct Request {
    /// In lower case.
    pub head: Vec<String>,
    pub body: Vec<u8>,
    at: Instant,
}

pub fn reply(status: u16, headers: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{headers}connection: close\r\n\r\n")
}

/// Takes one request for each reply, and then closes its port.
pub fn serve(replies: Vec<String>) -> (String, JoinHandle<Vec<Request>>) {
    serve_at("127.0.0.1:0", replies)
}

fn serve_at(address: &str, replies: Vec<String>) -> (String, JoinHandle<Vec<Request>>) {
    let listener = TcpListener::bind(address).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let take = move |reply: String| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let lines = stream.by_ref().lines().map(|line| line.unwrap().to_lowercase());
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).unwrap();
        let at = Instant::now();
        // The sender may hang up on a long reply.
        stream.get_mut().write_all(reply.as_bytes()).ok();
        Request { head, body, at }
    };
    (endpoint, std::thread::spawn(move || replies.into_iter().map(take).collect()))
}

fn import_to(endpoint: &str) -> Ran {
    run(&["import", text(&Folder::new().lines("s.jsonl", &[plain_answer(1)])), "--endpoint", endpoint])
}

#[test]
fn an_import_outlasts_a_restart() {
    let mut collector = Collector::start();
    collector.kill();
    let (endpoint, dying) = serve_at(&collector.otlp, vec![String::new()]);
    let import = std::thread::spawn(move || import_to(&endpoint));
    dying.join().unwrap();
    // The first retry comes in this time, and is refused.
    std::thread::sleep(Duration::from_secs(2));
    collector.resume();
    import.join().unwrap().clean();
    assert_eq!(collector.session("s")["requests"], 1);
}

#[test]
fn an_import_waits_as_long_as_it_is_asked_to() {
    let (endpoint, server) = serve(vec![reply(429, "retry-after: 3\r\n"), reply(200, "")]);
    import_to(&endpoint).clean();
    let requests = server.join().unwrap();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(3));
}

#[test]
fn an_overlong_answer_is_an_error() {
    let (endpoint, _server) = serve(vec![reply(200, "") + &"x".repeat(5 << 20)]);
    import_to(&endpoint).fails_with("more than 4 MiB");
}

fn answered(status: u16, retry_after: &str) -> Answer {
    Ok(Response::builder().status(status).header("retry-after", retry_after).body(Vec::new()).unwrap())
}

#[test]
fn a_pause_is_the_longer_of_backoff_and_retry_after_with_jitter() {
    let pause = |asked, retries| Retry::default().pause_after(&answered(503, asked), retries);
    for (asked, retries, least) in [
        ("soon", 0, 1.0),
        ("2", 4, 16.0),
        ("20", 1, 20.0),
        ("86400", 0, 60.0),
        ("Fri, 01 Jan 2100 00:00:00 GMT", 0, 60.0),
        ("Sat, 01 Jan 2000 00:00:00 GMT", 1, 2.0),
    ] {
        let pauses = [(); 20].map(|()| pause(asked, retries).unwrap().as_secs_f64());
        assert!(pauses.iter().all(|pause| (least..=least * 1.25).contains(pause)), "{asked}: {pauses:?}");
        assert!(pauses.iter().any(|pause| *pause != pauses[0]));
    }
    assert_eq!(pause("1", 5), None);
    assert_eq!(Retry::default().pause_after(&answered(500, "1"), 0), None);
}

#[test]
fn an_absent_collector_is_waited_for_only_once_it_has_been_there() {
    let absences = [Err(Error::Io(ErrorKind::ConnectionRefused.into())), Err(Error::Timeout(Timeout::Connect))];
    for sign_of_life in [answered(200, ""), Err(Error::Timeout(Timeout::Global))] {
        let mut retry = Retry::default();
        assert!(absences.iter().all(|absence| retry.pause_after(absence, 0).is_none()));
        assert_eq!(retry.pause_after(&sign_of_life, 0).is_some(), sign_of_life.is_err());
        assert!(absences.iter().all(|absence| retry.pause_after(absence, 0).is_some()));
    }
}
