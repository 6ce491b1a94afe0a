//! Switches the write caches of the drives under a target for the length of a run.
//!
//! A note of the original setting is kept, locked, while it is changed. One that is there and not
//! locked tells a later invocation that this one was killed. Notes live under `/run`, and so end
//! at a reboot just as the setting does.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{FlockOperation, flock};

use super::GuardedTarget;
use super::device::Device;
use super::passthrough::PassthroughDevice;
use crate::failure::{Failure, Result};
use crate::plan::Protocol;
use crate::plan::Switch;
use crate::record::Layer;
use crate::sys::scsi::ModeBit;
use crate::sys::{nvme, sysfs};

const NOTES: &str = "/run/iotoll/write-cache";

/// The caches of all the drives under one target. Targets may share drives.
pub struct WriteCache(Vec<Arc<DriveCache>>);

/// Dropping it puts the original setting back.
struct DriveCache {
    passthrough_device: PassthroughDevice,
    node: File,
    original: Switch,
    note: PathBuf,
    _lock: File,
}

/// A drive that a killed run left switched.
pub struct Unrestored {
    pub node: PathBuf,
    pub original: Switch,
}

/// The drives that hold a target's data, if all of them can be switched.
pub(super) fn drives_under(
    stack: &[Layer],
    name: &str,
) -> std::result::Result<Vec<PassthroughDevice>, String> {
    let disks = stack.iter().filter(|layer| matches!(layer.kind.as_str(), "disk" | "loop"));
    let drives: Option<Vec<_>> = disks.map(|disk| drive_named(&disk.name)).collect();
    drives.filter(|drives| !drives.is_empty()).ok_or_else(|| {
        format!(
            "{name} is not on SCSI, SATA or NVMe drives alone, so it has no write cache to switch"
        )
    })
}

fn drive_named(name: &str) -> Option<PassthroughDevice> {
    PassthroughDevice::to(&Device::at(&Path::new("/sys/block").join(name))?)
}

impl WriteCache {
    /// Takes charge of the caches under each target, once for each drive. All are read before any
    /// is switched, as two disks may share one.
    pub fn under<'a>(targets: impl Iterator<Item = &'a GuardedTarget>) -> Result<Vec<Self>> {
        let (mut opened, mut caches) = (Vec::<Arc<DriveCache>>::new(), Vec::new());
        for GuardedTarget { target, .. } in targets {
            let drives = drives_under(&target.description.stack, &target.facts.name);
            let mut own = Vec::new();
            for drive in drives.map_err(|why| Failure::usage(why, "leave --write-cache out"))? {
                let known =
                    opened.iter().position(|cache| cache.passthrough_device.disk == drive.disk);
                let index = known.unwrap_or(opened.len());
                if known.is_none() {
                    opened.push(Arc::new(DriveCache::open(drive)?));
                }
                own.push(Arc::clone(&opened[index]));
            }
            caches.push(Self(own));
        }
        Ok(caches)
    }

    pub fn set(&self, wanted: Switch) -> Result<()> {
        self.0.iter().try_for_each(|drive| drive.set(wanted))
    }
}

impl DriveCache {
    fn open(passthrough_device: PassthroughDevice) -> Result<Self> {
        let node_name = passthrough_device.disk.node().display().to_string();
        let unusable = |error| {
            Failure::unusable(format_args!("take charge of the write cache of {node_name}"), error)
        };
        let node = passthrough_device.open_disk().map_err(unusable)?;
        let present = read(&passthrough_device, &node).map_err(unusable)?;

        let note = Path::new(NOTES).join(passthrough_device.disk.name());
        fs::create_dir_all(NOTES).map_err(unusable)?;
        let mut lock = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(&note)
            .map_err(unusable)?;
        if flock(&lock, FlockOperation::NonBlockingLockExclusive).is_err() {
            let cause = format!("another run is switching the write cache of {node_name}");
            return Err(Failure::refused(cause, "wait for it to end"));
        }
        // What a killed run noted is the true original.
        let mut noted = String::new();
        lock.read_to_string(&mut noted).map_err(unusable)?;
        if noted.is_empty() {
            lock.write_all(present.word().as_bytes()).map_err(unusable)?;
        }
        Ok(Self {
            passthrough_device,
            node,
            original: noted.parse().unwrap_or(present),
            note,
            _lock: lock,
        })
    }

    /// Reads the setting back, since a drive may accept the command and ignore it.
    fn set(&self, wanted: Switch) -> Result<()> {
        let (fd, on) = (self.node.as_fd(), wanted == Switch::On);
        let switch = || {
            if read(&self.passthrough_device, &self.node)? == wanted {
                // It may have been switched by another path, and the kernel must know when to flush.
                let believed = self.passthrough_device.disk.queue::<String>("write_cache");
                let is_stale = believed.is_some_and(|mode| (mode == "write back") != on);
                if is_stale && self.passthrough_device.protocol == Protocol::Scsi {
                    self.passthrough_device.disk.rescan()?;
                }
                return Ok(());
            }
            self.node.sync_data()?;
            match self.passthrough_device.protocol {
                Protocol::Scsi => ModeBit::WRITE_CACHE
                    .set(fd, on)
                    .and_then(|()| self.passthrough_device.disk.rescan())?,
                Protocol::Nvme => nvme::set_write_cache(fd, on)?,
            }
            let obeyed = read(&self.passthrough_device, &self.node)? == wanted;
            if obeyed { Ok(()) } else { Err(io::Error::other("the drive ignored the command")) }
        };
        switch().map_err(|error| {
            let action = format!(
                "switch the write cache of {} {wanted}",
                self.passthrough_device.disk.node().display()
            );
            Failure::io(action, error).with_cure("not every drive or adapter allows it")
        })
    }
}

impl Drop for DriveCache {
    /// Should this fail, the note stays and says so later.
    fn drop(&mut self) {
        if self.set(self.original).is_ok() {
            let _ = fs::remove_file(&self.note);
        }
    }
}

fn read(passthrough_device: &PassthroughDevice, node: &File) -> io::Result<Switch> {
    let on = match passthrough_device.protocol {
        Protocol::Scsi => ModeBit::WRITE_CACHE.get(node.as_fd())?,
        Protocol::Nvme => nvme::write_cache(node.as_fd())?,
    };
    Ok(if on { Switch::On } else { Switch::Off })
}

impl Unrestored {
    pub fn all() -> Vec<Self> {
        let abandoned = |note: PathBuf| {
            flock(File::open(&note).ok()?, FlockOperation::NonBlockingLockShared).ok()?;
            let node = drive_named(&sysfs::name(&note))?.disk.node();
            Some(Self { node, original: sysfs::text(&note)?.parse().ok()? })
        };
        sysfs::entries(NOTES).into_iter().filter_map(abandoned).collect()
    }

    pub fn restore(&self) -> Result<()> {
        let drive = drive_named(&sysfs::name(&self.node));
        drive.map_or(Ok(()), |drive| DriveCache::open(drive)?.set(self.original))
    }
}
