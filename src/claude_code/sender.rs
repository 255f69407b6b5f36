//! Who sent a record: its session, its installation, its user and the operator's labels.

use std::borrow::Cow;

use compact_str::CompactString;

use super::attributes::{self, Attributes};
use super::vocabulary::Version;
use super::{Directory, Intake, Key, Reason, Rejection};
use crate::facts::{Id, Profile, UNKNOWN, labels};

/// Best first.
const USER_KEYS: [Key; 4] = [Key::UserEmail, Key::EndUserId, Key::AccountUuid, Key::UserId];

pub struct Sender {
    pub session: String,
    pub installation: Id,
    pub profile: Profile<CompactString>,
    pub user_rank: u8,
    pub names_agents: bool,
}

impl Sender {
    pub fn read(intake: &Intake, attributes: &Attributes) -> Result<Self, Rejection> {
        // An array where a description belongs is no reason to lose the spend.
        let describe = |value, field| match attributes::text(value) {
            Err(Reason::WrongType) => Ok(Cow::Borrowed("")),
            text => text.map_err(|reason| reason.at(field)),
        };
        let text = |key: Key| describe(attributes.value(key), key.name());
        let person = |name: &str| match &intake.pseudonyms {
            Some(pseudonyms) if !name.is_empty() => pseudonyms.of(name).into(),
            _ => CompactString::from(name),
        };

        let (mut user, mut user_rank, mut installation) = (CompactString::default(), 0, Cow::Borrowed(""));
        for (rank, key) in (1..=USER_KEYS.len() as u8).rev().zip(USER_KEYS) {
            let name = text(key)?;
            if !name.is_empty() {
                if user_rank == 0 {
                    (user, user_rank) = (person(&name), rank);
                }
                // `user.id` names the installation; without it, the nearest thing to it does.
                installation = name;
            }
        }

        // Only the command-line client's `service.version` is the version that caps follow.
        let mut version = text(Key::AppVersion)?;
        if version.is_empty() && !attributes.is(Key::ServiceName, "claude-code-desktop") {
            version = text(Key::ServiceVersion)?;
        }

        let mut packed = String::with_capacity(64);
        for (place, label) in intake.labels.iter().enumerate() {
            let own = describe(attributes.label(place, label), "a label")?;
            let directory = intake.directory.read();
            let value = match directory.as_ref().filter(|_| label.name == labels::TEAM) {
                Some(directory) => {
                    directory.team(&user).unwrap_or(if own.is_empty() { Directory::UNASSIGNED } else { &own })
                }
                None if own.is_empty() => UNKNOWN,
                None => &own,
            };
            labels::pack(&mut packed, &label.name, value);
        }

        Ok(Self {
            session: attributes.text(Key::SessionId)?.into(),
            installation: Id::seeded(intake.seed, installation.as_bytes()),
            user_rank,
            names_agents: Version::or_newest(&version) >= Version::NAMES_AGENTS,
            profile: Profile {
                user,
                host: person(&text(Key::HostName)?),
                version: version.into(),
                entrypoint: text(Key::Entrypoint)?.into(),
                repository: text(Key::Repository)?.into(),
                provider: text(Key::Provider)?.into(),
                organization: text(Key::Organization)?.into(),
                labels: packed.into(),
            },
        })
    }
}
