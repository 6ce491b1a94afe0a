//! Whether `--why` knows the kernel's functions, agrees with perf and strace, and costs little.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::{median, table, verdict};
use crate::company::Company;
use crate::support::block::LoopDevice;
use crate::support::files::Dir;
use crate::support::fuse::{BurningDaemon, FuseDevice};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll};
use crate::support::{MIB, tool};

const ENGINES: [&str; 4] = ["sync", "mmap", "aio", "uring"];

pub fn print_tables() {
    let targets = ["ext4", "xfs", "btrfs", "tmpfs", "fuse", "loop"]
        .map(|kind| (format!("why-other-{kind}"), kind));
    table(
        "The largest share of `other` over reads and writes, direct and buffered",
        &ENGINES,
        &targets.each_ref().map(|(row, kind)| (row.as_str(), *kind)),
        |kind| unknown_shares(kind),
    );
    table(
        "Shares of activities; the largest gap in points, and the rate while sampled",
        &["Largest activities", "To perf", "Beside neighbours", "Rate over usual"],
        &[
            ("why-cached", "--mode cached --bs 1m"),
            ("why-direct", "--mode direct --bs 1m"),
            ("why-random", "--mode direct --pattern random --engine uring --depth 32"),
        ],
        |options| agreement(options),
    );
    table(
        "A FUSE daemon that burns 500 µs",
        &["Share of `user`", "Over 70%"],
        &[("why-daemon", ())],
        |()| {
            let daemon = BurningDaemon::start("burning-fuse", Duration::from_micros(500));
            let share =
                run(daemon.file(), "--bs 4k --why").record().at("cases.0").activity_share("user");
            vec![percent(share), verdict(share > 0.7)]
        },
    );
    table(
        "Time that tracing adds to each call of a dd, in µs",
        &["iotoll", "strace", "iotoll over strace", "Same counts"],
        &[("why-calls", ())],
        |()| tracing_cost(),
    );
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn run(target: &str, options: &str) -> Iotoll {
    iotoll("run --size 64m --time 1s --trials 3 --warmup 200ms").arg(target).words(options)
}

fn unknown_shares(kind: &str) -> Vec<String> {
    let fuse = (kind == "fuse")
        .then(|| FuseDevice::sized(1024 * MIB).scratch_files().page_cached().mount());
    let device = (kind == "loop").then(|| LoopDevice::settled(64 * MIB));
    let mount = match kind {
        "ext4" => Some(Mount::ext4(320 * MIB)),
        "xfs" => Some(Mount::xfs()),
        "btrfs" => Some(Mount::btrfs("defaults")),
        "tmpfs" => Some(Mount::tmpfs(320 * MIB)),
        _ => None,
    };
    let directory = mount.as_ref().map(Mount::path).or(fuse.as_ref().map(FuseDevice::directory));
    let target = directory.or(device.as_ref().map(LoopDevice::path)).unwrap();
    let options = "--why --op write,read --mode direct,buffered --bs 64k --size 32m --time 300ms --trials 1 --warmup 0";
    let command = iotoll("run").arg(target).words(options).arg("--engine").arg(&ENGINES.join(","));
    let record = if device.is_some() { command.destroy(target) } else { command }.record();
    let largest = |engine: &str| {
        let ran = record.list("cases").iter().filter(|case| case["status"] == "done");
        let shares = ran
            .filter(|case| case["workloads"][0]["engine"] == engine)
            .map(|case| case.activity_share("other"));
        percent(shares.fold(0.0, f64::max))
    };
    ENGINES.map(largest).into()
}

fn shares(record: &Value) -> BTreeMap<String, f64> {
    let case = record.at("cases.0");
    let names = case.list("summary.cpu.activities").iter().map(|activity| activity.text("name"));
    names.map(|name| (name.to_owned(), case.activity_share(name))).collect()
}

fn largest_gap(a: &Value, b: &Value) -> String {
    let [a, b] = [a, b].map(shares);
    let gap = |name| (a.get(name).unwrap_or(&0.0) - b.get(name).unwrap_or(&0.0)).abs();
    format!("{:.1}", 100.0 * a.keys().chain(b.keys()).map(gap).fold(0.0, f64::max))
}

fn agreement(options: &str) -> Vec<String> {
    let dir = Dir::temporary();
    let command = run(&dir.file("data", 64 * MIB), options);
    let records: Vec<_> = (0..6).map(|_| command.clone().arg("--why").record()).collect();
    let by_perf = sampled_by_perf(command.clone(), &dir);
    let neighbours = Company::BURST.start();
    let beside = command.arg("--why").record();
    drop(neighbours);

    let rate = |role: &str| {
        let trials = records.iter().flat_map(|record| record.list("cases.0.trials"));
        let trials = trials.filter(|trial| trial["role"] == role);
        median(trials.map(|trial| trial.number("bytes") / trial.number("wall_seconds")).collect())
    };
    let (record, case) = (&records[2], records[2].at("cases.0"));
    let largest =
        case.list("summary.cpu.activities").iter().take(3).map(|activity| activity.text("name"));
    let largest: Vec<_> =
        largest.map(|name| format!("{name} {}", percent(case.activity_share(name)))).collect();
    vec![
        largest.join(", "),
        largest_gap(record, &by_perf),
        largest_gap(record, &beside),
        format!("{:.3}", rate("profile") / rate("measure")),
    ]
}

/// A record whose only samples are those that perf took of the workers, of the kernel's threads and
/// of interrupts on idle CPUs, each with the same weight. iotoll only names their activities.
fn sampled_by_perf(command: Iotoll, dir: &Dir) -> Value {
    let data = dir.join("perf.data");
    let perf =
        ["perf", "record", "-q", "-a", "-g", "-e", "cpu-clock", "-c", "700001", "-o", &data, "--"];
    let mut record = command.under(&perf).record();
    let script = tool("perf", &["script", "-i", &data, "-F", "comm,pid,tid,ip,sym"]);
    let (mut functions, mut stacks) = (Vec::new(), Vec::new());
    for sample in script.split("\n\n") {
        let (task, frames) = sample.trim().split_once('\n').unwrap_or((sample, ""));
        let frames =
            frames.lines().filter_map(|line| line.trim().strip_prefix("ffff")?.split_once(' '));
        let frames: Vec<_> = frames.map(|(_, name)| name).rev().collect();
        let (name, ids) = task.trim().rsplit_once(' ').unwrap();
        let is_worker =
            name.starts_with("iotoll") && ids.split('/').collect::<BTreeSet<_>>().len() == 2;
        let is_shared = ["kworker", "ksoftirqd"].iter().any(|thread| name.starts_with(thread));
        let is_interrupt = name.starts_with("swapper") && frames.contains(&"handle_softirqs");
        if is_worker || is_shared || is_interrupt {
            stacks.push(json!([
                0,
                Vec::from_iter(functions.len()..functions.len() + frames.len()),
                1
            ]));
            functions.extend(frames);
        }
    }
    for trial in record["cases"][0]["trials"].as_array_mut().unwrap() {
        trial["hosts"][0]["cpu"] = json!({"seconds": 1.0, "own": {"system_ns": 1000}, "tasks": [], "all_tasks_visible": true});
    }
    record["background"] = json!([]);
    record["cases"][0]["profiles"] =
        json!([{"functions": functions, "tasks": [{"kind": "own", "stacks": stacks}]}]);
    std::fs::write(dir.join("perf.json"), record.to_string()).unwrap();
    iotoll("report").arg(&dir.join("perf.json")).record()
}

fn tracing_cost() -> Vec<String> {
    const BLOCKS: u64 = 100_000;
    let dir = Dir::temporary();
    let (json, counts) = (dir.join("record.json"), dir.join("counts"));
    let dd = format!("dd if=/dev/zero of=/dev/null bs=4k count={BLOCKS} status=none");
    let watched = |options: &str| -> Value {
        iotoll("watch --no-sync --json").arg(&json).words(options).arg("--").words(&dd).exits(0);
        serde_json::from_slice(&std::fs::read(&json).unwrap()).unwrap()
    };
    let seconds = |options| {
        median((0..3).map(|_| watched(options).number("cases.0.summary.wall_seconds")).collect())
    };
    let (plain, traced) = (seconds(""), seconds("--why"));
    let began = Instant::now();
    tool(
        "strace",
        &["-f", "-c", "-U", "name,calls", "-o", &counts]
            .into_iter()
            .chain(dd.split(' '))
            .collect::<Vec<_>>(),
    );
    let by_strace = began.elapsed().as_secs_f64();

    let counts = std::fs::read_to_string(counts).unwrap();
    let is_counted_alike = |call: &Value| {
        let row = [call.text("name").to_owned(), call["count"].to_string()];
        counts.lines().any(|line| line.split_whitespace().eq(&row))
    };
    let are_alike = watched("--why").list("cases.0.summary.calls").iter().all(is_counted_alike);
    let [ours, theirs] =
        [traced, by_strace].map(|seconds| (seconds - plain) * 1e6 / (2 * BLOCKS) as f64);
    vec![
        format!("{ours:.2}"),
        format!("{theirs:.1}"),
        format!("{:.3}", ours / theirs),
        verdict(are_alike),
    ]
}
