//! `compare` beside hyperfine, on the same commands.

use std::time::Duration;

use serde_json::Value;

use crate::common::{median, table};
use crate::gate::computing;
use crate::support::files::Dir;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::run::iotoll;
use crate::support::{MIB, tool};

#[derive(Clone, Copy)]
enum Load {
    Sleep,
    Compute,
    Copy,
    Fuse,
}

pub fn print_tables() {
    table(
        "One command under each tool in turn; medians of 15 turns of three runs, in ms",
        &["hyperfine's time", "iotoll's time", "Until on disk", "hyperfine's CPU", "iotoll's CPU"],
        &[
            ("hyperfine-sleep", Load::Sleep),
            ("hyperfine-compute", Load::Compute),
            ("hyperfine-copy", Load::Copy),
            ("hyperfine-fuse", Load::Fuse),
        ],
        |&load| figures(load),
    );
    table(
        "Identical commands that slow down by 1% a second; false verdicts in ten comparisons",
        &["hyperfine", "iotoll"],
        &[("hyperfine-drift", ())],
        |()| false_verdicts(),
    );
}

fn by_hyperfine(runs: &str, arguments: &[&str]) -> Value {
    let dir = Dir::temporary();
    let json = dir.join("results.json");
    tool(
        "hyperfine",
        &[&["--style", "none", "--runs", runs, "--export-json", &json], arguments].concat(),
    );
    serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap()
}

fn by_iotoll(runs: &str, arguments: &[&str]) -> Value {
    arguments
        .iter()
        .fold(iotoll("compare --runs").arg(runs), |command, word| command.arg(word))
        .record()
}

fn figures(load: Load) -> Vec<String> {
    let dir = Dir::temporary();
    let daemon = matches!(load, Load::Fuse)
        .then(|| BurningDaemon::start("burning-fuse", Duration::from_micros(200)));
    let copy = dir.join("copy");
    let command = match (load, &daemon) {
        (Load::Sleep, _) => "sleep 0.05".to_owned(),
        (Load::Copy, _) => format!("cp {} {copy}", dir.file("data", 128 * MIB)),
        (_, Some(daemon)) => {
            format!("dd if={} of=/dev/null bs=64k count=512 status=none", daemon.file())
        }
        _ => computing(1.0),
    };
    let arguments = ["--warmup", "1", "--prepare", &format!("rm -f {copy}"), &command];
    let measure = |_| {
        let (theirs, ours) = (by_hyperfine("3", &arguments), by_iotoll("3", &arguments));
        let (theirs, ours) = (theirs.at("results.0"), ours.at("cases.0.summary"));
        [
            theirs.number("mean"),
            ours.number("seconds_per_run.mean"),
            ours.number("seconds_until_on_disk.mean"),
            theirs.number("user") + theirs.number("system"),
            ours.number("cpu.seconds_per_run.mean"),
        ]
    };
    let all: Vec<_> = (0..15).map(measure).collect();
    (0..5)
        .map(|column| format!("{:.1}", 1e3 * median(all.iter().map(|row| row[column]).collect())))
        .collect()
}

/// hyperfine gives a ratio and its standard deviation, and is taken to have found a difference if 1 lies outside.
fn false_verdicts() -> Vec<String> {
    let drifting = || {
        let start = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
        format!("sleep $((200000 + 2 * ($(date +%s%3N) - {start})))e-6")
    };
    let theirs = (0..10).filter(|_| {
        let command = drifting();
        let results = by_hyperfine("10", &[&command, &command]);
        let [a, b] = [0, 1].map(|index| {
            ["mean", "stddev"].map(|field| results.number(&format!("results.{index}.{field}")))
        });
        let ratio = b[0] / a[0];
        (ratio - 1.0).abs() > ratio * (a[1] / a[0]).hypot(b[1] / b[0])
    });
    let ours = (0..10).filter(|_| {
        let command = drifting();
        let record = by_iotoll("10", &[&command, &command]);
        record.number("comparisons.0.ratio.low") > 1.0
            || record.number("comparisons.0.ratio.high") < 1.0
    });
    vec![theirs.count().to_string(), ours.count().to_string()]
}
