//! Sorts all that ran into accounts, and sets each against its background.

use std::collections::{BTreeMap, BTreeSet};

use super::counters::{cpu_of, unseen_ns};
use super::helpers::Helpers;
use super::kernel_threads::{self, ThreadFilter};
use super::readings::Readings;
use crate::analysis::statistics::{Mean, lower_quartile, per};
use crate::record::{Case, Caused, CpuCounters, Evidence, LoadKind, PartKind, TaskTime, Trial};

pub const REMAINDER: &str = "remainder";
/// A process works late if its rests are this many times as busy as the one before any I/O.
const LATE_FACTOR: f64 = 4.0;
/// Less work than this at rest is never taken for late work.
const MIN_LATE_CORES: f64 = 0.002;
/// Over fewer rests than this, a periodic program can seem to work late by chance.
const MIN_LATE_RESTS: usize = 3;
/// The cost of a flush that found less than this would not grow with the length of a trial.
const MIN_FLUSHED_BYTES: u64 = 256 << 10;

/// The load's own threads, a program, a group of kernel threads, the interrupts, or unseen tasks.
#[derive(Clone)]
pub struct Account {
    pub kind: PartKind,
    pub name: String,
    pub attribution: Attribution,
    /// What it used in each rest.
    pub rest_cores: Vec<f64>,
    pub background_cores: f64,
    /// Its CPU time beyond the background in each measured trial, over the trial's wall time.
    pub excess_cores: Vec<f64>,
    /// Whether it goes on working after each trial, so that the rests are not its background.
    pub is_late: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribution {
    Billed(Evidence),
    /// Nothing shows that it works for the load, and nothing rules it out.
    Unknown,
    /// It is a kernel thread of another device, or does work that this load cannot cause.
    Unrelated,
}

/// The nanoseconds of each account in one trial or rest.
#[derive(Default)]
struct Times(BTreeMap<Key, f64>);
type Key = (PartKind, String, Attribution);

impl Account {
    /// Returns why the account is billed, if it is.
    pub fn evidence(&self) -> Option<Evidence> {
        match self.attribution {
            Attribution::Billed(evidence) => Some(evidence),
            Attribution::Unknown | Attribution::Unrelated => None,
        }
    }

    pub fn mean_excess_cores(&self) -> f64 {
        Mean::of(self.excess_cores.iter().copied()).value
    }

    /// Returns what to call the account in a sentence.
    pub fn title(&self) -> String {
        match self.kind {
            PartKind::Unattributed => "short-lived tasks".to_owned(),
            PartKind::KernelThread => format!("the kernel ({})", self.name),
            _ => self.name.clone(),
        }
    }
}

pub fn of(readings: &Readings, helpers: &Helpers) -> Vec<Account> {
    let Readings { trials, rests, .. } = readings;
    let rules = Rules::of(readings, helpers);
    let in_trials = Vec::from_iter(readings.in_trials().map(|cpu| rules.times_in_trial(cpu)));
    let in_rests = Vec::from_iter(rests.iter().map(|cpu| rules.times_at_rest(cpu)));
    let in_first_rest = readings.first_rest.map(|cpu| (rules.times_outside(cpu), cpu.seconds));

    let account = |key: &Key| {
        let (kind, name, attribution) = key.clone();
        let seconds = |times: &Times| times.0.get(key).map_or(0.0, |ns| ns / 1e9);
        // A rest can be too short for the interrupts to be traced in it.
        let is_known = |cpu: &CpuCounters| kind != PartKind::Interrupt || cpu.interrupts.is_some();
        let rest_seconds = rests.iter().filter(|cpu| is_known(cpu)).map(|cpu| cpu.seconds).sum();
        let mean_cores = per(in_rests.iter().map(seconds).sum(), rest_seconds).unwrap_or(0.0);
        let rest_cores = Vec::from_iter(rests.iter().zip(&in_rests).map(|(cpu, times)| {
            if is_known(cpu) { seconds(times) / cpu.seconds } else { mean_cores }
        }));

        let first_cores = in_first_rest.as_ref().map(|(times, length)| seconds(times) / length);
        let late_background_cores =
            first_cores.filter(|cores| kind == PartKind::Process && is_late(*cores, &rest_cores));
        let (background_cores, is_late) =
            (late_background_cores.unwrap_or(mean_cores), late_background_cores.is_some());
        let mut excess_cores =
            Vec::from_iter(trials.iter().zip(&in_trials).map(|(trial, times)| {
                (seconds(times) - background_cores * cpu_of(trial).seconds) / trial.wall_seconds
            }));
        if attribution == Attribution::Billed(Evidence::Shared) {
            impute(&mut excess_cores, readings);
        }
        Account { kind, name, attribution, rest_cores, background_cores, excess_cores, is_late }
    };
    let keys = in_trials.iter().chain(&in_rests).flat_map(|times| times.0.keys());
    BTreeSet::from_iter(keys).into_iter().map(account).collect()
}

/// Adds up one series of the accounts, trial by trial or rest by rest.
pub fn sum<'a>(
    accounts: impl IntoIterator<Item = &'a Account>,
    series: fn(&Account) -> &Vec<f64>,
) -> Vec<f64> {
    let add = |sums: Vec<f64>, more: Vec<f64>| sums.iter().zip(more).map(|(a, b)| a + b).collect();
    accounts.into_iter().map(series).cloned().reduce(add).unwrap_or_default()
}

/// Gives each trial that was not quiet what the same amount of work cost in those that were.
fn impute(excess_cores: &mut [f64], Readings { trials, is_quiet, .. }: &Readings) {
    let work = |index: usize| trials[index].ios.max(1) as f64;
    let (quiet, disturbed): (Vec<_>, Vec<_>) =
        (0..trials.len()).partition(|&index| is_quiet[index]);
    let known = quiet
        .into_iter()
        .map(|index| (excess_cores[index] * trials[index].wall_seconds, work(index)));
    let seconds_for_each = Mean::per_unit(known).map_or(0.0, |seconds| seconds.value);
    for index in disturbed {
        excess_cores[index] = seconds_for_each * work(index) / trials[index].wall_seconds;
    }
}

/// Whether a command did no more than it takes to load a small program and wait.
pub fn is_next_to_idle(case: &Case, trial: &Trial) -> bool {
    const MAX_NS: u64 = 10_000_000;
    const MAX_READ_BYTES: u64 = 1 << 20;
    let (cpu, runs) = (cpu_of(trial), u64::from(trial.run_count()));
    cpu.own.whole_ns() / runs < MAX_NS
        && cpu.own.io.is_none_or(|io| io.write_bytes == 0 && io.read_bytes / runs < MAX_READ_BYTES)
        && case.footprint.as_ref().is_none_or(|footprint| !footprint.changed_files)
        && cpu.server.is_none()
}

fn is_late(first_cores: f64, rest_cores: &[f64]) -> bool {
    let least_cores = (LATE_FACTOR * first_cores).max(MIN_LATE_CORES);
    // Without a warm-up, the first of these rests also came before any I/O.
    let after_io = rest_cores.get(1..).filter(|cores| cores.len() >= MIN_LATE_RESTS);
    after_io.and_then(lower_quartile).is_some_and(|cores| cores > least_cores)
}

/// Decides which account each task goes to. Nothing here looks at how much a task ran: choosing
/// accounts by the figures that they are then billed for could only err upwards.
struct Rules<'a> {
    helpers: &'a Helpers,
    threads: ThreadFilter<'a>,
    has_interrupts: bool,
    is_traced: bool,
    /// The attribution of a program that is not among the helpers.
    program: Attribution,
    /// The attribution of the interrupts, and of the kernel threads that pass the filter.
    kernel: Attribution,
    unseen: Attribution,
}

impl<'a> Rules<'a> {
    fn of(readings: &Readings<'a>, helpers: &'a Helpers) -> Self {
        let Readings { case, trials, .. } = readings;
        // A neighbour can keep the kernel busy after a run, but hardly after most of them.
        let busy_after = readings.in_trials().filter(|cpu| cpu.kernel_busy_seconds.is_some());
        let is_idle = 2 * busy_after.count() <= trials.len()
            && helpers.is_empty()
            && trials.iter().all(|trial| is_next_to_idle(case, trial));
        let (program, kernel) = match case.load {
            // A program that rises with the load all the same has a path that the trace missed.
            _ if readings.is_traced => (Attribution::Unknown, Attribution::Unrelated),
            LoadKind::Machine => (
                Attribution::Billed(Evidence::WholeMachine),
                Attribution::Billed(Evidence::WholeMachine),
            ),
            // The machine was never seen without the program, so there is no background.
            LoadKind::Attached => (Attribution::Unknown, Attribution::Unknown),
            LoadKind::Command if is_idle => (Attribution::Unknown, Attribution::Unknown),
            _ => (Attribution::Unknown, Attribution::Billed(Evidence::Shared)),
        };
        let is_kernel_unseen = readings
            .in_trials()
            .any(|cpu| !cpu.all_tasks_visible && cpu.cgroup_surplus_ns.is_some());
        let unseen = if is_kernel_unseen { kernel } else { program };
        let (threads, has_interrupts) = (ThreadFilter::of(case), readings.has_interrupts);
        Self {
            helpers,
            threads,
            has_interrupts,
            is_traced: readings.is_traced,
            program,
            kernel,
            unseen,
        }
    }

    fn times_in_trial(&self, cpu: &CpuCounters) -> Times {
        let (mut times, own, attribution) =
            (self.times_outside(cpu), &cpu.own, Attribution::Billed(Evidence::Own));
        // The kernel only estimates the split, so the payload can seem to exceed the user time.
        let user_ns = own.user_ns.saturating_sub(own.payload_ns);
        let system_ns = own.system_ns.saturating_sub(own.payload_ns.saturating_sub(own.user_ns));
        times.add(PartKind::User, "user", attribution, user_ns as f64);
        times.add(PartKind::System, "system", attribution, system_ns as f64);
        for thread in &own.ring {
            times.add(PartKind::Ring, &thread.name, attribution, thread.cpu_ns as f64);
        }
        cpu.caused
            .iter()
            .filter(|_| self.is_traced)
            .for_each(|caused| times.move_to_load(caused, self.helpers));
        times
    }

    /// A rest's flush runs on iotoll's own thread, as that of a trial does.
    fn times_at_rest(&self, cpu: &CpuCounters) -> Times {
        let mut times = self.times_outside(cpu);
        if cpu.flush_scope.is_some() && cpu.written_back_bytes >= Some(MIN_FLUSHED_BYTES) {
            let attribution = Attribution::Billed(Evidence::Own);
            times.add(PartKind::System, "system", attribution, cpu.own.system_ns as f64);
        }
        times
    }

    fn times_outside(&self, cpu: &CpuCounters) -> Times {
        let mut times = Times::default();
        times.add(PartKind::Unattributed, REMAINDER, self.unseen, unseen_ns(cpu));
        if let Some(TaskTime { name, cpu_ns, .. }) = &cpu.server {
            times.add(
                PartKind::Process,
                name,
                Attribution::Billed(Evidence::Named),
                *cpu_ns as f64,
            );
        }
        for task @ TaskTime { name, cpu_ns, .. } in &cpu.tasks {
            if task.kernel {
                let attribution =
                    if self.threads.includes(name) { self.kernel } else { Attribution::Unrelated };
                times.add(
                    PartKind::KernelThread,
                    kernel_threads::role(name),
                    attribution,
                    *cpu_ns as f64,
                );
                continue;
            }
            for (evidence, ns) in self.helpers.times_in(task) {
                times.add(PartKind::Process, name, Attribution::Billed(evidence), ns as f64);
            }
            if let bystanders_ns @ 1.. = self.helpers.bystanders_ns(task) {
                times.add(PartKind::Process, name, self.program, bystanders_ns as f64);
            }
        }
        if let Some(time) = cpu.interrupts.as_ref().filter(|_| self.has_interrupts) {
            times.add(PartKind::Interrupt, "interrupts", self.kernel, time.outside_tasks_ns as f64);
        }
        times
    }
}

impl Times {
    fn add(&mut self, kind: PartKind, name: &str, attribution: Attribution, ns: f64) {
        *self.0.entry((kind, name.to_owned(), attribution)).or_default() += ns;
    }

    /// Takes what the trace followed to the load out of the accounts of those who ran.
    fn move_to_load(&mut self, caused: &Caused, helpers: &Helpers) {
        let traced = Attribution::Billed(Evidence::Traced);
        let mut move_from = |kind, name: &str, attribution, ns: u64| {
            self.add(kind, name, traced, ns as f64);
            let key = (kind, name.to_owned(), attribution);
            let ran_ns = self.0.get(&key).map_or(0.0, |ran_ns| ran_ns.min(ns as f64));
            self.0.entry(key).and_modify(|left_ns| *left_ns -= ran_ns);
            // The scheduler's readings miss a process that came and went between them.
            let unseen = (PartKind::Unattributed, REMAINDER.to_owned(), Attribution::Unknown);
            if kind == PartKind::Process {
                self.0.entry(unseen).and_modify(|left_ns| *left_ns -= ns as f64 - ran_ns);
            }
        };
        move_from(PartKind::Interrupt, "interrupts", Attribution::Unrelated, caused.interrupts_ns);
        for task @ TaskTime { name, kernel, cpu_ns, .. } in &caused.tasks {
            match kernel {
                true => move_from(
                    PartKind::KernelThread,
                    kernel_threads::role(name),
                    Attribution::Unrelated,
                    *cpu_ns,
                ),
                false => move_from(
                    PartKind::Process,
                    name,
                    Attribution::Unknown,
                    helpers.bystanders_ns(task),
                ),
            }
        }
    }
}
