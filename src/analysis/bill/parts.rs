//! Which accounts are billed, and the parts that they are shown as.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::accounts::{Account, REMAINDER, sum};
use super::counters::{cpu_of, outside_ns};
use super::kernel_threads::{self, ThreadFilter};
use super::readings::Readings;
use crate::analysis::statistics::{Mean, per};
use crate::record::{CpuCounters, Evidence, Part, PartKind, total};

/// Smaller parts go into the remainder.
const SMALLEST_PART_CORES: f64 = 0.0005;
const NAMED_THREADS: usize = 3;
/// Work that fell by more than this many standard errors was starved by the load.
const MAX_FALL_ERRORS: f64 = 2.0;
/// Work that fell by more than this share of the load's own time was starved by it too.
const MAX_FALL_SHARE: f64 = 0.5;

/// Returns the accounts whose excess adds up to the toll.
pub fn billed(readings: &Readings, accounts: &[Account], clocks_count_steal: bool) -> Vec<Account> {
    let own_cores = Mean::of(readings.trials.iter().map(|trial| {
        let own = &cpu_of(trial).own;
        own.whole_ns().saturating_sub(own.payload_ns) as f64 / 1e9 / trial.wall_seconds
    }));
    // A kernel worker is named after the queue that it served last, so only the pool's total is sound.
    let pool = accounts.iter().filter(|account| account.evidence() == Some(Evidence::Shared));
    let is_pool_starved = is_starved(&Vec::from_iter(pool), own_cores.value);
    let is_billed = |account: &&Account| match account.evidence() {
        None => false,
        Some(Evidence::Own | Evidence::Traced) => true,
        Some(Evidence::Shared) => !is_pool_starved,
        Some(_) => !is_starved(&[account], own_cores.value),
    };
    let mut billed = Vec::from_iter(accounts.iter().filter(is_billed).cloned());
    for (index, cpu) in readings.in_trials().enumerate().filter(|_| clocks_count_steal) {
        let share_run = 1.0 - stolen_share(cpu);
        billed.iter_mut().for_each(|account| account.excess_cores[index] *= share_run);
    }
    billed
}

/// A small negative difference is kept, as noise. A large one means that the load starved other work.
fn is_starved(group: &[&Account], own_cores: f64) -> bool {
    let mean = |series| Mean::of(sum(group.iter().copied(), series));
    let excess = mean(|account| &account.excess_cores);
    let error = excess.widened(mean(|account| &account.rest_cores).standard_error).standard_error;
    -excess.value > (MAX_FALL_ERRORS * error).min(MAX_FALL_SHARE * own_cores)
}

/// Returns the share of the time on the tasks' clocks for which the hypervisor had the CPU.
fn stolen_share(cpu: &CpuCounters) -> f64 {
    let steal_ns = total(cpu.cpus.iter().map(|ticks| ticks.steal_ns)) as f64;
    let busy_ns = total(cpu.cpus.iter().map(|ticks| ticks.busy_ns())) as f64;
    let clocks_ns = cpu.own.whole_ns() as f64 + outside_ns(cpu);
    per(steal_ns, clocks_ns.max(busy_ns + steal_ns)).unwrap_or(0.0)
}

pub fn of(readings: &Readings, billed: &[Account]) -> Vec<Part> {
    let part = |account: &Account| {
        Some(Part {
            kind: account.kind,
            name: account.name.clone(),
            cores: super::over_time(&readings.trials, &account.excess_cores).value,
            evidence: account.evidence()?,
            threads: match account.kind {
                PartKind::KernelThread => busiest_threads(&account.name, readings),
                _ => Vec::new(),
            },
        })
    };
    let mut all = Vec::from_iter(billed.iter().filter_map(part));
    divide_pool(&mut all);
    let (mut parts, small): (Vec<_>, Vec<_>) = all.into_iter().partition(|part| {
        part.evidence == Evidence::Own
            || (part.kind != PartKind::Unattributed && part.cores >= SMALLEST_PART_CORES)
    });
    parts.sort_by(Part::order);
    let otherwise = if readings.is_traced { Evidence::Traced } else { Evidence::Shared };
    let unseen = small.iter().find(|part| part.kind == PartKind::Unattributed);
    parts.push(Part {
        kind: PartKind::Unattributed,
        name: REMAINDER.to_owned(),
        cores: small.iter().fold(0.0, |sum, part| sum + part.cores),
        evidence: unseen.map_or(otherwise, |part| part.evidence),
        threads: Vec::new(),
    });
    parts
}

/// The roles that rose share the pool's total in proportion, so that none is shown as negative.
fn divide_pool(parts: &mut [Part]) {
    let mut pool: Vec<_> =
        parts.iter_mut().filter(|part| part.evidence == Evidence::Shared).collect();
    let total_cores: f64 = pool.iter().map(|part| part.cores).sum();
    let has_risen = |part: &Part| total_cores > 0.0 && part.cores > 0.0;
    let rise_cores: f64 = pool.iter().filter(|part| has_risen(part)).map(|part| part.cores).sum();
    for part in &mut pool {
        part.cores = if has_risen(part) { part.cores * total_cores / rise_cores } else { 0.0 };
    }
    if let Some(first) = pool.first_mut().filter(|_| total_cores < 0.0) {
        first.cores = total_cores;
    }
}

fn busiest_threads(role: &str, readings: &Readings) -> Vec<String> {
    let (filter, mut times) = (ThreadFilter::of(readings.case), BTreeMap::<String, f64>::new());
    let tasks = readings.in_trials().flat_map(|cpu| match &cpu.caused {
        Some(caused) if readings.is_traced => &caused.tasks,
        _ => &cpu.tasks,
    });
    for task in tasks.filter(|task| task.kernel) {
        let name = &task.name;
        if kernel_threads::role(name) == role && filter.includes(name) && filter.may_name(name) {
            *times.entry(kernel_threads::stable_name(name)).or_default() += task.cpu_ns as f64;
        }
    }
    let busiest = times.into_iter().sorted_by(|(_, a), (_, b)| b.total_cmp(a));
    busiest.take(NAMED_THREADS).map(|(name, _)| name).collect()
}
