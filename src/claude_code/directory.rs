//! The operator's table of users and teams, as a spreadsheet saves it.

use foldhash::HashMap;

use super::intake::plain_spelling;
use super::{MAX_TEXT_BYTES, Pseudonyms, sheet};

const USER_COLUMNS: [&str; 9] =
    ["email", "useremail", "emailaddress", "workemail", "mail", "user", "userid", "username", "enduserid"];
const TEAM_COLUMNS: [&str; 3] = ["team", "teamid", "teamname"];

#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("it is not UTF-8 ({0}); save it as \"CSV UTF-8\"")]
    NotUtf8(#[from] std::str::Utf8Error),
    #[error("no row has both a \"user\" (or \"email\") and a \"team\" heading")]
    NoHeader,
    #[error("line {line}: this user is in both {first:?} and {second:?}")]
    TwoTeams { line: u64, first: String, second: String },
    #[error("line {0}: a cell is too long, or holds a line break or another control character; is a quote not closed?")]
    Unclosed(u64),
}

#[derive(Debug, Default)]
pub struct Directory {
    /// By the plain spelling of the name under which the store knows a person.
    teams: HashMap<String, String>,
}

impl Directory {
    /// The team of everyone whom neither the directory nor their own client places.
    pub const UNASSIGNED: &str = "unassigned";

    pub fn parse(file: &[u8], pseudonyms: Option<&Pseudonyms>) -> Result<Self, DirectoryError> {
        let (columns, rows) = sheet::below(str::from_utf8(file)?, header).ok_or(DirectoryError::NoHeader)?;
        let mut teams = HashMap::<String, String>::default();
        for (line, row) in rows {
            let [user, team] = [columns.0, columns.1].map(|column| row.get(column).unwrap_or_default());
            if [user, team].iter().any(|cell| cell.contains(char::is_control) || cell.len() > MAX_TEXT_BYTES) {
                return Err(DirectoryError::Unclosed(line));
            }
            if user.is_empty() || team.is_empty() || header(&row).is_some() {
                continue;
            }
            let (user, team) =
                (pseudonyms.map_or_else(|| plain_spelling(user), |names| names.of(user)), team.to_owned());
            match teams.insert(user, team.clone()) {
                Some(first) if first != team => return Err(DirectoryError::TwoTeams { line, first, second: team }),
                _ => {}
            }
        }
        Ok(Self { teams })
    }

    pub fn team(&self, user: &str) -> Option<&str> {
        self.teams.get(&plain_spelling(user)).map(String::as_str)
    }

    pub fn users(&self) -> usize {
        self.teams.len()
    }
}

/// The user's and the team's column, if this row is the header.
fn header(row: &csv::StringRecord) -> Option<(usize, usize)> {
    let letters = |cell: &str| cell.replace(|found: char| !found.is_alphabetic(), "").to_lowercase();
    let headings: Vec<String> = row.iter().map(letters).collect();
    let column = |names: &[&str]| names.iter().find_map(|name| headings.iter().position(|heading| heading == name));
    column(&USER_COLUMNS).zip(column(&TEAM_COLUMNS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheet_gives_the_same_teams_as_a_clean_file() {
        for file in [
            "user,team\nana@example.com,Payments\nbo@example.com,\"R, D\"\n",
            "\u{feff}User;Team\r\nAna@Example.com;Payments\r\n;\r\n\r\nbo@example.com ; R, D\r\n",
            "Staff list, January\n\nTeam\tName\tE-mail\nPayments\tAna\tana@example.com\nR, D\tBo\tbo@example.com",
            "sep=;\nuser.email;team.id;\nana@example.com;Payments;\nbo@example.com;R, D;\ncy@example.com;;\n",
        ] {
            let directory = Directory::parse(file.as_bytes(), None).unwrap();
            let teams = ["ana@example.com", "BO@example.com", "cy@example.com"].map(|user| directory.team(user));
            assert_eq!((teams, directory.users()), ([Some("Payments"), Some("R, D"), None], 2), "{file}");
        }
    }

    #[test]
    fn accents_match_however_they_are_composed() {
        let directory = Directory::parse("user,team\nZoe\u{308}@example.com,x".as_bytes(), None).unwrap();
        assert_eq!(directory.team("zo\u{eb}@example.com"), Some("x"));
    }

    #[test]
    fn an_unclear_file_names_its_fault() {
        let fault = |file: &[u8]| Directory::parse(file, None).unwrap_err().to_string();
        assert!(fault(b"ana@example.com,Payments\n").contains("heading"));
        assert!(fault(b"user,team\na,x\nA,y\n").starts_with("line 3"));
        assert!(fault(b"user,team\na,\"x\nb,y\n").contains("quote"));
        assert!(fault(b"\xff\xfeu\0s\0").contains("CSV UTF-8"));
    }
}
