//! Runs the trials of a plan one at a time, and files each in the record.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Bench, Stop, rest_time};
use crate::failure::{Failure, Result};
use crate::meter::{BesideSpinners, Load};
use crate::plan::{self, Bytes, Limit, Op, Plan, Rate, TargetKind};
use crate::record::{Case, HostCounters, Role, Status, Trial};
use crate::runner::{Assignment, Mishap, Runner, Tour, TrialLoad};
use crate::target::{Clearance, Target};

/// Stands in for the length of a trial of so many bytes, until one has been timed.
const GUESSED_TRIAL_TIME: Duration = Duration::from_secs(1);

pub struct Session<'a, 'progress> {
    pub plan: &'a Plan,
    pub bench: &'a mut Bench<'progress>,
    runner: Runner<'a>,
    /// What it works on, for when that hangs.
    subject: String,
    /// What earlier plans of this invocation wrote.
    written_before: Bytes,
    /// For each case: the trials still planned, and what one takes with all the work around it.
    outlook: Vec<(u32, Duration)>,
    /// When the study means to be done, whatever is still planned.
    pub deadline: Option<Instant>,
}

impl Stop {
    /// Why a case that has not failed itself was left unfinished.
    pub(super) fn reason(&self) -> &'static str {
        match self {
            Self::Failed(_) => "another case failed",
            Self::Interrupted => "interrupted",
            Self::WriteCap => "--max-write was reached",
        }
    }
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
        // Finding these walks a file's extents, and thousands of cases may share one region.
        let mut unwritten = HashMap::new();
        for (index, case) in plan.runnable() {
            let saved = &mut record.cases[index];
            if let Rate::Fixed(speed) = case.rate {
                saved.paced_iops = Some(speed.iops(case.mean_block()));
            }
            let reads_old_data =
                |op| matches!(op, Op::Read | Op::Mixed) && case.reads_back.is_none();
            for (saved, workload) in saved
                .workloads
                .iter_mut()
                .zip(&case.workloads)
                .filter(|(_, w)| reads_old_data(w.op))
            {
                saved.unwritten_bytes = *unwritten
                    .entry((workload.target, workload.region.range()))
                    .or_insert_with_key(|(target, range)| targets[*target].unwritten_bytes(range));
            }
        }
        bench.ranks.pool_unwritten(&mut record.cases)?;
        let outlook = plan.cases.iter().map(|case| {
            let time = case.limit.time.unwrap_or(GUESSED_TRIAL_TIME);
            (if case.skipped.is_some() { 0 } else { plan.trials_of(case) }, time + rest_time(time))
        });
        let written_before = Bytes(record.written_bytes);
        Ok(Self {
            plan,
            bench,
            runner,
            subject,
            written_before,
            outlook: outlook.collect(),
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

    /// Whether one more trial of `case` leaves the planned ones their share of `--max-write`.
    pub fn can_spare_trial(&self, case: usize) -> bool {
        let bytes = |case: &plan::Case| {
            case.limit.bytes.filter(|_| case.writes_data()).map_or(0, |bytes| bytes.0)
        };
        let rounds = u64::from(self.plan.schedule.rounds + self.plan.headroom_rounds());
        let planned: u64 =
            self.plan.runnable().map(|(_, case)| bytes(case).saturating_mul(rounds)).sum();
        let needed = self.written_by_each().0 + bytes(&self.plan.cases[case]) + planned;
        self.plan.schedule.max_write.is_none_or(|cap| needed <= cap.0)
    }

    /// The mean over the ranks, so that all draw the same conclusion from it.
    fn written_by_each(&self) -> Bytes {
        Bytes(self.bench.record.written_bytes.div_ceil(self.plan.schedule.seat.ranks.into()))
    }

    /// Rank 0's answer, which all ranks then follow.
    pub fn decide(
        &mut self,
        question: impl FnOnce(&mut Self) -> bool,
    ) -> std::result::Result<bool, Stop> {
        self.bench.ranks.clone().decide(|| question(self)).map_err(Stop::Failed)
    }

    /// Only a scratch file is filled again after a trim. Elsewhere, later trials meet the holes.
    fn note_trimming(&mut self) {
        let (cases, ranks) =
            (&mut self.bench.record.cases, u64::from(self.plan.schedule.seat.ranks));
        let mut trimmed = HashMap::<String, u64>::new();
        for case in cases.iter() {
            for (counters, workload) in
                case.trials.iter().flat_map(|trial| trial.workloads().zip(&case.workloads))
            {
                *trimmed.entry(workload.target.path.clone()).or_default() +=
                    counters.trim.as_ref().map_or(0, |trim| trim.bytes / ranks);
            }
        }
        let workloads = cases
            .iter_mut()
            .filter(|case| case.reads_back.is_none())
            .flat_map(|case| &mut case.workloads);
        for workload in workloads.filter(|workload| {
            workload.op != Op::Write && workload.target.kind != TargetKind::Directory
        }) {
            let first_pass = if workload.op == Op::Trim { workload.size_bytes } else { 0 };
            let bytes = trimmed
                .get(&workload.target.path)
                .map_or(0, |bytes| bytes.saturating_sub(first_pass));
            workload.unwritten_bytes =
                workload.unwritten_bytes.max((bytes > 0).then_some(bytes.min(workload.size_bytes)));
        }
    }

    /// What one more trial of every case would take.
    pub fn round_time(&self) -> Duration {
        self.plan.runnable().map(|(case, _)| self.outlook[case].1).sum()
    }

    /// Runs one trial. Those that are to be billed are preceded by a look at the background.
    pub fn trial(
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

    fn count_written(&mut self) -> std::result::Result<(), Mishap> {
        let all = self.bench.ranks.sum(self.runner.written_bytes().0)?;
        self.bench.record.written_bytes = self.written_before.0 + all;
        Ok(())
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
        let (seconds, (trial, mishap)) = bench.attend(errand, |meter, tick| {
            let host = match round {
                Some(_) => meter.measure(&mut load, tick)?,
                None => load.run_unbilled(tick).map(|()| HostCounters::default())?,
            };
            Ok((load.stretch_seconds(), load.finish(host, tick)))
        })?;
        let billed = round.map(|round| Trial { round, start_seconds, ..trial });
        bench.record.cases[case].trials.extend(billed);
        bench.record.written_bytes = self.written_before.0 + self.runner.written_bytes().0;
        Ok((seconds, mishap))
    }

    fn within_write_cap(
        &self,
        Assignment { case: index, limit, .. }: Assignment,
    ) -> std::result::Result<Limit, Stop> {
        let Some(cap) = self.plan.schedule.max_write else { return Ok(limit) };
        let case = &self.plan.cases[index];
        let left = cap.0.checked_sub(self.written_by_each().0 + self.runner.fill_bytes(index).0);
        let least = if case.writes_data() { case.block().0 * case.threads() } else { 0 };
        let left = left.filter(|left| *left >= least).ok_or(Stop::WriteCap)?;
        let fits = !case.writes_data() || case.fixed_bytes().is_some_and(|bytes| bytes.0 <= left);
        Ok(if fits { limit } else { limit.at_most(Bytes(left)) })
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
            Role::Search => "searching".to_owned(),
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
            let host = if role == Role::Headroom && ranks.watches_host() {
                let mut beside = BesideSpinners::new(&mut load);
                let host = ranks.measure(meter, &mut beside, tick)?;
                HostCounters { spinners: Some(beside.counters()), ..host }
            } else {
                ranks.measure(meter, &mut load, tick)?
            };
            Ok(load.finish(host, tick))
        })?;
        let (trial, mishap) = bench.ranks.gather_trial(own, mishap)?;
        bench.record.cases[case].trials.push(Trial { round, role, start_seconds, ..trial });

        let (planned, takes) = &mut self.outlook[case];
        *planned = planned.saturating_sub(1);
        if role == Role::Measure {
            *takes = began.elapsed();
        }
        Ok(mishap)
    }

    /// How long a trial of the case runs, as far as is known.
    fn trial_time(&self, case: usize) -> Duration {
        let timed = self.bench.record.cases[case]
            .trials
            .last()
            .map(|trial| Duration::from_secs_f64(trial.wall_seconds));
        self.plan.cases[case].limit.time.or(timed).unwrap_or(GUESSED_TRIAL_TIME)
    }

    fn announce(&mut self, label: &str) {
        let planned: Duration = self.outlook.iter().map(|&(trials, takes)| takes * trials).sum();
        let until_deadline =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left =
            until_deadline.filter(|left| planned.is_zero() || *left < planned).unwrap_or(planned);
        self.bench.progress.begin(label, left);
    }

    /// Measures the background after the last billed trial.
    pub fn rest(&mut self) -> std::result::Result<(), Stop> {
        let longest = self.plan.runnable().map(|(case, _)| self.trial_time(case)).max();
        self.bench.rest(longest.unwrap_or_default()).map_err(Stop::Failed)
    }

    /// Says in the record how each case ended, and returns the failure if there was one.
    pub fn close(mut self, outcome: std::result::Result<(), Stop>) -> Option<Failure> {
        self.note_trimming();
        let record = &mut self.bench.record;
        let cut_off_by = outcome.as_ref().err().map(Stop::reason);
        let rounds = self.plan.schedule.rounds as usize;
        for case in record.cases.iter_mut().filter(|case| case.status == Status::Partial) {
            let whole = case.measured().iter().filter(|trial| !trial.cut_short).count();
            match cut_off_by.filter(|_| whole < rounds) {
                Some(reason) => case.reason = Some(reason.to_owned()),
                None => case.status = Status::Done,
            }
        }
        self.conclude(outcome)
    }

    /// The same, for a study that has said itself how each case ended.
    pub fn conclude(self, outcome: std::result::Result<(), Stop>) -> Option<Failure> {
        // Closing a file can flush it, and a drive's settings must be put back.
        self.bench.attend((&self.subject, None), |_, _| drop(self.runner));
        let record = &mut self.bench.record;
        record.complete = matches!(outcome, Ok(()) | Err(Stop::WriteCap));
        match outcome {
            Err(Stop::Failed(failure)) => Some(failure),
            Err(Stop::WriteCap) => {
                record.notes.push(
                    "The run ended early, as it had written all that --max-write allows."
                        .to_owned(),
                );
                None
            }
            _ => None,
        }
    }
}
