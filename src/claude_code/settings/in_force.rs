//! The variables that Claude Code would run with on this machine: the shell's, with its settings files laid over them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::destination::{OTLP, selector};
use super::{ENABLE, ENABLE_TRACES, Remark};
use crate::claude_code::vocabulary::Version;
use crate::otlp::Signal;

const SHELL: &str = "the environment";
/// From here on, managed settings remove the variables that would send telemetry elsewhere.
const LOCKS_DESTINATION: Version = Version(2, 1, 217);
/// From here on, a repository's settings can turn telemetry off, but not on or elsewhere.
const DISTRUSTS_REPOSITORIES: Version = Version(2, 1, 282);

pub struct Places {
    /// Holds `managed-settings.json` and `managed-settings.d`.
    pub managed: PathBuf,
    /// Holds the user's `settings.json`.
    pub user: Option<PathBuf>,
    /// Where Claude Code is started.
    pub project: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Shell,
    User,
    Repository,
    Managed,
}

impl Places {
    pub const MANAGED: &str = if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else if cfg!(windows) {
        r"C:\Program Files\ClaudeCode"
    } else {
        "/etc/claude-code"
    };

    /// The weakest first.
    fn files(&self) -> Vec<(Scope, PathBuf)> {
        let user = self.user.as_ref().map(|folder| folder.join("settings.json"));
        let root = self.project.ancestors().find(|folder| folder.join(".git").exists()).filter(|_| !cfg!(windows));
        let of_repository = [
            self.project.join(".claude/settings.json"),
            root.unwrap_or(&self.project).join(".claude/settings.local.json"),
        ];
        let is_part = |file: &PathBuf| {
            file.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.ends_with(".json") && !name.starts_with('.'))
        };
        let parts = self.managed.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
        let mut managed: Vec<_> = parts.map(|entry| entry.path()).filter(is_part).collect();
        managed.sort();
        managed.insert(0, self.managed.join("managed-settings.json"));

        // In the home folder, the project's file is the user's.
        let is_users =
            |file: &PathBuf| user.as_ref().is_some_and(|user| user.canonicalize().ok() == file.canonicalize().ok());
        let of_repository =
            of_repository.into_iter().filter(|file| !is_users(file)).map(|file| (Scope::Repository, file));
        let user = user.clone().map(|file| (Scope::User, file));
        user.into_iter().chain(of_repository).chain(managed.into_iter().map(|file| (Scope::Managed, file))).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SettingsFile {
    env: BTreeMap<String, Value>,
    otel_headers_helper: Option<String>,
}

struct Variable {
    value: String,
    scope: Scope,
    origin: String,
}

pub struct InForce {
    variables: BTreeMap<String, Variable>,
    pub version: Version,
    /// Those that were read, the weakest first.
    pub files: Vec<PathBuf>,
    pub has_headers_helper: bool,
    /// On files that cannot be read, and on settings that have no effect.
    pub(super) remarks: Vec<Remark>,
}

impl InForce {
    pub fn read(shell: impl IntoIterator<Item = (String, String)>, places: &Places, version: Version) -> Self {
        let from_shell = |(name, value)| (name, Variable { value, scope: Scope::Shell, origin: SHELL.into() });
        let variables = shell.into_iter().map(from_shell).collect();
        let mut settings =
            Self { variables, version, files: Vec::new(), has_headers_helper: false, remarks: Vec::new() };
        let in_shell: Vec<_> =
            Signal::ALL.map(selector).into_iter().filter(|name| settings.get(name).is_some()).collect();
        for (scope, file) in places.files() {
            match read_file(&file) {
                Ok(None) => {}
                Ok(Some(content)) => settings.lay(content, scope, file, &in_shell),
                Err(cause) => settings.remarks.push(Remark::fault(
                    format!("{} cannot be used: {cause}.", file.display()),
                    "It must be strict JSON in UTF-8, with no comment or trailing comma.",
                )),
            }
        }
        if version >= LOCKS_DESTINATION {
            settings.lock_destination();
        }
        settings
    }

    /// An empty value is an absent one.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|variable| variable.value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(is_truthy)
    }

    /// The name and where it is set, but never the value, which may be a secret.
    pub fn cite(&self, name: &str) -> String {
        self.variables.get(name).map_or(name.into(), |variable| format!("{name} (from {})", variable.origin))
    }

    fn lay(&mut self, content: SettingsFile, scope: Scope, file: PathBuf, selectors_in_shell: &[String]) {
        let (origin, mut ignored) = (file.display().to_string(), Vec::new());
        for (name, value) in content.env {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            let is_distrusted = scope == Scope::Repository && self.version >= DISTRUSTS_REPOSITORIES;
            if is_distrusted && !repository_may_set(&name, &value, selectors_in_shell) {
                ignored.push(name.escape_debug().to_string());
            } else {
                self.variables.insert(name, Variable { value, scope, origin: origin.clone() });
            }
        }
        if !ignored.is_empty() {
            self.remarks.push(Remark::warning(
                format!("Claude Code ignores {} in {origin}: a repository cannot set them.", ignored.join(", ")),
                "Move them to the shell, to your own settings file or to managed settings.",
            ));
        }
        self.has_headers_helper |= content.otel_headers_helper.is_some();
        self.files.push(file);
    }

    fn lock_destination(&mut self) {
        let is_managed = |name: &str| self.variables.get(name).is_some_and(|variable| variable.scope == Scope::Managed);
        let is_locked = |name: &str| {
            let Some(rest) = name.strip_prefix(OTLP) else { return false };
            let signal =
                ["METRICS_", "LOGS_", "TRACES_"].into_iter().find(|signal| rest.starts_with(signal)).unwrap_or("");
            let kind = &rest[signal.len()..];
            let credentials = ["HEADERS", "CLIENT_KEY", "CLIENT_CERTIFICATE"];
            let has_credential = |signal| credentials.iter().any(|kind| is_managed(&format!("{OTLP}{signal}{kind}")));
            let is_lockable = credentials.contains(&kind) || matches!(kind, "ENDPOINT" | "PROTOCOL");
            is_lockable && is_managed(&format!("{OTLP}{kind}"))
                || kind == "ENDPOINT" && (has_credential("") || has_credential(signal))
        };
        let removed: Vec<_> =
            self.variables.keys().filter(|name| !is_managed(name) && is_locked(name)).cloned().collect();
        for name in removed {
            let text = format!("Claude Code drops {}: managed settings lock the destination.", self.cite(&name));
            self.remarks.push(Remark::warning(text, "Remove it, or have it set in the managed settings."));
            self.variables.remove(&name);
        }
    }
}

pub(super) fn is_truthy(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn repository_may_set(name: &str, value: &str, selectors_in_shell: &[String]) -> bool {
    let routes = ["_ENDPOINT", "_HEADERS", "_PROTOCOL", "_CERTIFICATE", "_CLIENT_KEY", "_INSECURE"];
    match name {
        ENABLE | ENABLE_TRACES => false,
        _ if Signal::ALL.map(selector).iter().any(|selector| selector == name) => {
            value == "none" && !selectors_in_shell.iter().any(|selector| selector == name)
        }
        _ if name.starts_with("OTEL_LOG_") => !is_truthy(value),
        _ => !(name.starts_with(OTLP) && routes.iter().any(|ending| name.ends_with(ending))),
    }
}

fn read_file(file: &Path) -> Result<Option<SettingsFile>, String> {
    let text = match std::fs::read_to_string(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        read => read.map_err(|error| error.to_string())?,
    };
    // Serde's own message would quote a misplaced value, which may be a token.
    let cause = |error: serde_json::Error| match error.is_data() {
        true => format!("a value has the wrong type at line {}", error.line()),
        false => error.to_string(),
    };
    match text.trim_start_matches('\u{feff}').trim_end() {
        "" => Ok(Some(SettingsFile::default())),
        json => serde_json::from_str(json).map(Some).map_err(cause),
    }
}
