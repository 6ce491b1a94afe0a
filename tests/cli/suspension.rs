//! Ctrl-Z and `fg` in the middle of a trial.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll, run_on};

const PAUSE: Duration = Duration::from_millis(1500);

/// Stops the program for a while, once the device has seen such a request.
fn suspended_at(device: &FuseDevice, op: Op, command: Iotoll) -> Value {
    let mut running = command.words("--json -").spawn();
    running.wait_until("the trial has begun", || !device.requests(op).is_empty());
    running.signal(Signal::STOP);
    sleep(PAUSE);
    running.signal(Signal::CONT);
    running.exits(0).json()
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_suspended_trial_is_discarded_and_repeated() {
    let device = FuseDevice::sized(MIB).latency(Duration::from_millis(1)).mount();
    let command = run_on(device.file(), "--bs 4k --time 1 --trials 1");
    let record = suspended_at(&device, Op::Read, command);
    let case = record.at("cases.0");
    let roles: Vec<_> = case.list("trials").iter().map(|trial| trial.text("role")).collect();
    assert_eq!(roles, ["discarded", "measure"]);
    assert!(case.number("trials.0.wall_seconds") >= PAUSE.as_secs_f64());
    assert_eq!(case.count("summary.ios"), case.count("trials.1.ios"));
    assert!(!record.has_finding("suspended"), "the figures do not include the pause");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_trim_is_not_repeated_and_the_storage_is_not_blamed() {
    let device = FuseDevice::sized(MIB).latency(Duration::from_millis(4)).mount();
    let command = run_on(device.file(), "--op trim --bs 4k --bytes 1m --trials 1");
    let record = suspended_at(&device, Op::Trim, command.destroy(device.file()));
    assert_eq!(device.requests(Op::Trim).len(), 256);
    assert!(record.has_finding("suspended") && !record.has_finding("stall"));
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_map_has_no_point_that_includes_the_pause() {
    let device = FuseDevice::sized(16 * MIB).latency(Duration::from_millis(20)).mount();
    let record = suspended_at(&device, Op::Read, iotoll("zones --full").arg(device.file()));
    let points = record.list("cases.0.map.points");
    assert!(points.iter().all(|point| point.number("seconds") < PAUSE.as_secs_f64()));
    assert!(!record.has_finding("stall"));
}

#[test]
fn a_watched_command_is_never_run_again() {
    let dir = Dir::temporary();
    let (log, saved) = (dir.join("log"), dir.join("watch.json"));
    // The first run stops iotoll and continues it.
    let script = "echo >> $0; [ $(wc -l < $0) = 1 ] && kill -STOP $PPID && kill -CONT $PPID; true";
    let command = iotoll("watch --no-sync --trials 2 --json").arg(&saved).words("-- sh -c");
    command.arg(script).arg(&log).exits(0);
    assert_eq!(std::fs::read_to_string(log).unwrap(), "\n\n");
    let record: Value = serde_json::from_slice(&std::fs::read(saved).unwrap()).unwrap();
    assert_eq!(record.at("cases.0.trials.0.suspended"), true);
    assert_eq!(record.count("cases.0.summary.trials"), 1);
}
