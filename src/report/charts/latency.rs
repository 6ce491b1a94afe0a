//! The distribution of latency: a curve for each case, or with many cases a row of percentiles.

use super::series::{self, Measured, Series};
use crate::plan::format::{exact, nanoseconds};
use crate::record::{Histogram, Latency, Stream, WorkloadCounters};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Style, Unit};

const TITLE: &str = "Latency distribution";
/// The percentiles that a curve passes through, each as the share of requests that are slower.
const TAILS: [f64; 17] = [
    0.99, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01, 5e-3, 2e-3, 1e-3, 5e-4, 2e-4, 1e-4, 5e-5,
    1e-5,
];
const NAMED_TAILS: [f64; 6] = [0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-5];

pub fn chart(measured: &[Measured]) -> Option<Chart> {
    let timed =
        measured.iter().filter_map(|(series, own)| Some((*series, own.overall.latency_ns?)));
    let timed: Vec<_> = timed.collect();
    if series::colours_differ(&timed) { curves(&timed) } else { rows(&timed) }
}

fn percentile(tail: f64) -> String {
    if tail == 0.5 { "median".to_owned() } else { format!("p{}", exact(100.0 - tail * 100.0)) }
}

/// The x axis is one over the tail, which gives each further nine the same room.
fn curves(timed: &[(&Series, Latency)]) -> Option<Chart> {
    let panel = |title: &str, pick: &dyn Fn(&Series, &WorkloadCounters) -> Vec<Histogram>| {
        let datasets = timed.iter().flat_map(|(series, _)| {
            let counters = series.case.measured().into_iter().flat_map(|trial| trial.workloads());
            let parts: Vec<_> = counters.flat_map(|counters| pick(series, counters)).collect();
            curve(series, &Histogram::sum(&parts))
        });
        let fixed_ticks = NAMED_TAILS.map(|tail| (tail.recip(), percentile(tail))).into();
        let x = Axis { fixed_ticks, ..Axis::of(Unit::Plain, "Percentile") };
        Panel::new(title, x, Axis::of(Unit::Nanoseconds, ""), datasets.collect())
    };
    let latency = |stream: &Stream| stream.latency.clone();
    let panels = [
        panel("Latency", &|_, counters| counters.transfers().map(latency).collect()),
        panel("Latency from due time", &|_, counters| {
            counters.latency_from_due.iter().cloned().collect()
        }),
        panel("Flush latency", &|series, counters| match &counters.flush {
            Some(flush) if series.case.flushes_often() => vec![latency(flush)],
            _ => Vec::new(),
        }),
    ];
    let note = "Over the requests of all trials. A curve ends where they are too few to tell.";
    Chart { legend: series::legend(timed), ..Chart::new(TITLE, note) }.with_panels(panels)
}

fn curve(series: &Series, histogram: &Histogram) -> [Dataset; 2] {
    let through = |tails: &[f64]| {
        let known =
            tails.iter().filter(|&&tail| tail >= 0.5 || histogram.count() as f64 * tail >= 1.0);
        let point = |&tail: &f64| {
            let ns = histogram.quantile_ns(1.0 - tail)?;
            let value = format!("{}: {}", percentile(tail), nanoseconds(ns));
            Some(series.point(tail.recip(), ns, value))
        };
        known.filter_map(point).collect::<Vec<_>>()
    };
    [
        Dataset::new(Mark::Line, series.style, through(&TAILS)),
        Dataset::new(Mark::Dots, series.style, through(&NAMED_TAILS)),
    ]
}

fn rows(timed: &[(&Series, Latency)]) -> Option<Chart> {
    const NAMES: [&str; 5] = ["median", "p90", "p99", "p99.9", "max"];
    let row = |(&(series, latency), row): (&(&Series, Latency), i32)| {
        let values = [latency.p50, latency.p90, latency.p99, latency.p999, latency.max];
        let lines =
            NAMES.iter().zip(values).map(|(name, ns)| format!("{name}: {}", nanoseconds(ns)));
        let tooltip: Vec<_> = [series.name.clone()].into_iter().chain(lines).collect();
        values.map(|ns| DataPoint::at(ns, row.into(), tooltip.clone()))
    };
    let data: Vec<_> = timed.iter().zip(0..).map(row).collect();
    let mut chart = Chart {
        rows: series::names(timed),
        ..Chart::new(TITLE, "Over the requests of all trials.")
    };
    let mut datasets = Vec::new();
    for (index, name) in NAMES.into_iter().enumerate() {
        chart.legend.push((name.to_owned(), Style::nth(index)));
        let points = data.iter().map(|row| row[index].clone());
        // The median is drawn last, on top.
        datasets.insert(0, Dataset::new(Mark::Dots, Style::nth(index), points));
    }
    chart.with_panels([Panel::of_rows("", Axis::of(Unit::Nanoseconds, "Latency"), datasets)])
}
