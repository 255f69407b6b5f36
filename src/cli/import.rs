//! `spawnmeter import`.

use clap::Args;

use crate::server::Error;

#[derive(Args)]
pub struct Import {}

impl Import {
    pub fn run(self) -> Result<(), Error> {
        Err("not built yet".into())
    }
}
