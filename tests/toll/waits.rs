//! `--why`: what slow calls wait for, and because of whom.

use std::time::Duration;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::programs::Program;
use crate::support::run::{iotoll, run_on};
use crate::support::waits::{Planted, Seen};
use crate::support::watch::saved;

/// A busy machine adds waits for a CPU, and anyone may be behind those.
fn finds(planted: Planted) -> Seen {
    let seen = planted.run(Duration::from_secs(1));
    let is_planted = |name: &str| planted.waits().contains(&name);
    let waits = seen.call.list("waits");
    assert!(waits.iter().any(|wait| is_planted(wait.text("name"))), "{}", seen.report);
    let blamed = seen.blamed(is_planted);
    assert!(seen.culprit.map_or(blamed.is_empty(), |pid| blamed.contains(&pid)), "{}", seen.report);
    assert!(!seen.blamed(|name| name != "cpu").contains(&seen.bystander), "{}", seen.report);
    let waited: f64 = waits.iter().map(|wait| wait.number("seconds")).sum();
    assert!(waited <= 1.001 * seen.call.number("seconds"), "{}", seen.call);
    seen
}

#[test]
#[ignore = "needs root, eBPF, loop devices and fio"]
fn a_bulk_writer_on_the_same_filesystem_is_blamed() {
    for planted in [Planted::WriterOnExt4, Planted::WriterOnXfs, Planted::WriterOnBtrfs] {
        finds(planted);
    }
}

#[test]
#[ignore = "needs root, eBPF, loop devices, FUSE and fio"]
fn a_reader_that_fills_a_disk_or_a_daemon_is_named_in_the_opening() {
    for planted in [Planted::ReaderOnDisk, Planted::BusyDaemon] {
        let seen = finds(planted);
        let opening = seen.report.split("\n\n").next().unwrap();
        assert!(opening.contains(&seen.culprit.unwrap().to_string()), "{}", seen.report);
    }
}

#[test]
#[ignore = "needs root, eBPF, loop devices and fio"]
fn a_hog_on_the_same_cpu_is_blamed() {
    finds(Planted::CpuHog);
}

#[test]
#[ignore = "needs root, eBPF, loop devices, FUSE, cgroup v1 and fio"]
fn no_one_is_blamed_for_a_limit_or_for_slow_flushes() {
    finds(Planted::IoLimit);
    let seen = finds(Planted::SlowFlushes);
    assert!(seen.call.number("latency_ns.p50") > 0.97 * 10e6, "{}", seen.call);
}

#[test]
#[ignore = "needs root, eBPF and FUSE"]
fn a_running_program_has_its_calls_timed_and_held_to_a_condition() {
    let (dir, disk) =
        (Dir::temporary(), FuseDevice::sized(MIB).latency(Duration::from_millis(10)).mount());
    let reader = Program::Reader(50).start("reader", disk.file(), Duration::from_secs(4));
    let options = format!("--why --time 1s --interval 500ms --pid {}", reader.pid());
    let command = iotoll("watch --json").arg(&dir.join("record.json")).words(&options);
    command.words("--require pread64.p50>9ms --require pread64.p99<5ms").spawn().finish();
    let record = saved(&dir);
    let met = Vec::from_iter(record.list("requirements").iter().map(|one| one["met"] == true));
    assert_eq!(met, [true, false]);
    assert_eq!(record.text("cases.0.summary.waits.0.name"), "daemon");
}

#[test]
#[ignore = "needs root, eBPF and FUSE"]
fn a_stall_in_a_workload_names_its_wait() {
    let disk = FuseDevice::sized(MIB).service_time(|request| {
        Duration::from_millis(if request.offset == MIB / 2 { 1100 } else { 0 })
    });
    let disk = disk.mount();
    let options =
        "--why --engine sync --bs 4k --pattern sequential --time 500ms --trials 1 --warmup 0";
    let record = run_on(disk.file(), options).record();
    let findings = record["findings"].to_string();
    assert!(findings.contains("a wait for the filesystem's daemon"), "{findings}");
}

#[test]
#[ignore = "needs root, eBPF and FUSE"]
fn a_difference_in_time_is_explained_by_a_wait() {
    let (dir, disk) =
        (Dir::temporary(), FuseDevice::sized(MIB).latency(Duration::from_millis(50)).mount());
    let [old, new] = [1, 15].map(|count| {
        let record = dir.join(&format!("{count}.json"));
        let dd = format!("-- dd if={} of=/dev/null bs=4k count={count}", disk.file());
        iotoll("watch --why --no-sync --json").arg(&record).words(&dd).exits(0);
        record
    });
    let outcome = iotoll("diff").arg(&old).arg(&new).exits(0);
    outcome.prints("NEW waits").prints("longer per run than OLD for the filesystem's daemon");
}
