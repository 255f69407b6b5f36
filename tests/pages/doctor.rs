//! `doctor`, on a machine made of temporary folders. It sends only to collectors that the test has started.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::setup::{AWKWARD_TOKEN, evaluated, setup};
use crate::support::{BINARY, Collector};

struct Machine {
    root: TempDir,
    shell: BTreeMap<String, String>,
}

/// Whether it found no fault, and all that it printed.
struct Verdict(bool, String);

impl Verdict {
    #[track_caller]
    fn assert(&self, label: &str, words: &str) {
        let Self(is_well, text) = self;
        assert!(
            text.lines().any(|line| line.starts_with(label) && line.contains(words)),
            "no {label} {words:?} in\n{text}"
        );
        assert_eq!(*is_well, label != "FAULT", "{text}");
        assert!(!text.contains(AWKWARD_TOKEN), "{text}");
    }
}

impl Machine {
    /// Its shell has what `setup` prints.
    fn reporting_to(endpoint: &str) -> Self {
        let machine = Self {
            root: tempfile::tempdir().unwrap(),
            shell: evaluated(&setup(AWKWARD_TOKEN, &["--endpoint", endpoint]).unwrap()),
        };
        machine.with_file("repository/.git/HEAD", "").with_file("repository/app/README", "")
    }

    /// Each change is `NAME=VALUE`, where `~` stands for `OTEL_EXPORTER_OTLP_`.
    fn with(mut self, changes: &[&str]) -> Self {
        for (name, value) in changes.iter().map(|change| change.split_once('=').unwrap()) {
            self.shell.insert(name.replace('~', "OTEL_EXPORTER_OTLP_"), value.into());
        }
        self
    }

    fn with_file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    fn doctor(&self, arguments: &[&str]) -> Verdict {
        let at = |path| self.root.path().join(path);
        let mut command = Command::new(BINARY);
        command.arg("doctor").arg("--managed-dir").arg(at("managed")).args(arguments).current_dir(at("repository/app"));
        let output =
            command.env_clear().envs(&self.shell).env("HOME", at("home")).env("PATH", at("bin")).output().unwrap();
        Verdict(output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn offline(&self, version: &str) -> Verdict {
        self.doctor(&["--offline", "--client-version", version])
    }
}

fn unconnected() -> Machine {
    Machine::reporting_to("https://collector.invalid:4318")
}

fn guarded_collector(set_up: impl FnOnce(&mut Collector)) -> Collector {
    let mut collector = Collector::stopped(&[]);
    let tokens = collector.folder.path().join("tokens");
    std::fs::write(&tokens, AWKWARD_TOKEN).unwrap();
    collector.flags = vec!["--ingest-token-file".into(), tokens.display().to_string()];
    set_up(&mut collector);
    collector.resume();
    collector
}

#[test]
fn what_setup_prints_passes_and_leaves_no_data() {
    let collector = guarded_collector(|_| {});
    let verdict = Machine::reporting_to(&collector.otlp_url()).doctor(&[]);
    for signal in ["metrics", "logs"] {
        verdict.assert("ok", &format!("{}/v1/{signal}, which took an empty export", collector.otlp_url()));
    }
    assert!(!verdict.1.contains("warning"), "{}", verdict.1);
    assert_eq!(collector.json("/api/v1/sessions")["sessions"], serde_json::json!([]));
}

#[test]
fn it_names_what_is_wrong_with_the_way() {
    let collector = guarded_collector(|_| {});
    let verdict = |changes: &[&str]| Machine::reporting_to(&collector.otlp_url()).with(changes).doctor(&[]);
    verdict(&["~HEADERS="]).assert("FAULT", "wants a token");
    verdict(&["~HEADERS=Authorization=Bearer other"]).assert("FAULT", "refused the token");
    verdict(&[&format!("~ENDPOINT={}", collector.web_url())]).assert("FAULT", "takes no exports");
    verdict(&["~PROTOCOL=http/json"]).assert("ok", "took an empty export");

    let mut stopped = Collector::start();
    stopped.kill();
    Machine::reporting_to(&stopped.otlp_url()).doctor(&[]).assert("FAULT", "cannot be reached");
}

#[test]
fn it_trusts_the_certificates_that_the_client_would() {
    let mut pem = String::new();
    let collector = guarded_collector(|collector| {
        let made = rcgen::generate_simple_self_signed([collector.otlp.split(':').next().unwrap().to_owned()]).unwrap();
        pem = made.cert.pem();
        for (name, content) in [("cert", pem.clone()), ("key", made.signing_key.serialize_pem())] {
            let file = collector.folder.path().join(name);
            std::fs::write(&file, content).unwrap();
            collector.flags.extend([format!("--tls-{name}-file"), file.display().to_string()]);
        }
    });
    let machine = Machine::reporting_to(&collector.otlp_url()).with_file("repository/app/ca.pem", pem);
    machine.doctor(&[]).assert("FAULT", "cannot be reached");
    machine.with(&["NODE_EXTRA_CA_CERTS=ca.pem"]).doctor(&[]).assert("ok", "took an empty export");
}

#[test]
fn it_names_each_trap() {
    for (version, change, label, words) in [
        ("2.1.358", "CLAUDE_CODE_ENABLE_TELEMETRY=0", "FAULT", "(from the environment) is not on"),
        ("2.1.358", "OTEL_LOGS_EXPORTER=", "FAULT", "no tree"),
        ("2.1.358", "OTEL_METRICS_EXPORTER=prometheus", "warning", "does not name otlp"),
        ("2.1.322", "~PROTOCOL=", "FAULT", "sends nothing"),
        ("2.1.323", "~PROTOCOL=", "warning", "No protocol"),
        ("2.1.358", "~PROTOCOL=http", "FAULT", "is none of"),
        ("2.1.358", "~LOGS_PROTOCOL=grpc", "warning", "never retries"),
        ("2.1.358", "~ENDPOINT=", "warning", "No endpoint"),
        ("2.1.358", "~ENDPOINT=collector.invalid:4318", "FAULT", "not an http:// or https:// URL"),
        ("2.1.358", "~ENDPOINT=https://collector.invalid/v1/logs", "FAULT", "a signal's path"),
        ("2.1.358", "~ENDPOINT=http://collector.invalid", "warning", "unencrypted"),
        (
            "2.1.358",
            "~ENDPOINT=https://me:secret@collector.invalid/otlp/",
            "note",
            "https://collector.invalid/otlp/v1/logs",
        ),
        ("2.1.358", "~LOGS_ENDPOINT=https://collector.invalid:4318", "FAULT", "has no path"),
        ("2.1.358", "~LOGS_ENDPOINT=https://other.invalid/v1/logs", "warning", "different addresses"),
        ("2.1.358", "~HEADERS=Authorization: Bearer abc==", "FAULT", "not a list of NAME=VALUE"),
        ("2.1.358", "~HEADERS=Authorization=Bearer%20abc", "FAULT", "only over gRPC"),
        ("2.1.358", "~METRICS_TEMPORALITY_PREFERENCE=", "warning", "lost for good"),
        ("2.1.358", "OTEL_METRICS_INCLUDE_SESSION_ID=false", "FAULT", "no sessions"),
        ("2.1.358", "OTEL_RESOURCE_ATTRIBUTES=a=b%20c,team.id=My Team", "warning", "Entry 2"),
        ("2.1.358", "OTEL_LOG_USER_PROMPTS=true", "warning", "off this machine"),
        ("2.1.358", "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS=8", "note", "changes a cap"),
        ("2.1.309", "OTEL_TRACES_EXPORTER=otlp", "FAULT", "only from traces"),
        ("2.1.138", "OTEL_TRACES_EXPORTER=otlp", "FAULT", "No signal of this client"),
    ] {
        unconnected().with(&[change]).offline(version).assert(label, words);
    }
    let with_traces = unconnected().with(&["OTEL_TRACES_EXPORTER=otlp", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1"]);
    with_traces.offline("2.1.309").assert("note", "/v1/traces");
    let with_helper = unconnected().with_file("home/.claude/settings.json", r#"{"otelHeadersHelper": "/bin/x"}"#);
    with_helper.with(&["~PROTOCOL=grpc"]).offline("2.1.358").assert("FAULT", "no effect over gRPC");
}

#[test]
fn the_stronger_file_wins() {
    let mut machine = unconnected();
    for (number, file) in [
        "home/.claude/settings.json",
        "repository/app/.claude/settings.json",
        "repository/.claude/settings.local.json",
        "managed/managed-settings.json",
        "managed/managed-settings.d/10-a.json",
        "managed/managed-settings.d/20-b.json",
    ]
    .into_iter()
    .enumerate()
    {
        machine = machine.with_file(
            file,
            format!("\u{feff}{{\"env\": {{\"CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH\": {number}}}}}\r\n"),
        );
        let verdict = machine.offline("2.1.358");
        verdict.assert("note", &format!("{file}) changes a cap"));
        assert!(verdict.1.contains(&format!("--cap-depth {number}")));
    }
}

#[test]
fn a_repository_can_only_turn_telemetry_off() {
    let in_project =
        |env: &str| unconnected().with_file("repository/app/.claude/settings.json", format!("{{\"env\": {{{env}}}}}"));
    let on = in_project(r#""CLAUDE_CODE_ENABLE_TELEMETRY": "1""#).with(&["CLAUDE_CODE_ENABLE_TELEMETRY="]);
    on.offline("2.1.358").assert("FAULT", "is not on");
    assert!(on.offline("2.1.358").1.contains("ignores CLAUDE_CODE_ENABLE_TELEMETRY in"));
    assert!(!on.offline("2.1.281").1.contains("is not on"));

    let off = in_project(r#""OTEL_LOGS_EXPORTER": "none""#);
    off.offline("2.1.358").assert("warning", "ignores OTEL_LOGS_EXPORTER");
    let off = off
        .with(&["OTEL_LOGS_EXPORTER="])
        .with_file("home/.claude/settings.json", r#"{"env": {"OTEL_LOGS_EXPORTER": "otlp"}}"#);
    off.offline("2.1.358").assert("FAULT", "app/.claude/settings.json) does not name otlp");
}

#[test]
fn managed_settings_lock_the_destination() {
    let managed = setup("t", &["--format", "managed", "--endpoint", "https://managed.invalid"]).unwrap();
    let machine = unconnected()
        .with(&["~LOGS_ENDPOINT=https://mine.invalid/v1/logs"])
        .with_file("managed/managed-settings.json", managed);
    machine.offline("2.1.358").assert("warning", "drops OTEL_EXPORTER_OTLP_LOGS_ENDPOINT (from the environment)");
    machine.offline("2.1.358").assert("note", "https://managed.invalid/v1/logs");
    assert!(machine.offline("2.1.216").1.contains("https://mine.invalid/v1/logs"));
}

#[test]
fn a_broken_file_is_named_with_its_cause() {
    let misplaced = serde_json::json!({ "env": AWKWARD_TOKEN }).to_string();
    for (content, cause) in
        [(&b"{\"env\": {},\n}"[..], "line 2"), (b"\xff\xfe{\0}\0", "UTF-8"), (misplaced.as_bytes(), "wrong type")]
    {
        let machine =
            unconnected().with(&["CLAUDE_CONFIG_DIR=config"]).with_file("repository/app/config/settings.json", content);
        machine.offline("2.1.358").assert("FAULT", cause);
    }
}

#[test]
fn it_asks_the_installed_client_for_its_version() {
    let machine = unconnected().with_file("bin/claude", "#!/bin/sh\necho '2.1.247 (Claude Code)'\n");
    std::fs::set_permissions(machine.root.path().join("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    machine.doctor(&["--offline"]).assert("FAULT", "only from traces");
    unconnected().doctor(&["--offline"]).assert("note", "a current client is assumed");
}
