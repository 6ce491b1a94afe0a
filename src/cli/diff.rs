//! `iotoll diff`.

use clap::Args;

use super::Status;
use crate::failure::{Failure, Result};

/// Compare saved records; a regression gate
#[derive(Args)]
#[command(hide = true)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<Status> {
    Err(Failure::usage("this build has no diff command", "see `iotoll --help`"))
}
