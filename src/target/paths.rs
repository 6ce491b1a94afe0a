//! Where a path leads, and how much space is free there.

use std::path::{Component, Path, PathBuf};

use super::Identity;
use crate::plan::Bytes;

/// Returns the nearest directory above `typed` that is there, and `typed` with its links resolved.
pub fn resolve_absent(typed: &Path) -> Option<(PathBuf, PathBuf)> {
    let whole = std::path::absolute(typed).ok()?;
    let there = whole.ancestors().find(|above| above.symlink_metadata().is_ok())?;
    let (directory, rest) = (there.canonicalize().ok()?, whole.strip_prefix(there).ok()?);
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    let names_file = !typed.as_os_str().as_encoded_bytes().ends_with(b"/");
    (is_plain && names_file && directory.is_dir())
        .then(|| (directory.clone(), directory.join(rest)))
}

pub fn is_under_dev(directory: &Path) -> bool {
    directory.starts_with("/dev") && !directory.starts_with("/dev/shm")
}

pub fn is_device(path: &Path) -> bool {
    matches!(Identity::at(path), Some(Identity::Device(_) | Identity::CharacterDevice(_)))
}

/// Returns `None` on a filesystem that keeps no count, such as the many FUSE ones that report all
/// zeros.
pub fn free_space(path: &Path) -> Option<Bytes> {
    let space = rustix::fs::statvfs(path).ok().filter(|space| space.f_blocks > 0)?;
    Some(Bytes(space.f_bavail.saturating_mul(space.f_frsize)))
}

/// Returns `None` on a filesystem that makes inodes as it needs them, such as btrfs.
pub fn free_inodes(path: &Path) -> Option<u64> {
    rustix::fs::statvfs(path).ok().filter(|space| space.f_files > 0).map(|space| space.f_favail)
}
