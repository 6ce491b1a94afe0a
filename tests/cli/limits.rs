//! Impossible requests are refused up front, with exit status 2 and the limit named.

use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{Dir, assert_untouched};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};

/// Each row is options for a 4 MiB file, and a word that the refusal must hold.
#[track_caller]
fn assert_refused(rows: &[(&str, &str)]) {
    let dir = Dir::temporary();
    let file = dir.file("file", 4 * MIB);
    for (options, named) in rows {
        let outcome = run_on(&file, options).exits(2);
        assert_eq!(outcome.complains(named).stdout, "", "{options}");
    }
}

#[test]
fn values_that_make_no_sense_are_quoted_back() {
    assert_refused(&[
        ("--bs 4x", "4x"),
        ("--bs 99999999999999999999g", "--bs"),
        ("--op scribble", "scribble"),
        ("--engine diesel", "diesel"),
        ("--pattern zipf:x", "zipf:x"),
        ("--rate 70Mb/s", "ambiguous"),
        ("--rate fast", "fast"),
        ("--time soon", "soon"),
        ("--flush sometimes", "sometimes"),
        ("--data 1:0", "1:0"),
        ("--op mixed --read-share 101", "101"),
        ("--no-such-option", "--no-such-option"),
    ]);
}

#[test]
fn zero_of_anything_is_refused() {
    assert_refused(&[
        ("--bs 0", "--bs"),
        ("--depth 0", "--depth"),
        ("--threads 0", "--threads"),
        ("--trials 0", "--trials"),
        ("--time 0s", "--time"),
        ("--bytes 0", "--bytes"),
        ("--size 0", "--size"),
        ("--rate 0iops", "--rate"),
    ]);
}

#[test]
fn a_region_must_lie_inside_the_target_and_hold_a_block() {
    assert_refused(&[
        ("--size 8m", "4 MiB"),
        ("--offset 4m", "4 MiB"),
        ("--offset 3m --size 2m", "4 MiB"),
        ("--offset 18446744073709551615 --size 2m", ""),
        ("--size 150%", ""),
        ("--bs 8m", "4 MiB"),
    ]);
}

#[test]
fn depth_needs_an_asynchronous_engine() {
    assert_refused(&[("--engine sync --depth 8", "depth"), ("--engine mmap --depth 8", "depth")]);
}

#[test]
fn mmap_cannot_be_direct() {
    assert_refused(&[("--engine mmap --mode direct", "mmap")]);
}

#[test]
fn buffers_beyond_memory_are_refused() {
    let dir = Dir::temporary();
    let file = dir.sparse_file("file", 64 << 30);
    run_on(&file, "--bs 1g --depth 1024 --threads 64").exits(2).complains("memory");
}

#[test]
fn thousands_of_cases_are_refused() {
    let list = (1..=30).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let sizes = list.replace(',', "k,") + "k";
    iotoll(&format!("run --engine null --threads {list} --depth {list} --bs {sizes}"))
        .exits(2)
        .complains("cases");
}

#[test]
fn only_the_null_engine_needs_no_target() {
    iotoll("run --engine sync").exits(2).complains("target");
}

#[test]
fn what_is_not_storage_is_refused_without_blocking() {
    let dir = Dir::temporary();
    let (fifo, empty) = (dir.join("fifo"), dir.file("empty", 0));
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    for target in [&fifo, &empty] {
        run_on(target, "").exits(2).complains(target);
    }
}

#[test]
fn sizes_follow_one_rule_however_they_are_typed() {
    for spelling in ["6144", "6k", "6K", "6KB", "6kib", "6 KiB", "0.005859375m"] {
        iotoll("run --engine null --dry-run --bs").arg(spelling).exits(0).prints("6 KiB");
    }
    let record = iotoll("run --engine null --bs 1.5MB").quick().record();
    assert_eq!(record.count("cases.0.workloads.0.block_bytes"), 3 * MIB / 2);
}

#[test]
#[ignore = "needs root and loop devices"]
fn misaligned_direct_io_is_refused_naming_the_alignment() {
    let device = LoopDevice::filled_with(
        4 * MIB,
        LoopOptions { sector_bytes: 4096, ..LoopOptions::default() },
    );
    for options in ["--bs 512", "--bs 6k", "--offset 512"] {
        let command =
            run_on(device.path(), "--op write --mode direct").words(options).destroy(device.path());
        let outcome = assert_untouched(device.path(), || command.exits(2));
        assert!(
            ["4096", "4,096", "4 KiB"].iter().any(|limit| outcome.stderr.contains(limit)),
            "{outcome}"
        );
    }
    run_on(device.path(), "--bs 512 --mode buffered").exits(0);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_scratch_file_is_checked_for_alignment_and_room_before_it_is_filled() {
    let mount = Mount::ext4(16 * MIB);
    let ((), device) = mount.device().counting(|| {
        run_on(mount.path(), "--size 4m --bs 1000 --mode direct").exits(2).complains("512");
        run_on(mount.path(), "--size 1g").exits(2).complains("free");
    });
    assert!(device.write_bytes < MIB, "{device:?}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_lack_of_permission_is_explained() {
    let device = LoopDevice::filled(MIB);
    run_on(device.path(), "").unprivileged().exits(2).complains("permission");
    let mount = Mount::tmpfs(16 * MIB);
    let private = mount.dir().join("private");
    std::fs::create_dir(&private).unwrap();
    run_on(&private, "--size 1m").unprivileged().exits(2).complains(&private);
}
