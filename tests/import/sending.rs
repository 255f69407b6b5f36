//! What leaves the machine, under whose name, and how it gets there.

use serde_json::{Value, json};

use crate::harness::{Folder, answer, ask, import, plain_answer, run, run_with, text, with_files};
use crate::retries::{reply, serve};
use crate::support::{Collector, request};

#[test]
fn no_content_is_sent_and_a_busy_collector_gets_it_again() {
    let [_, recording] = with_files();
    let (endpoint, server) = serve(vec![reply(503, ""), reply(200, "")]);
    run(&["import", text(&recording.folder), "--endpoint", &endpoint]).clean();
    let requests = server.join().unwrap();
    assert_eq!(requests[0].body, requests[1].body);
    assert!(requests[0].head.contains(&format!("user-agent: spawnmeter/{}", env!("CARGO_PKG_VERSION"))));
    let sent = String::from_utf8_lossy(&requests[0].body);
    assert!(sent.contains("verifier"));
    for content in ["[[node:", "text removed", "Working.", "notes.txt", "task ", "developer1", "HEAD", "recordings"] {
        assert!(!sent.contains(content), "{content}");
    }
}

#[test]
fn a_proxy_is_taken_to_other_machines_only() {
    let (folder, collector) = (Folder::new(), Collector::start());
    let file = folder.lines("s.jsonl", &[plain_answer(1)]);
    let (proxy, server) = serve(vec![reply(403, "")]);
    let import = |endpoint| run_with(&["import", text(&file), "--endpoint", endpoint], &[("HTTP_PROXY", &proxy)], b"");
    let local = collector.otlp_url();
    import(&local).clean();
    import("http://collector.invalid:4318").fails_with(&format!("through HTTP_PROXY {proxy}"));
    assert_eq!(server.join().unwrap()[0].head[0], "connect collector.invalid:4318 http/1.1");
}

#[test]
fn a_long_session_fits_the_smallest_body_limit() {
    let (folder, collector) = (Folder::new(), Collector::with_flags(&["--max-body-mib=1"]));
    import(&collector, &folder.lines("s.jsonl", &Vec::from_iter((0..8000).map(plain_answer))));
    assert_eq!(collector.session("s")["requests"], 8000);
}

#[test]
fn history_lands_on_its_own_days() {
    let (folder, collector) = (Folder::new(), Collector::start());
    let on = |second, time: &str| answer(second, json!({ "timestamp": time }));
    import(&collector, &folder.lines("s.jsonl", &[on(1, "2025-03-31T23:59:59Z"), on(2, "2025-04-01T00:00:01Z")]));
    let rows = collector.json("/api/v1/spend?group_by=day")["rows"].clone();
    assert_eq!(
        [&rows[0]["day"], &rows[1]["day"], &rows[2]],
        [&json!("2025-03-31"), &json!("2025-04-01"), &Value::Null]
    );
    assert_eq!(collector.session("s")["last_seen"], "2025-04-01T00:00:01.000Z");
}

#[test]
fn the_clients_own_folder_belongs_to_its_account_and_no_other_does() {
    let (home, collector) = (Folder::new(), Collector::start());
    let session = |folder: &str, id: &str| {
        home.lines(&format!("{folder}/{id}.jsonl"), &[answer(1, json!({ "sessionId": id }))]);
        home.path().join(folder)
    };
    let import = |env: &[(&str, &str)], arguments: &[&str]| {
        let env = [env, &[("HOME", text(home.path()))]].concat();
        run_with(&[&["import", "--endpoint", &collector.otlp_url()], arguments].concat(), &env, b"").clean()
    };
    home.write(
        ".claude.json",
        json!({ "userID": "laptop", "oauthAccount": { "emailAddress": "ana@example.com" } }).to_string(),
    );
    home.write("work/.claude.json", json!({ "userID": "keyed" }).to_string());
    session(".claude/projects/p", "own");
    session("work/projects/p", "work");
    import(&[], &[]);
    import(&[("CLAUDE_CONFIG_DIR", text(&home.path().join("work")))], &[]);
    import(&[], &[text(&session("copied", "foreign"))]);
    let described = ["--user=bo@example.com", "--team=payments", "--attribute=vcs.repository.name=shop"];
    import(&[], &[&described[..], &[text(&session("named", "s"))]].concat());

    let users = ["own", "work", "foreign", "s"].map(|id| collector.session(id)["user"].clone());
    assert_eq!(users, ["ana@example.com", "keyed", "unknown", "bo@example.com"]);
    let named = collector.session("s");
    assert_eq!((&named["labels"]["team_id"], &named["repository"]), (&json!("payments"), &json!("shop")));
    collector.send([&request(1.0, 0.5, json!({ "user.email": "live@example.com" }))]);
    assert_eq!(collector.session("s")["user"], "live@example.com");
    run(&["import", "--dry-run", "--attribute=cost_usd=0"]).fails_with("sets this attribute itself");
}

#[test]
fn tokens_open_their_ports_and_errors_name_the_flag() {
    let folder = Folder::new();
    let [ingest, read] = ["ingest", "read"].map(|name| folder.write(name, format!("{name}-0123456789abcdef0123\r\n")));
    let (ingest, read) = (["--ingest-token-file", text(&ingest)], ["--read-token-file", text(&read)]);
    let mut collector = Collector::with_flags(&[ingest, read].concat());
    let file = folder.lines("s.jsonl", &[plain_answer(1)]);
    let import = ["import", text(&file)];

    ask(&collector, &import).fails_with("--ingest-token-file");
    ask(&collector, &["sessions"]).fails_with("--read-token-file");
    ask(&collector, &[&import[..], &["--dry-run"]].concat()).clean();
    assert_eq!(ask(&collector, &[&["sessions"][..], &read].concat()).clean(), "No sessions.\n");
    ask(&collector, &[import, ingest].concat()).clean();
    assert!(ask(&collector, &[["tree", "s"], read].concat()).clean().contains("requests 1"));

    collector.kill();
    ask(&collector, &import).fails_with("cannot reach");
    run(&["sessions", "--url", &collector.web]).fails_with("--url must start with http");
}

#[test]
fn the_wrong_port_and_a_rejected_record_are_errors() {
    let (folder, collector) = (Folder::new(), Collector::start());
    let absurd = answer(2, json!({ "message": { "usage": { "cache_read_input_tokens": 4_000_000_000_u32 } } }));
    let file = folder.lines("s.jsonl", &[plain_answer(1), absurd]);
    run(&["import", text(&file), "--endpoint", &collector.web_url()]).fails_with("check --endpoint");
    run(&["tree", "s", "--url", &collector.otlp_url()]).fails_with("check --url");
    ask(&collector, &["import", text(&file)]).fails_with("cache_read_tokens is too large");
    assert_eq!(collector.session("s")["requests"], 1);
}
