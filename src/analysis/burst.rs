//! Finds in one trial the mark of a token bucket: a fast start, and then one even rate.

use super::statistics::{fit_line, per};
use super::steady_state::segments;
use crate::record::Trial;

const MIN_BURST_FACTOR: f64 = 1.15;
/// The burst must gain this much time at the later rate, and this many requests.
const MIN_CREDIT_SECONDS: f64 = 0.015;
const MIN_CREDIT_IOS: f64 = 2.0;
const MIN_HELD_SECONDS: f64 = 0.07;
const MIN_HELD_IOS: f64 = 8.0;
/// A bucket makes up for every delay, so the bytes keep this close to a line, which those of a
/// device at its own speed soon wander from.
const MAX_LAG_SECONDS: f64 = 0.003;
/// The share of the points that must keep to the line. The others may lie in delays.
const EVEN_SHARE: f64 = 0.7;
/// Transfers must fill this share of a trial. With an early end or a long flush, the rate is not
/// the device's.
const MIN_TRANSFER_SHARE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Burst {
    pub bytes_per_second: f64,
    /// The time in which the later rate would move what the burst gained.
    pub credit_seconds: f64,
    pub held_bytes_per_second: f64,
    pub held_seconds: f64,
}

/// The time and the bytes so far, at the end of each interval.
fn progress(trial: &Trial) -> Vec<(f64, f64)> {
    let sums = segments(trial).into_iter().scan((0.0, 0.0), |sum, segment| {
        *sum = (sum.0 + segment.seconds, sum.1 + segment.bytes);
        Some(*sum)
    });
    sums.collect()
}

/// Returns the rate over the last third of the trial, by when a short burst is over.
pub fn final_bytes_per_second(trial: &Trial) -> Option<f64> {
    let points = progress(trial);
    let (first, last) = (points.get(points.len() * 2 / 3)?, points.last()?);
    per(last.1 - first.1, last.0 - first.0).filter(|rate| *rate > 0.0)
}

pub fn burst(trial: &Trial) -> Option<Burst> {
    let lasts = |seconds| seconds >= MIN_TRANSFER_SHARE * trial.wall_seconds;
    if trial.cut_short || !trial.workloads().all(|counters| lasts(counters.transfer_seconds)) {
        return None;
    }
    let (points, block_bytes) = (progress(trial), per(trial.bytes as f64, trial.ios as f64)?);
    let &(end_seconds, end_bytes) = points.last()?;
    // The burst ends where the trial is furthest ahead of its own mean rate.
    let lead = |at: &usize| points[*at].1 - points[*at].0 * end_bytes / end_seconds;
    let knee = (0..points.len()).max_by(|a, b| lead(a).total_cmp(&lead(b)))?;
    let (credit_bytes, held_rate, lag_bytes) = line_through_most(&points[knee..])?;
    // The interval of the knee may lie partly after the burst.
    let (burst_seconds, burst_bytes) = points[knee.saturating_sub(1)];
    let burst = Burst {
        bytes_per_second: per(burst_bytes, burst_seconds)?,
        credit_seconds: per(credit_bytes, held_rate)?,
        held_bytes_per_second: held_rate,
        held_seconds: end_seconds - points[knee].0,
    };
    let is_burst = burst.bytes_per_second >= MIN_BURST_FACTOR * held_rate
        && burst.credit_seconds >= MIN_CREDIT_SECONDS
        && credit_bytes >= MIN_CREDIT_IOS * block_bytes;
    let is_held = burst.held_seconds >= MIN_HELD_SECONDS
        && burst.held_seconds * held_rate >= MIN_HELD_IOS * block_bytes
        && lag_bytes <= MAX_LAG_SECONDS * held_rate + block_bytes / 2.0;
    (is_burst && is_held).then_some(burst)
}

/// The intercept and the slope of a line, and how far from it the worst of its points lies.
fn line_through_most(points: &[(f64, f64)]) -> Option<(f64, f64, f64)> {
    let mut points: Vec<_> = points.iter().map(|&(x, y)| (x, y, 1.0)).collect();
    let kept = (points.len() as f64 * EVEN_SHARE).ceil() as usize;
    let mut line = fit_line(&points)?;
    let distance = |(intercept, slope): (f64, f64), &(x, y, _): &(f64, f64, f64)| {
        (y - intercept - slope * x).abs()
    };
    for _ in 0..3 {
        points.sort_by(|a, b| distance(line, a).total_cmp(&distance(line, b)));
        line = fit_line(&points[..kept])?;
    }
    let worst = points[..kept].iter().map(|point| distance(line, point)).fold(0.0, f64::max);
    Some((line.0, line.1, worst))
}
