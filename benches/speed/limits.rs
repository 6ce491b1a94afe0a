//! Figures that have a limit rather than a peer: memory, start-up, pacing, freshness and growth.

use std::collections::HashSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::{median, table, verdict};
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::iotoll;

/// What is measured, and the most that it may be.
type Limit = (fn() -> f64, f64);

const LIMITS: &[(&str, Limit)] = &[
    (
        "memory-16-tib, MB",
        (|| cost("run --engine null --pattern random --size 16t --trials 3").peak_bytes / 1e6, 8.0),
    ),
    ("memory-long-run, 30 s over 1 s", (long_run_growth, 1.05)),
    ("start-inspect, ms", (|| start_to_exit_ms("inspect"), 10.0)),
    ("start-dry-run, ms", (|| start_to_exit_ms("run --dry-run"), 30.0)),
    ("pace-100, error %", (|| paced(100.0).0, 1.0)),
    ("pace-10k, error %", (|| paced(10e3).0, 1.0)),
    ("pace-1m, error %", (|| paced(1e6).0, 1.0)),
    ("pace-1k, own cores", (|| paced(1e3).1, 0.05)),
    ("data-random, zstd's ratio", (|| compression("random"), 1.001)),
    ("data-2:1, % off", (|| (compression("2:1") / 2.0 - 1.0).abs() * 100.0, 10.0)),
    ("data-repeats, 4k blocks", (repeated_blocks, 0.0)),
];

/// A command, given how many times the usual it is to do.
type Growth = fn(u64) -> Cost;

const BRIEF: &str = "run --engine null --pattern random --time 20ms --warmup 0";

const GROWTH: &[(&str, Growth)] = &[
    ("growth-cases", |times| {
        let sizes: Vec<_> = (1..=8 * times).map(|size| format!("{size}k")).collect();
        cost(&format!("{BRIEF} --trials 3 --bs {}", sizes.join(",")))
    }),
    ("growth-trials", |times| cost(&format!("{BRIEF} --trials {}", 10 * times))),
    ("growth-threads", |times| cost(&format!("{BRIEF} --threads {}", 8 * times))),
    ("growth-map", |times| {
        let device = FuseDevice::sized(1 << 40).rate(200e6).mount();
        cost(&format!("zones {} --budget {}s", device.file(), 6 * times))
    }),
    ("growth-processes, 200", |times| {
        let script = format!("for i in $(seq {}); do sleep 1 & done; wait", 200 * times);
        cost_with_file("watch --json run.json --html run.html -- sh", &script)
    }),
    ("growth-parameters, 50", |times| {
        cost(&format!("compare -r 10 -P n 1 {} n={{n}}", 50 * times))
    }),
    ("growth-record, an hour", |times| {
        let mut record = iotoll("run --engine null --bs 4k --time 3.6s --trials 1").record();
        let trial = |round| {
            let mut trial = record.at("cases.0.trials").as_array().unwrap().last().unwrap().clone();
            trial["round"] = round;
            trial
        };
        record["cases"][0]["trials"] =
            (1..=1000 * times).map(|round| trial(round.into())).collect();
        cost_with_file("report --json run.json --html run.html", &record.to_string())
    }),
    ("growth-trace, a million lines", |times| {
        let reads =
            (0..1_000_000 * times).map(|line| format!("data read {} 4096\n", line % 256 * 4096));
        let trace =
            format!("fio version 2 iolog\ndata add\ndata open\n{}", String::from_iter(reads));
        cost_with_file(
            "fio --name=r --ioengine=null --json run.json --html run.html --read_iolog",
            &trace,
        )
    }),
    ("growth-sections, 100", |times| {
        let sections = (0..100 * times).map(|number| format!("[job{number}]\nsize=64k\n"));
        cost_with_file("fio --json run.json --html run.html", &String::from_iter(sections))
    }),
];

pub fn tables() {
    table("Limits", &["Measured", "At most", "Met"], LIMITS, |(measure, most)| {
        let value = measure();
        vec![format!("{value:.3}"), most.to_string(), verdict(value <= *most)]
    });
    let columns = ["Seconds", "Ten times", "MB", "Ten times", "Met"];
    table("The usual job and ten times it, with JSON and HTML", &columns, GROWTH, |cost| {
        let (usual, tenfold) = (cost(1), cost(10));
        // A timed job's own length is ten times to begin with, so noise gets a tenth more.
        let is_linear = tenfold.seconds <= 11.0 * usual.seconds
            && tenfold.peak_bytes <= 10.0 * usual.peak_bytes;
        let figures =
            [usual.seconds, tenfold.seconds, usual.peak_bytes / 1e6, tenfold.peak_bytes / 1e6];
        [figures.map(|figure| format!("{figure:.1}")).to_vec(), vec![verdict(is_linear)]].concat()
    });
}

pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: f64,
}

pub fn cost(words: &str) -> Cost {
    cost_in(&Dir::temporary(), &format!("{words} --json run.json --html run.html"))
}

/// The last argument is a file that holds the text.
fn cost_with_file(words: &str, text: &str) -> Cost {
    let dir = Dir::temporary();
    fs::write(dir.join("input"), text).unwrap();
    cost_in(&dir, &format!("{words} input"))
}

/// GNU time starts it, since a process inherits the peak of the one that forked it.
fn cost_in(dir: &Dir, words: &str) -> Cost {
    let (peak, start) = (dir.join("peak"), Instant::now());
    let command = iotoll(words).in_directory(dir.path());
    command.under(&["time", "--format", "%M", "--output", &peak]).exits(0);
    let peak_kib: f64 = fs::read_to_string(peak).unwrap().trim().parse().unwrap();
    Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: peak_kib * 1024.0 }
}

fn long_run_growth() -> f64 {
    let [short, long] = [1, 30].map(|seconds| {
        cost(&format!("run --engine null --pattern random --trials 1 --time {seconds}s")).peak_bytes
    });
    long / short
}

fn start_to_exit_ms(words: &str) -> f64 {
    let dir = Dir::temporary();
    let once = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_iotoll"));
        command.args(words.split(' ')).arg(dir.path()).stdout(Stdio::null());
        std::thread::sleep(Duration::from_millis(50));
        let start = Instant::now();
        assert!(command.status().unwrap().success());
        start.elapsed().as_secs_f64() * 1e3
    };
    median((0..21).map(once).collect())
}

/// The error of the rate in percent, and iotoll's own cores.
fn paced(iops: f64) -> (f64, f64) {
    let record =
        iotoll(&format!("run --engine null --bs 4k --trials 3 --rate {iops}iops")).record();
    let summary = record.at("cases.0.summary");
    ((summary.number("iops.mean") / iops - 1.0).abs() * 100.0, summary.number("cpu.own_cores.mean"))
}

/// 1 GiB of data, by two threads.
fn written(dir: &Dir, data: &str) -> String {
    let file = dir.sparse_file("data", 1024 * MIB);
    let command = iotoll("run --op write --bytes 1g --threads 2 --trials 1 --warmup 0 --data");
    command.arg(data).arg(&file).destroy(&file).exits(0);
    file
}

/// By zstd with a window as long as the data.
fn compression(data: &str) -> f64 {
    let dir = Dir::temporary();
    let zstd = Command::new("zstd").args(["--long=30", "--stdout", &written(&dir, data)]).output();
    (1024 * MIB) as f64 / zstd.expect("zstd is needed").stdout.len() as f64
}

fn repeated_blocks() -> f64 {
    let dir = Dir::temporary();
    let data = fs::read(written(&dir, "random")).unwrap();
    (data.len() / 4096 - data.chunks(4096).collect::<HashSet<_>>().len()) as f64
}
