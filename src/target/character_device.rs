//! Tells what a character device is by sysfs alone, since opening some of them has effects.

use std::path::PathBuf;

use rustix::fs::minor;

use super::device::{Device, sysfs_link};
use crate::failure::{Failure, Result};
use crate::plan::EngineKind;
use crate::sys::sysfs;

pub enum CharacterDevice {
    /// A SCSI or NVMe generic node: its disk, and its default engine.
    Generic(Device, EngineKind),
    Tape(PathBuf),
}

/// Refuses any that cannot be a target. `shown` is how messages refer to it.
pub fn character_device(number: u64, shown: &str) -> Result<CharacterDevice> {
    const NO_REWIND_BIT: u32 = 0x80;
    let refuse = |what: &str, cure: &str| Err(Failure::usage(format!("{shown} is {what}"), cure));
    let unknown = || refuse("a character device", "name a directory, a file, a disk or a tape");
    let generic = |disk: Option<Device>, engine| {
        disk.map_or_else(unknown, |disk| Ok(CharacterDevice::Generic(disk, engine)))
    };
    let link = sysfs_link("char", number);
    let folder = link.canonicalize().unwrap_or(link);
    let name = sysfs::name(&folder);
    match sysfs::name(&folder.join("subsystem").read_link().unwrap_or_default()).as_str() {
        "scsi_tape" if minor(number) & NO_REWIND_BIT != 0 => Ok(CharacterDevice::Tape(folder)),
        "scsi_tape" => refuse(
            "a rewinding tape node, which would lose the tape's place at every close",
            &format!("use the non-rewinding node, /dev/n{name}"),
        ),
        "scsi_generic" if folder.join("device/scsi_tape").exists() => {
            refuse("the generic node of a tape drive", "use its nst node")
        }
        "scsi_generic" => {
            generic(Device::all_in(folder.join("device/block")).pop(), EngineKind::Sg)
        }
        "nvme-generic" => {
            generic(Device::named(&name.replacen("ng", "nvme", 1)), EngineKind::NvmeUring)
        }
        "nvme" => refuse("an NVMe controller", &format!("name a namespace, such as /dev/{name}n1")),
        _ => unknown(),
    }
}
