//! A line of the session list.

use super::SessionRow;
use super::rollup::{label_map, present};
use crate::facts::{rfc3339, usd};
use crate::ledger::session::{Summary, display_name};

impl Summary {
    pub fn row(&self) -> SessionRow {
        SessionRow {
            session_id: self.id.to_string(),
            user: display_name(self.person, &self.user).into(),
            client_version: present(&self.version),
            repository: present(&self.repository),
            labels: label_map(&self.labels),
            first_seen: rfc3339(self.first_seen),
            last_seen: rfc3339(self.last_seen),
            active: self.active,
            cost_usd: self.cost.map(usd),
            requests: self.requests,
            spawned: self.spawned,
            max_depth: self.max_depth,
        }
    }
}
