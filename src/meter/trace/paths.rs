//! Gives a file the path that it has among our mounts.

use std::path::{Path, PathBuf};

use procfs_core::process::MountInfo;

use super::layout::DeviceNumber;
use super::names::Announced;
use crate::record::OwnerName;
use crate::sys::sysfs;

/// The mounts are read when they are first needed.
#[derive(Default)]
pub struct Mounts(Option<Vec<Mount>>);

struct Mount {
    /// The filesystem's device, as `major:minor`.
    device: String,
    /// The folder of the filesystem that is mounted.
    root: PathBuf,
    point: PathBuf,
}

impl Mounts {
    /// A file on a filesystem that we have not mounted gets that one's device before its path.
    pub fn name_of(&mut self, file: &Announced) -> OwnerName {
        let (number, within) = (DeviceNumber(file.number), Path::new(&*file.text));
        let device = format!("{}:{}", number.major(), number.minor());
        let mounts = self.0.get_or_insert_with(read).iter().filter(|mount| mount.device == device);
        let within = if file.text.is_empty() { Path::new("/") } else { within };
        let mut paths = mounts.filter_map(|mount| {
            let below = within.strip_prefix(&mount.root).ok()?;
            Some(mount.point.join(below).components().as_path().display().to_string())
        });
        let path = paths.next().unwrap_or_else(|| format!("[{device}]{}", file.text));
        OwnerName { name: sysfs::name(Path::new(&path)), path: Some(path), ..OwnerName::default() }
    }
}

fn read() -> Vec<Mount> {
    let mount = |info: MountInfo| Mount {
        root: sysfs::unescape(&info.root),
        point: sysfs::unescape(&info.mount_point.to_string_lossy()),
        device: info.majmin,
    };
    let table = sysfs::table("/proc/self/mountinfo");
    table.lines().filter_map(|line| MountInfo::from_line(line).ok()).map(mount).collect()
}
