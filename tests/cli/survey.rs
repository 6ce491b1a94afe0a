//! `survey`: the standard rows, and how little it writes.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll};

const READ_ROWS: [&str; 5] = [
    "read random direct 1",
    "read random direct 32",
    "read seq buffered 1",
    "read seq direct 1",
    "read seq direct 1",
];

fn survey(target: &str, options: &str) -> Iotoll {
    iotoll("survey").arg(target).words("--time 30ms").words(options).quick()
}

/// Each row that ran as its operation, pattern, mode and depth, sorted.
fn rows(record: &Value) -> Vec<String> {
    let done = record.list("cases").iter().filter(|case| case["status"] == "done");
    let describe = |workload: &Value| {
        let [op, pattern, mode] = ["op", "pattern", "mode"].map(|field| workload.text(field));
        format!("{op} {pattern} {mode} {}", workload.count("depth"))
    };
    let mut rows: Vec<_> = done.map(|case| describe(case.at("workloads.0"))).collect();
    rows.sort();
    rows
}

#[test]
fn the_current_directory_is_surveyed_on_one_screen_and_left_empty() {
    let dir = Dir::temporary();
    let outcome = iotoll("survey --time 30ms --size 8m").quick().in_directory(dir.path()).exits(0);
    // Other tests' I/O can hide the toll, so the suite of the toll checks that it is shown.
    for word in ["IOPS", "p99", "intervals", "wrote", "database"] {
        outcome.prints(word);
    }
    assert!(
        outcome.stdout.lines().count() <= 50
            && outcome.stdout.lines().all(|line| line.chars().count() <= 100),
        "{outcome}"
    );
    assert!(names_in(dir.path()).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn no_arguments_at_all_start_a_survey_of_the_current_directory() {
    let device = FuseDevice::sized(256 * MIB).scratch_files().rate(50e6).mount();
    let mut running = iotoll("").in_directory(device.directory()).unprivileged().spawn();
    running.wait_until("it writes a scratch file", || !device.requests(Op::Write).is_empty());
    running.signal(rustix::process::Signal::INT);
    running.exits(130);
    assert_eq!(names_in(device.directory()), ["device"]);
}

#[test]
#[ignore = "needs root, loop devices, seccomp and AIO"]
fn a_directory_gets_all_nine_rows_without_root_or_io_uring() {
    let mount = Mount::ext4(128 * MIB);
    let record = survey(mount.path(), "--size 8m").unprivileged().without_io_uring().record();
    let write_rows = ["write random direct 1", "write seq buffered 1", "write seq direct 1"];
    let rows = rows(&record);
    assert!(
        rows.len() == 9
            && READ_ROWS.iter().chain(&write_rows).all(|row| rows.contains(&row.to_string())),
        "{rows:?}"
    );
    assert_eq!(record.text("cases.0.workloads.0.pages"), "normal");
    assert_eq!(record.text("cases.8.workloads.0.requested_pages"), "huge");
}

/// That job is `fio --rw=write --ioengine=sync --fdatasync=1 --size=22m --bs=2300`.
#[test]
#[ignore = "needs root and FUSE"]
fn commits_are_the_appends_of_etcds_job_and_their_latency_includes_the_flush() {
    let flush_time = |op| Duration::from_millis(if op == Op::Fdatasync { 4 } else { 0 });
    let device = FuseDevice::sized(256 * MIB).scratch_files();
    let device = device.service_time(move |request| flush_time(request.op)).mount();
    let record = survey(device.directory(), "--size 4m --trials 1").record();
    let log = device.log();
    let commits = log.iter().skip_while(|request| request.length != 2300).take(2);
    let commits: Vec<_> = commits.map(|request| (request.op, request.offset)).collect();
    assert_eq!(commits, [(Op::Write, 0), (Op::Fdatasync, 0)]);
    let mut appends = log.iter().filter(|request| request.length == 2300).zip(0..);
    assert!(
        appends.all(|(write, at)| write.offset == at * 2300 && write.flags & libc::O_DIRECT == 0)
    );

    let summary = record.at("cases.7.summary");
    let parts_ns =
        summary.number("write.latency_ns.mean") + summary.number("flush.latency_ns.mean");
    assert!((summary.number("commit_latency_ns.mean") - parts_ns).abs() < 1.0, "{summary}");
    let median_ns = summary.number("commit_latency_ns.p50");
    assert!(median_ns > 3.9e6 && record.number("assessment.commits.median_ns") == median_ns);
}

#[test]
fn an_existing_file_gets_only_the_read_rows() {
    let dir = Dir::temporary();
    let file = dir.file("file", 8 * MIB);
    let record = assert_untouched(&file, || survey(&file, "").record());
    assert!(
        !rows(&record).is_empty()
            && record.list("cases").iter().all(|case| case.at("workloads.0.op") == "read")
    );
    assert_eq!(record.count("written_bytes"), 0);
}

#[test]
#[ignore = "needs root, loop devices and io_uring"]
fn a_device_gets_the_write_rows_only_with_consent() {
    let device = LoopDevice::filled(8 * MIB);
    assert_eq!(
        rows(&assert_untouched(device.path(), || survey(device.path(), "").record())),
        READ_ROWS
    );
    let read_only = survey(device.path(), "--max-write 0").destroy(device.path());
    assert_eq!(rows(&assert_untouched(device.path(), || read_only.record())), READ_ROWS);
    assert_eq!(rows(&survey(device.path(), "").destroy(device.path()).record()).len(), 9);
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn it_keeps_to_its_write_cap_and_says_how_much_it_wrote() {
    let device = FuseDevice::sized(4096 * MIB).scratch_files().page_cached().mount();
    let record = survey(device.directory(), "--max-write 40m").record();
    let written: u64 = device.requests(Op::Write).iter().map(|write| write.length).sum();
    assert!(
        written <= record.count("written_bytes") && record.count("written_bytes") <= 40 * MIB,
        "{written}"
    );
    assert!(
        written > record.count("written_bytes") * 3 / 4,
        "{written} of {}",
        record["written_bytes"]
    );
    assert_eq!(rows(&record).len(), 9);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_directory_is_not_written_at_all_under_a_cap_of_zero() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    survey(device.directory(), "--max-write 0").exits(2).complains("--max-write");
    assert!(device.requests(Op::Write).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn slow_media_get_a_small_scratch_file_and_little_dirty_data() {
    let device = FuseDevice::sized(8192 * MIB).scratch_files().page_cached().rate(20e6).mount();
    let record =
        iotoll("survey --time 30ms --trials 1 --warmup 0").arg(device.directory()).record();
    // A file of the usual 1 GiB would take this device most of a minute.
    assert!(record.count("written_bytes") < 256 * MIB, "{}", record["written_bytes"]);
}

#[test]
fn a_bare_name_is_surveyed_unless_it_is_a_command() {
    let dir = Dir::temporary();
    for name in ["data", "report"] {
        std::fs::create_dir(dir.join(name)).unwrap();
    }
    let typed = |words| iotoll(words).in_directory(dir.path());
    typed("data --dry-run").exits(0).prints("iotoll survey").prints(&dir.join("data"));
    typed("report").exits(2).complains("RECORD");
    typed("survy").exits(2).complains("'survey'");
}

#[test]
#[ignore = "needs root and FUSE"]
fn short_trials_of_a_capped_volume_give_the_rate_that_it_holds() {
    let device = FuseDevice::sized(64 * MIB).capped_iops(200.0, Duration::from_millis(500)).mount();
    let (dir, options) = (Dir::temporary(), "--pattern random --time 125ms --trials 5 --json");
    let saved = dir.join("run.json");
    let run = iotoll("run").arg(device.file()).words(options).arg(&saved);
    run.exits(0).prints("is capped").prints("bursts");
    let record = iotoll("report").arg(&saved).record();
    assert!((record.number("caps.0.iops") - 200.0).abs() < 6.0, "{}", record["caps"]);
    // A busy machine may lose some requests, but nothing can add any.
    let iops = record.number("cases.0.summary.iops.mean");
    assert!((150.0..206.0).contains(&iops), "{iops}");
}
