//! How a collector is set up to read records: its labels, its directory of teams, and how it names people.

use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::hmac;
use parking_lot::RwLock;
use unicode_normalization::UnicodeNormalization;

use super::Directory;
use crate::facts::Calendar;

pub struct Intake {
    pub labels: Vec<Label>,
    pub directory: RwLock<Option<Arc<Directory>>>,
    pub pseudonyms: Option<Pseudonyms>,
    /// Keys the hash that stands for an installation.
    pub seed: u64,
    pub calendar: Calendar,
}

impl Default for Intake {
    fn default() -> Self {
        let team = Label { attribute: Label::TEAM_ATTRIBUTE.into(), name: crate::facts::labels::TEAM.into() };
        Self { labels: vec![team], directory: RwLock::default(), pseudonyms: None, seed: 0, calendar: Calendar::UTC }
    }
}

/// An attribute that becomes a label and a report dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub attribute: String,
    pub name: String,
}

impl Label {
    pub const TEAM_ATTRIBUTE: &str = "team.id";
}

/// Labels and report columns that exist already, or that Prometheus sets.
const TAKEN: &str = "agent_name ahead cap cost_usd day decision depth instance job language le model month outcome overflow \
                     provider quantile query_source repository source start_type tool_name type user workflow_run_id";
/// A label is kept for good, where `forget` cannot reach it.
const PERSONAL: &str =
    "ccr.session.id enduser.id host.id host.name session.id user.account_id user.account_uuid user.email user.id";
const CONTENT: &str = "body body_ref error file_path full_command hook_definitions new_context prompt prompt_text response \
                       tool_input tool_parameters user_prompt workspace.host_paths";

impl FromStr for Label {
    type Err = String;

    fn from_str(attribute: &str) -> Result<Self, String> {
        let name = attribute.replace(|found: char| !found.is_ascii_alphanumeric(), "_");
        let listed = |list: &str, word: &str| list.split(' ').any(|entry| entry == word);
        if listed(PERSONAL, attribute) || name == "session_id" {
            Err("it names a person or a session; reports and session gauges have those already".into())
        } else if listed(CONTENT, attribute) {
            Err("it holds content, which is never kept".into())
        } else if listed(TAKEN, &name) {
            Err(format!("the label {name} is taken"))
        } else if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            Err("a label must start with a letter".into())
        } else {
            Ok(Self { attribute: attribute.into(), name })
        }
    }
}

/// One form for a name in any letter case, with its accents composed or not.
pub(super) fn plain_spelling(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfc().collect() }
}

/// Replaces names by a keyed hash.
#[derive(Clone)]
pub struct Pseudonyms(hmac::Key);

impl Pseudonyms {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// Spelling makes no difference, so that a directory still matches.
    pub fn of(&self, name: &str) -> String {
        let digest = hmac::sign(&self.0, plain_spelling(name).as_bytes());
        format!("p-{:016x}", digest.as_ref().first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes)))
    }
}
