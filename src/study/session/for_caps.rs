//! Gives the search for caps the trials that it asks for.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Session;
use crate::failure::Result;
use crate::plan::{self, Bytes, Limit, Mode, Op};
use crate::record::{Cap, Record, Role};
use crate::runner::{LoadFactory, TrialSpec};
use crate::study::StudyResult;
use crate::study::caps::{REST_BEFORE_HOLD, Trials};

impl<F: LoadFactory> Session<'_, F> {
    /// Says whether the case reaches the storage, and more trials of it would do no harm.
    pub fn may_add_trials(&self, index: usize) -> bool {
        let case = &self.plan.cases[index];
        let is_plain = |one: &plan::Workload| {
            one.engine.does_io()
                && one.mode != Mode::Cached
                && one.op != Op::Trim
                && one.access.trace.is_none()
                && one.access.file_calls.is_none()
                && one.pacing.delay.is_zero()
        };
        !case.workloads.is_empty()
            && case.workloads.iter().all(is_plain)
            && (case.limit.time.is_some() || !case.writes_data())
            && self.runner.may_repeat(index)
    }

    /// Files a cap that the trials of `case` have shown by themselves.
    pub fn add_cap(&mut self, cap: Cap, case: usize) {
        self.recorder.record.caps.push(cap);
        self.caps.drains.push(self.trial_spec(case));
    }

    /// Runs a case flat out as a warm-up, which shows a cap if `limit` outlasts the burst.
    pub fn hold(&mut self, case: usize, limit: Limit) -> StudyResult {
        self.rest(REST_BEFORE_HOLD);
        let spec = TrialSpec { limit, iops: None, ..self.trial_spec(case) };
        self.trial(spec, Role::Warmup, 0).map(drop)
    }
}

impl<F: LoadFactory> Trials for Session<'_, F> {
    fn record(&mut self) -> &mut Record {
        &mut self.recorder.record
    }

    fn spare_bytes(&self, case: usize) -> Option<Bytes> {
        let cap = self.plan.schedule.max_write.filter(|_| self.plan.cases[case].writes_data());
        cap.map(|cap| Bytes(cap.0 / 8))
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

    fn now_seconds(&self) -> Result<f64> {
        self.decide_on(|_| self.recorder.elapsed().as_secs_f64())
    }

    fn decide_on<T: Serialize + DeserializeOwned>(
        &self,
        ask: impl FnOnce(&Record) -> T,
    ) -> Result<T> {
        self.recorder.ranks.decide(|| ask(&self.recorder.record))
    }
}
