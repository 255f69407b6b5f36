//! Trees, sessions and label sets far beyond real ones: exact totals, in bounded memory.

use serde_json::Value;
use spawnmeter::otlp::Signal;

use crate::support::{COST, Collector, Export, eventually};
use crate::tools::{assert_memory_under, dollar};

fn send_in_batches(collector: &Collector, records: impl Iterator<Item = Export>) {
    records.collect::<Vec<_>>().chunks(500).for_each(|batch| collector.send([&Export::merged(batch)]));
    // A read gives up after a few seconds, which an unoptimised build on a busy machine may need more than.
    eventually("the ledger to catch up", 180, || (collector.get("/metrics", &[]).status == 200).then_some(()));
}

fn agent(number: u64, parent: Option<u64>) -> Export {
    let (id, parent) = (format!("a{number}"), parent.map_or_else(String::new, |parent| format!("a{parent}")));
    dollar(Signal::Logs, number, &[("query_source", "agent:custom"), ("agent_id", &id), ("parent_agent_id", &parent)])
}

fn summary(collector: &Collector) -> Value {
    collector.json("/api/v1/sessions")["sessions"][0].take()
}

#[test]
fn a_chain_10_000_deep_in_either_order() {
    for order in [(0..10_000).collect::<Vec<u64>>(), (0..10_000).rev().collect()] {
        let mut collector = Collector::start();
        send_in_batches(&collector, order.into_iter().map(|number| agent(number, number.checked_sub(1))));
        collector.kill();
        collector.resume();
        assert_eq!(summary(&collector)["max_depth"], 10_000);
        let session = collector.session("s");
        let top = session["agents"].as_array().unwrap().iter().find(|agent| agent["depth"] == 1).unwrap();
        assert_eq!((&top["agent_id"], &top["subtree_cost_usd"]), (&"a0".into(), &10_000.0.into()));
        assert!(collector.samples().len() < 500);
        assert_memory_under(&collector, 192);
    }
}

#[test]
fn a_session_of_100_000_agents() {
    let collector = Collector::start();
    send_in_batches(&collector, (0..100_000).map(|number| agent(number, (number >= 100).then_some(number % 100))));
    let summary = summary(&collector);
    assert_eq!((&summary["spawned"], &summary["max_depth"]), (&100_000.into(), &2.into()));
    assert_eq!(collector.sum(COST), 100_000.0);
    assert_memory_under(&collector, 384);
}

#[test]
fn past_the_live_sessions_the_oldest_leave_memory_and_nothing_is_lost() {
    let mut collector = Collector::with_flags(&["--max-live-sessions", "100"]);
    let sessions = |at| (0..3000).map(move |number| dollar(Signal::Logs, at, &[("session.id", &format!("s{number}"))]));
    send_in_batches(&collector, sessions(0));
    assert!(collector.sum_by("spawnmeter_limit_reached_total", "limit")["live_sessions"] >= 2900.0);
    assert_memory_under(&collector, 128);
    collector.terminate();
    collector.resume();
    eventually("few sessions in memory", 60, || {
        (1.0..=100.0).contains(&collector.sum("spawnmeter_resident_sessions")).then_some(())
    });
    send_in_batches(&collector, sessions(0).chain(sessions(1)));
    assert_eq!((collector.sum(COST), &collector.session("s0")["requests"]), (6000.0, &2.into()));
}

#[test]
fn a_client_that_invents_labels_cannot_flood_prometheus() {
    let collector =
        Collector::with_flags(&["--max-label-sets", "20", "--max-user-series", "20", "--max-gauge-sessions", "5"]);
    let invented = |at: u64| {
        let word = format!("w{at}");
        dollar(Signal::Logs, at, &["session.id", "user.id", "model", "team.id", "app.version"].map(|key| (key, &*word)))
    };
    send_in_batches(&collector, (0..2000).map(invented));
    assert_eq!((collector.sum(COST), collector.sum("spawnmeter_user_cost_usd_total")), (2000.0, 2000.0));
    let series = collector.samples().len();
    assert!(series < 700, "{series} series");
    assert_memory_under(&collector, 128);
}
