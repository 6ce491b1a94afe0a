//! Which engine runs, and what happens where one cannot.

use std::fs;

use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};

#[test]
fn null_needs_no_target_and_does_exactly_what_is_asked() {
    let record = iotoll("run --engine null --bs 4k --bytes 4m --depth 8").quick().record();
    for trial in record.list("cases.0.trials") {
        assert_eq!((trial.count("ios"), trial.count("bytes")), (1024, 4 * MIB));
    }
    assert_eq!(record.count("written_bytes"), 0);
}

#[test]
#[ignore = "needs root and FUSE"]
fn null_sends_nothing_to_a_target() {
    let device = FuseDevice::sized(MIB).mount();
    assert!(run_on(device.file(), "--engine null").record().count("cases.0.summary.read.ios") > 0);
    assert!(device.requests(Op::Read).is_empty());
}

#[test]
fn mmap_is_buffered_unless_told_otherwise() {
    let dir = Dir::temporary();
    let record = run_on(&dir.file("file", MIB), "--engine mmap").record();
    assert_eq!(record.text("cases.0.workloads.0.mode"), "buffered");
}

#[test]
#[ignore = "needs io_uring and direct I/O"]
fn auto_is_sync_at_depth_one_and_io_uring_above() {
    let dir = Dir::temporary();
    let file = dir.file("file", 4 * MIB);
    for (depth, engine) in [("1", "sync"), ("8", "uring")] {
        let record = run_on(&file, "--pattern random --depth").arg(depth).record();
        let workload = record.at("cases.0.workloads.0");
        assert_eq!([workload.text("engine"), workload.text("mode")], [engine, "direct"]);
        assert!(!record.at("notes").to_string().contains("io_uring"), "{}", record["notes"]);
    }
}

#[test]
#[ignore = "needs seccomp and AIO"]
fn auto_falls_back_with_a_note_where_io_uring_is_forbidden() {
    let dir = Dir::temporary();
    let path = dir.join("record.json");
    let command =
        run_on(&dir.file("file", 4 * MIB), "--pattern random --depth 8").arg("--json").arg(&path);
    command.without_io_uring().exits(0).prints("io_uring");
    let record = iotoll("report").arg(&path).record();
    assert_eq!(record.text("cases.0.workloads.0.engine"), "aio");
    assert!(record.at("notes").to_string().contains("io_uring"));
}

#[test]
#[ignore = "needs seccomp"]
fn a_forbidden_engine_is_an_error_alone_and_a_skipped_row_in_a_list() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    run_on(&file, "--engine uring").without_io_uring().exits(2).complains("seccomp");
    let record = run_on(&file, "--engine sync,uring,uring-sqpoll").without_io_uring().record();
    let statuses: Vec<_> = record.list("cases").iter().map(|case| case.text("status")).collect();
    assert_eq!(statuses, ["done", "skipped", "skipped"]);
}

#[test]
#[ignore = "needs root, loop devices and io_uring"]
fn iopoll_is_refused_on_a_device_without_poll_queues() {
    let device = LoopDevice::filled(MIB);
    run_on(device.path(), "--engine uring-iopoll").exits(2).complains("poll");
}

#[test]
#[ignore = "needs root, loop devices, io_uring and prlimit"]
fn io_uring_works_for_a_user_who_may_not_lock_its_buffers() {
    let mount = Mount::ext4(64 * MIB);
    let command =
        run_on(mount.path(), "--engine uring --depth 16 --bs 1m --size 16m").unprivileged();
    let record = command.under(&["prlimit", "--memlock=1048576"]).record();
    assert!(record.count("cases.0.summary.read.ios") > 0);
}

#[test]
#[ignore = "needs root"]
fn without_direct_io_the_default_is_buffered_and_asking_for_it_is_an_error() {
    let mount = Mount::of("ramfs", &["-t", "ramfs"]);
    let file = mount.dir().file("file", MIB);
    for target in [&file, mount.path()] {
        assert_eq!(
            run_on(target, "--size 1m").record().text("cases.0.workloads.0.mode"),
            "buffered"
        );
        run_on(target, "--size 1m --mode direct").exits(2).complains("direct");
    }
}

#[test]
fn workers_run_on_the_cpus_given() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..rustix::thread::CpuSet::MAX_CPU).rfind(|&cpu| allowed.is_set(cpu)).unwrap();
    let mut running =
        iotoll(&format!("run --engine null --rate 100iops --time 10min --cpus {cpu}"))
            .quick()
            .spawn();
    let (tasks, pinned) =
        (format!("/proc/{}/task", running.pid()), format!("Cpus_allowed_list:\t{cpu}\n"));
    running.wait_until("a thread is pinned", || {
        let mut tasks = fs::read_dir(&tasks).unwrap().flatten();
        tasks.any(|task| {
            fs::read_to_string(task.path().join("status")).is_ok_and(|text| text.contains(&pinned))
        })
    });
    iotoll("run --engine null --cpus 100000").quick().exits(2).complains("100000");
}
