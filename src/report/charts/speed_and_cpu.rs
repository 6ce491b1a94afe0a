//! Speed and its toll: case by case, and one against the other.

use super::series::{self, Series, SeriesList};
use crate::plan::format::{BYTES_PER_SECOND, COUNT, NANOSECONDS, PLAIN, Quantity};
use crate::record::{Estimate, Summary};
use crate::report::describe::with_interval;
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Unit, exactly};

/// With more cases than this, only those that stand out are named in the plot.
const MOST_NAMED: usize = 12;

/// A figure that a case may have.
#[derive(Clone, Copy)]
pub struct ChartMetric {
    pub title: &'static str,
    pub unit: Unit,
    pub quantity: Quantity,
    pub of: fn(&Summary) -> Option<Estimate>,
}

pub const SPEED: ChartMetric = ChartMetric {
    title: "Speed",
    unit: Unit::BytesPerSecond,
    quantity: BYTES_PER_SECOND,
    of: |summary| Some(summary.overall.bytes_per_second),
};
pub const IOPS: ChartMetric = ChartMetric {
    title: "IOPS",
    unit: Unit::Count,
    quantity: COUNT,
    of: |summary| Some(summary.overall.iops),
};
pub const CORES: ChartMetric = ChartMetric {
    title: "CPU cores",
    unit: Unit::Plain,
    quantity: PLAIN,
    of: |summary| Some(summary.cpu.cores),
};
pub const CPU_PER_GIB: ChartMetric = ChartMetric {
    title: "CPU per GiB",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| Some(summary.cpu.seconds_per_gib?.scaled(1e9)),
};
pub const CPU_PER_IO: ChartMetric = ChartMetric {
    title: "CPU per I/O",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| summary.cpu.ns_per_io,
};
/// A paced case counts from when each request was due, or falling behind would not show.
pub const P99: ChartMetric = ChartMetric {
    title: "p99 latency",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| Some(summary.latency_from_due_ns.or(summary.overall.latency_ns)?.p99_estimate),
};

impl ChartMetric {
    pub fn axis(self) -> Axis {
        Axis::of(self.unit, self.title)
    }
}

/// The case's name, then those of its figures that it has.
pub fn tooltip(series: &Series, summary: &Summary, metrics: &[ChartMetric]) -> Vec<String> {
    let line = |metric: &ChartMetric| {
        Some(format!("{}: {}", metric.title, with_interval((metric.of)(summary)?, metric.quantity)))
    };
    [series.name.clone()].into_iter().chain(metrics.iter().filter_map(line)).collect()
}

pub fn intervals_note(list: &SeriesList) -> &'static str {
    if list.measured().iter().any(|(_, summary)| summary.trials > 1) {
        "Thin lines are 95% intervals; one with no end mark runs off the chart."
    } else {
        "A single trial gives no intervals."
    }
}

pub fn by_case(list: &SeriesList) -> Option<Chart> {
    let measured = list.measured();
    let panel = |metric: ChartMetric| {
        let x = Axis::of(metric.unit, "");
        let values: Vec<_> =
            measured.iter().filter_map(|(_, summary)| (metric.of)(summary)).collect();
        // A bar's length means nothing on an axis with no zero.
        let mark = if x.is_log_for(&values) { Mark::Dots } else { Mark::Bars };
        let dataset = |(&(series, summary), row): (&(&Series, &Summary), i32)| {
            let datum = (metric.of)(summary).map(|x| DataPoint {
                x,
                y: exactly(row.into()),
                start: 0.0,
                label: Some(metric.quantity.show(x.mean)),
                tooltip: tooltip(series, summary, &[SPEED, IOPS, CORES, CPU_PER_GIB, CPU_PER_IO]),
            });
            Dataset::new(mark, series.style, datum)
        };
        let datasets = measured.iter().zip(0..).map(dataset).collect();
        Panel { title: metric.title.to_owned(), x, datasets, ..Panel::default() }
    };
    let is_sampled =
        |(series, _): &(&Series, _)| series.case.map.as_ref().is_some_and(|map| !map.full);
    let seeks =
        if measured.iter().any(is_sampled) { " Seeks between samples count here." } else { "" };
    let note = format!("CPU is counted over the whole machine.{seeks} {}", intervals_note(list));
    let rows = measured.iter().map(|(series, _)| series.name.clone()).collect();
    Chart { rows, ..Chart::new("Speed and CPU by case", note) }
        .with([SPEED, CPU_PER_GIB, CORES].map(panel))
}

pub fn against_cpu(list: &SeriesList) -> Option<Chart> {
    let measured = list.measured();
    let ranked = |metric: ChartMetric| {
        let means = measured.iter().filter_map(|(_, summary)| Some((metric.of)(summary)?.mean));
        let ends = [means.clone().min_by(f64::total_cmp), means.max_by(f64::total_cmp)];
        move |summary: &Summary| {
            (metric.of)(summary).is_some_and(|own| ends.contains(&Some(own.mean)))
        }
    };
    let extremes = [SPEED, CORES, CPU_PER_GIB].map(ranked);
    let dataset = |&(series, summary): &(&Series, &Summary)| {
        let is_named =
            measured.len() <= MOST_NAMED || extremes.iter().any(|contains| contains(summary));
        let datum = DataPoint {
            x: summary.overall.bytes_per_second,
            y: summary.cpu.cores,
            start: 0.0,
            label: is_named.then(|| series.name.clone()),
            tooltip: tooltip(series, summary, &[SPEED, CORES, CPU_PER_GIB]),
        };
        Dataset::new(Mark::Dots, series.style, [datum])
    };
    let datasets = measured.iter().map(dataset).collect();
    let note = format!("Lower and further right is better. {}", intervals_note(list));
    let legend = series::legend(measured.iter().map(|(series, _)| *series));
    Chart { legend, ..Chart::new("Speed against CPU", note) }.with([Panel {
        title: CORES.title.to_owned(),
        x: SPEED.axis(),
        y: CORES.axis(),
        datasets,
    }])
}
