//! Jobs that end early: by an error, a signal, or the death of a rank.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::job::Job;
use crate::support::files::{Dir, names_in};
use crate::support::fuse::{Behaviour, Fault, FuseDevice, Op, Request};
use crate::support::json::Fields;
use crate::support::run::run_on;
use crate::support::{MIB, wait_until};

fn slow_device(size_bytes: u64) -> Behaviour {
    FuseDevice::sized(size_bytes).latency(Duration::from_millis(2))
}

fn load(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn an_io_error_on_one_rank_cuts_a_long_trial_short_on_all() {
    let device = slow_device(3 * MIB).mount();
    let bad = 2 * MIB + 65536;
    device.inject(Fault::Error { op: Op::Read, range: bad..bad + 1, errno: libc::EIO });
    let outcome = Job::on("a a b").of(run_on(device.file(), "--bs 4k --time 1h --json -")).exits(1);
    outcome.complains("rank 2 on b: cannot read");
    let record = outcome.json();
    assert_eq!(record.text("cases.0.status"), "failed");
    assert_eq!(record.count("cases.0.failure.offset_bytes"), bad);
    assert_eq!(record.count("cases.0.trials.0.hosts.1.ranks.0.ios"), 16);
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_request_that_is_stuck_on_one_rank_is_named_in_the_record() {
    let (device, dir, job) = (slow_device(2 * MIB).mount(), Dir::temporary(), Job::on("a b"));
    let (path, options) = (dir.join("record.json"), "--bs 64k --time 1h --io-timeout 2s --json");
    let hold = device.hold(Op::Read, MIB..MIB + 1);
    let mut running = job.of(run_on(device.file(), options).arg(&path)).spawn();
    running.wait_until("the record is saved", || std::fs::exists(&path).unwrap());
    drop(hold);
    running.exits(1).complains("rank 1 on b: a read of 64 KiB at offset 1048576");
    assert_eq!(load(&path).text("cases.0.failure.kind"), "stuck");
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_rank_that_fails_between_trials_still_leaves_a_record() {
    let device = slow_device(64 * MIB).scratch_files().mount();
    let full = slow_device(64 * MIB).scratch_files().mount();
    full.inject(Fault::Error { op: Op::Write, range: 0..MIB, errno: libc::ENOSPC });
    let swap = format!("mount --bind {} {}", full.directory(), device.directory());
    let job = Job::on("a b").where_rank(1, &swap);
    let outcome = job.of(run_on(device.directory(), "--size 2m --json -")).exits(1);
    let reason = outcome.json().text("cases.0.reason").to_owned();
    assert!(reason.starts_with("rank 1 on b: cannot write the scratch file"), "{reason}");
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_signal_to_any_one_rank_ends_all_with_a_record() {
    let (device, job) = (slow_device(3 * MIB).mount(), Job::on("a a b"));
    let mut running = job.of(run_on(device.file(), "--bs 4k --time 1h --json -")).spawn();
    running.wait_until("reads arrive", || device.requests(Op::Read).len() > 30);
    kill_process(job.pid(1), Signal::INT).unwrap();
    let record = running.exits(130).json();
    assert_eq!(record.text("cases.0.reason"), "interrupted");
    assert_eq!(record.count("cases.0.trials.0.ios"), device.requests(Op::Read).len() as u64);
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn ctrl_c_at_mpirun_saves_the_record() {
    let (device, job, dir) =
        (slow_device(2 * MIB).mount(), Job::on("a b").with_grace(), Dir::temporary());
    let path = dir.join("record.json");
    let mut running = job.of(run_on(device.file(), "--bs 4k --time 1h --json").arg(&path)).spawn();
    running.wait_until("reads arrive", || device.requests(Op::Read).len() > 30);
    running.signal(Signal::INT);
    assert!(!running.finish().status.success());
    assert_eq!(load(&path).at("complete"), false);
    wait_until("the ranks are gone", || job.is_gone());
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_rank_that_dies_ends_the_job_and_leaves_no_scratch_file() {
    const READS_IN_TWO_TRIALS: usize = 96;
    for (victim, job) in [(0, Job::on("a a b")), (2, Job::on("a a b").with_grace())] {
        // The third trial crawls, so that the rank dies inside it.
        let reads = AtomicUsize::new(0);
        let crawl = move |request: &Request| {
            let is_late =
                request.op == Op::Read && reads.fetch_add(1, Relaxed) >= READS_IN_TWO_TRIALS;
            Duration::from_millis(if is_late { 200 } else { 0 })
        };
        // These scratch files have a name at first, as they do on NFS.
        let device = FuseDevice::sized(64 * MIB).service_time(crawl).scratch_files().mount();
        let (dir, options) = (Dir::temporary(), "--size 1m --bs 64k --bytes 3m --trials 99 --json");
        let path = dir.join("record.json");
        let mut running = job.of(run_on(device.directory(), options).arg(&path)).spawn();
        running.wait_until("the third trial is under way", || {
            device.requests(Op::Read).len() > READS_IN_TWO_TRIALS + 3
        });
        kill_process(job.pid(victim), Signal::KILL).unwrap();
        assert!(!running.finish().status.success());
        wait_until("the ranks are gone", || job.is_gone());
        assert_eq!(names_in(device.directory()), ["device"]);
        if victim > 0 {
            let record = load(&path);
            assert!(record.at("complete") == false && record.count("cases.0.summary.trials") == 2);
        }
    }
}
