//! Comparisons, conditions, projections, and the options that decide how long to measure.

use std::time::Duration;

use serde_json::Value;

use crate::findings::{drive_with_a_write_cache, provoked};
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

const MS: Duration = Duration::from_millis(1);

fn count(record: &Value, case: usize, role: &str) -> usize {
    record["cases"][case].list("trials").iter().filter(|trial| trial["role"] == role).count()
}

#[test]
#[ignore = "needs FUSE"]
fn a_device_four_times_as_slow_is_found_to_be() {
    let (fast, slow) = (
        FuseDevice::sized(MIB).latency(10 * MS).mount(),
        FuseDevice::sized(MIB).latency(40 * MS).mount(),
    );
    let dir = Dir::temporary();
    let command = iotoll("run")
        .arg(fast.file())
        .arg(slow.file())
        .words("--bs 4k --time 200ms --trials 6 --warmup 0 --json")
        .arg(&dir.join("r.json"));
    command.exits(0).prints("is the fastest").prints("x lower");
    let record = iotoll("report").arg(&dir.join("r.json")).record();
    let rate =
        record.list("comparisons").iter().find(|c| c["metric"] == "bytes_per_second").unwrap();
    assert_eq!(
        (rate.number("baseline"), rate.number("other"), rate.text("verdict")),
        (0.0, 1.0, "lower")
    );
    assert!((0.2..0.35).contains(&rate.number("ratio.mean")), "{rate}");
}

#[test]
#[ignore = "needs FUSE"]
fn a_condition_on_flushes_decides_the_exit_status() {
    let disk = FuseDevice::sized(MIB)
        .service_time(|request| if request.op == Op::Fdatasync { 15 * MS } else { Duration::ZERO })
        .mount();
    let command = |condition| {
        run_on(disk.file(), "--op write --bs 4k --flush 1")
            .destroy(disk.file())
            .arg("--require")
            .arg(condition)
    };
    command("flush.p99<10ms").exits(4).prints("flush.p99<10ms is not met");
    command("flush.p99<10s").exits(0).prints("is met");
    assert_eq!(
        command("iops>1M").words("--json -").exits(4).json().at("requirements.0.met"),
        false
    );
}

#[test]
fn a_condition_that_cannot_be_answered_is_refused_before_measuring() {
    iotoll("run --engine null --require flush.p99<1ms").exits(2).complains("--flush");
    iotoll("run --engine null --require p98<1ms").exits(2).complains("p98");
}

#[test]
fn a_saved_record_answers_new_questions() {
    let dir = Dir::temporary();
    let path = dir.join("r.json");
    iotoll("run --engine null --bs 4k,64k,1m --json").arg(&path).quick().exits(0).prints("per KiB");
    let report = |options| iotoll("report").arg(&path).words(options);
    report("--require iops<1").exits(4);
    report("--project 70MiB/s").exits(0).prints("extrapolation").prints("against 4k");

    let record = report("--project 1GiB/s,1000iops").record();
    let cpu = record.at("cases.1.summary.cpu");
    assert_eq!(record.at("projections.1.cores"), cpu.at("seconds_per_gib"));
    assert!(
        (record.number("projections.4.cores.mean") * 1e6 / cpu.number("ns_per_io.mean") - 1.0)
            .abs()
            < 1e-9
    );
}

#[test]
#[ignore = "needs FUSE"]
fn shares_of_the_peak_follow_from_one_measured_peak() {
    let disk = FuseDevice::sized(MIB).latency(5 * MS).mount();
    let record = run_on(disk.file(), "--bs 4k --rate 10%,50% --time 400ms").record();
    assert_eq!((count(&record, 0, "search"), count(&record, 1, "search")), (3, 0));
    let (tenth, half) = (record.number("cases.0.paced_iops"), record.number("cases.1.paced_iops"));
    assert!((half / tenth - 5.0).abs() < 1e-9 && (30.0..=100.0).contains(&half), "{tenth}, {half}");
    assert!((record.number("cases.1.summary.iops.mean") / half - 1.0).abs() < 0.1);
    assert!(record.number("cases.1.summary.latency_from_due_ns.p50") >= 5e6);
}

#[test]
fn precision_adds_rounds_until_it_is_reached_or_the_budget_ends() {
    let command =
        |options| iotoll("run --engine null --time 20ms --trials 3 --warmup 0").words(options);
    let record = command("--precision 0.001% --budget 3s").record();
    assert!(count(&record, 0, "measure") > 3 && record.has_finding("imprecise"));

    let record = command("--precision 50% --budget 60s").record();
    let iops = record.at("cases.0.summary.iops");
    assert!(
        iops.number("high") <= 1.5 * iops.number("mean") && !record.has_finding("imprecise"),
        "{iops}"
    );
}

#[test]
#[ignore = "needs FUSE"]
fn steady_waits_out_a_write_cache() {
    let disk = drive_with_a_write_cache();
    let record = run_on(
        disk.file(),
        "--op write --bs 256k --flush never --steady --warmup 400ms --time 400ms",
    )
    .destroy(disk.file())
    .record();
    assert!(count(&record, 0, "warmup") >= 6);
    assert_eq!(record.at("cases.0.summary.steady.settled"), true);
    assert!(record.number("cases.0.summary.bytes_per_second.mean") < 262_144.0 / 0.0245);
    assert!(!record.has_finding("unsteady"), "{}", record["findings"]);
}

#[test]
#[ignore = "needs FUSE"]
fn steady_says_so_when_the_rate_never_settles() {
    let swings = FuseDevice::sized(MIB).service_time(|request| {
        if request.elapsed.as_millis() / 300 % 2 == 0 { MS } else { 10 * MS }
    });
    let finding = provoked(
        "unsteady",
        run_on(swings.mount().file(), "--bs 4k --steady --warmup 200ms --budget 2s"),
    );
    assert!(finding.text("message").contains("never settled"), "{finding}");
}
