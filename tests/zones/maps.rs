//! Maps of disks whose speed is known. Requests are slow, so that a loaded machine adds little.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::fuse::{FuseDevice, Op, Request};
use crate::support::json::Fields;
use crate::support::{KIB, MIB};
use crate::{assert_tiled, ranges, zones};

const BLOCK_BYTES: u64 = 64 * KIB;
const SIZE_BYTES: u64 = 200 * BLOCK_BYTES;

/// `block_ms` is the time for one block of a request; shorter requests take their share.
fn disk(block_ms: impl Fn(&Request) -> f64 + Send + 'static) -> FuseDevice {
    let time = move |request: &Request| {
        Duration::from_secs_f64(
            block_ms(request) / 1e3 * request.length as f64 / BLOCK_BYTES as f64,
        )
    };
    FuseDevice::sized(SIZE_BYTES).service_time(time).mount()
}

fn map_through_loop(disk: &FuseDevice) -> Value {
    let device = LoopDevice::on(disk.file(), LoopOptions::default());
    zones(device.path(), "--bs 64k").record()
}

/// The simulated disks of the unit tests have small steps, which a delay here could hide.
#[test]
#[ignore = "needs root and FUSE"]
fn steps_are_found_where_they_are() {
    let (ends, zone_ms) = ([71, 163, 200].map(|blocks| blocks * BLOCK_BYTES), [5.0, 15.0, 45.0]);
    let disk = disk(move |request| zone_ms[ends.partition_point(|end| *end <= request.offset)]);
    let record = map_through_loop(&disk);
    // A busy spell may divide a zone, so there may be more than these.
    let found = record.list("cases.0.map.zones");
    for (end, ms) in ends.into_iter().zip(zone_ms) {
        let ends_here = |zone: &&Value| zone.count("end_bytes").abs_diff(end) <= SIZE_BYTES / 100;
        let zone = found.iter().find(ends_here).unwrap_or_else(|| panic!("no {end} in {found:?}"));
        assert!(zone.number("bytes_per_second") <= BLOCK_BYTES as f64 * 1e3 / ms, "{zone}");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_slow_spot_is_an_outlier_and_a_hiccup_is_forgotten() {
    let hiccups = std::sync::atomic::AtomicU32::new(0);
    let disk = disk(move |request| match request.offset / BLOCK_BYTES {
        77 => 80.0,
        // Once as a lead-in and once timed, in either order.
        130 if hiccups.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 2 => 80.0,
        _ => 10.0,
    });
    let record = map_through_loop(&disk);
    let outliers = ranges(&record, "cases.0.map.outliers");
    // Delays may add others. The simulated disks of the unit tests show that nothing else does.
    let is_outlier = |block: u64| outliers.iter().any(|one| one.contains(&(block * BLOCK_BYTES)));
    assert!(is_outlier(77) && !is_outlier(130) && outliers.len() < 10, "{outliers:?}");
    assert_tiled(&ranges(&record, "cases.0.map.points"), 0..SIZE_BYTES);
}

#[test]
#[ignore = "needs root and FUSE"]
fn seeks_are_timed_apart_from_the_transfer() {
    let head = std::sync::Mutex::new(0);
    let time = move |request: &Request| {
        let from = std::mem::replace(&mut *head.lock().unwrap(), request.range().end);
        let seek = from.abs_diff(request.offset) as f64 / SIZE_BYTES as f64;
        Duration::from_secs_f64(0.001 + if seek > 0.0 { 0.02 + 0.04 * seek } else { 0.0 })
    };
    let disk = FuseDevice::sized(SIZE_BYTES).service_time(time).mount();
    let record = zones(disk.file(), "--bs 512k").record();
    let map = record.at("cases.0.map");
    // Any point that included its seek would take 20 ms, and no delay reaches half of them.
    let is_quick = |point: &&Value| point.number("seconds") < 0.02;
    assert!(2 * map.list("points").iter().filter(is_quick).count() > map.list("points").len());
    let rates =
        Vec::from_iter(map.list("zones").iter().map(|zone| zone.number("bytes_per_second")));
    let in_table = record.number("cases.0.summary.bytes_per_second.mean");
    assert!(rates.iter().any(|rate| *rate <= in_table * 1.001), "{in_table} {rates:?}");
    assert!(rates.iter().any(|rate| *rate >= in_table * 0.999), "{in_table} {rates:?}");
    for seek in map.list("seeks") {
        let share = seek.number("distance_bytes") / SIZE_BYTES as f64;
        assert!(seek.number("seconds") > 0.02 + 0.04 * share, "{seek}");
    }
    assert_eq!((map.list("seeks").len(), map.count("burst.length_bytes")), (8, 512 * KIB));
}

#[test]
#[ignore = "needs root and FUSE"]
fn zones_are_no_cliff_and_writes_are_compared_place_by_place() {
    let disk = disk(|request| {
        let read_ms = if request.offset < SIZE_BYTES / 2 { 1.5 } else { 6.0 };
        if request.op == Op::Write { 3.0 * read_ms } else { read_ms }
    });
    let options = "--bs 256k --full --op read,write --budget 4s";
    let record = zones(disk.file(), options).destroy(disk.file()).record();
    assert!(!record.has_finding("unsteady") && !record.has_finding("lost-revolution"));
    assert!(record.at("cases.0.summary").get("cliff").is_none());
    let metrics = record.list("comparisons").iter();
    assert!(metrics.clone().all(|comparison| comparison.text("metric") != "latency_p99_ns"));
    let speed = metrics.clone().find(|one| one.text("metric") == "bytes_per_second").unwrap();
    assert_eq!(speed.text("verdict"), "lower");
}

#[test]
#[ignore = "needs root and FUSE"]
fn an_interrupted_sweep_still_spans_the_disk() {
    let size_bytes = (20 << 40) + 4096;
    let disk = FuseDevice::sized(size_bytes).latency(Duration::from_millis(10)).mount();
    let mut running = zones(disk.file(), "--bs 64k --json -").spawn();
    running.wait_until("some samples are taken", || disk.log().len() > 150);
    running.signal(Signal::INT);
    let record = running.exits(130).json();
    let points = ranges(&record, "cases.0.map.points");
    assert_eq!((points[0].start, points[points.len() - 1].end), (0, size_bytes));
    assert!(points.windows(2).all(|pair| pair[1].start - pair[0].start < size_bytes / 7));
    assert_eq!(record.text("cases.0.status"), "partial");
    assert_eq!(record.text("acceptance.0.outcome"), "incomplete");
}

#[test]
#[ignore = "needs root and FUSE"]
fn an_interrupted_burn_in_says_how_to_carry_on_and_that_works() {
    let disk = FuseDevice::sized(8 * MIB).latency(Duration::from_millis(10)).mount();
    let options = "--bs 64k --full --op write,read --verify";
    let mut running = zones(disk.file(), options).destroy(disk.file()).spawn();
    running.wait_until("some is written", || disk.requests(Op::Write).len() > 30);
    running.signal(Signal::INT);
    let shown = running.exits(130).stdout;
    assert!(!shown.contains("--destroy"), "{shown}");
    let commands: Vec<_> = shown.lines().filter(|line| line.contains("--full --op")).collect();
    let [write, read] = commands[..] else { panic!("{shown}") };
    let pasted = |command: &str| crate::iotoll(command.strip_prefix("iotoll ").unwrap());
    pasted(read).exits(1).prints("does not hold what was last written");
    let rest = pasted(write).destroy(disk.file()).record();
    assert!(rest.count("cases.0.map.points.0.offset_bytes") >= 29 * BLOCK_BYTES);
    assert_eq!(pasted(read).record().count("cases.0.summary.verified_bytes"), 8 * MIB);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_very_slow_zone_is_no_stall() {
    let disk = disk(|request| if request.offset >= 36 * BLOCK_BYTES { 600.0 } else { 1.0 });
    // A request counts as a stall only from twice the time of its zone, which no delay reaches.
    let record = zones(disk.file(), "--bs 64k --size 2560k --full --budget 100ms").record();
    assert!(record.number("cases.0.summary.longest_stall_ns") > 600e6);
    assert!(!record.has_finding("stall"));
}
