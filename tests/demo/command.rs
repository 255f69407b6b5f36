//! The command, as someone who also runs a real collector would meet it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{BINARY, COST, Collector, eventually};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn it_shows_a_month_a_runaway_and_every_finding_and_leaves_nothing_behind() {
    // Never started: it only reads the demo's web port.
    let mut reader = Collector::stopped(&[]);
    let scratch = tempfile::tempdir().unwrap();
    let mut demo = Command::new(BINARY);
    demo.args(["demo", "--web-listen", "127.0.0.1:0"]).env("TMPDIR", scratch.path()).stdout(Stdio::piped());
    demo.env("SPAWNMETER_DATA_DIR", reader.data_dir()).env("SPAWNMETER_IDENTITY", "pseudonym");
    demo.env("SPAWNMETER_DATABASE_URL", format!("host={} user=real", reader.folder.path().display()));
    let mut demo = Running(demo.env("SPAWNMETER_READ_TOKEN_FILE", reader.data_dir().join("tokens")).spawn().unwrap());
    let lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let lines: Vec<_> = lines.take_while(|line| !line.contains("Ctrl-C")).collect();
    assert!(lines[0].contains("simulated"), "{lines:?}");
    let banner: BTreeMap<_, _> = lines.iter().filter_map(|line| line.trim().split_once("  ")).collect();
    reader.web = banner["Web"].trim().replace("http://", "");
    assert!(banner["Store"].contains(scratch.path().to_str().unwrap()));

    let list = |query: &str| reader.json(&format!("/api/v1/sessions?{query}"))["sessions"].as_array().unwrap().clone();
    let past = list("active=false&limit=1000");
    let cost: f64 = past.iter().map(|session| session["cost_usd"].as_f64().unwrap()).sum();
    assert_eq!(banner["History"], format!("{} sessions, ${cost:.2}", past.len()));
    assert!(reader.json("/api/v1/spend?group_by=day")["rows"].as_array().unwrap().len() >= 30);

    let rollup = |session: &Value| reader.session(session["session_id"].as_str().unwrap());
    let live: Vec<_> = list("active=true&sort=cost_usd").iter().map(rollup).collect();
    assert!(live.iter().all(|session| session["user"].as_str().unwrap().ends_with("@example.com")));
    let is_over_budget = |session: &&Value| session["cost_usd"].as_f64().unwrap() > 100.0;
    assert_eq!((live.iter().filter(is_over_budget).count(), &live[0]["max_depth"]), (1, &Value::from(3)));
    assert!(reader.sum_by("spawnmeter_session_burn_usd_per_minute", "session_id").values().any(|&burn| burn > 3.0));
    assert!(live.iter().any(|session| session["peak_concurrent"] == 56));
    let findings = live.iter().flat_map(|session| session["findings"].as_array().unwrap());
    let kinds: BTreeSet<_> = findings.map(|finding| finding["kind"].as_str().unwrap()).collect();
    let all = "costly_leaf dead_agent fan_out_cache heavy_startup long_loop needless_layer pass_through";
    assert_eq!(kinds, all.split(' ').collect());

    let spent = reader.sum(COST);
    eventually("more live spend", 60, || (reader.sum(COST) > spent).then_some(()));

    crate::support::signal("INT", demo.0.id());
    assert!(demo.0.wait().unwrap().success());
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert!(!reader.data_dir().exists());
}

#[test]
fn a_bad_address_is_named() {
    let output = Command::new(BINARY).args(["demo", "--web-listen", "9417"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("write it as HOST:PORT"));
}
