//! What one record comes to.

use serde::{Deserialize, Serialize};

use super::{Amounts, Day, Id, Measure, Millis, Name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// What makes a repeat a repeat. `None` is never one.
    pub key: Option<Id>,
    /// Record time, on the client's clock.
    pub at: Millis,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Request(Request),
    Call(Call),
    Ending(Ending),
    Span(Span),
    Point(Point),
    Imported(Box<Imported>),
    /// Written by the ledger: what another session knows of an agent that this one has too.
    Carried(Box<Carried>),
    /// Written by the ledger: a record of which only the key still matters.
    Seen,
}

/// The labels that spend is counted under.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tag {
    /// The operator's labels, packed by [`super::labels::pack`].
    pub labels: Name,
    pub source: Name,
    pub agent_name: Name,
    pub model: Name,
}

/// The agent that a record names, if it names one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub agent: Name,
    pub parent: Name,
    pub workflow: Name,
}

/// What joins an event to a span: the request's id, and the span that both are inside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub request: Option<Id>,
    pub span: Option<Id>,
}

/// What a request was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Interactive,
    Headless,
    Agent,
    Search,
    Auxiliary,
    /// Not a request: the client's own total for a model, of which only what no request explains counts.
    Remainder,
}

impl Role {
    /// Whether this is a turn of a conversation, rather than a side request.
    pub fn is_turn(self) -> bool {
        matches!(self, Self::Interactive | Self::Headless | Self::Agent)
    }
}

/// Where a request's cost comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Costing {
    Reported,
    Estimated,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub actor: Actor,
    pub link: Link,
    pub tag: Tag,
    pub role: Role,
    /// This client names the agent on every agent's event, so naming none means the main thread.
    pub names_agents: bool,
    pub day: Day,
    pub duration: u32,
    pub amounts: Amounts,
    pub costing: Costing,
    pub output_known: bool,
    /// The user's prompt that a web search was made for.
    pub prompt: Option<Id>,
}

/// One step of a call to the Agent tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: Option<Id>,
    /// The caller.
    pub actor: Actor,
    pub step: CallStep,
    pub duration: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CallStep {
    Accepted,
    Returned,
    Failed,
    /// Stopped by a cap.
    Refused,
    /// No agent started, for a reason other than a cap.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Completed,
    Failed,
    Silent,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Silent => "silent",
        }
    }
}

/// A subagent's completion, or the error that its request ended in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub actor: Actor,
    pub link: Link,
    pub tag: Tag,
    pub outcome: Outcome,
    /// Of the whole run for a completion, of the last request for an error.
    pub duration: u32,
    pub background: bool,
    pub tool_uses: Option<u32>,
}

/// A model request as the traces saw it. It says whose request it was, and never adds spend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub actor: Actor,
    pub link: Link,
    pub duration: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub series: Series,
    /// Nano-dollars, tokens, or millionths for an [`Activity`].
    pub value: u64,
    /// The fact's key then names the stream, not the point.
    pub cumulative: bool,
    /// How long before the fact's time the point starts.
    pub covers: u64,
    pub day: Day,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Series {
    Spend(Tag, Measure),
    /// `labels` are the operator's and `detail` the metric's own, both packed.
    Activity {
        activity: Activity,
        labels: Name,
        detail: Name,
    },
}

/// The client's metrics that are not spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    Sessions,
    LinesOfCode,
    Commits,
    PullRequests,
    EditDecisions,
    ActiveTime,
}

impl Activity {
    /// Values are kept in millionths, because active time has fractions.
    pub const SCALE: f64 = 1e6;
}

/// A fact whose origin is a transcript. Of those with one key, the highest revision stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub revision: u64,
    pub item: ImportedItem,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImportedItem {
    Request(Request),
    Ending(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub agent: Name,
    /// The other session's id.
    pub peer: Name,
    pub claim: Option<Claim<Name>>,
    pub life: Option<Life>,
}

/// A record's word on who an agent's parent is. No parent means the main thread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim<T> {
    pub parent: T,
    pub from_span: bool,
    pub at: Millis,
}

impl<T> Claim<T> {
    pub fn map<U>(self, rename: impl FnOnce(T) -> U) -> Claim<U> {
        Claim { parent: rename(self.parent), from_span: self.from_span, at: self.at }
    }
}

/// The span of an agent's activity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Life {
    pub first: Millis,
    pub last: Millis,
    pub last_turn: Option<Millis>,
    pub ending: Option<(Millis, Outcome)>,
}

impl Life {
    pub fn merge(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            last_turn: self.last_turn.max(other.last_turn),
            ending: self.ending.max(other.ending),
        }
    }
}

impl Kind {
    /// Moves the fact from one table of names to another.
    pub fn rename(&mut self, rename: &mut impl FnMut(Name) -> Name) {
        let (actor, tag) = match self {
            Self::Request(Request { actor, tag, .. }) | Self::Ending(Ending { actor, tag, .. }) => {
                (Some(actor), Some(tag))
            }
            Self::Imported(imported) => match &mut imported.item {
                ImportedItem::Request(Request { actor, tag, .. }) | ImportedItem::Ending(Ending { actor, tag, .. }) => {
                    (Some(actor), Some(tag))
                }
            },
            Self::Call(Call { actor, .. }) | Self::Span(Span { actor, .. }) => (Some(actor), None),
            Self::Point(Point { series: Series::Spend(tag, _), .. }) => (None, Some(tag)),
            Self::Point(Point { series: Series::Activity { labels, detail, .. }, .. }) => {
                (*labels, *detail) = (rename(*labels), rename(*detail));
                return;
            }
            Self::Carried(_) | Self::Seen => return,
        };
        if let Some(Actor { agent, parent, workflow }) = actor {
            [agent, parent, workflow].into_iter().for_each(|name| *name = rename(*name));
        }
        if let Some(Tag { labels, source, agent_name, model }) = tag {
            [labels, source, agent_name, model].into_iter().for_each(|name| *name = rename(*name));
        }
    }
}
