//! Mounted filesystems, which need root to make. Any user can write in the new ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::block::LoopDevice;
use super::files::Dir;
use super::{MIB, tool, undo};

pub struct Mount {
    point: Dir,
    device: Option<LoopDevice>,
}

impl Mount {
    /// A new ext4 on a loop device of its own.
    pub fn ext4(size_bytes: u64) -> Self {
        let device = LoopDevice::blank(size_bytes);
        make_ext4(device.path());
        Self::owning(device)
    }

    /// A new XFS, of about the smallest size that it allows, on a loop device of its own.
    pub fn xfs() -> Self {
        Self::xfs_of(320 * MIB)
    }

    pub fn xfs_of(size_bytes: u64) -> Self {
        let device = LoopDevice::blank(size_bytes);
        tool("mkfs.xfs", &["-q", device.path()]);
        Self::owning(device)
    }

    /// A new btrfs, mounted with `options`, on a loop device of its own.
    pub fn btrfs(options: &str) -> Self {
        Self::btrfs_of(512 * MIB, options)
    }

    pub fn btrfs_of(size_bytes: u64, options: &str) -> Self {
        let device = LoopDevice::blank(size_bytes);
        tool("mkfs.btrfs", &["-q", device.path()]);
        let mut mount = Self::of(device.path(), &["-o", options]);
        mount.device = Some(device);
        mount
    }

    pub fn tmpfs(size_bytes: u64) -> Self {
        Self::of("tmpfs", &["-t", "tmpfs", "-o", &format!("size={size_bytes}")])
    }

    /// What is already on `source`; `args` go to `mount`.
    pub fn of(source: &str, args: &[&str]) -> Self {
        let point = Dir::public();
        tool("mount", &[args, &[source, point.path()]].concat());
        Self { point, device: None }
    }

    fn owning(device: LoopDevice) -> Self {
        let mut mount = Self::of(device.path(), &[]);
        mount.device = Some(device);
        fs::set_permissions(mount.path(), Permissions::from_mode(0o777)).unwrap();
        mount
    }

    pub fn path(&self) -> &str {
        self.point.path()
    }

    pub fn dir(&self) -> &Dir {
        &self.point
    }

    pub fn device(&self) -> &LoopDevice {
        self.device.as_ref().expect("this mount has no device of its own")
    }

    pub fn free_bytes(&self) -> u64 {
        let space = rustix::fs::statvfs(self.path()).unwrap();
        space.f_bavail * space.f_frsize
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // Lazily, since a killed process may not have let go of its files yet.
        undo("umount", &["--lazy", self.point.path()]);
    }
}

/// Formats a device, leaving nothing for the kernel to initialise later in the background.
pub fn make_ext4(device: &str) {
    tool(
        "mkfs.ext4",
        &["-q", "-F", "-b4096", "-m0", "-Elazy_itable_init=0,lazy_journal_init=0", device],
    );
}
