//! Finds caps and spends their credit by plain reads, for a load that can do neither itself.

use std::time::Duration;

use super::caps::{PROVIDED_HOLD_TIME, SHORTEST_HOLD, drain};
use super::{Recorder, Session, Stop, Storage, StudyResult};
use crate::analysis::is_provided;
use crate::failure::Result;
use crate::plan::{Limit, Plan};
use crate::record::Cap;
use crate::runner::block::BlockRunner;
use crate::runner::{LoadFactory, TrialSpec, io_timeout};

pub struct Readers<'a> {
    runner: BlockRunner<'a>,
    /// Each cap has the trial that showed it.
    drains: Vec<(Cap, TrialSpec)>,
}

impl<'a> Readers<'a> {
    /// Holds each case of `plan` whose storage a hypervisor or a server provides, for `share` of a
    /// whole hold. Returns nothing if that shows no cap.
    pub fn find(
        plan: &'a Plan,
        storage: Storage,
        share: f64,
        recorder: &mut Recorder,
    ) -> StudyResult<Option<Self>> {
        let time = PROVIDED_HOLD_TIME.mul_f64(share);
        let mut held = Vec::new();
        for (index, case) in plan.runnable().filter(|_| time >= SHORTEST_HOLD) {
            let target = &storage.targets[case.workloads[0].target];
            let is_wanted = is_provided(&target.description) && target.facts.direct.is_ok();
            held.extend((recorder.ranks.sum(is_wanted.into())? > 0).then_some(index));
        }
        if held.is_empty() {
            return Ok(None);
        }
        let mut hold = || -> StudyResult<Self> {
            let mut session = Session::open(plan, storage, recorder)?;
            held.iter().try_for_each(|&case| session.hold(case, Limit::of_time(time)))?;
            let caps = session.recorder.record.caps.iter().cloned();
            Ok(Self { drains: caps.zip(session.caps.drains).collect(), runner: session.runner })
        };
        match hold() {
            // A filesystem may take small files, and no scratch file.
            Err(Stop::Failed(_))
                if plan.schedule.rank_info.ranks == 1 && !io_timeout::has_given_up() =>
            {
                recorder.record.caps.clear();
                Ok(None)
            }
            found => found.map(|readers| Some(readers).filter(|one| !one.drains.is_empty())),
        }
    }

    /// Uses up the credit under the cap that `case` of the record meets first, with requests of
    /// `request_bytes`.
    pub fn drain(
        &mut self,
        recorder: &mut Recorder,
        case: usize,
        request_bytes: f64,
    ) -> Result<()> {
        let ceiling = |&at: &usize| self.drains[at].0.ceiling(request_bytes) as u64;
        let covers = |&at: &usize| self.drains[at].0.covers(&recorder.record.cases[case]);
        let Some(at) = (0..self.drains.len()).filter(covers).min_by_key(ceiling) else {
            return Ok(());
        };
        let (cap, spec) = &self.drains[at];
        let read = |time: Duration| -> Result<_> {
            let load = self.runner.load(TrialSpec { limit: Limit::of_time(time), ..*spec });
            let (own, failure) = recorder.run_unbilled(case, load)?;
            let (trial, failure) = recorder.ranks.gather_trial(own, failure)?;
            failure.map_or(Ok(()), Err)?;
            Ok((trial, recorder.ranks.decide(|| recorder.elapsed().as_secs_f64())?))
        };
        if drain(cap, read)?.is_none() {
            // Whatever held the volume back is gone, so it was no cap.
            recorder.record.caps.remove(at);
            self.drains.remove(at);
        }
        Ok(())
    }
}
