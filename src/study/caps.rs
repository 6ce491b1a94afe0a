//! Measures a capped volume at the rate that it sustains.
//!
//! A token bucket earns credit in every rest, and a short trial would spend it. So each trial is
//! watched for a burst, and a second one after a rest proves a cap. From then on the case that showed
//! the cap uses up the credit before each trial, whose clock starts when that is done.

mod evidence;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use evidence::{CONVINCING_SECONDS, agree, cap_of};
pub use evidence::{shown_by, shows_bursts};

use super::StudyResult;
use crate::analysis::{Burst, burst, is_provided};
use crate::failure::Result;
use crate::plan::{Bytes, Limit, Mode, Op, Plan};
use crate::record::{Cap, Case, Record, Role, Trial};
use crate::runner::TrialSpec;

/// This much credit is waited out, in seconds of the sustained rate.
const MAX_CREDIT_SECONDS: f64 = 2.0;
/// A hold of this length outlasts that credit in a burst of twice the cap.
const HOLD_TIME: Duration = Duration::from_millis(2400);
/// Where caps are usual, a hold outlasts it in a burst of one and a half times the cap.
pub const PROVIDED_HOLD_TIME: Duration = Duration::from_millis(4500);
/// A shorter hold than this cannot show a cap.
pub const SHORTEST_HOLD: Duration = Duration::from_millis(500);
/// A rest of this length earns credit for a burst that can be seen.
const REST: Duration = Duration::from_millis(200);
/// Filling a scratch file may have used up the credit, and a slow volume must earn a few requests.
pub const REST_BEFORE_HOLD: Duration = Duration::from_millis(400);
const MAX_PROOFS: u32 = 2;
/// A proof rests for the time of at least so many requests, and then holds for so many.
const PROOF_REQUESTS: [f64; 2] = [3.0, 11.0];
/// Credit is used up in trials of this length, or of so many times the gap between two of them.
const DRAIN_WINDOW: Duration = Duration::from_millis(60);
const GAPS_PER_WINDOW: f64 = 4.0;
const MAX_SLOWNESS: f64 = 8.0;
const LONGEST_DRAIN_SECONDS: f64 = 15.0;
/// Rates closer than these factors are the same: in a short trial, and in a figure.
const ROUGHLY: f64 = 1.08;
const CLOSELY: f64 = 1.02;
/// The true cap may be this much lower than the one that was fitted.
const SLOWEST_CAP_FACTOR: f64 = 1.01;

/// The trials run on this: a session, or in tests a simulated volume.
pub trait Trials {
    fn record(&mut self) -> &mut Record;

    /// Returns what an added trial of the case may write, if `--max-write` bounds that.
    fn spare_bytes(&self, _case: usize) -> Option<Bytes> {
        None
    }

    /// With `is_at_once`, nothing comes before it: the caller has looked at the background.
    fn run(&mut self, spec: TrialSpec, role: Role, round: u32, is_at_once: bool) -> StudyResult;

    fn measure_background(&mut self, case: usize) -> StudyResult;

    fn rest(&mut self, time: Duration);

    /// Returns rank 0's time, on the clock of a trial's `start_seconds`.
    fn now_seconds(&self) -> Result<f64>;

    /// Returns rank 0's answer, as only its record has the series that show a burst.
    fn decide_on<T: Serialize + DeserializeOwned>(
        &self,
        ask: impl FnOnce(&Record) -> T,
    ) -> Result<T>;
}

#[derive(Default)]
pub struct Caps {
    /// Each cap of the record has here the trial that showed it.
    pub drains: Vec<TrialSpec>,
    /// Each is a case, and a cap that it has been seen to outrun.
    exempt: BTreeSet<(usize, usize)>,
    /// Each case has had so many proofs.
    proofs: BTreeMap<usize, u32>,
    /// The trial that proved the latest cap began at this time.
    proved_seconds: f64,
    /// Using up credit has taken this long.
    pub drained_for: Duration,
}

impl Caps {
    /// Files one trial, which is the case's last. It may run others too, so the case must allow that.
    pub fn trial(
        &mut self,
        trials: &mut impl Trials,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> StudyResult {
        let is_for_figures = matches!(role, Role::Measure | Role::Search | Role::Headroom);
        let mut cap = self.binding(trials.record(), spec).filter(|_| is_for_figures);
        let mut outrun = None;
        loop {
            match cap {
                Some(cap) => self.run_drained(trials, cap, spec, role, round)?,
                None => trials.run(spec, role, round, false)?,
            }
            self.watch(trials, spec)?;
            let record = trials.record();
            let last = record.cases[spec.case].trials.last();
            let rate = last.map_or(0.0, Trial::bytes_per_second);
            let Some((broken, ceiling)) = self.lowest(record, spec.case) else { return Ok(()) };
            // Once may be a delay that passed for an empty bucket. Twice and by far, the case has
            // a bucket of its own or none.
            let is_again = cap == Some(broken) && outrun.replace(broken) == Some(broken);
            let is_bound = rate < ROUGHLY * ceiling || self.drains[broken].case == spec.case;
            if !is_for_figures || rate <= CLOSELY * ceiling || (is_again && is_bound) {
                return Ok(());
            }
            record.cases[spec.case].trials.pop();
            cap = Some(broken);
            if is_again {
                self.exempt.insert((spec.case, broken));
                if self.binding(record, spec).is_none() && shows_bursts(&record.cases[spec.case]) {
                    let time = trials.decide_on(|record| hold_time(&record.cases[spec.case]))?;
                    let (seen, _) = burst_after_rest(trials, REST, spec, time)?;
                    seen.map_or(Ok(()), |seen| self.prove(trials, spec, seen))?;
                }
                cap = self.binding(trials.record(), spec);
            }
        }
    }

    /// Says whether a trial ran on credit, before the cap was known.
    pub fn is_inflated(&self, record: &Record, case: usize, trial: &Trial) -> bool {
        let is_faster = |(_, ceiling)| trial.bytes_per_second() > CLOSELY * ceiling;
        trial.start_seconds < self.proved_seconds
            && self.lowest(record, case).is_some_and(is_faster)
    }

    pub fn discard_inflated(&self, record: &mut Record) {
        for case in 0..record.cases.len() {
            for at in 0..record.cases[case].trials.len() {
                let trial = &record.cases[case].trials[at];
                if trial.role != Role::Warmup && self.is_inflated(record, case, trial) {
                    record.cases[case].trials[at].role = Role::Discarded;
                }
            }
        }
    }

    /// Returns the cap that a case can reach, if any.
    pub fn binding(&self, record: &Record, spec: TrialSpec) -> Option<usize> {
        let (cap, ceiling) = self.lowest(record, spec.case)?;
        let case = &record.cases[spec.case];
        let rates = case.trials.iter().filter(|trial| trial.role != Role::Probe);
        // A flush may cost several requests, so even a slow case of commits may reach the cap.
        let fastest =
            rates.map(Trial::bytes_per_second).reduce(f64::max).filter(|_| !case.flushes_often());
        let pace = spec.iops.map(|iops| iops * block_bytes(case));
        let is_below = pace.is_some_and(|pace| pace < ceiling)
            || fastest.is_some_and(|rate| ROUGHLY * rate < ceiling);
        (!is_below).then_some(cap)
    }

    /// Returns the tightest cap of a case, with its ceiling. Reads and writes may share a bucket or have one each.
    fn lowest(&self, record: &Record, index: usize) -> Option<(usize, f64)> {
        let case = &record.cases[index];
        let caps = record.caps.iter().enumerate();
        let caps =
            caps.filter(|(at, cap)| cap.covers(case) && !self.exempt.contains(&(index, *at)));
        let ranked = caps.map(|(at, cap)| {
            let ceiling = cap.ceiling(block_bytes(case));
            (if cap.op == op_of(case) { ceiling } else { ROUGHLY * ceiling }, (at, ceiling))
        });
        ranked.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, lowest)| lowest)
    }

    fn run_drained(
        &mut self,
        trials: &mut impl Trials,
        cap: usize,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> StudyResult {
        if role == Role::Measure {
            trials.measure_background(spec.case)?;
        }
        let (known, began) = (trials.record().caps[cap].clone(), trials.now_seconds()?);
        let drained_seconds = drain(&known, |window| -> StudyResult<_> {
            Ok((unrecorded(trials, self.drains[cap], window)?, trials.now_seconds()?))
        })?;
        self.drained_for += Duration::from_secs_f64(drained_seconds.map_or(0.0, |end| end - began));
        trials.run(spec, role, round, true)?;
        let ended_seconds = trials.now_seconds()?;
        let record = trials.record();
        let Some(drained_seconds) = drained_seconds else {
            // Whatever held the volume back is gone, so it was no cap.
            record.caps.remove(cap);
            self.drains.remove(cap);
            self.exempt.clear();
            return Ok(());
        };
        let ceiling = known.ceiling(block_bytes(&record.cases[spec.case]));
        if let Some(trial) = record.cases[spec.case].trials.last_mut() {
            // The bucket fills while the trial is set up, but one below the cap has no use for that.
            let paid_seconds = trial.bytes as f64 / ceiling * SLOWEST_CAP_FACTOR;
            trial.wall_seconds =
                trial.wall_seconds.max(paid_seconds.min(ended_seconds - drained_seconds));
        }
        Ok(())
    }

    /// Looks for an unknown cap in the case's latest trials.
    fn watch(&mut self, trials: &mut impl Trials, spec: TrialSpec) -> StudyResult {
        let suspected = |record: &Record| evidence::suspected(record, &record.cases[spec.case]);
        let Some(seen) = trials.decide_on(suspected)? else { return Ok(()) };
        match self.lowest(trials.record(), spec.case) {
            Some((_, ceiling)) if ceiling < ROUGHLY * seen.held_bytes_per_second => Ok(()),
            _ => self.prove(trials, spec, seen),
        }
    }

    /// Adds a cap if a rest brings the burst back. A cache that has filled stays full, and a
    /// neighbour keeps no time with our rests.
    fn prove(&mut self, trials: &mut impl Trials, spec: TrialSpec, seen: Burst) -> StudyResult {
        let proofs = self.proofs.entry(spec.case).or_default();
        if *proofs == MAX_PROOFS {
            return Ok(());
        }
        *proofs += 1;
        // Large requests on a slow volume need longer, to show a burst and then an even rate.
        let request_seconds =
            block_bytes(&trials.record().cases[spec.case]) / seen.held_bytes_per_second;
        let rest = REST.max(Duration::from_secs_f64(PROOF_REQUESTS[0] * request_seconds));
        let held_seconds = (1.75 * CONVINCING_SECONDS).max(PROOF_REQUESTS[1] * request_seconds);
        let burst_time = rest.div_f64(seen.bytes_per_second / seen.held_bytes_per_second - 1.0);
        let time = burst_time + Duration::from_secs_f64(held_seconds);
        let is_proof =
            |again: &Burst| agree(seen, *again) && again.held_seconds >= CONVINCING_SECONDS;
        let (again, start_seconds) = burst_after_rest(trials, rest, spec, time)?;
        let Some(again) = again.filter(is_proof) else { return Ok(()) };
        self.proved_seconds = start_seconds;
        let record = trials.record();
        record.caps.push(cap_of(&record.cases[spec.case], seen, again));
        self.drains.push(spec);
        Ok(())
    }
}

/// Has `run` do windows of the load that showed `cap`, until one keeps to it. `run` returns its
/// trial and the time at its end. Returns that time, or nothing if the rate never came down.
pub fn drain<E>(
    cap: &Cap,
    mut run: impl FnMut(Duration) -> std::result::Result<(Trial, f64), E>,
) -> std::result::Result<Option<f64>, E> {
    // A burst that is only a little faster spends its credit slowly, and needs longer windows to show.
    let slowness = 1.0 / (cap.burst_bytes_per_second / cap.bytes_per_second - 1.0);
    let mut seconds_left = (2.0 + 3.0 * MAX_CREDIT_SECONDS * slowness).min(LONGEST_DRAIN_SECONDS);
    let (mut gap_seconds, mut earlier_end, mut was_slower) = (0.0, None, false);
    while seconds_left > 0.0 {
        let window = DRAIN_WINDOW.max(Duration::from_secs_f64(GAPS_PER_WINDOW * gap_seconds));
        let (trial, end) = run(window.mul_f64(slowness.clamp(1.0, MAX_SLOWNESS)))?;
        let seconds = earlier_end.replace(end).map_or(trial.wall_seconds, |earlier| end - earlier);
        let share = trial.bytes as f64 / seconds / cap.bytes_per_second;
        // One window below the cap may have met a delay, with credit left.
        let is_slower = share < 1.0 / (CLOSELY * CLOSELY);
        if share <= CLOSELY * CLOSELY && (was_slower || !is_slower) {
            return Ok(Some(end));
        }
        (gap_seconds, was_slower) = ((seconds - trial.wall_seconds).clamp(0.0, 0.1), is_slower);
        seconds_left -= seconds;
    }
    Ok(None)
}

fn op_of(case: &Case) -> &str {
    let first = &case.workloads[0].op;
    if case.workloads.iter().all(|one| one.op == *first) { first } else { Op::Mixed.word() }
}

fn block_bytes(case: &Case) -> f64 {
    let latest = case.trials.iter().rfind(|trial| trial.ios > 0);
    latest
        .map_or(case.workloads[0].block_bytes as f64, |trial| trial.bytes as f64 / trial.ios as f64)
}

/// Returns the burst of a trial after a rest, if it had one, and when that trial began.
fn burst_after_rest(
    trials: &mut impl Trials,
    rest: Duration,
    spec: TrialSpec,
    time: Duration,
) -> StudyResult<(Option<Burst>, f64)> {
    trials.rest(rest);
    let trial = unrecorded(trials, spec, time)?;
    Ok((trials.decide_on(|_| burst(&trial))?, trial.start_seconds))
}

/// Runs a trial and keeps it out of the record: no figure rests on it, and there may be hundreds.
fn unrecorded(trials: &mut impl Trials, spec: TrialSpec, time: Duration) -> StudyResult<Trial> {
    let limit = Limit { time: Some(time), bytes: trials.spare_bytes(spec.case) };
    trials.run(TrialSpec { limit, is_sampled: false, ..spec }, Role::Warmup, 0, true)?;
    Ok(trials.record().cases[spec.case].trials.pop().unwrap_or_default())
}

/// Returns for how long a case must run without a rest to show a cap.
pub fn hold_time(case: &Case) -> Duration {
    if case.targets().any(is_provided) { PROVIDED_HOLD_TIME } else { HOLD_TIME }
}

/// Returns for each target the cases that are likeliest to reach a cap on IOPS and one on bytes.
pub fn most_demanding(plan: &Plan, is_allowed: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut best = BTreeMap::new();
    for (index, case) in plan.runnable().filter(|(index, _)| is_allowed(*index)) {
        let Some(first) = case.workloads.first().filter(|_| case.reads_back.is_none()) else {
            continue;
        };
        let in_flight = case.threads() as i64 * i64::from(first.depth);
        let block = case.block().0 as i64;
        for (of_bytes, demand) in [(false, (-block, in_flight)), (true, (block, in_flight))] {
            let rank = (first.mode == Mode::Direct, !case.writes_data(), demand);
            let known = best.entry((first.target, of_bytes)).or_insert((rank, index));
            if rank > known.0 {
                *known = (rank, index);
            }
        }
    }
    BTreeSet::from_iter(best.into_values().map(|(_, index)| index)).into_iter().collect()
}
