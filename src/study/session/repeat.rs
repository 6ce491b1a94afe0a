//! Which spoilt trials are run again.

use super::Session;
use crate::record::Role;
use crate::runner::LoadFactory;

/// A tool that limits CPU by stopping and continuing a process spoils every trial.
const MOST_REPEATS: u32 = 2;

impl<F: LoadFactory> Session<'_, '_, F> {
    pub(super) fn may_repeat(&self, case: usize, repeats: u32) -> bool {
        let is_affordable = !self.plan.cases[case].writes_data() || self.can_spare_trial(case);
        repeats < MOST_REPEATS && self.runner.may_repeat(case) && is_affordable
    }

    pub(super) fn discard_last_trial(&mut self, case: usize) {
        if let Some(trial) = self.recorder.record.cases[case].trials.last_mut() {
            trial.role = Role::Discarded;
        }
    }
}
