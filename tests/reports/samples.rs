//! Records to render: real ones, and ones made up so that their figures are known.

use std::fs;

use serde_json::{Value, json};

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::run::{Iotoll, iotoll};

/// Each would run, load or break something in one format or another, if it were not kept as text.
pub const HOSTILE: [&str; 8] = [
    "`touch pwned`",
    "'; system 'touch pwned",
    "\\\"\nsystem(\"touch pwned\")\n",
    "@ARG0 %s%n a_b^c {/x} \\",
    "</text><img src=//x>&#x1;",
    "</script><script>throw 1",
    "=1+1 ]]> <!-- $x # ;",
    "\x1b]0;x\x07\0\u{ffff}磁盘",
];

/// Two trials of one second, at `iops` and 2% either side, that used a quarter of a core.
pub fn case(label: &str, variant: Value, block_bytes: u64, iops: u64) -> Value {
    let trial = |round: u64, ios: u64| {
        let (bytes, ns) = (ios * block_bytes, 1_000_000_000 / ios);
        let buckets = [[ns / 2, ios / 2], [ns, ios / 2 - 2], [ns * 9, 2]];
        let read = json!({
            "ios": ios, "bytes": bytes,
            "latency": {"sum_ns": ns * ios, "max_ns": ns * 9, "buckets": buckets},
            "series": {"interval_seconds": 0.25, "ios": vec![ios / 4; 4], "bytes": vec![bytes / 4; 4]},
        });
        let own = json!({"user_ns": 50_000_000, "system_ns": 200_000_000});
        json!({
            "round": round, "role": "measure", "start_seconds": round * 2, "wall_seconds": 1.0,
            "ios": ios, "bytes": bytes,
            "hosts": [{
                "cpu": {"seconds": 1.0, "own": own, "all_tasks_visible": true, "tasks": []},
                "workloads": [{"read": read, "transfer_seconds": 1.0}],
            }],
        })
    };
    json!({
        "label": label, "variant": variant, "status": "done",
        "workloads": [{
            "target": {"path": "/mnt/data", "kind": "directory"}, "op": "read", "pattern": "random",
            "block_bytes": block_bytes, "engine": "sync", "mode": "direct", "depth": 1, "threads": 1,
        }],
        "trials": [trial(1, iops * 98 / 100), trial(2, iops * 102 / 100)],
    })
}

pub fn record(cases: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "format": 1, "tool": {"name": "iotoll", "version": "0.1.0", "optimised": true},
        "host": {"kernel": "6.12.0", "architecture": "x86_64", "cpus": 4, "privileged": true},
        "command": ["iotoll", "run", "/mnt/data", "--destroy", "/mnt/data", "--bs", "4k"],
        "started": "2026-01-01T00:00:00Z", "complete": true, "settings": {"subcommand": "run"},
        "background": [], "cases": cases.into_iter().collect::<Vec<_>>(),
    })
}

/// `direct` at 41.0 MB/s, and `buffered` at 123 MB/s.
pub fn pair() -> Value {
    let modes = [("direct", 10_000), ("buffered", 30_000)];
    record(modes.map(|(mode, iops)| case(mode, json!({"mode": mode}), 4096, iops)))
}

/// Five block sizes for each of eight engines and modes.
pub fn forty() -> Value {
    let engines = ["sync", "aio", "uring", "uring-sqpoll"];
    let lines = engines.into_iter().flat_map(|engine| [(engine, "direct"), (engine, "buffered")]);
    record(lines.zip(4..).flat_map(|((engine, mode), factor)| {
        [1, 4, 16, 64, 256].map(|kib| {
            let variant = json!({"engine": engine, "mode": mode, "bs": format!("{kib}k")});
            case(
                &format!("{engine} {mode} {kib}k"),
                variant,
                kib * 1024,
                factor * 90_000 / (kib + 8),
            )
        })
    }))
}

/// Reads fall from 200 MiB/s to 100 MiB/s half way, writes go at half that, and one sector is bad.
pub fn map(points: u64) -> Value {
    let mapped = |op: &str, slowness: f64| {
        let point = |index: u64| {
            let seconds = slowness * if index < points / 2 { 0.005 } else { 0.01 };
            json!({"offset_bytes": index * 64 * MIB, "length_bytes": MIB, "seconds": seconds})
        };
        let seek =
            |step: u64| json!({"distance_bytes": step * MIB, "seconds": 0.001 * step as f64});
        let mut case = case(op, json!({"op": op}), MIB, 100);
        case["workloads"][0]["op"] = json!(op);
        case["workloads"][0]["size_bytes"] = json!(points * 64 * MIB);
        case["map"] =
            json!({"sector_bytes": 512, "points": (0..points).map(point).collect::<Vec<_>>()});
        if op == "read" {
            case["map"]["bad"] = json!([{"offset_bytes": 70 * MIB, "length_bytes": 512}]);
            case["map"]["seeks"] = (1..9).map(seek).collect();
        }
        case
    };
    let mut record = record([mapped("read", 1.0), mapped("write", 2.0)]);
    record["settings"]["subcommand"] = json!("zones");
    record
}

/// A search with no goal, cut off before any fresh trial. `slow` uses as much CPU as `fast`.
pub fn search() -> Value {
    let mut record = record([("slow", 1000), ("fast", 9000)].map(|(label, iops)| {
        let mut case = case(label, json!({"depth": iops.to_string()}), 4096, iops);
        for trial in case["trials"].as_array_mut().unwrap() {
            trial["role"] = json!("search");
        }
        case
    }));
    record["tuning"] = json!({"candidates": 2, "max_p99_ns": 1e9});
    record
}

/// [`HOSTILE`] text as labels, and wherever else a record takes text from its user or machine.
pub fn hostile() -> Value {
    let mut record = record(HOSTILE.iter().zip(1..).map(|(text, number)| {
        let mut case = case(text, json!({"target": text}), 4096, number * 1000);
        case["workloads"][0]["target"]["path"] = json!(text);
        for trial in case["trials"].as_array_mut().unwrap() {
            trial["hosts"][0]["cpu"]["tasks"] = json!([{"name": text, "cpu_ns": 90_000_000}]);
        }
        case
    }));
    record["settings"]["label"] = json!(HOSTILE.concat());
    record["host"]["cpu_model"] = json!(HOSTILE.concat());
    record["command"] = json!(HOSTILE);
    record["notes"] = json!(HOSTILE);
    record
}

/// Nothing ran: one case was skipped, one failed, and one was never reached.
pub fn barren() -> Value {
    let mut record = record(["skipped", "failed", "partial"].map(|status| {
        json!({"label": status, "status": status, "reason": "no luck", "workloads": [], "trials": []})
    }));
    record["complete"] = json!(false);
    record
}

/// A case that moved nothing, beside two so far apart that the axes are logarithmic.
pub fn with_zeros() -> Value {
    let cases = [("idle", 100), ("slow", 100), ("fast", 1_000_000)];
    let mut record = record(cases.map(|(label, iops)| case(label, json!({}), 4096, iops)));
    record["cases"][0]["trials"] = json!([{
        "round": 1, "role": "measure", "start_seconds": 0, "wall_seconds": 1, "ios": 0, "bytes": 0,
        "hosts": [{"cpu": {"seconds": 1}}],
    }]);
    record
}

/// One of each kind that is made up.
pub fn made_up() -> [Value; 7] {
    [pair(), forty(), map(40), search(), hostile(), barren(), with_zeros()]
}

/// Runs each command that measures, with `options`, and then `check`.
pub fn after_each_command(dir: &Dir, options: &str, mut check: impl FnMut(&str)) {
    dir.file("target", 8 * MIB);
    for line in [
        "run target --mode buffered --trials 1 --time 20ms --warmup 0",
        "run target --mode buffered --bs 4k --rate 100iops,200iops --trials 2 --time 50ms --warmup 0",
        "survey . --size 4m --time 20ms --trials 1 --warmup 0",
        "tune target --mode buffered --budget 2s",
        "zones target --mode buffered --bs 64k --budget 1s",
        "watch -- true",
    ] {
        let (command, rest) = line.split_once(' ').unwrap();
        let outcome =
            iotoll(command).words(options).words(rest).in_directory(dir.path()).spawn().finish();
        // On a loaded machine, so short a search may end with nothing confirmed.
        assert!(
            matches!((outcome.status.code(), command), (Some(0), _) | (Some(4), "tune")),
            "{outcome}"
        );
        check(command);
    }
}

/// `iotoll report` on these records, which are saved in `dir`.
pub fn report(dir: &Dir, records: &[&Value]) -> Iotoll {
    records.iter().enumerate().fold(iotoll("report"), |command, (index, record)| {
        let path = dir.join(&format!("record{index}.json"));
        fs::write(&path, record.to_string()).unwrap();
        command.arg(&path)
    })
}

#[track_caller]
pub fn render(format: &str, records: &[&Value]) -> String {
    report(&Dir::temporary(), records).arg(format).arg("-").exits(0).stdout
}

/// The words of an SVG file, which must be well-formed, one string for each `text` element.
#[track_caller]
pub fn texts_of(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    assert!(document.root_element().has_tag_name("svg"));
    let words = |text: roxmltree::Node| {
        let parts = text.descendants().filter(|node| node.is_text()).filter_map(|node| node.text());
        parts.collect::<String>().trim().to_owned()
    };
    let texts = document.descendants().filter(|node| node.has_tag_name("text")).map(words);
    texts.filter(|text| !text.is_empty()).collect()
}
