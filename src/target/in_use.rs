//! Finds out who else depends on a file or device. An exclusive open catches mounts in every
//! namespace but explains nothing, and misses loop devices; this covers both gaps.

use super::device::Device;
use super::{Identity, mounts};
use crate::failure::Failure;

/// Why writing to `identity` would hurt something else. `through` is the loop device by which the
/// write would arrive, which is no rival.
pub fn objection(identity: Identity, name: &str, through: Option<&Device>) -> Option<Failure> {
    let device = identity.device();
    let mut overlapping = vec![(identity, name.to_owned(), device.clone())];
    for (relation, relative) in device.iter().flat_map(relatives) {
        let name = format!("{}, {relation} {name},", relative.node().display());
        overlapping.extend(relative.number().map(|n| (Identity::Device(n), name, Some(relative))));
    }
    overlapping.iter().find_map(|(identity, name, device)| {
        mounted(*identity, name)
            .or_else(|| swapped_to(*identity, name))
            .or_else(|| held(device.as_ref()?, name))
            .or_else(|| behind_a_loop(*identity, name, through))
    })
}

/// The devices that share sectors with `device`.
fn relatives(device: &Device) -> Vec<(&'static str, Device)> {
    let partitions = device.partitions().into_iter().map(|partition| ("a partition of", partition));
    partitions.chain(device.disk().map(|disk| ("the disk of", disk))).collect()
}

fn mounted(identity: Identity, name: &str) -> Option<Failure> {
    let is_it = |mount: &mounts::Mount| mount.device.map(Identity::Device) == Some(identity);
    let mount = mounts::all().into_iter().find(is_it)?;
    let (point, filesystem) = (mount.point.display(), &mount.filesystem);
    Some(Failure::refused(
        format!(
            "{name} is mounted at {point}, and writing to it would destroy that {filesystem} filesystem and every file in it"
        ),
        format!("to measure it without harm, name the directory {point} instead"),
    ))
}

fn swapped_to(identity: Identity, name: &str) -> Option<Failure> {
    mounts::swap_areas()
        .contains(&identity)
        .then(|| Failure::refused(format!("{name} is in use as swap"), "run swapoff on it first"))
}

fn held(device: &Device, name: &str) -> Option<Failure> {
    let holder = device.holders().into_iter().next()?.node();
    let cause = format!("{name} is held by {}, which is built on it", holder.display());
    Some(Failure::refused(cause, "measure that device instead, or take it apart first"))
}

fn behind_a_loop(identity: Identity, name: &str, through: Option<&Device>) -> Option<Failure> {
    let is_rival = |device: &Device| Some(device) != through && device.backing() == Some(identity);
    let node = Device::loops().find(is_rival)?.node();
    let cause = format!("{name} is the backing store of the loop device {}", node.display());
    Some(Failure::refused(cause, "measure that device instead, or detach it with losetup -d"))
}
