//! The right bytes at the right offsets, and counters that agree with the kernel's.

use std::collections::HashSet;

use serde_json::Value;

use super::{ENGINES, EVERY_WAY, each_way};
use crate::guest::{Check, Guest, IDE, NVME, ONCE, SCSI};
use crate::support::MIB;
use crate::support::json::Fields;

pub const CHECKS: &[Check] = checks![
    the_buffers_hold_what_ordinary_io_sees,
    the_drive_gets_the_commands_and_data_of_ordinary_io,
    durable_writes_set_fua,
    large_sectors_and_addresses_past_32_bits,
    deep_queues_agree_with_the_block_counters,
    the_largest_blocks_arrive_whole,
    a_trial_in_the_kernel_is_one_call,
    zones_maps_a_whole_disk,
];

/// Runs `action`, and returns the reads, writes and flushes that scsi_debug got, in hexadecimal.
fn logged_commands(guest: &mut Guest, action: impl FnOnce(&mut Guest)) -> Vec<String> {
    let options = "/sys/bus/pseudo/drivers/scsi_debug/opts";
    guest.sh(&format!("echo 1 >{options}"));
    action(guest);
    let log = guest.sh(&format!("echo 0 >{options}; dmesg | sed -En 's/.*cmd (28|2a|35) /\\1 /p'"));
    guest.assert_log_is_quiet(&[]);
    log.lines().map(str::to_owned).collect()
}

fn the_buffers_hold_what_ordinary_io_sees(guest: &mut Guest) {
    guest.load_module();
    let partition = guest.partition(SCSI);
    assert_eq!(guest.sh(&format!("probe transfers {partition}")), "6 ways agree");
    guest.wipe(SCSI);
    guest.assert_log_is_quiet(&[]);
}

/// On a partition, at random, for a pass and a half over seven blocks.
fn the_drive_gets_the_commands_and_data_of_ordinary_io(guest: &mut Guest) {
    const REGION: std::ops::Range<u64> = 64 << 10..120 << 10;
    let disk = guest.scsi_debug("");
    let partition = guest.partition(&disk);
    guest.load_module();
    let run = format!(
        "run {partition} --op write,read --pattern random --offset 64k --size 56k --bs 8k \
         --bytes 88k --flush 3 --seed 7 {ONCE} --destroy {partition}"
    );
    let commands_of = |guest: &mut Guest, way: &str| {
        guest.sh(&format!("dd if=/dev/zero of={partition} bs=256k count=1 oflag=direct"));
        let commands = logged_commands(guest, |guest| {
            let record = guest.record(2, &format!("{run} {way}"));
            assert_eq!(record.count("cases.0.summary.flush.ios"), 4);
            assert!(record.list("cases").iter().all(|case| case.count("summary.ios") == 11));
        });
        guest.sh(&format!("dd if={partition} of=/tmp/seen bs=256k count=1 iflag=direct"));
        commands
    };
    let expected = commands_of(guest, "--engine sync");
    assert_eq!(expected.len(), 11 + 4 + 11, "{expected:#?}");
    guest.sh("mv /tmp/seen /tmp/expected");

    for way in each_way() {
        assert_eq!(commands_of(guest, &way), expected, "{way}");
        if way.ends_with("user") {
            guest.sh("cmp /tmp/expected /tmp/seen");
            continue;
        }
        let std::ops::Range { start, end } = REGION;
        guest.sh(&format!(
            "cmp -n {start} /tmp/expected /tmp/seen; cmp -i {end} /tmp/expected /tmp/seen"
        ));
        let dump = format!("od -v -An -tx8 -w4096 -j {start} -N {} /tmp/seen", end - start);
        assert_stamped(&guest.sh(&dump), REGION);
    }
}

/// Each line holds the words of 4 KiB: the same random 8 KiB over and over, but for the stamps.
fn assert_stamped(dump: &str, region: std::ops::Range<u64>) {
    let word = |hex| u64::from_str_radix(hex, 16).unwrap();
    let mut units: Vec<Vec<_>> =
        dump.lines().map(|line| line.split_whitespace().map(word).collect()).collect();
    let stamps = units.iter_mut().map(|unit| unit.drain(8..10).collect::<Vec<_>>());
    let (offsets, serials): (Vec<_>, HashSet<_>) = stamps.map(|stamp| (stamp[0], stamp[1])).unzip();
    assert_eq!(offsets, region.step_by(4096).collect::<Vec<_>>());
    assert_eq!(serials.len(), offsets.len());
    assert_eq!(units[..2].iter().flatten().collect::<HashSet<_>>().len(), 2 * 510);
    assert!(units.chunks(2).all(|block| block == &units[..2]));
}

fn durable_writes_set_fua(guest: &mut Guest) {
    let disk = guest.scsi_debug("");
    guest.load_module();
    let write = format!("--op write --flush-with dsync --bs 4k --bytes 8k --destroy {disk}");
    let commands = logged_commands(guest, |guest| {
        guest.record(6, &format!("run {disk} {write} {EVERY_WAY} {ONCE}"));
    });
    assert_eq!(commands.len(), 12, "{commands:#?}");
    assert!(commands.iter().all(|command| command.starts_with("2a 08")), "{commands:#?}");
}

fn large_sectors_and_addresses_past_32_bits(guest: &mut Guest) {
    // Addresses wrap around the store. Its size is no power of two, so a truncated one lands elsewhere.
    let disk = guest.scsi_debug("sector_size=4096 dev_size_mb=9 virtual_gb=17000");
    guest.load_module();
    let (engines, region) =
        (ENGINES.join(","), "--offset 16385g --size 128k --bytes 128k --bs 32k");
    let write = format!("--loop user --op write --verify {region} {ONCE} --destroy {disk}");
    for case in guest.record(3, &format!("run {disk} --engine {engines} {write}")).list("cases") {
        assert_eq!(case.count("summary.verified_bytes"), 128 << 10);
    }
    guest.assert_log_is_quiet(&[]);
}

/// The histogram and the series of each stream must hold every request.
fn assert_counters_add_up(case: &Value) {
    let counters = case.at("trials.0.hosts.0.workloads.0");
    for stream in [counters.at("read"), counters.at("write")] {
        let sum = |path| stream.list(path).iter().map(|step| step.as_u64().unwrap()).sum::<u64>();
        assert_eq!(
            (sum("series.ios"), sum("series.bytes")),
            (stream.count("ios"), stream.count("bytes"))
        );
        let buckets = || stream.list("latency.buckets").iter();
        assert_eq!(buckets().map(|bucket| bucket.count("1")).sum::<u64>(), stream.count("ios"));
        let least_ns: f64 = buckets().map(|bucket| bucket.number("0") * bucket.number("1")).sum();
        let ratio = stream.number("latency.sum_ns") / least_ns;
        assert!((1.0..=1.0 + 1.0 / 128.0).contains(&ratio), "{ratio}");
    }
}

/// The IDE disk takes one command at a time, and so turns two threads' requests away.
fn deep_queues_agree_with_the_block_counters(guest: &mut Guest) {
    let mapping = guest.encrypt(SCSI);
    guest.load_module();
    let mixed = "--op mixed --pattern random --bs 4k --depth 8 --threads 2 --bytes 800k";
    for (disk, engines, cases) in
        [(NVME, "kernel-bio,kernel-queue", 4), (IDE, "kernel-queue", 2), (mapping, "kernel-bio", 2)]
    {
        let stat = format!(
            "awk '{{ print $3 + $7 }}' /sys/dev/block/$(printf %d:%d $(stat -Lc '0x%t 0x%T' {disk}))/stat"
        );
        let sectors_before = guest.number(&stat);
        let ways = format!("--engine {engines} --loop kernel,user");
        let record =
            guest.record(cases, &format!("run {disk} {mixed} {ways} {ONCE} --destroy {disk}"));
        assert_eq!((guest.number(&stat) - sectors_before) / 2, cases as u64 * 800, "{disk}");
        for case in record.list("cases") {
            assert_counters_add_up(case);
            let (summary, device) = (case.at("summary"), case.at("summary.devices.0"));
            assert_eq!(summary.count("read.bytes"), device.count("read_bytes"));
            assert_eq!(summary.count("write.bytes"), device.count("write_bytes"));
            assert!((100..180).contains(&summary.count("read.ios")), "70% of 200");
        }
    }
    guest.sh("dmsetup remove secret");
    guest.assert_log_is_quiet(&[]);
}

fn the_largest_blocks_arrive_whole(guest: &mut Guest) {
    guest.load_module();
    let scsi = guest.name_of(SCSI);
    let most_kib = guest.number(&format!("cat /sys/block/{scsi}/queue/max_sectors_kb"));
    // What is written is read back by ordinary I/O.
    let verified = format!("--loop user --op write --verify {ONCE}");
    for (disk, engine, kib) in
        [(NVME, "bio", 1500), (NVME, "queue", 512), (SCSI, "queue", most_kib), (SCSI, "scsi", 1500)]
    {
        let way = format!("--engine kernel-{engine} --bs {kib}k --bytes {kib}k");
        let record = guest.record(1, &format!("run {disk} {way} {verified} --destroy {disk}"));
        assert_eq!(record.count("cases.0.summary.verified_bytes"), kib << 10);
    }
    guest.assert_log_is_quiet(&[]);
}

/// Long enough for the intervals of the series to double.
fn a_trial_in_the_kernel_is_one_call(guest: &mut Guest) {
    let disk = guest.scsi_debug("");
    guest.load_module();
    let (tracing, delay) = ("/sys/kernel/tracing", "/sys/bus/pseudo/drivers/scsi_debug/delay");
    let event = format!("{tracing}/events/syscalls/sys_enter_ioctl/enable");
    guest.sh(&format!("echo 5 >{delay}; echo 1 >{event}"));
    let run = format!("run {disk} --engine kernel-scsi --op mixed --bs 4k {ONCE} --destroy {disk}");
    let record = guest.record(1, &format!("{run} --loop kernel --time 3s"));
    guest.record(1, &format!("{run} --loop user --bytes 40k"));
    let calls =
        guest.sh(&format!("echo 0 >{event}; echo 0 >{delay}; grep -o b9e[23], {tracing}/trace"));
    assert_eq!(calls.lines().collect::<Vec<_>>(), [&["b9e3,"][..], &["b9e2,"; 10]].concat());

    let case = record.at("cases.0");
    assert_eq!(case.text("workloads.0.loop"), "kernel");
    assert_counters_add_up(case);
    // The drive takes five ticks of 4 ms, the first of which may be nearly over.
    assert!(case.number("summary.latency_ns.p50") >= 16e6);
    let series = case.at("trials.0.hosts.0.workloads.0.read.series");
    let (steps, interval) = (series.list("ios"), series.number("interval_seconds"));
    assert!(interval >= 0.02 && steps.len() as f64 * interval >= 3.0, "{series}");
    assert!(steps.iter().all(|ios| ios.as_f64().unwrap() <= 1.0 + interval / 0.016), "{series}");
    guest.assert_log_is_quiet(&[]);
}

/// The blocks do not divide the disk, so a short request ends each pass.
fn zones_maps_a_whole_disk(guest: &mut Guest) {
    guest.load_module();
    guest.sh(&format!("dd if=/bin/iotoll of={NVME} bs=1M count=1 seek=15 oflag=direct"));
    let zones = format!("zones {NVME} --engine kernel-queue --full --bs 384k --budget 1ms");
    let record = guest.record(2, &format!("{zones} --op write,read --data zeros --destroy {NVME}"));
    guest.sh(&format!("cmp -i 15M -n 1M {NVME} /dev/zero"));
    for case in record.list("cases") {
        assert_eq!(case.list("map.zones").last().unwrap().count("end_bytes"), 16 * MIB);
        assert!(case.count("summary.bytes") >= 16 * MIB);
    }
    guest.assert_log_is_quiet(&[]);
}
