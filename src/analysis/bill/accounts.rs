//! Sorts all that ran outside iotoll into accounts, and sets each against its background.

use std::collections::{BTreeMap, BTreeSet};

use super::helpers::Helpers;
use super::kernel_threads::{self, Reach};
use crate::analysis::statistics::{Mean, lower_quartile, per};
use crate::record::{Case, CpuCounters, Evidence, PartKind, TaskTime, Trial, total};

pub const REMAINDER: &str = "remainder";
/// A process works late if its rests are this much busier than the one before any I/O,
const LATE_FACTOR: f64 = 4.0;
/// and at least this busy,
const MIN_LATE_CORES: f64 = 0.002;
/// over at least this many windows: with fewer, a periodic program looks the same by chance.
const MIN_LATE_WINDOWS: usize = 3;

/// A program, a group of kernel threads, the interrupts, or the tasks that went unseen.
pub struct Account {
    pub kind: PartKind,
    pub name: String,
    pub standing: Standing,
    /// In each idle window.
    pub rest_cores: Vec<f64>,
    pub background_cores: f64,
    /// For each measured trial: its CPU time beyond the background, over the trial's wall time.
    pub excess_cores: Vec<f64>,
    /// Whether it goes on working after each trial, so that the rests are not its background.
    pub is_late: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Billed(Evidence),
    /// Nothing shows that it works for the load, and nothing rules it out.
    Unknown,
    /// A kernel thread of another device, or for work that this load cannot cause.
    Unrelated,
}

/// The counters that a bill rests on.
pub struct Samples<'a> {
    pub trials: &'a [&'a Trial],
    /// For each trial: false if a burst of others' I/O hides what the kernel did for the load.
    pub kept: &'a [bool],
    pub windows: &'a [CpuCounters],
    /// The first idle window of the invocation.
    pub opening: Option<&'a CpuCounters>,
    pub has_interrupts: bool,
    /// Whether the load was running already, so that the machine was never seen without it.
    pub is_attached: bool,
}

type Key = (PartKind, String, Standing);

impl Account {
    pub fn is_billed(&self) -> bool {
        matches!(self.standing, Standing::Billed(_))
    }

    pub fn mean_excess_cores(&self) -> f64 {
        Mean::of(self.excess_cores.iter().copied()).value
    }

    /// Whether these are kernel threads of some part of the storage stack.
    pub fn is_storage_work(&self) -> bool {
        self.kind == PartKind::KernelThread && self.name != kernel_threads::OTHER
    }

    /// What to call it in a sentence.
    pub fn title(&self) -> String {
        match self.kind {
            PartKind::Unattributed => "short-lived tasks".to_owned(),
            PartKind::KernelThread => format!("the kernel ({})", self.name),
            _ => self.name.clone(),
        }
    }
}

/// The counters of a trial. Records of several hosts come here only as `cluster`'s views of one.
pub fn cpu_of(trial: &Trial) -> &CpuCounters {
    static NONE: std::sync::LazyLock<CpuCounters> = std::sync::LazyLock::new(CpuCounters::default);
    trial.hosts.first().map_or(&NONE, |host| &host.cpu)
}

/// Of the tasks that exited between two readings, or are hidden.
pub fn unseen_ns(cpu: &CpuCounters) -> f64 {
    cpu.cgroup_surplus_ns.map_or(cpu.exited_ns as f64, |ns| ns as f64)
}

/// The CPU time of everything but iotoll.
pub fn outside_ns(cpu: &CpuCounters) -> f64 {
    let interrupts_ns = cpu.interrupts.as_ref().map_or(0, |time| time.outside_tasks_ns);
    total(cpu.tasks.iter().chain(&cpu.server).map(|task| task.cpu_ns).chain([interrupts_ns])) as f64
        + unseen_ns(cpu)
}

pub fn of(case: &Case, samples: &Samples, helpers: &Helpers) -> Vec<Account> {
    let Samples { trials, windows, opening, .. } = *samples;
    let rules = Rules::of(case, samples, helpers);
    let in_trials: Vec<_> = trials.iter().map(|trial| rules.sort(cpu_of(trial))).collect();
    let at_rest: Vec<_> = windows.iter().map(|cpu| rules.sort_rest(cpu)).collect();
    let at_opening = opening.map(|cpu| (rules.sort(cpu), cpu.seconds));

    let account = |key: &Key| {
        let (kind, name, standing) = key.clone();
        let seconds = |times: &BTreeMap<Key, f64>| times.get(key).map_or(0.0, |ns| ns / 1e9);
        // A window can be too short for the interrupts to be traced in it.
        let has_key = |cpu: &CpuCounters| kind != PartKind::Interrupt || cpu.interrupts.is_some();
        let rest_seconds = windows.iter().filter(|cpu| has_key(cpu)).map(|cpu| cpu.seconds).sum();
        let mean_cores = per(at_rest.iter().map(seconds).sum(), rest_seconds).unwrap_or(0.0);
        let rest_cores = windows.iter().zip(&at_rest).map(|(cpu, times)| {
            if has_key(cpu) { seconds(times) / cpu.seconds } else { mean_cores }
        });
        let rest_cores: Vec<_> = rest_cores.collect();

        let opening_cores = at_opening.as_ref().map(|(times, length)| seconds(times) / length);
        let late_background_cores =
            opening_cores.filter(|cores| kind == PartKind::Process && is_late(*cores, &rest_cores));
        let background_cores = late_background_cores.unwrap_or(mean_cores);
        let excess_cores = trials.iter().zip(&in_trials).map(|(trial, times)| {
            (seconds(times) - background_cores * cpu_of(trial).seconds) / trial.wall_seconds
        });
        let (mut excess_cores, is_late) =
            (Vec::from_iter(excess_cores), late_background_cores.is_some());
        if standing == Standing::Billed(Evidence::Shared) {
            impute(&mut excess_cores, samples);
        }
        Account { kind, name, standing, rest_cores, background_cores, excess_cores, is_late }
    };
    let keys: BTreeSet<&Key> = in_trials.iter().chain(&at_rest).flat_map(BTreeMap::keys).collect();
    keys.into_iter().map(account).collect()
}

/// Gives each trial that was not kept what the same amount of work cost in those that were.
fn impute(excess_cores: &mut [f64], Samples { trials, kept, .. }: &Samples) {
    let work = |trial: &Trial| trial.ios.max(1) as f64;
    let known = trials.iter().zip(&*excess_cores).zip(*kept).filter(|(_, is_kept)| **is_kept);
    let known = known.map(|((trial, cores), _)| (cores * trial.wall_seconds, work(trial)));
    let seconds_for_each = Mean::per_unit(known).map_or(0.0, |seconds| seconds.value);
    for (index, trial) in trials.iter().enumerate().filter(|(index, _)| !kept[*index]) {
        excess_cores[index] = seconds_for_each * work(trial) / trial.wall_seconds;
    }
}

/// Whether a command did no more than it takes to load a small program and wait.
pub fn is_next_to_idle(case: &Case, trial: &Trial) -> bool {
    const MAX_NS: u64 = 10_000_000;
    const MAX_READ_BYTES: u64 = 1 << 20;
    let cpu = cpu_of(trial);
    cpu.own.whole_ns() < MAX_NS
        && cpu.own.io.is_none_or(|io| io.write_bytes == 0 && io.read_bytes < MAX_READ_BYTES)
        && case.footprint.as_ref().is_none_or(|footprint| !footprint.changed_files)
        && cpu.server.is_none()
}

fn is_late(opening_cores: f64, rest_cores: &[f64]) -> bool {
    let least_cores = (LATE_FACTOR * opening_cores).max(MIN_LATE_CORES);
    // Without a warm-up, the first of them is the opening one.
    let after_io = rest_cores.get(1..).filter(|cores| cores.len() >= MIN_LATE_WINDOWS);
    after_io.and_then(lower_quartile).is_some_and(|cores| cores > least_cores)
}

/// Gives each task its standing. Nothing here looks at how much a task ran: choosing accounts by
/// the figures that they are then billed for could only err upwards.
struct Rules<'a> {
    helpers: &'a Helpers,
    reach: Reach<'a>,
    has_interrupts: bool,
    process: Standing,
    kernel: Standing,
    unseen: Standing,
}

impl<'a> Rules<'a> {
    fn of(case: &'a Case, samples: &Samples, helpers: &'a Helpers) -> Self {
        let Samples { trials, has_interrupts, .. } = *samples;
        let is_command = !case.load.is_own();
        // A neighbour can keep the kernel busy after a run, but hardly after most of them.
        let busy_after = trials.iter().filter(|trial| cpu_of(trial).kernel_busy_seconds.is_some());
        let leaves_no_work = 2 * busy_after.count() <= trials.len();
        let is_idle = |trial: &&Trial| leaves_no_work && is_next_to_idle(case, trial);
        let (process, kernel) = if samples.is_attached {
            (Standing::Unknown, Standing::Unknown)
        } else if is_command && samples.windows.is_empty() {
            (Standing::Billed(Evidence::WholeMachine), Standing::Billed(Evidence::WholeMachine))
        } else if is_command && helpers.is_empty() && trials.iter().all(is_idle) {
            (Standing::Unknown, Standing::Unknown)
        } else {
            (Standing::Unknown, Standing::Billed(Evidence::Shared))
        };
        let hides_kernel = trials.iter().any(|trial| {
            !cpu_of(trial).all_tasks_visible && cpu_of(trial).cgroup_surplus_ns.is_some()
        });
        let unseen = if hides_kernel { kernel } else { process };
        Self { helpers, reach: Reach::of(case), has_interrupts, process, kernel, unseen }
    }

    /// A rest's flush runs on iotoll's own thread, as that of a trial does. The cost of one that
    /// found next to nothing would not grow with the length of a trial.
    fn sort_rest(&self, cpu: &CpuCounters) -> BTreeMap<Key, f64> {
        let mut times = self.sort(cpu);
        const MIN_FLUSHED_BYTES: u64 = 256 << 10;
        if cpu.flush_scope.is_some() && cpu.written_back_bytes >= Some(MIN_FLUSHED_BYTES) {
            let key = (PartKind::System, "system".to_owned(), Standing::Billed(Evidence::Own));
            times.insert(key, cpu.own.system_ns as f64);
        }
        times
    }

    /// The nanoseconds of each account.
    fn sort(&self, cpu: &CpuCounters) -> BTreeMap<Key, f64> {
        let mut times = BTreeMap::new();
        let mut add = |kind, name: &str, standing, ns: f64| {
            *times.entry((kind, name.to_owned(), standing)).or_default() += ns;
        };
        add(PartKind::Unattributed, REMAINDER, self.unseen, unseen_ns(cpu));
        if let Some(TaskTime { name, cpu_ns, .. }) = &cpu.server {
            add(PartKind::Process, name, Standing::Billed(Evidence::Named), *cpu_ns as f64);
        }
        for TaskTime { name, kernel, cpu_ns, ns_by_pid } in &cpu.tasks {
            if *kernel {
                let standing =
                    if self.reach.includes(name) { self.kernel } else { Standing::Unrelated };
                add(PartKind::KernelThread, kernel_threads::role(name), standing, *cpu_ns as f64);
                continue;
            }
            let mut left_ns = *cpu_ns;
            for (pid, &ns) in ns_by_pid {
                let Some(evidence) = self.helpers.evidence_for(*pid) else { continue };
                add(PartKind::Process, name, Standing::Billed(evidence), ns as f64);
                left_ns = left_ns.saturating_sub(ns);
            }
            if left_ns > 0 {
                add(PartKind::Process, name, self.process, left_ns as f64);
            }
        }
        if let Some(time) = cpu.interrupts.as_ref().filter(|_| self.has_interrupts) {
            add(PartKind::Interrupt, "interrupts", self.kernel, time.outside_tasks_ns as f64);
        }
        times
    }
}
