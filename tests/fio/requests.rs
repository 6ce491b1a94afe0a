//! The same job under fio and under iotoll, by the log of a FUSE device.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use crate::support::fuse::{Fault, FuseDevice, Op, Request};
use crate::support::json::Fields;
use crate::support::{KIB, MIB};
use crate::work_dir::{BOTH, WorkDir, counts};

struct Run {
    transfers: Vec<Request>,
    log: Vec<Request>,
    output: Value,
}

/// fio's run, and then iotoll's. The job's first lines continue a `[global]` section.
fn both(job: &str) -> [Run; 2] {
    BOTH.map(|program| {
        let device = FuseDevice::sized(16 * MIB).mount();
        let job = format!("[global] filename={} {job}", device.file());
        let output = WorkDir::new().run(program, &job, &[device.file()]);
        let (log, is_transfer) =
            (device.log(), |r: &&Request| matches!(r.op, Op::Read | Op::Write));
        let transfers: Vec<_> = log.iter().filter(is_transfer).cloned().collect();
        assert!(!transfers.is_empty(), "{program:?} did nothing");
        Run { transfers, log, output }
    })
}

/// The kind, offset, length and flags of each request.
fn essence(requests: &[Request]) -> Vec<(u8, u64, u64, i32)> {
    let flags = |request: &Request| request.flags & (libc::O_DIRECT | libc::O_DSYNC);
    requests.iter().map(|r| (r.op as u8, r.offset, r.length, flags(r))).collect()
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// The very same requests, flushes included, in the very same order.
fn identical(job: &str) {
    let [fio, ours] = both(job);
    assert_eq!(essence(&fio.log), essence(&ours.log));
    assert_eq!(counts(&fio.output), counts(&ours.output));
}

/// The same requests in any order.
fn reordered(job: &str) {
    let [fio, ours] = both(job);
    assert_eq!(sorted(essence(&fio.transfers)), sorted(essence(&ours.transfers)));
    assert_eq!(sorted(counts(&fio.output)), sorted(counts(&ours.output)));
}

/// For jobs that leave things to chance: the same in all that chance does not decide. Each makes
/// some 4,000 requests, so a tolerance of 0.05 in a share is over four standard deviations.
fn alike(job: &str) {
    let [fio, ours] = both(job).map(|run| Shape::of(&run.transfers));
    assert!(fio.bytes.abs_diff(ours.bytes) <= 64 * KIB, "{fio:#?} {ours:#?}");
    assert!(fio.requests.abs_diff(ours.requests) <= fio.requests / 10, "{fio:#?} {ours:#?}");
    assert_eq!((fio.grain, &fio.flags), (ours.grain, &ours.flags));
    assert_eq!(fio.shares.keys().collect::<Vec<_>>(), ours.shares.keys().collect::<Vec<_>>());
    for ((what, theirs), own) in fio.shares.iter().zip(ours.shares.values()) {
        assert!((theirs - own).abs() < 0.05, "{what}: {theirs} under fio, {own} here");
    }
}

#[derive(Debug)]
struct Shape {
    bytes: u64,
    requests: usize,
    /// The largest power of two that divides every offset.
    grain: u32,
    flags: BTreeSet<i32>,
    /// Of the requests: by kind and length, by part of the device, and more.
    shares: BTreeMap<String, f64>,
}

impl Shape {
    fn of(requests: &[Request]) -> Self {
        let (mut shares, one) = (BTreeMap::<String, f64>::new(), 1.0 / requests.len() as f64);
        let mut visits = BTreeMap::<u64, f64>::new();
        for request in requests {
            *shares.entry(format!("{:?} of {}", request.op, request.length)).or_default() += one;
            *visits.entry(request.offset).or_default() += one;
        }
        let most_visited = visits.values().copied().fold(0.0, f64::max);
        // Where a few blocks get most requests, it is chance where those lie.
        for (offset, share) in visits.iter().filter(|_| most_visited < 0.02) {
            *shares.entry(format!("quarter {}", offset / (4 * MIB))).or_default() += share;
        }
        let follows = |pair: &&[Request]| pair[0].range().end == pair[1].offset;
        shares.insert("in order".into(), requests.windows(2).filter(follows).count() as f64 * one);
        shares.insert("most visited".into(), most_visited);
        shares.insert("first visits".into(), visits.len() as f64 * one);
        Self {
            bytes: requests.iter().map(|request| request.length).sum(),
            requests: requests.len(),
            grain: requests.iter().map(|request| request.offset.trailing_zeros()).min().unwrap(),
            flags: essence(requests).into_iter().map(|(.., flags)| flags).collect(),
            shares,
        }
    }
}

macro_rules! jobs {
    ($($name:ident: $compare:ident($job:literal),)+) => {$(
        #[test]
        #[ignore = "needs root, FUSE and fio"]
        fn $name() {
            $compare($job);
        }
    )+};
}

jobs! {
    defaults: identical("[a] size=1m"),
    whole_target: identical("[a] bs=1m direct=1 ioengine=sync iodepth=8"),
    region_and_amount: identical("[a] rw=write offset=1m size=2m io_size=5m bs=256k buffered=0"),
    percentages: identical("[a] offset=33% size=25%% bs=128k thread gtod_reduce=1"),
    decimal_units: identical("[a] readwrite=write blocksize=4KiB size=1MiB io_limit=10001"),
    swapped_units: identical("[a] bs=4KiB size=100k kb_base=1000"),
    loops: identical("[a] size=256k loops=3 bs=0x4000 invalidate=0"),
    loops_of_part: identical("[a] size=1m io_size=64k loops=3"),
    number_ios: identical("[a] rw=write number_ios=21 refill_buffers runtime=100"),
    etcd_check: identical("[a] rw=write ioengine=sync fdatasync=1 size=100k bs=2300"),
    flush_every_few: identical("[a] rw=write fsync=4 size=72k end_fsync=1 overwrite=1"),
    flush_at_the_end: identical("[a] rw=write size=64k end_fsync=1"),
    flush_after_each_loop: identical("[a] rw=write size=64k loops=3 end_fsync=1"),
    lone_size_of_a_split: identical("[a] rw=write size=64k bssplit=8k/1"),
    no_flush_for_the_rest: identical("[a] rw=write fsync=4 size=72k"),
    verify_backlog: identical("[a] rw=write size=256k direct=1 verify=md5 verify_backlog=10"),
    verify_backlog_batch: identical("[a] rw=write size=256k direct=1 verify=md5 verify_backlog=8 verify_backlog_batch=3"),
    verify_after_each_loop: identical("[a] rw=write size=64k direct=1 verify=crc32c loops=3"),
    verify_counts_against_io_size: identical("[a] rw=write size=64k io_size=192k direct=1 verify=sha1"),
    lfsr_repeats_no_block: reordered("[a] rw=randread size=256k direct=1 norandommap random_generator=lfsr"),
    flush_on_close: identical("[a] rw=write size=64k fsync_on_close=1"),
    synchronous_writes: identical("[a] rw=write size=64k sync=1 direct=1"),
    synchronous_writes_with_flushes: identical("[a] rw=write size=72k sync=dsync fsync=4 end_fsync=1"),
    stonewalls: identical("size=128k [w] rw=write [r] stonewall bs=32k [global] bs=8k [s] wait_for_previous"),
    a_range_for_one_size: identical("[a] bs=4k-64k size=64k threads=1"),
    gaps_that_go_round: identical("[a] rw=read:1m bs=1m direct=1"),
    gaps_that_end_a_pass: identical("[a] rw=write:8k size=64k"),
    gaps_inside_a_larger_file: identical("[a] rw=read:4k size=64k direct=1"),
    never_random: identical("[a] rw=randread percentage_random=0 size=256k direct=1"),
    posix_aio: identical("[a] ioengine=posixaio rw=write size=256k iodepth=8 direct=1"),
    posix_aio_synchronously: identical("[a] ioengine=posixaio rw=write size=64k sync=1"),
    forced_to_workers: reordered("[a] ioengine=io_uring force_async=2 iodepth=4 size=256k direct=1"),
    runs_from_random_offsets: alike("[a] rw=randread:8 direct=1 norandommap"),
    repeats_at_random_offsets: alike("[a] rw=randwrite:4 rw_sequencer=identical norandommap bs=1k size=8m"),
    partly_random: alike("[a] rw=randread percentage_random=30 direct=1 norandommap"),
    shuffled: reordered("[a] rw=randread size=2m offset=4m ioengine=libaio iodepth=16 direct=1 randrepeat=0"),
    batched: reordered("[a] rw=randwrite size=2m ioengine=libaio direct=1 iodepth=32 iodepth_batch=8
        iodepth_batch_complete=4 iodepth_low=16 randseed=7"),
    ring: reordered("[a] rw=randwrite size=2m bs=16k ioengine=io_uring direct=1 iodepth=8 fixedbufs registerfiles"),
    clones_share_offsets: reordered("[a] numjobs=3 size=256k"),
    clones_apart: reordered("[a] rw=write numjobs=4 size=1m offset_increment=25% bs=64k group_reporting"),
    sections_together: reordered("size=512k [r] rw=randread [w] rw=write offset=8m bs=32k new_group"),
    only_writes_in_a_mix: reordered("[a] rw=randrw rwmixwrite=100 size=1m"),
    mixed: alike("[a] rw=randrw rwmixread=70 direct=1"),
    mixed_in_order: alike("[a] rw=rw rwmixread=90 rwmixwrite=40"),
    sizes_by_direction: alike("[a] rw=randrw bs=2k,4k norandommap size=12m"),
    with_replacement: alike("[a] rw=randread norandommap offset=4m size=8m bs=2k"),
    split_sizes: alike("[a] rw=write bssplit=1k/50:4k/:8k/"),
    split_sizes_at_random: alike("[a] rw=randread bssplit=2k/80:16k/20 norandommap"),
    aligned: alike("[a] rw=randwrite blockalign=512"),
    zipf: alike("[a] rw=randread random_distribution=zipf:1.2"),
    pareto: alike("[a] rw=randread random_distribution=pareto:0.2"),
    normal: alike("[a] rw=randread random_distribution=normal:20 size=4m bs=1k"),
    zoned_in_bytes: alike("[a] rw=randread random_distribution=zoned_abs:70/4m:30/8m"),
    zoned_with_a_blank: alike("[a] rw=randread random_distribution=zoned:60/25:40/"),
    zoned: alike("[a] rw=randread random_distribution=zoned:60/25:30/25:10/50"),
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn a_range_of_sizes_has_the_same_steps_and_covers_the_same_bytes() {
    let [fio, ours] = both("[a] rw=write bsrange=2k-8k").map(|run| {
        let lengths: BTreeSet<_> = run.transfers.iter().map(|request| request.length).collect();
        let has_gaps = run.transfers.windows(2).any(|pair| pair[0].range().end != pair[1].offset);
        (lengths, has_gaps, run.transfers.last().unwrap().range().end)
    });
    assert_eq!(fio, ours);
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn verification_reads_back_what_was_written_unless_told_not_to() {
    for do_verify in [1, 0] {
        let job = format!(
            "[a] rw=randwrite size=1m verify=crc32c do_verify={do_verify} verify_state_save=0"
        );
        let [fio, ours] = both(&job).map(|run| {
            let moved =
                |op| run.transfers.iter().filter(|r| r.op == op).map(|r| r.length).sum::<u64>();
            (moved(Op::Write), moved(Op::Read))
        });
        assert_eq!((fio, ours), ((MIB, do_verify * MIB), fio));
    }
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn requests_for_one_block_overlap_unless_they_are_serialized() {
    for (program, serializes) in BOTH.into_iter().flat_map(|one| [(one, 0), (one, 1)]) {
        let slow = Duration::from_millis(20);
        let device = FuseDevice::sized(MIB).latency(slow).served_at_once(4).mount();
        let job = format!(
            "[a] filename={} ioengine=aiolib iodepth=4 direct=1 rw=randrw:8 rwmixread=99
             rw_sequencer=identical norandommap number_ios=8 serialize_overlap={serializes}",
            device.file()
        );
        WorkDir::new().run(program, &job, &[device.file()]);
        let log = device.requests(Op::Read);
        let overlaps = |one: &Request| one.in_flight.iter().any(|other| one.touches(other));
        assert_eq!(log.iter().any(overlaps), serializes == 0, "{program:?}: {log:#?}");
    }
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn named_files_share_the_size_and_take_turns() {
    for order in ["roundrobin", "sequential", "roundrobin:4 size=192k"] {
        let [fio, ours] = BOTH.map(|program| {
            let devices = [(); 2].map(|()| FuseDevice::sized(MIB).mount());
            let names = format!("{}:{}", devices[0].file(), devices[1].file());
            // Ending halfway shows whose turns came first.
            let job =
                format!("[a] filename={names} size=256k io_size=160k file_service_type={order}");
            WorkDir::new().run(program, &job, &[]);
            devices.map(|device| essence(&device.log()))
        });
        assert_eq!(fio, ours, "{order}");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_random_order_repeats_unless_told_otherwise() {
    let order = |options: &str| {
        let device = FuseDevice::sized(MIB).mount();
        WorkDir::new()
            .iotoll(&format!("--name=a --rw=randread {options} --filename"))
            .arg(device.file())
            .exits(0);
        essence(&device.log())
    };
    assert_eq!(order(""), order("--randrepeat=1"));
    assert_ne!(order("--randrepeat=0"), order("--randrepeat=0"));
    assert_eq!(order("--randseed=5 --randrepeat=0"), order("--randseed=5"));
    assert_ne!(order("--randseed=5"), order("--randseed=6"));
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn a_job_that_continues_on_errors_counts_them_and_does_the_rest() {
    for (options, op, errno) in [
        ("continue_on_error=all", Op::Read, libc::EIO),
        ("rw=write continue_on_error=write", Op::Write, libc::EIO),
        ("rw=write ignore_error=,ENOSPC", Op::Write, libc::ENOSPC),
    ] {
        let [fio, ours] = BOTH.map(|program| {
            let device = FuseDevice::sized(MIB).mount();
            device.inject(Fault::Error { op, range: 8 * KIB..20 * KIB, errno });
            let job = format!("[a] filename={} direct=1 {options}", device.file());
            let output = WorkDir::new().run(program, &job, &[device.file()]);
            let reached: BTreeSet<_> =
                device.requests(op).iter().map(|request| request.offset).collect();
            (reached, output.count("jobs.0.first_error"), output)
        });
        assert_eq!((&fio.0, fio.1), (&ours.0, ours.1), "{options}");
        assert_eq!(ours.2.count("jobs.0.total_err"), 3);
        assert!(ours.2.at("iotoll").has_finding("io-errors"));
    }
    let device = FuseDevice::sized(MIB).mount();
    device.inject(Fault::Error { op: Op::Read, range: 0..1, errno: libc::EIO });
    WorkDir::new()
        .iotoll("--name=a --continue_on_error=write --filename")
        .arg(device.file())
        .exits(1);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_latency_target_finds_the_depth_that_meets_it() {
    // A request misses the target only if it finds two others in flight. Each window holds one
    // round of requests, and the others have 600 ms to spare.
    let ms = |request: &Request| if request.in_flight.len() < 2 { 400 } else { 1100 };
    let device = FuseDevice::sized(16 * MIB);
    let device = device.service_time(move |request| Duration::from_millis(ms(request))).mount();
    let job = "--name=a --direct=1 --rw=randread --ioengine=libaio --iodepth=16 --time_based \
               --runtime=60 --latency_window=350ms --latency_percentile=100 --output-format=json";
    let work = WorkDir::new();
    let command = work.iotoll(job).arg("--filename").arg(device.file());
    let output = command.clone().words("--latency_target=1s").exits(0).json();
    assert_eq!(output.count("jobs.0.latency_depth"), 2, "{output}");
    let log = device.log();
    let rounds = log.chunk_by(|_, next| !next.in_flight.is_empty());
    assert_eq!(rounds.map(<[_]>::len).collect::<Vec<_>>(), [1, 2, 4, 3, 2]);
    command.words("--latency_target=300ms").exits(1).complains("even at a depth of 1");
}
