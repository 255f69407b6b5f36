//! Small inputs of the kinds that give wrong totals elsewhere.

use serde_json::{Value, json};

use crate::support::{COST, Collector, Export, assert_close, event, point, request, span};

fn counted(exports: &[Export]) -> Collector {
    let collector = Collector::start();
    collector.send(exports);
    collector
}

fn depths(collector: &Collector) -> Value {
    collector.session("s")["by_depth"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["depth"], row["cost_usd"]]))
        .collect()
}

#[test]
fn totals() {
    let (delta, sum) = (
        |start, end, value: f64| point(start, end, value, false, json!({})),
        |start, end, value: f64| point(start, end, value, true, json!({})),
    );
    let main = |at, cost: f64| request(at, cost, json!({}));
    let timeless = Export {
        body: String::from_utf8(request(0.0, 1, json!({ "request_id": "" })).body)
            .unwrap()
            .replace("1798000000000000000", "0")
            .into(),
        ..main(0.0, 0.0)
    };
    for (what, exports, want) in [
        (
            "deltas with gaps, overlaps and a retry",
            vec![delta(0.0, 60.0, 1.0), delta(5.0, 55.0, 2.0), delta(200.0, 200.0, 4.0), delta(0.0, 60.0, 1.0)],
            7.0,
        ),
        (
            "two cumulative processes, out of order",
            vec![sum(0.0, 120.0, 3.0), sum(5.0, 65.0, 1.0), sum(0.0, 60.0, 2.0), sum(5.0, 125.0, 1.0)],
            4.0,
        ),
        ("both ledgers", vec![main(1.0, 1.0), delta(0.0, 60.0, 1.0)], 1.0),
        ("metrics stop", vec![main(1.0, 1.0), delta(0.0, 60.0, 1.0), main(70.0, 2.0)], 3.0),
        ("events stop", vec![main(1.0, 1.0), delta(0.0, 60.0, 1.0), delta(60.0, 120.0, 2.0)], 3.0),
        (
            "a gateway's one request id",
            [1.0, 2.0, 2.0].map(|at| request(at, at, json!({ "request_id": "same" }))).into(),
            3.0,
        ),
        (
            "numbers in three encodings",
            vec![main(1.0, 0.5), request(2.0, 1, json!({})), request(3.0, "0.5", json!({}))],
            2.0,
        ),
        ("no time and no id", vec![timeless.clone(), timeless], 2.0),
        ("a span's cost", vec![span(0.0, 1.0, "02", "01", json!({ "cost_usd": 5.0 })), main(1.0, 1.0)], 1.0),
        ("a laptop's clock years ahead", vec![main(2e8, 1.0), main(1.0, 2.0)], 3.0),
    ] {
        let collector = counted(&exports);
        let session = collector.session("s")["cost_usd"].as_f64().unwrap();
        let report = collector.json("/api/v1/spend")["total_cost_usd"].as_f64().unwrap();
        assert_eq!([collector.sum(COST), session, report], [want; 3], "{what}");
    }
}

#[test]
fn rounding_is_no_gap() {
    let thirds = [1.0, 2.0, 3.0].map(|at| request(at, 1.0 / 3.0, json!({ "agent_id": "a" })));
    let collector = counted(&thirds);
    collector.send([&point(0.0, 60.0, 1.0, false, json!({ "query_source": "subagent", "agent.name": "Explore" }))]);
    assert_eq!(depths(&collector), json!([[1, 0.999_999_999]]));
}

#[test]
fn labels_follow_the_events_where_the_ledgers_differ() {
    let collector = counted(&[request(1.0, 0.25, json!({})), request(2.0, 0.5, json!({ "agent_id": "a" }))]);
    collector.send([&point(0.0, 60.0, 0.75, false, json!({ "model": "us.anthropic.claude-opus-5-v1:0[1m]" }))]);
    assert_eq!(json!(collector.sum_by(COST, "query_source")), json!({ "main": 0.25, "subagent": 0.5 }));
    assert_eq!(json!(collector.sum_by(COST, "model")), json!({ "claude-opus-5": 0.75 }));
}

#[test]
fn cycles_and_missing_ancestors_have_an_unknown_depth() {
    let agent =
        |at, id: &str, parent: Option<&str>| request(at, at, json!({ "agent_id": id, "parent_agent_id": parent }));
    let collector = counted(&[
        agent(1.0, "a", None),
        agent(2.0, "b", Some("lost")),
        agent(4.0, "c", Some("d")),
        agent(8.0, "d", Some("c")),
        agent(16.0, "e", Some("e")),
    ]);
    assert_eq!(depths(&collector), json!([[1, 1.0], [null, 30.0]]));
    assert_eq!(collector.session("s")["agents"].as_array().unwrap().len(), 5);
    collector.send([&agent(32.0, "lost", Some("a"))]);
    assert_eq!(depths(&collector), json!([[1, 1.0], [2, 32.0], [3, 2.0], [null, 28.0]]));
}

#[test]
fn a_span_names_a_teammate_and_overrules_an_events_parent() {
    let id = "a0123456789abcdef";
    let collector = counted(&[
        request(1.0, 1, json!({})),
        span(0.5, 1.0, "02", "01", json!({ "request_id": "r1", "agent_id": "mate" })),
        request(2.0, 2, json!({ "agent_id": id })),
        span(2.5, 3.0, "03", "01", json!({ "agent_id": id.replacen('a', "acompact-", 1), "parent_agent_id": "mate" })),
    ]);
    assert_eq!(depths(&collector), json!([[1, 1.0], [2, 2.0]]));
}

#[test]
fn what_metrics_cannot_show_is_null() {
    let collector = counted(&[point(0.0, 60.0, 2.0, false, json!({ "query_source": "subagent" }))]);
    let session = collector.session("s");
    for field in ["requests", "spawned", "running", "peak_concurrent", "refused_spawns", "web_searches", "max_depth"] {
        assert_eq!(session.get(field), Some(&Value::Null), "{field}");
    }
    assert_eq!(depths(&collector), json!([[null, 2.0]]));
    assert!(collector.sum_by("spawnmeter_session_cap_used", "cap").is_empty());
}

#[test]
fn the_other_metrics_count_once_and_make_no_session() {
    let started = point(0.0, 1.0, 1, false, json!({ "metric": "session.count", "start_type": "fresh" }));
    let active = |end, seconds| point(0.0, end, seconds, true, json!({ "metric": "active_time.total", "type": "cli" }));
    let collector = counted(&[
        started.clone(),
        started,
        active(60.0, 1.5),
        active(120.0, 2.25),
        event(1.0, "user_prompt", json!({})),
    ]);
    assert_eq!(json!(collector.sum_by("claude_code_session_count_total", "start_type")), json!({ "fresh": 1.0 }));
    assert_close(collector.sum("claude_code_active_time_seconds_total"), 2.25);
    assert_eq!(
        (collector.json("/api/v1/sessions")["sessions"].clone(), collector.get("/api/v1/sessions/s", &[]).status),
        (json!([]), 404)
    );
}

#[test]
fn the_user_is_the_best_name_that_any_record_gave() {
    let collector = counted(&[
        request(1.0, 1, json!({ "user.email": "ana@example.com", "enduser.id": "7" })),
        request(2.0, 1, json!({ "enduser.id": "7" })),
    ]);
    assert_eq!(collector.session("s")["user"], "ana@example.com");
}

#[test]
fn what_was_not_sent_is_not_zero() {
    let session = counted(&[request(1.0, 1, json!({ "agent_id": "b", "parent_agent_id": "lost" }))]).session("s");
    let agent = &session["agents"][0];
    assert_eq!(
        json!([session["max_depth"], agent["startup_tokens"], agent["consumed_tokens"], agent["returned_tokens"]]),
        json!([null, null, null, null])
    );
    let session =
        counted(&[point(0.0, 60.0, 7, false, json!({ "metric": "token.usage", "type": "input" }))]).session("s");
    assert_eq!(json!([session["cost_usd"], session["tokens"]["input"]]), json!([null, 7]));
}

#[test]
fn one_mislabelled_point_takes_nothing_from_a_label_that_both_ledgers_agree_on() {
    let haiku = json!({ "model": "claude-haiku-5" });
    let collector = counted(&[
        point(0.0, 60.0, 1, false, json!({})),
        request(1.0, 1, json!({ "agent_id": "a" })),
        request(61.0, 1, haiku.clone()),
        point(60.0, 120.0, 1, false, haiku),
    ]);
    assert_eq!(json!(collector.sum_by(COST, "model")), json!({ "claude-haiku-5": 1.0, "claude-opus-5": 1.0 }));
}
