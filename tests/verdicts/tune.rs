use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::MIB;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::fuse::{Behaviour, Fault, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll};

fn tune(target: &str, options: &str) -> Iotoll {
    iotoll("tune").arg(target).words(options)
}

/// 50 IOPS for each request in flight, up to 200. It is slow enough to keep that up under load.
fn knee_at_four() -> Behaviour {
    FuseDevice::sized(64 * MIB).latency(Duration::from_millis(20)).served_at_once(4)
}

fn best(record: &Value) -> &Value {
    &record.list("cases")[record.count("tuning.best") as usize]
}

#[test]
#[ignore = "needs root and FUSE"]
fn it_finds_the_knee_and_report_says_the_same() {
    let (device, dir) = (knee_at_four().mount(), Dir::temporary());
    let saved = dir.join("tune.json");
    let options = "--bs 4k --engine sync --mode direct --threads 1,2,4 --time 400ms --json";
    let shown = tune(device.file(), options).arg(&saved).exits(0);
    shown.prints("frontier").prints("That is the knee").prints("fresh 5 winner");
    assert_eq!(iotoll("report").arg(&saved).exits(0).stdout, shown.stdout);

    let record = iotoll("report").arg(&saved).record();
    assert_eq!(best(&record).count("workloads.0.threads"), 4);
    assert_eq!(best(&record).measured_trials().len(), 5);
    let line = record.text("tuning.command");
    shown.prints(line);
    let repeated = iotoll(line.strip_prefix("iotoll ").unwrap()).quick().record();
    assert_eq!(repeated.at("cases.0.workloads"), best(&record).at("workloads"));
}

/// Two in flight give 100 IOPS in 20 ms, and sixteen give 200 in 80 ms unless they are paced.
#[test]
#[ignore = "needs root and FUSE"]
fn a_bound_on_latency_is_searched_between_two_depths_by_the_offered_rate() {
    let device = knee_at_four().mount();
    let options = "--bs 4k --engine uring --mode direct --depth 2,16 --threads 1 --max-p99 60ms";
    let record = tune(device.file(), options).words("--time 400ms --trials 3").record();
    let offered_iops = best(&record).number("paced_iops");
    assert!((120.0..=205.0).contains(&offered_iops), "{}", record["tuning"]);
    assert!(record.text("tuning.command").contains(&format!("--rate {offered_iops}iops")));
    let broke = &record.list("cases")[record.count("tuning.first_to_break") as usize];
    assert!(broke.count("workloads.0.depth") == 16 && broke["paced_iops"].is_null());
}

#[test]
#[ignore = "needs root and FUSE"]
fn by_default_it_only_reads() {
    let device = FuseDevice::sized(4 * MIB).mount();
    tune(device.file(), "--budget 2s").searches();
    let log = device.log();
    assert!(!log.is_empty() && log.iter().all(|request| request.op == Op::Read));
}

#[test]
#[ignore = "needs root and FUSE"]
fn no_scratch_file_is_left() {
    for options in ["--op read", "--op write --mode buffered"] {
        let device = FuseDevice::sized(64 * MIB).scratch_files().page_cached().mount();
        tune(device.directory(), options).words("--size 1m --budget 2s").searches();
        assert!(!device.requests(Op::Write).is_empty());
        assert_eq!(names_in(device.directory()), ["device"]);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_goal_is_met_at_its_own_pace_and_only_tried_candidates_are_saved() {
    let device = knee_at_four().mount();
    let record = tune(device.file(), "--pattern random --goal 80iops --budget 10s --time 250ms");
    let record = record.record();
    assert_eq!(record.text("tuning.outcome"), "confirmed");
    let winner = best(&record);
    assert!(winner.count("workloads.0.depth") * winner.count("workloads.0.threads") >= 2);
    assert!(winner.number("summary.iops.mean") < 90.0, "it was not paced");
    assert!(record.text("tuning.command").contains("--rate 80iops"));
    let cases = record.list("cases");
    assert!((cases.len() as u64) < record.count("tuning.candidates"));
    assert!(cases.iter().all(|case| case["status"] == "skipped" || case["trials"][0].is_object()));
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_rate_or_a_latency_out_of_reach_exits_4_with_the_best_found() {
    let device = knee_at_four().mount();
    for goal in ["--goal 5000iops", "--goal 50iops --max-p99 1ms"] {
        let outcome = tune(device.file(), goal).words("--budget 4s").exits(4);
        outcome.prints("The best found is").prints("iotoll run").complains("out of reach");
    }
}

/// Filling the usual scratch file would take 200 s here, and one deep queue a minute to drain.
#[test]
#[ignore = "needs root and FUSE"]
fn the_budget_holds_on_a_slow_device() {
    let slow = || FuseDevice::sized(8192 * MIB).scratch_files().page_cached().rate(5e6).mount();
    for options in ["--op read", "--op write --mode buffered"] {
        let (device, began) = (slow(), Instant::now());
        // Whether so short a search confirms its winner depends on delays, but it must have one.
        tune(device.directory(), options).words("--budget 4s").searches().prints("iotoll run");
        assert!(began.elapsed() < Duration::from_secs(8), "{options}: {:?}", began.elapsed());
    }
    let (device, began) = (slow(), Instant::now());
    tune(device.file(), "--bs 1m --depth 128 --budget 4s").exits(4).complains("raise --budget");
    assert!(began.elapsed() < Duration::from_secs(8), "{:?}", began.elapsed());
    tune(slow().directory(), "--size 1g --budget 4s").exits(2).complains("raise --budget");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_signal_or_an_error_keeps_the_record() {
    let device = knee_at_four().mount();
    let start = |more_requests| {
        let (before, mut running) = (device.log().len(), tune(device.file(), "--json -").spawn());
        running.wait_until("it searches", || device.log().len() > before + more_requests);
        running
    };
    let running = start(40);
    running.signal(Signal::INT);
    let record = running.exits(130).json();
    assert_eq!(
        (&record["complete"], record.text("tuning.outcome")),
        (&false.into(), "unconfirmed")
    );
    assert!(record.count("cases.0.trials.0.ios") > 0 && record.list("cases").len() < 10);

    let running = start(40);
    device.inject(Fault::Error { op: Op::Read, range: 0..64 * MIB, errno: libc::EIO });
    let record = running.exits(1).json();
    assert!(record.list("cases").iter().any(|case| case["status"] == "failed"));
}

#[test]
fn writing_needs_consent_keeps_to_its_cap_and_never_passes_consent_on() {
    let dir = Dir::temporary();
    let file = dir.file("data", 4 * MIB);
    let writing = || tune(&file, "--op write --budget 4s --max-write 20m");
    assert_untouched(&file, || writing().exits(3));
    assert_untouched(&file, || writing().destroy(&file).arg("--dry-run").exits(0))
        .prints("candidates, which would be searched");
    let record = writing().destroy(&file).words("--json -").searches().json();
    assert!((1..=20 * MIB).contains(&record.count("written_bytes")));
    let line = record.text("tuning.command");
    assert!(line.contains("--op write") && !line.contains("--destroy"), "{line}");
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let dir = Dir::temporary();
    let file = dir.file("data", MIB);
    for (options, cause) in [
        ("--engine null", "does no I/O"),
        ("--mode cached", "measures the page cache"),
        ("--op read,write", "takes one value"),
        ("--rate 1MB/s", "use --goal"),
        ("--budget 0", "too short"),
        ("--goal 500", "expected a rate"),
        ("--engine sync --depth 8", "synchronous"),
        ("--threads 0", "out of range"),
        ("--depth 4294967295 --bs 8p", "out of range"),
    ] {
        tune(&file, options).exits(2).complains(cause);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_capped_volume_confirms_no_goal_beyond_its_sustained_rate() {
    let device = FuseDevice::sized(64 * MIB).capped_rate(5e6, Duration::from_secs(1)).mount();
    let options = "--goal 6MB/s --engine sync --mode direct --bs 64k --threads 1 --budget 10s";
    let record = tune(device.file(), options).words("--json -").exits(4).json();
    assert_eq!(record.text("tuning.outcome"), "out_of_reach");
    assert!(record.number("tuning.points.0.bytes_per_second") < 1.03 * 5e6, "{}", record["tuning"]);
}
