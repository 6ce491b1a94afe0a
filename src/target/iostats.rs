//! Which block devices the kernel keeps statistics for. Without them a busy device seems idle.

use std::path::Path;

use super::device::Device;
use crate::sys::sysfs;

const DISKSTATS: &str = "/proc/diskstats";

/// Returns the namespace that a hidden path of native NVMe multipath leads to: `nvme0n1` for
/// `nvme0c3n1`.
pub fn multipath_head(name: &str) -> Option<String> {
    let (subsystem, rest) = name.strip_prefix("nvme")?.split_once('c')?;
    let (_controller, namespace) = rest.split_once('n')?;
    Some(format!("nvme{subsystem}n{namespace}"))
}

/// Returns the hidden paths to a multipath NVMe namespace.
pub(super) fn paths_to(head: &Device) -> Vec<Device> {
    let name = head.name();
    if !name.starts_with("nvme") {
        return Vec::new();
    }
    let disks = sysfs::entries("/sys/block").into_iter();
    let paths = disks.filter(|disk| multipath_head(&sysfs::name(disk)).as_ref() == Some(&name));
    paths.filter_map(|path| Device::at(&path)).collect()
}

/// Whether a whole disk's I/O will show in `/proc/diskstats`, which a container may mask.
pub(super) fn are_enabled(disk: &Device) -> bool {
    let (name, table) = (disk.name().replace('!', "/"), sysfs::table(DISKSTATS));
    is_switched_on(disk) && table.lines().any(|line| line.split_whitespace().nth(2) == Some(&name))
}

pub(super) fn are_enabled_for_all_drives() -> bool {
    uncounted_drives().is_empty() && !sysfs::table(DISKSTATS).is_empty()
}

/// Older kernels count a multipath namespace only on its paths.
fn is_switched_on(disk: &Device) -> bool {
    let is_on = |queue: &Device| queue.queue::<u8>("iostats") != Some(0);
    let paths = paths_to(disk);
    if paths.is_empty() { is_on(disk) } else { paths.iter().all(is_on) }
}

/// Returns the names of the machine's drives whose statistics are switched off.
pub fn uncounted_drives() -> Vec<String> {
    let is_drive =
        |disk: &Path| disk.join("device").exists() && multipath_head(&sysfs::name(disk)).is_none();
    let folders = sysfs::entries("/sys/block").into_iter().filter(|disk| is_drive(disk));
    let drives = folders.filter_map(|folder| Device::at(&folder));
    drives.filter(|drive| !is_switched_on(drive)).map(|drive| drive.name()).collect()
}
