//! A device that never answers. The kernel holds a process until its FUSE request is answered, so
//! each test lets the device go once the output has ended.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::commands::{MEASURING, briefly, failed_case, for_all};
use crate::support::files::names_in;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, Outcome, run_on};
use crate::support::{KIB, MIB};

const HALFWAY: std::ops::Range<u64> = 512 * KIB..512 * KIB + 1;

/// Runs until a request of `op` is held, and then to its end, which `signal` may ask for.
#[track_caller]
fn held(device: &FuseDevice, op: Op, command: Iotoll, signal: Option<Signal>) -> Outcome {
    let hold = device.hold(op, HALFWAY);
    // The hold must go first, or a failing test could not end the program.
    let (mut running, hold) = (command.words("--json -").spawn(), hold);
    running.wait_until("a request is held", || hold.is_holding());
    signal.inspect(|signal| running.signal(*signal));
    let outcome = running.finish_after(|| drop(hold));
    let status = signal.map_or(1, |signal| 128 + signal.as_raw());
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    assert_eq!(outcome.json()["complete"], false);
    outcome
}

#[track_caller]
fn stuck_case(outcome: &Outcome, request: &str) -> Value {
    let case = failed_case(outcome, &format!("{request} has gone unanswered for"));
    assert_eq!(case.text("failure.kind"), "stuck");
    case
}

#[test]
#[ignore = "needs root, FUSE, AIO and io_uring"]
fn ctrl_c_names_the_request_and_keeps_all_that_was_counted() {
    let engines = ["sync", "aio --depth 4", "uring --depth 4", "uring-sqpoll", "sync --threads 3"];
    for_all(&engines, |engine| {
        let device = FuseDevice::sized(MIB).page_cached().mount();
        let options = format!("--bs 64k --bytes 1m --engine {engine}");
        let outcome = held(&device, Op::Read, run_on(device.file(), &options), Some(Signal::INT));
        let request = format!("a read of 64 KiB at offset 524288 of {}", device.file());
        let case = stuck_case(&outcome, &request);
        assert_eq!(case.count("failure.offset_bytes"), HALFWAY.start);

        let answered = device.requests(Op::Read).len() as u64 - 1;
        let (trial, reads) = (case.at("trials.0"), case.at("trials.0.hosts.0.workloads.0.read"));
        assert_eq!((trial.count("ios"), trial.count("bytes")), (answered, answered * 64 * KIB));
        let latencies = reads.list("latency.buckets").iter().map(|bucket| bucket.count("1"));
        assert_eq!(latencies.sum::<u64>(), answered, "{engine}");
        assert!(trial.count("hosts.0.workloads.0.longest_gap_ns") >= 3_000_000_000);
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn every_command_gives_up_at_the_timeout() {
    for_all(&MEASURING, |command| {
        let device = FuseDevice::sized(4 * MIB).mount();
        let command = briefly(command, device.file()).words("--io-timeout 3s");
        failed_case(&held(&device, Op::Read, command, None), "has gone unanswered for");
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_map_keeps_the_points_before_the_stuck_one() {
    let device = FuseDevice::sized(MIB).mount();
    let outcome = held(&device, Op::Read, briefly("zones", device.file()), Some(Signal::TERM));
    let case = failed_case(&outcome, "at offset 524288");
    assert!((1..=HALFWAY.start).contains(&case.count("map.stopped_at_bytes")), "{}", case["map"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_page_fault_that_never_ends_is_named_while_it_lasts() {
    let device = FuseDevice::sized(MIB).page_cached().mount();
    let options = "--engine mmap --pattern random --bytes 1m --io-timeout 7s";
    let outcome = held(&device, Op::Read, run_on(device.file(), options), None);
    let request = format!("a read of 4 KiB at offset 524288 of {}", device.file());
    stuck_case(outcome.complains(&format!("warning: {request}")), &request);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_flush_fails_at_the_timeout_but_is_no_fault_when_interrupted() {
    for_all(&[None, Some(Signal::INT)], |signal| {
        let device = FuseDevice::sized(MIB).mount();
        let timeout = if signal.is_some() { "" } else { "--io-timeout 3s" };
        let command = run_on(device.file(), "--op write --bytes 1m").destroy(device.file());
        let outcome = held(&device, Op::Fdatasync, command.words(timeout), *signal);
        let record = outcome.json();
        assert_eq!(record.count("cases.0.trials.0.bytes"), MIB);
        match signal {
            None => _ = stuck_case(&outcome, &format!("a flush of {}", device.file())),
            Some(_) => assert_eq!(record.text("cases.0.status"), "partial"),
        }
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_stuck_filling_still_gives_the_record_and_leaves_no_file() {
    for_all(&[None, Some(Signal::INT)], |signal| {
        let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
        let timeout = if signal.is_some() { "" } else { "--io-timeout 3s" };
        let command = run_on(device.directory(), "--size 4m").words(timeout);
        let outcome = held(&device, Op::Write, command, *signal);
        let file = format!("the scratch file in {}", device.directory());
        stuck_case(&outcome, &format!("a write of 1 MiB at offset 0 of {file}"));
        assert_eq!(names_in(device.directory()), ["device"]);
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_stuck_reading_back_keeps_the_trials_before_it() {
    let device = FuseDevice::sized(MIB).mount();
    let options = "--op write --verify --bytes 1m --trials 10000 --json -";
    let mut running = run_on(device.file(), options).destroy(device.file()).spawn();
    running.wait_until("a second trial writes", || {
        device.log().iter().any(|request| request.op == Op::Write && request.written_bytes >= MIB)
    });
    let hold = device.hold(Op::Read, HALFWAY);
    running.wait_until("a request is held", || hold.is_holding());
    running.signal(Signal::INT);
    let case = stuck_case(&running.finish_after(|| drop(hold)), device.file());
    assert_eq!(case.count("trials.0.hosts.0.workloads.0.verified_bytes"), MIB);
}

#[test]
#[ignore = "needs root and FUSE"]
fn being_suspended_past_the_timeout_is_no_fault() {
    let device = FuseDevice::sized(MIB).mount();
    let hold = device.hold(Op::Read, HALFWAY);
    let options = "--bs 64k --bytes 1m --trials 1 --io-timeout 4s";
    let (mut running, hold) = (run_on(device.file(), options).spawn(), hold);
    running.wait_until("a request is held", || hold.is_holding());
    running.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(5));
    running.signal(Signal::CONT);
    // Long enough for a look at the request, which now seems five seconds old.
    std::thread::sleep(Duration::from_millis(700));
    drop(hold);
    running.exits(0);
}
