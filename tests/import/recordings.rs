//! Real clients' files against what really happened, alone and together with what the same runs exported.

use serde_json::{Value, json};
use spawnmeter::otlp::Signal::{self, Logs, Metrics, Traces};

use crate::harness::{column, cost, import, rollup, run_with, with_files};
use crate::support::{COST, Collector, Recording, Sample, assert_close};

#[track_caller]
fn assert_truth(recording: &Recording, rollup: &Value) {
    let truth = &recording.truth["sessions"][recording.session_ids()[0]];
    // Only events show a refusal.
    let mut rollup = rollup.clone();
    if !rollup["coverage"]["signals"].as_array().unwrap().contains(&json!("events")) {
        assert_eq!(std::mem::replace(&mut rollup["refused_spawns"], json!(0)), Value::Null);
    }
    recording.assert_rollup(&rollup);
    assert_eq!(rollup["peak_concurrent"], truth["peak_concurrent"]);
    for agent in rollup["agents"].as_array().unwrap() {
        let want = truth["agents"].as_array().unwrap().iter().find(|want| want["agent_id"] == agent["agent_id"]);
        assert_eq!(agent["agent_name"], want.unwrap()["type"]);
    }
}

/// All but the collector's account of its own work.
fn data_series(collector: &Collector) -> Vec<Sample> {
    let is_data = |name: &str| {
        let families = ["session_", "workflow_", "depth_", "user_", "agent_", "active_"];
        name.starts_with("claude_code_")
            || families.iter().any(|family| name.starts_with(&format!("spawnmeter_{family}")))
    };
    // A burn rate falls as time passes.
    collector.samples().into_iter().filter(|sample| is_data(&sample.name) && !sample.name.contains("burn")).collect()
}

#[test]
fn a_transcript_gives_the_truth_with_no_collector() {
    for recording in with_files() {
        let main = recording.folder.join(format!("projects/project/{}.jsonl", recording.session_ids()[0]));
        let rollup = rollup(&main);
        assert_truth(&recording, &rollup);
        assert_close(rollup["estimated_cost_usd"].as_f64().unwrap(), recording.cost());
    }
}

#[test]
fn an_import_gives_the_truth_and_moves_no_series() {
    for recording in with_files() {
        let mut collector = Collector::start();
        let before = data_series(&collector);
        import(&collector, &recording.folder.join("projects"));
        let session = collector.session(recording.session_ids()[0]);
        assert_truth(&recording, &session);
        assert_eq!((&session["active"], &session["burn_usd_per_minute"]), (&json!(false), &json!(0.0)));
        assert_eq!(data_series(&collector), before);
        assert_close(collector.json("/api/v1/spend")["total_cost_usd"].as_f64().unwrap(), recording.cost());

        assert!(collector.terminate().success());
        collector.resume();
        assert_eq!(collector.session(recording.session_ids()[0]), session);
    }
}

fn with_live_data(signals: &[Signal]) {
    for (recording, import_first) in with_files().iter().flat_map(|recording| [(recording, true), (recording, false)]) {
        let (collector, id) = (Collector::start(), recording.session_ids()[0]);
        if import_first {
            import(&collector, &recording.folder.join("projects"));
        }
        collector.send(recording.exports.iter().filter(|export| signals.contains(&export.signal)));
        let counted = collector.sum(COST);
        import(&collector, &recording.folder.join("projects"));
        import(&collector, &recording.folder.join("stream.jsonl"));

        let session = collector.session(id);
        assert_truth(recording, &session);
        assert_close(counted, if signals == [Traces] { 0.0 } else { recording.cost() });
        assert_close(collector.sum(COST), counted);
        assert_close(collector.json("/api/v1/spend")["total_cost_usd"].as_f64().unwrap(), recording.cost());
        if signals.contains(&Logs) {
            assert_eq!(session["estimated_cost_usd"], 0.0);
        }
    }
}

#[test]
fn every_signal_before_or_after_counts_once() {
    with_live_data(&[Metrics, Logs, Traces]);
}

#[test]
fn logs_without_traces_gain_their_tree() {
    with_live_data(&[Metrics, Logs]);
    with_live_data(&[Logs]);
}

#[test]
fn metrics_alone_gain_their_requests() {
    with_live_data(&[Metrics]);
}

#[test]
fn traces_alone_gain_their_spend() {
    with_live_data(&[Traces]);
}

#[test]
fn an_import_fills_in_lost_exports_and_leaves_a_live_sessions_series_alone() {
    for recording in with_files() {
        let collector = Collector::start();
        collector.send(&recording.exports[..4]);
        let before = data_series(&collector);
        assert!(collector.sum(COST) < recording.cost() - 0.01);
        import(&collector, &recording.folder.join("projects"));
        assert_truth(&recording, &collector.session(recording.session_ids()[0]));
        let counters = |samples: Vec<Sample>| {
            Vec::from_iter(
                samples.into_iter().filter(|sample| sample.name.contains("cost") || sample.name.contains("token")),
            )
        };
        assert_eq!(counters(data_series(&collector)), counters(before));
    }
}

#[test]
fn a_stream_has_the_tree_and_the_totals_but_no_agents_output() {
    for recording in with_files() {
        let stream = std::fs::read(recording.folder.join("stream.jsonl")).unwrap();
        let got: Value = serde_json::from_str(&run_with(&["tree", "--json", "-"], &[], &stream).clean()).unwrap();
        let want = rollup(&recording.folder.join("projects"));
        assert_close(cost(&got), recording.cost());
        for field in ["tokens", "requests", "spawned", "max_depth", "client_version"] {
            assert_eq!(got[field], want[field], "{field}");
        }
        for field in ["agent_id", "parent_agent_id", "agent_name", "status", "startup_tokens", "consumed_tokens"] {
            assert_eq!(column(&got, field), column(&want, field), "{field}");
        }
        assert_eq!(column(&got, "returned_tokens"), json!([null, null, null, null, null, null]));
        assert!(column(&got, "tokens").as_array().unwrap().iter().all(|tokens| tokens["output"].is_null()));
    }
}

#[test]
fn a_transcript_outranks_its_stream_in_any_order() {
    for recording in with_files() {
        for order in [["stream.jsonl", "projects"], ["projects", "stream.jsonl"], ["", ""]] {
            let collector = Collector::start();
            order.iter().for_each(|part| drop(import(&collector, &recording.folder.join(part))));
            assert_truth(&recording, &collector.session(recording.session_ids()[0]));
        }
    }
}
