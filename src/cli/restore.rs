//! `iotoll restore`, and the warnings that send people to it.

use std::path::{Path, PathBuf};

use clap::Args;

use super::console::{print, warn};
use super::{Status, exit_status};
use crate::failure::Result;
use crate::plan::format::shell_word;
use crate::report::printable;
use crate::target::{ScratchTree, Unrestored};

/// Clean up after a killed run: remove its files, or put back a drive's write cache
#[derive(Args)]
#[command(after_help = "Without a directory it restores the drives, which needs root.

Examples:
  iotoll restore /mnt/data
  iotoll restore")]
pub struct Arguments {
    /// Remove the folders that a run left here, unless they are in use
    #[arg(value_name = "DIRECTORY")]
    directories: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if arguments.directories.is_empty() {
        restore_drives()
    } else {
        remove_leftovers(&arguments.directories)
    }
}

fn remove_leftovers(directories: &[PathBuf]) -> Result<Status> {
    let mut status = 0;
    for directory in directories {
        let leftovers = ScratchTree::leftovers(directory)?;
        if leftovers.is_empty() {
            print(&format!(
                "No run has left a tree in {}, unless it is still using it.\n",
                printable(&directory.to_string_lossy())
            ))?;
        }
        for leftover in leftovers {
            let removed = leftover.and_then(|tree| {
                let path = printable(&tree.path.to_string_lossy());
                tree.remove(&mut |_| ()).and_then(|()| print(&format!("Removed {path}.\n")))
            });
            status = status.max(exit_status(removed.map(|_| 0)));
        }
    }
    Ok(status)
}

pub fn warn_of_leftovers(directory: &Path) {
    for tree in ScratchTree::leftovers(directory).into_iter().flatten().flatten() {
        let word = shell_word(&directory.to_string_lossy());
        warn(&format!(
            "an earlier run left {}; `iotoll restore {word}` removes it",
            tree.path.display()
        ));
    }
}

fn restore_drives() -> Result<Status> {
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
