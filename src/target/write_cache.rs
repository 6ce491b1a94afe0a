//! Switches the write caches of the drives under a target for the length of a run.
//!
//! A note of the original setting is kept, locked, while it is changed. One that is there and not
//! locked tells a later invocation that this one was killed. Notes live under `/run`, and so end
//! at a reboot just as the setting does.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{FlockOperation, flock};

use super::device::Device;
use super::{GuardedTarget, PassthroughDevice};
use crate::failure::{Failure, Result};
use crate::plan::{Protocol, Switch};
use crate::record::Layer;
use crate::sys::scsi::ModeBit;
use crate::sys::{nvme, sysfs};

const NOTES: &str = "/run/iotoll/write-cache";

/// The caches of all the drives under one target. Targets may share drives.
pub struct WriteCache(Vec<Arc<DriveCache>>);

/// Dropping it puts the original setting back.
struct DriveCache {
    drive: PassthroughDevice,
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

/// Returns the drives that hold a target's data, if all of them can be switched.
pub fn drives_under(stack: &[Layer], name: &str) -> Result<Vec<PassthroughDevice>> {
    let disks = stack.iter().filter(|layer| matches!(layer.kind.as_str(), "disk" | "loop"));
    let drives: Option<Vec<_>> = disks.map(|disk| drive_named(&disk.name)).collect();
    let why = "is not on SCSI, SATA or NVMe drives alone, so it has no write cache to switch";
    let refusal = || Failure::usage(format!("{name} {why}"), "leave --write-cache out");
    drives.filter(|drives| !drives.is_empty()).ok_or_else(refusal)
}

fn drive_named(name: &str) -> Option<PassthroughDevice> {
    PassthroughDevice::to(&Device::named(name)?)
}

impl WriteCache {
    /// Takes charge of the caches under each target, once for each drive. All are read before any
    /// is switched, as two disks may share one.
    pub fn under<'a>(targets: impl Iterator<Item = &'a GuardedTarget>) -> Result<Vec<Self>> {
        let (mut opened, mut caches) = (BTreeMap::new(), Vec::new());
        for GuardedTarget { target, .. } in targets {
            let mut own = Vec::new();
            for drive in drives_under(&target.description.stack, &target.facts.name)? {
                own.push(match opened.entry(drive.disk.name()) {
                    Entry::Occupied(known) => Arc::clone(known.get()),
                    Entry::Vacant(new) => Arc::clone(new.insert(DriveCache::open(drive)?.into())),
                });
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
    fn open(drive: PassthroughDevice) -> Result<Self> {
        let node_name = drive.disk.node().display().to_string();
        let unusable = |error| {
            Failure::unusable(format_args!("take charge of the write cache of {node_name}"), error)
        };
        let node = drive.open_disk().map_err(unusable)?;
        let present = read(&drive, &node).map_err(unusable)?;

        let note = Path::new(NOTES).join(drive.disk.name());
        fs::create_dir_all(NOTES).map_err(unusable)?;
        let opened = File::options().read(true).append(true).create(true).open(&note);
        let mut lock = opened.map_err(unusable)?;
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
        Ok(Self { drive, node, original: noted.parse().unwrap_or(present), note, _lock: lock })
    }

    fn set(&self, wanted: Switch) -> Result<()> {
        self.switch(wanted).map_err(|error| {
            let node = self.drive.disk.node();
            Failure::io(format!("switch the write cache of {} {wanted}", node.display()), error)
                .with_cure("not every drive or adapter allows it")
        })
    }

    /// Reads the setting back, since a drive may accept the command and ignore it.
    fn switch(&self, wanted: Switch) -> io::Result<()> {
        let (disk, fd, on) = (&self.drive.disk, self.node.as_fd(), wanted == Switch::On);
        if read(&self.drive, &self.node)? == wanted {
            // The cache may have been switched by another path, and the kernel must know when to
            // flush.
            let believed = disk.queue::<String>("write_cache");
            let is_stale = believed.is_some_and(|mode| (mode == "write back") != on);
            let needs_rescan = is_stale && self.drive.protocol == Protocol::Scsi;
            return if needs_rescan { disk.rescan() } else { Ok(()) };
        }
        self.node.sync_data()?;
        match self.drive.protocol {
            Protocol::Scsi => ModeBit::WRITE_CACHE.set(fd, on).and_then(|()| disk.rescan())?,
            Protocol::Nvme => nvme::set_write_cache(fd, on)?,
        }
        let obeyed = read(&self.drive, &self.node)? == wanted;
        if obeyed { Ok(()) } else { Err(io::Error::other("the drive ignored the command")) }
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

fn read(drive: &PassthroughDevice, node: &File) -> io::Result<Switch> {
    let on = match drive.protocol {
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
