//! The distribution of latency: a curve for each case, or with many cases a row of percentiles.

use super::cast::{self, Cast, Member};
use crate::plan::format::{exact, nanoseconds};
use crate::record::{Histogram, Latency, Stream, WorkloadCounters};
use crate::report::chart::{Axis, Chart, Datum, Layer, Look, Mark, Panel, Unit};

const TITLE: &str = "Latency distribution";
/// The percentiles that a curve passes through, each as the share of requests that are slower.
const TAILS: [f64; 17] = [
    0.99, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01, 5e-3, 2e-3, 1e-3, 5e-4, 2e-4, 1e-4, 5e-5,
    1e-5,
];
const NAMED_TAILS: [f64; 6] = [0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-5];

pub fn spread(cast: &Cast) -> Option<Chart> {
    let measured = cast.measured().into_iter();
    let timed: Vec<_> = measured
        .filter_map(|(member, summary)| Some((member, summary.overall.latency_ns?)))
        .collect();
    let members: Vec<_> = timed.iter().map(|(member, _)| *member).collect();
    if cast::look_different(members.iter().copied()) { curves(&members) } else { rows(&timed) }
}

fn percentile(tail: f64) -> String {
    if tail == 0.5 { "median".to_owned() } else { format!("p{}", exact(100.0 - tail * 100.0)) }
}

/// The x axis is one over the tail, which gives each further nine the same room.
fn curves(members: &[&Member]) -> Option<Chart> {
    let panel = |title: &str, pick: &dyn Fn(&Member, &WorkloadCounters) -> Vec<Histogram>| {
        let layers = members.iter().flat_map(|member| {
            let counters = member.case.measured().into_iter().flat_map(|trial| trial.workloads());
            let parts: Vec<_> = counters.flat_map(|counters| pick(member, counters)).collect();
            curve(member, &Histogram::sum(&parts))
        });
        let stops = NAMED_TAILS.map(|tail| (tail.recip(), percentile(tail))).into();
        let (x, y) = (
            Axis { stops, ..Axis::of(Unit::Plain, "Percentile") },
            Axis::of(Unit::Nanoseconds, ""),
        );
        Panel { title: title.to_owned(), x, y, layers: layers.collect() }
    };
    let latency = |stream: &Stream| stream.latency.clone();
    let panels = [
        panel("Latency", &|_, counters| counters.transfers().map(latency).collect()),
        panel("Latency from due time", &|_, counters| {
            counters.latency_from_due.iter().cloned().collect()
        }),
        panel("Flush latency", &|member, counters| {
            counters.flush.iter().filter(|_| member.case.flushes_often()).map(latency).collect()
        }),
    ];
    let note = "Over the requests of all trials. A curve ends where they are too few to tell.";
    Chart { key: cast::key(members.iter().copied()), ..Chart::new(TITLE, note) }.with(panels)
}

fn curve(member: &Member, histogram: &Histogram) -> [Layer; 2] {
    let through = |tails: &[f64]| {
        let known =
            tails.iter().filter(|&&tail| tail >= 0.5 || histogram.count() as f64 * tail >= 1.0);
        let datum = |&tail: &f64| {
            let ns = histogram.quantile_ns(1.0 - tail)?;
            let value = format!("{}: {}", percentile(tail), nanoseconds(ns));
            Some(Datum::at(tail.recip(), ns, vec![member.name.clone(), value]))
        };
        known.filter_map(datum).collect::<Vec<_>>()
    };
    [
        Layer::new(Mark::Line, member.look, through(&TAILS)),
        Layer::new(Mark::Dots, member.look, through(&NAMED_TAILS)),
    ]
}

fn rows(timed: &[(&Member, Latency)]) -> Option<Chart> {
    const NAMES: [&str; 5] = ["median", "p90", "p99", "p99.9", "max"];
    let row = |(&(member, latency), row): (&(&Member, Latency), i32)| {
        let values = [latency.p50, latency.p90, latency.p99, latency.p999, latency.max];
        let lines =
            NAMES.iter().zip(values).map(|(name, ns)| format!("{name}: {}", nanoseconds(ns)));
        let tip: Vec<_> = [member.name.clone()].into_iter().chain(lines).collect();
        values.map(|ns| Datum::at(ns, row.into(), tip.clone()))
    };
    let data: Vec<_> = timed.iter().zip(0..).map(row).collect();
    let dots =
        |index| Layer::new(Mark::Dots, Look::nth(index), data.iter().map(|row| row[index].clone()));
    let layers = (0..NAMES.len()).rev().map(dots).collect();
    let key =
        NAMES.iter().zip(0..).map(|(&name, index)| (name.to_owned(), Look::nth(index))).collect();
    let rows = timed.iter().map(|(member, _)| member.name.clone()).collect();
    Chart { key, rows, ..Chart::new(TITLE, "Over the requests of all trials.") }.with([Panel {
        x: Axis::of(Unit::Nanoseconds, "Latency"),
        layers,
        ..Panel::default()
    }])
}
