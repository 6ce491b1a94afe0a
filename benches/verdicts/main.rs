//! How far the verdicts can be trusted: `cargo bench --bench verdicts -- [ROW...]`.
//!
//! `diff` reads a file beside the build's output. The others need root and FUSE, and some hyperfine.

#[path = "../common/mod.rs"]
pub mod common;
#[path = "../../tests/support/mod.rs"]
pub mod support;

mod gate;
mod hyperfine;

use std::fs;
use std::time::{Duration, Instant};

use common::{span, verdict, wanted};
use serde_json::Value;
use support::MIB;
use support::files::Dir;
use support::fuse::FuseDevice;
use support::json::Fields;
use support::run::iotoll;

const RECORDS: usize = 12;
const WORKLOAD: &str = "--pattern random --bs 4k --depth 32 --time 500ms --warmup 500ms";
const GRID: &str = "--pattern random --mode direct --engine sync,aio,uring --bs 4k,16k,64k \
                    --depth 1,2,4,8,16,32 --threads 1,2,4,8";

fn main() {
    if wanted("diff") {
        false_regressions();
    }
    if wanted("tune") {
        tune_against_a_grid();
    }
    gate::print_table();
    hyperfine::print_tables();
}

fn false_regressions() {
    let dir = Dir::temporary();
    let file = dir.file("data", 256 * MIB);
    let folders: Vec<_> = (0..RECORDS / 3).map(|number| dir.join(&number.to_string())).collect();
    let (mut records, mut kiops) = (Vec::new(), Vec::new());
    for number in 0..RECORDS {
        // Neighbours in time share a folder, as they would in use, so drift falls between folders.
        let folder = &folders[number / 3];
        let (record, path) =
            (iotoll("run").arg(&file).words(WORKLOAD).record(), format!("{folder}/{number}.json"));
        fs::create_dir_all(folder).unwrap();
        fs::write(&path, record.to_string()).unwrap();
        kiops.push(record.number("cases.0.summary.iops.mean") / 1e3);
        records.push(path);
    }
    println!("\n`diff --fail-on 10%` on {RECORDS} records of `run FILE {WORKLOAD}`");
    println!("({} thousand IOPS):\n", span(&kiops, 1));
    println!("| Each side | Ordered pairs | Passed | Unsure | Failed | Under 5% |");
    println!("|---|---|---|---|---|---|");
    for (name, sides) in [("one record", &records), ("a folder of three", &folders)] {
        let pairs = sides.iter().flat_map(|old| sides.iter().map(move |new| (old, new)));
        let gates = pairs.filter(|(old, new)| old != new).map(|(old, new)| {
            let diff = iotoll("diff --fail-on 10% --json -").arg(old).arg(new);
            diff.spawn().finish().json().text("gate").to_owned()
        });
        let gates: Vec<_> = gates.collect();
        let [passed, unsure, failed] = ["pass", "unsure", "fail"]
            .map(|word| gates.iter().filter(|gate| *gate == word).count());
        let (pairs, met) = (gates.len(), verdict(failed * 20 < gates.len()));
        println!("| {name} | {pairs} | {passed} | {unsure} | {failed} | {met} |");
    }
}

fn tune_against_a_grid() {
    let device = FuseDevice::sized(1024 * MIB).latency(Duration::from_millis(4)).served_at_once(8);
    let device = device.mount();
    let timed = |command: &str, options: &str| {
        let began = Instant::now();
        let record = iotoll(command).arg(device.file()).words(GRID).words(options).record();
        (record, began.elapsed().as_secs_f64())
    };
    let (grid, grid_seconds) = timed("run", "--time 200ms --trials 2 --warmup 0");
    let (tuned, tune_seconds) = timed("tune", "--budget 15s");

    let rate = |case: &Value| case.number("summary.bytes_per_second.mean");
    let settings = |case: &Value| {
        let setting = |name| case.at("workloads.0").at(name).to_string().replace('"', "");
        ["engine", "block_bytes", "depth", "threads"].map(setting)
    };
    let ran: Vec<_> = grid.list("cases").iter().filter(|case| case["status"] == "done").collect();
    let fastest = ran.iter().max_by(|a, b| rate(a).total_cmp(&rate(b))).unwrap();
    let cores = |case: &Value| case.number("summary.cpu.cores.mean");
    let near_top = ran.iter().filter(|case| rate(case) >= 0.95 * rate(fastest));
    let knee = near_top.min_by(|a, b| cores(a).total_cmp(&cores(b))).unwrap();
    let winner = &tuned.list("cases")[tuned.count("tuning.best") as usize];
    // The grid's own figures judge both, so that tune cannot flatter itself.
    let chosen = ran.iter().find(|case| settings(case) == settings(winner)).unwrap();

    println!("\n`tune` against every combination of `{GRID}`,");
    println!("on a FUSE device that serves 8 requests at once in 4 ms each:\n");
    println!("| | Tried | Seconds | Engine | Block bytes | Depth | Threads | MB/s | Cores |");
    println!("|---|---|---|---|---|---|---|---|---|");
    for (name, tried, seconds, case) in [
        ("the grid's fastest", ran.len(), grid_seconds, fastest),
        ("the grid's knee", ran.len(), grid_seconds, knee),
        ("tune's knee, in the grid", tuned.list("tuning.points").len(), tune_seconds, chosen),
    ] {
        let (settings, cores) = (settings(case).join(" | "), cores(case));
        let megabytes = rate(case) / 1e6;
        println!("| {name} | {tried} | {seconds:.1} | {settings} | {megabytes:.1} | {cores:.3} |");
    }
    let (speed, time) = (rate(chosen) / rate(fastest), tune_seconds / grid_seconds);
    println!(
        "\ntune has {:.1}% of the best speed (within 10%: {}) in {:.1}% of the time (under a \
         quarter: {}).",
        speed * 100.0,
        verdict(speed >= 0.9),
        time * 100.0,
        verdict(time < 0.25)
    );
}
