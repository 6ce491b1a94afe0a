//! The usual study: warm up, then rounds of every case in shuffled order.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Session, Stop, StudyResult};
use crate::analysis;
use crate::failure::Failure;
use crate::plan::{Limit, Plan, Rate, Share};
use crate::record::{Role, Status, Trial};
use crate::runner::{LoadFactory, TrialSpec, io_timeout};

/// The length of a window of `--steady`, when the warm-up gives none.
const STEADY_WINDOW: Duration = Duration::from_secs(1);

struct Rounds<'s, 'a, 'progress, F> {
    session: &'s mut Session<'a, 'progress, F>,
    chains: Vec<Vec<usize>>,
    shuffler: Xoshiro256PlusPlus,
    done: u32,
    /// The first error that the other cases were allowed to outlive.
    failure: Option<Failure>,
}

/// Past the session's deadline, it stops as soon as `fewest` rounds are done.
pub fn run(session: &mut Session<impl LoadFactory>, fewest: u32) -> StudyResult {
    let plan = session.plan;
    let shuffler = Xoshiro256PlusPlus::seed_from_u64(plan.schedule.seed);
    let mut rounds = Rounds { session, chains: plan.chains(), shuffler, done: 0, failure: None };
    rounds.find_peaks()?;
    rounds.warm_up()?;
    while rounds.done < plan.schedule.rounds && (rounds.done < fewest || rounds.has_time()?) {
        rounds.measure()?;
    }
    if let Some(precision) = plan.schedule.precision {
        rounds.refine(precision)?;
    }
    rounds.session.measure_background()?;
    (1..=plan.headroom_rounds()).try_for_each(|round| rounds.round(Role::Headroom, round))?;
    rounds.failure.map_or(Ok(()), |failure| Err(Stop::Failed(failure)))
}

impl<F: LoadFactory> Rounds<'_, '_, '_, F> {
    fn measure(&mut self) -> StudyResult {
        self.done += 1;
        self.round(Role::Measure, self.done)
    }

    fn round(&mut self, role: Role, round: u32) -> StudyResult {
        self.chains.shuffle(&mut self.shuffler);
        for case in self.chains.concat() {
            self.trial(self.session.trial_spec(case), role, round)?;
        }
        Ok(())
    }

    /// Returns the trial's IOPS, or `None` for a case that has failed.
    fn trial(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<Option<f64>> {
        if self.session.recorder.record.cases[spec.case].status == Status::Failed {
            return Ok(None);
        }
        let continues = self.session.plan.schedule.continues_on_error;
        match self.session.trial(spec, role, round).map(Trial::iops) {
            // A device that has stopped answering would hold up every other case too.
            Err(Stop::Failed(failure)) if continues && !io_timeout::has_given_up() => {
                self.failure.get_or_insert(failure);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn has_time(&mut self) -> StudyResult<bool> {
        self.session.decide(|session| {
            let round_end = Instant::now() + session.round_time();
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

    /// For each case of the chain, the median of a few trials at full speed.
    fn peak_iops(&mut self, chain: &[usize]) -> StudyResult<Vec<f64>> {
        let mut found = vec![Vec::new(); chain.len()];
        for round in 1..=Plan::PEAK_ROUNDS {
            for (&case, found) in chain.iter().zip(&mut found) {
                found.extend(self.trial(self.session.trial_spec(case), Role::Search, round)?);
            }
        }
        Ok(found.into_iter().filter_map(analysis::median).collect())
    }

    fn warm_up(&mut self) -> StudyResult {
        let schedule = &self.session.plan.schedule;
        let time = match schedule.warmup {
            Duration::ZERO if schedule.steady => STEADY_WINDOW,
            Duration::ZERO => return Ok(()),
            time => time,
        };
        let cases = self.chains.concat();
        for (place, &case) in cases.iter().enumerate() {
            let planned = self.session.trial_spec(case);
            let window =
                TrialSpec { limit: Limit { time: Some(time), ..planned.limit }, ..planned };
            self.trial(window, Role::Warmup, 0)?;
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

    /// Looks only at the width of the intervals, never at the verdicts: stopping on a verdict would
    /// make false ones far more likely.
    fn refine(&mut self, Share(precision): Share) -> StudyResult {
        let left =
            self.session.plan.schedule.budget.saturating_sub(self.session.recorder.elapsed());
        self.session.deadline = Some(Instant::now() + left);
        let mut next_look = self.done;
        while self.has_time()? {
            if self.done == next_look {
                let is_precise = |session: &mut Session<F>| {
                    let record = &mut session.recorder.record;
                    analysis::analyse(record);
                    analysis::widest_margin(record).is_some_and(|margin| margin <= precision)
                };
                if self.session.decide(is_precise)? {
                    break;
                }
                // Each look takes longer than the last, and one more round matters less.
                next_look += 1 + self.done / 20;
            }
            self.measure()?;
        }
        Ok(())
    }
}
