//! Work that came with the load, though nothing proves that the load caused it.

use super::accounts::{Account, Samples, Standing, cpu_of, outside_ns};
use crate::analysis::statistics::{Mean, lower_quartile};
use crate::record::{Case, CpuCounters, CpuTicks, Evidence, Layer, PartKind, total};

/// The chance that an account which has nothing to do with the load is taken to have risen.
const RISK: f64 = 0.002;
/// With one trial there is no spread but the background's, and so many of its errors must do.
const MIN_STANDARD_ERRORS: f64 = 3.0;
/// Any steady program runs a little slower or faster beside a load.
const MIN_RISE_SHARE: f64 = 0.25;
/// A neighbour that writes can get twice as dear, as when the load takes the pages that it would reuse.
const MIN_RISE_FACTOR: f64 = 5.0;
const SMALLEST_CORES: f64 = 0.0005;
/// The tick's count of a paced load can be off by much, so only a gross gap says anything.
const MIN_TICK_GAP_CORES: f64 = 0.25;
/// A rise in fewer trials is too often a bystander's to be billed.
const MIN_TRIALS_TO_GUESS: usize = 3;

#[derive(Clone, Debug)]
pub struct Unproven {
    pub name: String,
    pub cores: f64,
    /// Whether it rose in enough trials to rule out chance, and from next to nothing.
    pub is_significant: bool,
}

/// The largest first.
pub fn of(case: &Case, samples: &Samples, accounts: &[Account]) -> Vec<Unproven> {
    let wall_seconds = Mean::of(samples.trials.iter().map(|trial| trial.wall_seconds)).value;
    let has_trials = samples.trials.len() > MIN_TRIALS_TO_GUESS;
    let unproven = |account: &Account| {
        let is_shared = matches!(account.kind, PartKind::KernelThread | PartKind::Interrupt);
        let has_risen = has_risen(account) || has_risen_with_woken(account, accounts);
        let is_in_doubt = account.standing == Standing::Unknown
            && (account.is_late || has_risen || (samples.is_attached && is_shared));
        let mut cores = if is_in_doubt { account.mean_excess_cores().max(0.0) } else { 0.0 };
        if account.is_late {
            let rests = account.rest_cores.iter().zip(samples.windows);
            let seconds =
                rests.map(|(cores, cpu)| (cores - account.background_cores) * cpu.seconds);
            cores += Mean::of(seconds).value / wall_seconds;
        }
        let is_mostly_new = cores >= MIN_RISE_FACTOR * account.background_cores;
        let is_significant = has_risen && !account.is_late && has_trials && is_mostly_new;
        Unproven { name: account.title(), cores, is_significant }
    };
    let all = accounts.iter().map(unproven).chain(seen_only_by_ticks(case, samples));
    let mut all: Vec<_> = all.filter(|work| work.cores >= SMALLEST_CORES).collect();
    all.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    all
}

/// A record without observations has only the rise to go by. That errs upwards, so it is used only
/// where a server is likely.
pub fn bill_likely_servers(case: &Case, accounts: &mut [Account]) {
    let is_likely = !case.load.is_own() || case.targets().any(|target| target.may_have_a_server());
    for account in accounts.iter_mut().filter(|account| account.kind == PartKind::Process) {
        let has_trials = account.excess_cores.len() >= MIN_TRIALS_TO_GUESS;
        if is_likely && has_trials && !account.is_billed() && has_risen(account) {
            account.standing = Standing::Billed(Evidence::RoseInTrials);
        }
    }
}

fn has_risen(account: &Account) -> bool {
    let least_cores = MIN_RISE_SHARE * account.background_cores.max(0.0);
    is_consistent(&account.excess_cores, &account.rest_cores, least_cores)
}

/// A server may start a process for each client, of which only some are seen to be woken.
fn has_risen_with_woken(account: &Account, accounts: &[Account]) -> bool {
    let is_woken = |other: &&Account| {
        other.name == account.name && other.standing == Standing::Billed(Evidence::Woken)
    };
    accounts.iter().find(is_woken).is_some_and(|woken| {
        let both = account.excess_cores.iter().zip(&woken.excess_cores).map(|(a, b)| a + b);
        is_consistent(&Vec::from_iter(both), &account.rest_cores, 0.0)
    })
}

/// Whether most trials have an excess over `least_cores`, and the mean is more than chance.
fn is_consistent(excess_cores: &[f64], rest_cores: &[f64], least_cores: f64) -> bool {
    if rest_cores.is_empty() || lower_quartile(excess_cores) <= Some(least_cores) {
        return false;
    }
    let noise = Mean { value: 0.0, ..Mean::of(rest_cores.iter().copied()) };
    let rise = Mean::of(excess_cores.iter().copied()).minus(noise);
    let margin = rise.margin(RISK).filter(|_| excess_cores.len() > MIN_TRIALS_TO_GUESS);
    rise.value > margin.unwrap_or(MIN_STANDARD_ERRORS * rise.standard_error)
}

/// Without cgroup v1's exact total, a task that is hidden, or that exits and is not waited for,
/// leaves a trace only in `/proc/stat`.
fn seen_only_by_ticks(case: &Case, samples: &Samples) -> Option<Unproven> {
    let gap_cores = |cpu: &CpuCounters| {
        let is_needed = cpu.cgroup_surplus_ns.is_none();
        let ticks_ns = total(cpu.cpus.iter().map(CpuTicks::busy_ns)) as f64;
        let meter_ns = total([cpu.own.meter_ns, cpu.own.scan_ns]) as f64;
        let seen_ns = cpu.own.whole_ns() as f64 + meter_ns + outside_ns(cpu);
        (is_needed && cpu.seconds > 0.0).then(|| (ticks_ns - seen_ns) / 1e9 / cpu.seconds)
    };
    let at_rest: Vec<_> = samples.windows.iter().map(gap_cores).collect::<Option<_>>()?;
    let background_cores = Mean::of(at_rest.iter().copied()).value;
    let excess = |trial: &&_| Some(gap_cores(cpu_of(trial))? - background_cores);
    let excess_cores: Vec<_> = samples.trials.iter().map(excess).collect::<Option<_>>()?;
    let is_hidden = samples.trials.iter().any(|trial| !cpu_of(trial).all_tasks_visible);
    // Where the kernel's threads are known to work for the load, a gap needs no further proof.
    let is_expected = is_hidden && needs_kernel_threads(case, samples);
    (is_expected || is_consistent(&excess_cores, &at_rest, MIN_TICK_GAP_CORES)).then(|| Unproven {
        name: if is_hidden { "hidden tasks" } else { "short-lived tasks" }.to_owned(),
        cores: Mean::of(excess_cores).value,
        is_significant: is_expected || samples.trials.len() > MIN_TRIALS_TO_GUESS,
    })
}

/// Whether the load leaves data to be written back, or lies on a device that threads serve.
fn needs_kernel_threads(case: &Case, samples: &Samples) -> bool {
    let dirties = |cpu: &CpuCounters| {
        cpu.own.io.is_some_and(|io| io.write_bytes > 0) && cpu.dirtied_bytes > Some(0)
    };
    let is_stacked = |layer: &Layer| ["loop", "device-mapper", "md"].contains(&&*layer.kind);
    samples.trials.iter().all(|trial| dirties(cpu_of(trial))) || case.layers().any(is_stacked)
}
