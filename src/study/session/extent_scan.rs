//! The trials of `zones`, each of which times a list of extents.

use super::Session;
use crate::failure::{Failure, Result};
use crate::meter::{Measured, Observer};
use crate::record::Trial;
use crate::runner::block::{BlockLoad, ExtentScan};
use crate::runner::{LoadFactory, TrialLoad};
use crate::sys::signal;

/// How far an extent scan got.
#[derive(Debug, Default)]
pub struct Timings {
    /// Of each extent that was finished.
    pub seconds: Vec<f64>,
    /// What ended the next one.
    pub failure: Option<Failure>,
}

impl Session<'_, '_> {
    /// Given a round it is a billed trial, and otherwise leaves none in the record. The caller
    /// keeps to `--max-write`.
    pub fn scan(&mut self, case: usize, scan: ExtentScan, round: Option<u32>) -> Result<Timings> {
        let is_capped =
            self.plan.schedule.max_write.is_some() && self.plan.cases[case].writes_data();
        let mut repeats = 0;
        loop {
            let (timings, is_suspended) = self.scan_once(case, scan.clone(), round)?;
            let is_final = !is_suspended || timings.failure.is_some() || is_capped;
            if is_final || !self.may_repeat(case, repeats) {
                return Ok(timings);
            }
            if round.is_some() {
                self.discard_last_trial(case);
            }
            repeats += 1;
        }
    }

    /// Also says whether it was suspended.
    fn scan_once(
        &mut self,
        case: usize,
        scan: ExtentScan,
        round: Option<u32>,
    ) -> Result<(Timings, bool)> {
        // Idle windows come out of a sweep's budget, so they are kept short.
        let idle_basis = self.trial_time(case) / 3;
        let spec = self.trial_spec(case);
        let recorder = &mut *self.recorder;
        let mut load = BlockLoad::new(&mut self.runner, spec).scanning(scan);
        if round.is_some() {
            recorder.supervise(&self.subject, Some(case), |_, progress| load.prepare(progress))?;
            recorder.measure_background(idle_basis)?;
        }
        let start_seconds = recorder.elapsed().as_secs_f64();
        // A second sweep would take as long again, so it is sampled as it runs.
        let observer = self.plan.schedule.why.then_some(Observer::Profiler);
        let resumptions = signal::resumptions();
        let (seconds, profile, (trial, failure)) =
            recorder.supervise(&self.subject, Some(case), |meter, progress| {
                let Measured { host, profile, .. } = match round {
                    Some(_) => meter.measure(&mut load, observer, progress)?,
                    None => load.run_unbilled(progress).map(|()| Measured::default())?,
                };
                Ok((load.extent_seconds(), profile, Box::new(load).finish(host, progress)))
            })?;
        let suspended = signal::resumptions() != resumptions;
        if let Some(round) = round {
            let trial = Trial { round, start_seconds, suspended, ..trial };
            recorder.record.cases[case].add_trial(trial);
            recorder.record.cases[case].add_profiles(Vec::from_iter(profile));
        }
        recorder.record.written_bytes = self.written_before.0 + self.runner.written_bytes().0;
        Ok((Timings { seconds, failure }, suspended))
    }
}
