//! Charts with a bar for each case.

use itertools::Itertools;

use super::{INTERVALS, Measured, axis, panel_metrics};
use crate::record::{Estimate, LoadKind, Metric, Summary};
use crate::report::drawing::{Axis, Chart, Kind, Mark, Panel, Point, Series, Spacing};

pub fn by_case(load: LoadKind, cases: &[Measured]) -> Option<Chart> {
    let metrics = panel_metrics(load.judged_metrics(), cases).into_iter().enumerate();
    let panels = metrics.map(|(style, metric)| {
        panel(axis(metric, load, Spacing::Linear), style, cases, |summary| metric.of(summary))
    });
    chart("Speed and CPU by case", INTERVALS, cases, panels)
}

/// Each named stream gets a panel, in its own unit.
pub fn by_stream(cases: &[Measured]) -> Option<Chart> {
    let with_streams = cases.iter().map(|one| &one.summary.jobs).filter(|jobs| jobs.len() > 1);
    let streams = with_streams.flatten().unique_by(|job| &job.name);
    let panels = streams.enumerate().map(|(style, stream)| {
        let metric = if stream.commit.is_some() { Metric::Commits } else { Metric::BytesPerSecond };
        let mut y = axis(metric, LoadKind::Block, Spacing::Linear);
        y.title = format!("{}: {}", stream.name, y.title);
        panel(y, style, cases, |summary| {
            metric.of(&summary.jobs.iter().find(|job| job.name == stream.name)?.as_case())
        })
    });
    let note = "The streams ran at the same time. Thin lines are 95% intervals.";
    chart("Each stream by case", note, cases, panels)
}

fn panel(
    y: Axis,
    style: usize,
    cases: &[Measured],
    value_of: impl Fn(&Summary) -> Option<Estimate>,
) -> Panel {
    let points = cases.iter().zip(0..).filter_map(|(one, row)| {
        Some(Point { x: f64::from(row), y: value_of(&one.summary)?, name: one.name() })
    });
    Panel::new(y, [Series::new("", style, Mark::Bars, points)])
}

/// A single case has nothing to be compared with, so it gets no chart.
fn chart(
    title: &str,
    note: &str,
    cases: &[Measured],
    panels: impl Iterator<Item = Panel>,
) -> Option<Chart> {
    let rows = Kind::Bars(cases.iter().map(Measured::name).collect());
    Chart::new(title, note, rows, panels).filter(|_| cases.len() > 1)
}
