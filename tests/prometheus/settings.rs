//! The shipped files agree with the binary.

use std::process::Command;

use serde_json::{Value, json};
use spawnmeter::claude_code::settings::recommended;

use crate::files;
use crate::support::BINARY;

#[test]
fn the_managed_settings_are_the_recommended_ones() {
    let shipped = |name: &str| serde_json::from_str::<Value>(&files::read(format!("deploy/clients/{name}"))).unwrap();
    let mut env: Value = recommended("https://spawnmeter.example.com:4318", Some("INGEST_TOKEN")).into_iter().collect();
    assert_eq!(shipped("managed-settings.json"), json!({ "env": env }));
    env["OTEL_TRACES_EXPORTER"] = "otlp".into();
    env["CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"] = "1".into();
    assert_eq!(shipped("managed-settings-before-2.1.310.json"), json!({ "env": env }));
}

/// The collector would ignore a misspelt variable without a word.
#[test]
fn each_variable_that_a_deployment_sets_is_a_flag() {
    let help = String::from_utf8(Command::new(BINARY).args(["serve", "--help"]).output().unwrap().stdout).unwrap();
    let variables = |text: &str| -> Vec<String> {
        let words = text.split(|letter: char| !letter.is_ascii_uppercase() && letter != '_');
        words
            .filter(|word| word.strip_prefix("SPAWNMETER_").is_some_and(|rest| !rest.is_empty()))
            .map(String::from)
            .collect()
    };
    let known = variables(&help);
    for file in [
        "Dockerfile",
        "compose/collector.yaml",
        "compose/compose.replicas.yaml",
        "helm/spawnmeter/templates/_pod.tpl",
        "helm/spawnmeter/values.yaml",
        "systemd/spawnmeter.service",
    ] {
        let used = variables(&files::read(format!("deploy/{file}")));
        assert!(!used.is_empty() && used.iter().all(|name| known.contains(name)), "{file} sets {used:?}");
    }
}
