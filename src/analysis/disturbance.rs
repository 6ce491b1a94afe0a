//! Which trials a burst of other work, or of steal, has spoilt. The trials' own results are never
//! looked at: dropping the slow ones would flatter the rest.

use super::bill::{Helpers, unseen_ns};
use super::statistics::{median, per};
use crate::record::{Case, CpuCounters, Disturbance, Observations, Role, Trial, total};

/// The hypervisor may take this share of all the CPUs' time more than usual.
pub const MAX_STEAL_SHARE: f64 = 0.05;
/// Other programs may take this share of all the CPUs' time more than usual.
const MAX_BURST_SHARE: f64 = 0.2;
/// Steal is counted in steps of 10 ms, and a tick's lag in a short trial is no burst.
const MIN_SECONDS: f64 = 0.05;

pub struct Spoilt {
    /// An index into the case's trials.
    pub trial: usize,
    pub by: Disturbance,
    /// How far the disturbance went beyond what is usual, in multiples of what is tolerated.
    pub severity: f64,
}

/// Returns the measured trials that were spoilt, the worst first. What most trials share is the
/// machine's usual state, which a repeat would only meet again.
pub fn spoilt_trials(case: &Case, observations: &[Observations]) -> Vec<Spoilt> {
    let is_whole = |trial: &Trial| !trial.cut_short && !trial.suspended;
    let counts = |trial: &Trial| trial.role == Role::Measure || trial.spoilt_by.is_some();
    let trials = || case.trials.iter().enumerate().filter(|(_, one)| counts(one) && is_whole(one));
    let hosts = trials().map(|(_, trial)| trial.hosts.len()).min().unwrap_or(0);
    let mut spoilt = Vec::new();
    for host in 0..hosts {
        let helpers = Helpers::of(case, observations.get(host));
        let tolerated =
            [(Disturbance::Burst, MAX_BURST_SHARE), (Disturbance::Steal, MAX_STEAL_SHARE)];
        for (by, tolerated_share) in tolerated {
            let share = |trial: &Trial| machine_share(by, &trial.hosts[host].cpu, &helpers);
            let usual_share = median(trials().map(|(_, trial)| share(trial))).unwrap_or(0.0);
            for (index, trial) in trials().filter(|(_, trial)| trial.role == Role::Measure) {
                let least_share = tolerated_share.max(MIN_SECONDS / trial.wall_seconds);
                let severity = (share(trial) - usual_share) / least_share;
                spoilt.extend((severity > 1.0).then_some(Spoilt { trial: index, by, severity }));
            }
        }
    }
    spoilt.sort_by(|a, b| a.trial.cmp(&b.trial).then(b.severity.total_cmp(&a.severity)));
    spoilt.dedup_by_key(|spoilt| spoilt.trial);
    spoilt.sort_by(|a, b| b.severity.total_cmp(&a.severity));
    spoilt
}

fn machine_share(by: Disturbance, cpu: &CpuCounters, helpers: &Helpers) -> f64 {
    let ns = match by {
        Disturbance::Steal => total(cpu.cpus.iter().map(|ticks| ticks.steal_ns)) as f64,
        Disturbance::Burst => other_programs_ns(cpu, helpers),
    };
    per(ns / 1e9, cpu.seconds * cpu.cpus.len() as f64).unwrap_or(0.0)
}

fn other_programs_ns(cpu: &CpuCounters, helpers: &Helpers) -> f64 {
    let programs = cpu.tasks.iter().filter(|task| !task.kernel);
    let seen_ns = total(programs.map(|task| helpers.bystanders_ns(task)));
    // Where the kernel's threads are hidden, the load's own are among the unseen.
    seen_ns as f64 + if cpu.all_tasks_visible { unseen_ns(cpu) } else { 0.0 }
}
