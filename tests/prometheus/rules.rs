//! Each alert has its runbook entry and its rule tests.

use std::collections::BTreeSet;
use std::process::Command;

use crate::files;

const RULES: &str = "deploy/prometheus/rules";
const RULE_TESTS: &str = "deploy/prometheus/tests";

/// Each alert's name, and the rest of its rule.
fn alerts(rules: &str) -> Vec<(&str, &str)> {
    let alerts: Vec<_> = rules.split("- alert: ").skip(1).map(|rule| rule.split_once('\n').unwrap()).collect();
    assert!(!alerts.is_empty());
    alerts
}

#[test]
fn the_runbook_has_an_entry_for_each_alert_and_no_other() {
    let (rules, runbook) = (files::read_all(RULES), files::read("docs/runbook.md"));
    let entries: BTreeSet<_> = runbook.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert_eq!(entries, alerts(&rules).into_iter().map(|(name, _)| name).collect());
    for (name, rule) in alerts(&rules) {
        assert!(rule.contains(&format!("runbook: docs/runbook.md#{}\n", name.to_lowercase())), "{name}");
    }
}

#[test]
fn each_alert_has_a_firing_and_a_quiet_case() {
    let tests = files::read_all(RULE_TESTS).split_whitespace().collect::<Vec<_>>().join(" ");
    for (name, _) in alerts(&files::read_all(RULES)) {
        assert!(tests.contains(&format!("alertname: {name} exp_alerts: - ")), "{name} has no firing case");
        assert!(tests.contains(&format!("alertname: {name}, exp_alerts: []")), "{name} has no quiet case");
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_rule_tests_pass() {
    let run = Command::new("promtool").args(["test", "rules"]).args(files::list(RULE_TESTS)).output();
    let run = run.expect("promtool is installed");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
}
