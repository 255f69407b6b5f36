//! Random but lifelike telemetry of one installation, with what it truly spent.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Export, event, point, request, span};

pub const SESSIONS: [&str; 2] = ["before-clear", "after-clear"];

#[derive(Debug)]
pub struct Generated {
    /// One record each, in order of time.
    pub exports: Vec<Export>,
    /// In nano-dollars.
    pub by_source: BTreeMap<String, u128>,
    /// `None` where the signals cannot show every depth.
    pub by_depth: Option<BTreeMap<String, u128>>,
}

struct Client {
    rng: Rng,
    names_agents: bool,
    has_spans: bool,
    /// A gateway gives every request the same id.
    one_request_id: bool,
    clears_at: f64,
    serial: u32,
    records: Vec<(f64, Export)>,
    /// The time, source, depth and cost of each request.
    spent: Vec<(f64, &'static str, u32, u32)>,
}

#[derive(Clone, Default)]
struct Agent {
    id: Option<String>,
    parent: Option<String>,
    span: String,
    depth: u32,
}

pub fn generate(seed: u64) -> Generated {
    let mut rng = Rng::with_seed(seed);
    let names_agents = rng.bool();
    let mut client = Client {
        names_agents,
        has_spans: rng.u8(..4) > 0,
        one_request_id: rng.u8(..4) == 0,
        clears_at: if names_agents && rng.bool() { rng.f64() * 30.0 } else { f64::MAX },
        serial: 0,
        records: Vec::new(),
        spent: Vec::new(),
        rng: rng.fork(),
    };
    client.run(&Agent { span: "01".into(), ..Agent::default() }, 1.0);
    let metrics = rng.u8(..4);
    if metrics > 0 {
        client.meter(metrics == 1, metrics == 2 && rng.bool());
    }
    client.records.sort_by(|a, b| a.0.total_cmp(&b.0));
    let sum_by = |key: fn(&str, u32) -> String| {
        let mut sums = BTreeMap::<String, u128>::new();
        client.spent.iter().for_each(|&(_, source, depth, cost)| {
            *sums.entry(key(source, depth)).or_default() += u128::from(cost) * 1_000_000
        });
        sums
    };
    Generated {
        by_source: sum_by(|source, _| source.into()),
        by_depth: (names_agents || client.has_spans).then(|| sum_by(|_, depth| depth.to_string())),
        exports: client.records.into_iter().map(|(_, export)| export).collect(),
    }
}

impl Client {
    fn next(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn attributes(&self, at: f64, agent: Option<&Agent>, mut more: Value) -> Value {
        more["session.id"] = SESSIONS[usize::from(at >= self.clears_at)].into();
        more["service.version"] = if self.names_agents { "2.1.358" } else { "2.1.247" }.into();
        if let Some(agent) = agent {
            (more["agent_id"], more["parent_agent_id"]) = (json!(agent.id), json!(agent.parent));
        }
        more
    }

    fn event(&mut self, at: f64, name: &str, agent: &Agent, mut more: Value) {
        (more["span"], more["event.sequence"]) = (agent.span.as_str().into(), self.next().into());
        let attributes = self.attributes(at, self.names_agents.then_some(agent), more);
        self.records
            .push((at, if name == "api_request" { request(at, 0, attributes) } else { event(at, name, attributes) }));
    }

    fn ask(&mut self, agent: &Agent, start: f64) -> f64 {
        let (at, cost, serial) = (start + f64::from(self.rng.u8(1..20)) / 8.0, self.rng.u32(1..500), self.next());
        let id = if self.one_request_id { "same".into() } else { format!("r{serial}") };
        let (source, spelt, name) =
            if agent.id.is_some() { ("subagent", "agent:custom", Some("custom")) } else { ("main", "sdk", None) };
        let more = json!({
            "request_id": id, "cost_usd": f64::from(cost) / 1000.0, "query_source": spelt, "agent.name": name,
            "input_tokens": serial * 100, "output_tokens": cost, "duration_ms": ((at - start) * 1000.0) as u32,
        });
        self.event(at, "api_request", agent, more);
        if self.has_spans {
            let attributes = self.attributes(at, Some(agent), json!({ "request_id": id }));
            self.records.push((at + 0.01, span(start, at, &format!("{serial:08x}"), &agent.span, attributes)));
        }
        self.spent.push((at, source, agent.depth, cost));
        at
    }

    /// Returns the time of the agent's last answer.
    fn run(&mut self, agent: &Agent, start: f64) -> f64 {
        let (mut at, mut agent) = (self.ask(agent, start), agent.clone());
        for _ in 0..self.rng.u32(u32::from(agent.depth == 0)..4 - agent.depth.min(3)) {
            let calls =
                (0..self.rng.u8(..3)).map(|nth| self.spawn(&agent, at + f64::from(nth + 1) / 64.0)).fold(at, f64::max);
            // An agent that its child has woken names no parent on its later events.
            if self.names_agents && !self.has_spans && self.rng.bool() {
                agent.parent = None;
            }
            at = self.ask(&agent, calls);
        }
        at
    }

    /// Returns the time at which the call returns.
    fn spawn(&mut self, parent: &Agent, at: f64) -> f64 {
        let (serial, fate) = (self.next(), self.rng.u8(..8));
        let call = |more: Value| json!({ "tool_name": "Agent", "tool_use_id": format!("t{serial}"), "error_type": more, "success": more.is_null() });
        self.event(at, "tool_decision", parent, call(Value::Null));
        if fate == 0 {
            self.event(at + 0.002, "tool_result", parent, call("AgentPreconditionError".into()));
            return at + 0.002;
        }
        let child = Agent {
            id: Some(format!("a{serial}")),
            parent: parent.id.clone(),
            span: format!("ff{serial:06x}"),
            depth: parent.depth + 1,
        };
        let (end, in_background) = (self.run(&child, at + 0.005) + 0.002, self.rng.bool());
        match fate {
            1 => {
                self.event(end, "api_error", &child, json!({ "query_source": "agent:custom", "agent.name": "custom" }))
            }
            // Stopped, with no word of it.
            2 => {}
            _ => {
                let duration = ((end - at) * 1000.0) as u32;
                self.event(
                    end,
                    "subagent_completed",
                    &child,
                    json!({ "agent_type": "custom", "is_async": in_background, "duration_ms": duration }),
                );
            }
        }
        let returned = if in_background { at } else { end } + 0.002;
        self.event(
            returned,
            "tool_result",
            parent,
            call(if fate == 1 && !in_background { "Died".into() } else { Value::Null }),
        );
        returned
    }

    /// Exports the same money as metrics, every ten seconds.
    fn meter(&mut self, cumulative: bool, without_session: bool) {
        let mut deltas = BTreeMap::<_, u32>::new();
        for &(at, source, _, cost) in &self.spent {
            *deltas.entry((at >= self.clears_at, source, (at / 10.0) as u32 + 1)).or_default() += cost;
        }
        let mut totals = BTreeMap::<_, u32>::new();
        for ((cleared, source, interval), cost) in deltas {
            let (end, total) = (f64::from(interval * 10), totals.entry((cleared, source)).or_default());
            *total += cost;
            let labels = json!({ "query_source": source, "agent.name": (source != "main").then_some("custom"), "stream": cleared });
            let mut attributes = self.attributes(if cleared { self.clears_at } else { 0.0 }, None, labels);
            if without_session {
                attributes["session.id"] = Value::Null;
            }
            let (start, value) = if cumulative { (0.0, *total) } else { (end - 10.0, cost) };
            self.records.push((end, point(start, end, f64::from(value) / 1000.0, cumulative, attributes)));
        }
    }
}
