//! The fields that we read of a line. A transcript spells them in camel case, and a stream with underscores.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use compact_str::CompactString;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

type Text = Option<CompactString>;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Assistant,
    CostState,
    Result,
    System,
    #[default]
    #[serde(other)]
    Other,
}

impl Kind {
    fn matters(self, subtype: &Text) -> bool {
        match self {
            Self::System => matches!(subtype.as_deref(), Some("init" | "task_started" | "task_notification")),
            kind => kind != Self::Other,
        }
    }
}

/// What can be read of a line of any kind.
#[derive(Deserialize)]
struct Outline {
    #[serde(rename = "type", default)]
    kind: Kind,
    subtype: Text,
}

#[derive(Deserialize)]
pub struct Dated {
    pub timestamp: CompactString,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    #[serde(rename = "type", default)]
    pub kind: Kind,
    pub subtype: Text,
    pub session_id: Text,
    #[serde(rename = "session_id")]
    pub stream_session_id: Text,
    pub forked_from: Option<Origin>,
    pub timestamp: Text,
    pub version: Text,
    pub entrypoint: Text,
    pub is_sidechain: Option<bool>,
    pub agent_id: Text,
    pub attribution_agent: Text,
    /// The Agent call that started the agent.
    #[serde(rename = "parent_tool_use_id")]
    pub call: Text,
    #[serde(rename = "task_type")]
    pub task_type: Text,
    pub status: Text,
    pub request_id: Text,
    pub is_api_error_message: Option<bool>,
    pub message: Option<Message>,
    pub model_usage: Option<BTreeMap<CompactString, ModelUsage>>,
    // These are no serde aliases, because a line with both spellings would then be refused.
    #[serde(rename = "claude_code_version")]
    stream_version: Text,
    #[serde(rename = "agent_id")]
    stream_agent_id: Text,
    #[serde(rename = "task_id")]
    task_id: Text,
    #[serde(rename = "subagent_type")]
    subagent_type: Text,
    #[serde(rename = "tool_use_id")]
    task_call: Text,
    #[serde(rename = "request_id")]
    stream_request_id: Text,
}

impl Line {
    /// `None` for a line that tells us nothing, whatever its fields hold.
    pub fn read(json: &[u8]) -> Result<Option<Self>, String> {
        match parse::<Self>(json) {
            Ok(line) => Ok(line.kind.matters(&line.subtype).then(|| line.in_one_spelling())),
            Err(cause) => {
                let Outline { kind, subtype } = parse(json)?;
                if kind.matters(&subtype) { Err(cause) } else { Ok(None) }
            }
        }
    }

    fn in_one_spelling(mut self) -> Self {
        self.version = self.version.or(self.stream_version.take());
        self.agent_id = self.task_id.take().or(self.agent_id).or(self.stream_agent_id.take());
        self.attribution_agent = self.attribution_agent.or(self.subagent_type.take());
        self.call = self.task_call.take().or(self.call);
        self.request_id = self.request_id.or(self.stream_request_id.take());
        self
    }

    pub fn longest_name(&self) -> usize {
        let names = [
            &self.session_id,
            &self.stream_session_id,
            &self.version,
            &self.entrypoint,
            &self.agent_id,
            &self.attribution_agent,
            &self.call,
            &self.request_id,
        ];
        let models = self.model_usage.iter().flat_map(BTreeMap::keys).chain(self.message.iter().map(|m| &m.model));
        let names = names.into_iter().chain(self.forked_from.iter().map(|origin| &origin.session_id));
        names.flatten().chain(models).map(CompactString::len).max().unwrap_or(0)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub session_id: Text,
}

#[derive(Deserialize)]
pub struct Message {
    pub id: CompactString,
    pub model: CompactString,
    #[serde(default)]
    pub content: Vec<Block>,
    pub stop_reason: Text,
    pub usage: Usage,
}

#[derive(Deserialize)]
pub struct Block {
    #[serde(rename = "type")]
    pub kind: CompactString,
    pub id: Text,
    pub name: Text,
}

#[derive(Deserialize)]
pub struct Usage {
    pub input_tokens: u32,
    pub output_tokens: u32,
    pub cache_read_input_tokens: Option<u32>,
    pub cache_creation_input_tokens: Option<u32>,
    pub cache_creation: Option<CacheCreation>,
    pub speed: Text,
}

#[derive(Deserialize)]
pub struct CacheCreation {
    pub ephemeral_1h_input_tokens: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: f64,
}

/// `agent-ID.meta.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub agent_type: Text,
    pub parent_agent_id: Text,
    pub tool_use_id: Text,
    pub spawn_depth: Option<u32>,
    pub finished: Option<bool>,
}

/// Files that were joined have a byte-order mark in the middle.
pub fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Most bytes are tool results and attachments, which a search rules out far faster than a parser can skip them.
/// Inside a string, the closing quote of these words would be escaped.
pub fn is_plainly_irrelevant(line: &[u8]) -> bool {
    static WORDS: LazyLock<[Finder; 3]> =
        LazyLock::new(|| ["\"assistant\"", "\"modelUsage\"", "\"subtype\""].map(Finder::new));
    matches!(line, [b'{', .., b'}']) && WORDS.iter().all(|word| word.find(line).is_none())
}

/// The error names a place, where serde's own would quote the value.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| match error.classify() {
        Category::Eof => CUT_SHORT.into(),
        Category::Data if error.to_string().starts_with("missing field") => {
            error.to_string().split(" at line").take(1).collect()
        }
        Category::Data => format!("a value of the wrong type at column {}", error.column()),
        Category::Syntax | Category::Io => format!("not JSON from column {}", error.column()),
    })
}

pub const CUT_SHORT: &str = "the JSON is cut short";
