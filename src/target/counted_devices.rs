//! The names under which the kernel counts a device's I/O. Nothing here opens one.

use std::path::Path;

use itertools::Itertools;

use super::stack;
use crate::failure::{Failure, Result};
use crate::record::Layer;
use crate::sys::sysfs;

pub struct CounterNames {
    pub all: Vec<String>,
    /// The devices that lie under none of the others.
    pub top: Vec<String>,
}

/// Takes a name such as `sda`, a device's node, or any path, which stands for the devices under it.
pub fn counter_names(typed: &Path) -> Result<CounterNames> {
    let real = typed.canonicalize().ok();
    let name =
        sysfs::name(real.as_deref().filter(|real| real.starts_with("/dev")).unwrap_or(typed));
    let is_named = typed.components().count() == 1
        || real.as_ref().is_some_and(|real| real.starts_with("/dev"));
    let is_in = |class: &str| {
        is_named && !name.is_empty() && Path::new("/sys/class").join(class).join(&name).exists()
    };
    let only = |name: String| CounterNames { all: vec![name.clone()], top: vec![name] };
    let names = if is_in("block") {
        only(name)
    } else if is_in("scsi_tape") {
        // A drive's eight nodes share one set of counters.
        only(name.trim_start_matches('n').trim_end_matches(char::is_alphabetic).to_owned())
    } else {
        let layers = real.as_deref().map(stack::under).unwrap_or_default();
        let counted =
            layers.iter().filter(|layer| matches!(layer.filesystem(), None | Some("nfs" | "nfs4")));
        let top = counted.clone().min_set_by_key(|layer| layer.level);
        let name = |layer: &Layer| layer.counter_name().to_owned();
        CounterNames { all: counted.map(name).collect(), top: top.into_iter().map(name).collect() }
    };
    Some(names).filter(|names| !names.all.is_empty()).ok_or_else(|| {
        let cause =
            format!("{} is no device, and lies on none that the kernel counts", typed.display());
        Failure::usage(cause, "`lsblk` lists the devices")
    })
}
