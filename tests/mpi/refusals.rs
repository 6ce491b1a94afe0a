//! What stops a job before it has written anything.

use std::fs::File;

use crate::job::Job;
use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, assert_untouched};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::run::{iotoll, run_on};

#[test]
#[ignore = "needs root, for namespaces and a loop device"]
fn a_refusal_on_one_rank_stops_all_before_any_write() {
    let device = LoopDevice::filled(6 * MIB);
    let consent = format!("set -- \"$@\" --destroy {}", device.path());
    let job = Job::on("a a b").where_rank(0, &consent).where_rank(1, &consent);
    let (outcome, kernel) =
        device.counting(|| job.of(run_on(device.path(), "--op write")).exits(3));
    outcome.complains("rank 2 on b: writing would destroy");
    assert_eq!((outcome.stderr.matches("error:").count(), kernel.write_bytes), (1, 0));
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_directory_that_one_host_cannot_write_to_stops_every_fill() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    let read_only = format!("mount -o remount,bind,ro {}", device.directory());
    let job = Job::on("a b").where_rank(1, &read_only);
    job.of(run_on(device.directory(), "--size 1m")).exits(2).complains("rank 1 on b: cannot make");
    assert_eq!(device.requests(Op::Write).len(), 0);
}

#[test]
#[ignore = "needs root, for namespaces"]
fn the_ranks_respect_another_programs_lock_and_not_each_others() {
    let dir = Dir::temporary();
    let (path, job) = (dir.file("data", 2 * MIB), Job::on("a b"));
    let command = || job.of(run_on(&path, "--op write --bytes 2m").destroy(&path));
    let holder = File::open(&path).unwrap();
    holder.lock().unwrap();
    assert_untouched(&path, || command().exits(3)).complains("another program holds a lock");
    drop(holder);
    command().exits(0);
}

#[test]
#[ignore = "needs root, for namespaces"]
fn ranks_with_different_plans_do_not_start() {
    let dir = Dir::temporary();
    let path = dir.file("data", 2 * MIB);
    for (more, difference) in [("--threads 2", "its threads is 2"), ("--dry-run", "its --dry-run")]
    {
        let job = Job::on("a b").where_rank(1, &format!("set -- \"$@\" {more}"));
        let command = job.of(run_on(&path, "--op write --bs 4k").destroy(&path));
        assert_untouched(&path, || command.exits(2)).complains(difference);
    }
}

#[test]
#[ignore = "needs root, for namespaces"]
fn what_cannot_work_across_ranks_says_so_once() {
    let dir = Dir::temporary();
    for command in ["zones", "tune", "watch -- ls"] {
        let outcome = Job::on("a b").of(iotoll(command).arg(dir.path())).exits(2);
        assert_eq!(outcome.stderr.matches("cannot work across ranks").count(), 1, "{outcome}");
    }
    let bound = Job::on("a a").where_rank(1, "set -- taskset -c 0 \"$@\"");
    if std::thread::available_parallelism().unwrap().get() > 1 {
        bound.of(iotoll("run --engine null --headroom")).exits(2).complains("--bind-to none");
    }
}

#[test]
#[ignore = "needs root, for namespaces"]
fn a_dry_run_shows_one_plan_with_the_total_at_stake() {
    let dir = Dir::temporary();
    let path = dir.file("data", 6 * MIB);
    let command = run_on(&path, "--op write --bytes 10m --dry-run").destroy(&path);
    let outcome = assert_untouched(&path, || Job::on("a a b").of(command).exits(0));
    outcome.prints("3 ranks on 2 hosts").prints("Each trial 9").prints("Would destroy 6 MiB");
    assert_eq!(outcome.stdout.matches("Plan of").count(), 1);
}
