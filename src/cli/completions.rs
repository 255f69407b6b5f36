//! `spawnmeter completions`.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::server::Error;

#[derive(Args)]
pub struct Completions {
    /// The shell that is to load them
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Error> {
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "spawnmeter", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
