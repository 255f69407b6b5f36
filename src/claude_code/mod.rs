//! What is particular to Claude Code: attribute names, vocabularies, versions and caps.
//! It turns records into facts, and knows neither storage nor HTTP.

mod attributes;
pub mod caps;
mod directory;
mod events;
mod intake;
mod points;
mod reader;
mod sender;
pub mod settings;
pub mod transcripts;
pub mod vocabulary;

pub use attributes::{Key, MAX_TEXT_BYTES, Reason, Rejection};
pub use directory::{Directory, DirectoryError};
pub use events::{IMPORTED_ENDING, IMPORTED_REQUEST};
pub use intake::{Intake, Label, Pseudonyms};
pub use reader::{Export, read};
