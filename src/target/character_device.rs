//! Tells what a character device is by sysfs alone, since opening some of them has effects.

use std::path::{Path, PathBuf};

use rustix::fs::{major, minor};

use super::device::Device;
use crate::plan::EngineKind;
use crate::sys::sysfs;

pub enum CharacterDevice {
    /// A SCSI or NVMe generic node, and the engine that is at home on it.
    Generic(Device, EngineKind),
    Tape {
        folder: PathBuf,
    },
    /// What it is, and what to name instead.
    Other(&'static str, String),
}

pub fn character_device(number: u64) -> CharacterDevice {
    const NO_REWIND_BIT: u32 = 0x80;
    let folder = Path::new("/sys/dev/char").join(format!("{}:{}", major(number), minor(number)));
    let folder = folder.canonicalize().unwrap_or(folder);
    let (name, class) =
        (sysfs::name(&folder), folder.join("subsystem").read_link().unwrap_or_default());
    let generic =
        |disk: Option<PathBuf>, engine| Some(CharacterDevice::Generic(Device::at(&disk?)?, engine));
    let known = match sysfs::name(&class).as_str() {
        "scsi_tape" if minor(number) & NO_REWIND_BIT != 0 => Some(CharacterDevice::Tape { folder }),
        "scsi_tape" => Some(CharacterDevice::Other(
            "a rewinding tape node, which would lose the tape's place at every close",
            format!("use the non-rewinding node, /dev/n{name}"),
        )),
        "scsi_generic" if folder.join("device/scsi_tape").exists() => Some(CharacterDevice::Other(
            "the generic node of a tape drive",
            "use its nst node".to_owned(),
        )),
        "scsi_generic" => {
            generic(sysfs::entries(folder.join("device/block")).pop(), EngineKind::Sg)
        }
        "nvme-generic" => generic(
            Some(Path::new("/sys/block").join(name.replacen("ng", "nvme", 1))),
            EngineKind::NvmeUring,
        ),
        "nvme" => Some(CharacterDevice::Other(
            "an NVMe controller",
            format!("name a namespace, such as /dev/{name}n1"),
        )),
        _ => None,
    };
    known.unwrap_or_else(|| {
        CharacterDevice::Other(
            "a character device",
            "name a directory, a file, a disk or a tape".to_owned(),
        )
    })
}
