//! Runs the trials of a plan one at a time, and files each in the record.

mod ending;
mod repeat;
mod time_left;
mod write_cap;

use std::time::{Duration, Instant};

use super::{Bench, Stop, holes};
use crate::failure::Result;
use crate::meter::{BesideSpinners, Load};
use crate::plan::{Bytes, Plan, Rate};
use crate::record::{Case, HostCounters, Role, Trial};
use crate::runner::Mishap;
use crate::runner::block::{Assignment, Runner, Tour, TrialLoad};
use crate::sys::signal;
use crate::target::{Clearance, Target};

pub struct Session<'a, 'progress> {
    pub plan: &'a Plan,
    pub bench: &'a mut Bench<'progress>,
    runner: Runner<'a>,
    /// What it works on, for when that hangs.
    subject: String,
    /// What earlier plans of this invocation wrote.
    written_before: Bytes,
    outlook: Vec<(u32, Duration)>,
    /// When the study means to be done, whatever is still planned.
    pub deadline: Option<Instant>,
}

impl<'a, 'progress> Session<'a, 'progress> {
    /// Opens the targets, and replaces the record's cases by those of `plan`.
    pub fn open(
        plan: &'a Plan,
        targets: &[Target],
        clearances: &[Clearance],
        bench: &'a mut Bench<'progress>,
    ) -> Result<Self> {
        let names: Vec<_> = plan.targets.iter().map(|target| target.name.as_str()).collect();
        let subject = match names[..] {
            [only] => only.to_owned(),
            _ => "the targets".to_owned(),
        };
        let runner = bench.attend((&subject, None), |_, _| Runner::new(plan, clearances))?;
        let descriptions: Vec<_> =
            targets.iter().map(|target| target.description.clone()).collect();
        let record = &mut bench.record;
        record.settings = std::mem::take(&mut record.settings).with_schedule(&plan.schedule);
        record.notes.clone_from(&plan.notes);
        record.cases = Case::planned(plan, &descriptions);
        for (index, case) in plan.runnable() {
            if let Rate::Fixed(speed) = case.rate {
                record.cases[index].paced_iops = Some(speed.iops(case.mean_block()));
            }
        }
        holes::note_found(plan, targets, &mut record.cases);
        bench.ranks.pool_unwritten(&mut record.cases)?;
        let written_before = Bytes(record.written_bytes);
        Ok(Self {
            plan,
            bench,
            runner,
            subject,
            written_before,
            outlook: time_left::of(plan),
            deadline: None,
        })
    }

    /// A case as planned, at its own pace.
    pub fn assignment(&self, case: usize) -> Assignment {
        Assignment {
            case,
            limit: self.plan.cases[case].limit,
            iops: self.bench.record.cases[case].paced_iops,
        }
    }

    /// Rank 0's answer, which all ranks then follow.
    pub fn decide(
        &mut self,
        question: impl FnOnce(&mut Self) -> bool,
    ) -> std::result::Result<bool, Stop> {
        self.bench.ranks.clone().decide(|| question(self)).map_err(Stop::Failed)
    }

    /// Runs one trial. Those that are to be billed are preceded by a look at the background.
    pub fn trial(
        &mut self,
        assignment: Assignment,
        role: Role,
        round: u32,
    ) -> std::result::Result<&Trial, Stop> {
        let case = assignment.case;
        for repeats in 0.. {
            let is_suspended = self.trial_once(assignment, role, round)?.suspended;
            if !is_suspended || !self.may_repeat(case, repeats) {
                break;
            }
            self.discard_last_trial(case);
        }
        self.bench.record.cases[case].trials.last().ok_or(Stop::Interrupted)
    }

    fn trial_once(
        &mut self,
        assignment: Assignment,
        role: Role,
        round: u32,
    ) -> std::result::Result<&Trial, Stop> {
        let case = assignment.case;
        let assignment = Assignment { limit: self.within_write_cap(assignment)?, ..assignment };
        let outcome = self.fill(case).and_then(|()| self.measure(assignment, role, round));
        let outcome =
            outcome.and_then(|mishap| self.count_written().and(mishap.map_or(Ok(()), Err)));
        let is_interrupted = self.bench.ranks.is_interrupted();
        let saved = &mut self.bench.record.cases[case];
        if let Err(mishap) = outcome {
            // The ranks may not have come to a sum, and this one's part is then all that is known.
            let own_bytes = self.written_before.0 + self.runner.written_bytes().0;
            self.bench.record.written_bytes = self.bench.record.written_bytes.max(own_bytes);
            mishap.mark(saved);
            return Err(Stop::Failed(mishap.failure));
        }
        saved.trials.last().filter(|_| !is_interrupted).ok_or(Stop::Interrupted)
    }

    /// Returns the seconds of each stretch that was finished, and what ended the next. Given a
    /// round it is a billed trial, and otherwise leaves none in the record. The caller keeps to
    /// `--max-write`.
    pub fn tour(
        &mut self,
        case: usize,
        tour: Tour,
        round: Option<u32>,
    ) -> Result<(Vec<f64>, Option<Mishap>)> {
        let is_capped =
            self.plan.schedule.max_write.is_some() && self.plan.cases[case].writes_data();
        let mut repeats = 0;
        loop {
            let (seconds, mishap, is_suspended) = self.tour_once(case, tour.clone(), round)?;
            if !is_suspended || mishap.is_some() || is_capped || !self.may_repeat(case, repeats) {
                return Ok((seconds, mishap));
            }
            if round.is_some() {
                self.discard_last_trial(case);
            }
            repeats += 1;
        }
    }

    /// Also says whether it was suspended.
    fn tour_once(
        &mut self,
        case: usize,
        tour: Tour,
        round: Option<u32>,
    ) -> Result<(Vec<f64>, Option<Mishap>, bool)> {
        // Rests come out of a sweep's budget, so they are kept short.
        let rested_for = self.trial_time(case) / 3;
        let assignment = self.assignment(case);
        let (bench, mut load) =
            (&mut *self.bench, TrialLoad::new(&mut self.runner, assignment).touring(tour));
        let errand = (self.subject.as_str(), Some(case));
        if round.is_some() {
            bench.attend(errand, |_, tick| load.prepare(tick))?;
            bench.rest(rested_for)?;
        }
        let start_seconds = bench.elapsed().as_secs_f64();
        let resumptions = signal::resumptions();
        let (seconds, (trial, mishap)) = bench.attend(errand, |meter, tick| {
            let host = match round {
                Some(_) => meter.measure(&mut load, tick)?,
                None => load.run_unbilled(tick).map(|()| HostCounters::default())?,
            };
            Ok((load.stretch_seconds(), load.finish(host, tick)))
        })?;
        let suspended = signal::resumptions() != resumptions;
        if let Some(round) = round {
            bench.record.cases[case].add_trial(Trial { round, start_seconds, suspended, ..trial });
        }
        bench.record.written_bytes = self.written_before.0 + self.runner.written_bytes().0;
        Ok((seconds, mishap, suspended))
    }

    fn fill(&mut self, case: usize) -> std::result::Result<(), Mishap> {
        if self.runner.fill_bytes(case) > Bytes(0) {
            self.announce("filling the scratch file");
        }
        self.bench.attend((&self.subject, Some(case)), |_, tick| self.runner.fill(case, tick))
    }

    /// Returns what went wrong inside the trial, which all ranks know of. An error is this rank's.
    fn measure(
        &mut self,
        assignment: Assignment,
        role: Role,
        round: u32,
    ) -> std::result::Result<Option<Mishap>, Mishap> {
        let (case, began) = (assignment.case, Instant::now());
        let doing = match role {
            Role::Measure => format!("round {round}"),
            Role::Warmup => "warming up".to_owned(),
            Role::Headroom => "headroom".to_owned(),
            Role::Search | Role::Discarded => "searching".to_owned(),
        };
        self.announce(&format!("{doing}: {}", self.plan.cases[case].label));
        let trial_time = self.trial_time(case);

        let (bench, mut load) = (&mut *self.bench, TrialLoad::new(&mut self.runner, assignment));
        let errand = (self.subject.as_str(), Some(case));
        bench.attend(errand, |_, tick| load.prepare(tick))?;
        if role == Role::Measure {
            bench.rest(trial_time)?;
        }
        bench.ranks.wait_for_all("before a trial")?;
        if bench.ranks.is_interrupted() {
            return Ok(None);
        }
        let start_seconds = bench.elapsed().as_secs_f64();
        let ranks = bench.ranks.clone();
        let (own, mishap) = bench.attend(errand, |meter, tick| -> Result<_> {
            let resumptions = signal::resumptions();
            let host = if role == Role::Headroom && ranks.watches_host() {
                let mut beside = BesideSpinners::new(&mut load);
                let host = ranks.measure(meter, &mut beside, tick)?;
                HostCounters { spinners: Some(beside.counters()), ..host }
            } else {
                ranks.measure(meter, &mut load, tick)?
            };
            let suspended = signal::resumptions() != resumptions;
            let (trial, mishap) = load.finish(host, tick);
            Ok((Trial { suspended, ..trial }, mishap))
        })?;
        let (trial, mishap) = bench.ranks.gather_trial(own, mishap)?;
        bench.record.cases[case].add_trial(Trial { round, role, start_seconds, ..trial });

        let (planned, takes) = &mut self.outlook[case];
        *planned = planned.saturating_sub(1);
        if role == Role::Measure {
            *takes = began.elapsed();
        }
        Ok(mishap)
    }

    /// Measures the background after the last billed trial.
    pub fn rest(&mut self) -> std::result::Result<(), Stop> {
        let longest = self.plan.runnable().map(|(case, _)| self.trial_time(case)).max();
        self.bench.rest(longest.unwrap_or_default()).map_err(Stop::Failed)
    }
}
