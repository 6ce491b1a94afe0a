//! Work that came with the load, though nothing proves that the load caused it.

use super::accounts::{Account, Attribution};
use super::counters::outside_ns;
use super::readings::Readings;
use crate::analysis::statistics::{Mean, lower_quartile};
use crate::record::{CpuCounters, CpuTicks, Layer, LoadKind, PartKind, total};

/// The chance that an account which has nothing to do with the load is taken to have risen.
const RISK: f64 = 0.002;
/// With too few trials for a test, a rise must exceed this many standard errors.
const MIN_STANDARD_ERRORS: f64 = 3.0;
/// Any steady program runs a little slower or faster beside a load.
const MIN_RISE_SHARE: f64 = 0.25;
/// A neighbour that writes can get twice as dear, as when the load takes the pages that it would reuse.
const MIN_RISE_FACTOR: f64 = 5.0;
const SMALLEST_CORES: f64 = 0.0005;
/// The tick's count of a paced load can be off by much, so only a gross gap says anything.
const MIN_TICK_GAP_CORES: f64 = 0.25;
/// A rise in fewer trials is too often chance.
const MIN_TRIALS: usize = 4;

#[derive(Clone, Debug)]
pub struct Unproven {
    pub name: String,
    pub cores: f64,
    /// Whether it rose in enough trials to rule out chance, and from next to nothing.
    pub is_significant: bool,
    /// Whether the trace shows that it is someone else's, unless the rise is significant.
    pub is_cleared: bool,
}

/// Returns the largest first.
pub fn of(readings: &Readings, accounts: &[Account]) -> Vec<Unproven> {
    let wall_seconds = Mean::of(readings.trials.iter().map(|trial| trial.wall_seconds)).value;
    let has_trials = readings.trials.len() >= MIN_TRIALS;
    let follows_sockets = readings.caused().any(|caused| caused.follows_sockets);
    let unproven = |account: &Account| {
        let is_shared = matches!(account.kind, PartKind::KernelThread | PartKind::Interrupt);
        let has_risen = has_risen(account);
        let is_in_doubt = account.attribution == Attribution::Unknown
            && (account.is_late
                || has_risen
                || (readings.case.load == LoadKind::Attached && is_shared));
        let mut cores = if is_in_doubt { account.mean_excess_cores().max(0.0) } else { 0.0 };
        if account.is_late {
            let rests = account.rest_cores.iter().zip(&readings.rests);
            let seconds =
                rests.map(|(cores, cpu)| (cores - account.background_cores) * cpu.seconds);
            cores += Mean::of(seconds).value / wall_seconds;
        }
        let is_mostly_new = cores >= MIN_RISE_FACTOR * account.background_cores;
        let is_significant = has_risen && !account.is_late && has_trials && is_mostly_new;
        // A program that the load reached may have gone on in threads that the trace cannot follow.
        let is_reached = readings
            .caused()
            .flat_map(|caused| &caused.tasks)
            .any(|task| task.name == account.name);
        let is_cleared = follows_sockets && !(is_reached && is_mostly_new);
        Unproven { name: account.title(), cores, is_significant, is_cleared }
    };
    let unseen = seen_only_by_ticks(readings).filter(|_| !readings.is_traced);
    let all = accounts.iter().map(unproven).chain(unseen);
    let mut all: Vec<_> = all.filter(|work| work.cores >= SMALLEST_CORES).collect();
    all.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    all
}

fn has_risen(account: &Account) -> bool {
    let least_cores = MIN_RISE_SHARE * account.background_cores.max(0.0);
    is_consistent(&account.excess_cores, &account.rest_cores, least_cores)
}

/// Whether most trials have an excess over `least_cores`, and the mean is more than chance.
fn is_consistent(excess_cores: &[f64], rest_cores: &[f64], least_cores: f64) -> bool {
    if rest_cores.is_empty() || lower_quartile(excess_cores) <= Some(least_cores) {
        return false;
    }
    let noise = Mean { value: 0.0, ..Mean::of(rest_cores.iter().copied()) };
    let rise = Mean::of(excess_cores.iter().copied()).minus(noise);
    let margin = rise.margin(RISK).filter(|_| excess_cores.len() >= MIN_TRIALS);
    rise.value > margin.unwrap_or(MIN_STANDARD_ERRORS * rise.standard_error)
}

/// Without cgroup v1's exact total, a task that is hidden, or that exits and is not reaped,
/// leaves a trace only in `/proc/stat`.
fn seen_only_by_ticks(readings: &Readings) -> Option<Unproven> {
    let gap_cores = |cpu: &CpuCounters| {
        let is_needed = cpu.cgroup_surplus_ns.is_none();
        let ticks_ns = total(cpu.cpus.iter().map(CpuTicks::busy_ns)) as f64;
        let meter_ns = total([cpu.own.meter_ns, cpu.own.scan_ns]) as f64;
        let seen_ns = cpu.own.whole_ns() as f64 + meter_ns + outside_ns(cpu);
        (is_needed && cpu.seconds > 0.0).then(|| (ticks_ns - seen_ns) / 1e9 / cpu.seconds)
    };
    let at_rest: Vec<_> = readings.rests.iter().copied().map(gap_cores).collect::<Option<_>>()?;
    let background_cores = Mean::of(at_rest.iter().copied()).value;
    let excess = |cpu| Some(gap_cores(cpu)? - background_cores);
    let excess_cores: Vec<_> = readings.in_trials().map(excess).collect::<Option<_>>()?;
    let is_hidden = readings.in_trials().any(|cpu| !cpu.all_tasks_visible);
    // Where the kernel's threads are known to work for the load, a gap needs no further proof.
    let is_expected = is_hidden && needs_kernel_threads(readings);
    (is_expected || is_consistent(&excess_cores, &at_rest, MIN_TICK_GAP_CORES)).then(|| Unproven {
        name: if is_hidden { "hidden tasks" } else { "short-lived tasks" }.to_owned(),
        cores: Mean::of(excess_cores).value,
        is_significant: is_expected || readings.trials.len() >= MIN_TRIALS,
        is_cleared: false,
    })
}

/// Whether the load leaves data to be written back, or lies on a device that threads serve.
fn needs_kernel_threads(readings: &Readings) -> bool {
    let dirties = |cpu: &CpuCounters| {
        cpu.own.io.is_some_and(|io| io.write_bytes > 0) && cpu.dirtied_bytes > Some(0)
    };
    let is_stacked = |layer: &Layer| ["loop", "device-mapper", "md"].contains(&&*layer.kind);
    readings.in_trials().all(dirties) || readings.case.layers().any(is_stacked)
}
