//! The record, the other output files, and `report`.

mod backups;
mod lists;
mod privacy;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/run.json");
const FORMATS: [&str; 2] = ["--json", "--csv"];

/// Runs a small comparison, and returns the path of its record and the report that it printed.
fn saved_run(dir: &Dir) -> (String, String) {
    let path = dir.join("record.json");
    let report = run_on(dir.path(), "--size 4m --bs 4k,64k --json").arg(&path).exits(0).stdout;
    (path, report)
}

fn edit(path: &str, change: impl FnOnce(&mut Value)) {
    let mut record = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    change(&mut record);
    fs::write(path, record.to_string()).unwrap();
}

#[test]
fn the_record_has_the_documented_shape() {
    let dir = Dir::temporary();
    let record = run_on(dir.path(), "--size 4m --bs 4k,64k --trials 3").record();
    assert_eq!((record.count("format"), &record["complete"]), (2, &json!(true)));
    for field in
        ["tool", "host", "command", "started", "settings", "background.0", "findings", "notes"]
    {
        assert!(!record.at(field).is_null(), "{field}");
    }
    let case = record.at("cases.0");
    assert!(!case.text("label").is_empty() && !case.at("summary.cpu.method").is_null());
    for field in
        ["target.path", "target.kind", "op", "pattern", "engine", "mode", "depth", "threads"]
    {
        assert!(!case.at("workloads.0").at(field).is_null(), "{field}");
    }
    for trial in case.list("trials") {
        assert_eq!(trial.count("bytes"), trial.count("ios") * 4096);
        assert!(trial.number("start_seconds") >= 0.0 && trial.number("wall_seconds") >= 0.099);
        assert_eq!(trial.list("hosts").len(), 1);
    }
    let summary = case.at("summary");
    // Other tests' I/O can hide the toll.
    let toll = ["cpu.cores", "cpu.ns_per_io", "cpu.seconds_per_gib"].into_iter();
    let toll = toll.filter(|_| case.left_out("cpu").is_none());
    for field in ["iops", "bytes_per_second", "cpu.own_cores"].into_iter().chain(toll) {
        let bounds = ["low", "mean", "high"].map(|bound| summary.at(field).number(bound));
        assert!(bounds.is_sorted() && bounds[0] < bounds[2], "{field}: {bounds:?}");
    }
    for field in ["user_seconds", "system_seconds", "payload_cores.mean"] {
        assert!(summary.at("cpu").number(field) >= 0.0, "{field}");
    }
    let latencies =
        ["p50", "p90", "p99", "p999", "max"].map(|rank| summary.at("latency_ns").number(rank));
    assert!(latencies.is_sorted() && latencies[0] > 0.0, "{latencies:?}");
    assert!(summary.number("latency_ns.mean") <= latencies[4]);
    for absent in ["write", "flush", "latency_from_due_ns"] {
        assert!(summary[absent].is_null(), "{absent} was not measured");
    }
}

#[test]
fn one_trial_gives_no_interval() {
    let record = iotoll("run --engine null --trials 1").quick().record();
    let iops = record.at("cases.0.summary.iops");
    let trial = record.at("cases.0.trials.0");
    assert!(iops.at("low").is_null() && iops.at("high").is_null(), "{iops}");
    assert!(
        (iops.number("mean") * trial.number("wall_seconds") / trial.number("ios") - 1.0).abs()
            < 1e-6
    );
}

#[test]
fn a_record_holds_neither_the_home_directory_nor_the_environment() {
    let home = Dir::temporary();
    let file = home.file("data", MIB);
    let record =
        run_on(&file, "").env("HOME", home.path()).env("PRIVATE", "not-for-the-record").record();
    assert_eq!(record.text("cases.0.workloads.0.target.path"), "~/data");
    for private in [home.path(), "not-for-the-record"] {
        assert!(!record.to_string().contains(private), "{private}");
    }
}

#[test]
fn report_prints_what_the_run_printed_from_the_raw_counters_alone() {
    let dir = Dir::temporary();
    let (path, printed) = saved_run(&dir);
    assert!(printed.lines().count() > 3, "{printed}");
    assert_eq!(iotoll("report").arg(&path).exits(0).stdout, printed);
    edit(&path, |record| {
        record["cases"][0]["summary"]["iops"]["mean"] = json!(1.0);
        record["comparisons"] = json!([]);
        record["from_the_future"] = json!({"unknown": true});
        record["cases"][0]["trials"][0]["also_unknown"] = json!(1);
        record["findings"] =
            json!([{"code": "new", "cases": [0], "evidence": {}, "message": "", "advice": ""}]);
    });
    assert_eq!(iotoll("report").arg(&path).exits(0).stdout, printed);
}

#[test]
fn report_turns_down_what_is_not_a_record() {
    let dir = Dir::temporary();
    let (path, _) = saved_run(&dir);
    let whole = fs::read_to_string(&path).unwrap();
    edit(&path, |record| record["format"] = json!(99));
    iotoll("report").arg(&path).exits(2).complains("99");
    for text in ["", "{}", "[1]", "not JSON", &whole[..whole.len() / 2]] {
        fs::write(&path, text).unwrap();
        iotoll("report").arg(&path).exits(2).complains("record.json");
    }
    iotoll("report").arg(&dir.join("missing")).exits(2).complains("missing");
}

#[test]
fn the_long_format_shows_wall_user_and_system_time() {
    let outcome = iotoll("run --engine null --long").quick().exits(0);
    outcome.prints("wall").prints("user").prints("system").prints("%");
}

#[test]
fn csv_has_a_header_and_a_line_for_each_case() {
    let text = iotoll("run --engine null --bs 4k,8k,16k --csv -").quick().exits(0).stdout;
    let mut table = csv::Reader::from_reader(text.as_bytes());
    assert!(table.headers().unwrap().iter().any(|column| column.contains("iops")), "{text}");
    assert_eq!(table.records().map(Result::unwrap).count(), 3);
}

#[test]
fn standard_output_takes_only_one_document() {
    iotoll("run --engine null --json - --csv -").quick().exits(2);
}

#[test]
fn an_unusable_output_path_is_found_before_measuring() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    for format in FORMATS {
        for path in [&dir.join("missing/out")[..], dir.path(), &dir.join("file/out")] {
            let command = run_on(&file, "--op write").destroy(&file).arg(format).arg(path);
            assert_untouched(&file, || command.exits(2)).complains(path);
        }
    }
}

#[test]
fn an_output_may_not_be_a_target_under_any_name() {
    let dir = Dir::temporary();
    let (file, soft, hard) = (dir.file("file", MIB), dir.join("soft"), dir.join("hard"));
    symlink(&file, &soft).unwrap();
    fs::hard_link(&file, &hard).unwrap();
    for format in FORMATS {
        for alias in [&file, &soft, &hard] {
            assert_untouched(alias, || run_on(&file, "").arg(format).arg(alias).exits(3));
        }
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn an_output_may_not_be_a_block_device() {
    let device = LoopDevice::filled(MIB);
    // A node of our own, since a faulty program might replace it with a file.
    let nodes = Mount::tmpfs(MIB);
    let node = nodes.dir().join("node");
    device.add_node(&node);
    let command = iotoll("run --engine null").quick().arg("--json").arg(&node);
    let outcome = assert_untouched(&node, || command.spawn().finish());
    assert!(matches!(outcome.status.code(), Some(2 | 3)), "{outcome}");
}

#[test]
fn an_output_is_replaced_whole_or_not_at_all() {
    let (dir, elsewhere) = (Dir::temporary(), Dir::temporary());
    let (path, old_contents) = (dir.file("out.json", 100), elsewhere.join("old"));
    let target = elsewhere.sparse_file("target", MIB);
    assert_untouched(&path, || {
        let mut running = run_on(&target, "--op write --time 60s")
            .destroy(&target)
            .arg("--json")
            .arg(&path)
            .spawn();
        running.wait_until("it measures", || fs::read(&target).unwrap()[..512] != [0; 512]);
    });
    assert_eq!(names_in(dir.path()), ["out.json"]);

    // Written in place, the new record would show through this second name too.
    fs::copy(RECORD, &path).unwrap();
    fs::hard_link(&path, &old_contents).unwrap();
    assert_untouched(&old_contents, || {
        iotoll("run --engine null --json").arg(&path).quick().exits(0)
    });
    iotoll("report").arg(&path).exits(0);
    assert_eq!(names_in(dir.path()), ["out.json", "out.json.~1~"]);
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let reader_leaves = ["sh", "-c", "\"$0\" \"$@\" | true"];
    for format in ["", "--json -"] {
        assert_eq!(
            iotoll("run --engine null").words(format).quick().under(&reader_leaves).exits(0).stderr,
            ""
        );
    }
}
