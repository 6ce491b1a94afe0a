//! Which of two candidates is the better.

use super::Score;
use crate::record::Candidate;

/// Pacing itself may lose a little over 1% in a short trial.
const MIN_GOAL_SHARE: f64 = 0.97;
/// The knee is the cheapest candidate that has this share of the top speed.
const KNEE_SHARE: f64 = 0.95;
/// The search's top speed is the luckiest of many, so a knee may confirm this much slower.
pub const KNEE_SLACK: f64 = 1.05;
/// Tolls this close are a tie, which goes to the candidate with the fewest requests in flight.
const TIE_SHARE: f64 = 0.03;
/// A restless background widens a tie, up to this share.
const WIDEST_TIE_SHARE: f64 = 0.25;

/// What a candidate must do, beyond keeping to its own pace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Criteria {
    pub max_p99_ns: Option<f64>,
}

impl Criteria {
    /// Returns the factor by which a candidate is too slow, in rate and latency together, or else 1.
    pub fn shortfall(self, point: &Candidate, top_speed: f64) -> f64 {
        let slowness = match point.goal_share {
            Some(share) => MIN_GOAL_SHARE / share,
            None => KNEE_SHARE * top_speed / point.bytes_per_second,
        };
        slowness.max(1.0) * self.max_p99_ns.map_or(1.0, |most| (point.p99_ns / most).max(1.0))
    }

    /// Puts those that are fast enough first, by their cost, and then the rest by their shortfall.
    pub(super) fn rank(self, scores: &mut [Score]) {
        let top_speed = top_speed(scores);
        let shortfall = |score: &Score| {
            if score.point.cached { f64::INFINITY } else { self.shortfall(&score.point, top_speed) }
        };
        scores.sort_by(|a, b| {
            shortfall(a).total_cmp(&shortfall(b)).then(a.point.cores.total_cmp(&b.point.cores))
        });
        let Some(&cheapest) = scores.first() else { return };
        let least = cheapest.point.cores;
        let tie =
            cheapest.background_error_cores.min(least * WIDEST_TIE_SHARE).max(least * TIE_SHARE);
        let is_tied = |score: &&Score| {
            shortfall(score) == shortfall(&cheapest) && score.point.cores <= least + tie
        };
        let tied = scores.iter().take_while(is_tied).count();
        scores[..tied].sort_by_key(|score| score.in_flight);
    }
}

/// The speed of the fastest candidate that does what is wanted.
pub fn top_speed(scores: &[Score]) -> f64 {
    let passing = scores.iter().filter(|score| score.point.meets);
    passing.map(|score| score.point.bytes_per_second).fold(0.0, f64::max)
}

/// Returns the cases that no other beats in both speed and CPU, the slowest first.
pub fn frontier(mut points: Vec<Candidate>) -> Vec<usize> {
    points.sort_by(|a, b| {
        a.cores.total_cmp(&b.cores).then(b.bytes_per_second.total_cmp(&a.bytes_per_second))
    });
    points.dedup_by(|dearer, cheaper| dearer.bytes_per_second <= cheaper.bytes_per_second);
    points.into_iter().map(|point| point.case).collect()
}
