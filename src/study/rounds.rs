//! The usual study: warm up, then rounds of every case in shuffled order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::caps::{self, Trials};
use super::{Session, Stop, StudyResult};
use crate::analysis;
use crate::failure::{Failure, Result};
use crate::plan::{Limit, Plan, Rate, Schedule, Share};
use crate::record::{Analysed, Disturbance, Role, Status, Trial};
use crate::runner::{LoadFactory, TrialSpec, io_timeout};

/// A window of `--steady` lasts this long, if the warm-up gives no length.
const STEADY_WINDOW: Duration = Duration::from_secs(1);
/// One spoilt trial may be repeated for every so many that were measured.
const TRIALS_PER_REPEAT: usize = 5;
/// Warm-ups may be lengthened by this share of the trials' time, to show a cap.
const HOLD_SHARE: f64 = 0.35;

/// A study with a deadline says with this how to spend its time.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// Past the deadline, the rounds stop as soon as so many are done.
    pub fewest: u32,
    /// A case whose rate and CPU are known this well drops out of the rounds.
    pub enough: Option<Share>,
    /// The cases that are likeliest to reach a cap get a whole hold, however short the trials are.
    pub holds_fully: bool,
    /// On a capped volume the deadline moves by this, and then allows no round but the first.
    pub extension: Duration,
}

struct Rounds<'s, 'a, F> {
    session: &'s mut Session<'a, F>,
    chains: Vec<Vec<usize>>,
    shuffler: Xoshiro256PlusPlus,
    done: u32,
    /// Each case that is known well enough has the last round in which it takes part.
    last_rounds: BTreeMap<usize, u32>,
    /// This is the first error that the other cases were allowed to outlive.
    failure: Option<Failure>,
}

pub fn run<F: LoadFactory>(session: &mut Session<F>) -> StudyResult {
    run_timed(session, Timing::default())
}

pub fn run_timed(session: &mut Session<impl LoadFactory>, timing: Timing) -> StudyResult {
    let Timing { mut fewest, enough, holds_fully, mut extension } = timing;
    let plan = session.plan;
    let shuffler = Xoshiro256PlusPlus::seed_from_u64(plan.schedule.seed);
    let mut rounds = Rounds {
        session,
        chains: plan.chains(),
        shuffler,
        done: 0,
        last_rounds: BTreeMap::new(),
        failure: None,
    };
    if !plan.schedule.warmup.is_zero() {
        // A helper that works late is at rest only now, before any I/O.
        rounds.session.measure_background()?;
    }
    rounds.find_peaks()?;
    rounds.probe()?;
    rounds.warm_up(holds_fully)?;
    while rounds.done < rounds.session.rounds && (rounds.done < fewest || rounds.has_time()?) {
        rounds.measure_round()?;
        if !rounds.session.recorder.record.caps.is_empty() && !extension.is_zero() {
            let extension = std::mem::take(&mut extension);
            rounds.session.deadline.iter_mut().for_each(|deadline| *deadline += extension);
            fewest = 1;
        }
        enough.map_or(Ok(()), |precision| rounds.note_precise_cases(precision))?;
    }
    rounds.session.note_footprints()?;
    if let Some(Share(precision)) = plan.schedule.precision {
        // The verdicts are never looked at: stopping on one would make false ones far more likely.
        rounds.add_rounds_until(|record| {
            analysis::widest_margin(record).is_some_and(|margin| margin <= precision)
        })?;
    }
    rounds.repeat_spoilt_trials()?;
    if rounds.session.recorder.record.settings.fail_on_share.is_some() {
        rounds.add_rounds_until(analysis::gate::is_decided)?;
    } else {
        rounds.session.measure_background()?;
    }
    (1..=plan.headroom_rounds()).try_for_each(|round| rounds.round(Role::Headroom, round))?;
    (1..=plan.profile_rounds()).try_for_each(|round| rounds.round(Role::Profile, round))?;
    rounds.failure.map_or(Ok(()), |failure| Err(Stop::Failed(failure)))
}

impl<F: LoadFactory> Rounds<'_, '_, F> {
    fn measure_round(&mut self) -> StudyResult {
        self.done += 1;
        self.session.caps.drained_for = Duration::ZERO;
        self.round(Role::Measure, self.done)?;
        if self.session.plan.schedule.most_runs.is_some() {
            self.done = self.session.plan_batches(self.done)?;
        }
        self.repeat_inflated_trials()
    }

    /// Repeats the trials that ran on credit before a cap was known, each with its whole chain.
    fn repeat_inflated_trials(&mut self) -> StudyResult {
        for chain in self.chains.clone() {
            let (record, mut rounds) = (&self.session.recorder.record, BTreeSet::new());
            for &case in chain.iter().filter(|_| !record.caps.is_empty()) {
                let trials = record.cases[case].measured().into_iter();
                let inflated =
                    trials.filter(|trial| self.session.caps.is_inflated(record, case, trial));
                rounds.extend(
                    inflated.map(|trial| trial.round).filter(|_| self.session.may_add_trials(case)),
                );
            }
            for round in rounds {
                self.repeat(&chain, round, None)?;
            }
        }
        Ok(())
    }

    fn repeat(&mut self, chain: &[usize], round: u32, by: Option<Disturbance>) -> StudyResult {
        for &case in chain {
            let is_spoilt =
                |trial: &&mut Trial| trial.role == Role::Measure && trial.round == round;
            if self.trial(self.session.trial_spec(case), Role::Measure, round)?.is_some()
                && let Some(first) =
                    self.session.recorder.record.cases[case].trials.iter_mut().find(is_spoilt)
            {
                (first.role, first.spoilt_by) = (Role::Discarded, by);
            }
        }
        Ok(())
    }

    fn round(&mut self, role: Role, round: u32) -> StudyResult {
        self.chains.shuffle(&mut self.shuffler);
        // Cases under one cap stay together, so that its bucket has no time to fill between them.
        let (session, direction) = (&*self.session, if round.is_multiple_of(2) { 1 } else { -1 });
        self.chains.sort_by_key(|chain| {
            let cap = session.caps.binding(&session.recorder.record, session.trial_spec(chain[0]));
            direction * cap.map_or(-1, |cap| cap as i64)
        });
        for case in self.chains.concat() {
            if role != Role::Measure || self.takes_part(case, round) {
                self.trial(self.session.trial_spec(case), role, round)?;
            }
        }
        Ok(())
    }

    fn takes_part(&self, case: usize, round: u32) -> bool {
        let mut trials = self.session.recorder.record.cases[case].trials.iter().rev();
        let latest = trials.find(|trial| trial.role == Role::Measure);
        latest.is_none_or(|trial| trial.round < round)
            && self.last_rounds.get(&case).is_none_or(|&last| round <= last)
    }

    /// Lets the cases that are known well enough leave. One in a chain stays, as the others need it.
    fn note_precise_cases(&mut self, Share(precision): Share) -> StudyResult {
        let recorder = &mut *self.session.recorder;
        let last_rounds = recorder.ranks.clone().decide(|| {
            let record = analysis::analyse(&recorder.record);
            let last_round =
                |(case, _, summary)| Some((case, analysis::last_round_needed(summary, precision)?));
            Vec::from_iter(record.summarised().filter_map(last_round))
        })?;
        for (case, last) in
            last_rounds.into_iter().filter(|(case, _)| self.chains.contains(&vec![*case]))
        {
            self.last_rounds.entry(case).or_insert(last);
        }
        Ok(())
    }

    /// Returns the trial's IOPS, or `None` for a case that has failed.
    fn trial(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<Option<f64>> {
        if self.session.recorder.record.cases[spec.case].status == Status::Failed {
            return Ok(None);
        }
        let continues = self.session.plan.schedule.continues_on_error;
        let runs = if role == Role::Measure { self.session.next_runs(spec.case, round) } else { 1 };
        match self.session.trial(TrialSpec { runs, ..spec }, role, round) {
            // A device that has stopped answering would hold up every other case too.
            Err(Stop::Failed(failure)) if continues && !io_timeout::has_given_up() => {
                self.failure.get_or_insert(failure);
                Ok(None)
            }
            outcome => outcome.map(|trial| Some(trial.iops())),
        }
    }

    fn has_time(&mut self) -> Result<bool> {
        let mut cases = self.chains.concat();
        cases.retain(|&case| self.takes_part(case, self.done + 1));
        self.session.decide(|session| {
            let round_end = Instant::now() + session.round_time(&cases) + session.caps.drained_for;
            session.deadline.is_none_or(|deadline| round_end <= deadline)
        })
    }

    /// Turns each rate given as a share into a pace. Cases that differ only in rate share one peak,
    /// so that their loads are shares of the same thing.
    fn find_peaks(&mut self) -> StudyResult {
        let cases = &self.session.plan.cases;
        let workloads =
            |chain: &[usize]| chain.iter().map(|&case| &cases[case].workloads).collect::<Vec<_>>();
        let mut peaks: Vec<(Vec<_>, Vec<f64>)> = Vec::new();
        for chain in self.chains.clone() {
            let Rate::OfPeak(Share(share)) = cases[chain[0]].rate else { continue };
            let known = peaks.iter().position(|(known, _)| *known == workloads(&chain));
            let index = known.unwrap_or(peaks.len());
            if known.is_none() {
                peaks.push((workloads(&chain), self.peak_iops(&chain)?));
            }
            for (&case, peak) in chain.iter().zip(&peaks[index].1) {
                self.session.recorder.record.cases[case].paced_iops = Some(share * peak);
            }
        }
        Ok(())
    }

    /// Returns for each case of the chain the median of a few trials at full speed.
    fn peak_iops(&mut self, chain: &[usize]) -> StudyResult<Vec<f64>> {
        let mut found = vec![Vec::new(); chain.len()];
        for round in 1..=Plan::PEAK_ROUNDS {
            for (&case, found) in chain.iter().zip(&mut found) {
                found.extend(self.trial(self.session.trial_spec(case), Role::Search, round)?);
            }
        }
        Ok(found.into_iter().filter_map(analysis::median).collect())
    }

    fn probe(&mut self) -> StudyResult {
        // A gate adds rounds until it is sure.
        let is_gate = self.session.recorder.record.settings.fail_on_share.is_some();
        let has_time = is_gate && !self.session.plan.schedule.warmup.is_zero();
        for spec in self.session.probe_specs(|_| true, has_time) {
            self.trial(spec, Role::Probe, 0)?;
        }
        Ok(())
    }

    fn warm_up(&mut self, holds_fully: bool) -> StudyResult {
        let schedule = &self.session.plan.schedule;
        if self.session.plan.has_commands() {
            return self.warm_up_commands();
        }
        let time = match schedule.warmup {
            Duration::ZERO if schedule.steady => STEADY_WINDOW,
            Duration::ZERO => return Ok(()),
            time => time,
        };
        let mut cases = self.chains.concat();
        let may_hold = |case: usize| {
            self.session.may_add_trials(case) && self.session.trial_spec(case).iops.is_none()
        };
        let held = caps::most_demanding(self.session.plan, may_hold);
        if holds_fully {
            cases.sort_by_key(|case| held.contains(case));
        }
        for (place, &case) in cases.iter().enumerate() {
            let planned = self.session.trial_spec(case);
            let window =
                TrialSpec { limit: Limit { time: Some(time), ..planned.limit }, ..planned };
            let mut first = self.less_probe(window);
            let longest = self.session.decide_on(|record| caps::hold_time(&record.cases[case]))?;
            let hold = if holds_fully { longest } else { self.spare_hold(held.len()).min(longest) };
            if held.contains(&case) && hold > time {
                first.limit.time = Some(hold);
                self.session.rest(caps::REST_BEFORE_HOLD);
            }
            self.trial(first, Role::Warmup, 0)?;
            if holds_fully && held.contains(&case) {
                self.measure_capped_cases()?;
            }
            if schedule.steady {
                // Time that one case does not need passes to those after it.
                let left = schedule.budget.saturating_sub(self.session.recorder.elapsed());
                self.warm_until_steady(
                    window,
                    Instant::now() + left / (cases.len() - place) as u32,
                )?;
            }
        }
        Ok(())
    }

    /// Gives the cases under a known cap their first trial at once, while its credit is used up.
    fn measure_capped_cases(&mut self) -> StudyResult {
        for chain in self.chains.clone() {
            let (session, spec) = (&*self.session, self.session.trial_spec(chain[0]));
            let record = &session.recorder.record;
            // Commits count as bound by any cap, and a case that has not run gives no rate to judge by.
            let case = &record.cases[spec.case];
            let is_known = !case.trials.is_empty() && !case.flushes_often();
            let is_capped = is_known && session.caps.binding(record, spec).is_some();
            if is_capped && chain.len() == 1 && self.takes_part(spec.case, 1) {
                self.trial(spec, Role::Measure, 1)?;
            }
        }
        Ok(())
    }

    /// Returns the length of each of so many holds. A short warm-up is the user's wish.
    fn spare_hold(&self, holds: usize) -> Duration {
        let Plan { schedule, .. } = self.session.plan;
        if schedule.warmup < Schedule::default().warmup {
            return Duration::ZERO;
        }
        let times = self.session.plan.runnable().filter_map(|(_, case)| case.limit.time);
        let seconds =
            times.map(|time| time.as_secs_f64()).sum::<f64>() * f64::from(schedule.rounds);
        let spare = Duration::try_from_secs_f64(HOLD_SHARE * seconds / holds.max(1) as f64);
        schedule.warmup.saturating_add(spare.unwrap_or(Duration::MAX))
    }

    fn warm_up_commands(&mut self) -> StudyResult {
        let schedule = &self.session.plan.schedule;
        for case in self.chains.concat() {
            let (mut runs, began) = (0, Instant::now());
            while runs < schedule.warmup_runs || began.elapsed() < schedule.warmup {
                self.trial(self.session.trial_spec(case), Role::Warmup, 0)?;
                runs += 1;
            }
        }
        Ok(())
    }

    /// What a probe wrote comes out of the bytes that the warm-up may write.
    fn less_probe(&self, mut spec: TrialSpec) -> TrialSpec {
        let plan = self.session.plan;
        let trials = self.session.recorder.record.cases[spec.case].trials.iter();
        let probed_bytes: u64 =
            trials.filter(|trial| trial.role == Role::Probe).map(|trial| trial.bytes).sum();
        if let Some(bytes) =
            spec.limit.bytes.as_mut().filter(|_| plan.cases[spec.case].writes_data())
        {
            bytes.0 -= probed_bytes.div_ceil(plan.schedule.rank_info.ranks.into()).min(bytes.0);
        }
        spec
    }

    fn warm_until_steady(&mut self, window: TrialSpec, give_up: Instant) -> StudyResult {
        for done in 1.. {
            let is_over = |session: &mut Session<F>| {
                let settled =
                    analysis::settling(&session.recorder.record.cases[window.case]).settled;
                let is_out_of_time = done >= Plan::MIN_STEADY_WINDOWS && Instant::now() >= give_up;
                settled || is_out_of_time || !session.can_spare_trial(window.case)
            };
            if self.session.decide(is_over)? {
                break;
            }
            self.trial(window, Role::Warmup, 0)?;
        }
        Ok(())
    }

    /// Runs the worst disturbed trials again. A chain is repeated whole, as its cases need each other.
    fn repeat_spoilt_trials(&mut self) -> StudyResult {
        let mut budget = self.done as usize * self.chains.concat().len() / TRIALS_PER_REPEAT;
        while budget > 0 {
            let worst = self.session.recorder.ranks.decide(|| self.worst_spoilt(budget))?;
            let Some((chain, round, by)) = worst else { break };
            budget -= chain.len();
            self.repeat(&chain, round, Some(by))?;
        }
        Ok(())
    }

    /// Returns the chain, round and cause of the worst trial that `budget` trials can repeat.
    fn worst_spoilt(&self, budget: usize) -> Option<(Vec<usize>, u32, Disturbance)> {
        let (session, mut found) = (&*self.session, Vec::new());
        let record = &session.recorder.record;
        for chain in self.chains.iter().filter(|chain| chain.len() <= budget) {
            let end = Instant::now() + chain.iter().map(|&case| session.trial_time(case)).sum();
            let may_run = |&case: &usize| {
                session.may_repeat(case, 0) && record.cases[case].status != Status::Failed
            };
            if chain.iter().all(may_run) && session.deadline.is_none_or(|deadline| end <= deadline)
            {
                for case in chain.iter().map(|&case| &record.cases[case]) {
                    let spoilt =
                        analysis::spoilt_trials(case, &record.observations).into_iter().next();
                    found.extend(
                        spoilt.map(|spoilt| (chain, case.trials[spoilt.trial].round, spoilt)),
                    );
                }
            }
        }
        let (chain, round, spoilt) =
            found.into_iter().max_by(|a, b| a.2.severity.total_cmp(&b.2.severity))?;
        Some((chain.clone(), round, spoilt.by))
    }

    /// Also stops when the budget is spent. It ends with the rest that the last bill needs.
    fn add_rounds_until(&mut self, is_enough: impl Fn(&Analysed) -> bool) -> StudyResult {
        let left =
            self.session.plan.schedule.budget.saturating_sub(self.session.recorder.elapsed());
        self.session.deadline = Some(Instant::now() + left);
        let mut next_look = self.done;
        loop {
            let has_time = self.has_time()?;
            if self.done == next_look || !has_time {
                self.session.measure_background()?;
                let is_done = |session: &mut Session<F>| {
                    is_enough(&analysis::analyse(&session.recorder.record))
                };
                if !has_time || self.session.decide(is_done)? {
                    return Ok(());
                }
                // Each look takes longer than the last, and one more round matters less.
                next_look += 1 + self.done / 20;
            }
            self.measure_round()?;
        }
    }
}
