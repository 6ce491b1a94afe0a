//! Which processes are billed, on what evidence, and what finding that evidence costs.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::fuse::{BurningDaemon, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::neighbours::Neighbour;
use crate::support::run::{Iotoll, iotoll};

pub const BURN: Duration = Duration::from_micros(200);

/// The shortest run that has time for a probe.
fn probed(target: &str) -> Iotoll {
    iotoll("run --bs 4k --engine sync --time 1s --trials 4 --warmup 200ms").arg(target)
}

/// The name and evidence of each process in the bill.
pub fn billed(record: &Value) -> Vec<(&str, &str)> {
    let parts = record.list("cases.0.summary.cpu.parts").iter();
    let processes = parts.filter(|part| part["kind"] == "process");
    let mut billed: Vec<_> =
        processes.map(|part| (part.text("name"), part.text("evidence"))).collect();
    billed.sort();
    billed
}

#[test]
#[ignore = "needs root, FUSE and the initial PID namespace"]
fn no_neighbour_of_a_daemon_is_billed_and_its_worker_is_never_overlooked() {
    let daemon = BurningDaemon::with_worker("daemon", "worker", BURN, Duration::ZERO);
    let _other_mount = BurningDaemon::start("other-daemon", BURN);
    let _agents = Neighbour::Agents.start();
    let command = probed(daemon.file()).words("--rate 1000iops");
    for command in [command.clone(), command.unprivileged()] {
        let record = command.record();
        let (case, billed) = (record.at("cases.0"), billed(&record));
        let helpers = [("daemon", "serves_target"), ("worker", "follows_load")];
        assert!(billed.iter().all(|process| helpers.contains(process)), "{billed:?}");
        // Steal can hide the worker from the probe, and then there must be no toll.
        assert!(billed == helpers || case.left_out("cpu").is_some(), "{billed:?}");
    }
}

#[test]
#[ignore = "needs root, FUSE and the initial PID namespace"]
fn the_probe_finds_the_worker_behind_a_daemon_without_root() {
    let daemon = BurningDaemon::with_worker("daemon", "worker", BURN, Duration::ZERO);
    let _agents = Neighbour::Agents.start();
    let record = probed(daemon.file()).words("--rate 1000iops").unprivileged().record();
    let worker_cores = record.at("cases.0").part_cores("process", "worker");
    assert!((0.18..0.3).contains(&worker_cores), "{worker_cores}");
}

#[test]
#[ignore = "needs FUSE and the initial PID namespace"]
fn a_worker_that_is_late_is_named_and_there_is_no_toll() {
    let daemon = BurningDaemon::with_worker("daemon", "worker", BURN, Duration::from_millis(200));
    let record = probed(daemon.file()).words("--rate 1000iops").record();
    let case = record.at("cases.0");
    let left_out = case.left_out("cpu").unwrap();
    assert_eq!((left_out.text("cause"), left_out.text("programs.0")), ("unproven_work", "worker"));
}

#[test]
#[ignore = "needs FUSE and the initial PID namespace"]
fn a_gate_tune_and_zones_all_find_the_worker_behind_a_daemon() {
    let daemon = BurningDaemon::with_worker("daemon", "worker", BURN, Duration::ZERO);
    for words in [
        "run --engine sync --bs 4k,8k --rate 1000iops --time 50ms --warmup 20ms --fail-on 90% --metrics rate --budget 1s",
        "tune --engine sync --mode direct --bs 4k --threads 1 --goal 1000iops --budget 3s",
        "zones --budget 1s",
    ] {
        let record = iotoll(words).arg(daemon.file()).words("--json -").spawn().finish().json();
        // At the full speed of `zones` the worker may lag too far to be billed, and is then named.
        let left_out = record.at("cases.0").left_out("cpu").filter(|_| words.starts_with("zones"));
        let is_named = left_out.is_some_and(|left_out| left_out["programs"][0] == "worker");
        assert!(billed(&record).contains(&("worker", "follows_load")) || is_named, "{words}");
    }
}

#[test]
#[ignore = "needs FUSE"]
fn what_a_probe_writes_counts_towards_the_cap() {
    let device = FuseDevice::sized(64 * MIB).mount();
    let record =
        probed(device.file()).words("--op write --max-write 20m").destroy(device.file()).record();
    let probe = record.at("cases.0.trials.0");
    assert_eq!(probe.text("role"), "probe");
    assert!(probe.count("bytes") > 0, "{probe}");
    let written: u64 = device.requests(Op::Write).iter().map(|write| write.length).sum();
    assert!(written <= 20 * MIB && written == record.count("written_bytes"), "{written}");
}

#[test]
#[ignore = "needs FUSE and the initial PID namespace"]
fn without_a_warm_up_there_is_no_probe_and_the_report_says_what_the_bill_rests_on() {
    let daemon = BurningDaemon::start("daemon", BURN);
    let command =
        iotoll("run --long --bs 4k --time 200ms --trials 2 --warmup 0").arg(daemon.file());
    let outcome = command.exits(0);
    outcome.prints("serves the storage");
    assert!(!outcome.stdout.contains("busy only during the I/O"), "{outcome}");
}
