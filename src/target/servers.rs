//! The processes that answer for a FUSE mount, or for an nbd or ublk device.

use std::fs;
use std::path::{Path, PathBuf};

use super::device::Device;
use super::mounts;
use crate::record::Layer;
use crate::sys::sysfs;

/// Finds no server where the kernel does not say, as it does not of another user's processes.
pub fn servers_of(layer: &Layer) -> Vec<u32> {
    if layer.is_fuse() {
        let mount = mounts::all().into_iter().rfind(|mount| mount.point == Path::new(&layer.name));
        let Some(connection) = mount.and_then(|mount| mount.kernel_number()) else {
            return Vec::new();
        };
        holders(Path::new("/dev/fuse"), |fdinfo| {
            let info = sysfs::text(fdinfo).unwrap_or_default();
            sysfs::field(&info, "fuse_connection") == Some(&connection.to_string())
        })
    } else if layer.kind != "disk" {
        Vec::new()
    } else if let Some(number) = layer.name.strip_prefix("ublkb") {
        holders(Path::new(&format!("/dev/ublkc{number}")), |_| true)
    } else {
        let nbd = Device::named(&layer.name).filter(|_| layer.name.starts_with("nbd"));
        Vec::from_iter(nbd.and_then(|device| device.text("pid")?.parse().ok()))
    }
}

/// Returns the processes that have `node` open. `matches` is given the descriptor's file in
/// `fdinfo`.
fn holders(node: &Path, matches: impl Fn(PathBuf) -> bool) -> Vec<u32> {
    let holder = |process: PathBuf| {
        let pid = sysfs::name(&process).parse().ok()?;
        let holds = |link: &PathBuf| {
            fs::read_link(link).is_ok_and(|file| file == node)
                && matches(process.join("fdinfo").join(sysfs::name(link)))
        };
        sysfs::entries(process.join("fd")).iter().any(holds).then_some(pid)
    };
    sysfs::entries("/proc").into_iter().filter_map(holder).collect()
}
