//! The share that reached the devices, on made-up stacks.

use super::*;
use crate::analysis::testing::{case, trial};

fn device(level: u32, name: &str) -> Layer {
    Layer { level, kind: "disk".to_owned(), name: name.to_owned(), ..Layer::default() }
}

fn filesystem(level: u32, driver: &str) -> Layer {
    let (kind, driver) = (Layer::FILESYSTEM.to_owned(), Some(driver.to_owned()));
    Layer { level, kind, name: "/mnt".to_owned(), driver, ..Layer::default() }
}

fn uncounted(layer: Layer) -> Layer {
    Layer { iostats: Some(false), ..layer }
}

/// Of 100 reads, each device saw so many.
fn share(stack: &[Layer], reads: &[(&str, u64)]) -> Option<f64> {
    let mut trial = trial(1, 100, 0.1);
    trial.hosts[0].devices.extend(reads.iter().map(|&(name, read_ios)| DeviceCounters {
        name: name.to_owned(),
        kind: "disk".to_owned(),
        read_ios,
        read_bytes: read_ios * 4096,
        ..DeviceCounters::default()
    }));
    let mut case = case("mode", "direct", Vec::new());
    case.workloads[0].target.stack = stack.to_vec();
    share_reaching_devices(&case, &[&trial])
}

#[test]
fn an_idle_disk_gives_zero_and_an_uncounted_one_nothing() {
    assert_eq!(share(&[device(0, "sda")], &[]), Some(0.0));
    assert_eq!(share(&[uncounted(device(0, "sda"))], &[]), None);
    let array = [device(0, "md0"), device(1, "sda"), uncounted(device(1, "sdb"))];
    assert_eq!(share(&array, &[("md0", 100), ("sda", 40)]), None);
    assert_eq!(share(&[uncounted(filesystem(0, "zfs"))], &[("sda", 10)]), None);
}

#[test]
fn a_driver_that_counts_in_spite_of_its_setting_is_believed() {
    assert_eq!(share(&[uncounted(device(0, "dm-0"))], &[("dm-0", 100)]), Some(1.0));
}

#[test]
fn each_branch_that_ends_without_counters_uses_its_own_lowest_device() {
    let (btrfs, fuse) = (filesystem(0, "btrfs"), filesystem(2, "fuse"));
    let stack = [btrfs, device(1, "loop0"), fuse.clone(), device(1, "loop1"), fuse];
    assert_eq!(share(&stack, &[("loop0", 70), ("loop1", 30)]), Some(1.0));
}

#[test]
fn no_member_of_a_filesystem_stands_for_all_of_them() {
    let top = |stack: &[Layer]| {
        let target = Target { stack: stack.to_vec(), ..Target::default() };
        top_device(&target).map(|layer| layer.name.clone())
    };
    let (btrfs, [sda, sdb]) = (filesystem(0, "btrfs"), ["sda", "sdb"]);
    assert_eq!(top(&[btrfs.clone(), device(1, sda), device(1, sdb)]), None);
    assert_eq!(top(&[btrfs, device(1, "md0"), device(2, sda), device(2, sdb)]).unwrap(), "md0");
}
