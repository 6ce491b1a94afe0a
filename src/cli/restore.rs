//! `iotoll restore`, and the warning that sends people to it.

use clap::Args;

use super::console::{print, warn};
use super::{Status, exit_status};
use crate::failure::Result;
use crate::target::Unrestored;

/// Put back any drive's write cache that a killed run left switched
#[derive(Args)]
#[command(after_help = "It needs root.\n\nExamples:\n  iotoll restore")]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<Status> {
    let drives = Unrestored::all();
    let mut status = 0;
    for drive in &drives {
        // One drive that fails must not keep the others switched.
        if let Err(failure) = drive.restore() {
            status = exit_status(Err(failure));
            continue;
        }
        let Unrestored { node, original } = drive;
        print(&format!("The write cache of {} is {original} again.\n", node.display()))?;
    }
    if drives.is_empty() {
        print("There is nothing to restore.\n")?;
    }
    Ok(status)
}

pub fn warn_of_unrestored() {
    for Unrestored { node, original } in Unrestored::all() {
        let node = node.display();
        warn(&format!(
            "a run ended without restoring the write cache of {node}, which was {original}; \
             run `iotoll restore` as root"
        ));
    }
}
