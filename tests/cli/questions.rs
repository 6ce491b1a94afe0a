//! Conditions, and waiting for a steady rate.

use std::time::Duration;

use crate::support::MIB;
use crate::support::findings::provoked;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

const MS: Duration = Duration::from_millis(1);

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
#[ignore = "needs FUSE"]
fn steady_waits_out_a_write_cache() {
    let disk = FuseDevice::with_a_write_cache();
    let record = run_on(
        disk.file(),
        "--op write --bs 256k --flush never --steady --warmup 400ms --time 400ms",
    )
    .destroy(disk.file())
    .record();
    // It needs five even windows after the one that the cache served.
    assert!(record.at("cases.0").trials_in("warmup").len() >= 6);
    assert_eq!(record.at("cases.0.summary.steady.settled"), true);
    assert!(record.number("cases.0.summary.bytes_per_second.mean") < 262_144.0 / 0.0245);
    assert!(!record.has_finding("unsteady"), "{}", record["findings"]);
}

#[test]
#[ignore = "needs FUSE"]
fn steady_says_so_when_the_rate_never_settles() {
    // The rate falls by over three quarters in any five windows, which no delay could even out.
    let slowing = FuseDevice::sized(MIB)
        .service_time(|request| MS.mul_f64(5f64.powf(request.elapsed.as_secs_f64()).min(2000.0)));
    let finding = provoked(
        "unsteady",
        run_on(slowing.mount().file(), "--bs 4k --steady --warmup 200ms --budget 1500ms"),
    );
    assert!(finding.text("message").contains("never settled"), "{finding}");
}
