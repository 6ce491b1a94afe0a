//! How far other programs' work may have moved a toll, and whether it can still be given.

use super::accounts::{Account, sum};
use super::counters::cpu_of;
use super::readings::Readings;
use super::unproven::Unproven;
use super::{Bill, kernel_threads};
use crate::analysis::statistics::Mean;
use crate::record::{
    CpuCounters, Evidence, LeftOut, LeftOutCause, LeftOutFigure, LoadKind, PartKind, Target, total,
};

/// A toll is right if it is within this many cores of the truth.
const TOLERATED_CORES: f64 = 0.01;
/// A toll is also right if it is within this share of the truth.
const TOLERATED_SHARE: f64 = 0.15;
/// A toll with an interval may be in more doubt, as the interval shows it.
const TOLERATED_SHARE_WITH_INTERVAL: f64 = 0.5;
/// Others' work in the billed tasks may cost this share more or less beside the load than at rest.
const DRIFT_SHARE: f64 = 0.25;
/// About so many standard errors make a 95% margin.
const ERRORS_IN_A_MARGIN: f64 = 2.0;
/// The time of exited processes is counted in steps of 10 ms, so less than this may be rounding.
const MIN_UNPROVEN_SECONDS: f64 = 0.03;
/// Starting a trial costs others a little, as it does the terminal that draws the progress bar.
const MIN_UNPROVEN_SECONDS_A_TRIAL: f64 = 0.001;

/// Returns the standard error that others' work adds to a toll, in cores.
pub fn error_cores(readings: &Readings, accounts: &[Account]) -> f64 {
    if readings.rests.is_empty() {
        return 0.0;
    }
    let billed = accounts.iter().filter(|account| account.evidence().is_some() && !account.is_late);
    let at_rest = Mean::of(sum(billed.clone(), |account| &account.rest_cores));
    // The rests' rates apply to the whole of each reading, of which the load's clock ran for a part.
    let lengths = readings.trials.iter().map(|trial| (cpu_of(trial).seconds, trial.wall_seconds));
    let stretch = Mean::per_unit(lengths).map_or(1.0, |stretch| stretch.value);

    let pool = billed.filter(|account| account.evidence() == Some(Evidence::Shared));
    let quiet = (0..readings.trials.len()).filter(|&trial| readings.is_quiet[trial]);
    let excess =
        Mean::of(quiet.map(|trial| pool.clone().map(|account| account.excess_cores[trial]).sum()));
    let background_cores = stretch * pool.map(|account| account.background_cores).sum::<f64>();
    // The load's share of the pool lies between nothing and all that the pool did in the trials.
    let most_cores = (excess.value + background_cores).max(0.0) + (-excess.value).max(0.0);
    let bias_cores =
        DRIFT_SHARE * at_rest.value * stretch + (readings.mismatch_cores * stretch).min(most_cores);
    let imputed_cores =
        if readings.is_quiet.contains(&false) { excess.standard_error } else { 0.0 };
    (at_rest.standard_error * stretch).hypot(imputed_cores).hypot(bias_cores / ERRORS_IN_A_MARGIN)
}

/// Returns why the toll cannot be given, if it cannot.
pub fn left_out(readings: &Readings, bill: &Bill) -> Option<LeftOut> {
    let left_out = |cause| LeftOut::new(LeftOutFigure::Cpu, cause);
    let cores = super::over_time(&readings.trials, &bill.cores).value;
    let tolerated_cores = TOLERATED_CORES.max(TOLERATED_SHARE * cores);
    let wall_seconds: f64 = readings.trials.iter().map(|trial| trial.wall_seconds).sum();

    let unaccounted_ns = total(readings.in_trials().filter_map(|cpu| cpu.own.unaccounted_ns));
    if unaccounted_ns as f64 / 1e9 / wall_seconds > tolerated_cores {
        return Some(left_out(LeftOutCause::UnaccountedExits));
    } else if readings.case.load == LoadKind::Attached {
        let is_unsure =
            !readings.is_traced && shared_cores(readings, &bill.accounts) > tolerated_cores;
        return is_unsure.then(|| left_out(LeftOutCause::SharedWork));
    }
    let large = bill.unproven.iter().filter(|work| work.cores > tolerated_cores);
    let likely = large.filter(|work| may_be_the_loads(work, readings, wall_seconds));
    let programs = Vec::from_iter(likely.map(|work| work.name.clone()));
    if !programs.is_empty() {
        return Some(LeftOut { programs, ..left_out(LeftOutCause::UnprovenWork) });
    }
    (!readings.is_traced && is_hidden_by_other_io(readings, cores, bill.background_error_cores))
        .then(|| left_out(LeftOutCause::OtherIo))
}

/// Returns the work that may have been done for an attached program or for anyone else.
fn shared_cores(readings: &Readings, accounts: &[Account]) -> f64 {
    let has_no_io = readings
        .in_trials()
        .all(|cpu| cpu.own.io.is_some_and(|io| io.read_bytes == 0 && io.write_bytes == 0));
    let is_shared = |account: &&Account| match account.kind {
        PartKind::KernelThread => account.name != kernel_threads::OTHER && !has_no_io,
        _ => account.evidence().is_some_and(|evidence| evidence != Evidence::Own),
    };
    accounts.iter().filter(is_shared).map(Account::mean_excess_cores).sum()
}

/// Where a rise may be chance, it counts only if something could have been working for the load.
fn may_be_the_loads(work: &Unproven, readings: &Readings, wall_seconds: f64) -> bool {
    let may_have_a_server = match &readings.case.footprint {
        Some(footprint) => footprint.has_peers,
        None => readings.case.targets().any(Target::may_have_a_server),
    };
    let seconds = work.cores * wall_seconds;
    (work.is_significant
        || may_have_a_server && !work.is_cleared && seconds >= MIN_UNPROVEN_SECONDS)
        && seconds >= MIN_UNPROVEN_SECONDS_A_TRIAL * readings.trials.len() as f64
}

fn is_hidden_by_other_io(readings: &Readings, cores: f64, error_cores: f64) -> bool {
    let share =
        if readings.trials.len() > 1 { TOLERATED_SHARE_WITH_INTERVAL } else { TOLERATED_SHARE };
    // Where the kernel shows no writeback, nothing says that the doubt is due to others' I/O.
    let is_unsure = ERRORS_IN_A_MARGIN * error_cores > TOLERATED_CORES.max(share * cores)
        && readings.in_trials().all(|cpu| cpu.written_back_bytes.is_some());
    let longest_seconds = CpuCounters::LONGEST_KERNEL_WAIT.as_secs_f64();
    let mut quiet = readings.in_trials().zip(&readings.is_quiet).filter(|(_, is_quiet)| **is_quiet);
    is_unsure || quiet.any(|(cpu, _)| cpu.kernel_busy_seconds >= Some(longest_seconds))
}
