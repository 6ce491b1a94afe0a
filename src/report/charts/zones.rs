//! The zone map: speed against position.

use itertools::Itertools;

use super::{axis, with_suffixes};
use crate::plan::format::{BYTES, size};
use crate::record::{self, Analysed, LoadKind, Metric};
use crate::report::drawing::{Axis, Chart, Kind, Mark, Panel, Point, Series, Spacing};

/// A full scan can hold far more samples than a plot has pixels.
const MAX_SAMPLES: usize = 800;
const OUTLIER_STYLE: usize = 6;
const BAD_STYLE: usize = 5;

pub fn chart(records: &[Analysed]) -> Option<Chart> {
    let maps = with_suffixes(records).flat_map(|(record, suffix)| {
        let cases = record.cases.iter();
        cases.filter_map(move |case| Some((format!("{}{suffix}", case.label), case.map.as_ref()?)))
    });
    let series = maps.enumerate().flat_map(|(style, (name, map))| {
        let steps = map.zones.iter().flat_map(|zone| {
            let ends = [zone.start_bytes, zone.end_bytes];
            ends.map(|end| Point::at(end as f64, zone.bytes_per_second, String::new()))
        });
        let bad = map.bad.iter().flat_map(|bad| {
            let name = format!("{} at byte {}", size(bad.length_bytes), bad.offset_bytes);
            [bad.offset_bytes, bad.range().end].map(|end| Point::at(end as f64, 0.0, name.clone()))
        });
        [
            Series::new("", style, Mark::FaintDots, samples(&map.points)),
            Series::new(name, style, Mark::Line, steps),
            Series::new("outlier", OUTLIER_STYLE, Mark::Dots, samples(&map.outliers)),
            Series::new("bad range", BAD_STYLE, Mark::Dots, bad),
        ]
    });
    let note = "Faint dots are samples, and lines are the zones fitted to them.";
    let x = Axis::new("position", BYTES, Spacing::Linear);
    let y = axis(Metric::BytesPerSecond, LoadKind::Block, Spacing::Linear);
    Chart::new("Speed by position", note, Kind::Lines(x), [Panel::new(y, series)])
}

/// Keeps the slowest and the fastest of each run of neighbours, so that no slow spot is lost.
fn samples(points: &[record::Point]) -> impl Iterator<Item = Point> {
    let runs = points.chunks(points.len().div_ceil(MAX_SAMPLES / 2).max(1));
    let kept = runs.flat_map(|run| {
        let extremes = run.iter().minmax_by_key(|point| point.bytes_per_second()).into_option();
        extremes.into_iter().flat_map(<[_; 2]>::from).dedup_by(|a, b| std::ptr::eq(*a, *b))
    });
    kept.map(|point| {
        let name = format!("at {}", size(point.offset_bytes));
        Point::at(point.offset_bytes as f64, point.bytes_per_second(), name)
    })
}
