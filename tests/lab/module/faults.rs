//! Whatever goes wrong must come back as an error, and leave the kernel sound.

use rustix::process::Signal;

use super::each_way;
use crate::guest::{Check, Guest, NVME, QUICK_IOTOLL, SCSI, TINY};
use crate::support::json::Fields;

pub const CHECKS: &[Check] = checks![
    malformed_requests_are_refused,
    the_unprivileged_are_refused,
    a_medium_error_is_an_error,
    unit_attention_is_retried,
    a_device_that_is_removed_ends_the_run,
    a_device_that_shrinks_ends_the_run,
    a_signal_ends_the_run_and_keeps_the_record,
    a_killed_run_frees_the_module,
    fifty_loads_and_unloads,
];

const ENDLESS: &str = "--bs 4k --pattern random --depth 4 --time 1h --trials 1 --warmup 0";
/// How the block layer reports any failed I/O, dd's as well.
const FAILED_IO: [&str; 2] = ["error, dev sd", "callbacks suppressed"];

/// A disk that is slow enough always to have requests in flight.
fn slow_disk(guest: &mut Guest) -> String {
    let disk = guest.scsi_debug("");
    guest.sh("echo 3 >/sys/bus/pseudo/drivers/scsi_debug/delay");
    disk
}

fn folder_of(disk: &str) -> String {
    disk.replace("/dev/", "/sys/block/") + "/device"
}

/// A shell condition: that the disk has had many more commands than it has now.
fn is_under_way(guest: &mut Guest, disk: &str) -> String {
    let count = format!("$(( $(<{}/iorequest_cnt) ))", folder_of(disk));
    format!("(( {count} > {} + 20 ))", guest.number(&format!("echo {count}")))
}

fn malformed_requests_are_refused(guest: &mut Guest) {
    guest.load_module();
    let partition = guest.partition(SCSI);
    guest.sh(&format!(
        "modprobe brd rd_nr=1; dd if={SCSI} of=/tmp/before bs=1M count=4 iflag=direct"
    ));
    let answer = guest.sh(&format!("probe refusals {partition} /dev/ram0"));
    assert!(answer.ends_with(" refusals"), "{answer}");
    guest.sh(&format!("dd if={SCSI} bs=1M count=4 iflag=direct | cmp - /tmp/before"));
    guest.wipe(SCSI);
    guest.assert_log_is_quiet(&[]);
}

fn the_unprivileged_are_refused(guest: &mut Guest) {
    guest.load_module();
    assert_eq!(guest.sh("stat -c %a /dev/iotoll"), "600");
    guest.sh(&format!("chmod 666 /dev/iotoll {NVME}"));
    assert!(guest.sh(&format!("probe privilege {NVME}")).ends_with(" refusals"));
    for caller in ["--bounding-set -sys_rawio", "--reuid 1000"] {
        let run = format!("setpriv {caller} iotoll run {NVME} --engine kernel-bio {TINY}");
        guest.exits(2, &run).complains("CAP_SYS_RAWIO");
    }
    guest.sh(&format!("chmod 600 /dev/iotoll {NVME}"));
    guest.assert_log_is_quiet(&[]);
}

fn a_medium_error_is_an_error(guest: &mut Guest) {
    let disk = guest.scsi_debug("opts=2");
    guest.load_module();
    for way in each_way() {
        let run = format!("{QUICK_IOTOLL} run {disk} {way} --offset 2m --depth 4 {TINY} --json -");
        let outcome = guest.exits(1, &run);
        let mut offset = 4660 * 512;
        if way.contains("scsi") {
            outcome.complains("Medium Error").complains("LBA 4660");
        } else {
            outcome.complains("No data available");
            offset -= offset % (64 << 10);
        }
        let record = outcome.json();
        assert_eq!(record.text("cases.0.status"), "failed");
        assert_eq!(record.count("cases.0.failure.offset_bytes"), offset, "{way}");
    }
    let zones =
        format!("{QUICK_IOTOLL} zones {disk} --engine kernel-scsi --full --offset 2m --size 1m");
    let record = guest.exits(1, &format!("{zones} --bs 64k --budget 1ms --json -")).json();
    assert_eq!(record.count("cases.0.map.bad.0.offset_bytes"), 4660 * 512);
    guest.assert_log_is_quiet(&FAILED_IO);
}

fn unit_attention_is_retried(guest: &mut Guest) {
    let disk = guest.scsi_debug("");
    guest.load_module();
    guest.sh(&format!("sg_reset --device {disk}"));
    guest.record(1, &format!("run {disk} --engine kernel-scsi {TINY}"));
    guest.assert_log_is_quiet(&["Power-on or device reset occurred"]);
}

fn a_device_that_is_removed_ends_the_run(guest: &mut Guest) {
    let deleted = each_way().map(|way| (way, "echo 1 >delete"));
    // The queue then lives on, without the driver that would prepare a request.
    let unbound = ("--engine kernel-queue".to_owned(), "basename $(pwd -P) >driver/unbind");
    for (way, removal) in deleted.chain([unbound]) {
        let disk = slow_disk(guest);
        guest.load_module();
        let (under_way, folder) = (is_under_way(guest, &disk), folder_of(&disk));
        let outcome = guest.exits(
            1,
            &format!(
                "{QUICK_IOTOLL} run {disk} {way} {ENDLESS} --op mixed --destroy {disk} --json - &
                until {under_way}; do kill -0 $!; sleep 0.1; done
                cd {folder}; {removal}; wait $!"
            ),
        );
        let record = outcome.complains(&disk).json();
        assert_eq!(record.text("cases.0.status"), "failed", "{way}");
        assert!(record.count("cases.0.trials.0.ios") > 0);
        guest.assert_log_is_quiet(&FAILED_IO);
    }
}

/// The run is held meanwhile, or the loop driver might be the first to miss the data.
fn a_device_that_shrinks_ends_the_run(guest: &mut Guest) {
    guest.sh("modprobe loop; truncate -s 8M /tmp/image; losetup /dev/loop0 /tmp/image");
    guest.load_module();
    let commands = format!(
        "iotoll run /dev/loop0 --engine kernel-queue --loop user {ENDLESS} &
        until read -r reads rest </sys/block/loop0/stat; (( reads > 20 )); do kill -0 $!; sleep 0.1; done
        kill -STOP $!
        until ! grep -h State /proc/$!/task/*/status | grep -v stopped &&
            grep '^ *0 *0$' /sys/block/loop0/inflight; do sleep 0.1; done
        truncate -s 1M /tmp/image; losetup -c /dev/loop0; kill -CONT $!; wait $!"
    );
    guest.exits(1, &commands).complains("shrunk");
    guest.sh("losetup -d /dev/loop0");
    guest.assert_log_is_quiet(&[]);
}

fn a_signal_ends_the_run_and_keeps_the_record(guest: &mut Guest) {
    let disk = slow_disk(guest);
    guest.load_module();
    let under_way = is_under_way(guest, &disk);
    // Stopping the process takes each thread out of the kernel, and it must go back in.
    let condition = format!(
        "{under_way} && kill -STOP $! && until grep -q stopped /proc/$!/status; do :; done &&
        kill -CONT $! && sleep 0.2"
    );
    let run =
        format!("run {disk} --engine kernel-bio --loop kernel --threads 2 {ENDLESS} --json -");
    let record = guest.interrupt(&run, &condition, Signal::INT).json();
    let summary = record.at("cases.0.summary");
    assert_eq!(record.text("cases.0.status"), "partial");
    assert_eq!(summary.count("bytes"), summary.count("devices.0.read_bytes"));
    guest.assert_log_is_quiet(&[]);
}

fn a_killed_run_frees_the_module(guest: &mut Guest) {
    let disk = slow_disk(guest);
    for way in each_way() {
        guest.load_module();
        let under_way = is_under_way(guest, &disk);
        let stays_loaded = format!("{under_way} && {{ ! rmmod iotoll || exit; }}");
        let run = format!("run {disk} {way} {ENDLESS} --op write --destroy {disk}");
        guest.interrupt(&run, &stays_loaded, Signal::KILL).complains("in use");
        guest.sh("rmmod iotoll");
        guest.assert_log_is_quiet(&[]);
    }
    // A reference left behind would keep the disk.
    guest.sh("rmmod scsi_debug");
}

fn fifty_loads_and_unloads(guest: &mut Guest) {
    guest.load_module();
    guest.sh("rmmod iotoll
        for cycle in {1..50}; do
            insmod /lib/modules/*/updates/iotoll.ko; : </dev/iotoll; rmmod iotoll; [ ! -e /dev/iotoll ]
        done");
    guest.assert_log_is_quiet(&[]);
}
