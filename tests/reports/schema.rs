//! The published JSON Schema.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::samples::{self, render};
use crate::support::files::Dir;
use crate::support::run::iotoll;

const PUBLISHED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/record.schema.json");

#[test]
fn the_published_schema_is_current() {
    assert!(
        iotoll("report --schema").exits(0).stdout == fs::read_to_string(PUBLISHED).unwrap(),
        "run: cargo run -- report --schema > docs/record.schema.json"
    );
}

/// What the validator holds against the records in these files.
fn objections(paths: &[String]) -> String {
    let output = Command::new("jsonschema")
        .args(["--error-format", "{error.json_path} "])
        .args(paths.iter().flat_map(|path| ["--instance", path]))
        .arg(PUBLISHED)
        .env("PYTHONWARNINGS", "ignore")
        .output()
        .unwrap();
    let objections = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    assert_eq!(output.status.success(), objections.is_empty(), "{objections}");
    objections
}

#[test]
#[ignore = "needs jsonschema"]
fn records_are_valid_and_a_wrong_one_is_not() {
    let dir = Dir::temporary();
    let path = dir.join("out.json");
    // The validator takes a second to start, so it gets all the valid records at once.
    let mut valid = Vec::new();
    let mut keep = || {
        valid.push(dir.join(&format!("{}.json", valid.len())));
        fs::rename(&path, &valid[valid.len() - 1]).unwrap();
    };
    samples::after_each_command(&dir, "--json out.json", |_| keep());
    for record in [samples::map(40), samples::barren(), samples::with_zeros()] {
        fs::write(&path, render("--json", &[&record])).unwrap();
        keep();
    }
    assert_eq!(objections(&valid), "");
    let mut wrong: Value = serde_json::from_str(&render("--json", &[&samples::pair()])).unwrap();
    wrong["cases"][1]["summary"]["iops"]["mean"] = json!("fast");
    fs::write(&path, wrong.to_string()).unwrap();
    assert!(objections(&[path]).starts_with("$.cases[1].summary"));
}
