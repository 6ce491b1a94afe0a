//! Each finding, provoked on a real file or device, beside a run in which it must stay silent.

use std::time::Duration;

use serde_json::Value;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};
use crate::support::{MIB, tool};

const MS: Duration = Duration::from_millis(1);

/// Runs the command, and returns its finding with this code.
#[track_caller]
pub fn provoked(code: &str, command: Iotoll) -> Value {
    let record = command.record();
    let found = record.list("findings").iter().find(|finding| finding["code"] == code);
    let found = found.unwrap_or_else(|| panic!("no {code} in {}", record["findings"]));
    assert!(!found.text("message").is_empty() && !found.text("advice").is_empty(), "{found}");
    found.clone()
}

#[track_caller]
pub fn silent(code: &str, command: Iotoll) {
    let record = command.record();
    assert!(!record.has_finding(code), "{}", record["findings"]);
}

fn uncached_loop(size_bytes: u64) -> LoopDevice {
    LoopDevice::filled_with(size_bytes, LoopOptions { direct_io: true, ..LoopOptions::default() })
}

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
#[ignore = "needs root and loop devices, on a disk"]
fn a_loop_device_is_cached_unless_its_own_io_is_direct() {
    let finding = provoked("cached", run_on(LoopDevice::filled(8 * MIB).path(), "--time 300ms"));
    assert!(finding.text("advice").contains("--direct-io=on"), "{finding}");
    silent("cached", run_on(uncached_loop(8 * MIB).path(), ""));
}

#[test]
#[ignore = "needs root and loop devices, on a disk"]
fn cold_buffered_passes_reach_the_device_and_popular_blocks_do_not() {
    let device = uncached_loop(8 * MIB);
    for options in ["--op read", "--op write", "--engine mmap", "--pattern random --bs 64k"] {
        silent(
            "cached",
            run_on(device.path(), options).words("--mode buffered").destroy(device.path()),
        );
    }
    provoked("cached", run_on(device.path(), "--mode buffered --pattern zipf:3"));
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_journalled_filesystem_falls_back_from_direct_io() {
    let device = LoopDevice::blank(64 * MIB);
    crate::support::mount::make_ext4(device.path());
    let command = |mount: &Mount| run_on(mount.path(), "--size 4m --mode direct");
    provoked("direct-fallback", command(&Mount::of(device.path(), &["-o", "data=journal"])));
    silent("direct-fallback", command(&Mount::of(device.path(), &[])));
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
#[ignore = "needs FUSE and an otherwise idle machine"]
fn a_pegged_core_is_cpu_bound_and_a_slow_device_is_not() {
    let dir = Dir::temporary();
    provoked(
        "cpu-bound",
        run_on(dir.path(), "--size 4m --mode cached --pattern random --time 500ms"),
    );
    silent(
        "cpu-bound",
        run_on(FuseDevice::sized(MIB).latency(2 * MS).mount().file(), "--bs 4k --time 500ms"),
    );
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn a_depth_that_does_nothing_is_not_reached() {
    let disk = FuseDevice::sized(8 * MIB).latency(2 * MS).mount();
    let device =
        LoopDevice::on(disk.file(), LoopOptions { direct_io: true, ..LoopOptions::default() });
    let command = |options| {
        run_on(device.path(), "--pattern random --depth 8").words(options).destroy(device.path())
    };
    let finding = provoked("depth-not-reached", command("--engine aio --mode buffered"));
    assert!(finding.number("evidence.reached_depth") <= 1.0, "{finding}");
    provoked("depth-not-reached", command("--op write --flush 1"));
    silent("depth-not-reached", command("--engine aio"));
    silent("depth-not-reached", command("--engine uring"));
}

#[test]
#[ignore = "needs FUSE"]
fn a_rate_beyond_the_device_is_not_reached() {
    let disk = FuseDevice::sized(MIB).latency(5 * MS).mount();
    let finding =
        provoked("rate-not-reached", run_on(disk.file(), "--bs 4k --rate 1000iops --time 300ms"));
    assert!(finding.number("evidence.reached_iops") <= 200.0, "{finding}");
    silent("rate-not-reached", run_on(disk.file(), "--bs 4k --rate 20iops --time 300ms"));
}

#[test]
#[ignore = "needs FUSE"]
fn a_freeze_is_a_stall_and_a_device_that_is_always_slow_has_none() {
    let freezes = FuseDevice::sized(MIB)
        .service_time(|request| if request.offset == 40 << 12 { 600 * MS } else { MS });
    let finding =
        provoked("stall", run_on(freezes.mount().file(), "--bs 4k --bytes 400k --trials 1"));
    assert!((6e8..9e8).contains(&finding.number("evidence.longest_stall_ns")), "{finding}");
    silent(
        "stall",
        run_on(
            FuseDevice::sized(MIB).latency(300 * MS).mount().file(),
            "--bs 4k --bytes 12k --trials 1",
        ),
    );
}

/// Takes 256 KiB in 5 ms until 24 MiB have been written, and in 25 ms after that.
pub fn drive_with_a_write_cache() -> FuseDevice {
    FuseDevice::sized(8 * MIB)
        .service_time(|request| if request.written_bytes < 24 * MIB { 5 * MS } else { 25 * MS })
        .mount()
}

#[test]
#[ignore = "needs FUSE"]
fn a_full_write_cache_is_a_cliff_with_both_rates() {
    let disk = drive_with_a_write_cache();
    let command = run_on(disk.file(), "--op write --bs 256k --bytes 36m --trials 1 --flush never")
        .destroy(disk.file());
    let finding = provoked("unsteady", command.clone());
    let cliff = finding.at("evidence");
    assert!((cliff.number("after_bytes") / MIB as f64 - 24.0).abs() < 1.0, "{cliff}");
    assert!(
        cliff.number("before_bytes_per_second") > 2.0 * cliff.number("after_bytes_per_second"),
        "{cliff}"
    );
    assert!(cliff.number("after_bytes_per_second") < 262_144.0 / 0.0245, "{cliff}");
    silent(
        "unsteady",
        run_on(disk.file(), "--op write --bs 256k --bytes 12m --trials 1").destroy(disk.file()),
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

/// No test can make a hypervisor withhold a CPU, so this one alters the counter in a real record.
#[test]
fn time_withheld_by_the_hypervisor_is_steal_and_is_never_billed() {
    let (dir, mut record) =
        (Dir::temporary(), iotoll("run --engine null --trials 1").quick().record());
    let mut report_with = |share: f64| {
        let cpu = &mut record["cases"][0]["trials"][0]["hosts"][0]["cpu"];
        let steal_ns = (cpu.number("seconds") * share * 1e9) as u64;
        cpu["cpus"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|ticks| ticks["steal_ns"] = steal_ns.into());
        std::fs::write(dir.join("record.json"), record.to_string()).unwrap();
        iotoll("report").arg(&dir.join("record.json")).record()
    };
    let (robbed, whole) = (report_with(0.2), report_with(0.0));
    assert!(robbed.has_finding("steal") && !whole.has_finding("steal"));
    assert_eq!(robbed.at("cases.0.summary.cpu.cores"), whole.at("cases.0.summary.cpu.cores"));
}

#[test]
#[ignore = "needs FUSE, the initial PID namespace and an otherwise idle machine"]
fn a_clean_run_is_quiet() {
    let disk = FuseDevice::sized(MIB).latency(5 * MS).mount();
    let record = run_on(disk.file(), "--op write,read --bs 4k --time 500ms --trials 3")
        .destroy(disk.file())
        .record();
    // What else this machine, or its host, is doing is not ours to decide.
    let ours = record
        .list("findings")
        .iter()
        .filter(|finding| !["noisy", "steal"].contains(&finding.text("code")));
    assert_eq!(ours.collect::<Vec<_>>(), Vec::<&Value>::new());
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
