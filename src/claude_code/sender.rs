//! Who sent a record: its session, its installation, its user and the operator's labels.

use std::borrow::Cow;

use super::attributes::{self, Attributes};
use super::vocabulary::Version;
use super::{Directory, Intake, Key, Reason, Rejection};
use crate::facts::{Id, Profile, UNKNOWN, labels};

/// Best first.
const USER_KEYS: [Key; 4] = [Key::UserEmail, Key::EndUserId, Key::AccountUuid, Key::UserId];

pub struct Sender {
    pub session: String,
    pub installation: Id,
    pub profile: Profile<String>,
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
        let person = |name: &str| if name.is_empty() { String::new() } else { intake.stored_name(name) };

        let users = USER_KEYS.into_iter().map(text).collect::<Result<Vec<_>, _>>()?;
        let best = users.iter().position(|name| !name.is_empty()).unwrap_or(users.len());
        let user = users.get(best).map_or_else(String::new, |name| person(name));
        // `user.id` names the installation; without it, the nearest thing to it does.
        let installation = users.iter().rfind(|name| !name.is_empty()).map_or("", |name| name);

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
            user_rank: (users.len() - best) as u8,
            names_agents: Version::or_newest(&version) >= Version::NAMES_AGENTS,
            profile: Profile {
                user,
                host: person(&text(Key::HostName)?),
                version: version.into(),
                entrypoint: text(Key::Entrypoint)?.into(),
                repository: text(Key::Repository)?.into(),
                provider: text(Key::Provider)?.into(),
                organization: text(Key::Organization)?.into(),
                labels: packed,
            },
        })
    }
}
