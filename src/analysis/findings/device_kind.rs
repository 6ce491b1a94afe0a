//! What the stack says that the storage is, and the likeliest causes of an uneven speed on it.

use super::Subject;
use crate::record::{Layer, StorageClass, Target};

const VIRTUAL_NAMES: [&str; 3] = ["loop", "vd", "xvd"];
/// Parts of the models that hypervisors give to their SCSI and NVMe disks.
const VIRTUAL_MODELS: [&str; 5] = ["qemu", "vbox", "vmware", "virtual", "nvme_card"];
/// The same for clouds' volumes, which lie across a network.
const CLOUD_MODELS: [&str; 4] =
    ["elastic block store", "persistentdisk", "nvme_card-pd", "blockvolume"];
const NETWORK_NAMES: [&str; 2] = ["nbd", "rbd"];
const NETWORK_FILESYSTEMS: [&str; 6] = ["nfs", "nfs4", "cifs", "smb3", "ceph", "lustre"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Virtual,
    Served,
    HardDisk,
    Flash,
    Unknown,
}

impl DeviceKind {
    pub(super) fn under(subject: &Subject) -> Self {
        subject.case.targets().next().map_or(Self::Unknown, Self::of)
    }

    pub fn of(target: &Target) -> Self {
        // Virtual disks often claim to rotate, so that is believed last.
        if target.may_have_a_server() {
            Self::Served
        } else if target.stack.iter().any(is_virtual) {
            Self::Virtual
        } else {
            match target.bottom().find_map(|layer| layer.rotational) {
                Some(true) => Self::HardDisk,
                Some(false) => Self::Flash,
                None => Self::Unknown,
            }
        }
    }

    pub fn stall_cause(self) -> &'static str {
        match self {
            Self::Virtual => "This disk is virtual, so other work on its host probably held it up.",
            Self::Served => "The server or daemon behind it, or the network, probably paused.",
            Self::HardDisk => {
                "Hard disks do this when they retry a weak sector or rewrite shingled (SMR) tracks; check `dmesg` and `smartctl -a`."
            }
            Self::Flash => "Flash drives do this while they free up space (garbage collection).",
            Self::Unknown => "Other work may have held it up; `dmesg` shows any errors.",
        }
    }

    pub fn slowdown_cause(self) -> &'static str {
        match self {
            Self::Virtual => {
                "This disk is virtual: its host probably got busy, or a cache or burst allowance ran out."
            }
            Self::Served => "The server probably got busy, or its cache filled.",
            Self::HardDisk => "The drive's cache probably filled; expect the later speed.",
            Self::Flash => {
                "The drive's fast cache probably filled, or it got hot; expect the later speed."
            }
            Self::Unknown => "A cache probably filled; expect the later speed.",
        }
    }
}

fn is_virtual(layer: &Layer) -> bool {
    has_name(layer, &VIRTUAL_NAMES)
        || has_model(layer, &VIRTUAL_MODELS)
        || has_model(layer, &CLOUD_MODELS)
}

fn has_name(layer: &Layer, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| layer.name.starts_with(prefix))
}

fn has_model(layer: &Layer, parts: &[&str]) -> bool {
    let model = layer.model.as_deref().unwrap_or_default().to_lowercase();
    parts.iter().any(|part| model.contains(part))
}

/// Whether a hypervisor or a server provides the storage, with caches and limits of its own.
pub fn is_provided(target: &Target) -> bool {
    target.may_have_a_server() || target.bottom().any(is_virtual)
}

/// Whether all that the target rests on is of this class, by the kernel's account.
pub fn stack_agrees(target: &Target, class: StorageClass) -> bool {
    let class_of = |layer: &Layer| {
        let is_remote = layer.filesystem().is_some_and(|name| NETWORK_FILESYSTEMS.contains(&name));
        if is_remote || has_name(layer, &NETWORK_NAMES) || has_model(layer, &CLOUD_MODELS) {
            return Some(StorageClass::NetworkVolume);
        }
        match layer.rotational.filter(|_| !is_virtual(layer))? {
            true => Some(StorageClass::HardDisk),
            false if has_name(layer, &["nvme"]) => Some(StorageClass::Nvme),
            false if has_name(layer, &["mmcblk"]) => Some(StorageClass::SdCard),
            false => has_name(layer, &["sd"]).then_some(StorageClass::SataSsd),
        }
    };
    !target.stack.is_empty() && target.bottom().all(|layer| class_of(layer) == Some(class))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_virtual_disk_that_claims_to_rotate_is_no_hard_disk() {
        let kind = |name: &str, model: &str| {
            let (name, model) = (name.to_owned(), Some(model.to_owned()));
            let disk = Layer { name, model, rotational: Some(true), ..Layer::default() };
            DeviceKind::of(&Target { stack: vec![disk], ..Target::default() })
        };
        assert_eq!(kind("sda", "ST4000DM004"), DeviceKind::HardDisk);
        assert_eq!(kind("nbd0", ""), DeviceKind::Served);
        for (name, model) in [("vda", ""), ("loop3", ""), ("sda", "QEMU HARDDISK")] {
            assert_eq!(kind(name, model), DeviceKind::Virtual, "{name} {model}");
        }
    }
}
