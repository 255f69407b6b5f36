//! `spawnmeter doctor`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
