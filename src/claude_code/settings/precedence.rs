//! The exceptions to "the stronger file wins": what a repository cannot set, and what managed settings remove.

use super::destination::{OTLP, selector};
use super::in_force::is_truthy;
use super::{
    BETA_ENDPOINT, BETA_TRACING, ENABLE, ENABLE_TRACES, ENABLE_TRACES_ALIAS, PROMPTS, RAW_BODIES, RESPONSES,
    TOOL_CONTENT, TOOL_DETAILS,
};
use crate::claude_code::vocabulary::Version;
use crate::otlp::Signal;

/// From here on, managed settings remove the variables that would send telemetry elsewhere.
const LOCKS_DESTINATION: Version = Version(2, 1, 217);
/// From here on, they remove a beta tracing endpoint too, and a repository cannot set one or ask for raw bodies.
const GUARDS_CONTENT: Version = Version(2, 1, 251);
/// From here on, a repository's settings can turn telemetry off, but not on or elsewhere.
const DISTRUSTS_REPOSITORIES: Version = Version(2, 1, 282);
const CREDENTIALS: [&str; 3] = ["HEADERS", "CLIENT_KEY", "CLIENT_CERTIFICATE"];

pub(super) fn repository_may_set(name: &str, value: &str, is_in_shell: bool, version: Version) -> bool {
    let routes = ["_ENDPOINT", "_HEADERS", "_PROTOCOL", "_CERTIFICATE", "_CLIENT_KEY", "_INSECURE"];
    match name {
        BETA_ENDPOINT | BETA_TRACING | RAW_BODIES => version < GUARDS_CONTENT,
        _ if version < DISTRUSTS_REPOSITORIES => true,
        ENABLE | ENABLE_TRACES | ENABLE_TRACES_ALIAS | RESPONSES => false,
        PROMPTS | TOOL_CONTENT | TOOL_DETAILS => !is_truthy(value) && !is_in_shell,
        _ if Signal::ALL.map(selector).iter().any(|selector| selector == name) => value == "none" && !is_in_shell,
        _ => !(name.starts_with(OTLP) && routes.iter().any(|ending| name.ends_with(ending))),
    }
}

/// What the managed files set.
pub(super) struct Managed<'s> {
    pub variables: Vec<(&'s str, &'s str)>,
    pub has_headers_helper: bool,
}

impl Managed<'_> {
    /// Whether the client drops a variable of this name that is set anywhere else.
    pub fn removes(&self, name: &str, version: Version) -> bool {
        if name == BETA_ENDPOINT {
            return version >= GUARDS_CONTENT && self.routes_events_or_traces();
        }
        let Some(rest) = name.strip_prefix(OTLP).filter(|_| version >= LOCKS_DESTINATION) else { return false };
        let signal = ["METRICS_", "LOGS_", "TRACES_"].into_iter().find(|signal| rest.starts_with(signal)).unwrap_or("");
        match &rest[signal.len()..] {
            "ENDPOINT" => self.sets("", "ENDPOINT") || self.has_credential("") || self.has_credential(signal),
            kind => (kind == "PROTOCOL" || CREDENTIALS.contains(&kind)) && self.sets("", kind),
        }
    }

    fn routes_events_or_traces(&self) -> bool {
        let is_pinned = |signal| self.sets(signal, "ENDPOINT") || self.has_credential(signal);
        let is_silenced = |signal| matches!(self.get(&selector(signal)), Some("none" | "console" | ""));
        self.has_headers_helper
            || ["", "LOGS_", "TRACES_"].into_iter().any(is_pinned)
            || [Signal::Logs, Signal::Traces].into_iter().any(is_silenced)
            || self.get(ENABLE).is_some_and(|value| !is_truthy(value))
    }

    fn has_credential(&self, signal: &str) -> bool {
        CREDENTIALS.iter().any(|kind| self.sets(signal, kind))
    }

    fn sets(&self, signal: &str, kind: &str) -> bool {
        self.get(&format!("{OTLP}{signal}{kind}")).is_some()
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(found, _)| *found == name).map(|(_, value)| value.trim())
    }
}
