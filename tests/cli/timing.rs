//! Rates and latencies, on a device that sets them.
//!
//! A busy machine can only slow a trial. So no trial may beat the truth, and the best must come near
//! it. Latencies are medians, which a delay of a few requests does not move.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

/// This is long beside the time that a woken thread waits for a busy CPU.
const LATENCY: Duration = Duration::from_millis(80);
const LATENCY_NS: f64 = LATENCY.as_nanos() as f64;

fn summary(device: &FuseDevice, options: &str) -> Value {
    run_on(device.file(), &format!("--trials 1 {options}")).record().at("cases.0.summary").clone()
}

#[track_caller]
fn assert_near(summary: &Value, path: &str, truth: f64, ratios: RangeInclusive<f64>) {
    let reported = summary.number(path);
    assert!(
        ratios.contains(&(reported / truth)),
        "{path} is {reported}, where the truth is {truth}"
    );
}

/// Runs five trials, and returns the case.
fn five_trials(device: &FuseDevice, options: &str) -> Value {
    run_on(device.file(), "--trials 5").words(options).record().at("cases.0").clone()
}

/// Holds the fastest trial against the truth, and the reported rate against the trials.
#[track_caller]
fn assert_iops(case: &Value, truth: f64, ratios: RangeInclusive<f64>) {
    let iops = |trial: &Value| trial.number("ios") / trial.number("wall_seconds");
    let mut rates: Vec<_> = case.measured_trials().into_iter().map(iops).collect();
    rates.sort_by(f64::total_cmp);
    let (slowest, fastest) = (rates[0], rates[rates.len() - 1]);
    assert!(ratios.contains(&(fastest / truth)), "{rates:?}, where the truth is {truth}");
    assert_near(case, "summary.iops.mean", 1.0, slowest * 0.999..=fastest * 1.001);
}

#[test]
#[ignore = "needs root, FUSE, AIO and io_uring"]
fn every_engine_reports_the_devices_latency_and_reaches_its_depth() {
    for (engine, depth) in
        [("sync", 1), ("posix-aio", 1), ("aio", 8), ("uring", 8), ("uring-sqpoll", 8)]
    {
        let device = FuseDevice::sized(4 * MIB).latency(LATENCY).mount();
        let options = format!("--pattern random --engine {engine} --depth {depth}");
        let case = five_trials(&device, &format!("{options} --bytes {}k", 2 * 4 * depth));
        assert_near(&case, "summary.latency_ns.p50", LATENCY_NS, 0.99..=1.5);
        assert_iops(&case, depth as f64 / LATENCY.as_secs_f64(), 0.75..=1.0);
        assert_eq!(
            device.log().iter().map(|request| request.in_flight.len() + 1).max(),
            Some(depth),
            "{engine}"
        );
    }
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn the_rate_is_the_devices() {
    let device = FuseDevice::sized(64 * MIB).rate(10e6).mount();
    for engine in ["--engine sync", "--engine uring --depth 4"] {
        let case = five_trials(&device, &format!("--bs 256k --time 300ms {engine}"));
        // The device makes up for 5 ms of rest.
        assert_iops(&case, 10e6 / 262_144.0, 0.9..=1.02);
        let bytes_per_second = 262_144.0 * case.number("summary.iops.mean");
        assert_near(&case, "summary.bytes_per_second.mean", bytes_per_second, 0.999..=1.001);
    }
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn past_the_knee_depth_adds_latency_and_no_speed() {
    let device = FuseDevice::sized(4 * MIB).latency(LATENCY).served_at_once(4).mount();
    let case = five_trials(&device, "--pattern random --bytes 128k --depth 12");
    assert_iops(&case, 4.0 / LATENCY.as_secs_f64(), 0.9..=1.0);
    assert_near(&case, "summary.latency_ns.p50", 3.0 * LATENCY_NS, 0.85..=1.1);
}

#[test]
#[ignore = "needs root and FUSE"]
fn reads_and_writes_each_have_their_own_latency() {
    let device = FuseDevice::sized(4 * MIB)
        .service_time(|r| if r.op == Op::Write { 2 * LATENCY } else { LATENCY })
        .mount();
    let command =
        run_on(device.file(), "--op mixed --read-share 50 --bs 4k --bytes 80k --trials 1 --seed 1");
    let record = command.destroy(device.file()).record();
    assert_near(&record, "cases.0.summary.read.latency_ns.p50", LATENCY_NS, 0.99..=1.5);
    assert_near(&record, "cases.0.summary.write.latency_ns.p50", 2.0 * LATENCY_NS, 0.99..=1.5);
}

#[test]
#[ignore = "needs root and FUSE"]
fn one_stall_shows_in_the_maximum_and_in_latency_from_the_due_time() {
    let stall = Duration::from_millis(600);
    let device = FuseDevice::sized(4 * MIB)
        .service_time(move |r| stall * u32::from(r.offset == 4096))
        .mount();
    let summary = summary(&device, "--bs 4k --rate 100iops --bytes 320k");
    let stall_ns = stall.as_nanos() as f64;
    assert_near(&summary, "latency_ns.max", stall_ns, 0.99..=2.0);
    // One request was slow, but three quarters of them fell due behind it.
    assert_near(&summary, "latency_ns.p50", stall_ns, 0.0..=0.05);
    assert_near(&summary, "latency_from_due_ns.p50", stall_ns, 0.3..=1.0);
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn a_rate_limit_is_for_the_whole_case_in_any_unit() {
    for options in ["--rate 200iops", "--rate 0.2kiops --threads 4", "--rate 0.8192MB/s --depth 8"]
    {
        let device = FuseDevice::sized(4 * MIB).mount();
        let case = five_trials(&device, &format!("--pattern random --time 200ms {options}"));
        assert_iops(&case, 200.0, 0.9..=1.01);
        let counted: u64 = case.list("trials").iter().map(|trial| trial.count("ios")).sum();
        assert_eq!(device.requests(Op::Read).len() as u64, counted, "{options}");
    }
}

#[test]
fn a_pace_holds_however_it_is_divided() {
    // Each trial has 9, 5 and 35 requests to share out.
    for (options, iops) in [
        ("--bs 4k --rate 45iops --threads 8 --time 200ms", 45.0),
        ("--bs 1m --rate 25MiB/s --threads 4 --time 200ms", 25.0),
        ("--bs 4k --rate 175iops --threads 32 --bytes 140k", 175.0),
    ] {
        let record = iotoll("run --engine null --trials 5 --warmup 0").words(options).record();
        assert_iops(record.at("cases.0"), iops, 0.9..=1.001);
    }
}

#[test]
fn a_rate_in_bytes_holds_over_mixed_sizes() {
    // The mean request is 106 kB, and 28 of those could hold anything from 0.1 to 8 MB.
    let options = "--bs-mix 4k:90/1m:10 --pattern random --rate 10MB/s --time 300ms --trials 5";
    let record = iotoll("run --engine null --warmup 0").words(options).record();
    let trials = record.at("cases.0").measured_trials();
    let mut bytes: Vec<_> = trials.iter().map(|trial| trial.count("bytes")).collect();
    bytes.sort();
    assert!(bytes[2] >= 3_000_000 - MIB && bytes[4] <= 3_000_000 + MIB, "{bytes:?}");
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn the_wait_for_the_last_request_is_not_held_against_the_storage() {
    let device = FuseDevice::sized(4 * MIB).latency(Duration::from_secs(2)).mount();
    // The finding allows for one request, which at this rate is half a second.
    let options = "--pattern random --rate 2iops --depth 12 --time 1s --trials 1";
    let record = run_on(device.file(), options).record();
    assert!(!record.has_finding("rate-not-reached"), "{}", record["findings"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn rates_in_percent_are_of_one_measured_peak() {
    let device = FuseDevice::sized(4 * MIB).latency(Duration::from_millis(5)).mount();
    let record = run_on(device.file(), "--bs 4k --rate 10%,50% --time 300ms --trials 3").record();
    let [tenth, half] = record.list("cases") else { panic!("{record}") };
    let iops = |trial: &Value| trial.number("ios") / trial.number("wall_seconds");
    let mut peaks: Vec<_> = tenth.trials_in("search").into_iter().map(iops).collect();
    peaks.sort_by(f64::total_cmp);
    assert!(peaks.len() == 3 && peaks[2] <= 200.0 && half.trials_in("search").is_empty());
    assert_near(tenth, "paced_iops", 0.1 * peaks[1], 0.999..=1.001);
    assert_near(half, "paced_iops", 0.5 * peaks[1], 0.999..=1.001);
    // A trial keeps its pace to the nearest request.
    let most_ios = half.measured_trials().iter().map(|trial| trial.count("ios")).max().unwrap();
    assert!((most_ios as f64 - 0.3 * half.number("paced_iops")).abs() <= 2.0, "{most_ios}");
    assert!(half.number("summary.latency_from_due_ns.p50") >= 5e6);
}

#[test]
#[ignore = "needs root, FUSE, AIO and io_uring"]
fn under_a_rate_limit_depth_does_not_change_latency() {
    let device = FuseDevice::sized(4 * MIB).latency(LATENCY).mount();
    for engine in ["aio", "uring"] {
        let summary = summary(
            &device,
            &format!("--pattern random --rate 5iops --bytes 36k --depth 16 --engine {engine}"),
        );
        assert_near(&summary, "latency_ns.p50", LATENCY_NS, 0.99..=1.5);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_device_twice_as_fast_is_found_so() {
    let [slow, fast] = [5e6, 10e6].map(|rate| FuseDevice::sized(64 * MIB).rate(rate).mount());
    let record = run_on(slow.file(), "--bs 256k --time 200ms --trials 4").arg(fast.file()).record();
    let speed =
        record.list("comparisons").iter().find(|c| c["metric"] == "bytes_per_second").unwrap();
    assert_eq!(
        (speed.count("baseline"), speed.count("other"), speed.text("verdict")),
        (0, 1, "higher")
    );
    assert_near(speed, "ratio.mean", 2.0, 0.85..=1.15);
}
