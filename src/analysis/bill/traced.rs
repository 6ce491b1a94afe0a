//! Whether a case is billed from the trace, or by the experiment that needs no root.

use super::counters::cpu_of;
use crate::record::{Case, Caused, Layer, Trial};

/// The trace sees all the work of these filesystems. Others have threads or a network of their own.
const FOLLOWED_FILESYSTEMS: [&str; 12] = [
    "ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat", "overlay", "squashfs",
    "erofs", "iso9660",
];
/// These devices are served by a program, or over a network.
const SERVED_DEVICES: [&str; 3] = ["nbd", "ublk", "rbd"];

/// Returns what the load caused in each trial, if the trace could follow all of its storage.
pub fn caused<'a>(case: &Case, trials: &[&'a Trial]) -> Option<Vec<&'a Caused>> {
    let all: Vec<_> =
        trials.iter().map(|trial| cpu_of(trial).caused.as_ref()).collect::<Option<_>>()?;
    let follows_fuse = all.first()?.follows_fuse;
    let is_followed = |layer: &Layer| match layer.filesystem() {
        Some(_) if layer.is_fuse() => follows_fuse,
        Some(filesystem) => layer.is_memory() || FOLLOWED_FILESYSTEMS.contains(&filesystem),
        None => !SERVED_DEVICES.iter().any(|prefix| layer.name.starts_with(prefix)),
    };
    case.layers().all(is_followed).then_some(all)
}
