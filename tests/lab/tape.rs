//! The st driver, in front of an emulated drive.
//!
//! That drive garbles a record that is read with a larger buffer, so reads here use the exact size.

use rustix::process::Signal;

use crate::guest::{Check, Guest, TAPE};
use crate::support::MIB;
use crate::support::json::Fields;

lab_test!(
    transfers_and_experiments,
    "",
    [
        writing_needs_one_kind_of_consent,
        records_and_filemark_are_on_the_tape,
        the_driver_confirms_direct_and_buffered,
        a_path_not_taken_is_flagged,
        settings_change_and_return,
        appending_keeps_an_archive,
        mistakes_are_explained,
        compression_without_root_says_that_it_needs_root,
        watch_sees_tar,
        survey_and_inspect_take_a_tape,
    ],
    crate::experiments::WITH_DMA,
);
pub const OF_4_MIB: &[Check] = checks![the_end_of_the_medium_ends_cleanly];
pub const PROTECTED: &[Check] = checks![write_protection_is_a_refusal];
pub const ABSENT: &[Check] = checks![an_empty_drive_says_so];

const STATS: &str = "/sys/class/scsi_tape/nst0/stats";

fn overwrite(options: &str) -> String {
    format!("run {TAPE} --destroy {TAPE} {options}")
}

/// Makes the tape one archive, of records of 10 KiB.
fn write_archive(guest: &mut Guest) {
    guest.sh(&format!("mt -f {TAPE} rewind; tar -cf {TAPE} -C /bin dd; mt -f {TAPE} rewind"));
}

fn assert_archive_is_intact(guest: &mut Guest) {
    guest.sh(&format!("mt -f {TAPE} rewind; tar -xOf {TAPE} dd | cmp - /bin/dd"));
}

/// The bytes of one file on the tape, as dd reads them.
fn file_bytes(guest: &mut Guest, file: u32, record: &str) -> u64 {
    let skip = format!("mt -f {TAPE} fsf 1;").repeat(file as usize);
    guest.number(&format!("mt -f {TAPE} rewind; {skip} dd if={TAPE} bs={record} | wc -c"))
}

/// Runs `action`, and returns how many reads and writes st logged, and how many of them were direct.
pub fn logged_transfers(guest: &mut Guest, action: impl FnOnce(&mut Guest)) -> (u64, u64) {
    let flag = "/sys/bus/scsi/drivers/st/debug_flag";
    guest.sh(&format!("echo 1 >{flag}; dmesg -c >/dev/null"));
    action(guest);
    let counts = "s/.*r.w requests \\([0-9]*\\), dio used in \\([0-9]*\\).*/\\1 \\2/p";
    let log = guest.sh(&format!("echo 0 >{flag}; dmesg | sed -n '{counts}'"));
    log.lines().filter_map(|line| line.split_once(' ')).fold((0, 0), |sums, (all, direct)| {
        (sums.0 + all.parse::<u64>().unwrap(), sums.1 + direct.parse::<u64>().unwrap())
    })
}

fn writing_needs_one_kind_of_consent(guest: &mut Guest) {
    let write = format!("iotoll run {TAPE} --op write --bs 32k --bytes 1m");
    guest.exits(3, &write).complains("blank").complains("--destroy").complains("--append");
    write_archive(guest);
    guest.exits(3, &write).complains("holds data");
    guest.exits(2, &format!("{write} --append --destroy {TAPE}"));
    assert_archive_is_intact(guest);
}

fn records_and_filemark_are_on_the_tape(guest: &mut Guest) {
    let before = guest.number(&format!("cat {STATS}/write_cnt"));
    let record =
        guest.record(2, &overwrite("--op write,read --bs 32k --bytes 1m --verify --seed 7"));
    assert_eq!(guest.number(&format!("cat {STATS}/write_cnt")) - before, 32);
    assert_eq!(record.count("cases.0.summary.flush.ios"), 1);
    assert_eq!(record.count("cases.1.summary.verified_bytes"), MIB);
    assert!(record.number("cases.1.summary.positioning_seconds") > 0.0);
    assert_eq!(file_bytes(guest, 0, "32k"), MIB);

    // The same data, put back by dd with one byte changed, must fail.
    guest.sh(&format!(
        "mt -f {TAPE} rewind; dd if={TAPE} of=/tmp/copy bs=32k; mt -f {TAPE} rewind
        printf oops | dd of=/tmp/copy bs=1 seek=70000 conv=notrunc
        dd if=/tmp/copy of={TAPE} bs=32k"
    ));
    let read = format!("iotoll run {TAPE} --bs 32k --bytes 1m --verify --seed 7");
    guest.exits(1, &read).complains("corrupt");
}

fn the_driver_confirms_direct_and_buffered(guest: &mut Guest) {
    for (mode, direct) in [("direct", 64), ("buffered", 0)] {
        let logged = logged_transfers(guest, |guest| {
            let options = format!("--op write,read --bs 32k --bytes 1m --mode {mode}");
            let record = guest.record(2, &overwrite(&options));
            assert!(!record.has_finding("direct-fallback"), "{}", record["findings"]);
        });
        assert_eq!(logged, (64, direct), "{mode}");
    }
}

fn a_path_not_taken_is_flagged(guest: &mut Guest) {
    let too_little = guest.record(1, &overwrite("--op write --bs 32k --bytes 64k"));
    assert!(too_little.has_finding("path-unknown"), "{}", too_little["findings"]);

    // One record has more pages than the adapter takes; the other driver never tries.
    for (block, parameters) in [("1m", ""), ("32k", "try_direct_io=0")] {
        guest.sh(&format!("rmmod st; modprobe st {parameters}"));
        let (_, direct) = logged_transfers(guest, |guest| {
            let options = format!("--op write --bs {block} --bytes 2m --mode direct");
            let record = guest.record(1, &overwrite(&options));
            assert!(record.has_finding("direct-fallback"), "{block}: {}", record["findings"]);
        });
        assert_eq!(direct, 0);
    }
    guest.sh("rmmod st; modprobe st");
}

fn settings_change_and_return(guest: &mut Guest) {
    let settings = format!(
        "mt -f {TAPE} status | grep 'block size'; cat /sys/class/scsi_tape/nst0/options
        sg_modes -p 0xf -rr {TAPE}"
    );
    guest.sh(&format!("mt -f {TAPE} setblk 1024"));
    let found = guest.sh(&settings);

    guest.record(
        4,
        &overwrite("--op write,read --bs 32k --bytes 1m --verify --tape-block variable,512"),
    );
    assert_eq!(guest.sh(&settings), found);

    // The drive is busy, so its block size is asked of its generic node.
    let node = guest.sh("echo /dev/$(ls /sys/class/scsi_tape/nst0/device/scsi_generic)");
    let is_fixed_at_512 = format!("[[ $(sg_modes -6 -p 0xf {node}) == *'00 02 00'$'\\n'* ]]");
    let slow = overwrite("--op write --bs 32k --bytes 1g --rate 10iops --tape-block 512");
    guest.interrupt(&slow, &is_fixed_at_512, Signal::INT);
    assert_eq!(guest.sh(&settings), found);
    guest.sh(&format!("mt -f {TAPE} setblk 0"));
}

fn appending_keeps_an_archive(guest: &mut Guest) {
    write_archive(guest);
    let append = format!("run {TAPE} --append --op write,read --bs 32k --bytes 1m --verify");
    guest.record(4, &format!("{append} --mode direct,buffered"));
    assert_archive_is_intact(guest);
    assert_eq!([1, 2].map(|file| file_bytes(guest, file, "32k")), [MIB; 2]);
}

fn mistakes_are_explained(guest: &mut Guest) {
    write_archive(guest);
    guest.exits(2, "iotoll run /dev/st0").complains("rewinding").complains("/dev/nst0");
    guest.exits(1, &format!("iotoll run {TAPE} --bs 4k --bytes 40k")).complains("10 KiB");
    guest.exits(2, &format!("iotoll run {TAPE} --pattern random")).complains("tape");
    guest.exits(2, &format!("iotoll run {TAPE} --compression on")).complains("compress");
    assert_archive_is_intact(guest);
}

fn compression_without_root_says_that_it_needs_root(guest: &mut Guest) {
    let powerless = "/bin/setpriv --bounding-set -sys_rawio";
    guest.sh(&format!("sg_raw {TAPE} 00 00 00 00 00 00"));
    guest.sh(&format!("! {powerless} sg_raw {TAPE} 00 00 00 00 00 00"));
    let run = format!("iotoll run {TAPE} --compression on");
    guest.exits(2, &format!("{powerless} {run}")).complains("needs root");
    guest.exits(2, &run).complains("does not say that it can compress");
}

fn watch_sees_tar(guest: &mut Guest) {
    let archive_bytes = guest.number(&format!("mt -f {TAPE} rewind; tar -c -C /bin dd | wc -c"));
    let watch =
        format!("iotoll watch --json /tmp/watch -- tar -cf {TAPE} -C /bin dd; cat /tmp/watch");
    let record = guest.exits(0, &watch).complains("st0").json();
    let devices = record.list("cases.0.summary.devices");
    let drive = devices.iter().find(|device| device["name"] == "st0").unwrap();
    assert_eq!(drive.count("write_bytes"), archive_bytes);
}

fn survey_and_inspect_take_a_tape(guest: &mut Guest) {
    write_archive(guest);
    let found = guest.json(&format!("inspect {TAPE}"));
    assert_eq!(found.text("target.kind"), "tape");
    assert!(found.text("target.stack.0.model").contains("VIRTUAL-TAPE"));

    let record = guest.json(&format!("survey {TAPE} --append --max-write 8m"));
    let wrote = |data: &str| {
        record.list("cases").iter().filter(|case| case["status"] == "done").any(|case| {
            case.text("workloads.0.op") == "write" && case.text("workloads.0.data") == data
        })
    };
    assert!(wrote("zeros") && wrote("random"));
    assert_archive_is_intact(guest);
}

fn the_end_of_the_medium_ends_cleanly(guest: &mut Guest) {
    let record = guest.json(&overwrite("--op write,read --bs 32k --bytes 16m --verify"));
    assert!(record.has_finding("end-of-medium"), "{}", record["findings"]);
    let written = record.count("cases.0.summary.bytes");
    assert!((3 * MIB..5 * MIB).contains(&written), "{written}");
    assert_eq!(record.count("cases.1.summary.bytes"), written);
    assert_eq!(file_bytes(guest, 0, "32k"), written);
}

fn write_protection_is_a_refusal(guest: &mut Guest) {
    assert!(guest.sh(&format!("mt -f {TAPE} status")).contains("WR_PROT"));
    for consent in ["--append", &format!("--destroy {TAPE}")] {
        guest.exits(3, &format!("iotoll run {TAPE} --op write {consent}")).complains("protected");
    }
}

fn an_empty_drive_says_so(guest: &mut Guest) {
    assert!(!guest.sh(&format!("mt -f {TAPE} status")).contains("ONLINE"));
    guest.exits(2, &format!("iotoll run {TAPE}")).complains("no tape");
    guest.exits(0, &format!("iotoll inspect {TAPE}")).prints("no tape");
}
