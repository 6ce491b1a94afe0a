//! The CPU figures of a case: its toll, and the state of the whole machine meanwhile.

use std::collections::BTreeMap;

use super::bill::{Bill, cpu_of, outside_ns};
use super::machine::Machine;
use super::statistics::{Mean, per};
use crate::plan::Bytes;
use crate::record::{
    Case, CpuCounters, CpuLoad, CpuSummary, CpuTicks, Estimate, Evidence, LoadKind, OwnTime, Part,
    Trial,
};

const GIB: f64 = Bytes::gib(1).0 as f64;

/// `bytes` has the bytes of each measured trial, and is empty where they are not known.
pub fn summarise(case: &Case, bill: &Bill, bytes: &[f64], machine: &Machine) -> CpuSummary {
    let (trials, cpus) = (case.measured(), machine.cpus);
    let sum = |figure: &dyn Fn(&CpuCounters) -> f64| {
        trials.iter().map(|trial| figure(cpu_of(trial))).sum::<f64>()
    };
    let own_cores = |ns: fn(&OwnTime) -> f64| {
        let seconds = trials.iter().map(|trial| (ns(&cpu_of(trial).own) / 1e9, trial.wall_seconds));
        Mean::per_unit(seconds).map(Mean::estimate).unwrap_or_default()
    };
    let wall_seconds: f64 = trials.iter().map(|trial| trial.wall_seconds).sum();
    let machine_ns = sum(&|cpu| cpu.seconds * 1e9 * cpu.cpus.len() as f64);
    let share = |ns: &dyn Fn(&CpuCounters) -> f64| {
        per(sum(ns), machine_ns).map(|share| share.clamp(0.0, 1.0))
    };

    // This gives what a counter gained over the trials, beyond what it gains when idle.
    let excess = |count: &dyn Fn(&CpuCounters) -> Option<f64>| {
        let when_idle: Option<f64> = bill.rests.iter().map(count).sum();
        let rate = per(when_idle?, bill.rests.iter().map(|rest| rest.seconds).sum()).unwrap_or(0.0);
        let gains =
            trials.iter().map(|trial| Some(count(cpu_of(trial))? - rate * cpu_of(trial).seconds));
        gains.sum::<Option<f64>>().map(|gain| gain.max(0.0))
    };
    let ios = trials.iter().filter(|_| !case.load.is_program()).map(|trial| trial.ios as f64);
    let ios = Vec::from_iter(ios);
    let per_io = |count: fn(&CpuCounters) -> Option<u64>| {
        per(excess(&|cpu| count(cpu).map(|count| count as f64))?, ios.iter().sum())
    };

    let payload_cores = own_cores(|own| own.payload_ns as f64);
    let seconds_per_gib =
        bill.seconds_per(case, bytes.iter().map(|bytes| bytes / GIB)).map(Mean::estimate);
    let one_core_bytes_per_second = seconds_per_gib.and_then(|seconds| per(GIB, seconds.mean));
    let on_all_cores = |rate: f64| (cpus > 0).then(|| rate * f64::from(cpus));
    let seconds_per_io = bill.seconds_per(case, ios.iter().copied());
    let (cores, parts) = within_machine(&trials, bill, cpus);
    let runs = trials.iter().filter(|_| case.load == LoadKind::Command);
    let runs = runs.map(|trial| f64::from(trial.run_count()));
    CpuSummary {
        method: method(&trials, bill),
        includes_interrupts: bill.has_interrupts,
        cores,
        ns_per_io: seconds_per_io.map(|seconds| seconds.estimate().scaled(1e9)),
        seconds_per_gib,
        seconds_per_run: bill.seconds_per(case, runs).map(Mean::estimate),
        own_cores: own_cores(|own| own.whole_ns() as f64 - own.payload_ns as f64),
        payload_cores,
        user_seconds: sum(&|cpu| cpu.own.user_ns as f64) / 1e9,
        system_seconds: sum(&|cpu| cpu.own.system_ns as f64) / 1e9,
        idle_share: share(&|cpu| busy_ns(cpu) + ticks_ns(cpu, |ticks| ticks.steal_ns as f64))
            .map(|busy| 1.0 - busy),
        interrupt_share: share(&|cpu| match &cpu.interrupts {
            Some(interrupts) => interrupts.total_ns as f64,
            None => ticks_ns(cpu, |ticks| ticks.irq_ns as f64 + ticks.softirq_ns as f64),
        }),
        steal_share: share(&|cpu| ticks_ns(cpu, |ticks| ticks.steal_ns as f64)),
        parts,
        activities: Vec::new(),
        unproven_cores: bill.unproven_cores(),
        background_cores: bill.background_cores,
        meter_cores: sum(&|cpu| cpu.own.meter_ns as f64) / 1e9 / wall_seconds,
        per_cpu: per_cpu(&trials),
        interrupts_per_io: per_io(|cpu| cpu.interrupt_count),
        context_switches_per_io: per_io(|cpu| cpu.context_switches),
        cycles_per_io: per_io(|cpu| cpu.cycles),
        instructions_per_io: per_io(|cpu| cpu.instructions),
        one_core_bytes_per_second,
        all_cores_bytes_per_second: one_core_bytes_per_second.and_then(on_all_cores),
    }
}

/// Deferred work is billed to a wall time that it did not run in, and can so come to more cores
/// than there are. The cost of an I/O keeps all of it.
pub fn within_machine(trials: &[&Trial], bill: &Bill, cpus: u32) -> (Option<Estimate>, Vec<Part>) {
    let Some(cores) = bill.mean_cores(trials) else {
        return (
            None,
            bill.parts.iter().filter(|part| part.evidence == Evidence::Own).cloned().collect(),
        );
    };
    let cpus = if cpus == 0 { f64::INFINITY } else { f64::from(cpus) };
    let scale = per(cpus, cores.value).map_or(1.0, |scale| scale.min(1.0));
    let Estimate { mean, low, high } = cores.estimate().scaled(scale);
    let parts = bill.parts.iter().map(|part| Part { cores: part.cores * scale, ..part.clone() });
    let cores = Estimate { mean: mean.min(cpus), low, high: high.map(|high| high.min(cpus)) };
    (Some(cores), parts.collect())
}

fn ticks_ns(cpu: &CpuCounters, column: fn(&CpuTicks) -> f64) -> f64 {
    cpu.cpus.iter().map(column).sum()
}

/// Returns the time of all that ran, by the scheduler's clock if that covers the machine, and by the tick if not.
fn busy_ns(cpu: &CpuCounters) -> f64 {
    if cpu.all_tasks_visible || cpu.cgroup_surplus_ns.is_some() {
        cpu.own.whole_ns() as f64 + cpu.own.meter_ns as f64 + outside_ns(cpu)
    } else {
        ticks_ns(cpu, |ticks| ticks.busy_ns() as f64)
    }
}

fn per_cpu(trials: &[&Trial]) -> Vec<CpuLoad> {
    let mut times = BTreeMap::<u32, (f64, f64)>::new();
    for cpu in trials.iter().map(|trial| cpu_of(trial)) {
        for ticks in &cpu.cpus {
            let (busy_ns, online_ns) = times.entry(ticks.cpu).or_default();
            *busy_ns += ticks.busy_ns() as f64;
            *online_ns += cpu.seconds * 1e9;
        }
    }
    let load = |(cpu, (busy_ns, online_ns))| {
        Some(CpuLoad { cpu, busy_share: per(busy_ns, online_ns)?.min(1.0) })
    };
    times.into_iter().filter_map(load).collect()
}

fn method(trials: &[&Trial], bill: &Bill) -> String {
    let all = |holds: fn(&CpuCounters) -> bool| trials.iter().all(|trial| holds(cpu_of(trial)));
    let interrupts = cpu_of(trials[0]).interrupts.as_ref().filter(|_| bill.has_interrupts);
    let sources = [
        Some(if all(|cpu| cpu.all_tasks_visible) { "scheduler" } else { "scheduler-partial" }),
        all(|cpu| cpu.cgroup_surplus_ns.is_some()).then_some("cpuacct"),
        interrupts.map(|interrupts| interrupts.source.as_str()),
        bill.is_traced.then_some("trace"),
    ];
    sources.into_iter().flatten().collect::<Vec<_>>().join("+")
}
