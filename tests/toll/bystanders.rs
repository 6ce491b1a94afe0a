//! Other programs that run during a trial.

use std::convert::identity;
use std::time::Duration;

use serde_json::Value;

use crate::helpers::billed;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::neighbours::Spinner;
use crate::support::run::{Iotoll, iotoll, run_on};
use crate::support::{MIB, wait_until};

/// Reads a slow disk in five trials, while a program takes a core for half a second from the second on.
fn beside_a_burst(as_user: fn(Iotoll) -> Iotoll) -> Value {
    let disk = FuseDevice::sized(MIB).latency(Duration::from_millis(2)).mount();
    let mut running =
        as_user(run_on(disk.file(), "--bs 4k --bytes 1m --trials 5 --json -")).spawn();
    running.wait_until("the second trial", || disk.requests(Op::Read).len() > 260);
    let spinner = Spinner::start("passer-by");
    wait_until("the burst is over", || spinner.cpu_time() > Duration::from_millis(500));
    drop(spinner);
    running.exits(0).json()
}

#[test]
#[ignore = "needs FUSE and taskset"]
fn a_burst_is_not_billed() {
    for as_user in [identity, Iotoll::unprivileged] {
        let record = beside_a_burst(as_user);
        let trials = record.list("cases.0.trials").iter();
        let mut tasks = trials.flat_map(|trial| trial.list("hosts.0.cpu.tasks"));
        assert!(tasks.any(|task| task.number("cpu_ns") > 5e7), "the burst was in no trial");
        // The test serves the disk itself, under a name that starts with that of its suite.
        let billed = billed(&record);
        assert!(billed.iter().all(|(name, _)| name.starts_with("toll")), "{billed:?}");
    }
}

#[test]
#[ignore = "needs FUSE, taskset and an otherwise idle machine of at most four CPUs"]
fn a_trial_that_a_burst_spoilt_is_repeated_and_kept() {
    let record = beside_a_burst(Iotoll::unprivileged);
    let case = record.at("cases.0");
    let spoilt = case.at("trials.1");
    assert_eq!((spoilt.text("role"), spoilt.text("spoilt_by")), ("discarded", "burst"));
    assert!(spoilt.list("hosts.0.cpu.tasks").iter().any(|task| task.number("cpu_ns") > 1e8));
    assert_eq!((case.count("trials.5.round"), case.count("summary.trials")), (2, 5));
}

#[test]
#[ignore = "needs taskset"]
fn a_bystander_that_must_share_our_core_is_not_billed_and_gives_no_discount() {
    let _rival = Spinner::start("rival");
    let record = iotoll("run --engine null --cpus 0 --time 600ms --trials 3").quick().record();
    let cpu = record.at("cases.0.summary.cpu");
    assert_eq!(billed(&record), []);
    assert!(cpu.number("cores.mean") >= 0.95 * cpu.number("own_cores.mean"), "{cpu}");
}

#[test]
#[ignore = "needs root"]
fn with_hidepid_an_ordinary_user_is_told_that_the_bill_is_partial() {
    let hide = "mount -t proc -o hidepid=2 proc /proc && exec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"";
    let (dir, binary) = (Dir::public(), env!("CARGO_BIN_EXE_iotoll"));
    std::fs::copy(binary, dir.join("iotoll")).unwrap();
    let arguments = [
        "--mount",
        "sh",
        "-c",
        hide,
        "sh",
        &dir.join("iotoll"),
        "run",
        "--engine=null",
        "--time=100ms",
        "--trials=1",
        "--warmup=0",
        "--json=-",
    ];
    let record: Value = serde_json::from_str(&crate::support::tool("unshare", &arguments)).unwrap();
    assert!(record.has_finding("partial-cpu"));
    assert!(record.text("cases.0.summary.cpu.method").starts_with("scheduler-partial"));
}

#[test]
#[ignore = "needs root, tracepoints and the initial PID namespace"]
fn root_times_interrupts_without_the_tick() {
    // Each request is a timer interrupt on an idle CPU, which no tick would ever see.
    let command = iotoll("run --engine null --rate 2000iops --time 500ms").quick();
    let record = command.clone().record();
    assert!(
        record.text("cases.0.summary.cpu.method").ends_with("tracepoints")
            || record.text("cases.0.summary.cpu.method").ends_with("irq-accounting")
    );
    assert!(record.number("cases.0.summary.cpu.interrupt_share") > 0.0);
    assert!(
        !command.unprivileged().record().text("cases.0.summary.cpu.method").contains("tracepoints")
    );
}

#[test]
#[ignore = "needs FUSE and an otherwise idle machine"]
fn headroom_is_what_the_load_leaves() {
    let kept = |command: Iotoll| {
        let record = command.words("--headroom").record();
        let roles: Vec<_> = record
            .list("cases.0.trials")
            .iter()
            .map(|trial| trial.text("role").to_owned())
            .collect();
        assert_eq!(roles, ["measure", "measure", "headroom", "headroom"]);
        assert!(record.number("cases.0.summary.headroom.rate_ratio") > 0.0);
        record.number("cases.0.summary.headroom.kept_share.mean")
    };
    let cpus = std::thread::available_parallelism().unwrap();
    let beside_everything = kept(
        iotoll(&format!(
            "run --engine null --time 400ms --threads {cpus} --cpus 0-{}",
            cpus.get() - 1
        ))
        .quick(),
    );
    let disk = FuseDevice::sized(MIB).latency(Duration::from_millis(20)).mount();
    let beside_little = kept(run_on(disk.file(), "--bs 4k --time 400ms"));
    assert!(beside_everything < 0.1 && beside_little > 0.5, "{beside_everything}, {beside_little}");
}
