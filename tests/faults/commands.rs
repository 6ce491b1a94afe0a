//! The shortest run of each command, and what all the tests ask of its end.

use std::ffi::OsStr;

use serde_json::Value;

use crate::support::json::Fields;
use crate::support::run::{Iotoll, Outcome, iotoll};

/// Those that take a file or a device. All but the last take a directory too.
pub const MEASURING: [&str; 5] = ["run", "survey", "layers", "tune", "zones"];
pub const OF_DIRECTORIES: [&str; 4] = ["run", "survey", "layers", "tune"];

pub const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/run.json");

/// One pass over the first MiB.
pub const ONCE: &str = "--size 1m --bytes 1m --bs 64k --trials 1 --warmup 0";

pub fn briefly(command: &str, target: impl AsRef<OsStr>) -> Iotoll {
    iotoll(command).raw_arg(target).words(match command {
        "survey" => "--size 4m --time 10ms --trials 1 --warmup 0",
        "tune" => {
            "--size 1m --time 20ms --trials 2 --engine sync --mode direct --bs 64k --threads 1"
        }
        "zones" => "--size 1m --bs 64k --full",
        _ => ONCE,
    })
}

/// These tests mostly wait, so their rows run side by side.
pub fn for_all<T: Sync>(rows: &[T], check: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| rows.iter().for_each(|row| _ = scope.spawn(|| check(row))));
}

/// Expects success, and a whole record in which data moved.
#[track_caller]
pub fn succeeds(command: Iotoll) -> Value {
    let record = command.record();
    assert_eq!(record["complete"], true);
    let mut trials = record.list("cases").iter().flat_map(|case| case.list("trials"));
    assert!(trials.any(|trial| trial.count("bytes") > 0), "{}", record["command"]);
    record
}

/// The case that failed, whose reason must be the `cause` that standard error gives.
#[track_caller]
pub fn failed_case(outcome: &Outcome, cause: &str) -> Value {
    let record = outcome.complains(cause).json();
    let failed = record.list("cases").iter().find(|case| case["status"] == "failed");
    let case = failed.unwrap_or_else(|| panic!("no case failed in {outcome}"));
    assert!(case.text("reason").contains(cause), "{}", case["reason"]);
    case.clone()
}
