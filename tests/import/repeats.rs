//! A request counts once: across lines, files, imports and expiry.

use serde_json::{Value, json};

use crate::harness::{ANSWER_USD, Folder, answer, cost, import, plain_answer, rollup, totals, with_files};
use crate::support::{Collector, assert_close, eventually, request};

fn wait_for_expiry(collector: &Collector, id: &str) -> Value {
    eventually("expiry", 90, || Some(collector.session(id)).filter(|session| session["detail_expired"] == true))
}

fn requests_by_session(collector: &Collector) -> Value {
    let page = collector.json("/api/v1/sessions");
    let rows = page["sessions"].as_array().unwrap().iter();
    Value::Object(rows.map(|row| (row["session_id"].as_str().unwrap().into(), row["requests"].clone())).collect())
}

#[test]
fn the_final_output_count_wins_wherever_its_line_is() {
    let early = |second| answer(second, json!({ "message": { "id": "msg_1", "usage": { "output_tokens": 1 } } }));
    let last = answer(3, json!({ "message": { "id": "msg_1" }, "requestId": null }));
    let rollup = rollup(&Folder::new().lines("s.jsonl", &[early(1), early(1), plain_answer(2), last]));
    assert_eq!((&rollup["requests"], &rollup["tokens"]["output"]), (&json!(2), &json!(200)));
}

#[test]
fn copies_stay_with_the_session_that_paid_for_them() {
    let (folder, collector) = (Folder::new(), Collector::start());
    let of = |session: &str, second| answer(second, json!({ "sessionId": session }));
    let opening = json!({ "type": "queue-operation", "timestamp": plain_answer(9)["timestamp"] });
    let marked = answer(1, json!({ "sessionId": "marked", "forkedFrom": { "sessionId": "s" } }));
    let mut inherited = totals("claude-opus-5", 3.0, 9.0);
    inherited["sessionId"] = "forked".into();
    folder.lines("forked.jsonl", &[opening, of("forked", 1), of("forked", 2), of("forked", 10), inherited]);
    folder.lines("resumed.jsonl", &[plain_answer(1), plain_answer(2), of("resumed", 20)]);
    let alone = folder.lines("marked.jsonl", &[marked, of("marked", 30)]);
    folder.lines("s.jsonl", &[plain_answer(1), plain_answer(2)]);

    for path in [&alone, folder.path(), &alone] {
        import(&collector, path);
    }
    assert_eq!(requests_by_session(&collector), json!({ "s": 2, "forked": 1, "resumed": 1, "marked": 1 }));
    assert_close(collector.json("/api/v1/spend")["total_cost_usd"].as_f64().unwrap(), 5.0 * ANSWER_USD);
}

#[test]
fn a_transcript_that_has_grown_replaces_what_it_had_said() {
    let (folder, collector) = (Folder::new(), Collector::start());
    let begun = [plain_answer(1), answer(2, json!({ "message": { "usage": { "output_tokens": 1 } } }))];
    let old = folder.lines("old/s.jsonl", &begun);
    let new =
        folder.lines("new/s.jsonl", &[&begun[..], &[plain_answer(2), totals("claude-opus-5", 2.0, 0.5)]].concat());
    for path in [&old, &new, &old] {
        import(&collector, path);
    }
    let session = collector.session("s");
    assert_eq!((&session["requests"], &session["tokens"]["output"], cost(&session)), (&json!(2), &json!(200), 0.5));
}

#[test]
fn a_repeat_changes_nothing_even_after_expiry() {
    let [_, recording] = with_files();
    let (mut collector, id) = (Collector::start(), recording.session_ids()[0]);
    let state = |collector: &Collector| {
        [
            collector.session(id),
            collector.json("/api/v1/spend?group_by=day,depth,model"),
            collector.json("/api/v1/agents"),
        ]
    };
    import(&collector, &recording.folder.join("projects"));
    let first = state(&collector);
    import(&collector, &recording.folder.join("projects"));
    assert_eq!(state(&collector), first);

    collector.terminate();
    collector.flags = vec!["--retention=1s".into()];
    collector.resume();
    assert_close(cost(&wait_for_expiry(&collector, id)), recording.cost());
    let expired = state(&collector);
    assert_eq!(expired[1..], first[1..]);
    import(&collector, &recording.folder);
    import(&collector, &recording.folder.join("stream.jsonl"));
    assert_eq!(state(&collector), expired);
}

#[test]
fn a_session_that_goes_on_after_expiry_adds_only_what_is_new() {
    let (folder, mut collector) = (Folder::new(), Collector::start());
    let mut lines = vec![plain_answer(1), totals("claude-opus-5", 1.5, 0.25)];
    import(&collector, &folder.lines("s.jsonl", &lines));
    collector.terminate();
    collector.flags = vec!["--retention=1s".into()];
    collector.resume();
    wait_for_expiry(&collector, "s");
    lines.extend([plain_answer(100), totals("claude-opus-5", 2.5, 0.75)]);
    import(&collector, &folder.lines("s.jsonl", &lines));
    let session = collector.session("s");
    assert_eq!((&session["requests"], &session["tokens"]["input"], cost(&session)), (&json!(2), &json!(2500), 0.75));
}

#[test]
fn an_import_does_not_repeat_live_spend_whose_detail_has_expired() {
    let mut collector = Collector::with_flags(&["--max-live-sessions=1"]);
    let live = request(0.95, 0.5, json!({ "request_id": "r1", "input_tokens": 1000, "output_tokens": 100 }));
    collector.send([&live]);
    // Only an idle session expires, and the limit makes it one.
    eventually("the session to be idle", 30, || {
        collector.send([&request(2.0, 0.0, json!({ "session.id": format!("t{}", fastrand::u32(..)) }))]);
        (collector.session("s")["active"] == false).then_some(())
    });
    collector.terminate();
    collector.flags = vec!["--retention=1s".into()];
    collector.resume();
    wait_for_expiry(&collector, "s");
    import(&collector, &Folder::new().lines("s.jsonl", &[plain_answer(1), plain_answer(60)]));
    assert_close(cost(&collector.session("s")), 0.5 + ANSWER_USD);
}
