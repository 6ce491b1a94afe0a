//! Tells from a target's stack what kind of storage it is.

use crate::record::{Layer, StorageClass, Target};

const VIRTUAL_NAMES: [&str; 3] = ["loop", "vd", "xvd"];
/// These are parts of the models that hypervisors give to their SCSI and NVMe disks.
const VIRTUAL_MODELS: [&str; 5] = ["qemu", "vbox", "vmware", "virtual", "nvme_card"];
/// These are parts of the models of clouds' volumes, which lie across a network.
const CLOUD_MODELS: [&str; 4] =
    ["elastic block store", "persistentdisk", "nvme_card-pd", "blockvolume"];
const NETWORK_NAMES: [&str; 2] = ["nbd", "rbd"];
const NETWORK_FILESYSTEMS: [&str; 6] = ["nfs", "nfs4", "cifs", "smb3", "ceph", "lustre"];

/// Virtual disks often claim to rotate, and are not believed.
pub fn is_hard_disk(target: &Target) -> bool {
    !target.may_have_a_server()
        && !target.stack.iter().any(is_virtual)
        && target.bottom().find_map(|layer| layer.rotational) == Some(true)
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
        let is_hard = |name: &str, model: &str| {
            let (name, model) = (name.to_owned(), Some(model.to_owned()));
            let disk = Layer { name, model, rotational: Some(true), ..Layer::default() };
            is_hard_disk(&Target { stack: vec![disk], ..Target::default() })
        };
        assert!(is_hard("sda", "ST4000DM004"));
        for (name, model) in [("nbd0", ""), ("vda", ""), ("loop3", ""), ("sda", "QEMU HARDDISK")] {
            assert!(!is_hard(name, model), "{name} {model}");
        }
    }
}
