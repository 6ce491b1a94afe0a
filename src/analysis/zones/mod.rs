//! What the maps of a record say: their zones and slow spots, and how they compare.

mod fit;

use std::collections::BTreeMap;

pub use fit::Fit;

use super::contrast::{Interval, contrast};
use super::median;
use super::statistics::{DEFAULT_RISK, Mean, per};
use crate::plan::format::shell_word;
use crate::plan::{Bytes, Data, Op};
use crate::record::{
    Analysed, Case, Comparison, Contrast, Map, Metric, Point, Record, Settings, Summary, Workload,
    total,
};

/// A slow point is an outlier once it has been so this often.
pub const OUTLIER_TIMINGS: usize = 5;
/// One timing is believed only when it is too long for a hiccup of the machine to explain.
const BELIEVED_SECONDS: f64 = 5.0;
/// A retry costs a disk a revolution, 8.3 ms at 7,200 rpm. Less is how memory or a host varies.
const LEAST_DELAY_SECONDS: f64 = 0.008;
const SLOWEST_REVOLUTION_SECONDS: f64 = 60.0 / 3600.0;
/// Two maps are compared in this many bands of position.
const BANDS: u64 = 20;

pub fn fit_maps(record: &mut Analysed) {
    for case in &mut record.cases {
        let carry_on = resume_command(case, &record.raw.settings);
        let (Some(map), Some(workload)) = (&mut case.map, case.raw.workloads.first()) else {
            continue;
        };
        let fit = Fit::of(&map.points);
        map.outliers = outliers(map, &fit, workload);
        (map.zones, map.carry_on) = (fit.zones, carry_on);
        // A rate that falls in the course of a sweep is the map itself.
        case.summary.iter_mut().for_each(|summary| summary.cliff = None);
    }
    let comparisons = std::mem::take(&mut record.comparisons).into_iter();
    record.comparisons = comparisons.filter_map(|one| by_position(one, record)).collect();
}

/// The trials of a sweep include its seeks and hiccups, which the map leaves out. So a case's speed
/// is that of one pass through all its zones.
pub fn take_speed_from(map: &Map, summary: &mut Summary) {
    let zones = Fit::of(&map.points).zones;
    let bytes = || zones.iter().map(|zone| zone.end_bytes.saturating_sub(zone.start_bytes) as f64);
    let seconds = bytes().zip(&zones).map(|(bytes, zone)| bytes / zone.bytes_per_second).sum();
    let in_trials = summary.overall.bytes_per_second.mean;
    let Some(factor) = per(bytes().sum(), seconds).and_then(|rate| per(rate, in_trials)) else {
        return;
    };
    let workloads = summary.workloads.iter_mut().map(|one| (&mut one.overall, &mut one.streams));
    for (overall, streams) in workloads.chain([(&mut summary.overall, &mut summary.streams)]) {
        for figures in [overall].into_iter().chain(&mut streams.read).chain(&mut streams.write) {
            figures.bytes_per_second = figures.bytes_per_second.scaled(factor);
            figures.iops = figures.iops.scaled(factor);
        }
    }
}

fn outliers(map: &Map, fit: &Fit, workload: &Workload) -> Vec<Point> {
    let is_slow = |point: &Point| {
        // A short last request may take as long as a whole one.
        let whole_bytes = point.length_bytes.checked_next_multiple_of(workload.block_bytes);
        // The first point begins with a step back, as nothing lies before it to lead in.
        let is_first = point.offset_bytes == workload.offset_bytes;
        let excused = Point {
            length_bytes: whole_bytes.unwrap_or(point.length_bytes),
            seconds: point.seconds - if is_first { SLOWEST_REVOLUTION_SECONDS } else { 0.0 },
            ..*point
        };
        let usual_seconds = excused.length_bytes as f64 / fit.expected(&excused).start;
        fit::is_usable(&excused)
            && fit.rejects(&excused)
            && excused.seconds - usual_seconds >= LEAST_DELAY_SECONDS
    };
    // A repeat that a cache served does not replace a slow timing, but neither does it confirm it.
    let is_outlier = |point: &&Point| {
        let repeats = map.repeats.iter().filter(|one| one.offset_bytes == point.offset_bytes);
        is_slow(point)
            && (point.seconds >= BELIEVED_SECONDS
                || 1 + repeats.filter(|repeat| is_slow(repeat)).count() >= OUTLIER_TIMINGS)
    };
    map.points.iter().filter(is_outlier).copied().collect()
}

/// The rates of two cases in each band that both have points in, from the outside in.
pub fn paired_rates(first: &Case, second: &Case) -> Option<Vec<(f64, f64)>> {
    let bands = |case: &Case| {
        let workload = case.workloads.first()?;
        let mut bands = BTreeMap::<u64, Vec<f64>>::new();
        for point in case.map.as_ref()?.points.iter().filter(|point| fit::is_usable(point)) {
            let into = point.offset_bytes.saturating_sub(workload.offset_bytes);
            let band = into.checked_div(workload.size_bytes.div_ceil(BANDS))?;
            bands.entry(band).or_default().push(point.bytes_per_second());
        }
        Some(bands)
    };
    let (first, mut second) = (bands(first)?, bands(second)?);
    let pair = |(band, rates)| Some((median(rates)?, median(second.remove(&band)?)?));
    Some(first.into_iter().filter_map(pair).collect())
}

/// The trials of a sweep include its seeks, which are a different share of each case's time and
/// make up its p99. So speeds are compared on the maps, place by place, and tails not at all.
fn by_position(comparison: Comparison, record: &Record) -> Option<Comparison> {
    let cases = [comparison.baseline, comparison.other].map(|case| &record.cases[case]);
    let Some(rates) = paired_rates(cases[0], cases[1]) else { return Some(comparison) };
    if cases.iter().any(|case| is_on_unreliable_target(case, record)) || !cover_alike(cases) {
        return None;
    }
    // A trial that was cut short also paid for the request that failed.
    let are_whole = cases.iter().flat_map(|case| case.measured()).all(|trial| !trial.cut_short);
    match comparison.contrast.metric {
        Metric::CpuSecondsPerGib if are_whole => Some(comparison),
        Metric::BytesPerSecond if !rates.is_empty() => {
            let log_ratios = rates.iter().map(|(baseline, other)| (other / baseline).ln());
            let Contrast { metric, old, new, .. } = comparison.contrast;
            let (interval, margin) =
                (Interval::Student(Mean::of(log_ratios)), record.settings.margin());
            let contrast = contrast(metric, [old, new], interval, DEFAULT_RISK, margin);
            Some(Comparison { contrast, ..comparison })
        }
        _ => None,
    }
}

/// A target that failed verification may have dropped writes, at a speed that means nothing.
fn is_on_unreliable_target(case: &Case, record: &Record) -> bool {
    let path = |case: &Case| case.workloads.first().map(|workload| workload.target.path.clone());
    let on_target = record.cases.iter().filter(|other| path(other) == path(case));
    let mut bad = on_target.flat_map(|other| &other.map).flat_map(|map| &map.bad);
    bad.any(|bad| ["corrupt", "misplaced", "stale"].contains(&bad.kind.as_str()))
}

/// A verdict speaks for the whole of both maps, so neither may lack more than a band of the other.
fn cover_alike(cases: [&Case; 2]) -> bool {
    let [first, second] = cases.map(|case| unmapped_share(case).unwrap_or(0.0));
    (first - second).abs() <= 1.0 / BANDS as f64
}

/// The share of the region that is bad, or that a full pass never reached.
fn unmapped_share(case: &Case) -> Option<f64> {
    let (map, workload) = (case.map.as_ref()?, case.workloads.first()?);
    let end = workload.offset_bytes.saturating_add(workload.size_bytes);
    let unreached = map.stopped_at_bytes.map(|stop| end.saturating_sub(stop));
    let bytes = total(map.bad.iter().map(|bad| bad.length_bytes).chain(unreached));
    per(bytes as f64, workload.size_bytes as f64)
}

/// The command for what a full pass has left undone.
pub fn resume_command(case: &Case, settings: &Settings) -> Option<String> {
    let (from, workload) = (case.map.as_ref()?.stopped_at_bytes?, case.workloads.first()?);
    let Workload { op, engine, mode, depth, data, .. } = workload;
    let left = workload.offset_bytes.saturating_add(workload.size_bytes).checked_sub(from)?;
    let mut words = vec!["iotoll", "zones", &workload.target.path, "--full", "--op", op];
    let [block, offset, size] = [workload.block_bytes, from, left].map(|n| Bytes(n).argument());
    let (depth, seed) = (depth.to_string(), settings.seed.to_string());
    words.extend(["--bs", &block, "--engine", engine, "--mode", mode, "--depth", &depth]);
    words.extend(workload.looping.iter().flat_map(|place| ["--loop", place]));
    words.extend(["--offset", &offset, "--size", &size]);
    if *op == Op::Write && *data != Data::Random.to_string() {
        words.extend(["--data", data]);
    }
    words.extend(workload.write_cache.iter().flat_map(|switch| ["--write-cache", switch]));
    if settings.verify {
        words.push("--verify");
    }
    if case.map.as_ref()?.seeded {
        words.extend(["--seed", &seed]);
    }
    Some(words.into_iter().map(shell_word).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a flat map whose middle point took `first` times as long, and `again` times in repeats.
    fn outliers_of(usual_seconds: f64, first: f64, again: f64) -> usize {
        let point = |index: u64, factor: f64| Point {
            offset_bytes: index << 20,
            length_bytes: 1 << 20,
            seconds: usual_seconds * factor,
        };
        let points = (0..200).map(|index| point(index, if index == 100 { first } else { 1.0 }));
        let repeats = vec![point(100, again); 14];
        let map = Map { points: points.collect(), repeats, ..Map::default() };
        let workload = Workload { block_bytes: 1 << 20, ..Workload::default() };
        outliers(&map, &Fit::of(&map.points), &workload).len()
    }

    #[test]
    fn an_outlier_is_slow_again_and_again_and_by_a_real_delay() {
        assert_eq!(outliers_of(0.01, 3.0, 3.0), 1);
        assert_eq!(outliers_of(0.01, 3.0, 0.2), 0, "one hiccup, and then a cache");
        assert_eq!(outliers_of(0.0003, 3.0, 3.0), 0, "under a millisecond lost");
    }
}
