//! Runs the trials of a plan one at a time, and files each in the record.

mod batches;
mod for_caps;
mod time_left;
mod write_cap;

use std::time::{Duration, Instant};

use super::caps::Caps;
use super::{Recorder, Stop, StudyResult, unwritten};
use crate::analysis::{self, final_bytes_per_second};
use crate::failure::{Failure, Result};
use crate::meter::{Observer, Subject};
use crate::plan::{Bytes, Plan, Probe, Rate};
use crate::record::{Case, Role, Status, Trial};
use crate::runner::block::BlockRunner;
use crate::runner::{LoadFactory, TrialSpec};
use crate::target::{GuardedTarget, Target};

/// A suspended trial is repeated at most this often, as a tool such as cpulimit suspends every one.
const MAX_REPEATS: u32 = 2;

/// The targets of a plan, in its order, and what the guard allows on each.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub targets: &'a [Target],
    pub guarded: &'a [GuardedTarget],
}

/// Work for a case that must come right before each of its trials.
pub type BeforeStart<'a> = &'a mut dyn FnMut(&mut Recorder, usize) -> Result<()>;

pub struct Session<'a, F = BlockRunner<'a>> {
    pub plan: &'a Plan,
    pub recorder: &'a mut Recorder,
    pub runner: F,
    /// The study means to be done by this time, whatever is still planned.
    pub deadline: Option<Instant>,
    /// The rounds that are planned. Short commands may get others than the schedule's.
    pub rounds: u32,
    /// Whether the runs of every command are dealt out in batches.
    has_batches: bool,
    pub(super) caps: Caps,
    before_start: Option<BeforeStart<'a>>,
    /// The bytes that earlier sessions of this invocation wrote.
    written_before: Bytes,
    /// Each case has the number of trials still planned, and the time that one takes in all.
    remaining: Vec<(u32, Duration)>,
}

impl<'a, 'plan: 'a> Session<'a, BlockRunner<'plan>> {
    /// Opens the targets of a plan of block I/O.
    pub fn open(plan: &'plan Plan, storage: Storage, recorder: &'a mut Recorder) -> Result<Self> {
        let runner = recorder.supervise(None, |_, _| BlockRunner::new(plan, storage.guarded))?;
        let session = Self::new(plan, storage.targets, runner, recorder)?;
        let cases = &mut session.recorder.record.cases;
        for (index, case) in plan.runnable() {
            if let Rate::Fixed(speed) = case.rate {
                cases[index].paced_iops = Some(speed.iops(case.mean_block()));
            }
        }
        unwritten::note_found(plan, storage.targets, cases);
        session.recorder.ranks.average_unwritten(cases)?;
        Ok(session)
    }
}

impl<'a, F: LoadFactory> Session<'a, F> {
    /// Replaces the record's cases by those of `plan`.
    pub fn new(
        plan: &'a Plan,
        targets: &[Target],
        runner: F,
        recorder: &'a mut Recorder,
    ) -> Result<Self> {
        let descriptions = Vec::from_iter(targets.iter().map(|target| target.description.clone()));
        let record = &mut recorder.record;
        record.settings = std::mem::take(&mut record.settings).with_schedule(&plan.schedule);
        record.notes.clone_from(&plan.notes);
        record.cases = Case::planned(plan, &descriptions);
        let written_before = Bytes(record.written_bytes);
        recorder.find_servers(descriptions.iter().flat_map(|target| &target.stack))?;
        Ok(Self {
            plan,
            recorder,
            runner,
            deadline: None,
            rounds: plan.schedule.rounds,
            has_batches: false,
            caps: Caps::default(),
            before_start: None,
            written_before,
            remaining: time_left::of(plan),
        })
    }

    pub fn preceded_by(self, work: BeforeStart<'a>) -> Self {
        Self { before_start: Some(work), ..self }
    }

    /// Runs `study`, and says in the record how each case ended.
    pub fn run(mut self, study: impl FnOnce(&mut Self) -> StudyResult) -> StudyResult {
        let outcome = study(&mut self);
        self.close(outcome.as_ref().err());
        outcome.or_else(|stop| if matches!(stop, Stop::WriteCap) { Ok(()) } else { Err(stop) })
    }

    /// Runs pilot trials, from which `learn` takes what the real plan depends on. The record keeps
    /// them only if the invocation ends here.
    pub fn calibrate<T>(
        mut self,
        pilots: impl IntoIterator<Item = TrialSpec>,
        learn: impl FnOnce(F, Vec<Trial>) -> T,
    ) -> StudyResult<T> {
        let run = |spec| self.trial_as_written(spec, Role::Search, 0).cloned();
        match pilots.into_iter().map(run).collect() {
            Ok(trials) => Ok(self.recorder.supervise(None, |_, _| learn(self.runner, trials))),
            Err(stop) => {
                self.close(Some(&stop));
                Err(stop)
            }
        }
    }

    /// Returns the bytes a second that each rank sustained in a pilot of the plan's one case.
    pub fn pilot_rate(self) -> StudyResult<f64> {
        let (spec, ranks) = (self.trial_spec(0), self.recorder.ranks.clone());
        let trial = self.calibrate([spec], |_, mut trials| trials.remove(0))?;
        // A burst at the start would be over long before a scratch file is full.
        let final_rate = ranks.decide(|| final_bytes_per_second(&trial))?;
        let rate = trial.bytes_per_second().min(final_rate.unwrap_or(f64::INFINITY));
        Ok(rate / f64::from(ranks.rank_info().ranks))
    }

    /// Describes a trial of the case as it is planned, at its own pace.
    pub fn trial_spec(&self, case: usize) -> TrialSpec {
        TrialSpec {
            case,
            limit: self.plan.cases[case].limit,
            iops: self.recorder.record.cases[case].paced_iops,
            switching: None,
            is_sampled: self.plan.samples_as_it_runs(),
            runs: 1,
            role: Role::Measure,
        }
    }

    /// Describes the probes of those cases that `is_wanted`. See [`Plan::probes`].
    pub fn probe_specs(&self, is_wanted: impl Fn(usize) -> bool, has_time: bool) -> Vec<TrialSpec> {
        let may_run = |case| is_wanted(case) && self.runner.may_repeat(case);
        let pace = |case| may_run(case).then(|| self.trial_spec(case).iops);
        let spec = |Probe { case, switching, limit, iops }| TrialSpec {
            limit,
            iops,
            switching: Some(switching),
            is_sampled: false,
            ..self.trial_spec(case)
        };
        self.plan.probes(pace, has_time).into_iter().map(spec).collect()
    }

    /// Runs one trial at the rate that the storage sustains. On a capped volume that takes more
    /// I/O than the trial's own.
    pub fn trial(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<&Trial> {
        if role == Role::Probe || !self.may_add_trials(spec.case) {
            return self.trial_as_written(spec, role, round);
        }
        let mut caps = std::mem::take(&mut self.caps);
        let outcome = caps.trial(self, spec, role, round);
        self.caps = caps;
        outcome.and_then(|()| self.last_trial(spec.case))
    }

    /// Runs one trial, and no other I/O.
    pub fn trial_as_written(
        &mut self,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> StudyResult<&Trial> {
        self.trial_after(self.rest_for(spec.case, role), spec, role, round)?;
        self.last_trial(spec.case)
    }

    /// Runs one trial within `--max-write`, again if it was suspended. A failure fails its case.
    pub(super) fn trial_after(
        &mut self,
        rest: Option<Duration>,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> StudyResult {
        for repeats in 0.. {
            let spec = TrialSpec { limit: self.within_write_cap(spec)?, ..spec };
            self.announce_trial(spec.case, role, round);
            let outcome = self.attempt(rest, spec, role, round);
            if let Some(failure) = outcome.unwrap_or_else(Some) {
                self.count_own_written();
                self.recorder.record.cases[spec.case].fail(&failure);
                return Err(failure.into());
            } else if self.recorder.ranks.is_interrupted() {
                return Err(Stop::Interrupted);
            }
            let is_spoilt = self.last_trial(spec.case)?.suspended && role != Role::Probe;
            if !is_spoilt || !self.may_repeat(spec.case, repeats) {
                break;
            }
            self.discard_last_trial(spec.case);
        }
        Ok(())
    }

    /// Prepares, measures and files one trial. `Ok(Some)` is a failure inside the trial, which all
    /// ranks know of. `Err` is this rank's own.
    pub(super) fn attempt(
        &mut self,
        rest: Option<Duration>,
        spec: TrialSpec,
        role: Role,
        round: u32,
    ) -> Result<Option<Failure>> {
        let (case, recorder) = (spec.case, &mut *self.recorder);
        recorder.supervise(Some(case), |_, progress| self.runner.fill(case, progress))?;
        let began = Instant::now();
        let is_sampled = role == Role::Profile || spec.is_sampled && role == Role::Measure;
        let observer = match spec.switching {
            _ if role == Role::Headroom => Some(Observer::Spinners),
            Some(switching) => Some(Observer::Probe(switching)),
            None => is_sampled.then_some(Observer::Profiler),
        };

        recorder.use_flush_scope(self.runner.flush_scope(case));
        recorder.meter.waits_for_kernel &= !self.runner.is_light(case);
        let rest =
            rest.filter(|_| self.runner.needs_own_rest(case) || !recorder.has_rested_lately());
        let mut load = self.runner.load(TrialSpec { is_sampled, role, ..spec });
        recorder.supervise(Some(case), |_, progress| load.prepare(progress))?;
        rest.map_or(Ok(()), |time| recorder.measure_background(time))?;
        // A case is billed from the trace only if all its trials have one.
        if let Some(time) = rest.filter(|_| round == 1 && !recorder.has_tried_trace)
            && analysis::needs_trace(&recorder.record, case, time * self.plan.schedule.rounds)
        {
            recorder.trace(Subject::Workloads);
            recorder.measure_background(time)?;
        }
        self.before_start.iter_mut().try_for_each(|work| work(recorder, case))?;
        recorder.ranks.wait_for_all("before a trial")?;
        if recorder.ranks.is_interrupted() {
            drop(load);
            return self.count_written().map(|()| None);
        }
        let (mut own, failure) = recorder.measure(case, load, observer)?;
        // A command may have been seen to change more filesystems.
        let flush_scope = recorder.use_flush_scope(self.runner.flush_scope(case));
        own.hosts.iter_mut().for_each(|host| host.cpu.flush_scope = flush_scope);
        let start_seconds = own.start_seconds;
        let (trial, failure) = recorder.ranks.gather_trial(own, failure)?;
        recorder.record.cases[case].add_trial(Trial { round, role, start_seconds, ..trial });

        self.note_trial_time(case, role, began.elapsed());
        self.count_written()?;
        Ok(failure)
    }

    /// Only a trial that is to be billed needs a look at the background before it.
    pub(super) fn rest_for(&self, case: usize, role: Role) -> Option<Duration> {
        (role == Role::Measure).then(|| self.trial_time(case))
    }

    fn last_trial(&self, case: usize) -> StudyResult<&Trial> {
        self.recorder.record.cases[case].trials.last().ok_or(Stop::Interrupted)
    }

    pub(super) fn may_repeat(&self, case: usize, repeats: u32) -> bool {
        let is_affordable = !self.plan.cases[case].writes_data() || self.can_spare_trial(case);
        repeats < MAX_REPEATS && self.runner.may_repeat(case) && is_affordable
    }

    pub(super) fn discard_last_trial(&mut self, case: usize) {
        if let Some(trial) = self.recorder.record.cases[case].trials.last_mut() {
            trial.role = Role::Discarded;
        }
    }

    /// Returns rank 0's answer, which all ranks then follow.
    pub fn decide(&mut self, question: impl FnOnce(&mut Self) -> bool) -> Result<bool> {
        self.recorder.ranks.clone().decide(|| question(self))
    }

    /// Files what each case that has no targets was seen to use.
    pub fn note_footprints(&mut self) -> Result<()> {
        for case in 0..self.plan.cases.len() {
            let seen = self.recorder.supervise(None, |_, _| self.runner.footprint(case));
            seen.map_or(Ok(()), |footprint| self.recorder.add_footprint(case, footprint))?;
        }
        Ok(())
    }

    /// Measures the background after the last billed trial.
    pub fn measure_background(&mut self) -> Result<()> {
        let longest = self.plan.runnable().map(|(case, _)| self.trial_time(case)).max();
        // The rest before a command's only run was short, as its length was not known.
        let factor = if self.rounds == 1 && self.plan.has_commands() { 2 } else { 1 };
        let has_waited = self.plan.has_commands() && self.runner.flush_scope(0).is_some();
        self.recorder.rest(factor * longest.unwrap_or_default(), !has_waited)
    }

    /// Gives a status to each case for which the study gave none.
    fn close(self, stop: Option<&Stop>) {
        let (record, schedule) = (&mut self.recorder.record, &self.plan.schedule);
        unwritten::note_trimmed(&mut record.cases, schedule.rank_info.ranks);
        let is_open = |case: &&mut Case| case.status == Status::Partial && case.reason.is_none();
        for case in record.cases.iter_mut().filter(is_open) {
            let whole = case.measured().iter().filter(|trial| !trial.cut_short).count();
            match stop {
                Some(stop) if whole < self.rounds as usize => {
                    case.reason = Some(stop.reason().to_owned());
                }
                _ => case.status = Status::Done,
            }
        }
        // Closing a file can flush it, and a drive's settings must be put back.
        self.recorder.supervise(None, |_, _| drop(self.runner));
        let record = &mut self.recorder.record;
        if let Some(Stop::WriteCap) = stop {
            let note = "The run ended early, as it had written all that --max-write allows.";
            record.notes.push(note.to_owned());
        }
        record.complete = matches!(stop, None | Some(Stop::WriteCap));
        self.recorder.has_results = true;
    }
}
