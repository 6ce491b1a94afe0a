//! Real records of every format, made in the lab, which every later release must open whole.

use std::fs;

use serde_json::Value;

use crate::support::files::names_in;
use crate::support::json::Fields;
use crate::support::run::iotoll;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// What iotoll derives, and so may correct.
const DERIVED: [&str; 11] = [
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

/// Later releases may add to a record, but must keep all that it had.
#[track_caller]
fn assert_kept(saved: &Value, opened: &Value, path: &str) {
    match saved {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !DERIVED.contains(&name.as_str()))
            {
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
    assert!(opened_count >= 11);
}
