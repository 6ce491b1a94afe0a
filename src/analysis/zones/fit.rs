//! Change-point detection: cuts a map where its rate steps.
//!
//! It works on the logarithm of the rate. Spikes are first replaced by a running median (Hampel's
//! filter), optimal partitioning proposes the cuts, and those that separate too little are undone.

use std::ops::Range;

use crate::analysis::median;
use crate::record::{Point, Zone};

/// A smaller step is no new zone, however sure.
const MIN_STEP: f64 = 0.02;
/// Each cut is the best of thousands of places, so it must pass far more than the usual test.
const MIN_STEP_ERRORS: f64 = 5.0;
const MIN_POINTS: usize = 3;
/// Shares of the span. What is narrower is a slow spot or the blur of a boundary, unless it is
/// faster than its neighbours, which no delay explains.
const NARROWEST_ZONE: f64 = 0.02;
const NARROWEST_PEAK: f64 = 0.005;
/// Shares of a zone's rate.
const DOUBTED_SHORTFALL: Range<f64> = 0.03..0.06;
const OUTLIER_SHORTFALL: f64 = 0.15;
const MIN_NOISE: f64 = 0.002;
/// Partitioning takes quadratic time, and a record can hold anything.
const MAX_POINTS: usize = 4096;

#[derive(Debug, Default)]
pub struct Fit {
    pub zones: Vec<Zone>,
    /// The standard deviation of one point, as a share of its rate.
    noise: f64,
}

struct Profile {
    points: Vec<Point>,
    levels: Vec<f64>,
    noise: f64,
}

/// Neighbouring points, and their level.
struct Run {
    points: Range<usize>,
    level: f64,
}

impl Fit {
    pub fn of(points: &[Point]) -> Self {
        let usable = points.iter().filter(|point| is_usable(point)).copied();
        let mut points: Vec<_> = usable.step_by(1 + points.len() / MAX_POINTS).collect();
        if points.is_empty() {
            return Self::default();
        }
        points.sort_by_key(|point| point.offset_bytes);
        let levels: Vec<_> = points.iter().map(|point| point.bytes_per_second().ln()).collect();
        let noise = noise(&levels);
        let profile = Profile { points, levels: without_spikes(&levels, noise), noise };
        let zone = |run: &Run| Zone {
            start_bytes: profile.edge(run.points.start),
            end_bytes: profile.edge(run.points.end),
            bytes_per_second: run.level.exp(),
        };
        Self { zones: profile.runs().iter().map(zone).collect(), noise }
    }

    /// The least and the greatest rate to be expected of `point`, which may straddle a boundary.
    pub fn expected(&self, point: &Point) -> Range<f64> {
        let from = point.offset_bytes.saturating_sub(point.length_bytes);
        let to = point.range().end.saturating_add(point.length_bytes);
        let near = self.zones.iter().filter(|zone| zone.start_bytes < to && from < zone.end_bytes);
        let rates = near.map(|zone| zone.bytes_per_second);
        rates.clone().reduce(f64::min).unwrap_or(0.0)..rates.reduce(f64::max).unwrap_or(f64::MAX)
    }

    /// Whether `point` is slow enough to be worth timing again. Much noise is no excuse, as it
    /// is mostly load, which another timing may escape.
    pub fn doubts(&self, point: &Point) -> bool {
        self.shortfall(point)
            > (3.0 * self.noise).clamp(DOUBTED_SHORTFALL.start, DOUBTED_SHORTFALL.end)
    }

    /// Whether `point` is too slow to belong to its zone.
    pub fn rejects(&self, point: &Point) -> bool {
        self.shortfall(point) > OUTLIER_SHORTFALL.max(1.0 - (-3.0 * self.noise).exp())
    }

    fn shortfall(&self, point: &Point) -> f64 {
        1.0 - point.bytes_per_second() / self.expected(point).start
    }
}

pub fn is_usable(point: &Point) -> bool {
    point.bytes_per_second().is_normal() && point.seconds > 0.0
}

/// Noise is taken from neighbours' differences, which steps and spikes hardly move. Load gives it a
/// long tail, which the upper quartile sees sooner than the median.
fn noise(levels: &[f64]) -> f64 {
    /// These are quartiles of the distance between two normal draws, in standard deviations.
    const QUARTILES: [(usize, f64); 2] = [(2, 0.954), (3, 1.627)];
    let mut jumps: Vec<_> = levels.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    jumps.sort_by(f64::total_cmp);
    let estimates = QUARTILES
        .iter()
        .filter_map(|(quarters, scale)| Some(jumps.get(jumps.len() * quarters / 4)? / scale));
    estimates.fold(MIN_NOISE, f64::max)
}

fn without_spikes(levels: &[f64], noise: f64) -> Vec<f64> {
    const WINDOW: usize = 2 * MIN_POINTS - 1;
    let cleaned = |(index, &level): (usize, &f64)| {
        let start = index.saturating_sub(WINDOW / 2).min(levels.len().saturating_sub(WINDOW));
        let around = median(levels[start..].iter().take(WINDOW).copied());
        around.filter(|around| (level - around).abs() > 2.5 * noise).unwrap_or(level)
    };
    levels.iter().enumerate().map(cleaned).collect()
}

impl Profile {
    fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<_> = self.partition().into_iter().map(|run| self.run(run)).collect();
        while let Some(left) = self.weakest_cut(&runs).or_else(|| self.narrow_cut(&runs)) {
            let right = runs.remove(left + 1);
            runs[left] = self.run(runs[left].points.start..right.points.end);
        }
        runs
    }

    /// The cuts that minimise the squared error plus a penalty for each, as in Schwarz's criterion.
    fn partition(&self) -> Vec<Range<usize>> {
        let count = self.levels.len();
        let penalty = 3.0 * self.noise.powi(2) * (count as f64).ln();
        let mut sums = vec![0.0];
        for (index, level) in self.levels.iter().enumerate() {
            sums.push(sums[index] + level - self.levels[0]);
        }
        // For each number of leading points: their least cost, and where their last run starts.
        // The sum of squares is the same for every partition, and is left out.
        let mut best = vec![(f64::INFINITY, 0); count + 1];
        best[0].0 = 0.0;
        for end in MIN_POINTS..=count {
            for start in 0..end + 1 - MIN_POINTS {
                let sum = sums[end] - sums[start];
                let cost = best[start].0 + penalty - sum * sum / (end - start) as f64;
                if cost < best[end].0 {
                    best[end] = (cost, start);
                }
            }
        }
        let before = |end: usize| (end > 0).then(|| best[end].1..end);
        let mut runs: Vec<_> =
            std::iter::successors(before(count), |run| before(run.start)).collect();
        runs.reverse();
        runs
    }

    /// The level is a median by width, as points crowd around boundaries.
    fn run(&self, points: Range<usize>) -> Run {
        let mut order: Vec<_> = points.clone().collect();
        order.sort_by(|&a, &b| self.levels[a].total_cmp(&self.levels[b]));
        let mut below = self.width(&points) / 2.0;
        let middle = order.into_iter().find(|&index| {
            below -= self.width(&(index..index + 1));
            below <= 0.0
        });
        Run { level: self.levels[middle.unwrap_or(points.start)], points }
    }

    /// Returns the run before the cut that separates least, if that one separates too little.
    fn weakest_cut(&self, runs: &[Run]) -> Option<usize> {
        /// The standard error of a median, over that of a mean.
        const MEDIAN_ERROR: f64 = 1.253;
        let strength = |pair: &[Run]| {
            let inverse_counts: f64 = pair.iter().map(|run| 1.0 / run.points.len() as f64).sum();
            let error = MEDIAN_ERROR * self.noise * inverse_counts.sqrt();
            (pair[0].level - pair[1].level).abs() / MIN_STEP.max(MIN_STEP_ERRORS * error)
        };
        least(runs.windows(2).map(strength))
    }

    /// The cut between a run that is too narrow and the neighbour that is more like it.
    fn narrow_cut(&self, runs: &[Run]) -> Option<usize> {
        let span = self.width(&(0..self.points.len()));
        let rises = |index: usize| {
            let sides = [index.checked_sub(1), Some(index + 1)];
            sides.map(|side| Some(runs.get(side?)?.level - runs[index].level))
        };
        let room = |index: usize| {
            let is_peak = rises(index).iter().flatten().all(|rise| *rise < 0.0);
            let narrowest = if is_peak { NARROWEST_PEAK } else { NARROWEST_ZONE };
            self.width(&runs[index].points) / span / narrowest
        };
        let narrow = least((0..runs.len()).map(room))?;
        let [left, right] = rises(narrow).map(|rise| rise.map_or(f64::INFINITY, f64::abs));
        if right < left { Some(narrow) } else { narrow.checked_sub(1) }
    }

    /// Where the ground of point `index` begins: halfway from the one before.
    fn edge(&self, index: usize) -> u64 {
        let before = index.checked_sub(1).map(|before| self.points[before].range().end);
        let after = self.points.get(index).map(|point| point.offset_bytes);
        before.zip(after).map(|(a, b)| a.midpoint(b)).or(before).or(after).unwrap_or(0)
    }

    fn width(&self, points: &Range<usize>) -> f64 {
        self.edge(points.end).saturating_sub(self.edge(points.start)) as f64
    }
}

/// The place of the least score, if that is below one.
fn least(scores: impl Iterator<Item = f64>) -> Option<usize> {
    let failing = scores.enumerate().filter(|(_, score)| *score < 1.0);
    failing.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(place, _)| place)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// 400 points, a tenth of which a busy machine delays up to fivefold.
    fn loaded(seed: u64, seconds: impl Fn(u64) -> f64) -> Vec<Point> {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(seed);
        let point = |index: u64| {
            let delay = if dice.random_bool(0.1) { dice.random_range(1.0..5.0) } else { 1.0 };
            let seconds = seconds(index) * delay * dice.random_range(0.96..1.04);
            Point { offset_bytes: index * 1000, length_bytes: 1000, seconds }
        };
        (0..400).map(point).collect()
    }

    /// Spikes that happen to crowd together do pass for a zone, until a sweep times them again.
    #[test]
    fn noise_and_spikes_seldom_make_a_zone_or_hide_a_step() {
        let is_right = |&seed: &u64| {
            let flat = Fit::of(&loaded(seed, |_| 1.0)).zones;
            let step = Fit::of(&loaded(seed, |index| if index < 150 { 1.0 } else { 1.09 })).zones;
            (flat.len(), step.len()) == (1, 2) && step[0].end_bytes.abs_diff(150_000) <= 8000
        };
        let right = (0..100).filter(is_right).count();
        assert!(right >= 95, "{right}");
    }

    #[test]
    fn a_narrow_dip_is_no_zone_and_a_wide_one_is() {
        let zones = |dip: Range<u64>| {
            Fit::of(&loaded(1, |index| if dip.contains(&index) { 3.0 } else { 1.0 })).zones.len()
        };
        assert_eq!([zones(200..206), zones(200..240)], [1, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_points_of_a_damaged_record_give_finite_zones(
            points in prop::collection::vec((any::<u64>(), any::<u64>(), any::<f64>()), 0..40),
        ) {
            let points: Vec<_> = points
                .into_iter()
                .map(|(offset_bytes, length_bytes, seconds)| Point { offset_bytes, length_bytes, seconds })
                .collect();
            prop_assert!(Fit::of(&points).zones.iter().all(|zone| zone.bytes_per_second.is_finite()));
        }
    }
}
