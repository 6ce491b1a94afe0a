//! The rate over time, with each case's trials laid end to end.

use super::series::{self, FEW_CASES, Series, SeriesList};
use crate::analysis::{self, Segment};
use crate::plan::format;
use crate::record::{Role, Trial};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Unit};

pub fn rates(list: &SeriesList) -> Option<Chart> {
    let timelines = list.measured().into_iter().map(|(series, _)| {
        let trials = series.case.trials.iter();
        let timed = trials.filter(|trial| matches!(trial.role, Role::Warmup | Role::Measure));
        (series, timed.flat_map(segments_of).collect::<Vec<_>>())
    });
    let timelines: Vec<_> = timelines.filter(|(_, segments)| segments.len() > 1).collect();
    let all = || timelines.iter().map(|(series, _)| *series);
    let note = "Each case's trials end to end, any warm-up first, without closing flushes.";
    let speeds: Vec<_> =
        list.measured().iter().map(|(_, own)| own.overall.bytes_per_second).collect();
    let are_alike = !Axis::default().is_log_for(&speeds);
    let axes =
        |time| (Axis::linear(Unit::Nanoseconds, time), Axis::linear(Unit::BytesPerSecond, ""));
    if timelines.len() <= FEW_CASES && are_alike && series::colours_differ(all()) {
        let datasets =
            timelines.iter().flat_map(|(series, segments)| line(series, segments, 200)).collect();
        let (x, y) = axes("Time");
        let chart = Chart { legend: series::legend(all()), ..Chart::new("Rate over time", note) };
        return chart.with([Panel { title: "Speed".to_owned(), x, y, datasets }]);
    }
    let panel = |(series, segments): &(&Series, Vec<Segment>)| {
        let [line, _] = line(series, segments, 50);
        let (x, y) = axes("");
        Panel { title: series.name.clone(), x, y, datasets: vec![line] }
    };
    Chart::new("Rate over time", format!("{note} Each has its own scale."))
        .with(timelines.iter().map(panel))
}

/// A watched program has no series, so each of its trials is one stretch.
fn segments_of(trial: &Trial) -> Vec<Segment> {
    let whole = || vec![Segment { seconds: trial.wall_seconds, bytes: trial.bytes as f64 }];
    Some(analysis::segments(trial)).filter(|parts| !parts.is_empty()).unwrap_or_else(whole)
}

/// The line, and the case's shape here and there along it.
fn line(series: &Series, segments: &[Segment], most_points: usize) -> [Dataset; 2] {
    let mut elapsed = 0.0;
    let datum = |chunk: &[Segment]| {
        let seconds: f64 = chunk.iter().map(|segment| segment.seconds).sum();
        let rate = chunk.iter().map(|segment| segment.bytes).sum::<f64>() / seconds;
        let middle = elapsed + seconds / 2.0;
        elapsed += seconds;
        let value = format!("{} at {}", format::rate(rate), format::seconds(middle));
        DataPoint::at(middle * 1e9, rate, vec![series.name.clone(), value])
    };
    let data: Vec<_> = segments.chunks(segments.len().div_ceil(most_points)).map(datum).collect();
    let marked = data.iter().step_by(data.len().div_ceil(8)).cloned().collect::<Vec<_>>();
    [Dataset::new(Mark::Line, series.style, data), Dataset::new(Mark::Dots, series.style, marked)]
}
