//! The real sampling and fitting, on simulated disks.

use std::ops::Range;

use rand::SeedableRng;

use super::ibm_dgvs;
use super::simulation::{FULL_STROKE_SECONDS, SETTLE_SECONDS, Simulated};
use crate::analysis::{analyse, testing};
use crate::plan::Op;
use crate::record::Finding;
use crate::record::{BadRange, FittedMap, Layer, Map, Record};

const GIB: u64 = 1 << 30;
const TWENTY_TB: u64 = 20_000_588_955_648;

fn reads(disk: &mut Simulated, full: bool) -> FittedMap<'static> {
    disk.map(&[Op::Read], full).cases.remove(0).map.unwrap()
}

fn fitted(map: &FittedMap, offset: u64) -> f64 {
    map.zones.iter().find(|zone| offset < zone.end_bytes).unwrap().bytes_per_second
}

fn bad_ranges(map: &Map) -> Vec<Range<u64>> {
    map.bad.iter().map(BadRange::range).collect()
}

/// Only a case with a trial gets findings, and the simulation makes none.
fn lost_revolution(record: &Record) -> Option<Finding> {
    let mut record = record.clone();
    record.cases.iter_mut().for_each(|case| case.trials = vec![testing::trial(1, 1000, 0.1)]);
    let record = analyse(&record);
    record.findings.into_iter().find(|finding| finding.code == "lost-revolution")
}

fn has_lost_revolution(record: &Record) -> bool {
    lost_revolution(record).is_some()
}

/// From 270 MB/s down in ten steps of 8%.
fn stepped(_: Op, offset: u64) -> f64 {
    270e6 * 0.92f64.powi((offset / TWENTY_TB.div_ceil(10)) as i32)
}

#[test]
fn the_ibm_disk_is_mapped_and_its_lost_revolution_found() {
    for seed in 0..5 {
        let mut disk = Simulated::new(ibm_dgvs::SIZE_BYTES, ibm_dgvs::bytes_per_second);
        disk.dice = SeedableRng::seed_from_u64(seed);
        let record = disk.map(&[Op::Read, Op::Write], false);
        for (op, case) in [Op::Read, Op::Write].into_iter().zip(&record.cases) {
            let map = case.map.as_ref().unwrap();
            let places = (0..10_000).map(|step| step * (disk.size_bytes / 10_000));
            let close = places.filter(|&at| {
                (fitted(map, at) / ibm_dgvs::bytes_per_second(op, at) - 1.0).abs() <= 0.03
            });
            let (close, zones) = (close.count() as f64 / 1e4, map.zones.len());
            let miss = map.zones[0].end_bytes.abs_diff(ibm_dgvs::first_step_bytes(op)) as f64
                / disk.size_bytes as f64;
            println!(
                "{op}: {close} within 3%, {zones} zones, first step {miss:.5} of the span off"
            );
            assert!(close >= 0.95 && zones <= 30 && miss < 0.001, "seed {seed}: {:?}", map.zones);
            assert_eq!(map.outliers, []);
        }
        let finding = lost_revolution(&record).unwrap();
        println!("{:?}", finding.evidence);
        assert!(finding.message.contains("6.0 ms") && finding.message.contains("10,000 rpm"));
        assert!((finding.evidence["rpm"].as_f64().unwrap() - 10_000.0).abs() < 100.0);
    }
}

#[test]
fn writes_that_are_slower_in_another_way_lose_no_revolution() {
    let read = |offset| ibm_dgvs::bytes_per_second(Op::Read, offset);
    let in_proportion = move |op, offset| read(offset) * if op == Op::Read { 1.0 } else { 0.4 };
    let by_no_spindle = move |op, offset| {
        65_536.0 / (65_536.0 / read(offset) + if op == Op::Read { 0.0 } else { 0.005 })
    };
    let size = ibm_dgvs::SIZE_BYTES;
    for mut disk in [Simulated::new(size, in_proportion), Simulated::new(size, by_no_spindle)] {
        assert!(!has_lost_revolution(&disk.map(&[Op::Read, Op::Write], false)));
    }
}

#[test]
fn twenty_terabytes_take_a_minute_and_seeks_stay_out_of_the_rates() {
    let mut disk = Simulated::new(TWENTY_TB, stepped);
    let map = reads(&mut disk, false);
    assert!(disk.seconds < 60.0, "{}", disk.seconds);
    assert_eq!(
        (map.points[0].offset_bytes, map.points.last().unwrap().range().end),
        (0, TWENTY_TB)
    );
    assert_eq!(map.zones.len(), 10);
    for (zone, tenth) in map.zones.iter().zip(1..) {
        assert!(zone.end_bytes.abs_diff(TWENTY_TB / 10 * tenth) < TWENTY_TB / 5000, "{zone:?}");
        let truth = stepped(Op::Read, zone.start_bytes.midpoint(zone.end_bytes));
        assert!((zone.bytes_per_second / truth - 1.0).abs() < 0.01, "{zone:?}");
    }
    assert_eq!(map.seeks.len(), 8);
    for seek in &map.seeks {
        let share = seek.distance_bytes as f64 / TWENTY_TB as f64;
        assert!((seek.seconds / (SETTLE_SECONDS + FULL_STROKE_SECONDS * share) - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_sweep_that_is_interrupted_early_still_spans_the_disk() {
    let mut disk = Simulated::new(TWENTY_TB, stepped);
    disk.interrupt_after_seconds = 3.0;
    let map = reads(&mut disk, false);
    let gaps = map.points.windows(2).map(|pair| pair[1].offset_bytes - pair[0].offset_bytes);
    assert!(gaps.max().unwrap() <= TWENTY_TB / 30);
    assert_eq!((map.zones[0].start_bytes, map.zones.last().unwrap().end_bytes), (0, TWENTY_TB));
}

#[test]
fn a_flat_noisy_disk_is_one_zone() {
    for (seed, noise) in (0..).zip([0.001, 0.02, 0.05, 0.15].repeat(4)) {
        let mut disk = Simulated::new(TWENTY_TB, |_, _| 500e6);
        (disk.noise, disk.dice) = (noise, SeedableRng::seed_from_u64(seed));
        let map = reads(&mut disk, false);
        assert_eq!(
            (map.zones.len(), map.outliers.len()),
            (1, 0),
            "noise {noise}, seed {seed}: {:?}",
            map.zones
        );
    }
}

#[test]
fn a_slow_spot_is_an_outlier_and_a_small_disk_ends_early() {
    let spot = 300 << 20..301 << 20;
    let mut disk = Simulated::new(GIB, move |_, at| if spot.contains(&at) { 5e6 } else { 200e6 });
    let map = reads(&mut disk, false);
    assert!(disk.seconds < 20.0, "{}", disk.seconds);
    assert_eq!(map.points.iter().map(|point| point.length_bytes).sum::<u64>(), GIB);
    assert_eq!((map.zones.len(), map.outliers.len()), (1, 1));
    assert!(map.outliers[0].range().contains(&(300 << 20)));
}

#[test]
fn a_full_pass_over_twenty_terabytes_keeps_few_points_and_finds_bad_sectors_exactly() {
    let mut disk = Simulated::new(TWENTY_TB, stepped);
    let sectors = [0..1, 1000..1001, 1002..1005, 1 << 30..(1 << 30) + 100_000];
    disk.bad = sectors.map(|sectors| sectors.start * 512..sectors.end * 512).to_vec();
    disk.bad.push(TWENTY_TB - 512..TWENTY_TB);
    let map = reads(&mut disk, true);
    assert_eq!(bad_ranges(&map), disk.bad);
    assert_eq!(
        Vec::from_iter(map.bad.iter().map(|bad| bad.sampled)),
        [false, false, false, true, false]
    );
    assert!(map.points.len() <= 2048 && map.stopped_at_bytes.is_none());
    assert_eq!(map.zones.len(), 10);
}

#[test]
fn a_disk_that_is_all_bad_is_given_few_tries() {
    for full in [false, true] {
        let mut disk = Simulated::new(TWENTY_TB, stepped);
        disk.bad.push(0..TWENTY_TB);
        assert_eq!(bad_ranges(&reads(&mut disk, full)), disk.bad);
        assert!(disk.failures < 250, "{}", disk.failures);
    }
}

#[test]
fn flash_with_slow_writes_is_not_taken_for_a_spindle() {
    let mut disk =
        Simulated::new(GIB, |op, _| 65_536.0 / if op == Op::Read { 0.001 } else { 0.007 });
    let mut record = disk.map(&[Op::Read, Op::Write], false).raw.clone();
    assert!(has_lost_revolution(&record));
    let flash = Layer { kind: "disk".to_owned(), rotational: Some(false), ..Layer::default() };
    record.cases[1].workloads[0].target.stack.push(flash);
    assert!(!has_lost_revolution(&record));
}

#[test]
fn a_failure_is_kept_though_its_narrowing_is_interrupted() {
    let mut disk = Simulated::new(GIB, |_, _| 200e6);
    disk.bad.push(4096..4608);
    disk.interrupt_after_seconds = 1.5;
    let map = reads(&mut disk, true);
    assert!(map.bad[0].range().contains(&4096) && map.bad[0].sampled);
}

#[test]
fn a_busy_machine_adds_no_zone_and_moves_no_boundary() {
    for seed in 0..50 {
        let mut disk = Simulated::new(GIB, |_, at| 100e6 * 0.92f64.powi((at / (GIB / 4)) as i32));
        (disk.delayed_share, disk.dice) = (0.25, SeedableRng::seed_from_u64(seed));
        let zones = reads(&mut disk, false).zones;
        assert_eq!(zones.len(), 4, "seed {seed}: {zones:?}");
        for (zone, quarter) in zones.iter().zip(1..) {
            assert!(
                zone.end_bytes.abs_diff(GIB / 4 * quarter) <= GIB / 100,
                "seed {seed}: {zones:?}"
            );
        }
    }
}
