//! `spawnmeter sessions`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Sessions {}

impl Sessions {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
