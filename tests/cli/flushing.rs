//! When writes are flushed, with which call, and whose time that is.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::fuse::{FuseDevice, Op, Request};
use crate::support::json::Fields;
use crate::support::run::run_on;

/// Makes one trial of 64 writes, and returns its case and the device's log from the first write on.
fn sixty_four_writes(device: &FuseDevice, options: &str) -> (Value, Vec<Request>) {
    let command =
        run_on(device.file(), "--op write --bs 4k --bytes 256k --trials 1").words(options);
    let case = command.destroy(device.file()).record().at("cases.0").clone();
    (case, device.log().into_iter().skip_while(|request| request.op != Op::Write).collect())
}

fn plain_device() -> FuseDevice {
    FuseDevice::sized(MIB).mount()
}

/// How many writes had arrived at each flush of this kind. Flushes with nothing new to flush are left out.
fn flush_points(log: &[Request], flush: Op) -> Vec<u64> {
    let mut points: Vec<_> =
        log.iter().filter(|r| r.op == flush).map(|r| r.written_bytes / 4096).collect();
    points.dedup();
    points
}

#[test]
#[ignore = "needs root and FUSE"]
fn by_default_one_fdatasync_ends_the_trial() {
    let (case, log) = sixty_four_writes(&plain_device(), "");
    assert_eq!(flush_points(&log, Op::Fdatasync), [64]);
    assert_eq!([case.count("summary.flush.ios"), case.count("trials.0.ios")], [1, 64]);
}

#[test]
#[ignore = "needs root, FUSE, AIO and io_uring"]
fn every_engine_flushes_after_every_n_writes_with_the_call_asked_for() {
    for engine in ["sync", "aio", "uring"] {
        for (call, op) in [("fdatasync", Op::Fdatasync), ("fsync", Op::Fsync)] {
            let options = format!("--engine {engine} --flush 16 --flush-with {call}");
            let (case, log) = sixty_four_writes(&plain_device(), &options);
            assert_eq!(flush_points(&log, op), [16, 32, 48, 64], "{options}");
            assert_eq!(
                [case.count("summary.flush.ios"), case.count("trials.0.ios")],
                [4, 64],
                "{options}"
            );
        }
    }
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn a_flush_waits_for_the_writes_that_it_covers() {
    let device = FuseDevice::sized(MIB).latency(Duration::from_millis(5)).mount();
    let (_, log) = sixty_four_writes(&device, "--engine uring --depth 8 --flush 16");
    assert_eq!(flush_points(&log, Op::Fdatasync), [16, 32, 48, 64]);
    assert!(
        log.iter()
            .filter(|request| request.op == Op::Fdatasync)
            .all(|flush| flush.in_flight.is_empty())
    );
}

#[test]
#[ignore = "needs root and FUSE"]
fn dsync_makes_each_write_durable_by_itself() {
    let (_, log) = sixty_four_writes(&plain_device(), "--flush 1 --flush-with dsync");
    let writes: Vec<_> = log.iter().filter(|request| request.op == Op::Write).collect();
    assert_eq!(writes.len(), 64);
    assert!(writes.iter().all(|write| write.flags & libc::O_DSYNC != 0));
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_closing_flush_is_timed_and_has_its_own_latency() {
    const FLUSH: Duration = Duration::from_millis(800);
    let only_the_first_flush_is_slow = || {
        let flushed = std::cell::Cell::new(false);
        move |r: &Request| {
            FLUSH
                * u32::from(r.op == Op::Fdatasync && r.written_bytes > 0 && !flushed.replace(true))
        }
    };
    let device = FuseDevice::sized(MIB).service_time(only_the_first_flush_is_slow()).mount();
    let (case, _) = sixty_four_writes(&device, "");
    assert!(case.number("trials.0.wall_seconds") >= FLUSH.as_secs_f64());
    assert!(case.number("summary.flush.latency_ns.p50") >= 0.99 * FLUSH.as_nanos() as f64);
    assert!(case.number("summary.write.latency_ns.max") < FLUSH.as_nanos() as f64);

    let device = FuseDevice::sized(MIB).service_time(only_the_first_flush_is_slow()).mount();
    let (case, _) = sixty_four_writes(&device, "--flush never");
    assert!(case.number("trials.0.wall_seconds") < FLUSH.as_secs_f64());
    assert!(case.at("summary")["flush"].is_null());
}
