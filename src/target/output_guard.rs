//! Keeps a report from being saved over anything of worth.

use std::path::Path;

use rustix::fs::{major, minor};

use super::paths::is_under_dev;
use super::{Identity, Target, in_use};
use crate::failure::{Failure, Result};

/// Checks that saving a report at `path`, whose links are resolved, would destroy nothing of worth.
pub fn check_replaceable(path: &Path, targets: &[Target]) -> Result<()> {
    let name = path.display().to_string();
    let refuse = |cause: String| Err(Failure::refused(cause, "save the output under another name"));
    match Identity::at(path) {
        _ if targets.iter().any(|target| target.is_at(path)) => {
            refuse(format!("the output {name} is a target of this run, and would be overwritten"))
        }
        Some(Identity::Device(_)) => refuse(format!("the output {name} is a block device")),
        Some(identity) => {
            in_use::check_kernel_uses(identity, &name, None).or_else(|e| refuse(e.cause))
        }
        None if is_under_dev(path) => {
            refuse(format!("the output {name} would be a new file in /dev"))
        }
        None => Ok(()),
    }
}

/// Checks that a report may be written into `path`: of devices, only a terminal or `/dev/null`.
pub fn check_stream(path: &Path) -> Result<()> {
    let Some(Identity::CharacterDevice(number)) = Identity::at(path) else { return Ok(()) };
    // These numbers are of memory devices, terminals, `/dev/tty` and pseudo-terminals. A tape would
    // lose what it holds.
    if matches!((major(number), minor(number)), (1, 3 | 7) | (4 | 5 | 136..=143, _)) {
        return Ok(());
    }
    Err(Failure::refused(format!("the output {} is a device", path.display()), "name a file"))
}
