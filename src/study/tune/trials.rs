//! Runs the trials that the search asks for, as far as the budget and the cap on writing allow.

use std::time::{Duration, Instant};

use super::offered_rate::PacedTrials;
use super::search::Trials;
use crate::analysis::tuning::{Criteria, Score};
use crate::plan::tune::Tune;
use crate::plan::{Bytes, Limit, Mode, Speed, format};
use crate::record::{Case, Role, Status};
use crate::runner::TrialSpec;
use crate::study::caps;
use crate::study::{Session, Stop, StudyResult};

/// The search gets this share of the time and the bytes. The rest confirms the winner or a runner-up.
const SEARCH_SHARE: f64 = 0.7;
/// A cap on writing is shared out among this many trials.
const CAPPED_TRIALS: u64 = 80;
/// With fewer requests than this in a trial, a pace cannot be told from a near miss.
const MIN_PACED_IOS: f64 = 4.0;
/// The page cache may be given this much to write before anything is known of the target's speed.
const FIRST_DIRTY: Bytes = Bytes::mib(1);
const BURST_GROWTH: u32 = 4;
/// A candidate that falls short after this many fresh trials leaves the time to the runner-up.
const TRIALS_TO_GIVE_UP: u32 = 3;
/// The search of the offered rate stops at this share of the bytes, and leaves the rest to confirm.
const OFFERED_RATE_WRITE_SHARE: f64 = 0.85;
/// A lower rate would meet a bound on p99 merely by making too few requests to have a tail.
const MIN_OFFERED_IOS: f64 = 20.0;
/// Each hold gets this share of the budget, unless that is too short to show a cap.
const HOLD_SHARE: f64 = 0.1;
const SHORTEST_PROBED_BUDGET: Duration = Duration::from_secs(3);
/// A hold comes before anything is known of the target's speed, so its queue must be quick to drain.
const MOST_HELD: (u64, Bytes) = (32, Bytes::mib(2));

pub struct LiveTrials<'s, 'a> {
    session: &'s mut Session<'a>,
    tune: &'s Tune,
    criteria: Criteria,
    search_ends: Instant,
    deadline: Instant,
    /// A trial has lately taken this much beyond its own length.
    overhead: Duration,
    /// Each trial so far has here its block size and its IOPS.
    speeds: Vec<(Bytes, f64)>,
    has_score: bool,
    /// These are the bytes written before the search, and those that it may add.
    write_room: Option<(u64, u64)>,
}

impl<'s, 'a> LiveTrials<'s, 'a> {
    pub fn new(
        session: &'s mut Session<'a>,
        tune: &'s Tune,
        criteria: Criteria,
        deadline: Instant,
    ) -> Self {
        let now = Instant::now();
        let search_ends = now + deadline.saturating_duration_since(now).mul_f64(SEARCH_SHARE);
        let written = session.recorder.record.written_bytes + session.plan.fill_bytes().0;
        let cap = tune.schedule.max_write.filter(|_| tune.base.op.writes_data());
        session.deadline = Some(deadline);
        Self {
            session,
            tune,
            criteria,
            search_ends,
            deadline,
            overhead: Duration::from_millis(50),
            speeds: Vec::new(),
            has_score: false,
            write_room: cap.map(|cap| (written, cap.0.saturating_sub(written))),
        }
    }

    /// Says whether a case is safe to run before anything is known of the target's speed.
    fn is_modest(&self, index: usize) -> bool {
        let case = &self.session.plan.cases[index];
        let in_flight = case.threads() * u64::from(case.workloads[0].depth);
        let is_shallow = in_flight <= MOST_HELD.0 && in_flight * case.block().0 <= MOST_HELD.1.0;
        (is_shallow || in_flight == 1)
            && self.session.may_add_trials(index)
            && (case.workloads[0].mode == Mode::Direct || !case.writes_data())
    }

    /// Looks for the processes that work for the target, unless the budget has no room for that.
    pub fn look_for_helpers(&mut self) -> StudyResult {
        let has_time = self.tune.schedule.budget >= SHORTEST_PROBED_BUDGET;
        for spec in self.session.probe_specs(|case| has_time && self.is_modest(case), true) {
            self.session.trial(spec, Role::Probe, 0)?;
            // The search may never try this candidate.
            self.session.recorder.record.cases[spec.case].trials.clear();
        }
        Ok(())
    }

    /// Runs flat out for a while, as the search's own trials may never use up a volume's credit.
    pub fn look_for_caps(&mut self) -> StudyResult {
        let (plan, time) = (self.session.plan, self.tune.schedule.budget.mul_f64(HOLD_SHARE));
        let bytes = self.write_room.map(|(_, room)| Bytes(room / 8));
        for case in caps::most_demanding(plan, |case| self.is_modest(case)) {
            let time = time.min(caps::hold_time(&self.session.recorder.record.cases[case]));
            let has_room = bytes.is_none_or(|most| most >= plan.cases[case].least_bytes());
            if has_room && time >= caps::SHORTEST_HOLD {
                self.session.hold(case, Limit { time: Some(time), bytes })?;
            }
        }
        Ok(())
    }

    pub fn extend_to(&mut self, deadline: Instant) {
        (self.deadline, self.session.deadline) = (deadline, Some(deadline));
    }

    /// Says whether less than this share of the cap on writing is used.
    fn has_write_room(&self, share: f64) -> bool {
        self.write_room.is_none_or(|(before, room)| {
            let written = self.session.recorder.record.written_bytes.saturating_sub(before);
            (written as f64) < room as f64 * share
        })
    }

    /// Runs `trials` on a paced copy of a case, and tells whether that keeps to the bound. The plan
    /// knows only the original, so the copy takes its place in the record meanwhile.
    fn paced(
        &mut self,
        case: usize,
        iops: f64,
        trials: fn(&mut Self, usize) -> StudyResult<Option<Score>>,
    ) -> StudyResult<Option<bool>> {
        let cases = &mut self.session.recorder.record.cases;
        let copy = cases.iter().position(|one| one.paced_iops == Some(iops)).unwrap_or(cases.len());
        if copy == cases.len() {
            let original = &cases[case];
            cases.push(Case {
                label: format!("{} at {} IOPS", original.label, format::count(iops)),
                workloads: original.workloads.clone(),
                rate: Some(Speed::Iops(iops).to_string()),
                paced_iops: Some(iops),
                trial_seconds: original.trial_seconds,
                trial_bytes: original.trial_bytes,
                ..Case::default()
            });
        }
        cases.swap(case, copy);
        let score = trials(self, case);
        self.session.recorder.record.cases.swap(case, copy);
        Ok(score?.map(|Score { point, .. }| self.criteria.shortfall(&point, 0.0) == 1.0))
    }

    /// Returns the IOPS that blocks of this size are sure of, if neither size nor depth gains anything.
    fn assured_iops(&self, block: Bytes) -> Option<f64> {
        let assured =
            |&(tried, iops): &(Bytes, f64)| iops * (tried.0 as f64 / block.0 as f64).min(1.0);
        self.speeds.iter().map(assured).reduce(f64::max).filter(|iops| *iops > 0.0)
    }

    /// Returns a trial's limit, and how long its last requests may hold it up beyond that.
    fn limit_and_drain_time(&self, index: usize, time: Duration) -> Option<(Limit, Duration)> {
        let case = &self.session.plan.cases[index];
        let (workload, block) = (&case.workloads[0], case.block());
        let (iops, one_each) = (self.assured_iops(block), Bytes(block.0 * case.threads()));
        let mut limit = Limit::of_time(time);
        let mut queued = f64::from(workload.depth * workload.threads);
        if case.writes_data() && workload.mode != Mode::Direct {
            // The page cache takes data far faster than the medium, and the flush waits for it all.
            let dirty = iops.map(|iops| Bytes((2.0 * iops * time.as_secs_f64()) as u64 * block.0));
            let dirty = dirty.unwrap_or(FIRST_DIRTY).max(one_each);
            (limit, queued) = (limit.at_most(dirty), (dirty.0 / block.0) as f64);
        }
        if let Some((_, room)) = self.write_room {
            let share = Bytes(room / CAPPED_TRIALS);
            if share < one_each && self.has_score {
                return None;
            }
            limit = limit.at_most(share.max(one_each));
        }
        let drain = Duration::try_from_secs_f64(iops.map_or(0.0, |iops| queued / iops));
        Some((limit, drain.ok()?))
    }

    /// Returns false if the trial would not end in time.
    fn trial(&mut self, case: usize, time: Duration, role: Role, round: u32) -> StudyResult<bool> {
        let Some((limit, drain)) = self.limit_and_drain_time(case, time) else { return Ok(false) };
        if (time + self.overhead).saturating_add(drain) > self.time_left() {
            return Ok(false);
        }
        self.run(TrialSpec { limit, ..self.session.trial_spec(case) }, role, round)?;
        Ok(true)
    }

    /// Returns the trial's wall time.
    fn run(&mut self, spec: TrialSpec, role: Role, round: u32) -> StudyResult<Duration> {
        let began = Instant::now();
        self.session.trial(spec, role, round)?;
        let record = &mut self.session.recorder.record;
        self.session.caps.discard_inflated(record);
        let trial = record.cases[spec.case].trials.last().ok_or(Stop::Interrupted)?;
        let (iops, wall) = (trial.iops(), Duration::from_secs_f64(trial.wall_seconds));
        // Fresh trials look at the background beforehand, and the search's afterwards.
        if role == Role::Search {
            self.session.recorder.measure_background(self.tune.search_time())?;
        }
        // The first trial also fills the scratch file.
        if !self.speeds.is_empty() {
            self.overhead = began.elapsed().saturating_sub(wall).max(self.overhead.mul_f64(0.8));
        }
        self.speeds.push((self.session.plan.cases[spec.case].block(), iops));
        Ok(wall)
    }

    /// A deep queue that the user fixed could take all the budget to drain, so the first is
    /// approached in bursts of growing size.
    fn ramp_up_depth(&mut self, case: usize) -> StudyResult {
        let (planned, time) = (&self.session.plan.cases[case], self.tune.search_time());
        let one_each = planned.block().0 * planned.threads();
        let bursts = std::iter::successors(Some(1), |requests| Some(requests * BURST_GROWTH));
        for requests in bursts.take_while(|requests| *requests < planned.workloads[0].depth) {
            let limit = Limit::of_time(time).at_most(Bytes(one_each * u64::from(requests)));
            let wall = self.run(
                TrialSpec { limit, iops: None, ..self.session.trial_spec(case) },
                Role::Warmup,
                0,
            )?;
            if wall * BURST_GROWTH > self.longest_drain() {
                break;
            }
        }
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn longest_drain(&self) -> Duration {
        self.tune.schedule.budget / if self.has_score { 10 } else { 4 }
    }

    fn score(&self, case: usize) -> Option<Score> {
        Score::of(&self.session.recorder.record, case)
    }

    /// Says whether a trial would be long enough for its figures to mean something.
    fn can_judge(&self, case: usize, time: Duration) -> bool {
        let block = self.session.plan.cases[case].block();
        let paced_ios = self.session.trial_spec(case).iops.map(|iops| iops * time.as_secs_f64());
        let is_smallest = self.speeds.iter().all(|(tried, _)| block <= *tried);
        let has_enough_ios = is_smallest || paced_ios.is_none_or(|ios| ios >= MIN_PACED_IOS);
        let planned = self.limit_and_drain_time(case, time);
        has_enough_ios && planned.is_some_and(|(_, drain)| drain <= self.longest_drain())
    }
}

impl Trials for LiveTrials<'_, '_> {
    fn may_search(&self) -> bool {
        let has_room = self.has_write_room(SEARCH_SHARE);
        has_room && Instant::now() + self.tune.search_time() < self.search_ends
    }

    fn try_out(&mut self, case: usize) -> StudyResult<Option<Score>> {
        if self.speeds.is_empty() {
            self.ramp_up_depth(case)?;
        }
        let time = self.tune.search_time();
        let saved = &self.session.recorder.record.cases[case];
        let round = saved.trials_in(Role::Search).len() as u32 + 1;
        let gave_no_score = round > 1 && self.score(case).is_none();
        if saved.status == Status::Skipped || gave_no_score || !self.can_judge(case, time) {
            return Ok(None);
        }
        let outcome = self.trial(case, time, Role::Search, round);
        let saved = &mut self.session.recorder.record.cases[case];
        // Settings that cannot even be set up, such as a mapping of a FUSE file, are no fault of
        // the target's. Any request that fails is.
        let never_began = saved.trials.is_empty();
        let is_setup = saved.failure.as_ref().is_some_and(|fault| fault.offset_bytes.is_none());
        if never_began && is_setup && !self.speeds.is_empty() {
            (saved.status, saved.failure) = (Status::Skipped, None);
            return Ok(None);
        }
        let score = if outcome? { self.score(case) } else { None };
        self.has_score |= score.is_some();
        Ok(score)
    }

    fn confirm(&mut self, case: usize) -> StudyResult<Option<Score>> {
        let (schedule, time) = (&self.tune.schedule, self.tune.confirming_time());
        if !schedule.warmup.is_zero() {
            let spare = self.time_left() / 4;
            self.trial(case, schedule.warmup.min(spare), Role::Warmup, 0)?;
        }
        let mut done = 0;
        while done < schedule.rounds && self.trial(case, time, Role::Measure, done + 1)? {
            done += 1;
            let falls_short = |Score { point, .. }| self.criteria.shortfall(&point, 0.0) > 1.0;
            if done == TRIALS_TO_GIVE_UP && self.score(case).is_some_and(falls_short) {
                break;
            }
        }
        if done > 0 {
            self.session.recorder.measure_background(time)?;
        }
        // The winner may be confirmed at the end of the budget, and must be sampled all the same.
        if let Some((limit, _)) =
            self.limit_and_drain_time(case, time).filter(|_| done > 0 && schedule.why)
        {
            self.run(TrialSpec { limit, ..self.session.trial_spec(case) }, Role::Profile, 1)?;
        }
        Ok(self.score(case))
    }
}

impl PacedTrials for LiveTrials<'_, '_> {
    fn try_at(&mut self, case: usize, iops: f64) -> StudyResult<Option<bool>> {
        let (time, fresh_time) = (self.tune.search_time(), self.tune.confirming_time());
        let to_confirm = (fresh_time + self.overhead) * TRIALS_TO_GIVE_UP;
        let is_affordable =
            self.time_left() > time + to_confirm && self.has_write_room(OFFERED_RATE_WRITE_SHARE);
        if !is_affordable || iops * time.as_secs_f64() < MIN_OFFERED_IOS {
            return Ok(None);
        }
        self.paced(case, iops, Self::try_out)
    }

    fn confirm_at(&mut self, case: usize, iops: f64) -> StudyResult<Option<bool>> {
        if !self.has_write_room(OFFERED_RATE_WRITE_SHARE) {
            return Ok(None);
        }
        self.paced(case, iops, Self::confirm)
    }
}
