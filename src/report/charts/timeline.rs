//! The rate over time, with each case's trials laid end to end.

use super::series::{self, FEW_CASES, Measured, Series};
use crate::analysis::{self, Segment};
use crate::plan::format;
use crate::record::{Counted, Role, Trial, total};
use crate::report::drawing::{Axis, Chart, Dataset, Mark, Panel, Unit};

pub fn chart(measured: &[Measured]) -> Option<Chart> {
    // The kernel's count for each of a program's trials is of no use where its sum was not borne out.
    let is_charted = |(series, summary): &&Measured| {
        let charged_bytes = total(series.case.measured().iter().map(|trial| trial.bytes));
        !series.record.load().is_program()
            || (summary.overall.counted == Counted::Bytes
                && charged_bytes / 2 <= summary.overall.bytes)
    };
    let timelines = measured.iter().filter(is_charted).map(|&(series, _)| {
        let trials = series.case.trials.iter();
        let timed = trials.filter(|trial| matches!(trial.role, Role::Warmup | Role::Measure));
        (series, timed.flat_map(segments_of).collect::<Vec<_>>())
    });
    let timelines: Vec<_> = timelines.filter(|(_, segments)| segments.len() > 1).collect();
    let note = "Each case's trials end to end, any warm-up first, without closing flushes.";
    let mut chart = Chart::new("Rate over time", note);
    let panel = |title, x_title, datasets| {
        let x = Axis::linear(Unit::Nanoseconds, x_title);
        Panel::new(title, x, Axis::linear(Unit::BytesPerSecond, ""), datasets)
    };
    let speeds: Vec<_> = measured.iter().map(|(_, own)| own.overall.bytes_per_second).collect();
    let share_a_scale = !Axis::default().is_log_for(&speeds);
    if timelines.len() <= FEW_CASES && share_a_scale && series::colours_differ(&timelines) {
        let lines = timelines.iter().flat_map(|(series, segments)| line(series, segments, 200));
        chart.legend = series::legend(&timelines);
        return chart.with_panels([panel("Speed", "Time", lines.collect())]);
    }
    chart.notes[0] += " Each has its own scale.";
    chart.with_panels(timelines.iter().map(|(series, segments)| {
        let [line, _] = line(series, segments, 50);
        panel(&series.name, "", vec![line])
    }))
}

/// A watched program has no counts over time, so each of its trials is one segment.
fn segments_of(trial: &Trial) -> Vec<Segment> {
    let segments = analysis::segments(trial);
    let whole = Segment { seconds: trial.wall_seconds, bytes: trial.bytes as f64 };
    if segments.is_empty() { vec![whole] } else { segments }
}

/// The line, and the case's shape here and there along it.
fn line(series: &Series, segments: &[Segment], most_points: usize) -> [Dataset; 2] {
    let mut elapsed = 0.0;
    let point = |chunk: &[Segment]| {
        let seconds: f64 = chunk.iter().map(|segment| segment.seconds).sum();
        let rate = chunk.iter().map(|segment| segment.bytes).sum::<f64>() / seconds;
        let middle = elapsed + seconds / 2.0;
        elapsed += seconds;
        let value = format!("{} at {}", format::rate(rate), format::seconds(middle));
        series.point(middle * 1e9, rate, value)
    };
    let data: Vec<_> = segments.chunks(segments.len().div_ceil(most_points)).map(point).collect();
    let marked = data.iter().step_by(data.len().div_ceil(8)).cloned().collect::<Vec<_>>();
    [Dataset::new(Mark::Line, series.style, data), Dataset::new(Mark::Dots, series.style, marked)]
}
