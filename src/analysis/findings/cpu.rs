//! Findings about the CPU: that it was the limit, was withheld, or was partly out of sight.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Subject, advice, finding};
use crate::analysis::bottleneck::busiest_thread_cores;
use crate::analysis::disturbance::MAX_STEAL_SHARE;
use crate::plan::format::{percent, plural};
use crate::record::{Finding, LimitKind, Record};

const PEGGED_SHARE: f64 = 0.9;
const MIN_IDLE_SHARE: f64 = 0.05;

pub fn cpu_bound(subject: &Subject) -> Option<Finding> {
    // A polling thread is always busy, whatever the device does.
    subject.workload(|workload| workload.engine().capabilities().polling.is_none())?;
    let thread_cores = busiest_thread_cores(&subject.trials, subject.bill);
    let idle_share = subject.summary.cpu.idle_share;
    let cheaper = advice::CPUS_FULL;
    let allowed = allowed_cpus(subject);
    let (message, advice) = if is_saturated(subject) && !is_crowded(subject) {
        ("Every CPU was busy".to_owned(), cheaper)
    } else if let Some(cpus) = allowed.as_ref().filter(|cpus| fills(cpus, subject)) {
        let count = plural(cpus.len() as u64, "CPU");
        (format!("The run may use only {count} and used all of that"), cheaper)
    } else if thread_cores >= PEGGED_SHARE {
        let threads: f64 = subject.case.workloads.iter().map(|one| f64::from(one.threads)).sum();
        let has_room = usable_cores(subject).is_none_or(|cores| cores > threads.max(1.0));
        let advice = if has_room { advice::THREAD_FULL } else { cheaper };
        ("One thread kept a core busy".to_owned(), advice)
    } else {
        return None;
    };
    let mut evidence = json!({"busiest_thread_cores": thread_cores, "idle_share": idle_share});
    if let Some(cpus) = allowed {
        evidence["allowed_cpus"] = json!(cpus);
    }
    let message = format!("{message}, so the storage may be faster than this.");
    finding("cpu-bound", evidence, message, &advice.given(subject.record))
}

/// Those that `--cpus`, a cpuset or the affinity left to the load, if not all.
fn allowed_cpus(subject: &Subject) -> Option<BTreeSet<usize>> {
    let Record { settings, host, .. } = subject.record;
    let cpus = if settings.cpus.is_empty() { host.allowed_cpus.as_ref()? } else { &settings.cpus };
    Some(BTreeSet::from_iter(cpus.iter().copied())).filter(|cpus| cpus.len() < host.cpus as usize)
}

/// The least that the allowed CPUs and any quota come to.
fn usable_cores(subject: &Subject) -> Option<f64> {
    let limits = subject.record.host.limits.iter();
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

pub fn steal(subject: &Subject) -> Option<Finding> {
    let share = subject.summary.cpu.steal_share.filter(|share| *share > MAX_STEAL_SHARE)?;
    let message = format!(
        "This virtual machine's host kept back {} of the CPU time, which slows the I/O.",
        percent(share)
    );
    let advice = "Measure again later, or on dedicated cores.";
    finding("steal", json!({"steal_share": share}), message, advice)
}

pub fn partial_cpu(subject: &Subject) -> Option<Finding> {
    let cpu = subject.cpu_counters().find(|cpu| !cpu.all_tasks_visible)?;
    let effect = match cpu.cgroup_surplus_ns {
        Some(_) => "so their CPU time is counted but cannot be named",
        None => "so a CPU cost is given only where /proc/stat shows that they added little",
    };
    let message = format!(
        "A container (or /proc's hidepid option) hides kernel threads and other tasks, {effect}."
    );
    let advice = "Run on the host, or share its PID namespace (`docker run --pid=host`).";
    finding("partial-cpu", json!({"method": subject.summary.cpu.method}), message, advice)
}

pub fn unregistered_buffers(subject: &Subject) -> Option<Finding> {
    let mut workloads = subject.case.workloads.iter().zip(subject.trials.first()?.workloads());
    let (workload, counters) = workloads.find(|(workload, counters)| {
        let uses_ring = workload.engine().uses_ring();
        let has_tried = uses_ring && !workload.is_on("unregistered-buffers");
        has_tried && !counters.features.iter().any(|feature| feature == "registered-buffers")
    })?;
    let evidence = json!({"engine": workload.engine, "features": counters.features});
    let message =
        "io_uring could not register the buffers, so each request cost a little more CPU."
            .to_owned();
    let advice = &advice::UNREGISTERED_BUFFERS.given(subject.record);
    finding("unregistered-buffers", evidence, message, advice)
}
