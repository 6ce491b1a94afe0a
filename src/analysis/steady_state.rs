//! Whether a rate has settled, and where it fell off a cliff.

use super::io_summary::TRANSFERS;
use super::statistics::{Mean, fit_line, per};
use crate::record::{Case, Cliff, Role, Series, Steadiness, Trial};

/// The rule of SNIA's Solid State Storage Performance Test Specification.
const WINDOWS: usize = 5;
const MAX_RANGE_SHARE: f64 = 0.2;
const MAX_SLOPE_SHARE: f64 = 0.1;

/// A cliff is a drop by this factor, with at least this long on each side,
const MIN_DROP: f64 = 1.5;
const SHORTEST_SIDE_SECONDS: f64 = 0.2;
/// after which the rate is low for this share of the time.
const MIN_SHARE_LOW: f64 = 0.9;
/// The slower rate must last for this share of all trials' time. One slow trial is no cliff.
const MIN_SHARE_AFTER: f64 = 0.15;
/// A single interval of a series holds too few requests to judge by.
const MIN_PART_SEGMENTS: usize = 5;

/// Judges the latest warm-up trials, each of which is one window.
pub fn settling(case: &Case) -> Steadiness {
    let trials = case.trials_in(Role::Warmup);
    let shares = trials.last_chunk::<WINDOWS>().and_then(|latest| {
        let rates = latest.map(Trial::bytes_per_second);
        let mean = Mean::of(rates).value;
        let range =
            rates.into_iter().fold(f64::MIN, f64::max) - rates.into_iter().fold(f64::MAX, f64::min);
        let points: Vec<_> =
            (0..).zip(rates).map(|(window, rate)| (f64::from(window), rate, 1.0)).collect();
        let excursion = fit_line(&points)?.1.abs() * (WINDOWS - 1) as f64;
        per(range, mean).zip(per(excursion, mean))
    });
    Steadiness {
        settled: shares
            .is_some_and(|(range, slope)| range <= MAX_RANGE_SHARE && slope <= MAX_SLOPE_SHARE),
        warmup_seconds: trials.iter().map(|trial| trial.wall_seconds).sum(),
        range_share: shares.map(|(range, _)| range),
        slope_share: shares.map(|(_, slope)| slope),
    }
}

/// A stretch of time, and the bytes moved in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    pub seconds: f64,
    pub bytes: f64,
}

/// A drive's cache fills over all the trials, warm-up included; the page cache, within each.
pub fn cliff(case: &Case) -> Option<Cliff> {
    let timeline = timeline(case);
    let longest_before = joined(&timeline).seconds * (1.0 - MIN_SHARE_AFTER);
    find_cliff(&timeline).filter(|cliff| cliff.after_seconds <= longest_before).or_else(|| {
        let within_each: Option<Vec<_>> =
            case.measured().into_iter().map(|trial| find_cliff(&segments(trial))).collect();
        within_each?.pop()
    })
}

fn timeline(case: &Case) -> Vec<Segment> {
    let trials = case.trials.iter();
    let timed = trials.filter(|trial| matches!(trial.role, Role::Warmup | Role::Measure));
    timed.flat_map(segments).collect()
}

/// Returns pairs of seconds and bytes per second, with the case's trials laid end to end.
pub fn rate_over_time(case: &Case, max_points: usize) -> Vec<(f64, f64)> {
    let timeline = timeline(case);
    let stretches = timeline.chunks(timeline.len().div_ceil(max_points).max(1)).map(joined);
    let points = stretches.scan(0.0, |elapsed, Segment { seconds, bytes }| {
        *elapsed += seconds;
        Some((*elapsed - seconds / 2.0, bytes / seconds))
    });
    points.collect()
}

/// Leaves out the closing flush, during which nothing is meant to complete.
pub fn segments(trial: &Trial) -> Vec<Segment> {
    let mut series = Series::default();
    for stream in trial.workloads().flat_map(TRANSFERS) {
        series.add(&stream.series);
    }
    let mut seconds_left =
        trial.workloads().map(|counters| counters.transfer_seconds).fold(0.0, f64::max);
    let mut segments: Vec<Segment> = Vec::new();
    for bytes in series.bytes.iter().map(|&bytes| bytes as f64) {
        match segments.last_mut() {
            // A sliver at the end would have a wild rate of its own.
            Some(last) if seconds_left < series.interval_seconds / 2.0 => {
                last.seconds += seconds_left.max(0.0);
                last.bytes += bytes;
            }
            _ => {
                segments.push(Segment { seconds: seconds_left.min(series.interval_seconds), bytes })
            }
        }
        seconds_left -= series.interval_seconds;
    }
    segments
}

fn joined(segments: &[Segment]) -> Segment {
    let add = |sum: Segment, next: &Segment| Segment {
        seconds: sum.seconds + next.seconds,
        bytes: sum.bytes + next.bytes,
    };
    segments.iter().fold(Segment::default(), add)
}

fn rate(segments: &[Segment]) -> Option<f64> {
    let Segment { seconds, bytes } = joined(segments);
    per(bytes, seconds)
}

fn find_cliff(timeline: &[Segment]) -> Option<Cliff> {
    // The cut that best fits one level before it and another after, by least squares.
    let (whole, mut before) = (joined(timeline), Segment::default());
    let fits = timeline.iter().enumerate().filter_map(|(index, segment)| {
        before = joined(&[before, *segment]);
        let after_fit =
            per((whole.bytes - before.bytes).powi(2), whole.seconds - before.seconds - 1e-9)?;
        Some((index + 1, per(before.bytes.powi(2), before.seconds)? + after_fit))
    });
    let (cut, _) = fits.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let (before, after) = timeline.split_at(cut);
    let (high, low) = (rate(before)?, rate(after)?);

    // Parts shorter than the time before the drop tell a rate that swings from one that stays low.
    let part_length =
        (before.len() / 2).min(after.len() / 4).max(MIN_PART_SEGMENTS.min(after.len()));
    let share_low = |side: &[Segment]| {
        let is_low = |part: &&[Segment]| rate(part).is_none_or(|rate| rate < high.midpoint(low));
        let low_seconds = side.chunks(part_length).filter(is_low).map(|part| joined(part).seconds);
        low_seconds.sum::<f64>() / joined(side).seconds
    };
    let (lasts, was_level) = (share_low(after) >= MIN_SHARE_LOW, share_low(before) < 0.5);
    let long_enough =
        [before, after].iter().all(|side| joined(side).seconds >= SHORTEST_SIDE_SECONDS);
    (high >= MIN_DROP * low && low > 0.0 && lasts && was_level && long_enough).then(|| Cliff {
        after_bytes: joined(before).bytes as u64,
        after_seconds: joined(before).seconds,
        before_bytes_per_second: high,
        after_bytes_per_second: low,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::trial;

    fn settles(rates: &[u64]) -> bool {
        let trials =
            rates.iter().map(|&ios| Trial { role: Role::Warmup, ..trial(0, ios, 0.1) }).collect();
        settling(&Case { trials, ..Case::default() }).settled
    }

    #[test]
    fn settling_needs_five_windows_with_little_range_and_little_slope() {
        assert!(settles(&[500, 100, 109, 91, 109, 100]));
        assert!(!settles(&[100, 100, 100, 100]), "too few");
        assert!(!settles(&[100, 111, 89, 111, 100]), "a range of 22%");
        assert!(!settles(&[106, 103, 100, 97, 94]), "a slope of 12%");
        assert!(settles(&[104, 102, 100, 98, 96]));
    }

    fn timeline(levels: &[(usize, f64)]) -> Vec<Segment> {
        let segments =
            levels.iter().flat_map(|&(count, bytes)| vec![Segment { seconds: 0.1, bytes }; count]);
        segments.collect()
    }

    #[test]
    fn a_lasting_drop_is_a_cliff_and_a_freeze_a_swing_or_a_rise_is_not() {
        let cliff = find_cliff(&timeline(&[(12, 100.0), (50, 20.0)])).unwrap();
        let rates = [cliff.before_bytes_per_second, cliff.after_bytes_per_second].map(f64::round);
        assert_eq!((cliff.after_bytes, rates), (1200, [1000.0, 200.0]));
        assert_eq!(find_cliff(&timeline(&[(30, 100.0), (15, 0.0), (10, 100.0)])), None);
        let ends_on_a_request = timeline(&[(40, 100.0), (80, 20.0), (1, 100.0)]);
        assert_eq!(find_cliff(&ends_on_a_request).unwrap().after_bytes, 4000);
        let swings = [(20, 100.0), (30, 10.0), (15, 100.0), (30, 10.0), (15, 100.0), (30, 10.0)];
        assert_eq!(find_cliff(&timeline(&swings)), None);
        assert_eq!(find_cliff(&timeline(&[(30, 20.0), (30, 100.0)])), None);
        assert_eq!(find_cliff(&timeline(&[(30, 100.0), (30, 80.0)])), None);
    }
}
