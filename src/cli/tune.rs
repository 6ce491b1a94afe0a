//! `iotoll tune`.

use clap::Args;

use super::Status;
use crate::failure::{Failure, Result};

/// The cheapest settings that reach a goal
#[derive(Args)]
#[command(hide = true)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<Status> {
    Err(Failure::usage("this build has no tune command", "see `iotoll --help`"))
}
