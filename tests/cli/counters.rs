//! What iotoll says it moved, against what the kernel counted on a loop device.

mod zfs;

use serde_json::Value;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::run_on;
use crate::support::{MIB, tool};

/// A counter of one device, as recorded inside a trial. A device that did nothing is left out.
fn recorded(trial: &Value, device: &LoopDevice, counter: &str) -> u64 {
    let found = trial.list("hosts.0.devices").iter().find(|entry| entry["name"] == device.name());
    found.map_or(0, |entry| entry.count(counter))
}

/// A device that udev, if there is one, has finished probing.
fn quiet_device(size_bytes: u64, options: LoopOptions) -> LoopDevice {
    let device = LoopDevice::filled_with(size_bytes, options);
    let _ = std::process::Command::new("udevadm").arg("settle").output();
    device
}

#[test]
#[ignore = "needs root, loop devices, AIO and io_uring"]
fn direct_random_reads_equal_the_kernels_count() {
    let device = quiet_device(16 * MIB, LoopOptions::default());
    for engine in [
        "sync",
        "sync --threads 3",
        "aio --depth 16",
        "uring --depth 16",
        "uring-sqpoll --depth 16",
    ] {
        let command =
            run_on(device.path(), &format!("--pattern random --mode direct --engine {engine}"));
        let (record, kernel) = device.counting(|| command.record());
        let read = record.at("cases.0.summary.read");
        assert!(read.count("ios") > 0);
        assert_eq!(read.count("bytes"), kernel.read_bytes, "{engine}");
        assert_eq!(read.count("ios"), kernel.read_ios + kernel.read_merges, "{engine}");
        for trial in record.list("cases.0.trials") {
            let counter = |name| recorded(trial, &device, name);
            assert_eq!(trial.count("bytes"), counter("read_bytes"), "{engine}");
            assert_eq!(
                trial.count("ios"),
                counter("read_ios") + counter("read_merges"),
                "{engine}"
            );
        }
    }
}

#[test]
#[ignore = "needs root, loop devices and io_uring"]
fn direct_writes_equal_the_kernels_count() {
    let device =
        quiet_device(8 * MIB, LoopOptions { sector_bytes: 4096, ..LoopOptions::default() });
    let command =
        run_on(device.path(), "--op write --bs 64k --depth 8 --warmup 50ms").destroy(device.path());
    let (record, kernel) = device.counting(|| command.record());
    assert_eq!(record.count("written_bytes"), kernel.write_bytes);
    assert!(kernel.flushes >= 2);
    for trial in record.list("cases.0.trials") {
        assert_eq!(trial.count("bytes"), recorded(trial, &device, "write_bytes"));
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn buffered_and_mapped_reads_stay_cold_on_every_pass() {
    let (device, mount) = (LoopDevice::filled(4 * MIB), Mount::ext4(32 * MIB));
    for (target, device) in [(device.path(), &device), (mount.path(), mount.device())] {
        let options = "--engine sync,mmap --pattern seq,random --mode buffered --bs 64k --size 4m --bytes 12m";
        let (record, kernel) = device.counting(|| run_on(target, options).record());
        assert!(kernel.read_bytes >= 4 * 2 * 12 * MIB, "{target}: {kernel:?}");
        for case in record.list("cases") {
            for trial in case.list("trials") {
                assert!(
                    recorded(trial, device, "read_bytes") >= trial.count("bytes"),
                    "{target}: {}",
                    case["label"]
                );
            }
        }
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn cached_reads_are_warmed_outside_the_trial() {
    // Each run starts cold, as closing a device empties its cache.
    let device = quiet_device(4 * MIB, LoopOptions::default());
    let read_inside_and_outside = |mode: &str| {
        let command = run_on(device.path(), "--pattern random --bytes 4m --trials 1 --mode");
        let (record, kernel) = device.counting(|| command.arg(mode).record());
        let inside = recorded(record.at("cases.0.trials.0"), &device, "read_bytes");
        (inside, kernel.read_bytes - inside)
    };
    // The kernel may take some pages back at any moment, so the trial need not read nothing.
    let (inside, outside) = read_inside_and_outside("cached");
    assert!(inside < 4 * MIB && outside >= 4 * MIB, "{inside} inside, {outside} outside");
    assert!(read_inside_and_outside("buffered").0 >= 4 * MIB);
}

#[test]
#[ignore = "needs root, loop devices and btrfs"]
fn every_member_of_a_btrfs_is_counted() {
    let members = [(); 2].map(|()| LoopDevice::blank(256 * MIB));
    let [first, second] = members.each_ref().map(LoopDevice::path);
    tool("mkfs.btrfs", &["-q", "--data", "raid0", first, second]);
    let mount = Mount::of(first, &["-o", &format!("device={second}")]);
    let options = "--mode direct --bs 64k --size 4m --bytes 4m --trials 1";
    let record = run_on(mount.path(), options).record();
    let devices = record.list("cases.0.summary.devices");
    for member in &members {
        let found = devices.iter().find(|device| device["name"] == member.name());
        let read_bytes = found.map_or(0, |device| device.count("read_bytes"));
        // Stripes of 64 KiB alternate; checksums may add a little.
        assert!((2 * MIB..3 * MIB).contains(&read_bytes), "{}: {devices:?}", member.name());
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn writes_that_are_never_flushed_still_pay_for_their_writeback() {
    let mount = Mount::ext4(64 * MIB);
    let options =
        "--op write --mode buffered --flush never --engine sync,mmap --size 8m --bytes 8m";
    for case in run_on(mount.path(), options).record().list("cases") {
        assert!(case.at("summary")["flush"].is_null());
        for trial in case.list("trials") {
            let written = recorded(trial, mount.device(), "write_bytes");
            assert!((8 * MIB..12 * MIB).contains(&written), "{}: {written}", case["label"]);
        }
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn no_case_pays_for_the_writes_of_the_one_before() {
    let mount = Mount::ext4(64 * MIB);
    let record =
        run_on(mount.path(), "--op write,read --mode buffered --flush never --size 8m --bytes 8m")
            .record();
    for trial in record.list("cases.1.trials") {
        assert!(recorded(trial, mount.device(), "write_bytes") < MIB);
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn trim_discards_the_region_and_nothing_else() {
    let device = LoopDevice::filled(4 * MIB);
    let before = std::fs::read(device.backing()).unwrap();
    let command =
        run_on(device.path(), "--op trim --bs 64k --offset 1m --size 2m --bytes 2m --trials 1");
    let (record, kernel) = device.counting(|| command.destroy(device.path()).record());
    assert_eq!((record.count("cases.0.summary.trim.ios"), kernel.discard_bytes), (32, 2 * MIB));
    let mut expected = before;
    expected[1 << 20..3 << 20].fill(0);
    assert!(std::fs::read(device.backing()).unwrap() == expected);
}

#[test]
#[ignore = "needs root and loop devices"]
fn reading_holes_or_unwritten_extents_is_flagged() {
    let mount = Mount::ext4(32 * MIB);
    let dir = mount.dir();
    let (sparse, reserved) = (dir.sparse_file("sparse", 4 * MIB), dir.join("reserved"));
    tool("fallocate", &["--length", "4MiB", &reserved]);
    for (file, flagged) in [(sparse, true), (reserved, true), (dir.file("written", 4 * MIB), false)]
    {
        assert_eq!(run_on(&file, "").record().has_finding("unwritten"), flagged, "{file}");
    }
}
