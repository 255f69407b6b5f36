//! What each agent did, as the rows of a rollup.

use super::rollup::{cost_usd, present, tokens};
use super::{AgentRow, Status};
use crate::facts::{Measure, Millis, Outcome, rfc3339};
use crate::ledger::session::{Runs, Session, Spent};

/// A row with what the findings need besides.
pub struct Placed {
    pub row: AgentRow,
    pub spent: Spent,
    pub start: Millis,
    pub last: Millis,
    /// Its parent's place in the same list.
    pub parent: Option<usize>,
}

impl Session {
    /// Those with a record in this session, parents before their children.
    pub(super) fn placed_agents(&self, runs: &Runs) -> Vec<Placed> {
        let work: Vec<_> = self.tree.iter().map(|(_, agent)| self.work_of(agent)).collect();
        let lives: Vec<_> = self.tree.iter().map(|(_, agent)| self.life(agent)).collect();
        let mut subtrees: Vec<_> = work.iter().map(|work| work.spent).collect();
        self.tree.roll_up(&Vec::from_iter(0..self.tree.len() as u32), &mut subtrees, |mut sum, more| {
            sum += more;
            sum
        });
        let id = |agent: u32| self.names.get(self.tree.id(agent));
        let latest_first = |agents: &mut [u32]| {
            agents.sort_unstable_by_key(|&agent| {
                std::cmp::Reverse((lives[agent as usize].map(|life| life.first), id(agent)))
            });
        };

        // Roots are taken first, and then whatever a cycle keeps out of their reach.
        let (mut roots, mut stack): (Vec<u32>, Vec<u32>) =
            (0..self.tree.len() as u32).partition(|&agent| self.tree[agent].parent.is_none());
        latest_first(&mut roots);
        latest_first(&mut stack);
        stack.append(&mut roots);
        let (mut visited, mut places) = (vec![false; work.len()], vec![None; work.len()]);
        let mut placed = Vec::with_capacity(work.len());
        while let Some(index) = stack.pop() {
            if std::mem::replace(&mut visited[index as usize], true) {
                continue;
            }
            let (agent, work, first_child) = (&self.tree[index], &work[index as usize], stack.len());
            stack.extend(&agent.children);
            latest_first(&mut stack[first_child..]);
            let Some(life) = lives[index as usize] else { continue };
            let endings = agent.endings.iter().map(|&ending| &self.endings[ending as usize]);
            // No prompt is empty, so this one came without its counts.
            let startup = work.first_turn.map(|turn| turn.amounts()).filter(|amounts| amounts.prompt() > 0);
            let row = AgentRow {
                agent_id: id(index).into(),
                parent_agent_id: agent.claim.and_then(|claim| present(self.names.get(claim.parent))),
                depth: agent.depth,
                agent_name: present(work.name),
                model: present(work.model),
                workflow_run_id: present(self.names.get(agent.workflow)),
                status: match runs.outcomes.get(index as usize).copied().flatten() {
                    None => Status::Running,
                    Some(Outcome::Completed) => Status::Completed,
                    Some(Outcome::Failed) => Status::Failed,
                    Some(Outcome::Silent) => Status::Silent,
                },
                started: rfc3339(life.first),
                last_active: rfc3339(life.last),
                requests: work.spent.requests,
                turns: work.turns,
                tool_uses: endings.filter_map(|end| end.fact.tool_uses).max(),
                children: agent.children.len() as u32,
                cost_usd: cost_usd(&work.spent),
                subtree_cost_usd: cost_usd(&subtrees[index as usize]),
                tokens: tokens(&work.spent),
                startup_tokens: startup.map(|amounts| amounts.prompt()),
                startup_cached_tokens: startup.map(|amounts| amounts[Measure::CacheRead]),
                startup_cost_usd: work.first_turn.and_then(|turn| cost_usd(&turn.spent())),
                consumed_tokens: startup.map(|_| work.consumed),
                returned_tokens: work.returned,
                compression_ratio: work
                    .returned
                    .filter(|_| work.consumed > 0)
                    .map(|returned| returned as f64 / work.consumed as f64),
            };
            places[index as usize] = Some(placed.len());
            let parent = agent.parent.and_then(|parent| places[parent as usize]);
            placed.push(Placed { row, spent: work.spent, start: life.first, last: life.last, parent });
        }
        placed
    }
}
