//! Finds the raw counters of trials and rests in a record.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::analysis::machine::Machine;
use crate::record::{CpuCounters, DeviceCounters, Trial, total};

/// A rest, with what the devices did in it if the record has that.
pub type Rest<'a> = (&'a CpuCounters, Option<&'a [DeviceCounters]>);

/// Returns the rests on either side of the trials, as far as they ended with the same flush.
pub fn rests_around<'a>(trials: &[&Trial], machine: &'a Machine) -> Vec<Rest<'a>> {
    let (background, mut indexes) = (&machine.background, BTreeSet::new());
    for trial in trials {
        let after = background.partition_point(|window| window.start_seconds < trial.start_seconds);
        let is_alike = |index: &usize| {
            let rest = background.get(*index).map(|window| &window.cpu);
            rest.is_some_and(|cpu| {
                cpu.seconds > 0.0 && cpu.flush_scope == cpu_of(trial).flush_scope
            })
        };
        indexes.extend([after.saturating_sub(1), after].into_iter().filter(is_alike));
    }
    // Under MPI, only one host's devices are saved.
    let has_devices = machine.background_io.len() == background.len();
    let devices = |index: usize| has_devices.then(|| &machine.background_io[index].devices[..]);
    indexes.into_iter().map(|index| (&background[index].cpu, devices(index))).collect()
}

/// Returns a trial's counters. A record of several hosts is billed one host at a time.
pub fn cpu_of(trial: &Trial) -> &CpuCounters {
    static NONE: LazyLock<CpuCounters> = LazyLock::new(CpuCounters::default);
    trial.hosts.first().map_or(&NONE, |host| &host.cpu)
}

/// Returns the time of the tasks that are hidden, or that exited and were reaped by no one.
pub fn unseen_ns(cpu: &CpuCounters) -> f64 {
    cpu.cgroup_surplus_ns.unwrap_or(0) as f64
}

/// Returns the CPU time of everything but iotoll.
pub fn outside_ns(cpu: &CpuCounters) -> f64 {
    let interrupts_ns = cpu.interrupts.as_ref().map_or(0, |time| time.outside_tasks_ns);
    let tasks_ns = cpu.tasks.iter().chain(&cpu.server).map(|task| task.cpu_ns);
    total(tasks_ns.chain([interrupts_ns])) as f64 + unseen_ns(cpu)
}
