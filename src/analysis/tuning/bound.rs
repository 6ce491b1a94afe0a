//! What lies just beyond `--max-p99`.

use super::{Criteria, KNEE_SLACK, Score, top_speed};
use crate::record::Record;

/// Settings that break the bound flat out, and the rates at which they may yet keep to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PaceRange {
    pub case: usize,
    pub low_iops: f64,
    pub high_iops: f64,
}

impl Criteria {
    fn is_broken_by(self, Score { point, .. }: &Score) -> bool {
        let is_over = self.max_p99_ns.is_some_and(|most| point.p99_ns > most);
        is_over && !point.cached && point.offered_iops.is_none()
    }

    /// Finds the candidate that breaks the bound least, among those that beat this speed.
    fn mildest_above(self, scores: &[Score], bytes_per_second: f64) -> Option<&Score> {
        let faster = scores.iter().filter(|score| {
            self.is_broken_by(score) && score.point.bytes_per_second > bytes_per_second
        });
        faster.min_by(|a, b| a.point.p99_ns.total_cmp(&b.point.p99_ns))
    }

    /// The range runs from the best speed within the bound, or from nothing, up to the next candidate's.
    pub fn pace_range(self, ranked: &[Score]) -> Option<PaceRange> {
        let fresh: Vec<_> = ranked.iter().copied().filter(|score| score.point.fresh).collect();
        let proved = Some(top_speed(&fresh)).filter(|speed| *speed > 0.0);
        let reached = proved.unwrap_or_else(|| top_speed(ranked));
        let point = self.mildest_above(ranked, reached * KNEE_SLACK.powi(2))?.point;
        let low_iops = point.iops * reached / point.bytes_per_second;
        Some(PaceRange { case: point.case, low_iops, high_iops: point.iops })
    }

    /// Prefers the winner's own settings with more in flight, and otherwise takes any faster ones.
    pub(super) fn first_to_break(
        self,
        record: &Record,
        scores: &[Score],
        best: &Score,
    ) -> Option<usize> {
        let path = |score: &Score| {
            let workload = record.cases[score.point.case].workloads.first()?;
            Some((&workload.engine, &workload.mode, workload.block_bytes))
        };
        let least_in_flight = best.in_flight + u64::from(best.point.offered_iops.is_none());
        let deeper = scores.iter().filter(|score| {
            self.is_broken_by(score)
                && path(score) == path(best)
                && score.in_flight >= least_in_flight
        });
        let first = deeper.min_by_key(|score| score.in_flight);
        Some(first.or_else(|| self.mildest_above(scores, best.point.bytes_per_second))?.point.case)
    }
}
