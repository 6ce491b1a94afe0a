//! The processes that answer for a FUSE mount, or for an nbd or ublk device.

use std::path::Path;

use itertools::Itertools;

use super::descriptors::{self, Descriptor};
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
        holders("/dev/fuse", |descriptor| {
            sysfs::field(&descriptor.info(), "fuse_connection") == Some(&connection.to_string())
        })
    } else if layer.kind != "disk" {
        Vec::new()
    } else if let Some(number) = layer.name.strip_prefix("ublkb") {
        holders(&format!("/dev/ublkc{number}"), |_| true)
    } else {
        let nbd = Device::named(&layer.name).filter(|_| layer.name.starts_with("nbd"));
        Vec::from_iter(nbd.and_then(|device| device.text("pid")?.parse().ok()))
    }
}

fn holders(node: &str, matches: impl Fn(&Descriptor) -> bool) -> Vec<u32> {
    let of_node = descriptors::all().filter(|one| one.path == Path::new(node) && matches(one));
    of_node.map(|one| one.pid).dedup().collect()
}
