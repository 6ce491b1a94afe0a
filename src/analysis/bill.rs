//! The toll of a case: its own CPU time, plus whatever else ran more during its trials than around
//! them. `docs/toll.md` explains the rules.

use std::collections::{BTreeMap, BTreeSet};

use super::kernel_threads;
use super::statistics::{Mean, per};
use crate::record::{Case, CpuCounters, IdleWindow, Part, PartKind, Trial};

/// An account is billed only if it rose by this many standard errors of its background,
const MIN_STANDARD_ERRORS: f64 = 2.0;
/// and by this share of it: any steady program runs a little slower or faster beside a load.
const SIGNIFICANT_SHARE: f64 = 0.1;
/// Smaller parts go into the remainder.
const SMALLEST_PART_CORES: f64 = 0.0005;
const NAMED_THREADS: usize = 3;

pub struct Bill {
    /// For each measured trial.
    pub cores: Vec<f64>,
    /// The standard error that the background adds to the mean of `cores`.
    pub background_error_cores: f64,
    pub background_cores: Option<f64>,
    pub parts: Vec<Part>,
    /// Everything outside iotoll, billed or not.
    pub accounts: Vec<Account>,
    /// The idle windows on either side of the trials.
    pub windows: Vec<CpuCounters>,
    pub has_interrupts: bool,
}

/// A process, a group of kernel threads, the interrupts, or the tasks that went unseen.
pub struct Account {
    pub kind: PartKind,
    pub name: String,
    pub background_cores: f64,
    /// For each measured trial: its CPU time beyond the background, over the trial's wall time.
    pub excess_cores: Vec<f64>,
    /// Whether the mean excess, up or down, is more than the background's noise explains.
    pub differs_from_background: bool,
}

type Key = (PartKind, String);

impl Account {
    /// `used` has its nanoseconds in each trial; `idle` has each idle window's seconds and its ns.
    fn new((kind, name): &Key, used: Vec<(&Trial, f64)>, idle: Vec<(f64, f64)>) -> Self {
        let idle_seconds: f64 = idle.iter().map(|(seconds, _)| seconds).sum();
        let background_cores =
            per(idle.iter().map(|(_, ns)| ns / 1e9).sum(), idle_seconds).unwrap_or(0.0);
        let excess_seconds =
            |(trial, ns): &(&Trial, f64)| ns / 1e9 - background_cores * cpu_of(trial).seconds;

        let trial_seconds: f64 = used.iter().map(|(trial, _)| cpu_of(trial).seconds).sum();
        let rise_cores = per(used.iter().map(excess_seconds).sum(), trial_seconds).unwrap_or(0.0);
        // Were it unrelated to the load, it would vary during the trials as it does when idle.
        let idle_cores = Mean::of(idle.iter().map(|(seconds, ns)| ns / 1e9 / seconds));
        let scale = (1.0 + per(idle_seconds, trial_seconds).unwrap_or(0.0)).sqrt();
        let noise_cores = if idle.is_empty() { 0.0 } else { idle_cores.standard_error * scale };
        let excess_cores = |used: &(&Trial, f64)| excess_seconds(used) / used.0.wall_seconds;
        Self {
            kind: *kind,
            name: name.clone(),
            background_cores,
            excess_cores: used.iter().map(excess_cores).collect(),
            differs_from_background: rise_cores.abs()
                > (MIN_STANDARD_ERRORS * noise_cores).max(SIGNIFICANT_SHARE * background_cores),
        }
    }

    pub fn mean_excess_cores(&self) -> f64 {
        Mean::of(self.excess_cores.iter().copied()).value
    }

    /// A task that ran less than when idle was crowded out; that is no discount on the toll.
    pub fn is_billed(&self) -> bool {
        self.differs_from_background && self.mean_excess_cores() > 0.0
    }
}

/// The counters of a trial. Records of several hosts come here only as `cluster`'s views of one.
pub fn cpu_of(trial: &Trial) -> &CpuCounters {
    static NONE: std::sync::LazyLock<CpuCounters> = std::sync::LazyLock::new(CpuCounters::default);
    trial.hosts.first().map_or(&NONE, |host| &host.cpu)
}

impl Bill {
    pub fn of(case: &Case, background: &[IdleWindow]) -> Option<Self> {
        let trials = Some(case.measured()).filter(|trials| !trials.is_empty())?;
        let windows = windows_around(&trials, background);
        let has_interrupts = trials.iter().all(|trial| cpu_of(trial).interrupts.is_some());
        let in_trials: Vec<_> = trials.iter().map(|trial| outside_ns(cpu_of(trial))).collect();
        let when_idle: Vec<_> = windows.iter().map(outside_ns).collect();

        let keys: BTreeSet<&Key> =
            in_trials.iter().chain(&when_idle).flat_map(BTreeMap::keys).collect();
        let keys =
            keys.into_iter().filter(|(kind, _)| has_interrupts || *kind != PartKind::Interrupt);
        let account = |key: &Key| {
            let ns = |times: &BTreeMap<Key, f64>| times.get(key).copied().unwrap_or(0.0);
            let has_key =
                |cpu: &CpuCounters| key.0 != PartKind::Interrupt || cpu.interrupts.is_some();
            let used = trials.iter().copied().zip(in_trials.iter().map(ns));
            let idle = windows.iter().zip(&when_idle).filter(|(window, _)| has_key(window));
            let idle = idle.map(|(window, times)| (window.seconds, ns(times)));
            Account::new(key, used.collect(), idle.collect())
        };
        let accounts: Vec<_> = keys.map(account).collect();

        let mut lines = own_lines(&trials);
        for account in accounts.iter().filter(|account| account.is_billed()) {
            lines.insert((account.kind, account.name.clone()), account.excess_cores.clone());
        }
        let cores =
            (0..trials.len()).map(|trial| lines.values().map(|cores| cores[trial]).sum()).collect();

        let background = |counts: &dyn Fn(&Key) -> bool| {
            let cores = windows.iter().zip(&when_idle).map(|(window, times)| {
                let counted = times.iter().filter(|(key, _)| counts(key));
                counted.map(|(_, ns)| ns / 1e9 / window.seconds).sum()
            });
            (!windows.is_empty()).then(|| Mean::of(cores))
        };
        // The kernel may be working for us unnoticed, but a program that is left out adds no error.
        let sees_kernel = trials.iter().all(|trial| cpu_of(trial).all_tasks_visible);
        let bears_on_toll = |key: &Key| match key.0 {
            PartKind::Unattributed if !sees_kernel => true,
            PartKind::Process | PartKind::Unattributed => lines.contains_key(key),
            _ => true,
        };
        let segment =
            Mean::of(trials.iter().map(|trial| cpu_of(trial).seconds / trial.wall_seconds)).value;
        Some(Self {
            cores,
            background_error_cores: background(&bears_on_toll)
                .map_or(0.0, |background| background.standard_error * segment),
            background_cores: background(&|_| true).map(|background| background.value.max(0.0)),
            parts: parts(&lines, &trials),
            accounts,
            windows,
            has_interrupts,
        })
    }

    /// The toll in seconds for each unit of work, where a trial did `units` of it.
    pub fn seconds_per(&self, case: &Case, units: fn(&Trial) -> f64) -> Option<Mean> {
        let seconds =
            case.measured().into_iter().map(|trial| per(trial.wall_seconds, units(trial)));
        let seconds: Vec<_> = seconds.collect::<Option<_>>()?;
        let each =
            Mean::of(self.cores.iter().zip(&seconds).map(|(cores, seconds)| cores * seconds));
        // Noise in the background can outweigh a very short trial, which then tells nothing.
        Some(each.widened(self.background_error_cores * Mean::of(seconds).value))
            .filter(|each| each.value > 0.0)
    }
}

fn windows_around(trials: &[&Trial], background: &[IdleWindow]) -> Vec<CpuCounters> {
    let after = |trial: &&Trial| {
        background.partition_point(|window| window.start_seconds < trial.start_seconds)
    };
    let indexes: BTreeSet<_> =
        trials.iter().map(after).flat_map(|after| [after.saturating_sub(1), after]).collect();
    let windows = indexes.into_iter().filter_map(|index| background.get(index));
    windows.filter(|window| window.cpu.seconds > 0.0).map(|window| window.cpu.clone()).collect()
}

fn remainder() -> Key {
    (PartKind::Unattributed, "remainder".to_owned())
}

/// The CPU time of everything but iotoll, by account.
pub fn outside_ns(cpu: &CpuCounters) -> BTreeMap<Key, f64> {
    let unseen_ns = cpu.cgroup_surplus_ns.map_or(cpu.exited_ns as f64, |ns| ns as f64);
    let mut times = BTreeMap::from([(remainder(), unseen_ns)]);
    for task in &cpu.tasks {
        let kind = if task.kernel { PartKind::KernelThread } else { PartKind::Process };
        let name = if task.kernel { kernel_threads::role(&task.name) } else { &task.name };
        *times.entry((kind, name.to_owned())).or_default() += task.cpu_ns as f64;
    }
    if let Some(interrupts) = &cpu.interrupts {
        let key = (PartKind::Interrupt, "interrupts".to_owned());
        times.insert(key, interrupts.outside_tasks_ns as f64);
    }
    times
}

/// Our own cores in each trial, without the payload.
fn own_lines(trials: &[&Trial]) -> BTreeMap<Key, Vec<f64>> {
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
            let line =
                lines.entry((kind, name.to_owned())).or_insert_with(|| vec![0.0; trials.len()]);
            line[index] += ns as f64 / 1e9 / trial.wall_seconds;
        }
    }
    lines
}

fn parts(lines: &BTreeMap<Key, Vec<f64>>, trials: &[&Trial]) -> Vec<Part> {
    let part = |((kind, name), cores): (&Key, &Vec<f64>)| Part {
        kind: *kind,
        name: name.clone(),
        cores: Mean::of(cores.iter().copied()).value,
        threads: match kind {
            PartKind::KernelThread => busiest_threads(name, trials),
            _ => Vec::new(),
        },
    };
    let (mut parts, small): (Vec<_>, Vec<_>) = lines.iter().map(part).partition(|part| {
        part.kind <= PartKind::Ring
            || (part.kind != PartKind::Unattributed && part.cores >= SMALLEST_PART_CORES)
    });
    parts.sort_by(Part::order);
    let (kind, name) = remainder();
    let cores = small.iter().fold(0.0, |sum, part| sum + part.cores);
    parts.push(Part { kind, name, cores, threads: Vec::new() });
    parts
}

fn busiest_threads(role: &str, trials: &[&Trial]) -> Vec<String> {
    let mut times = BTreeMap::<String, f64>::new();
    let tasks = trials.iter().flat_map(|trial| &cpu_of(trial).tasks);
    for task in tasks.filter(|task| task.kernel && kernel_threads::role(&task.name) == role) {
        *times.entry(kernel_threads::stable_name(&task.name)).or_default() += task.cpu_ns as f64;
    }
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    times.into_iter().take(NAMED_THREADS).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests;
