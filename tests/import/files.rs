//! Files as they are found on real disks.

use serde_json::{Value, json};

use crate::harness::{Folder, answer, column, plain_answer, rollup, run, text, with_files};

#[test]
fn harmless_damage_changes_nothing() {
    let [_, recording] = with_files();
    let main = recording.folder.join(format!("projects/project/{}.jsonl", recording.session_ids()[0]));
    for file in [main, recording.folder.join("stream.jsonl")] {
        let (folder, clean) = (Folder::new(), std::fs::read_to_string(file).unwrap());
        let want = rollup(&folder.write("s.jsonl", &clean));
        let half = &clean.lines().find(|line| line.contains("usage")).unwrap()[..300];
        for damaged in [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\n\n \t\n"),
            clean.trim_end().into(),
            format!("{clean}{half}"),
            format!("{clean}{clean}"),
            format!("{{\"type\":\"new\",\"message\":\"assistant\",\"version\":[7],\"modelUsage\":1}}\n{clean}"),
            clean.replace("Working.", &format!("\\ud83d {}", "long ".repeat(60_000))),
        ] {
            assert_eq!(rollup(&folder.write("s.jsonl", damaged)), want);
        }
    }
}

#[test]
fn an_unreadable_line_is_named_without_its_content_and_the_rest_counts() {
    let lines = [
        plain_answer(1).to_string(),
        "secret".into(),
        plain_answer(2).to_string()[..90].into(),
        answer(3, json!({ "message": { "usage": { "input_tokens": "secret" } } })).to_string(),
        answer(4, json!({ "timestamp": "secret" })).to_string(),
        answer(5, json!({ "message": { "usage": null } })).to_string(),
        answer(6, json!({ "requestId": "secret".repeat(200) })).to_string(),
        plain_answer(7).to_string(),
    ];
    let folder = Folder::new();
    let ran = run(&["tree", "--json", text(&folder.write("s.jsonl", lines.join("\n")))]);
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["requests"], 2);
    let named: Vec<_> = (1..=8).filter(|line| ran.err.contains(&format!("s.jsonl:{line}: "))).collect();
    assert_eq!(named, [2, 3, 4, 5, 6, 7]);
    assert!(ran.ok && ran.err.contains("missing field `usage`") && !ran.err.contains("secret"), "{}", ran.err);
}

#[test]
fn a_file_that_cannot_be_read_fails_the_command_after_the_rest() {
    let folder = Folder::new();
    let good = folder.lines("s.jsonl", &[plain_answer(1)]);
    let wide: Vec<u8> = format!("\u{feff}{}", plain_answer(2)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bad, cause) in [(folder.write("wide.jsonl", wide), "UTF-16"), (folder.path().join("gone"), "gone: No such")] {
        let ran = run(&["import", "--dry-run", text(&good), text(&bad)]);
        assert!(ran.out.contains("Requests  1\n"), "{}", ran.out);
        ran.fails_with(cause);
    }
    run(&["import", "--dry-run", text(Folder::new().path())]).fails_with("found no transcript");
    run(&["tree", text(&folder.write("notes.txt", "a note\n".repeat(50)))]).fails_with("30 more lines");
}

#[test]
fn agents_end_as_their_last_line_says_and_know_their_place() {
    let folder = Folder::new();
    let call = json!({ "stop_reason": "tool_use", "content": [{ "type": "tool_use", "id": "call", "name": "Agent" }] });
    let error = json!({ "agentId": "dies", "isApiErrorMessage": true, "message": { "model": "<synthetic>" } });
    let by = |second, agent: &str| answer(second, json!({ "agentId": agent }));
    for (agent, meta, line) in [
        (
            "agent-hangs",
            json!({ "agentType": "lead", "spawnDepth": 1 }),
            answer(2, json!({ "agentId": "hangs", "message": call })),
        ),
        ("agent-called", json!({ "toolUseId": "call" }), by(3, "called")),
        ("agent-dies", json!({ "spawnDepth": 1, "finished": true }), answer(4, error)),
        ("workflows/wf_1/agent-step", json!({ "spawnDepth": 1 }), by(5, "step")),
        ("agent-orphan", Value::Null, by(6, "orphan")),
        ("agent-acompact-0123456789abcdef", Value::Null, by(7, "acompact-0123456789abcdef")),
    ] {
        folder.lines(&format!("s/subagents/{agent}.jsonl"), &[line]);
        if !meta.is_null() {
            folder.write(&format!("s/subagents/{agent}.meta.json"), meta.to_string());
        }
    }
    folder.lines("s/subagents/workflows/wf_1/journal.jsonl", &[json!({ "type": "result", "result": "assistant" })]);

    let rollup = rollup(&folder.lines("s.jsonl", &[plain_answer(1)]));
    let rows = ["agent_id", "depth", "status", "workflow_run_id"].map(|field| column(&rollup, field));
    let mut got: Vec<_> = (0..5).map(|agent| json!(rows.each_ref().map(|column| &column[agent]))).collect();
    got.sort_by_key(Value::to_string);
    let want = json!([
        ["called", 2, "completed", null],
        ["dies", 1, "failed", null],
        ["hangs", 1, "silent", null],
        ["orphan", null, "completed", null],
        ["step", 1, "completed", "wf_1"],
    ]);
    assert_eq!(json!(got), want);
    assert_eq!((&rollup["requests"], &rollup["spawned"]), (&json!(6), &json!(5)));
}

#[test]
fn a_stream_without_times_or_agent_ids_still_has_its_tree() {
    let line = |id: i64, parent: Value, call: &str| {
        let content = json!([{ "type": "tool_use", "id": call, "name": "Task" }]);
        let stream = json!({ "sessionId": null, "session_id": "s", "timestamp": null, "parent_tool_use_id": parent });
        let mut line = answer(id, stream);
        line["message"]["content"] = content;
        line
    };
    let lines = [line(1, Value::Null, "one"), line(2, json!("one"), "two"), line(3, json!("two"), "none")];
    let rollup = rollup(&Folder::new().lines("out.json", &lines));
    assert_eq!((column(&rollup, "depth"), &rollup["tokens"]["output"]), (json!([1, 2]), &Value::Null));
}

#[test]
fn an_agent_that_goes_on_after_clear_has_not_died() {
    let folder = Folder::new();
    let working = answer(1, json!({ "agentId": "a", "message": { "stop_reason": "tool_use" } }));
    folder.lines("s/subagents/agent-a.jsonl", &[working]);
    folder.lines("t/subagents/agent-a.jsonl", &[answer(2, json!({ "agentId": "a", "sessionId": "t" }))]);
    let sessions = run(&["tree", "--json", text(folder.path())]).clean();
    let statuses = sessions.lines().map(|line| column(&serde_json::from_str(line).unwrap(), "status"));
    assert_eq!(Value::from_iter(statuses), json!([["completed"], ["completed"]]));
}
