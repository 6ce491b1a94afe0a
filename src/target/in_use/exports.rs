//! Lists what the kernel's NVMe and SCSI targets serve to other machines. Neither needs to claim
//! or lock it, so only configfs tells.

use std::path::{Path, PathBuf};

use crate::sys::sysfs;
use crate::target::device::sysfs_link;
use crate::target::{Identity, mounts};

pub struct Export {
    pub identity: Identity,
    /// The text completes "is exported by".
    pub by: String,
}

pub fn all() -> Vec<Export> {
    let mounts = mounts::all().into_iter().filter(|mount| mount.filesystem == "configfs");
    mounts.flat_map(|mount| nvmet(&mount.point).into_iter().chain(lio(&mount.point))).collect()
}

fn nvmet(configfs: &Path) -> Vec<Export> {
    let mut exports = Vec::new();
    for subsystem in sysfs::entries(configfs.join("nvmet/subsystems")) {
        let by = format!("nvmet, in the subsystem {}", sysfs::name(&subsystem));
        let namespaces = sysfs::entries(subsystem.join("namespaces"));
        let folders = namespaces.into_iter().chain([subsystem.join("passthru")]);
        for folder in folders.filter(|folder| is_enabled(folder)) {
            let identities = match sysfs::text(folder.join("device_path")).and_then(Identity::at) {
                Some(Identity::CharacterDevice(controller)) => namespaces_of(controller),
                other => Vec::from_iter(other),
            };
            exports
                .extend(identities.into_iter().map(|identity| Export { identity, by: by.clone() }));
        }
    }
    exports
}

/// Under native multipath a controller lists `nvme0c1n2`, its own path to the disk `nvme0n2`.
fn namespaces_of(controller: u64) -> Vec<Identity> {
    let disk = |entry: &PathBuf| {
        let name = sysfs::name(entry);
        let (owner, namespace) = name.strip_prefix("nvme")?.split_once('n')?;
        Identity::at(format!("/dev/nvme{}n{namespace}", owner.split('c').next()?))
    };
    sysfs::entries(sysfs_link("char", controller)).iter().filter_map(disk).collect()
}

fn lio(configfs: &Path) -> Vec<Export> {
    let export = |backstore: PathBuf| {
        let info = sysfs::text(backstore.join("info"))?;
        // The `info` of a SCSI device that is passed through gives only its address.
        let udev_path = || sysfs::text(backstore.join("udev_path")).map(PathBuf::from);
        let identity = Identity::at(backstore_path(&info).or_else(udev_path)?)?;
        Some(Export { identity, by: format!("LIO, as the backstore {}", sysfs::name(&backstore)) })
    };
    let backstores =
        sysfs::entries(configfs.join("target/core")).into_iter().flat_map(sysfs::entries);
    backstores.filter(|backstore| is_enabled(backstore)).filter_map(export).collect()
}

/// Returns the path in a backstore's `info`, whose wording is each kind's own.
fn backstore_path(info: &str) -> Option<PathBuf> {
    let between = |start, end| Some(info.split_once(start)?.1.rsplit_once(end)?.0);
    if let Some(file) = between(" File: ", "  Size: ") {
        return Some(file.into());
    }
    if let Some((_, rest)) = info.split_once("iBlock device: ") {
        return Some(Path::new("/dev").join(rest.split_whitespace().next()?));
    }
    // A handler in user space has its name in front, as in `qcow//srv/disk.qcow2`.
    Some(between("Config: ", " Size: ")?.split_once('/')?.1.into())
}

fn is_enabled(folder: &Path) -> bool {
    sysfs::text(folder.join("enable")).is_some_and(|flag| flag == "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lab tests the other kinds, but has no daemon for this one.
    #[test]
    fn a_backstore_in_user_space_names_its_file_after_its_handler() {
        let info = "Status: ACTIVATED  Max Queue Depth: 0  SectorSize: 512  HwMaxSectors: 128\n        \
                    Config: qcow//srv/my disk.qcow2 Size: 1048576 MaxDataAreaMB: 1024";
        assert_eq!(backstore_path(info), Some("/srv/my disk.qcow2".into()));
    }
}
