//! The list that `report --json` saves for several records.

use std::fs;

use serde_json::{Value, json};

use super::RECORD;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll};

fn within(dir: &Dir, words: &str) -> Iotoll {
    iotoll(words).in_directory(dir.path())
}

/// Saves the sample record as if each trial had taken `factor` times as long.
fn save_slowed(dir: &Dir, name: &str, factor: f64) -> Value {
    let mut record: Value = serde_json::from_slice(&fs::read(RECORD).unwrap()).unwrap();
    for case in record["cases"].as_array_mut().unwrap() {
        for trial in case["trials"].as_array_mut().unwrap() {
            trial["wall_seconds"] = json!(trial.number("wall_seconds") * factor);
        }
    }
    fs::write(dir.join(name), record.to_string()).unwrap();
    record
}

#[test]
fn report_reads_a_list_as_the_records_in_it() {
    let dir = Dir::temporary();
    let records = [save_slowed(&dir, "a.json", 1.0), save_slowed(&dir, "b.json", 2.0)];
    let printed = within(&dir, "report a.json b.json --json both.json").exits(0).stdout;
    fs::write(dir.join("pretty.json"), format!("{:#}", json!(records))).unwrap();
    for list in ["both.json", "pretty.json"] {
        assert_eq!(within(&dir, "report").arg(list).exits(0).stdout, printed);
    }
    let all = within(&dir, "report both.json a.json").record();
    assert_eq!(all.as_array().unwrap().len(), 3);
}

#[test]
fn diff_takes_a_list_as_it_takes_a_folder_and_counts_each_run_once() {
    let dir = Dir::temporary();
    fs::create_dir(dir.join("old")).unwrap();
    for (name, factor) in [("old/a.json", 0.5), ("old/b.json", 2.0), ("new.json", 4.0)] {
        save_slowed(&dir, name, factor);
    }
    let of_folder = within(&dir, "diff old new.json").record();
    within(&dir, "report old/a.json old/b.json --json both.json").exits(0);
    let of_list = within(&dir, "diff both.json new.json").record();
    assert_eq!(of_list, of_folder);
    assert_eq!(
        (of_list.count("cases.0.old_records"), of_list.count("cases.0.new_records")),
        (2, 1)
    );
    assert_eq!(of_list.text("comparisons.0.metric"), "bytes_per_second");
    assert!((of_list.number("comparisons.0.ratio.mean") - 0.25).abs() < 1e-9);
    assert_eq!(within(&dir, "diff new.json both.json").record().count("cases.0.new_records"), 2);

    fs::rename(dir.join("both.json"), dir.join("old/0.json")).unwrap();
    let outcome = within(&dir, "diff old new.json --json -").exits(0);
    assert_eq!(outcome.complains("0.json repeats 2 records").json(), of_folder);
}
