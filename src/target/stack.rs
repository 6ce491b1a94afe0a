//! Follows a target down through filesystems and devices to the hardware.

use std::path::Path;

use super::device::Device;
use super::{Identity, iostats, mounts};
use crate::record::Layer;

/// No real stack is this deep; a renamed backing file could make one seem circular.
const MAX_DEPTH: u32 = 16;

/// Returns the layers under `path`, which must have its links resolved.
pub fn under(path: &Path) -> Vec<Layer> {
    let mut layers = Vec::new();
    descend_path(path, 0, &mut layers);
    layers
}

fn descend_path(path: &Path, level: u32, layers: &mut Vec<Layer>) {
    let (devices, level) = match (Identity::at(path), mounts::holding(path)) {
        (Some(Identity::Device(number)), _) => (Vec::from_iter(Device::numbered(number)), level),
        (_, Some(mount)) => {
            layers.push(Layer { level, ..describe_mount(&mount) });
            (mount.devices(), level + 1)
        }
        _ => return,
    };
    for device in devices {
        descend_device(&device, level, layers);
    }
}

fn describe_mount(mount: &mounts::Mount) -> Layer {
    let layer = Layer {
        kind: Layer::FILESYSTEM.to_owned(),
        name: mount.point.display().to_string(),
        driver: Some(mount.filesystem.clone()),
        options: Some(mount.options.clone()),
        counted_as: mount.first_nfs_point().map(|point| point.display().to_string()),
        ..Layer::default()
    };
    Layer { iostats: layer.hides_devices().then(iostats::are_enabled_for_all_drives), ..layer }
}

fn descend_device(device: &Device, level: u32, layers: &mut Vec<Layer>) {
    layers.push(Layer { level, ..describe(device) });
    if level >= MAX_DEPTH {
        return;
    }
    for below in device.disk().into_iter().chain(device.members()) {
        descend_device(&below, level + 1, layers);
    }
    if let Some(path) = device.backing_path() {
        descend_path(&path, level + 1, layers);
    }
}

fn describe(device: &Device) -> Layer {
    let size_bytes = device.size().map(|size| size.0);
    let layer = Layer { name: device.name(), size_bytes, ..Layer::default() };
    if device.disk().is_some() {
        return Layer { kind: "partition".to_owned(), ..layer };
    }
    let backing_file = device.backing_path().map(|path| path.display().to_string());
    // A multipath NVMe namespace has no driver, adapter or scheduler but those of its paths.
    let hardware = iostats::paths_to(device).into_iter().next().unwrap_or_else(|| device.clone());
    let (kind, driver) = if device.text("dm/name").is_some() {
        // The rest of the UUID, and often the name, would identify the volume.
        let owner =
            device.text("dm/uuid").and_then(|id| Some(id.split_once('-')?.0.to_lowercase()));
        ("device-mapper", owner.filter(|owner| owner.chars().all(char::is_alphabetic)))
    } else if let Some(raid_level) = device.text("md/level") {
        ("md", Some(raid_level))
    } else if backing_file.is_some() {
        ("loop", None)
    } else {
        ("disk", Some(hardware.drivers().join(" on ")).filter(|drivers| !drivers.is_empty()))
    };
    let scheduler = hardware
        .queue::<String>("scheduler")
        .map(|choices| choices.split(['[', ']']).nth(1).unwrap_or(&choices).to_owned());
    let direct = |flag: String| if flag == "1" { "direct" } else { "buffered" }.to_owned();
    Layer {
        kind: kind.to_owned(),
        driver,
        model: device.text("device/model"),
        controller: hardware.controller(),
        transfer_mode: device.transfer_mode(),
        options: device.text("loop/dio").map(direct),
        backing_file,
        scheduler,
        write_cache: device.queue("write_cache"),
        rotational: device.queue("rotational").map(|flag: u8| flag == 1),
        iostats: Some(iostats::are_enabled(device)),
        ..layer
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn an_encrypted_mirror_is_followed_to_both_disks() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("dm-0/dm/name", "luks-1234"),
            ("dm-0/dm/uuid", "CRYPT-LUKS2-1234"),
            ("md0/md/level", "raid1"),
            ("sda/queue/scheduler", "none [mq-deadline] bfq"),
            ("sda/sda1/partition", "1"),
            ("sdb/queue/write_cache", "write back"),
        ] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        for (upper, lower) in [("dm-0", "md0"), ("md0", "sda/sda1"), ("md0", "sdb")] {
            let members = root.path().join(upper).join("slaves");
            fs::create_dir_all(&members).unwrap();
            symlink(root.path().join(lower), members.join(lower.replace('/', ""))).unwrap();
        }
        let mut layers = Vec::new();
        descend_device(&Device::at(&root.path().join("dm-0")).unwrap(), 0, &mut layers);
        let shape: Vec<_> =
            layers.iter().map(|l| format!("{} {} {}", l.level, l.kind, l.name)).collect();
        let expected =
            ["0 device-mapper dm-0", "1 md md0", "2 partition sda1", "3 disk sda", "2 disk sdb"];
        assert_eq!(shape, expected);
        assert_eq!(layers[0].driver.as_deref(), Some("crypt"));
        assert_eq!(layers[3].scheduler.as_deref(), Some("mq-deadline"));
        assert_eq!(layers[4].write_cache.as_deref(), Some("write back"));
    }
}
