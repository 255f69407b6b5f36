//! Long sessions, whose past is summed and not matched again.

use fastrand::Rng;
use serde_json::{Value, json};
use spawnmeter::facts::{Entry, SECOND};

use crate::properties::cases;
use crate::rig::Rig;
use crate::runs::{call, result};
use crate::support::{Export, event, request};

/// One spawn at `at`, with any of its records lost, nameless, or oddly timed. Each comes with when it is sent.
fn spawn(at: f64, nth: u32, rng: &mut Rng) -> Vec<(f64, Export)> {
    let (id, length) = (format!("t{nth}"), rng.choice([0.5, 3.0, 20.0, 90.0, 700.0]).unwrap() * rng.f64());
    if rng.u8(..12) == 0 {
        return vec![(at, call(at, &id)), (at, result(at + 0.001, &id, Some("AgentPreconditionError")))];
    }
    let earlier = |rng: &mut Rng| format!("a{}", nth.saturating_sub(rng.u32(1..30)));
    let mut actor = match rng.u8(..40) {
        0..4 => json!({ "query_source": "agent:custom", "service.version": "2.1.247" }),
        4 => json!({ "agent_id": earlier(rng) }),
        5 => json!({ "agent_id": format!("a{nth}"), "parent_agent_id": earlier(rng) }),
        6 => json!({ "agent_id": format!("a{nth}"), "workflow.run_id": "w" }),
        _ => json!({ "agent_id": format!("a{nth}") }),
    };
    let (end, in_background, fails) = (at + length + 0.02, rng.bool(), rng.u8(..6) == 0);
    let mut records = vec![(at, call(at, &id))];
    records.extend([at + 0.01 + length * rng.f64(), end - 0.001].map(|at| (at, request(at, 1, actor.clone()))));
    if rng.u8(..20) == 0 {
        actor["session.id"] = "next".into();
        records.push((end, request(end, 1, actor.clone())));
    }
    let duration: Value = if rng.u8(..8) == 0 { rng.u32(..900_000) } else { ((end - at) * 1000.0) as u32 }.into();
    (actor["duration_ms"], actor["is_async"], actor["query_source"]) =
        (duration, in_background.into(), "subagent".into());
    records.push((end, event(end, if fails { "api_error" } else { "subagent_completed" }, actor)));
    let returned = if in_background { at } else { end } + 0.002;
    records.push((returned, result(returned, &id, (fails && !in_background).then_some("Died"))));
    records.retain(|_| rng.u8(..15) > 0);
    records
        .into_iter()
        .map(|(sent, export)| (if rng.u8(..60) == 0 { sent + 3000.0 * rng.f64() } else { sent }, export))
        .collect()
}

/// A debug build also compares each derivation with one from the start.
#[test]
fn a_session_that_was_followed_all_along_equals_one_that_is_read_whole() {
    // With 119, a run is given a call that is later than all its agent's records.
    for seed in (0..cases().div_ceil(12)).chain([119]) {
        let (mut rng, mut at, mut records) = (Rng::with_seed(seed.into()), 1.0, Vec::new());
        for nth in 0..150 {
            at += rng.choice([0.004, 1.0, 30.0, 30.0, 200.0, 800.0]).unwrap() * rng.f64();
            records.extend(spawn(at, nth, &mut rng));
        }
        records.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rig = Rig::new();
        let start = rig.now;
        rig.stores_checkpoints = false;
        for (sent, export) in &records {
            rig.now = start + (sent * SECOND as f64) as i64;
            rig.send([export]).enter(Entry::Tick);
        }
        rig.stores_checkpoints = true;
        let followed = rig.rollup("s");
        assert!(followed.spawned > Some(100));
        assert_eq!(rig.restart().enter(Entry::Checkpoint).restart().rollup("s"), followed, "seed {seed}");
    }
}
