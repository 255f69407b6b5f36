//! `spawnmeter tree`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Tree {}

impl Tree {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
