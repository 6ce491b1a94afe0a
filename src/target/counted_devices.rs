//! The names under which the kernel counts a device's I/O. Nothing here opens one.

use std::path::Path;

use super::stack;
use crate::failure::{Failure, Result};
use crate::sys::sysfs;

/// Takes a name such as `sda`, a device's node, or any path, which stands for the devices under it.
pub fn counter_names(typed: &Path) -> Result<Vec<String>> {
    let real = typed.canonicalize().ok();
    let name =
        sysfs::name(real.as_deref().filter(|real| real.starts_with("/dev")).unwrap_or(typed));
    let is_named = typed.components().count() == 1
        || real.as_ref().is_some_and(|real| real.starts_with("/dev"));
    let is_in = |class: &str| {
        is_named && !name.is_empty() && Path::new("/sys/class").join(class).join(&name).exists()
    };
    let names = if is_in("block") {
        vec![name]
    } else if is_in("scsi_tape") {
        // A drive's eight nodes share one set of counters.
        vec![name.trim_start_matches('n').trim_end_matches(char::is_alphabetic).to_owned()]
    } else {
        let layers = real.as_deref().map(stack::under).unwrap_or_default();
        let counted =
            layers.iter().filter(|layer| matches!(layer.filesystem(), None | Some("nfs" | "nfs4")));
        counted.map(|layer| layer.counter_name().to_owned()).collect()
    };
    Some(names).filter(|names| !names.is_empty()).ok_or_else(|| {
        let cause =
            format!("{} is no device, and lies on none that the kernel counts", typed.display());
        Failure::usage(cause, "`lsblk` lists the devices")
    })
}
