//! Tells which ranks of a job have one and the same target.

use super::{Identity, Target};
use crate::plan::TargetKind;

/// Any other filesystem may reach several hosts, and so may its locks.
const LOCAL_FILESYSTEMS: [&str; 16] = [
    "bcachefs", "btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "fuseblk", "jfs", "ntfs3",
    "overlay", "ramfs", "tmpfs", "vfat", "xfs", "zfs",
];

impl Target {
    /// The key is the same for all ranks that would compete for a file's or device's claim, or for
    /// a directory's free space. `kernel` is unique to the running kernel.
    pub fn sharing_key(&self, kernel: &str) -> String {
        let is_local = self.filesystem().is_some_and(|name| LOCAL_FILESYSTEMS.contains(&name));
        match self.identity {
            Identity::Inode { .. } if !is_local => "anywhere".to_owned(),
            Identity::Inode { device, .. } if self.facts.kind == TargetKind::Directory => {
                format!("{kernel} {device}")
            }
            identity => format!("{kernel} {identity:?}"),
        }
    }
}
