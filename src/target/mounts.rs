//! The mount table and the swap table, as this process sees them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use procfs_core::process::MountInfo;
use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

use super::Identity;
use super::device::Device;
use crate::sys::sysfs::{self, unescape};

/// The values of these options bear on speed. Those of others may name people, hosts or paths.
const VALUED_OPTIONS: [&str; 14] = [
    "data",
    "commit",
    "compress",
    "compress-force",
    "discard",
    "rsize",
    "wsize",
    "vers",
    "nconnect",
    "proto",
    "cache",
    "stripe",
    "logbsize",
    "max_read",
];

pub struct Mount {
    id: u64,
    /// Every mount of one filesystem has the same superblock.
    superblock: String,
    pub point: PathBuf,
    pub filesystem: String,
    /// This block device holds the filesystem, alone or with others.
    pub device: Option<u64>,
    pub options: String,
}

impl Mount {
    /// Lists every block device that holds the filesystem. The mount table names only one member of
    /// a btrfs.
    pub fn devices(&self) -> Vec<Device> {
        let Some(named) = self.device.and_then(Device::numbered) else { return Vec::new() };
        let members = if self.filesystem == "btrfs" { btrfs_members(&named) } else { None };
        members.unwrap_or_else(|| vec![named])
    }

    /// Returns the device number in the kernel's own form, which also names a FUSE connection.
    pub fn kernel_number(&self) -> Option<u32> {
        let (major, minor) = self.superblock.split_once(':')?;
        Some(major.parse::<u32>().ok()? << 20 | minor.parse::<u32>().ok()?)
    }

    /// Returns the point of the first mount of an NFS filesystem, if this is a further one.
    pub fn first_nfs_point(&self) -> Option<PathBuf> {
        nfs_aliases(&sysfs::table("/proc/self/mountinfo")).remove(&self.point)
    }
}

/// A seed device is also a member of each filesystem that grew from it, and those have more.
fn btrfs_members(member: &Device) -> Option<Vec<Device>> {
    let members_of = |filesystem: PathBuf| Device::all_in(filesystem.join("devices"));
    let filesystems = sysfs::entries("/sys/fs/btrfs").into_iter().map(members_of);
    filesystems.filter(|members| members.contains(member)).min_by_key(Vec::len)
}

/// Leads from the point of each further mount of an NFS filesystem to that of the first. They share
/// one set of counters. The export's name cannot tell: a bind mount of a folder shows another, and
/// `nosharecache` makes two filesystems of one export.
pub fn nfs_aliases(mountinfo: &str) -> HashMap<PathBuf, PathBuf> {
    let is_nfs = |mount: &Mount| matches!(mount.filesystem.as_str(), "nfs" | "nfs4");
    let mounts: Vec<_> = mountinfo.lines().filter_map(parse).filter(is_nfs).collect();
    // Of the mounts at one point, only the last can be reached.
    let on_top: HashMap<_, _> = mounts.iter().map(|mount| (&mount.point, mount.id)).collect();
    let (mut firsts, mut aliases) = (HashMap::new(), HashMap::new());
    for mount in mounts.iter().filter(|mount| on_top[&mount.point] == mount.id) {
        let first = *firsts.entry(&mount.superblock).or_insert(&mount.point);
        if *first != mount.point {
            aliases.insert(mount.point.clone(), first.clone());
        }
    }
    aliases
}

pub fn all() -> Vec<Mount> {
    sysfs::table("/proc/self/mountinfo").lines().filter_map(parse).collect()
}

/// Returns the mount that holds `path`, which must have its links resolved.
pub fn holding(path: &Path) -> Option<Mount> {
    let status = statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
    let id = status.filter(|status| status.stx_mask & StatxFlags::MNT_ID.bits() != 0);
    let candidates = all().into_iter().filter(|mount| path.starts_with(&mount.point));
    // Of equal candidates the last wins, and that is the one on top.
    candidates.max_by_key(|mount| {
        (id.is_some_and(|id| id.stx_mnt_id == mount.id), mount.point.components().count())
    })
}

pub fn swap_areas() -> Vec<Identity> {
    let table = sysfs::table("/proc/swaps");
    let paths = table.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    paths.filter_map(|path| Identity::at(unescape(path))).collect()
}

pub fn parse(line: &str) -> Option<Mount> {
    let info = MountInfo::from_line(line).ok()?;
    let (major, minor) = info.majmin.split_once(':')?;
    // btrfs reports a device number of its own making; its source is the real one.
    let device = match (major.parse().ok()?, info.mount_source.as_deref()) {
        (0, Some(source)) if source.starts_with("/dev/") => match Identity::at(unescape(source)) {
            Some(Identity::Device(number)) => Some(number),
            _ => None,
        },
        (0, _) => None,
        (major, _) => Some(makedev(major, minor.parse().ok()?)),
    };
    let shown = |(name, value): (&String, &Option<String>)| match value {
        None => Some(name.clone()),
        Some(value) => VALUED_OPTIONS.contains(&name.as_str()).then(|| format!("{name}={value}")),
    };
    let mut options: Vec<_> =
        info.mount_options.iter().chain(&info.super_options).filter_map(shown).collect();
    options.sort();
    options.dedup();
    Some(Mount {
        id: info.mnt_id as u64,
        superblock: info.majmin,
        point: unescape(&info.mount_point.to_string_lossy()),
        filesystem: info.fs_type,
        device,
        options: options.join(","),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_keeps_its_spaces_and_drops_private_options() {
        let line =
            r"40 1 8:17 / /mnt/my\040disk rw,noatime - ext4 /dev/sdb1 rw,data=journal,user=ann";
        let mount = parse(line).unwrap();
        assert_eq!(mount.point, Path::new("/mnt/my disk"));
        assert_eq!(mount.device, Some(makedev(8, 17)));
        assert_eq!(mount.options, "data=journal,noatime,rw");
    }
}
