//! What one file says, line by line.

use std::time::SystemTime;

use super::files::{Fault, Source};
use super::history::History;
use super::line::{self, Dated, Kind, Line, Meta};
use crate::claude_code::MAX_TEXT_BYTES;
use crate::facts::{Millis, Outcome};

/// A file of some other kind would otherwise be reported line by line.
const MAX_FAULTS: usize = 20;

#[derive(Default)]
pub struct Log {
    /// Nearly always one.
    pub sessions: Vec<History>,
    pub faults: Vec<Fault>,
    /// The first time in it.
    pub opened: Option<Millis>,
    pub created: Option<SystemTime>,
    /// It holds lines that another session wrote first.
    pub is_fork: bool,
    /// Of the latest answer.
    time: Option<Millis>,
}

fn millis(timestamp: &str) -> Result<Millis, String> {
    let time = timestamp.parse::<jiff::Timestamp>().ok().map(|time| time.as_millisecond());
    time.filter(|&time| time > 0).ok_or_else(|| "the timestamp is not an RFC 3339 time after 1970".into())
}

impl Log {
    pub fn read(source: &Source, progress: &dyn Fn(u64)) -> Self {
        let mut log = Self { created: source.created, ..Self::default() };
        let (mut number, mut unreadable) = (0, 0);
        let whole = source.lines(progress, |bytes, is_ended| {
            number += 1;
            let Err(cause) = log.take(line::trimmed(bytes), source) else { return };
            // The client may be writing the last line just now.
            if is_ended || cause != line::CUT_SHORT {
                unreadable += 1;
                if unreadable <= MAX_FAULTS {
                    log.faults.push(Fault { path: source.path.clone(), line: Some(number), cause });
                }
            }
        });
        if let Some(last) = log.faults.last_mut().filter(|_| unreadable > MAX_FAULTS) {
            last.cause += &format!(", and {} more lines cannot be read", unreadable - MAX_FAULTS);
        }
        log.faults.extend(whole.err().map(|error| Fault::of_file(&source.path, error)));
        log.describe_agent(source);
        // Most files are an agent's few turns, so spare room would be most of the memory.
        log.sessions.shrink_to_fit();
        for history in &mut log.sessions {
            history.responses.shrink_to_fit();
            history.agents.shrink_to_fit();
        }
        log
    }

    fn take(&mut self, bytes: &[u8], source: &Source) -> Result<(), String> {
        if self.opened.is_none() {
            self.opened = line::parse::<Dated>(bytes).ok().and_then(|line| millis(&line.timestamp).ok());
        }
        if bytes.is_empty() || line::is_plainly_irrelevant(bytes) {
            return Ok(());
        }
        if !bytes.starts_with(b"{") {
            return Err("not a JSON object; a transcript or stream-json output has one on each line".into());
        }
        let Some(line) = Line::read(bytes)? else { return Ok(()) };
        let origin = line.forked_from.as_ref().and_then(|origin| origin.session_id.as_ref());
        self.is_fork |= origin.is_some();
        let id = origin.or(line.session_id.as_ref()).or(line.stream_session_id.as_ref()).filter(|id| !id.is_empty());
        let id = match id {
            Some(id) => id.clone(),
            // A workflow's journal has lines of this kind too.
            None if line.kind == Kind::Result && line.model_usage.is_none() => return Ok(()),
            None => return Err("it names no session".into()),
        };
        if line.longest_name() > MAX_TEXT_BYTES {
            return Err(format!("an id or a name is longer than {MAX_TEXT_BYTES} bytes"));
        }
        if line.kind == Kind::Assistant {
            self.time = line.timestamp.as_deref().map(millis).transpose()?.or(self.time);
        }
        let at = self.time.unwrap_or(source.modified);

        let place = self.sessions.iter().rposition(|history| history.id == id).unwrap_or_else(|| {
            self.sessions.reserve_exact(usize::from(self.sessions.is_empty()));
            self.sessions.push(History { id, ..History::default() });
            self.sessions.len() - 1
        });
        let history = &mut self.sessions[place];
        history.version = line.version.clone().or(history.version.take());
        history.entrypoint = line.entrypoint.clone().or(history.entrypoint.take());
        match line.kind {
            Kind::Assistant => history.take_answer(line.message.as_ref().ok_or("it has no message")?, &line, at),
            Kind::System => history.take_task(&line, at),
            _ => history.take_totals(line, at),
        }
        Ok(())
    }

    /// Adds what the path and the `.meta.json` say of the agent whose transcript this is.
    fn describe_agent(&mut self, source: &Source) {
        let stem = source.path.file_stem().and_then(|stem| stem.to_str());
        let Some(id) = stem.and_then(|stem| stem.strip_prefix("agent-")) else { return };
        let file = source.path.with_extension("meta.json");
        let meta = match std::fs::read(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Meta::default()),
            read => read.map_err(|error| error.to_string()).and_then(|bytes| line::parse(line::trimmed(&bytes))),
        };
        let meta =
            meta.map_err(|cause| self.faults.push(Fault { path: file, line: Some(1), cause })).unwrap_or_default();
        for agent in self.sessions.iter_mut().filter_map(|history| history.agents.get_mut(id)) {
            agent.name = meta.agent_type.clone().or(agent.name.take());
            (agent.parent, agent.call) = (meta.parent_agent_id.clone(), meta.tool_use_id.clone());
            agent.workflow = source.workflow().map(Into::into);
            agent.is_child_of_main = meta.spawn_depth == Some(1);
            agent.started = self.opened;
            agent.outcome = agent.outcome.or((meta.finished == Some(true)).then_some(Outcome::Completed));
        }
    }
}
