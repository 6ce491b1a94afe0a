//! What is billed in each trial, and the parts that it is shown as.

use std::collections::BTreeMap;

use super::accounts::{Account, REMAINDER, Standing, cpu_of, outside_ns};
use super::kernel_threads::{self, Reach};
use crate::analysis::statistics::{Mean, per};
use crate::record::{Case, CpuCounters, Evidence, Part, PartKind, Trial, total};

/// Smaller parts go into the remainder.
const SMALLEST_PART_CORES: f64 = 0.0005;
const NAMED_THREADS: usize = 3;
/// Shared work that fell by more than this many standard errors was crowded out by the load,
const MAX_FALL_ERRORS: f64 = 2.0;
/// as was any that fell by more than this share of the load's own time.
const MAX_FALL_SHARE: f64 = 0.5;

/// The cores in each trial.
pub struct Lines(BTreeMap<(PartKind, String, Evidence), Vec<f64>>);

pub fn of(trials: &[&Trial], accounts: &[Account], clocks_count_steal: bool) -> Lines {
    let mut lines = own(trials);
    let own_cores = Mean::of(lines.cores()).value;
    let billed = accounts.iter().filter_map(|account| match account.standing {
        Standing::Billed(evidence) => Some((account, evidence)),
        Standing::Unknown | Standing::Unrelated => None,
    });
    // A worker is named after the queue that it served last, so only the pool's total is sound.
    let (pool, helpers): (Vec<_>, Vec<_>) =
        billed.partition(|(_, evidence)| *evidence == Evidence::Shared);
    for group in helpers.chunks(1).chain([&pool[..]]) {
        let is_own = group.iter().all(|(_, evidence)| *evidence == Evidence::Own);
        if !is_own && is_crowded_out(group, own_cores) {
            continue;
        }
        for (account, evidence) in group {
            let key = (account.kind, account.name.clone(), *evidence);
            let line = lines.0.entry(key).or_insert_with(|| vec![0.0; trials.len()]);
            line.iter_mut().zip(&account.excess_cores).for_each(|(sum, cores)| *sum += cores);
        }
    }
    for (index, trial) in trials.iter().enumerate().filter(|_| clocks_count_steal) {
        let share_run = 1.0 - stolen_share(cpu_of(trial));
        lines.0.values_mut().for_each(|cores| cores[index] *= share_run);
    }
    lines
}

/// A small negative difference is kept, as noise. A large one means that the load starved other work.
fn is_crowded_out(group: &[(&Account, Evidence)], own_cores: f64) -> bool {
    let Some((first, _)) = group.first() else { return false };
    let sum = |series: fn(&Account) -> &Vec<f64>| {
        let sum = |index| group.iter().map(|(account, _)| series(account)[index]).sum();
        Mean::of((0..series(first).len()).map(sum))
    };
    let excess = sum(|account| &account.excess_cores);
    let error = excess.widened(sum(|account| &account.rest_cores).standard_error).standard_error;
    -excess.value > (MAX_FALL_ERRORS * error).min(MAX_FALL_SHARE * own_cores)
}

/// Of the time on the tasks' clocks, where those run on while the hypervisor has the CPU.
fn stolen_share(cpu: &CpuCounters) -> f64 {
    let steal_ns = total(cpu.cpus.iter().map(|ticks| ticks.steal_ns)) as f64;
    let busy_ns = total(cpu.cpus.iter().map(|ticks| ticks.busy_ns())) as f64;
    let clocks_ns = cpu.own.whole_ns() as f64 + outside_ns(cpu);
    per(steal_ns, clocks_ns.max(busy_ns + steal_ns)).unwrap_or(0.0)
}

/// Without the payload.
fn own(trials: &[&Trial]) -> Lines {
    let mut lines = BTreeMap::new();
    for (index, trial) in trials.iter().enumerate() {
        let own = &cpu_of(trial).own;
        // The kernel only estimates the split, so the payload can seem to exceed the user time.
        let user_ns = own.user_ns.saturating_sub(own.payload_ns);
        let system_ns = own.system_ns.saturating_sub(own.payload_ns.saturating_sub(own.user_ns));
        let modes = [(PartKind::User, "user", user_ns), (PartKind::System, "system", system_ns)];
        let ring =
            own.ring.iter().map(|thread| (PartKind::Ring, thread.name.as_str(), thread.cpu_ns));
        for (kind, name, ns) in modes.into_iter().chain(ring) {
            let line = lines.entry((kind, name.to_owned(), Evidence::Own));
            let line = line.or_insert_with(|| vec![0.0; trials.len()]);
            line[index] += ns as f64 / 1e9 / trial.wall_seconds;
        }
    }
    Lines(lines)
}

impl Lines {
    pub fn cores(&self) -> Vec<f64> {
        let trials = self.0.values().next().map_or(0, Vec::len);
        (0..trials).map(|trial| self.0.values().map(|cores| cores[trial]).sum()).collect()
    }

    pub fn parts(&self, case: &Case, trials: &[&Trial]) -> Vec<Part> {
        let reach = Reach::of(case);
        let part = |((kind, name, evidence), cores): (&(_, String, _), &Vec<f64>)| Part {
            kind: *kind,
            name: name.clone(),
            cores: super::over_time(trials, cores).value,
            evidence: *evidence,
            threads: match kind {
                PartKind::KernelThread => busiest_threads(name, trials, &reach),
                _ => Vec::new(),
            },
        };
        let mut all: Vec<_> = self.0.iter().map(part).collect();
        divide_pool(&mut all);
        let (mut parts, small): (Vec<_>, Vec<_>) = all.into_iter().partition(|part| {
            part.evidence == Evidence::Own
                || (part.kind != PartKind::Unattributed && part.cores >= SMALLEST_PART_CORES)
        });
        parts.sort_by(Part::order);
        let unseen = small.iter().find(|part| part.kind == PartKind::Unattributed);
        parts.push(Part {
            kind: PartKind::Unattributed,
            name: REMAINDER.to_owned(),
            cores: small.iter().fold(0.0, |sum, part| sum + part.cores),
            evidence: unseen.map_or(Evidence::Shared, |part| part.evidence),
            threads: Vec::new(),
        });
        parts
    }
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

fn busiest_threads(role: &str, trials: &[&Trial], reach: &Reach) -> Vec<String> {
    let mut times = BTreeMap::<String, f64>::new();
    for task in trials.iter().flat_map(|trial| &cpu_of(trial).tasks) {
        let name = &task.name;
        if task.kernel
            && kernel_threads::role(name) == role
            && reach.includes(name)
            && reach.may_name(name)
        {
            *times.entry(kernel_threads::stable_name(name)).or_default() += task.cpu_ns as f64;
        }
    }
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    times.into_iter().take(NAMED_THREADS).map(|(name, _)| name).collect()
}
