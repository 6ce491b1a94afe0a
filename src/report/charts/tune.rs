//! The settings that `tune` tried, as dots.

use itertools::{Itertools, MinMaxResult};

use super::axis;
use crate::plan::format::nanoseconds;
use crate::record::{Analysed, Candidate, LoadKind, Metric, Tuned};
use crate::report::drawing::{Chart, Kind, Mark, Panel, Point, Series, Spacing};

const GREY: usize = 7;

/// With a bound on latency the question is what speed costs in latency, and otherwise in CPU.
pub fn chart(record: &Analysed, tuning: &Tuned, suffix: &str) -> Option<Chart> {
    let (title, metrics) = match tuning.max_p99_ns {
        Some(_) => ("p99 latency against IOPS", [Metric::Iops, Metric::LatencyP99Ns]),
        None => ("CPU against speed", [Metric::BytesPerSecond, Metric::Cores]),
    };
    let point = |one: &Candidate| {
        let label = record.cases[one.case].label.clone();
        match tuning.max_p99_ns {
            Some(_) => Point::at(one.iops, one.p99_ns, label),
            None => Point::at(one.bytes_per_second, one.cores, label),
        }
    };
    let dots = |name: &str, style, keep: &dyn Fn(&Candidate) -> bool| {
        Series::new(
            name,
            style,
            Mark::Dots,
            tuning.points.iter().filter(|one| keep(one)).map(point),
        )
    };
    let best = tuning.best.map(|best| format!("best: {}", record.cases[best].label));
    let mut series = vec![
        dots("served by a cache", 3, &|one| one.cached),
        dots("falls short", GREY, &|one| !one.cached && !one.meets),
        dots("usable", 0, &|one| !one.cached && one.meets && tuning.best != Some(one.case)),
        dots(&best.unwrap_or_default(), 1, &|one| tuning.best == Some(one.case)),
    ];
    let iops = tuning.points.iter().map(|one| one.iops).minmax();
    if let (Some(bound_ns), MinMaxResult::MinMax(least, most)) = (tuning.max_p99_ns, iops) {
        let ends = [least, most].map(|x| Point::at(x, bound_ns, String::new()));
        let name = format!("the bound, {}", nanoseconds(bound_ns));
        series.insert(0, Series::new(name, 5, Mark::Line, ends));
    }
    let note = "Each dot is one candidate. Only the finalists had fresh trials, so the others' figures are rough.";
    let [x, y] = metrics.map(|metric| axis(metric, LoadKind::Block, Spacing::Automatic));
    Chart::new(format!("{title}{suffix}"), note, Kind::Lines(x), [Panel::new(y, series)])
}
