//! Estimates how long the rest of a session will take, and tells the progress bar.

use std::time::{Duration, Instant};

use super::Session;
use crate::plan::{Bytes, Plan};
use crate::record::Role;
use crate::runner::LoadFactory;
use crate::study::recorder::background_time;

/// A trial that has no time limit is taken to last this long, until one has been timed.
const GUESSED_TRIAL_TIME: Duration = Duration::from_secs(1);
const GUESSED_FILES_TIME: Duration = Duration::from_secs(2);
/// Few devices take longer than this over an amount.
const GUESSED_BYTES_PER_SECOND: f64 = 100e6;
/// A daemon or a server may go on working after a run, so it needs a long look before the first.
const GUESSED_SERVED_COMMAND_TIME: Duration = Duration::from_secs(2);

/// Returns for each case the trials that are planned, and what one takes with its rest.
pub fn of(plan: &Plan) -> Vec<(u32, Duration)> {
    let remaining = plan.cases.iter().map(|case| {
        let time = case.limit.time.unwrap_or(GUESSED_TRIAL_TIME);
        let trials = if case.skipped.is_some() { 0 } else { plan.trials_of(case) };
        (trials, time + background_time(time))
    });
    remaining.collect()
}

impl<F: LoadFactory> Session<'_, F> {
    /// Returns the time that one more trial of each of `cases` would take.
    pub fn round_time(&self, cases: &[usize]) -> Duration {
        cases.iter().map(|&case| self.remaining[case].1).sum()
    }

    /// Returns how long a trial of the case runs, as far as is known.
    pub fn trial_time(&self, case: usize) -> Duration {
        let last = self.recorder.record.cases[case].trials.last();
        let timed = last.map(|trial| Duration::from_secs_f64(trial.wall_seconds));
        let planned = &self.plan.cases[case];
        planned.limit.time.or(timed).unwrap_or_else(|| match (&planned.command, planned.amount()) {
            (Some(_), _) if self.may_be_served(case) => GUESSED_SERVED_COMMAND_TIME,
            (Some(_), _) => Duration::ZERO,
            (None, Some(Bytes(bytes))) => {
                Duration::from_secs_f64(bytes as f64 / GUESSED_BYTES_PER_SECOND)
                    .min(GUESSED_TRIAL_TIME)
            }
            (None, None) if planned.workloads.is_empty() => GUESSED_FILES_TIME,
            (None, None) => GUESSED_TRIAL_TIME,
        })
    }

    fn may_be_served(&self, case: usize) -> bool {
        self.recorder.meter.server.is_some()
            || self.runner.footprint(case).is_some_and(|footprint| footprint.may_be_served())
    }

    pub(super) fn set_rounds(&mut self, rounds: u32) {
        for (trials, _) in &mut self.remaining {
            *trials = (*trials + rounds).saturating_sub(self.rounds);
        }
        (self.rounds, self.recorder.record.settings.rounds) = (rounds, rounds);
    }

    pub(super) fn note_trial_time(&mut self, case: usize, role: Role, took: Duration) {
        let (planned, takes) = &mut self.remaining[case];
        *planned = planned.saturating_sub((role != Role::Probe).into());
        if role == Role::Measure {
            *takes = took;
        }
    }

    pub(super) fn announce_trial(&mut self, case: usize, role: Role, round: u32) {
        let doing = match role {
            _ if self.runner.fill_bytes(case) > Bytes(0) => "filling the scratch file".to_owned(),
            Role::Measure => format!("round {round}"),
            Role::Warmup => "warming up".to_owned(),
            Role::Probe => "looking for helpers".to_owned(),
            Role::Headroom => "headroom".to_owned(),
            Role::Profile => "sampling".to_owned(),
            Role::Search | Role::Discarded => "searching".to_owned(),
        };
        let planned: Duration = self.remaining.iter().map(|&(trials, takes)| takes * trials).sum();
        let until_deadline =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left =
            until_deadline.filter(|left| planned.is_zero() || *left < planned).unwrap_or(planned);
        let case = &self.plan.cases[case];
        let name = case.command.as_ref().map_or(&case.label, |command| &command.typed);
        self.recorder.progress.begin(&format!("{doing}: {name}"), left);
    }
}
