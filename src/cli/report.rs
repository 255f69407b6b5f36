//! `spawnmeter report`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Report {}

impl Report {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
