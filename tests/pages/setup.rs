//! `setup` and `completions`, with their output given to real shells.

use std::collections::BTreeMap;
use std::process::{Command, Output};

use crate::support::BINARY;

pub const AWKWARD_TOKEN: &str = r#"a'b"c$HOME`id`\;%2C+/=="#;

fn spawnmeter(arguments: &[&str]) -> Output {
    Command::new(BINARY).args(arguments).env_clear().output().unwrap()
}

#[track_caller]
pub fn setup(token: &str, arguments: &[&str]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}# for laptops\r\n{token}\r\n")).unwrap();
    let output = spawnmeter(&[&["setup", "--ingest-token-file", file.path().to_str().unwrap()], arguments].concat());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The client's variables once `sh` has run the script.
pub fn evaluated(script: &str) -> BTreeMap<String, String> {
    let output =
        Command::new("/bin/sh").args(["-ec", &format!("{script}\n/usr/bin/env")]).env_clear().output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let ours = text.lines().filter(|line| ["OTEL_", "CLAUDE_", "NODE_"].iter().any(|start| line.starts_with(start)));
    ours.map(|line| line.split_once('=').unwrap()).map(|(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn a_shell_and_a_settings_file_get_the_same_awkward_values() {
    let arguments = [
        "--endpoint",
        "https://[::1]:4318/",
        "--team",
        "R&D, Zürich=1 'x' $(id) 5%",
        "--user",
        "a+b@example.com",
        "--attribute",
        "cost_center=a;b",
        "--ca-file",
        r"C:\Program Files\ca.pem",
    ];
    let variables = evaluated(&setup(AWKWARD_TOKEN, &arguments).unwrap());
    let attributes = "team.id=R%26D%2C%20Z%C3%BCrich%3D1%20%27x%27%20%24%28id%29%205%25,enduser.id=a%2Bb@example.com,cost_center=a%3Bb";
    let expected = [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
        ("OTEL_METRICS_EXPORTER", "otlp"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "cumulative"),
        ("OTEL_METRICS_INCLUDE_VERSION", "true"),
        ("OTEL_METRICS_INCLUDE_ENTRYPOINT", "true"),
        ("NODE_EXTRA_CA_CERTS", r"C:\Program Files\ca.pem"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://[::1]:4318"),
        // Over HTTP the client decodes attributes, but not headers.
        ("OTEL_EXPORTER_OTLP_HEADERS", &format!("Authorization=Bearer {AWKWARD_TOKEN}")),
        ("OTEL_RESOURCE_ATTRIBUTES", attributes),
    ];
    assert_eq!(variables, expected.map(|(name, value)| (name.into(), value.into())).into());

    let file = setup(AWKWARD_TOKEN, &[&arguments[..], &["--format", "managed"]].concat()).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&file).unwrap(), serde_json::json!({ "env": variables }));
}

#[test]
fn powershell_gets_its_quotes_doubled() {
    let script = setup("a'b$c", &["--format", "powershell"]).unwrap();
    assert!(script.ends_with("$env:OTEL_EXPORTER_OTLP_HEADERS = 'Authorization=Bearer a''b$c'\n"), "{script}");
}

#[test]
fn agent_names_say_what_else_is_exported() {
    let output = spawnmeter(&["setup", "--agent-names", "--traces"]);
    let variables = evaluated(str::from_utf8(&output.stdout).unwrap());
    for (name, value) in
        [("OTEL_LOG_TOOL_DETAILS", "1"), ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"), ("OTEL_TRACES_EXPORTER", "otlp")]
    {
        assert_eq!(variables[name], value);
    }
    assert!(String::from_utf8(output.stderr).unwrap().contains("also exports Bash commands"));
}

#[test]
fn settings_that_would_not_work_are_refused() {
    for (token, arguments, cause) in [
        ("a,b", &[][..], "has a comma"),
        ("t", &["--endpoint", "localhost:4318"], "not an http:// or https:// URL"),
        ("t", &["--endpoint", "http://localhost:4318/v1/logs"], "a signal's path"),
        ("t", &["--ca-file", "ca.pem"], "absolute path"),
        ("t", &["--team", " "], "empty"),
        ("t", &["--attribute", "a b=c"], "NAME=VALUE"),
    ] {
        let error = setup(token, arguments).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, spawnmeter(&["completions", "bash"]).stdout).unwrap();
    let complete = r#". "$0"; COMP_WORDS=(spawnmeter "$@"); COMP_CWORD=$#; _spawnmeter spawnmeter "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
    for (words, completion) in [(&["doc"][..], "doctor\n"), (&["setup", "--agent"], "--agent-names\n")] {
        let output = Command::new("bash").args(["-c", complete]).arg(script.path()).args(words).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), completion);
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(
            String::from_utf8(spawnmeter(&["completions", shell]).stdout).unwrap().contains("agent-names"),
            "{shell}"
        );
    }
}
