//! `spawnmeter setup`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Setup {}

impl Setup {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
