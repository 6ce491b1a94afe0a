//! Which spoilt trials are run again.

use super::Session;
use crate::plan::{Op, TargetKind};
use crate::record::Role;

/// A tool that limits CPU by stopping and continuing a process spoils every trial.
const MOST_REPEATS: u32 = 2;

impl Session<'_, '_> {
    /// Another pass wears a tape, and a second trim of a file or device finds only holes.
    pub(super) fn may_repeat(&self, case: usize, repeats: u32) -> bool {
        let is_harmless = self.plan.cases[case].workloads.iter().all(|workload| {
            match self.plan.targets[workload.target].kind {
                TargetKind::Tape => false,
                TargetKind::File | TargetKind::Block => workload.op != Op::Trim,
                TargetKind::Directory | TargetKind::Null => true,
            }
        });
        let is_affordable = !self.plan.cases[case].writes_data() || self.can_spare_trial(case);
        repeats < MOST_REPEATS && is_harmless && is_affordable
    }

    pub(super) fn discard_last_trial(&mut self, case: usize) {
        if let Some(trial) = self.recorder.record.cases[case].trials.last_mut() {
            trial.role = Role::Discarded;
        }
    }
}
