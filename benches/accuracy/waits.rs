//! Whether `--why` finds the planted cause of slow calls, and what it costs a program.

use std::time::Duration;

use serde_json::Value;

use crate::common::{median, table};
use crate::runs::Runs;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;
use crate::support::tool;
use crate::support::waits::Planted;

const ROWS: [(&str, Planted); 8] = [
    ("waits-ext4", Planted::WriterOnExt4),
    ("waits-xfs", Planted::WriterOnXfs),
    ("waits-btrfs", Planted::WriterOnBtrfs),
    ("waits-reader", Planted::ReaderOnDisk),
    ("waits-limit", Planted::IoLimit),
    ("waits-cpu", Planted::CpuHog),
    ("waits-daemon", Planted::BusyDaemon),
    ("waits-flushes", Planted::SlowFlushes),
];

#[derive(Debug)]
struct Run {
    /// Whether the planted wait and its culprit came first, in the slowest hundredth of the calls.
    is_first: bool,
    /// Whether anyone else was blamed for a wait for storage, or named in the opening.
    blames_other: bool,
    /// Whether the unrelated writer was listed for a wait for a CPU.
    lists_bystander: bool,
    /// iotoll's median and p99, over fio's.
    ratios: [f64; 2],
}

pub fn print_tables() {
    table(
        "A planted cause of slow calls, beside a busier writer on another device",
        &[
            "Cause first",
            "Another blamed",
            "Writer listed under cpu",
            "Median over fio's",
            "p99 over fio's",
        ],
        &ROWS,
        |&planted| {
            let runs = Runs::of_iotoll(&format!("{planted:?}"), || run(planted));
            vec![
                runs.tally(|run| run.is_first),
                runs.tally(|run| run.blames_other),
                runs.tally(|run| run.lists_bystander),
                runs.span(|run| run.ratios[0]),
                runs.span(|run| run.ratios[1]),
            ]
        },
    );
    table(
        "Commits a second, alone and under --why",
        &["Alone", "Share kept", "its median"],
        &[("waits-cost", ())],
        |()| {
            let runs = Runs::of_iotoll("commits", commit_rates);
            let kept = |[alone, traced]: &[f64; 2]| traced / alone;
            vec![
                runs.span(|run| run[0]),
                runs.span(kept),
                format!("{:.3}", median(runs.values(kept))),
            ]
        },
    );
}

fn run(planted: Planted) -> Run {
    let seen = planted.run(Duration::from_secs(2));
    let opening = seen.report.split("\n\n").next().unwrap();
    eprintln!("{opening}");
    let first = seen.call.at("slowest_waits.0");
    let cause = first["caused_by"][0]["pid"].as_u64().map(|pid| pid as u32);
    let is_culprit = |pid: &u32| Some(*pid) == seen.culprit;
    let named = opening.split("(pid").skip(1);
    let named = named.map(|rest| rest.split(')').next().unwrap().trim().parse().unwrap());
    let ratio = |(ours, theirs): (&str, &str)| {
        seen.call.number(ours) / seen.own_latency_ns["percentile"][theirs].as_f64().unwrap()
    };
    Run {
        is_first: planted.waits().contains(&first.text("name")) && cause == seen.culprit,
        blames_other: !named.chain(seen.blamed(|name| name != "cpu")).all(|pid| is_culprit(&pid)),
        lists_bystander: seen.blamed(|name| name == "cpu").contains(&seen.bystander),
        ratios: [("latency_ns.p50", "50.000000"), ("latency_ns.p99", "99.000000")].map(ratio),
    }
}

fn commit_rates() -> [f64; 2] {
    let dir = Dir::temporary();
    let job = format!(
        "--name=job --filename={} --rw=write --fdatasync=1 --time_based --runtime=1 --output-format=json",
        dir.file("log", 4 << 20)
    );
    let alone = serde_json::from_str(&tool("fio", &Vec::from_iter(job.split(' ')))).unwrap();
    let traced = iotoll("watch --why --no-sync -- fio").words(&job).exits(0).json();
    [alone, traced].map(|report: Value| report.number("jobs.0.write.iops"))
}
