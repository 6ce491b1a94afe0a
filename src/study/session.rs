//! Runs the trials of a plan one at a time, and files each in the record.

mod close;

mod extent_scan;
mod time_left;
mod write_cap;

use std::time::{Duration, Instant};

pub use extent_scan::Timings;

use super::{Recorder, Stop, StudyResult, unwritten};
use crate::failure::{Failure, Result};
use crate::meter::{Measured, Observer};
use crate::plan::{Bytes, Plan, Probe, Rate};
use crate::record::{Case, Observations, Role, Trial};
use crate::runner::block::BlockRunner;
use crate::runner::{LoadFactory, TrialSpec};
use crate::sys::signal;
use crate::target::{GuardedTarget, Target};

/// Of a suspended trial. A tool such as cpulimit suspends every one.
const MAX_REPEATS: u32 = 2;

pub struct Session<'a, 'progress, F = BlockRunner<'a>> {
    pub plan: &'a Plan,
    pub recorder: &'a mut Recorder<'progress>,
    pub runner: F,
    /// What it works on, for when that hangs.
    subject: String,
    /// What earlier plans of this invocation wrote.
    written_before: Bytes,
    remaining: Vec<(u32, Duration)>,
    /// When the study means to be done, whatever is still planned.
    pub deadline: Option<Instant>,
    /// Whether the background has been measured for the next trial already.
    pub has_rested: bool,
}

impl<'a, 'progress> Session<'a, 'progress> {
    /// Opens the targets, and replaces the record's cases by those of `plan`.
    pub fn open(
        plan: &'a Plan,
        targets: &[Target],
        guarded: &[GuardedTarget],
        recorder: &'a mut Recorder<'progress>,
    ) -> Result<Self> {
        let runner =
            recorder.supervise(&subject(plan), None, |_, _| BlockRunner::new(plan, guarded))?;
        let session = Self::begin(plan, targets, runner, recorder)?;
        let cases = &mut session.recorder.record.cases;
        for (index, case) in plan.runnable() {
            if let Rate::Fixed(speed) = case.rate {
                cases[index].paced_iops = Some(speed.iops(case.mean_block()));
            }
        }
        unwritten::note_found(plan, targets, cases);
        session.recorder.ranks.average_unwritten(cases)?;
        Ok(session)
    }
}

fn subject(plan: &Plan) -> String {
    match &plan.targets[..] {
        [only] => only.name.clone(),
        _ => "the targets".to_owned(),
    }
}

impl<'a, 'progress, F: LoadFactory> Session<'a, 'progress, F> {
    /// Replaces the record's cases by those of `plan`.
    pub fn begin(
        plan: &'a Plan,
        targets: &[Target],
        runner: F,
        recorder: &'a mut Recorder<'progress>,
    ) -> Result<Self> {
        let descriptions: Vec<_> =
            targets.iter().map(|target| target.description.clone()).collect();
        let record = &mut recorder.record;
        record.settings = std::mem::take(&mut record.settings).with_schedule(&plan.schedule);
        record.notes.clone_from(&plan.notes);
        record.cases = Case::planned(plan, &descriptions);
        let layers: Vec<_> = descriptions.iter().flat_map(|target| &target.stack).collect();
        recorder.find_servers(&subject(plan), &layers)?;
        Ok(Self::new(plan, runner, subject(plan), recorder))
    }

    /// The record must have the cases of `plan` already.
    pub fn new(
        plan: &'a Plan,
        runner: F,
        subject: String,
        recorder: &'a mut Recorder<'progress>,
    ) -> Self {
        let written_before = Bytes(recorder.record.written_bytes);
        let remaining = time_left::of(plan);
        Self {
            plan,
            recorder,
            runner,
            subject,
            written_before,
            remaining,
            deadline: None,
            has_rested: false,
        }
    }

    /// A case as planned, at its own pace.
    pub fn trial_spec(&self, case: usize) -> TrialSpec {
        TrialSpec {
            case,
            limit: self.plan.cases[case].limit,
            iops: self.recorder.record.cases[case].paced_iops,
            switching: None,
            is_sampled: self.plan.samples_as_it_runs(),
        }
    }

    /// The trials of the probes, for those cases that `is_wanted`. See [`Plan::probes`].
    pub fn probe_specs(&self, is_wanted: impl Fn(usize) -> bool, has_time: bool) -> Vec<TrialSpec> {
        let may_run = |case| is_wanted(case) && self.runner.may_repeat(case);
        let pace = |case| may_run(case).then(|| self.trial_spec(case).iops);
        let spec = |Probe { case, switching, limit, iops }| TrialSpec {
            case,
            limit,
            iops,
            switching: Some(switching),
            is_sampled: false,
        };
        self.plan.probes(pace, has_time).into_iter().map(spec).collect()
    }

    /// Rank 0's answer, which all ranks then follow.
    pub fn decide(&mut self, question: impl FnOnce(&mut Self) -> bool) -> StudyResult<bool> {
        self.recorder.ranks.clone().decide(|| question(self)).map_err(Stop::Failed)
    }

    /// Runs one trial. Those that are to be billed are preceded by a look at the background.
    pub fn trial(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<&Trial> {
        let case = spec.case;
        for repeats in 0.. {
            let is_suspended = self.trial_once(spec, role, round)?.suspended;
            if !is_suspended || role == Role::Probe || !self.may_repeat(case, repeats) {
                break;
            }
            self.discard_last_trial(case);
        }
        self.recorder.record.cases[case].trials.last().ok_or(Stop::Interrupted)
    }

    pub(super) fn may_repeat(&self, case: usize, repeats: u32) -> bool {
        let is_affordable = !self.plan.cases[case].writes_data() || self.can_spare_trial(case);
        repeats < MAX_REPEATS && self.runner.may_repeat(case) && is_affordable
    }

    fn discard_last_trial(&mut self, case: usize) {
        if let Some(trial) = self.recorder.record.cases[case].trials.last_mut() {
            trial.role = Role::Discarded;
        }
    }

    fn trial_once(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<&Trial> {
        let case = spec.case;
        let is_sampled = role == Role::Profile || spec.is_sampled && role == Role::Measure;
        let spec = TrialSpec { limit: self.within_write_cap(spec)?, is_sampled, ..spec };
        let outcome = self.fill(case).and_then(|()| self.measure(spec, role, round));
        let outcome =
            outcome.and_then(|failure| self.count_written().and(failure.map_or(Ok(()), Err)));
        let is_interrupted = self.recorder.ranks.is_interrupted();
        let saved = &mut self.recorder.record.cases[case];
        if let Err(failure) = outcome {
            // The ranks may not have come to a sum, and this one's part is then all that is known.
            let own_bytes = self.written_before.0 + self.runner.written_bytes().0;
            self.recorder.record.written_bytes = self.recorder.record.written_bytes.max(own_bytes);
            saved.fail(&failure);
            return Err(failure.into());
        }
        if is_interrupted {
            return Err(Stop::Interrupted);
        }
        saved.trials.last().ok_or(Stop::Interrupted)
    }

    fn fill(&mut self, case: usize) -> Result<()> {
        if self.runner.fill_bytes(case) > Bytes(0) {
            self.announce("filling the scratch file");
        }
        self.recorder
            .supervise(&self.subject, Some(case), |_, progress| self.runner.fill(case, progress))
    }

    /// `Ok(Some)` is a failure inside the trial, which all ranks know of. `Err` is this rank's own.
    fn measure(&mut self, spec: TrialSpec, role: Role, round: u32) -> Result<Option<Failure>> {
        let (case, began) = (spec.case, Instant::now());
        let doing = match role {
            Role::Measure => format!("round {round}"),
            Role::Warmup => "warming up".to_owned(),
            Role::Probe => "looking for helpers".to_owned(),
            Role::Headroom => "headroom".to_owned(),
            Role::Profile => "sampling".to_owned(),
            Role::Search | Role::Discarded => "searching".to_owned(),
        };
        self.announce(&format!("{doing}: {}", self.plan.cases[case].label));
        let trial_time = self.trial_time(case);

        let recorder = &mut *self.recorder;
        recorder.use_flush_scope(self.runner.flush_scope(case));
        let mut load = self.runner.load(spec);
        recorder.supervise(&self.subject, Some(case), |_, progress| load.prepare(progress))?;
        if role == Role::Measure && !self.has_rested {
            recorder.measure_background(trial_time)?;
        }
        recorder.ranks.wait_for_all("before a trial")?;
        if recorder.ranks.is_interrupted() {
            return Ok(None);
        }
        let start_seconds = recorder.elapsed().as_secs_f64();
        let ranks = recorder.ranks.clone();
        let paths = recorder.record.cases[case].workloads.iter().map(|one| one.target.path.clone());
        let (targets, is_sampled) = (Vec::from_iter(paths), spec.is_sampled);
        let observer = match spec.switching {
            _ if role == Role::Headroom => Some(Observer::Spinners),
            Some(switching) => Some(Observer::Probe(switching)),
            None => is_sampled.then_some(Observer::Profiler),
        };
        let (mut own, failure, probe, profile) =
            recorder.supervise(&self.subject, Some(case), |meter, progress| -> Result<_> {
                let resumptions = signal::resumptions();
                let Measured { host, probe, profile } =
                    ranks.measure(meter, &mut *load, observer, progress)?;
                let suspended = signal::resumptions() != resumptions;
                let (trial, failure) = load.finish(host, progress);
                Ok((Trial { suspended, ..trial }, failure, probe, profile))
            })?;
        // A command may have been seen to change more filesystems.
        let flush_scope = recorder.use_flush_scope(self.runner.flush_scope(case));
        own.hosts.iter_mut().for_each(|host| host.cpu.flush_scope = flush_scope);
        let (trial, failure) = recorder.ranks.gather_trial(own, failure)?;
        recorder.record.cases[case].add_trial(Trial { round, role, start_seconds, ..trial });

        if is_sampled {
            let profiles = recorder.ranks.gather_by_host("profile", profile.unwrap_or_default())?;
            recorder.record.cases[case].add_profiles(profiles);
        }
        if role == Role::Probe {
            let probes =
                Vec::from_iter(probe.map(|probe| crate::record::Probe { targets, ..probe }));
            recorder.observe(Observations { probes, ..Observations::default() })?;
            return Ok(failure);
        }

        let (planned, takes) = &mut self.remaining[case];
        *planned = planned.saturating_sub(1);
        if role == Role::Measure {
            *takes = began.elapsed();
        }
        Ok(failure)
    }

    pub fn observe_helpers(&mut self) -> Result<()> {
        for case in 0..self.plan.cases.len() {
            let seen =
                self.recorder.supervise(&self.subject, None, |_, _| self.runner.footprint(case));
            if let Some(footprint) = seen {
                self.recorder.add_footprint(&self.subject, case, footprint)?;
            }
        }
        Ok(())
    }

    /// Measures the background after the last billed trial.
    pub fn measure_background(&mut self) -> Result<()> {
        let longest = self.plan.runnable().map(|(case, _)| self.trial_time(case)).max();
        self.recorder.measure_background(longest.unwrap_or_default())
    }
}
