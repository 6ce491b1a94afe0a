//! `inspect`: what a target is, what lies under it, and which engines work on it.

use std::fs;

use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::json::Fields;
use crate::support::mount::{Mount, make_ext4};
use crate::support::run::{Iotoll, iotoll};

fn inspect(target: &str) -> Iotoll {
    iotoll("inspect").arg(target)
}

#[test]
fn a_file_is_described_with_every_engine_and_left_alone() {
    let dir = Dir::temporary();
    let file = dir.file("data", 3 * MIB);
    let outcome = assert_untouched(&file, || inspect(&file).exits(0));
    for word in ["file", "3 MiB", "sync", "mmap", "aio", "uring", "uring-sqpoll", "uring-iopoll"] {
        outcome.prints(word);
    }
    let description = inspect(&file).record();
    assert_eq!(
        (description.text("target.kind"), description.count("target.size_bytes")),
        ("file", 3 * MIB)
    );
}

#[test]
fn a_directory_is_left_empty() {
    let dir = Dir::temporary();
    inspect(dir.path()).exits(0).prints("directory");
    assert!(names_in(dir.path()).is_empty());
    inspect(&dir.join("missing")).exits(2).complains("missing");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_shows_its_size_alignment_scheduler_and_write_cache() {
    let device = LoopDevice::filled_with(
        6 * MIB,
        LoopOptions { sector_bytes: 2048, ..LoopOptions::default() },
    );
    let queue = |name: &str| {
        fs::read_to_string(format!("/sys/block/{}/queue/{name}", device.name())).unwrap()
    };
    let schedulers = queue("scheduler");
    let scheduler = schedulers.split(['[', ']']).nth(1).unwrap_or("none");
    let outcome = assert_untouched(device.path(), || inspect(device.path()).exits(0));
    outcome.prints("6 MiB").prints("2048").prints(scheduler).prints(queue("write_cache").trim());
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_stack_under_a_directory_is_traced_even_for_an_ordinary_user() {
    let lower = Mount::xfs();
    let disk =
        LoopDevice::on(&lower.dir().sparse_file("disk-image", 16 * MIB), LoopOptions::default());
    let partition = disk.add_partition(1, MIB, 8 * MIB);
    make_ext4(&partition);
    let upper = Mount::of(&partition, &[]);
    for command in [inspect(upper.path()), inspect(upper.path()).unprivileged()] {
        let outcome = command.exits(0);
        outcome
            .prints("ext4")
            .prints(&format!("{}p1", disk.name()))
            .prints("partition")
            .prints("disk-image");
    }
}

#[test]
#[ignore = "needs root, loop devices, seccomp and io_uring"]
fn an_unusable_engine_comes_with_its_reason() {
    let device = LoopDevice::filled(MIB);
    assert!(!inspect(device.path()).exits(0).prints("poll queues").stdout.contains("seccomp"));
    inspect(device.path()).without_io_uring().exits(0).prints("seccomp");
}
