//! Measures a capped volume at the rate that it sustains.
//!
//! A token bucket earns credit in every rest, and a short trial would spend it. So each trial is
//! watched for a burst, and a second one after a rest proves a cap. From then on the case that showed
//! the cap uses up the credit before each trial, whose clock starts when that is done.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Session, StudyResult};
use crate::analysis::{Burst, burst, final_bytes_per_second};
use crate::plan::{self, Bytes, Limit, Mode, Op, Plan};
use crate::record::{Cap, Case, Record, Role, Trial};
use crate::runner::{LoadFactory, TrialSpec};

/// The most credit that is waited out, in seconds of the sustained rate.
const MAX_CREDIT_SECONDS: f64 = 2.0;
/// Long enough to outlast that much credit in a burst of twice the rate.
pub const HOLD_TIME: Duration = Duration::from_millis(2400);
/// It earns credit for a burst that can be seen.
pub const REST: Duration = Duration::from_millis(200);
/// A burst that is followed by this long at one rate needs no second trial to be worth a proof.
const CONVINCING_SECONDS: f64 = 0.4;
const MAX_PROOFS: u32 = 2;
/// Credit is used up in trials of this length, or of so many times the gap between two of them.
const DRAIN_WINDOW: Duration = Duration::from_millis(60);
const GAPS_PER_WINDOW: f64 = 4.0;
const LONGEST_DRAIN_SECONDS: f64 = 15.0;
/// Rates closer than these factors are the same: in a short trial, and in a figure.
const ROUGHLY: f64 = 1.08;
const CLOSELY: f64 = 1.02;
/// A rate this many times another is more than a burst that outlasted its hold would explain.
const FAR_HIGHER: f64 = 2.0;
/// The true cap may be this much lower than the one that was fitted.
const SLOWEST_CAP_FACTOR: f64 = 1.01;

/// What the trials run on.
pub trait Trials {
    fn record(&mut self) -> &mut Record;

    /// Whether the case reaches the storage, and more trials of it would do no harm.
    fn may_add_trials(&self, case: usize) -> bool;

    /// With `is_at_once`, nothing comes before it: the caller has looked at the background.
    fn run(&mut self, spec: TrialSpec, role: Role, round: u32, is_at_once: bool) -> StudyResult;

    fn measure_background(&mut self, case: usize) -> StudyResult;

    fn rest(&mut self, time: Duration);

    /// On the clock of a trial's `start_seconds`.
    fn now_seconds(&self) -> f64;
}

#[derive(Default)]
pub struct Caps {
    /// For each cap of the record: the trial that showed it.
    drains: Vec<TrialSpec>,
    /// Each is a case, and a cap that it has been seen to outrun.
    exempt: BTreeSet<(usize, usize)>,
    /// By case.
    proofs: BTreeMap<usize, u32>,
    /// When the trial began that proved the latest cap.
    proved_seconds: f64,
    /// What all the draining has taken.
    pub drained_for: Duration,
}

impl Caps {
    /// Files one trial, which is the case's last.
    pub fn trial(
        &mut self,
        trials: &mut impl Trials,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> StudyResult {
        let is_for_figures = matches!(role, Role::Measure | Role::Search | Role::Headroom);
        if role == Role::Probe || !trials.may_add_trials(spec.case) {
            return trials.run(spec, role, round, false);
        }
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
                    let seen = burst(&hold(trials, spec, HOLD_TIME)?);
                    seen.map_or(Ok(()), |seen| self.prove(trials, spec, seen))?;
                }
                cap = self.binding(trials.record(), spec);
            }
        }
    }

    /// Whether it ran on credit, before the cap was known.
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

    /// The cap that a case can reach, if any.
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

    /// With its ceiling. Reads and writes may share a bucket or have one each.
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
        let drained_seconds = self.drain(trials, cap)?;
        trials.run(spec, role, round, true)?;
        let ended_seconds = trials.now_seconds();
        let record = trials.record();
        let Some(drained_seconds) = drained_seconds else {
            // Whatever held the volume back is gone, so it was no cap.
            record.caps.remove(cap);
            self.drains.remove(cap);
            self.exempt.clear();
            return Ok(());
        };
        let ceiling = record.caps[cap].ceiling(block_bytes(&record.cases[spec.case]));
        if let Some(trial) = record.cases[spec.case].trials.last_mut() {
            // The bucket fills while the trial is set up, but one below the cap has no use for that.
            let paid_seconds = trial.bytes as f64 / ceiling * SLOWEST_CAP_FACTOR;
            trial.wall_seconds =
                trial.wall_seconds.max(paid_seconds.min(ended_seconds - drained_seconds));
        }
        Ok(())
    }

    /// Returns when the bucket was empty, or nothing if the rate never came down.
    fn drain(&mut self, trials: &mut impl Trials, cap: usize) -> StudyResult<Option<f64>> {
        let Cap { bytes_per_second, burst_bytes_per_second, .. } = trials.record().caps[cap];
        let burst_seconds = MAX_CREDIT_SECONDS / (burst_bytes_per_second / bytes_per_second - 1.0);
        let mut seconds_left = (2.0 + 3.0 * burst_seconds).min(LONGEST_DRAIN_SECONDS);
        let (mut window, mut earlier_end) = (DRAIN_WINDOW, None);
        while seconds_left > 0.0 {
            let trial = unrecorded(trials, self.drains[cap], window)?;
            let end = trials.now_seconds();
            let seconds =
                earlier_end.replace(end).map_or(trial.wall_seconds, |earlier| end - earlier);
            self.drained_for += Duration::from_secs_f64(seconds.max(0.0));
            if trial.bytes as f64 <= CLOSELY * CLOSELY * bytes_per_second * seconds {
                return Ok(Some(end));
            }
            let gap_seconds = (seconds - trial.wall_seconds).clamp(0.0, 0.1);
            window = DRAIN_WINDOW.max(Duration::from_secs_f64(GAPS_PER_WINDOW * gap_seconds));
            seconds_left -= seconds;
        }
        Ok(None)
    }

    /// Looks for an unknown cap in the case's latest trials.
    fn watch(&mut self, trials: &mut impl Trials, spec: TrialSpec) -> StudyResult {
        let record = trials.record();
        let case = &record.cases[spec.case];
        let mut latest = case.trials.iter().rev().map(burst);
        let Some(seen) = latest.next().flatten().filter(|_| shows_bursts(case)) else {
            return Ok(());
        };
        let held = seen.held_bytes_per_second;
        let is_known =
            self.lowest(record, spec.case).is_some_and(|(_, most)| most < ROUGHLY * held);
        let is_repeat = latest.next().flatten().is_some_and(|earlier| agree(earlier, seen));
        let is_convincing = is_repeat || seen.held_seconds >= CONVINCING_SECONDS;
        if is_known || !is_convincing || is_outheld(record, case, held) {
            return Ok(());
        }
        self.prove(trials, spec, seen)
    }

    /// A cache that has filled stays full, and a neighbour keeps no time with our rests.
    fn prove(&mut self, trials: &mut impl Trials, spec: TrialSpec, seen: Burst) -> StudyResult {
        let proofs = self.proofs.entry(spec.case).or_default();
        if *proofs == MAX_PROOFS {
            return Ok(());
        }
        *proofs += 1;
        let burst_time = REST.div_f64(seen.bytes_per_second / seen.held_bytes_per_second - 1.0);
        let time = burst_time + Duration::from_secs_f64(1.75 * CONVINCING_SECONDS);
        let is_proof =
            |again: &Burst| agree(seen, *again) && again.held_seconds >= CONVINCING_SECONDS;
        let proof = hold(trials, spec, time)?;
        let Some(again) = burst(&proof).filter(is_proof) else { return Ok(()) };
        self.proved_seconds = proof.start_seconds;
        let held = if seen.held_seconds > again.held_seconds { seen } else { again };
        let longest = if seen.credit_seconds > again.credit_seconds { seen } else { again };
        let record = trials.record();
        let case = &record.cases[spec.case];
        let block_bytes = block_bytes(case);
        let cap = Cap {
            targets: Cap::targets_of(case),
            op: op_of(case).to_owned(),
            block_bytes: block_bytes as u64,
            iops: held.held_bytes_per_second / block_bytes,
            bytes_per_second: held.held_bytes_per_second,
            burst_iops: longest.bytes_per_second / block_bytes,
            burst_bytes_per_second: longest.bytes_per_second,
            held_seconds: held.held_seconds,
        };
        record.caps.push(cap);
        self.drains.push(spec);
        Ok(())
    }
}

fn agree(first: Burst, second: Burst) -> bool {
    (first.held_bytes_per_second / second.held_bytes_per_second).ln().abs() < ROUGHLY.ln()
}

/// Whether like requests were held at a far higher rate, on a volume with no known cap. The case then
/// slowed for a reason of its own, as buffered reads do when a guest first touches its memory.
fn is_outheld(record: &Record, case: &Case, held_bytes_per_second: f64) -> bool {
    let kind = |case| (Cap::targets_of(case), op_of(case), case.workloads[0].block_bytes);
    let alike = record.cases.iter().filter(|other| !other.workloads.is_empty());
    let alike = alike.filter(|other| shows_bursts(other) && kind(other) == kind(case));
    let trials = alike.flat_map(|other| &other.trials);
    let long = trials.filter(|trial| ROUGHLY * trial.wall_seconds >= HOLD_TIME.as_secs_f64());
    let mut rates = long.filter_map(final_bytes_per_second);
    record.caps.is_empty() && rates.any(|rate| rate > FAR_HIGHER * held_bytes_per_second)
}

/// A write ends in the page cache long before it reaches the volume, unless it is flushed.
fn shows_bursts(case: &Case) -> bool {
    let mut workloads = case.workloads.iter();
    case.reads_back.is_none()
        && workloads.all(|one| one.op == Op::Read || one.mode == Mode::Direct || one.commits())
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

fn hold(trials: &mut impl Trials, spec: TrialSpec, time: Duration) -> StudyResult<Trial> {
    trials.rest(REST);
    unrecorded(trials, spec, time)
}

/// No figure rests on such a trial, and there may be hundreds.
fn unrecorded(trials: &mut impl Trials, spec: TrialSpec, time: Duration) -> StudyResult<Trial> {
    let Record { cases, settings, .. } = trials.record();
    let writes = op_of(&cases[spec.case]) != Op::Read.word();
    let bytes = settings.max_write_bytes.filter(|_| writes).map(|cap| Bytes(cap / 8));
    let limit = Limit { time: Some(time), bytes };
    trials.run(TrialSpec { limit, is_sampled: false, ..spec }, Role::Warmup, 0, true)?;
    Ok(trials.record().cases[spec.case].trials.pop().unwrap_or_default())
}

pub fn hold_time(_: &Case) -> Duration {
    HOLD_TIME
}

/// For each target, the cases that are likeliest to reach a cap on IOPS and one on bytes.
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

impl<F: LoadFactory> Trials for Session<'_, F> {
    fn record(&mut self) -> &mut Record {
        &mut self.recorder.record
    }

    /// Only rank 0 has the series that show a burst.
    fn may_add_trials(&self, index: usize) -> bool {
        let case = &self.plan.cases[index];
        let is_plain = |one: &plan::Workload| {
            one.engine.does_io()
                && one.mode != Mode::Cached
                && one.op != Op::Trim
                && one.access.trace.is_none()
                && one.access.file_calls.is_none()
                && one.pacing.delay.is_zero()
        };
        self.plan.schedule.rank_info.ranks == 1
            && !case.workloads.is_empty()
            && case.workloads.iter().all(is_plain)
            && (case.limit.time.is_some() || !case.writes_data())
            && self.runner.may_repeat(index)
    }

    fn run(&mut self, spec: TrialSpec, role: Role, round: u32, is_at_once: bool) -> StudyResult {
        self.trial_after(self.rest_for(spec.case, role).filter(|_| !is_at_once), spec, role, round)
    }

    fn measure_background(&mut self, case: usize) -> StudyResult {
        Ok(self.recorder.measure_background(self.trial_time(case))?)
    }

    fn rest(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    fn now_seconds(&self) -> f64 {
        self.recorder.elapsed().as_secs_f64()
    }
}
