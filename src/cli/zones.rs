//! `iotoll zones`.

use clap::Args;

use super::Status;
use crate::failure::{Failure, Result};

/// Speed against position across a whole device
#[derive(Args)]
#[command(hide = true)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<Status> {
    Err(Failure::usage("this build has no zones command", "see `iotoll --help`"))
}
