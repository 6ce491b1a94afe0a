//! Each finding, provoked on a real file or device, beside a run in which it must stay silent.

use std::time::Duration;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::findings::{provoked, silent};
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::run_on;
use crate::support::{MIB, tool};

const MS: Duration = Duration::from_millis(1);

#[test]
fn holes_are_unwritten() {
    let dir = Dir::temporary();
    let finding = provoked("unwritten", run_on(&dir.sparse_file("sparse", 8 * MIB), ""));
    assert_eq!(finding["evidence"]["unwritten_bytes"], 8 * MIB);
    silent("unwritten", run_on(&dir.file("full", 8 * MIB), ""));
}

#[test]
#[ignore = "needs root and loop devices"]
fn preallocated_extents_are_unwritten_but_only_inside_the_region() {
    let mount = Mount::ext4(32 * MIB);
    let file = mount.dir().file("half", 4 * MIB);
    tool("fallocate", &["--length", "8MiB", &file]);
    assert_eq!(provoked("unwritten", run_on(&file, ""))["evidence"]["unwritten_bytes"], 4 * MIB);
    silent("unwritten", run_on(&file, "--size 4m"));
}

#[test]
#[ignore = "needs root, and Linux 6.6 for direct I/O on tmpfs"]
fn tmpfs_is_cached_and_only_pretends_direct_io() {
    let mount = Mount::tmpfs(32 * MIB);
    let command = run_on(mount.path(), "--size 4m --mode direct");
    assert_eq!(provoked("cached", command.clone())["evidence"]["device_share"], 0.0);
    assert_eq!(provoked("direct-fallback", command)["evidence"]["filesystem"], "tmpfs");
    silent("cached", run_on(mount.path(), "--size 4m --mode cached"));
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_journalled_filesystem_falls_back_from_direct_io() {
    let device = LoopDevice::blank(64 * MIB);
    crate::support::mount::make_ext4(device.path());
    let command = |mount: &Mount| run_on(mount.path(), "--op write --size 4m --mode direct");
    provoked("direct-fallback", command(&Mount::of(device.path(), &["-o", "data=journal"])));
    silent("direct-fallback", command(&Mount::of(device.path(), &[])));
}

#[test]
#[ignore = "needs root, loop devices and Linux 6.1"]
fn where_direct_reads_are_cached_the_default_reaches_the_device_and_direct_has_no_figures() {
    let device = LoopDevice::blank(64 * MIB);
    crate::support::mount::make_ext4(device.path());
    let mount = Mount::of(device.path(), &["-o", "data=journal"]);
    let command = run_on(mount.path(), "--size 4m --bytes 16m --trials 1");
    let (record, counters) = device.counting(|| command.clone().record());
    assert_eq!(record.count("cases.0.summary.bytes"), 16 * MIB);
    assert!(counters.read_bytes >= 16 * MIB, "{counters:?}");
    assert!(command.words("--mode direct").record().at("cases.0")["summary"].is_null());
}

#[test]
#[ignore = "needs root, loop devices and btrfs"]
fn zeros_on_a_compressing_filesystem_are_flagged_and_the_default_data_does_not_shrink() {
    let device = LoopDevice::blank(256 * MIB);
    tool("mkfs.btrfs", &["-q", device.path()]);
    let mount = Mount::of(device.path(), &["-o", "compress-force=zstd"]);
    let command = run_on(mount.path(), "--op write --mode buffered --bytes 16m --trials 1");
    provoked("compressible", command.clone().words("--data zeros"));
    let (record, counters) = device.counting(|| command.record());
    assert!(!record.has_finding("compressible"));
    assert!(counters.write_bytes >= 16 * MIB, "{counters:?}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn partial_pages_are_read_before_they_are_written() {
    let mount = Mount::ext4(64 * MIB);
    let command = |options| {
        run_on(mount.path(), "--op write --mode buffered --size 4m --bytes 1m").words(options)
    };
    provoked("read-for-write", command("--bs 512 --allocation overwrite"));
    silent("read-for-write", command("--bs 512 --allocation new"));
    silent("read-for-write", command("--bs 4k --allocation overwrite"));
}

#[test]
fn writes_left_in_the_cache_are_unflushed() {
    let dir = Dir::temporary();
    let command = run_on(dir.path(), "--op write --mode buffered --bytes 4m");
    provoked("unflushed", command.clone().words("--flush never"));
    silent("unflushed", command);
}

#[test]
fn a_new_file_written_many_times_is_rewritten() {
    let dir = Dir::temporary();
    let command =
        |bytes| run_on(dir.path(), bytes).words("--op write --size 2m --allocation new,overwrite");
    let finding = provoked("rewritten", command("--bytes 8m"));
    assert_eq!((finding.number("evidence.passes"), finding.list("cases").len()), (4.0, 1));
    silent("rewritten", command("--bytes 2m"));
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn a_depth_that_does_nothing_is_not_reached() {
    let disk = FuseDevice::sized(8 * MIB).latency(20 * MS).mount();
    let device =
        LoopDevice::on(disk.file(), LoopOptions { direct_io: true, ..LoopOptions::default() });
    let command = |options| {
        run_on(device.path(), "--pattern random --depth 8").words(options).destroy(device.path())
    };
    let finding = provoked("depth-not-reached", command("--engine aio --mode buffered"));
    assert!(finding.number("evidence.reached_depth") <= 1.0, "{finding}");
    provoked("depth-not-reached", command("--op write --flush 1"));
    // Only a delay of over half a second could leave the queue half empty on average.
    for engine in ["aio", "uring"] {
        silent("depth-not-reached", command("--bytes 1m --trials 1").arg("--engine").arg(engine));
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_rate_beyond_the_device_is_not_reached() {
    let disk = FuseDevice::sized(MIB).latency(5 * MS).mount();
    let finding =
        provoked("rate-not-reached", run_on(disk.file(), "--bs 4k --rate 1000iops --time 300ms"));
    assert!(finding.number("evidence.reached_iops") <= 200.0, "{finding}");
    // The finding allows for one request, which at this rate is half a second.
    silent("rate-not-reached", run_on(disk.file(), "--bs 4k --rate 2iops --time 1s --trials 1"));
}

#[test]
#[ignore = "needs FUSE"]
fn a_freeze_is_a_stall_and_a_device_that_is_always_slow_has_none() {
    let freezes = FuseDevice::sized(MIB)
        .service_time(|request| if request.offset == 40 << 12 { 600 * MS } else { MS });
    let finding =
        provoked("stall", run_on(freezes.mount().file(), "--bs 4k --bytes 400k --trials 1"));
    assert!((6e8..12e8).contains(&finding.number("evidence.longest_stall_ns")), "{finding}");
    silent(
        "stall",
        run_on(
            FuseDevice::sized(MIB).latency(300 * MS).mount().file(),
            "--bs 4k --bytes 12k --trials 1",
        ),
    );
}

#[test]
#[ignore = "needs root and io_uring"]
fn buffers_beyond_the_locked_memory_limit_are_unregistered() {
    let dir = Dir::public();
    let command = |depth| {
        run_on(dir.path(), "--size 4m --engine uring --bs 256k")
            .words(depth)
            .unprivileged()
            .under(&["prlimit", "--memlock=4194304"])
    };
    provoked("unregistered-buffers", command("--depth 32"));
    silent("unregistered-buffers", command("--depth 1"));
}

#[test]
#[ignore = "needs root, loop devices, XFS, io_uring and Linux 6.14"]
fn dontcache_reads_reach_the_device_and_leave_no_pages_behind() {
    let mount = Mount::xfs();
    let file = mount.dir().file("file", 16 * MIB);
    let resident_bytes = |options: &str| {
        let command = run_on(&file, "--bytes 16m --trials 1").words(options);
        let (_, counters) = mount.device().counting(|| command.record());
        assert!(counters.read_bytes >= 16 * MIB, "{options}: {counters:?}");
        let resident = tool("fincore", &["--bytes", "--noheadings", "--output", "RES", &file]);
        resident.parse::<u64>().unwrap()
    };
    for engine in ["sync", "uring"] {
        assert!(resident_bytes(&format!("--mode dontcache --engine {engine}")) < 4 * MIB);
    }
    assert!(resident_bytes("--mode buffered") > 4 * MIB);
}
