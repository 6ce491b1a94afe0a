//! The requests that reach the device, as its own log tells them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op, Request};
use crate::support::json::Fields;
use crate::support::run::run_on;
use crate::support::{KIB, MIB};

/// Reads a 4 MiB device once, and returns the record and the device's log.
fn reads(options: &str) -> (Value, Vec<Request>) {
    let device = FuseDevice::sized(4 * MIB).mount();
    (run_on(device.file(), &format!("--trials 1 {options}")).record(), device.requests(Op::Read))
}

fn offsets(requests: &[Request]) -> Vec<u64> {
    requests.iter().map(|request| request.offset).collect()
}

fn sorted(mut offsets: Vec<u64>) -> Vec<u64> {
    offsets.sort_unstable();
    offsets
}

fn blocks(region: std::ops::Range<u64>, block_bytes: u64) -> Vec<u64> {
    region.step_by(block_bytes as usize).collect()
}

#[test]
#[ignore = "needs root and FUSE"]
fn sequential_reads_walk_the_region_and_start_over() {
    let (_, log) = reads("--bs 64k --offset 25% --size 50% --bytes 4m");
    assert_eq!(offsets(&log), blocks(MIB..3 * MIB, 64 * KIB).repeat(2));
    assert!(log.iter().all(|read| read.length == 64 * KIB && read.flags & libc::O_DIRECT != 0));
}

#[test]
#[ignore = "needs root and FUSE"]
fn sequential_threads_split_the_region() {
    let (_, log) = reads("--bs 64k --threads 3 --bytes 4m");
    assert_eq!(sorted(offsets(&log)), blocks(0..4 * MIB, 64 * KIB));
}

#[test]
#[ignore = "needs root and FUSE"]
fn random_order_repeats_no_block_within_a_pass() {
    // 777 blocks: no power of two, which a permutation would find easy.
    let (_, log) = reads("--pattern random --offset 8k --size 3108k --bytes 6216k");
    let every_block = blocks(8 * KIB..3116 * KIB, 4 * KIB);
    assert_eq!(log.len(), 2 * 777);
    for pass in log.chunks(777) {
        assert_eq!(sorted(offsets(pass)), every_block);
        let strides: HashSet<_> =
            pass.windows(2).map(|pair| pair[1].offset.wrapping_sub(pair[0].offset)).collect();
        assert!(strides.len() > 300, "only {} different strides", strides.len());
    }
    let (_, log) = reads("--pattern random --offset 8k --size 3108k --bytes 3108k --threads 4");
    assert_eq!(sorted(offsets(&log)), every_block);
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_seed_fixes_the_random_order() {
    let order = |seed: &str| offsets(&reads(&format!("--pattern random --bytes 256k {seed}")).1);
    let first = order("--seed 5");
    assert_eq!(first, order("--seed 5"));
    assert_ne!(first, order("--seed 6"));
}

#[test]
#[ignore = "needs root, FUSE and prlimit"]
fn random_order_over_a_petabyte_needs_no_map() {
    let device = FuseDevice::sized(1 << 50).mount();
    run_on(device.file(), "--pattern random --bytes 1m")
        .under(&["prlimit", "--as=2000000000"])
        .exits(0);
    let quarters: HashSet<_> =
        device.requests(Op::Read).iter().map(|read| read.offset >> 48).collect();
    assert_eq!(quarters.len(), 4);
}

#[test]
#[ignore = "needs root and FUSE"]
fn zipf_favours_a_few_blocks_as_its_exponent_says() {
    let (_, log) = reads("--pattern zipf:1.2 --bytes 16m --seed 1");
    let mut hits = HashMap::<u64, f64>::new();
    log.iter().for_each(|read| *hits.entry(read.offset).or_default() += 1.0);
    let hottest_share = hits.into_values().fold(0.0, f64::max) / log.len() as f64;
    let expected = 1.0 / (1..=1024).map(|rank| f64::from(rank).powf(-1.2)).sum::<f64>();
    assert!((hottest_share - expected).abs() < 0.03, "{hottest_share} for {expected}");
}

#[test]
#[ignore = "needs root and FUSE"]
fn mixed_keeps_its_share_and_counts_each_side_apart() {
    for (option, share) in [("", 0.7), ("--read-share 20", 0.2)] {
        let device = FuseDevice::sized(4 * MIB).mount();
        let command =
            run_on(device.file(), "--op mixed --pattern random --bytes 4m --seed 1").words(option);
        let record = command.destroy(device.file()).record();
        let [reads, writes] = [Op::Read, Op::Write].map(|op| device.requests(op).len() as u64);
        let summary = record.at("cases.0.summary");
        assert_eq!([summary.count("read.ios"), summary.count("write.ios")], [reads, writes]);
        assert!((reads as f64 / 2048.0 - share).abs() < 0.05, "{reads} reads and {writes} writes");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_read_after_a_write_reads_only_what_was_written() {
    for pattern in ["seq", "random"] {
        // Far too large to be written in the time.
        let device =
            FuseDevice::sized(1 << 40).latency(std::time::Duration::from_micros(500)).mount();
        run_on(device.file(), "--op write,read --bs 4k --pattern")
            .arg(pattern)
            .destroy(device.file())
            .exits(0);
        let mut written = HashSet::new();
        for request in device.log() {
            match request.op {
                Op::Write => drop(written.insert(request.offset)),
                Op::Read => assert!(written.contains(&request.offset), "{pattern}: {request:?}"),
                _ => {}
            }
        }
        assert!(!device.requests(Op::Read).is_empty());
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn max_write_caps_everything_that_is_written() {
    let device = FuseDevice::sized(64 * MIB).mount();
    let command = run_on(
        device.file(),
        "--op write --bs 64k --threads 2 --time 10min --warmup 1s --max-write 6m",
    );
    let record = command.destroy(device.file()).record();
    let written: u64 = device.requests(Op::Write).iter().map(|write| write.length).sum();
    assert!((1..=6 * MIB).contains(&written), "{written}");
    assert_eq!(record.count("written_bytes"), written);
}

#[test]
fn a_trial_ends_at_the_first_of_its_time_and_its_bytes() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    assert_eq!(
        run_on(&file, "--bs 4k --time 10min --bytes 64k").record().count("cases.0.trials.0.bytes"),
        64 * KIB
    );
    assert!(
        run_on(&file, "--time 50ms --bytes 100000g").record().count("cases.0.trials.0.bytes") > 0
    );
}

/// Fills an 8 MiB file, and returns its contents and the ratio by which gzip shrinks them.
fn written_data(options: &str) -> (Vec<u8>, f64) {
    let dir = Dir::temporary();
    let file = dir.file("file", 8 * MIB);
    run_on(&file, "--op write --bs 64k --bytes 8m --trials 1")
        .words(options)
        .destroy(&file)
        .exits(0);
    let compressed = Command::new("gzip").args(["-1", "--stdout", &file]).output().unwrap().stdout;
    (fs::read(&file).unwrap(), (8 * MIB) as f64 / compressed.len() as f64)
}

#[test]
#[ignore = "needs gzip"]
fn data_compresses_as_asked_and_by_default_neither_compresses_nor_repeats() {
    let (data, ratio) = written_data("--threads 2");
    assert!(ratio < 1.02, "{ratio}");
    assert_eq!(data.chunks(512).collect::<HashSet<_>>().len(), data.len() / 512);
    let (_, ratio) = written_data("--data 2:1");
    assert!((1.8..2.2).contains(&ratio), "{ratio}");
    assert!(written_data("--data zeros").0.iter().all(|&byte| byte == 0));
}
