//! What Prometheus makes of the scrape, with no feature flag.

use std::fs::File;
use std::process::Command;

use serde_json::json;

use crate::stack::{SCRAPE_SECONDS, Stack};
use crate::support::{COST, Collector, Recording, request};

/// `increase()` extrapolates from the last scrape to the moment asked for, so this asks for the worst moment, a whole
/// interval later, once the youngest series has enough samples to keep that under 2%.
fn increase(stack: &Stack, metric: &str) -> f64 {
    stack.wait_for(&format!("min(count_over_time({metric}[1h])) > 60"));
    let moment = stack.wait_for(&format!("max(timestamp({metric}))")) + SCRAPE_SECONDS - 0.001;
    stack.wait_for(&format!("sum(increase({metric}[1h] @ {moment:.3}))"))
}

#[test]
#[ignore = "needs prometheus and prometheus-alertmanager"]
fn increase_is_within_two_percent_of_the_truth_across_a_crash() {
    let (mut stack, mut truth) = (Stack::start(), 0.0);
    let recordings: Vec<_> = Recording::all().into_iter().filter(Recording::is_whole).collect();
    for (index, recording) in recordings.iter().enumerate() {
        stack.collector.send(&recording.exports);
        truth += recording.cost();
        if index == recordings.len() / 2 {
            stack.wait_for(&format!("min({COST}) > 0"));
            stack.collector.kill();
            stack.collector.resume();
        }
    }
    stack.wait_for(&format!("sum({COST}) > {truth} - 1e-6"));
    let seen = increase(&stack, COST);
    println!("{} recordings: increase() is {seen:.4}, and the truth {truth:.4}", recordings.len());
    assert!((seen / truth - 1.0).abs() < 0.02, "increase() is {seen}, and the truth {truth}");
}

#[test]
#[ignore = "needs prometheus and prometheus-alertmanager"]
fn a_one_off_run_shows_only_because_of_the_hold() {
    let stacks = [(Stack::start(), 600.0), (Stack::with_hold("0s"), 0.0)];
    stacks.iter().for_each(|(stack, _)| stack.collector.send([&request(0.0, 600.0, json!({}))]));
    for (stack, expected) in &stacks {
        stack.wait_for(&format!("{COST} == 600"));
        let seen = increase(stack, COST);
        assert!((seen - expected).abs() <= 0.02 * expected, "increase() is {seen}, should be {expected}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_nothing_wrong_with_a_scrape() {
    let collector = Collector::start();
    Recording::all().iter().for_each(|recording| collector.send(&recording.exports));
    let scrape = collector.folder.path().join("scrape");
    for path in ["/metrics", "/metrics/replica"] {
        let reply = collector.get(path, &[]);
        assert_eq!(reply.status, 200);
        std::fs::write(&scrape, reply.body).unwrap();
        let lint = Command::new("promtool").args(["check", "metrics"]).stdin(File::open(&scrape).unwrap()).output();
        let lint = lint.expect("promtool is installed");
        assert!(lint.status.success(), "{path}: {}", String::from_utf8_lossy(&lint.stderr));
    }
}
