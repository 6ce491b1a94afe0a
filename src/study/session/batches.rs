//! Decides how often a short command runs, and deals those runs out to the rounds.

use super::Session;
use crate::record::Role;
use crate::runner::{LoadFactory, TrialSpec};
use crate::study::StudyResult;

/// Unless told how often, a short command runs for this long in all.
const USUAL_SECONDS: f64 = 0.4;
/// A batch lasts about this long. That is far more than the readings around it take, and little
/// enough for the commands to meet the same machine.
const BATCH_SECONDS: f64 = 0.02;
/// Fewer rounds would give wide intervals.
const FEWEST_ROUNDS: u32 = 10;
/// A first run may have to load its program, or meet a busy kernel. So a command gets this many
/// rounds to show that it is light, or a quarter of them if that is more.
const FEWEST_ROUNDS_TO_PLAN: u32 = 3;

impl<F: LoadFactory> Session<'_, F> {
    /// Plans the rounds from the first few, which are `done`. If that gives batches, those rounds are
    /// joined into one and filled up. Returns how many rounds are done then.
    pub fn plan_batches(&mut self, done: u32) -> StudyResult<u32> {
        let cases = 0..self.plan.cases.len();
        let are_all_light = cases.clone().all(|case| self.run_seconds(case).is_some());
        let is_too_late = done > FEWEST_ROUNDS_TO_PLAN.max(self.plan.schedule.rounds / 4);
        if is_too_late || self.has_batches || done > 1 && !are_all_light {
            return Ok(done);
        }
        let needed_rounds = |case| {
            let runs = self.wanted_runs(case);
            let batches = self.run_seconds(case).map(|each| f64::from(runs) * each / BATCH_SECONDS);
            batches.map_or(runs, |batches| (batches.ceil() as u32).max(FEWEST_ROUNDS))
        };
        let fewest_runs = cases.clone().map(|case| self.wanted_runs(case)).min();
        let rounds = fewest_runs.min(cases.clone().map(needed_rounds).max());
        let rounds = rounds.unwrap_or(self.rounds);
        let has_runs_left =
            |case| self.measured_runs(case).0 + rounds <= self.wanted_runs(case) + 1;
        if !cases.clone().all(has_runs_left) {
            return Ok(done);
        }
        self.has_batches = are_all_light;
        self.set_rounds(rounds);

        for case in cases {
            let runs =
                self.wanted_runs(case).div_ceil(rounds).saturating_sub(self.measured_runs(case).0);
            if runs > 0 {
                self.trial(TrialSpec { runs, ..self.trial_spec(case) }, Role::Measure, 1)?;
            }
            let trials = &mut self.recorder.record.cases[case].trials;
            let measured = trials.extract_if(.., |trial| trial.role == Role::Measure);
            let joined = measured.reduce(|mut first, more| {
                first.add_runs(more);
                first
            });
            trials.extend(joined);
        }
        Ok(1)
    }

    /// Returns the runs of the case's next trial.
    pub fn next_runs(&self, case: usize, round: u32) -> u32 {
        let wanted = self.wanted_runs(case);
        if wanted <= self.rounds || round == 1 && self.measured_runs(case).0 == 0 {
            return 1;
        }
        let (done, trials) =
            (self.measured_runs(case).0, self.recorder.record.cases[case].measured().len());
        match self.rounds.saturating_sub(trials as u32) {
            // A gate adds rounds, and a spoilt trial is made again.
            0 => wanted.div_ceil(self.rounds),
            rounds_left => wanted.saturating_sub(done).div_ceil(rounds_left).max(1),
        }
    }

    fn wanted_runs(&self, case: usize) -> u32 {
        let least = self.plan.schedule.rounds;
        match self.plan.schedule.most_runs.filter(|most| *most > least) {
            Some(most) => self
                .run_seconds(case)
                .map_or(least, |each| ((USUAL_SECONDS / each) as u32).clamp(least, most)),
            None => least,
        }
    }

    /// Returns the mean time of a run, if the case's runs may share a trial.
    fn run_seconds(&self, case: usize) -> Option<f64> {
        let command = self.plan.cases[case].command.as_ref()?;
        let may_share = self.plan.schedule.most_runs.is_some()
            && self.runner.is_light(case)
            && !command.has_steps_between_runs();
        let (runs, seconds) = may_share.then(|| self.measured_runs(case))?;
        (runs > 0).then(|| seconds / f64::from(runs))
    }

    /// Returns the runs so far, and their time.
    fn measured_runs(&self, case: usize) -> (u32, f64) {
        let trials = self.recorder.record.cases[case].measured().into_iter();
        trials.fold((0, 0.0), |(runs, seconds), trial| {
            (runs + trial.run_count(), seconds + trial.wall_seconds)
        })
    }
}
