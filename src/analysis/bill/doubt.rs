//! How far other programs' work may have moved a toll, and whether it can still be given.

use super::accounts::{Account, Samples, Standing, cpu_of};
use super::unproven::Unproven;
use crate::analysis::statistics::Mean;
use crate::record::{
    Case, CpuCounters, Evidence, LeftOut, LeftOutCause, LeftOutFigure, PartKind, Target, total,
};

/// A toll is right if it is within this many cores, or this share, of the truth.
const TOLERATED_CORES: f64 = 0.01;
const TOLERATED_SHARE: f64 = 0.15;
/// A toll with an interval may be in more doubt, as the interval shows it.
const TOLERATED_SHARE_WITH_INTERVAL: f64 = 0.5;
/// Others' work in the billed tasks may cost this share more or less beside the load than at rest.
const DRIFT_SHARE: f64 = 0.25;
/// About so many standard errors make a 95% margin.
const ERRORS_IN_A_MARGIN: f64 = 2.0;
/// What exits is counted in steps of 10 ms.
const MIN_UNPROVEN_SECONDS: f64 = 0.03;
/// Starting a trial costs others a little, as it does the terminal that draws the progress bar.
const MIN_UNPROVEN_SECONDS_A_TRIAL: f64 = 0.001;

/// The standard error that others' work adds to a toll, in cores.
pub fn error_cores(samples: &Samples, accounts: &[Account], mismatch_cores: f64) -> f64 {
    if samples.windows.is_empty() {
        return 0.0;
    }
    let billed = || accounts.iter().filter(|account| account.is_billed() && !account.is_late);
    let in_window = |window| billed().map(|account| account.rest_cores[window]).sum();
    let at_rest = Mean::of((0..samples.windows.len()).map(in_window));
    // The rests' rates apply to the whole of each reading, of which the load's clock ran for a part.
    let lengths = samples.trials.iter().map(|trial| (cpu_of(trial).seconds, trial.wall_seconds));
    let stretch = Mean::per_unit(lengths).map_or(1.0, |stretch| stretch.value);

    let pool = || billed().filter(|account| account.standing == Standing::Billed(Evidence::Shared));
    let kept = (0..samples.trials.len()).filter(|&trial| samples.kept[trial]);
    let excess =
        Mean::of(kept.map(|trial| pool().map(|account| account.excess_cores[trial]).sum()));
    let background_cores = stretch * pool().map(|account| account.background_cores).sum::<f64>();
    // The load's share of the pool lies between nothing and all that the pool did in the trials.
    let most_cores = (excess.value + background_cores).max(0.0) + (-excess.value).max(0.0);
    let bias_cores =
        DRIFT_SHARE * at_rest.value * stretch + (mismatch_cores * stretch).min(most_cores);
    let imputed_cores = if samples.kept.contains(&false) { excess.standard_error } else { 0.0 };
    (at_rest.standard_error * stretch).hypot(imputed_cores).hypot(bias_cores / ERRORS_IN_A_MARGIN)
}

pub struct Toll<'a> {
    pub cores: f64,
    pub error_cores: f64,
    pub accounts: &'a [Account],
    pub unproven: &'a [Unproven],
}

/// Why the toll cannot be given, if it cannot.
pub fn left_out(case: &Case, samples: &Samples, toll: &Toll) -> Option<LeftOut> {
    let left_out = |cause| LeftOut::new(LeftOutFigure::Cpu, cause);
    let tolerated_cores = TOLERATED_CORES.max(TOLERATED_SHARE * toll.cores);
    let wall_seconds: f64 = samples.trials.iter().map(|trial| trial.wall_seconds).sum();
    let counters = || samples.trials.iter().map(|trial| cpu_of(trial));

    let unaccounted_ns = total(counters().filter_map(|cpu| cpu.own.unaccounted_ns));
    if unaccounted_ns as f64 / 1e9 / wall_seconds > tolerated_cores {
        return Some(left_out(LeftOutCause::UnaccountedExits));
    } else if samples.is_attached {
        let has_no_io =
            counters().all(|cpu| cpu.own.io.is_some_and(|io| io.read_bytes + io.write_bytes == 0));
        let is_shared = |account: &&Account| match account.kind {
            PartKind::KernelThread => account.is_storage_work() && !has_no_io,
            _ => account.is_billed(),
        };
        let shared = toll.accounts.iter().filter(is_shared);
        let cores: f64 = shared.map(Account::mean_excess_cores).sum();
        return (cores > tolerated_cores).then(|| left_out(LeftOutCause::SharedWork));
    }

    // Where a rise may be chance, it counts only if something could have been working for the load.
    let may_have_a_server = match &case.footprint {
        Some(footprint) => footprint.has_peers,
        None => case.targets().any(Target::may_have_a_server),
    };
    let matters = |work: &&Unproven| {
        let seconds = work.cores * wall_seconds;
        let is_likely = work.is_significant || may_have_a_server && seconds >= MIN_UNPROVEN_SECONDS;
        is_likely
            && work.cores > tolerated_cores
            && seconds >= MIN_UNPROVEN_SECONDS_A_TRIAL * samples.trials.len() as f64
    };
    let programs =
        Vec::from_iter(toll.unproven.iter().filter(matters).map(|work| work.name.clone()));
    if !programs.is_empty() {
        return Some(LeftOut { programs, ..left_out(LeftOutCause::UnprovenWork) });
    }

    let share =
        if samples.trials.len() > 1 { TOLERATED_SHARE_WITH_INTERVAL } else { TOLERATED_SHARE };
    let is_unsure = ERRORS_IN_A_MARGIN * toll.error_cores > TOLERATED_CORES.max(share * toll.cores);
    // A record that has no counts of others' I/O keeps its toll, with the wider interval.
    let is_unsure = is_unsure && counters().all(|cpu| cpu.written_back_bytes.is_some());
    let longest_seconds = CpuCounters::LONGEST_KERNEL_WAIT.as_secs_f64();
    let mut kept = counters().zip(samples.kept).filter(|(_, is_kept)| **is_kept);
    let is_unfinished = kept.any(|(cpu, _)| cpu.kernel_busy_seconds >= Some(longest_seconds));
    (is_unsure || is_unfinished).then(|| left_out(LeftOutCause::OtherIo))
}
