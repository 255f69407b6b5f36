//! `spawnmeter demo`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Demo {}

impl Demo {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
