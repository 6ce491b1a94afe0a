//! Real records of every format, made in the lab, which every later release must open whole.

use std::fs;

use serde_json::{Value, json};

use crate::support::files::{Dir, names_in};
use crate::support::json::Fields;
use crate::support::run::iotoll;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// What iotoll derives, and so may correct.
const DERIVED: [&str; 12] = [
    "assessment",
    "summary",
    "comparisons",
    "explanations",
    "findings",
    "requirements",
    "projections",
    "cost_models",
    "highlights",
    "layers",
    "zones",
    "outliers",
];

/// What the migration restates, which the tests below check.
const RESTATED: [&str; 2] = ["format", "attached"];

/// Later releases may add to a record, but must keep all that it had.
#[track_caller]
fn assert_kept(saved: &Value, opened: &Value, path: &str) {
    match saved {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| is_kept(name, path)) {
                assert_kept(field, &opened[name], &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_kept(item, &opened[index], path));
        }
        _ if path.starts_with("tune.json.tuning.points") && saved.is_f64() => {
            // These are derived, and a sum in another order can change the last digit.
            assert!((opened.as_f64().unwrap() - saved.as_f64().unwrap()).abs() < 1e-9, "{path}");
        }
        _ => assert_eq!(saved, opened, "{path}"),
    }
}

fn is_kept(name: &str, path: &str) -> bool {
    let is_restated = match name {
        "exited_ns" => true,
        "wake_ups" => path.ends_with("observations"),
        "options" => path.ends_with("workloads"),
        "command" => path.ends_with("tuning"),
        _ => RESTATED.contains(&name),
    };
    !DERIVED.contains(&name) && !is_restated
}

/// The toll now weights each trial by its length, which moves `cores` where the lengths differ.
#[track_caller]
fn assert_same_figures(saved: &Value, opened: &Value, name: &str) {
    for (saved, opened) in saved.list("cases").iter().zip(opened.list("cases")) {
        let Some(then) = saved.get("summary") else { continue };
        let seconds = Vec::from_iter(
            saved.measured_trials().iter().map(|trial| trial.number("wall_seconds")),
        );
        let is_even = seconds.iter().all(|one| (one / seconds[0] - 1.0).abs() < 0.1);
        let is_program = saved.list("workloads").is_empty();
        let rate_tolerance = if is_program { 0.15 } else { 0.0 };
        let mut figures =
            vec![("bytes_per_second.mean", rate_tolerance), ("cpu.system_seconds", 0.0)];
        if name != "attached.json" {
            figures.push(("cpu.cores.mean", if is_even { 0.07 } else { 0.25 }));
        }
        for (path, tolerance) in figures {
            let (then, now) = (then.number(path), opened.at("summary").number(path));
            assert!((now - then).abs() <= tolerance * then, "{name} {path}: {then}, {now}");
        }
    }
}

#[test]
fn every_saved_record_opens_whole_with_the_same_figures() {
    let mut opened_count = 0;
    for format in names_in(FIXTURES) {
        for name in names_in(&format!("{FIXTURES}/{format}")) {
            let path = format!("{FIXTURES}/{format}/{name}");
            let saved: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            let opened = iotoll("report").arg(&path).record();
            assert_kept(&saved, &opened, &name);
            let rate = "cases.0.summary.bytes_per_second.mean";
            if saved["settings"]["subcommand"] == "zones" {
                // Its rate used to include the seeks, and is now that of its one zone.
                let of_zone = saved.number("cases.0.map.zones.0.bytes_per_second");
                assert!((opened.number(rate) / of_zone - 1.0).abs() < 1e-9, "{name}");
            } else {
                assert_same_figures(&saved, &opened, &name);
            }
            opened_count += 1;
        }
    }
    assert!(opened_count >= 12);
}

fn fixture(name: &str) -> String {
    format!("{FIXTURES}/format-1/{name}.json")
}

#[test]
fn what_format_1_kept_in_other_ways_is_in_typed_fields() {
    for (name, path, value) in [
        ("attached", "cases.0.load", "attached"),
        ("compare", "cases.1.load", "command"),
        ("watch", "cases.0.load", "command"),
        ("files", "cases.0.load", "files"),
        ("files", "cases.0.workloads.0.file_sizes", "4k"),
        ("why", "cases.0.workloads.0.requested_pages", "huge"),
        ("zones", "cases.0.workloads.0.requested_pages", "huge"),
        ("run", "cases.0.workloads.0.requested_pages", "normal"),
    ] {
        assert_eq!(iotoll("report").arg(&fixture(name)).record().text(path), value, "{name}");
    }
}

#[test]
fn records_of_format_1_match_new_ones_of_the_same_settings() {
    let dir = Dir::temporary();
    let (old, new) = (dir.join("old.json"), dir.join("new.json"));
    // The first release had a job's rarer options only in words.
    let mut first: Value = serde_json::from_slice(&fs::read(fixture("fio")).unwrap()).unwrap();
    let workload = first["cases"][0]["workloads"][0].as_object_mut().unwrap();
    workload.remove("options");
    workload.insert("pattern".to_owned(), json!("uniform"));
    workload.insert("particulars".to_owned(), json!(["offsets aligned to 8 KiB"]));
    fs::write(&old, first.to_string()).unwrap();
    let job = "fio --name=r --rw=randrw --direct=1 --size=4m --unlink=1 --directory";
    let on = |words: &str| iotoll(words).arg(dir.path());
    for (old, command, matched) in [
        (fixture("fio"), on(job), 1),
        (fixture("fio"), on(job).arg("--blockalign=8k"), 0),
        (old, on(job).arg("--blockalign=8k"), 1),
        (fixture("why"), on("run --size 16m --pages huge --time 20ms --trials 1 --warmup 0"), 1),
        (fixture("why"), on("run --size 16m --time 20ms --trials 1 --warmup 0"), 0),
        (fixture("files"), on("files --count 20 --trials 1 --op create"), 1),
    ] {
        fs::write(&new, command.record().to_string()).unwrap();
        let outcome = iotoll("diff --json -").arg(&old).arg(&new).spawn().finish();
        let compared = serde_json::from_str::<Value>(&outcome.stdout);
        assert_eq!(compared.map_or(0, |diff| diff.list("cases").len()).min(1), matched, "{old}");
    }
}

#[test]
fn a_survey_of_format_1_keeps_its_verdict_on_commits() {
    let saved: Value = serde_json::from_slice(&fs::read(fixture("survey")).unwrap()).unwrap();
    let opened = iotoll("report").arg(&fixture("survey")).record();
    // The percentiles are now added within each trial, and were added after pooling the trials.
    for figure in ["per_second", "median_ns", "p99_ns"] {
        let path = format!("assessment.commits.{figure}");
        assert!((opened.number(&path) / saved.number(&path) - 1.0).abs() < 0.05, "{figure}");
    }
}

/// The toll of each case in thousandths of a core, or `None` where it is left out.
fn millicores(record: &Value) -> Vec<Option<i64>> {
    let cores = |case: &Value| case["summary"]["cpu"]["cores"]["mean"].as_f64();
    record.list("cases").iter().map(|case| Some((cores(case)? * 1000.0).round() as i64)).collect()
}

#[test]
fn every_saved_record_keeps_its_toll() {
    for (name, expected) in [
        ("cluster", &[1054, 4000][..]),
        ("compare", &[2000, 820]),
        ("files", &[1178, 2000, 485, 1083, 492, 1048]),
        ("fio", &[260]),
        ("run", &[481, 497, 751, 452]),
        ("survey", &[258, 756, 249, 780, 101, 363, 431, 520, 321]),
        ("tape", &[306, 470]),
        ("watch", &[686]),
        ("why", &[166, 655]),
        ("zones", &[244]),
    ] {
        let record = iotoll("report").arg(&fixture(name)).record();
        assert_eq!(
            millicores(&record),
            Vec::from_iter(expected.iter().copied().map(Some)),
            "{name}"
        );
    }
    let attached = iotoll("report").arg(&fixture("attached")).record();
    assert_eq!(attached.text("cases.0.summary.left_out.0.cause"), "shared_work");
}

/// Opens a fixture as the first release would have saved it, had a daemon used a quarter of a core
/// in each trial of the second case. Returns that case's toll and the daemon's evidence.
fn with_daemon(name: &str, driver: &str) -> (Option<i64>, Option<String>) {
    let mut record: Value = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
    record.as_object_mut().unwrap().remove("observations");
    let case = &mut record["cases"][1];
    let trials = case["trials"].as_array_mut().unwrap();
    for trial in trials.iter_mut() {
        let cpu_ns = (trial.number("wall_seconds") * 0.25e9) as u64;
        let tasks = trial["hosts"][0]["cpu"]["tasks"].as_array_mut().unwrap();
        tasks.push(json!({"name": "daemon", "cpu_ns": cpu_ns}));
    }
    trials.extend_from_within(..);
    case["summary"]["cpu"]["parts"] = json!([{"kind": "process", "name": "daemon", "cores": 0.25}]);
    for workload in case["workloads"].as_array_mut().unwrap() {
        let stack = workload["target"]["stack"].as_array_mut().unwrap();
        stack.iter_mut().for_each(|layer| layer["level"] = json!(layer.count("level") + 1));
        stack.insert(0, json!({"kind": "filesystem", "name": "/mnt", "driver": driver}));
    }
    let dir = Dir::temporary();
    fs::write(dir.join("old.json"), record.to_string()).unwrap();
    let opened = iotoll("report").arg(&dir.join("old.json")).record();
    let daemon =
        opened.list("cases.1.summary.cpu.parts").iter().find(|part| part["name"] == "daemon");
    (millicores(&opened)[1], daemon.map(|part| part.text("evidence").to_owned()))
}

#[test]
fn a_daemon_that_the_first_release_billed_stays_billed_only_where_a_server_is_likely() {
    let served = Some("serves_target".to_owned());
    assert_eq!(with_daemon("run", "fuse"), (Some(497 + 250), served.clone()));
    assert_eq!(with_daemon("compare", ""), (Some(820 + 250), served));
    assert_eq!(with_daemon("run", "ext4").1, None);
}

#[test]
fn the_usual_reports_are_short_and_fit_a_hundred_columns() {
    for (name, most_words) in [("survey", 300), ("run", 250), ("watch", 100), ("compare", 100)] {
        let path = format!("{FIXTURES}/format-1/{name}.json");
        let report = iotoll("report").arg(&path).exits(0).stdout;
        assert!(report.split_whitespace().count() <= most_words, "{report}");
        assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
    }
}
