//! `layers`, `inspect` and the bill, on devices that rest on others.

use serde_json::Value;

use crate::guest::{Guest, IDE, NVME, ONCE, QUICK_IOTOLL, SCSI, TINY};
use crate::support::json::Fields;

lab_test!(
    layers,
    "--nvme-paths 2 --tape protected",
    [
        every_entry_point_of_a_disk_is_a_row,
        dm_crypt_is_descended_and_billed,
        md_and_loop_are_descended,
        two_paths_to_a_namespace_count_once,
        a_disk_without_statistics_is_not_called_cached,
    ],
    crate::trace::OWNERS,
    crate::tape::PROTECTED,
    crate::cgroups::MEMORY,
);

// These depend on timing and may be retried, so no check of data safety belongs among them.
lab_test!(
    what_bounds_a_load,
    "--throttle-iops 20 --tape none",
    [a_throttled_disk_is_device_bound, a_disk_that_takes_no_time_is_host_bound],
    crate::cgroups::THROTTLING,
);

const THROTTLED_LATENCY_NS: f64 = 1e9 / 20.0;

/// The node and engine of each case that ran.
fn rows(record: &Value) -> Vec<(&str, &str)> {
    let done = record.list("cases").iter().filter(|case| case["status"] == "done");
    done.map(|case| (case.text("workloads.0.target.path"), case.text("workloads.0.engine")))
        .collect()
}

#[track_caller]
fn assert_reaches(record: &Value, node: &str, engines: &[&str]) {
    let rows = rows(record);
    for engine in engines {
        assert!(rows.contains(&(node, engine)), "no {engine} on {node} in {rows:?}");
    }
}

/// The level, kind and name of each layer that `inspect` shows.
fn stack(guest: &mut Guest, target: &str) -> Vec<String> {
    let found = guest.json(&format!("inspect {target}"));
    let describe =
        |layer: &Value| format!("{} {} {}", layer["level"], layer.text("kind"), layer.text("name"));
    found.list("target.stack").iter().map(describe).collect()
}

fn every_entry_point_of_a_disk_is_a_row(guest: &mut Guest) {
    let record = guest.json(&format!("layers /dev/nvme0n1 {TINY}"));
    assert_reaches(&record, "/dev/nvme0n1", &["sync", "uring", "nvme", "nvme-uring"]);
    for mode in ["buffered", "direct"] {
        assert!(record.list("cases").iter().any(|case| case["workloads"][0]["mode"] == mode));
    }
    assert!(!record.list("layers.steps").is_empty());

    // A layer that cannot be reached says why.
    guest.sh("rmmod sg");
    guest
        .exits(0, &format!("iotoll layers {IDE} {TINY}"))
        .prints("modprobe sg")
        .prints("modprobe iotoll");
    guest.sh("modprobe sg");
}

fn a_throttled_disk_is_device_bound(guest: &mut Guest) {
    guest.sh("modprobe iotoll");
    let record = guest.json(&format!("layers {SCSI} --pattern random --bs 4k --bytes 96k {ONCE}"));
    // A host that holds the guest up really does slow a row down, and its longest request shows it.
    // The throttle makes up for shorter delays.
    let slowest = &record.list("cases")[record.count("layers.slowest") as usize];
    let was_held_up = slowest.number("summary.latency_ns.max") > 2.0 * THROTTLED_LATENCY_NS;
    let conclusion = record.text("layers.conclusion");
    assert!(conclusion == "device-bound" || was_held_up, "{}", record["layers"]);

    let done = record.list("cases").iter().filter(|case| case["status"] == "done");
    let labels: Vec<_> = done.map(|case| case.text("label")).collect();
    assert!(labels.contains(&"sync direct"), "{labels:?}");
    for engine in crate::module::ENGINES {
        for place in crate::module::LOOPS {
            assert!(labels.contains(&&*format!("{engine} {place} loop")), "{labels:?}");
        }
    }
    assert_eq!(record.list("layers.shares").len(), 4);
    guest.sh("rmmod iotoll");
}

fn a_disk_that_takes_no_time_is_host_bound(guest: &mut Guest) {
    guest.sh("modprobe null_blk irqmode=0");
    let record = guest.json(&format!("layers /dev/nullb0 --pattern random --bytes 2m {ONCE}"));
    assert_eq!(record.text("layers.conclusion"), "host-bound", "{}", record["layers"]);
}

fn dm_crypt_is_descended_and_billed(guest: &mut Guest) {
    let mapping = guest.encrypt(NVME);
    assert_eq!(stack(guest, mapping), ["0 device-mapper dm-0", "1 disk nvme0n1"]);
    assert_reaches(
        &guest.json(&format!("layers {mapping} {TINY}")),
        "/dev/nvme0n1",
        &["sync", "nvme"],
    );

    let write = format!("--op write --destroy {mapping}");
    let record = guest.billed_record(
        1,
        &format!("run {mapping} {write} --bs 256k --bytes 4m --trials 2 --warmup 0 --why"),
    );
    assert!(record.at("cases.0").activity_share("encryption") > 0.05);
    let parts = record.list("cases.0.summary.cpu.parts");
    let encrypts =
        |part: &Value| part["kind"] == "kernel_thread" && part.to_string().contains("crypt");
    assert!(parts.iter().any(encrypts), "{parts:?}");

    // Consent covers the mapping. A write below it would not decrypt to what was written.
    let verified = format!("{mapping} {TINY} --verify --seed 5");
    let record = guest.json(&format!("layers {verified} {write}"));
    assert!(rows(&record).iter().all(|(node, _)| *node != "/dev/nvme0n1"), "{:?}", rows(&record));
    guest.record(1, &format!("run {verified}"));
    guest.sh("dmsetup remove secret");
}

fn md_and_loop_are_descended(guest: &mut Guest) {
    let ide = guest.name_of(IDE);
    guest.sh(&format!(
        "modprobe -a raid1 loop
        mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 {NVME} {IDE}
        losetup /dev/loop0 /dev/md0"
    ));
    let expected = ["0 loop loop0", "1 md md0", "2 disk nvme0n1", &format!("2 disk {ide}")];
    assert_eq!(stack(guest, "/dev/loop0"), expected);
    let record = guest.json(&format!("layers /dev/loop0 {TINY}"));
    assert_reaches(&record, "/dev/loop0", &["sync"]);
    assert_reaches(&record, "/dev/md0", &["sync"]);
    assert_reaches(&record, "/dev/nvme0n1", &["sync", "nvme"]);
    guest.sh("losetup -d /dev/loop0; mdadm --stop /dev/md0");
}

fn two_paths_to_a_namespace_count_once(guest: &mut Guest) {
    guest.sh("echo round-robin >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy");
    let sectors = "awk '/ nvme0c/ { print $6 }' /proc/diskstats";
    let before = guest.sh(sectors);
    let record = guest.record(1, &format!("run {NVME} {TINY}"));
    let after = guest.sh(sectors);
    let used = before.lines().zip(after.lines()).filter(|(before, after)| before != after);
    assert_eq!(used.count(), 2, "both paths must have been used");
    assert_eq!(record.number("cases.0.summary.device_share"), 1.0);
    assert!(!record.has_finding("cached"));
    assert_eq!(record.text("cases.0.workloads.0.target.stack.0.driver"), "nvme");

    let record = guest.watch(&format!("dd if={NVME} of=/dev/null bs=64k count=16 iflag=direct"));
    assert_eq!(record.count("cases.0.trials.0.bytes"), 1 << 20);
    let reads =
        record.list("cases.0.summary.devices").iter().map(|device| device.count("read_ios"));
    assert_eq!(reads.sum::<u64>(), 16);
}

fn a_disk_without_statistics_is_not_called_cached(guest: &mut Guest) {
    let ide = guest.name_of(IDE);
    let switches = format!("/sys/block/{{{ide},nvme0*}}/queue/iostats");
    guest.sh(&format!("modprobe brd; echo 0 | tee {switches}"));
    // A RAM disk never has any.
    for disk in [IDE, NVME, "/dev/ram0"] {
        let outcome =
            guest.exits(0, &format!("{QUICK_IOTOLL} run {disk} {TINY} --json /tmp/record"));
        outcome.prints("caching could not be ruled out");
        let record = guest.exits(0, "cat /tmp/record; rm /tmp/record").json();
        assert!(record.at("cases.0.summary")["device_share"].is_null(), "{disk}");
        assert!(!record.has_finding("cached"), "{disk}");
    }
    let warning = format!("the I/O of nvme0n1, {ide} is not counted");
    guest.exits(0, &format!("{QUICK_IOTOLL} watch true")).complains(&warning);
    guest.sh(&format!("echo 1 | tee {switches}"));

    // Nor are there any where a container masks them.
    let masked =
        format!("mount --bind /dev/null /proc/diskstats; iotoll run {IDE} {TINY} --json -");
    let record = guest.exits(0, &format!("unshare -pf --mount-proc sh -ec '{masked}'")).json();
    assert!(record.at("cases.0.summary")["device_share"].is_null());
}
