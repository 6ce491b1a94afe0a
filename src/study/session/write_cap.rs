//! Counts what is written, and keeps the trials within `--max-write`.

use super::Session;
use crate::plan::{self, Bytes, Limit};
use crate::runner::{LoadFactory, TrialSpec};
use crate::study::{Stop, StudyResult};

impl<F: LoadFactory> Session<'_, F> {
    pub(super) fn within_write_cap(&self, spec: TrialSpec) -> StudyResult<Limit> {
        let TrialSpec { case: index, limit, .. } = spec;
        let Some(cap) = self.plan.schedule.max_write else { return Ok(limit) };
        let case = &self.plan.cases[index];
        let left = cap.0.checked_sub(self.written_by_each().0 + self.runner.fill_bytes(index).0);
        let least = if case.writes_data() { case.block().0 * case.threads() } else { 0 };
        let left = left.filter(|left| *left >= least).ok_or(Stop::WriteCap)?;
        let fits = !case.writes_data() || case.fixed_bytes().is_some_and(|bytes| bytes.0 <= left);
        Ok(if fits { limit } else { limit.at_most(Bytes(left)) })
    }

    /// Says whether one more trial of `case` leaves the planned ones their share of `--max-write`.
    pub fn can_spare_trial(&self, case: usize) -> bool {
        let bytes = |case: &plan::Case| {
            if case.writes_data() { case.limit.bytes.map_or(0, |bytes| bytes.0) } else { 0 }
        };
        let rounds = u64::from(self.plan.schedule.rounds + self.plan.extra_rounds());
        let planned: u64 =
            self.plan.runnable().map(|(_, case)| bytes(case).saturating_mul(rounds)).sum();
        let needed = self.written_by_each().0 + bytes(&self.plan.cases[case]) + planned;
        self.plan.schedule.max_write.is_none_or(|cap| needed <= cap.0)
    }

    pub(super) fn count_written(&mut self) -> crate::failure::Result<()> {
        let all = self.recorder.ranks.sum(self.runner.written_bytes().0)?;
        self.recorder.record.written_bytes = self.written_before.0 + all;
        Ok(())
    }

    /// The ranks may not have come to a sum, and this one's part is then all that is known.
    pub(in crate::study) fn count_own_written(&mut self) {
        let known = &mut self.recorder.record.written_bytes;
        *known = (self.written_before.0 + self.runner.written_bytes().0).max(*known);
    }

    /// Returns the mean over the ranks, so that all draw the same conclusion from it.
    fn written_by_each(&self) -> Bytes {
        let ranks = self.plan.schedule.rank_info.ranks;
        Bytes(self.recorder.record.written_bytes.div_ceil(ranks.into()))
    }
}
