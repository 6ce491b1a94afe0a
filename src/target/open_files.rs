//! The storage that other processes are seen to use.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::stack;
use crate::record::Layer;
use crate::sys::sysfs;

/// These bound the cost of one look.
const MAX_PROCESSES: usize = 32;
const MAX_DESCRIPTORS: usize = 64;

#[derive(Default)]
pub struct OpenFiles {
    /// One file of each mount, by the mount's id.
    files: BTreeMap<String, PathBuf>,
    devices: BTreeSet<PathBuf>,
}

impl OpenFiles {
    /// It reads only `/proc`, so a filesystem that hangs cannot hold it up.
    pub fn look_at(&mut self, pids: &[u32]) {
        // Children do the work more often than their parents, and come later.
        for pid in pids.iter().rev().take(MAX_PROCESSES) {
            let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten();
            for descriptor in descriptors.flatten().take(MAX_DESCRIPTORS) {
                let Ok(path) = fs::read_link(descriptor.path()) else { continue };
                if path.starts_with("/dev") {
                    self.devices.insert(path);
                } else if path.is_absolute() {
                    let info = format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display());
                    let info = sysfs::text(info).unwrap_or_default();
                    if let Some(mount) = sysfs::field(&info, "mnt_id") {
                        self.files.entry(mount.to_owned()).or_insert(path);
                    }
                }
            }
        }
    }

    pub fn layers(&self) -> Vec<Layer> {
        self.files.values().chain(&self.devices).flat_map(|path| stack::under(path)).collect()
    }

    pub fn has_tape(&self) -> bool {
        let is_tape =
            |path: &PathBuf| Path::new("/sys/class/scsi_tape").join(sysfs::name(path)).exists();
        self.devices.iter().any(is_tape)
    }
}
