//! Who appears on the CPU bill. How exact its figures are is for `benches/accuracy`, on a quiet machine.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};

const PART_KINDS: [&str; 7] =
    ["user", "system", "ring", "kernel_thread", "process", "interrupt", "unattributed"];

/// Runs the command, checks that its parts add up, and returns its case.
#[track_caller]
fn billed(command: Iotoll) -> Value {
    let case = command.record().at("cases.0").clone();
    let cpu = case.at("summary.cpu");
    assert!(cpu.list("parts").iter().all(|part| PART_KINDS.contains(&part.text("kind"))), "{cpu}");
    let sum: f64 = cpu.list("parts").iter().map(|part| part.number("cores")).sum();
    assert!((sum - cpu.number("cores.mean")).abs() < 1e-6, "{cpu}");
    case
}

#[track_caller]
fn assert_named_for_root_and_for_a_user(command: Iotoll, kind: &str, name: &str) {
    for command in [command.clone(), command.unprivileged()] {
        let case = billed(command);
        assert!(
            case.part_cores(kind, name) > 0.0,
            "no {kind} {name} in {}",
            case.at("summary.cpu")
        );
    }
}

#[test]
fn a_loop_without_system_calls_is_billed_as_our_own_user_time() {
    // The kernel tells user from system time by sampling, so the amount of work is fixed.
    let case = billed(iotoll("run --engine null --bs 4k --bytes 2g").quick());
    let cpu = case.at("summary.cpu");
    assert!(case.part_cores("user", "") > case.part_cores("system", ""), "{cpu}");
    assert!((0.01..1.1).contains(&cpu.number("own_cores.mean")), "{cpu}");
}

#[test]
fn the_cost_per_io_and_per_gib_follow_from_cores_and_rate() {
    let case = billed(iotoll("run --engine null --bs 64k --trials 1").quick());
    let mean = |name: &str| case.at("summary").at(name).number("mean");
    let cores = mean("cpu.cores");
    assert!((mean("cpu.ns_per_io") * mean("iops") / 1e9 - cores).abs() < 1e-6);
    assert!(
        (mean("cpu.seconds_per_gib") * mean("bytes_per_second") / f64::from(1 << 30) - cores).abs()
            < 1e-6
    );
}

#[test]
fn making_and_checking_data_is_shown_beside_the_toll() {
    let dir = Dir::temporary();
    let case =
        billed(run_on(dir.path(), "--op mixed --read-share 50 --verify --size 4m --bs 256k"));
    assert!(case.number("summary.cpu.payload_cores.mean") > 0.0);
}

#[test]
#[ignore = "needs root, loop devices and io_uring"]
fn the_polling_thread_is_named() {
    let mount = Mount::ext4(32 * MIB);
    let command =
        run_on(mount.path(), "--size 8m --pattern random --engine uring-sqpoll --depth 8");
    assert_named_for_root_and_for_a_user(command, "ring", "iou-sqp");
}

#[test]
#[ignore = "needs root, loop devices and io_uring"]
fn the_workers_behind_buffered_io_uring_writes_are_named() {
    let mount = Mount::ext4(64 * MIB);
    let command = run_on(
        mount.path(),
        "--size 16m --op write --bs 32k --mode buffered --engine uring --depth 8",
    );
    assert_named_for_root_and_for_a_user(command, "ring", "iou-wrk");
}

#[test]
#[ignore = "needs root, loop devices and the initial PID namespace"]
fn the_loop_drivers_threads_are_named() {
    let mount = Mount::ext4(32 * MIB);
    assert_named_for_root_and_for_a_user(
        run_on(mount.path(), "--size 8m --time 300ms"),
        "kernel_thread",
        "loop",
    );
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_fuse_daemon_is_billed_by_name_for_what_it_burns() {
    const NAME: &str = "odd (name) 1";
    let burn = Duration::from_millis(2);
    let daemon = BurningDaemon::start(NAME, burn);
    let command = run_on(daemon.file(), "--pattern random --time 300ms");
    for command in [command.clone(), command.unprivileged()] {
        let case = billed(command);
        // CPU time, unlike speed, hardly depends on what else the machine is doing.
        let seconds_per_io = case.part_cores("process", NAME) / case.number("summary.iops.mean");
        assert!(
            (0.9..1.3).contains(&(seconds_per_io / burn.as_secs_f64())),
            "{seconds_per_io}: {}",
            case["summary"]
        );
    }
}

#[test]
#[ignore = "needs root and the initial PID namespace"]
fn a_hidden_machine_is_flagged_as_partial_cpu() {
    let command = iotoll("run --engine null").quick();
    assert!(!command.clone().record().has_finding("partial-cpu"));
    let in_namespace =
        command.clone().under(&["unshare", "--pid", "--kill-child", "--mount-proc"]).record();
    assert!(in_namespace.has_finding("partial-cpu"));
    assert!(in_namespace.number("cases.0.summary.cpu.own_cores.mean") > 0.0);
}
