//! Charts with a line for each case, or for each group of cases in a sweep.

use itertools::Itertools;

use super::{INTERVALS, Measured, axis, panel_metrics};
use crate::analysis::{RATE_SETTING, rate_over_time as rates};
use crate::plan::Setting;
use crate::plan::format::{COUNT, NANOSECONDS, PLAIN, SECONDS, exact};
use crate::record::Metric::{BytesPerSecond, Cores, CpuNsPerIo, Iops, LatencyP99Ns};
use crate::record::{Histogram, LoadKind, Metric, WorkloadCounters};
use crate::report::drawing::{Axis, Chart, Colour, Kind, Mark, Panel, Point, Series, Spacing};
use crate::report::lists::{grouped, joined};

/// More lines than this cannot be followed, and the bars serve better.
const MAX_LINES_IN_A_SWEEP: usize = 16;
const MAX_POINTS_OVER_TIME: usize = 200;
/// A latency curve passes through these percentiles, each given as the share that is slower.
const TAILS: [f64; 6] = [0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-5];

/// Returns a chart for each numeric option that was given a list, the longest list first.
pub fn sweeps(load: LoadKind, cases: &[Measured]) -> Vec<Option<Chart>> {
    let per_request = [Iops, CpuNsPerIo, LatencyP99Ns];
    let mut options = [
        ("bs", "block size", load.judged_metrics()),
        ("depth", "queue depth", &per_request),
        ("threads", "threads", &per_request),
        (RATE_SETTING, "load", &[LatencyP99Ns, Cores, CpuNsPerIo]),
    ];
    options.sort_by_key(|(option, ..)| {
        std::cmp::Reverse(cases.iter().map(|one| one.case.variant.get(*option)).unique().count())
    });
    let chart =
        |(option, noun, metrics)| sweep(option, noun, &panel_metrics(metrics, cases), load, cases);
    options.map(chart).into()
}

fn sweep(
    option: &str,
    noun: &str,
    metrics: &[Metric],
    load: LoadKind,
    cases: &[Measured],
) -> Option<Chart> {
    let placed = cases.iter().filter_map(|one| {
        let (value, workload) = (one.case.variant.get(option)?, one.case.workloads.first()?);
        let x = match option {
            "bs" => workload.block_bytes as f64,
            "depth" => workload.depth.into(),
            "threads" => workload.threads.into(),
            _ => one.summary.overall.iops.mean,
        };
        Some((x, value, one))
    });
    let placed = placed.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let lines = grouped(&placed, |(.., one)| {
        let others = one.case.variant.iter().filter(|(other, _)| *other != option);
        let name = joined(others.map(|(other, value)| Setting::label_of(other, value)), " ");
        (name + &one.suffix).trim_start_matches(", ").to_owned()
    });
    if lines.len() == placed.len() || lines.len() > MAX_LINES_IN_A_SWEEP {
        return None;
    }
    let x = if option == RATE_SETTING {
        Axis::new("IOPS achieved", COUNT, Spacing::Automatic)
    } else {
        let ticks = placed.iter().map(|&(x, value, _)| (x, value.clone())).dedup();
        Axis::new(noun, PLAIN, Spacing::Named(ticks.collect()))
    };
    let panels = metrics.iter().map(|metric| {
        let series = lines.iter().enumerate().map(|(style, (name, steps))| {
            let points = steps.iter().filter_map(|&&(x, _, one)| {
                Some(Point { x, y: metric.of(&one.summary)?, name: one.name() })
            });
            Series::new(name, style, Mark::LineAndDots, points)
        });
        Panel::new(axis(*metric, load, Spacing::Automatic), series)
    });
    Chart::new(format!("Speed, CPU and latency by {noun}"), INTERVALS, Kind::Lines(x), panels)
}

/// The x axis is one over the tail, which gives each further nine the same room.
pub fn latency(cases: &[Measured]) -> Option<Chart> {
    let percentile = |tail: f64| format!("p{}", exact(100.0 - tail * 100.0));
    let panel = |title, pick: fn(&Measured, &WorkloadCounters) -> Vec<Histogram>| {
        line_for_each(
            Axis::new(title, NANOSECONDS, Spacing::Automatic),
            Mark::LineAndDots,
            cases,
            |one| {
                let counters = one.case.measured().into_iter().flat_map(|trial| trial.workloads());
                let all = Histogram::sum(&counters.flat_map(|own| pick(one, own)).collect_vec());
                let known = TAILS.into_iter().filter(|tail| all.count() as f64 * tail >= 1.0);
                let point = |tail: f64| {
                    let name = format!("{}, {}", one.name(), percentile(tail));
                    Some(Point::at(tail.recip(), all.quantile_ns(1.0 - tail)?, name))
                };
                known.filter_map(point).collect()
            },
        )
    };
    let panels = [
        panel("latency", |_, own| own.transfers().map(|stream| stream.latency.clone()).collect()),
        panel("latency from due", |_, own| own.latency_from_due.iter().cloned().collect()),
        panel("flush latency", |one, own| {
            let flushes = own.flush.iter().filter(|_| one.case.flushes_often());
            flushes.map(|flush| flush.latency.clone()).collect()
        }),
    ];
    let ticks = TAILS.map(|tail| (tail.recip(), percentile(tail)));
    let x = Axis::new("percentile", PLAIN, Spacing::Named(ticks.into()));
    let note =
        "A curve covers the requests of all trials, and ends where they are too few to tell.";
    Chart::new("Latency distribution", note, Kind::Lines(x), panels)
}

pub fn rate_over_time(cases: &[Measured]) -> Option<Chart> {
    // Cases that ran in turn have no time in common, so several lines would answer nothing.
    if !cases.iter().map(|one| &one.case.label).all_equal()
        && cases.iter().all(|one| one.summary.cliff.is_none())
    {
        return None;
    }
    let y = axis(BytesPerSecond, LoadKind::Block, Spacing::Automatic);
    let panel = line_for_each(y, Mark::Line, cases, |one| {
        let rates = rates(one.case, MAX_POINTS_OVER_TIME);
        let points = rates.iter().map(|&(seconds, rate)| Point::at(seconds, rate, String::new()));
        points.filter(|_| one.case.load == LoadKind::Block && rates.len() > 1).collect()
    });
    let note =
        "Each case's trials are laid end to end, any warm-up first, without closing flushes.";
    let x = Axis::new("time", SECONDS, Spacing::Linear);
    Chart::new("Rate over time", note, Kind::Lines(x), [panel])
}

/// The panel is empty if there are more cases than colours.
fn line_for_each(
    y: Axis,
    mark: Mark,
    cases: &[Measured],
    points_of: impl Fn(&Measured) -> Vec<Point>,
) -> Panel {
    let cases = if cases.len() <= Colour::SERIES.len() { cases } else { &[] };
    let line = |(style, one): (_, &Measured)| Series::new(one.name(), style, mark, points_of(one));
    Panel::new(y, cases.iter().enumerate().map(line))
}
