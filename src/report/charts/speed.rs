//! Speed and its toll: case by case, and one against the other.

use super::cast::{self, Cast, Member};
use crate::plan::format::{BYTES_PER_SECOND, COUNT, NANOSECONDS, PLAIN, Quantity};
use crate::record::{Estimate, Summary};
use crate::report::chart::{Axis, Chart, Datum, Layer, Mark, Panel, Unit, exactly};
use crate::report::figures::with_interval;

/// With more cases than this, only those that stand out are named in the plot.
const MOST_NAMED: usize = 12;

/// A figure that a case may have.
#[derive(Clone, Copy)]
pub struct Measure {
    pub title: &'static str,
    pub unit: Unit,
    pub quantity: Quantity,
    pub of: fn(&Summary) -> Option<Estimate>,
}

pub const SPEED: Measure = Measure {
    title: "Speed",
    unit: Unit::BytesPerSecond,
    quantity: BYTES_PER_SECOND,
    of: |summary| Some(summary.overall.bytes_per_second),
};
pub const IOPS: Measure = Measure {
    title: "IOPS",
    unit: Unit::Count,
    quantity: COUNT,
    of: |summary| Some(summary.overall.iops),
};
pub const CORES: Measure = Measure {
    title: "CPU cores",
    unit: Unit::Plain,
    quantity: PLAIN,
    of: |summary| Some(summary.cpu.cores),
};
pub const CPU_PER_GIB: Measure = Measure {
    title: "CPU per GiB",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| Some(summary.cpu.seconds_per_gib?.scaled(1e9)),
};
pub const CPU_PER_IO: Measure = Measure {
    title: "CPU per I/O",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| summary.cpu.ns_per_io,
};
/// A paced case counts from when each request was due, or falling behind would not show.
pub const P99: Measure = Measure {
    title: "p99 latency",
    unit: Unit::Nanoseconds,
    quantity: NANOSECONDS,
    of: |summary| Some(summary.latency_from_due_ns.or(summary.overall.latency_ns)?.p99_estimate),
};

impl Measure {
    pub fn axis(self) -> Axis {
        Axis::of(self.unit, self.title)
    }
}

/// The case's name, then those of its figures that it has.
pub fn tip(member: &Member, summary: &Summary, measures: &[Measure]) -> Vec<String> {
    let line = |measure: &Measure| {
        Some(format!(
            "{}: {}",
            measure.title,
            with_interval((measure.of)(summary)?, measure.quantity)
        ))
    };
    [member.name.clone()].into_iter().chain(measures.iter().filter_map(line)).collect()
}

pub fn intervals_note(cast: &Cast) -> &'static str {
    if cast.measured().iter().any(|(_, summary)| summary.trials > 1) {
        "Thin lines are 95% intervals; one with no end mark runs off the chart."
    } else {
        "A single trial gives no intervals."
    }
}

pub fn by_case(cast: &Cast) -> Option<Chart> {
    let measured = cast.measured();
    let panel = |measure: Measure| {
        let x = Axis::of(measure.unit, "");
        let values: Vec<_> =
            measured.iter().filter_map(|(_, summary)| (measure.of)(summary)).collect();
        // A bar's length means nothing on an axis with no zero.
        let mark = if x.is_log_for(&values) { Mark::Dots } else { Mark::Bars };
        let layer = |(&(member, summary), row): (&(&Member, &Summary), i32)| {
            let datum = (measure.of)(summary).map(|x| Datum {
                x,
                y: exactly(row.into()),
                start: 0.0,
                label: Some(measure.quantity.show(x.mean)),
                tip: tip(member, summary, &[SPEED, IOPS, CORES, CPU_PER_GIB, CPU_PER_IO]),
            });
            Layer::new(mark, member.look, datum)
        };
        let layers = measured.iter().zip(0..).map(layer).collect();
        Panel { title: measure.title.to_owned(), x, layers, ..Panel::default() }
    };
    let is_sampled =
        |(member, _): &(&Member, _)| member.case.map.as_ref().is_some_and(|map| !map.full);
    let seeks =
        if measured.iter().any(is_sampled) { " Seeks between samples count here." } else { "" };
    let note = format!("CPU is counted over the whole machine.{seeks} {}", intervals_note(cast));
    let rows = measured.iter().map(|(member, _)| member.name.clone()).collect();
    Chart { rows, ..Chart::new("Speed and CPU by case", note) }
        .with([SPEED, CPU_PER_GIB, CORES].map(panel))
}

pub fn against_cpu(cast: &Cast) -> Option<Chart> {
    let measured = cast.measured();
    let ranked = |measure: Measure| {
        let means = measured.iter().filter_map(|(_, summary)| Some((measure.of)(summary)?.mean));
        let ends = [means.clone().min_by(f64::total_cmp), means.max_by(f64::total_cmp)];
        move |summary: &Summary| {
            (measure.of)(summary).is_some_and(|own| ends.contains(&Some(own.mean)))
        }
    };
    let extremes = [SPEED, CORES, CPU_PER_GIB].map(ranked);
    let layer = |&(member, summary): &(&Member, &Summary)| {
        let is_named = measured.len() <= MOST_NAMED || extremes.iter().any(|holds| holds(summary));
        let datum = Datum {
            x: summary.overall.bytes_per_second,
            y: summary.cpu.cores,
            start: 0.0,
            label: is_named.then(|| member.name.clone()),
            tip: tip(member, summary, &[SPEED, CORES, CPU_PER_GIB]),
        };
        Layer::new(Mark::Dots, member.look, [datum])
    };
    let layers = measured.iter().map(layer).collect();
    let note = format!("Lower and further right is better. {}", intervals_note(cast));
    let key = cast::key(measured.iter().map(|(member, _)| *member));
    Chart { key, ..Chart::new("Speed against CPU", note) }.with([Panel {
        title: CORES.title.to_owned(),
        x: SPEED.axis(),
        y: CORES.axis(),
        layers,
    }])
}
