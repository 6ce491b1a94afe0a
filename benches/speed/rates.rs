//! Rates, each as a ratio to a peer that ran in turn with it.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use crate::common::{Fio, cpuacct_cores, median, span, table, verdict};
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;
use crate::{FILE_BYTES, floor};

const PAIRS: usize = 9;

/// Like iotoll, fio records one latency per I/O, with percentiles. Its other two are switched off.
const FIO_ALWAYS: &str = "invalidate=0 disable_slat=1 disable_lat=1";

const NULL: &str = "--engine null --pattern random --bs 4k";
const SYNC: &str = "--mode cached --pattern uniform --engine sync";
const SYNC_WRITES: &str = "--mode cached --pattern uniform --engine sync --op write --flush never";
const URING: &str = "--mode cached --pattern uniform --engine uring --depth 32";
const FIO_URING: &str = "rw=randread ioengine=io_uring iodepth=32 fixedbufs registerfiles \
                         iodepth_batch_submit=32 iodepth_batch_complete_max=32";

enum Peer {
    Fio(&'static str),
    /// fio's own bare loop, at the path in the variable `T_IO_URING`.
    TIoUring,
    Floor(fn(&str) -> f64),
    Iotoll(&'static str),
}

/// iotoll's options, its peer, and the least ratio of their rates.
type Row = (&'static str, Peer, f64);

const ROWS: &[(&str, Row)] = &[
    ("null", (NULL, Peer::Fio("rw=randread ioengine=null"), 7.0)),
    (
        "null-writes",
        (
            "--engine null --pattern random --bs 4k --op write",
            Peer::Fio("rw=randwrite ioengine=null"),
            2.5,
        ),
    ),
    (
        "null-mixed",
        (
            "--engine null --pattern random --bs 4k --op mixed --read-share 70%",
            Peer::Fio("rw=randrw rwmixread=70 ioengine=null"),
            5.0,
        ),
    ),
    (
        "null-zipf",
        (
            "--engine null --pattern zipf:1.2 --bs 4k --size 16m",
            Peer::Fio("rw=randread random_distribution=zipf:1.2 ioengine=null"),
            5.0,
        ),
    ),
    ("sync-writes-floor", (SYNC_WRITES, Peer::Floor(floor::sync_writes), 0.93)),
    ("sync-writes-fio", (SYNC_WRITES, Peer::Fio("rw=randwrite ioengine=psync"), 1.15)),
    ("sync-floor", (SYNC, Peer::Floor(floor::sync), 0.93)),
    ("sync-fio", (SYNC, Peer::Fio("rw=randread ioengine=psync"), 1.15)),
    ("uring-floor", (URING, Peer::Floor(floor::uring), 0.98)),
    ("uring-t-io-uring", (URING, Peer::TIoUring, 1.0)),
    ("uring-fio", (URING, Peer::Fio(FIO_URING), 1.15)),
    (
        "fresh",
        (
            "--engine null --op write --bs 1m",
            Peer::Fio("rw=write bs=1m ioengine=null refill_buffers"),
            3.0,
        ),
    ),
    (
        "verify",
        (
            "--engine null --op write --bs 1m --verify",
            Peer::Fio("rw=write bs=1m ioengine=null verify=crc32c do_verify=0 verify_state_save=0"),
            3.0,
        ),
    ),
    (
        "two-threads",
        ("--engine null --pattern random --bs 4k --threads 2", Peer::Iotoll(NULL), 1.9),
    ),
];

/// iotoll's engine, and the requests that fio submits at once: either size may be its best.
const LOOP_ROWS: &[(&str, (&str, u32))] = &[
    ("loop-aio-32", ("aio", 32)),
    ("loop-aio-8", ("aio", 8)),
    ("loop-uring-32", ("uring", 32)),
    ("loop-uring-8", ("uring", 8)),
];

pub fn tables() {
    let title =
        format!("Rates with latency recorded and the meter on; medians of {PAIRS} pairs of 1 s");
    table(
        &title,
        &["iotoll, kIOPS", "Peer, kIOPS", "Ratio", "Range", "Goal", "Met"],
        ROWS,
        against_peer,
    );
    let title = format!(
        "Direct random 4k reads at depth 32, watched from outside; medians of {PAIRS} pairs"
    );
    let columns = [
        "iotoll, kIOPS",
        "fio, kIOPS",
        "Ratio",
        "Range",
        "iotoll, ns",
        "fio, ns",
        "Ratio",
        "Range",
        "Met",
    ];
    table(&title, &columns, LOOP_ROWS, on_loop_device);
    table("The same on a file", &columns, &[("file-uring-32", 32), ("file-uring-8", 8)], on_file);
}

/// Each goes first in turn, so that drift favours neither.
fn pairs<T>(ours: impl Fn() -> T, theirs: impl Fn() -> T) -> Vec<(T, T)> {
    let pair = |index| {
        if index % 2 == 0 {
            (ours(), theirs())
        } else {
            let first = theirs();
            (ours(), first)
        }
    };
    (0..PAIRS).map(pair).collect()
}

/// The median ratio, and cells for both medians in `unit`, that ratio and its range.
fn compare(pairs: impl Iterator<Item = (f64, f64)>, unit: f64) -> (f64, Vec<String>) {
    let (ours, theirs): (Vec<_>, Vec<_>) = pairs.unzip();
    let ratios: Vec<_> = ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect();
    let ratio = median(ratios.clone());
    let [ours, theirs] = [ours, theirs].map(|values| format!("{:.1}", median(values) / unit));
    (ratio, vec![ours, theirs, format!("{ratio:.3}"), span(&ratios, 2)])
}

fn data_file(dir: &Dir) -> String {
    let file = dir.file("data", FILE_BYTES);
    // Or its writeback would land in somebody's second.
    std::fs::File::open(&file).unwrap().sync_all().unwrap();
    file
}

fn iotoll_iops(target: &str, seconds: u32, options: &str) -> f64 {
    let command = iotoll("run")
        .arg(target)
        .destroy(target)
        .words(options)
        .words("--trials 1 --warmup 0 --time");
    command.arg(&format!("{seconds}s")).record().number("cases.0.summary.iops.mean")
}

fn fio_iops(target: &str, seconds: u32, options: &str) -> f64 {
    let fio = Fio::run(target, seconds, &format!("size={FILE_BYTES} {FIO_ALWAYS} {options}"));
    let timed = fio.0.count("read.clat_ns.N") + fio.0.count("write.clat_ns.N");
    assert!(timed > 0, "fio recorded no latency");
    fio.iops()
}

/// It prints a line such as `IOPS=1.05M, BW=...` after each second but the last.
fn t_io_uring_iops(file: &str) -> f64 {
    std::fs::read(file).unwrap();
    let mut command = std::process::Command::new(std::env::var("T_IO_URING").unwrap());
    let output =
        command.args(["-p0", "-O0", "-d32", "-s32", "-c32", "-r2", file]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let figure = text.split("IOPS=").nth(1).and_then(|rest| rest.split([',', '\n']).next());
    figure.unwrap().replace('K', "e3").replace('M', "e6").parse().unwrap()
}

fn against_peer((options, peer, least_ratio): &Row) -> Vec<String> {
    let dir = Dir::temporary();
    let file = data_file(&dir);
    if matches!(peer, Peer::TIoUring) && std::env::var_os("T_IO_URING").is_none() {
        return vec!["set T_IO_URING".to_owned()];
    }
    let theirs = || match peer {
        Peer::TIoUring => t_io_uring_iops(&file),
        Peer::Fio(options) => {
            std::fs::read(&file).unwrap();
            fio_iops(&file, 1, options)
        }
        Peer::Floor(bare_loop) => bare_loop(&file),
        Peer::Iotoll(options) => iotoll_iops(&file, 1, options),
    };
    let (ratio, cells) = compare(pairs(|| iotoll_iops(&file, 1, options), theirs).into_iter(), 1e3);
    [cells, vec![format!("{least_ratio:.2}"), verdict(ratio >= *least_ratio)]].concat()
}

/// iotoll's options, and fio's.
fn direct_options(engine: &str, batch: u32) -> (String, String) {
    let fio_engine = if engine == "aio" { "libaio" } else { "io_uring fixedbufs registerfiles" };
    let theirs = format!(
        "rw=randread direct=1 ioengine={fio_engine} iodepth=32 iodepth_batch_complete_max=32 iodepth_batch_submit={batch}"
    );
    (format!("--pattern uniform --depth 32 --engine {engine}"), theirs)
}

/// The IOPS, and the CPU ns per I/O.
type RateAndCost = (f64, f64);

fn rate_and_cost(pairs: &[(RateAndCost, RateAndCost)], least_rate_ratio: f64) -> Vec<String> {
    let (rate_ratio, rates) = compare(pairs.iter().map(|(ours, theirs)| (ours.0, theirs.0)), 1e3);
    let (cost_ratio, costs) = compare(pairs.iter().map(|(ours, theirs)| (ours.1, theirs.1)), 1.0);
    [rates, costs, vec![verdict(rate_ratio >= least_rate_ratio && cost_ratio <= 0.9)]].concat()
}

fn on_loop_device(&(engine, batch): &(&str, u32)) -> Vec<String> {
    let dir = Dir::temporary();
    let device = LoopDevice::on(&data_file(&dir), LoopOptions::default());
    let (ours, theirs) = direct_options(engine, batch);
    let pairs = pairs(
        || watched(&device, || iotoll_iops(device.path(), 1, &ours)),
        || watched(&device, || fio_iops(device.path(), 1, &theirs)),
    );
    rate_and_cost(&pairs, 1.1)
}

/// The disk's counters would include other work, so the IOPS are each program's own.
fn on_file(&batch: &u32) -> Vec<String> {
    let dir = Dir::temporary();
    let (file, (ours, theirs)) = (data_file(&dir), direct_options("uring", batch));
    let metered = |load: &(dyn Fn() -> f64 + Sync)| {
        scope(|scope| {
            let load = scope.spawn(load);
            sleep(Duration::from_millis(400));
            let (cores, iops) = (cpuacct_cores(Duration::from_millis(550)), load.join().unwrap());
            (iops, cores * 1e9 / iops)
        })
    };
    let pairs = pairs(
        || metered(&|| iotoll_iops(&file, 1, &ours)),
        || metered(&|| fio_iops(&file, 1, &theirs)),
    );
    rate_and_cost(&pairs, 1.0)
}

/// The IOPS and the whole machine's CPU ns per I/O, by the kernel's counters, well inside a load of 1 s.
fn watched(device: &LoopDevice, load: impl FnOnce() -> f64 + Send) -> RateAndCost {
    std::fs::read(device.backing()).unwrap();
    let ios_before = device.counters().read_ios;
    scope(|scope| {
        scope.spawn(load);
        crate::support::wait_until("the load runs", || {
            device.counters().read_ios > ios_before + 2_000
        });
        sleep(Duration::from_millis(50));
        let start = Instant::now();
        let (cores, counted) = device.counting(|| cpuacct_cores(Duration::from_millis(600)));
        let iops = (counted.read_ios + counted.read_merges) as f64 / start.elapsed().as_secs_f64();
        (iops, cores * 1e9 / iops)
    })
}
