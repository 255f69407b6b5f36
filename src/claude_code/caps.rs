//! The caps that each client version has by default. No signal carries the cap in force.

use serde::{Deserialize, Serialize};

use super::vocabulary::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Depth,
    Concurrent,
    Spawns,
    WebSearches,
}

/// Agents that one workflow run may start.
pub const WORKFLOW_AGENTS: u32 = 1000;
pub const SEARCHES_REFILLED_AN_HOUR: i64 = 100;
/// From here on, an interactive session's searches refill.
pub const SEARCHES_REFILL: Version = Version(2, 1, 290);
/// From here on, a headless session's searches count for each prompt apart.
pub const SEARCHES_BY_PROMPT: Version = Version(2, 1, 326);

impl Cap {
    pub const ALL: [Self; 4] = [Self::Depth, Self::Concurrent, Self::Spawns, Self::WebSearches];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Depth => "depth",
            Self::Concurrent => "concurrent",
            Self::Spawns => "spawns",
            Self::WebSearches => "web_searches",
        }
    }

    /// `None` where the client has no such cap.
    pub fn default_in(self, version: Version) -> Option<u32> {
        let changes: &[(Version, Option<u32>)] = match self {
            Self::Depth => {
                &[(Version(2, 1, 172), Some(5)), (Version(2, 1, 217), Some(1)), (Version(2, 1, 219), Some(3))]
            }
            Self::Concurrent => &[(Version(2, 1, 217), Some(20)), (Version(2, 1, 349), Some(64))],
            Self::Spawns => &[(Version(2, 1, 212), Some(200)), (Version(2, 1, 224), None)],
            Self::WebSearches => &[(Version(2, 1, 212), Some(200))],
        };
        changes.iter().rfind(|(since, _)| *since <= version).and_then(|(_, limit)| *limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caps_follow_the_version() {
        let caps = |patch| Cap::ALL.map(|cap| cap.default_in(Version(2, 1, patch)));
        assert_eq!(caps(171), [None; 4]);
        assert_eq!(caps(173), [Some(5), None, None, None]);
        assert_eq!(caps(218), [Some(1), Some(20), Some(200), Some(200)]);
        assert_eq!(caps(223), [Some(3), Some(20), Some(200), Some(200)]);
        assert_eq!(caps(348), [Some(3), Some(20), None, Some(200)]);
        assert_eq!(caps(349), [Some(3), Some(64), None, Some(200)]);
    }
}
