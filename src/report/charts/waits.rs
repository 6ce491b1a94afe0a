//! The latency of the call that waits most, over time, above each owner's writes.

use itertools::Itertools;

use crate::analysis::why::calls::trace_of;
use crate::analysis::why::waits::held_up_call;
use crate::plan::format::{BYTES_PER_SECOND, NANOSECONDS, SECONDS};
use crate::record::{AnalysedCase, Moment};
use crate::report::drawing::{Axis, Chart, Kind, Mark, Panel, Point, Series, Spacing};

const MAX_WRITERS: usize = 4;
/// A shorter period, such as the last of a trial, has too few calls and writes to draw.
const SHORTEST_SECONDS: f64 = 0.1;

pub fn chart(case: &AnalysedCase, suffix: &str) -> Option<Chart> {
    let (call, trace) = (&held_up_call(case)?.name, trace_of(case)?);
    let timed = trace.moments.iter().scan(0.0, |end_seconds, moment| {
        *end_seconds += moment.seconds;
        Some((*end_seconds, moment))
    });
    let timed = timed.filter(|(_, moment)| moment.seconds >= SHORTEST_SECONDS).collect_vec();
    let line = |name: String, style, value: &dyn Fn(&Moment) -> Option<f64>| {
        let point = |(seconds, moment): &(f64, &Moment)| {
            Some(Point::at(*seconds, value(moment)?, name.clone()))
        };
        Series::new(&name, style, Mark::Line, timed.iter().filter_map(point))
    };
    let latencies = ["median", "slowest"].into_iter().enumerate().map(|(at, word)| {
        line(format!("{word} {call}"), at, &|one| Some(one.median_and_max_ns.get(call)?[at] as f64))
    });
    let writers = trace.moments.iter().flat_map(|moment| &moment.writers);
    let totals = writers.map(|one| (&one.name, one.bytes as f64)).into_grouping_map().sum();
    let largest = totals.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
    let writes = largest.take(MAX_WRITERS).zip(2..).map(|((name, _), style)| {
        line(name.as_ref().unwrap_or(&case.label).clone(), style, &|moment| {
            let writer = moment.writers.iter().find(|one| one.name == *name);
            Some(writer.map_or(0.0, |one| one.bytes as f64 / moment.seconds))
        })
    });
    let panels = [
        Panel::new(Axis::new("latency", NANOSECONDS, Spacing::Automatic), latencies),
        Panel::new(Axis::new("written", BYTES_PER_SECOND, Spacing::Linear), writes),
    ];
    let title = format!("{call} and writes over time: {}{suffix}", case.label);
    let note = "The writes are those that reached the disks that it uses, by who caused them.";
    let x = Axis::new("time", SECONDS, Spacing::Linear);
    Chart::new(title, note, Kind::Lines(x), panels).filter(|_| timed.len() > 1)
}
