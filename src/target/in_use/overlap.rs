//! Lists the files and devices that a write would change, besides the one that it is sent to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::multipath;
use crate::target::Identity;
use crate::target::device::Device;
use crate::target::passthrough::PassthroughDevice;

/// A file or a device node through which someone could be using the target's data.
pub struct Overlap {
    pub identity: Identity,
    pub path: PathBuf,
    /// The subject of a message, which says how it is related to the target.
    pub name: String,
}

impl Overlap {
    pub fn new(identity: Identity, path: &Path, name: String) -> Self {
        Self { identity, path: path.to_owned(), name }
    }

    fn of_device(device: &Device, name: String) -> Option<Self> {
        Some(Self { identity: Identity::Device(device.number()?), path: device.node(), name })
    }

    /// Whether the path still leads to it. A file may be deleted, or in another mount namespace.
    pub fn is_reachable(&self) -> bool {
        Identity::at(&self.path) == Some(self.identity)
    }
}

/// Returns the partitions of a disk, or the disk of a partition.
pub fn relatives(identity: Identity, name: &str) -> Vec<Overlap> {
    let Some(device) = identity.device() else { return Vec::new() };
    let partitions = device.partitions().into_iter().map(|partition| ("a partition of", partition));
    let related = partitions.chain(device.disk().map(|disk| ("the disk of", disk)));
    let named = |(relation, relative): (&str, Device)| {
        Overlap::of_device(&relative, format!("{}, {relation} {name},", relative.node().display()))
    };
    related.filter_map(named).collect()
}

/// Returns the node that passes commands straight to the disk.
pub fn generic_node(identity: Identity, name: &str) -> Option<Overlap> {
    let (path, number) = PassthroughDevice::to(&identity.device()?)?.generic_node()?;
    let name = format!("{}, the generic node of {name},", path.display());
    Some(Overlap { identity: Identity::CharacterDevice(number), path, name })
}

/// Lists `target`, and all that it passes writes on to: members and backing files, to any depth.
pub fn stack(target: Overlap) -> Vec<Overlap> {
    let top = target.name.clone();
    let name = |path: &Path| format!("{} (behind {top})", path.display());
    let mut stack = vec![target];
    let mut next = 0;
    while let Some(upper) = stack.get(next) {
        next += 1;
        let Some(disk) = upper.identity.device().map(|device| device.whole()) else { continue };
        let members = disk.members();
        let members =
            members.iter().filter_map(|member| Overlap::of_device(member, name(&member.node())));
        let backing = disk.backing().zip(disk.backing_path());
        let backing = backing.map(|(identity, path)| Overlap::new(identity, &path, name(&path)));
        for lower in members.chain(backing) {
            if stack.iter().all(|known| known.identity != lower.identity) {
                stack.push(lower);
            }
        }
    }
    stack
}

/// Returns the devices that hold the sectors of `stack` on other paths to its disks. The paths of a
/// multipath map are in the stack themselves, and so are left out.
pub fn on_other_paths(stack: &[Overlap]) -> Vec<Overlap> {
    let devices: Vec<_> = stack.iter().filter_map(|layer| layer.identity.device()).collect();
    let mut found = Vec::new();
    for device in &devices {
        let disk = device.whole();
        for other in multipath::other_paths(&disk) {
            if devices.iter().any(|own| own.whole() == other) {
                continue;
            }
            let name = |same: &Device| {
                let (node, disk) = (same.node(), disk.node());
                format!("{} (on another path to {})", node.display(), disk.display())
            };
            let same = same_sectors(device, other);
            found.extend(same.iter().filter_map(|same| Overlap::of_device(same, name(same))));
        }
    }
    found
}

/// The kernel may know different partitions on each path, so their numbers are no guide. Where
/// none has these sectors, the whole disk stands for them.
fn same_sectors(device: &Device, other_disk: Device) -> Vec<Device> {
    let Some(own) = sectors(device) else { return vec![other_disk] };
    let mut partitions = other_disk.partitions();
    partitions.retain(|partition| {
        sectors(partition).is_none_or(|theirs| theirs.start < own.end && own.start < theirs.end)
    });
    if partitions.is_empty() { vec![other_disk] } else { partitions }
}

fn sectors(partition: &Device) -> Option<Range<u64>> {
    let number = |attribute| partition.text(attribute)?.parse::<u64>().ok();
    let start = number("start")?;
    Some(start..start + number("size")?)
}
