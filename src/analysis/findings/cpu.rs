//! Checks for a CPU that was the limit, was withheld, or could not be counted well.

use std::collections::BTreeSet;

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Command, Flag, raise, step};
use crate::analysis::bottleneck::busiest_thread_cores;
use crate::analysis::disturbance::MAX_STEAL_SHARE;
use crate::analysis::machine::Machine;
use crate::plan::format::{percent, seconds};
use crate::record::{Evidence, LimitKind, LoadKind};

/// Other tasks' clocks can lag by a tick, which is up to this long.
const SHORTEST_TRIAL_SECONDS: f64 = 0.01;
const MIN_EXACT_SHARE: f64 = 0.9;
const PEGGED_SHARE: f64 = 0.9;
const MIN_IDLE_SHARE: f64 = 0.05;

pub fn cpu_bound(subject: &Subject) -> Option<Occurrence> {
    // A polling thread is always busy, whatever the device does.
    subject.workload(|workload| workload.engine().capabilities().polling.is_none())?;
    let thread_cores = busiest_thread_cores(&subject.trials, subject.bill);
    let allowed = allowed_cpus(subject);
    let is_full = (is_saturated(subject) && !is_crowded(subject))
        || allowed.as_ref().is_some_and(|cpus| fills(cpus, subject));
    if !is_full && thread_cores < PEGGED_SHARE {
        return None;
    }
    let threads: f64 = subject.case.workloads.iter().map(|one| f64::from(one.threads)).sum();
    let has_room = !is_full && usable_cores(subject).is_none_or(|cores| cores > threads.max(1.0));
    let (what, advice) = if has_room {
        ("One thread kept a core busy", [raise(Flag::Threads), raise(Flag::Bs)])
    } else {
        let tune = step("let `iotoll tune` search for settings that need less CPU");
        ("Every CPU that the run may use was busy", [raise(Flag::Bs), tune])
    };
    let idle_share = subject.summary.cpu.idle_share;
    let evidence = json!({"busiest_thread_cores": thread_cores, "idle_share": idle_share, "allowed_cpus": allowed});
    Some(
        found(evidence, format!("{what}, so the storage may be faster than this."), advice)
            .cause(has_room),
    )
}

/// Returns the CPUs that `--cpus`, a cpuset or the affinity left to the load, if not all.
fn allowed_cpus(subject: &Subject) -> Option<BTreeSet<usize>> {
    let Machine { settings, host, .. } = subject.machine;
    let cpus = if settings.cpus.is_empty() { host.allowed_cpus.as_ref()? } else { &settings.cpus };
    Some(BTreeSet::from_iter(cpus.iter().copied()))
        .filter(|cpus| cpus.len() < subject.machine.cpus as usize)
}

/// Returns the cores that the allowed CPUs and any quota leave to the load.
fn usable_cores(subject: &Subject) -> Option<f64> {
    let limits = subject.machine.host.limits.iter();
    let quotas = limits.filter(|limit| limit.kind == LimitKind::CpuQuotaCores);
    let allowed = allowed_cpus(subject).map(|cpus| cpus.len() as f64);
    quotas.filter_map(|quota| quota.value).chain(allowed).reduce(f64::min)
}

/// Whether these CPUs never idled, and the load took more of them than other work did.
fn fills(cpus: &BTreeSet<usize>, subject: &Subject) -> bool {
    let (mut idle_seconds, mut seconds) = (0.0, 0.0);
    for cpu in subject.cpu_counters() {
        for ticks in cpu.cpus.iter().filter(|ticks| cpus.contains(&(ticks.cpu as usize))) {
            idle_seconds += ticks.idle_ns as f64 / 1e9;
            seconds += cpu.seconds;
        }
    }
    let cpu = &subject.summary.cpu;
    let share = (cpu.own_cores.mean + cpu.payload_cores.mean) / cpus.len() as f64;
    share >= PEGGED_SHARE || (idle_seconds < MIN_IDLE_SHARE * seconds && share > 0.5)
}

fn is_saturated(subject: &Subject) -> bool {
    subject.summary.cpu.idle_share.is_some_and(|idle| idle < MIN_IDLE_SHARE)
}

/// Whether other work, more than the I/O, is what leaves no CPU idle.
pub fn is_crowded(subject: &Subject) -> bool {
    let cpu = &subject.summary.cpu;
    is_saturated(subject) && cpu.background_cores > Some(cpu.parts_cores() + cpu.payload_cores.mean)
}

pub fn steal(subject: &Subject) -> Option<Occurrence> {
    let share = subject.summary.cpu.steal_share.filter(|share| *share > MAX_STEAL_SHARE)?;
    let message = format!(
        "This virtual machine's host kept back {} of the CPU time, which slows the I/O.",
        percent(share)
    );
    let advice = "measure again later, or on dedicated cores";
    Some(found(json!({"steal_share": share}), message, advice).extent(share))
}

pub fn partial_cpu(subject: &Subject) -> Option<Occurrence> {
    let cpu = subject.cpu_counters().find(|cpu| !cpu.all_tasks_visible)?;
    let effect = match cpu.cgroup_surplus_ns {
        Some(_) => "so their CPU time is counted but cannot be named",
        None => "so a CPU cost is given only where /proc/stat shows that they added little",
    };
    let message = format!(
        "A container (or /proc's hidepid option) hides kernel threads and other tasks, {effect}."
    );
    let advice = "run on the host, or share its PID namespace (`docker run --pid=host`)";
    Some(found(json!({"method": subject.summary.cpu.method}), message, advice))
}

pub fn too_short(subject: &Subject) -> Option<Occurrence> {
    // The clocks of a command's own processes are exact, and so is the trace.
    let own = subject.bill.parts.iter().filter(|part| part.evidence == Evidence::Own);
    let own_share = own.map(|part| part.cores).sum::<f64>() / subject.summary.cpu.parts_cores();
    let is_exact = subject.bill.is_traced || own_share >= MIN_EXACT_SHARE;
    if subject.case.load == LoadKind::Command && is_exact {
        return None;
    }
    let time = Some(subject.trial_seconds()).filter(|time| *time < SHORTEST_TRIAL_SECONDS)?;
    let message =
        format!("A trial took only {}, too short to measure its CPU cost well.", seconds(time));
    let advice = [
        raise(Flag::Time),
        raise(Flag::Bytes),
        raise(Flag::Size).only_for(&[Command::Zones, Command::Fio]),
        raise(Flag::Count),
        raise(Flag::Interval),
        raise(Flag::MaxWrite).words("if that ended the trials"),
        step("give the command more to do").only_for(&[Command::Compare, Command::WatchRuns]),
    ];
    Some(found(json!({"trial_seconds": time}), message, advice).extent(-time))
}
