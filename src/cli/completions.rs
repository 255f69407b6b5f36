//! `spawnmeter completions`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Completions {}

impl Completions {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
