//! Three replicas of the real binary.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use spawnmeter::facts::{Entry, now};

use crate::cluster::{Cluster, free_address};
use crate::place::{assert_rollups, counters, replicas, reports, store_at};
use crate::relays::round_robin;
use crate::support::{COST, Collector, Recording, assert_close, eventually, parse_samples, request};

#[test]
#[ignore = "needs postgresql"]
fn recordings_sprayed_with_repeats_equal_the_truth_on_each() {
    let cluster = Cluster::start();
    let (mut replicas, recordings) = (replicas::<3>(&cluster.url(), &[]), Recording::all());
    let mut exports: Vec<_> = recordings.iter().flat_map(|recording| &recording.exports).collect();
    exports.extend(exports.clone());
    fastrand::Rng::with_seed(8).shuffle(&mut exports);
    let store = store_at(cluster.url());
    for half in exports.chunks(exports.len() / 2) {
        std::thread::scope(|scope| {
            for (share, replica) in half.chunks(half.len().div_ceil(3)).zip(&replicas) {
                scope.spawn(|| replica.send(share.iter().copied()));
            }
        });
        // One of them goes on from a checkpoint, and must stay the same as those that never stopped.
        let seq = store.append(now(), Entry::Checkpoint.encode()).unwrap().seq;
        eventually("a checkpoint", 120, || (store.stored_seq().unwrap() >= seq).then_some(()));
        replicas[2].kill();
        replicas[2].resume();
    }

    // What a killed client sent is less than it spent, and only its own rollup says how much.
    let cost = |recording: &Recording| match recording.is_whole() {
        true => recording.cost(),
        false => replicas[0].session(recording.session_ids()[0])["cost_usd"].as_f64().unwrap(),
    };
    for replica in &replicas {
        eventually("an answer", 120, || (replica.get("/metrics", &[]).status == 200).then_some(()));
    }
    let truth = recordings.iter().map(cost).sum();
    for replica in &replicas {
        assert_rollups(replica, &recordings);
        assert_close(replica.sum(COST), truth);
        assert_close(replica.sum("spawnmeter_user_cost_usd_total"), truth);
        assert_close(reports(replica)[0]["total_cost_usd"].as_f64().unwrap(), truth);
        let own = |path| replica.get(path, &[]).text().contains("spawnmeter_exports_total");
        assert_eq!((own("/metrics"), own("/metrics/replica")), (false, true));
    }
    // A timer can fire between two reads.
    eventually("the same answers from all", 60, || {
        let answers = replicas.each_ref().map(|replica| (counters(replica.samples()), reports(replica)));
        (answers[0] == answers[1] && answers[1] == answers[2]).then_some(())
    });
}

struct Prometheus {
    process: Child,
    address: SocketAddr,
    agent: ureq::Agent,
    _folder: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(target: SocketAddr, agent: ureq::Agent) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        let job = json!({ "job_name": "fleet", "scrape_interval": "1s", "static_configs": [{ "targets": [target] }] });
        std::fs::write(folder.path().join("config.yml"), json!({ "scrape_configs": [job] }).to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args([
            "--config.file=config.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ]);
        let process = command.current_dir(&folder).stderr(Stdio::null()).spawn().expect("Prometheus is installed");
        Self { process, address, agent, _folder: folder }
    }

    fn value(&self, query: &str, at: Option<f64>) -> Option<f64> {
        let request = self.agent.get(format!("http://{}/api/v1/query", self.address)).query("query", query);
        let mut response = request.query_pairs(at.map(|at| ("time", at.to_string()))).call().ok()?;
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).ok()?;
        answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Ends the load when a test ends, even in a panic.
struct Running<'r>(&'r AtomicBool);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.store(false, SeqCst);
    }
}

/// One dollar. Like a relay, it is sent again elsewhere until it is acknowledged, and never after.
fn deliver(sender: &Collector, urls: &[String], number: u64) {
    let attributes = json!({ "session.id": format!("s{}", number / 50), "user.id": format!("u{}", number / 50 % 7) });
    let (export, mut urls) = (request(number as f64, 1.0, attributes), urls.iter().cycle().skip(number as usize % 3));
    eventually("an acknowledgement", 120, || {
        let url = format!("{}/v1/logs", urls.next()?);
        let reply = sender.call("POST", &url, &[("content-type", export.content_type())], &export.body);
        reply.ok().filter(|reply| reply.status == 200)
    });
}

#[test]
#[ignore = "needs postgresql and prometheus"]
fn under_load_a_kill_a_rolling_restart_and_a_database_crash_cost_nothing() {
    let cluster = Cluster::start();
    let mut replicas = replicas::<3>(&cluster.url(), &["--new-series-hold", "2s"]);
    let (sender, store, urls) =
        (Collector::stopped(&[]), store_at(cluster.url()), replicas.each_ref().map(Collector::otlp_url));
    let balancer = round_robin(replicas.iter().map(|replica| replica.web.clone()).collect());
    let prometheus = Prometheus::scraping(balancer, sender.agent.clone());
    deliver(&sender, &urls, 0);
    eventually("the first scrape", 120, || prometheus.value(COST, None));

    let (is_running, sent, scrapes) = (AtomicBool::new(true), AtomicU64::new(1), AtomicU64::new(0));
    let repeat = |pause, step: &mut dyn FnMut()| {
        while is_running.load(SeqCst) {
            step();
            sleep(Duration::from_millis(pause));
        }
    };
    std::thread::scope(|scope| {
        let _running = Running(&is_running);
        for _ in 0..6 {
            scope.spawn(|| repeat(10, &mut || deliver(&sender, &urls, sent.fetch_add(1, SeqCst))));
        }
        scope.spawn(|| repeat(1000, &mut || drop(store.append(now(), Entry::Checkpoint.encode()))));
        let watcher = scope.spawn(|| {
            let mut last = BTreeMap::new();
            repeat(50, &mut || {
                let reply = sender.call("GET", &format!("http://{balancer}/metrics"), &[], &[]);
                let Some(reply) = reply.ok().filter(|reply| reply.status == 200) else { return };
                let now = counters(parse_samples(&reply.text()));
                assert!(last.iter().all(|(series, was)| now.get(series) >= Some(was)), "{last:?} fell to {now:?}");
                last = now;
                scrapes.fetch_add(1, SeqCst);
            });
        });
        let carry_on = || {
            let (exports, reads) = (sent.load(SeqCst) + 400, scrapes.load(SeqCst) + 6);
            let has_gone_on = || sent.load(SeqCst) >= exports && scrapes.load(SeqCst) >= reads;
            eventually("the load to go on", 120, || (has_gone_on() || watcher.is_finished()).then_some(()));
        };
        eventually("a checkpoint", 120, || store.stored_seq().ok().filter(|&seq| seq > 100));
        replicas[0].kill();
        carry_on();
        replicas[0].resume();
        for replica in &mut replicas {
            carry_on();
            assert!(replica.terminate().success());
            replica.resume();
        }
        for end in [Cluster::stop, Cluster::crash] {
            carry_on();
            end(&cluster);
            cluster.resume();
        }
        carry_on();
    });

    let sent = sent.into_inner() as f64;
    for replica in &replicas {
        eventually("an answer", 120, || (replica.get("/metrics", &[]).status == 200).then_some(()));
        assert_eq!((replica.sum(COST), &reports(replica)[0]["total_cost_usd"]), (sent, &json!(sent)));
    }
    // Asked at the time of a sample, so that nothing is extrapolated.
    let at = eventually("the last scrape", 120, || {
        prometheus.value(&format!("timestamp({COST}) and {COST} == {sent}"), None)
    });
    let increase = prometheus.value(&format!("sum(increase({COST}[1h]))"), Some(at)).unwrap();
    println!("{sent} dollars were sent, and increase() gives {increase}");
    assert!((increase / sent - 1.0).abs() < 0.02, "increase() gives {increase} for {sent}");
    assert_eq!(prometheus.value(&format!("sum(resets({COST}[1h]))"), Some(at)), Some(0.0));
}
