//! The bill of a host with several ranks.

use std::time::Duration;

use crate::job::Job;
use crate::support::MIB;
use crate::support::fuse::{BurningDaemon, FuseDevice};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn ranks_that_share_a_host_count_its_cpu_once() {
    let daemon = BurningDaemon::start("shared-server", Duration::from_millis(2));
    let record = Job::on("a a a").of(run_on(daemon.file(), "--bs 4k --time 300ms")).record();
    let case = record.at("cases.0");
    let seconds_per_io =
        case.part_cores("process", "shared-server") / case.number("summary.iops.mean");
    assert!((1.8e-3..5e-3).contains(&seconds_per_io), "{seconds_per_io} s for each I/O");
    for trial in case.list("trials") {
        let [host] = trial.list("hosts") else { panic!("{trial}") };
        assert!(host.list("cpu.tasks").iter().all(|task| task["name"] != "iotoll"), "{host}");
    }
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn ranks_switch_their_load_together_so_that_a_worker_is_seen_to_follow_it() {
    let burn = Duration::from_micros(200);
    let daemon = BurningDaemon::with_worker("daemon", "worker", burn, Duration::ZERO);
    let options = "--bs 4k --rate 1000iops --time 1s --trials 5 --warmup 200ms";
    let record = Job::on("a a").of(iotoll("run").arg(daemon.file()).words(options)).record();
    let parts = record.list("cases.0.summary.cpu.parts");
    let evidence =
        |name: &str| Some(parts.iter().find(|part| part["name"] == name)?.text("evidence"));
    assert_eq!(
        (evidence("daemon"), evidence("worker")),
        (Some("serves_target"), Some("follows_load"))
    );
}

#[test]
#[ignore = "needs root, for namespaces"]
fn the_own_time_of_every_rank_is_in_its_hosts_bill() {
    let command = iotoll("run --engine null --bs 4k --bytes 500m --trials 1").quick();
    let record = Job::on("a a a a b").of(command).record();
    let first = record.at("cases.0.trials.0.hosts.0");
    let own_ns = first.number("cpu.own.user_ns") + first.number("cpu.own.system_ns");
    let like_ranks = own_ns / first.number("workloads.0.busiest_thread_ns");
    assert!((1.5..4.5).contains(&like_ranks), "four ranks cost as much as {like_ranks}");
    let unnamed_ns = first["cpu"]["cgroup_surplus_ns"].as_f64().unwrap_or(0.0);
    assert!(unnamed_ns < own_ns / 2.0, "the other ranks are also in the remainder: {first}");
    let hosts = record.list("cases.0.summary.hosts");
    let sum: f64 = hosts.iter().map(|host| host.number("cpu.own_cores.mean")).sum();
    assert!((sum / record.number("cases.0.summary.cpu.own_cores.mean") - 1.0).abs() < 1e-9);
    assert!(record.has_finding("shared-kernel"));
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn waiting_for_a_straggler_is_neither_billed_nor_spun_through() {
    let device = FuseDevice::sized(3 * MIB)
        .service_time(|read| Duration::from_millis(if read.offset >= 2 * MIB { 700 } else { 0 }))
        .mount();
    let record = Job::on("a a a").of(run_on(device.file(), "--bytes 3m")).record();
    let case = record.at("cases.0");
    // Two ranks wait for nearly the whole of each trial, and spinning would take them a core or two.
    let billed = case.number("summary.cpu.own_cores.mean") + case.part_cores("process", "iotoll");
    assert!(billed < 0.3, "{billed} cores");
    assert!(case.number("summary.cpu.meter_cores") < 0.5, "{}", case.at("summary.cpu"));
}
