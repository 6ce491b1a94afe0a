//! The zone map, and access time against seek distance.

use super::series::{self, Series};
use crate::plan::format::{rate, seconds, size};
use crate::record::{BadRange, Map, Point};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Style, Unit};

/// A full sweep can hold far more samples than a plot has pixels.
const MAX_SAMPLES: usize = 800;

fn maps<'a>(all: &'a [Series]) -> Vec<(&'a Series<'a>, &'a Map)> {
    all.iter().filter_map(|series| Some((series, series.case.map.as_ref()?))).collect()
}

pub fn by_position(all: &[Series]) -> Option<Chart> {
    let maps = maps(all);
    let (mut datasets, mut outliers, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    for (series, map) in &maps {
        datasets.push(Dataset::new(
            Mark::FaintDots,
            series.style,
            samples(series, &map.points, ""),
        ));
        outliers.extend(samples(series, &map.outliers, "outlier: "));
        bad.extend(bad_ranges(series, map));
    }
    datasets.extend(maps.iter().flat_map(|(series, map)| fitted_zones(series, map)));
    let outliers = Dataset::new(Mark::Dots, Style::OUTLIER, outliers);
    let mut legend = series::legend(&maps);
    // Nothing else would say whether a lone map is of reads or of writes.
    if let [(only, _)] = maps[..] {
        legend.push((only.name.clone(), only.style));
    }
    if !outliers.data.is_empty() {
        legend.push(("outlier".to_owned(), Style::OUTLIER));
    }
    if !bad.is_empty() {
        legend.push(("bad range".to_owned(), Style::BAD_RANGE));
    }
    datasets.push(outliers);
    datasets.extend(bad);
    let note = "Faint dots are samples, and lines are the zones fitted to them.";
    let (x, y) = (Axis::linear(Unit::Bytes, "Position"), Axis::linear(Unit::BytesPerSecond, ""));
    Chart { legend, ..Chart::new("Speed by position", note) }
        .with_panels([Panel::new("Speed", x, y, datasets)])
}

fn samples(series: &Series, points: &[Point], lead: &str) -> Vec<DataPoint> {
    let point = |point: &Point| {
        let speed = point.bytes_per_second();
        let middle = point.offset_bytes as f64 + point.length_bytes as f64 / 2.0;
        let value = format!("{lead}{} at {}", rate(speed), size(point.offset_bytes));
        series.point(middle, speed, value)
    };
    thinned(points.iter().map(point))
}

/// Each bad range lies along the bottom of the plot, with a cross at either end.
fn bad_ranges(series: &Series, map: &Map) -> Vec<Dataset> {
    let dataset = |run: &[BadRange]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let ends = [first.offset_bytes, last.range().end];
        let value = match run.len() {
            1 => format!("bad: {} at byte {}", size(first.length_bytes), ends[0]),
            count => format!("{count} bad ranges from byte {} to {}", ends[0], ends[1]),
        };
        let end = |at: u64| series.point(at as f64, 0.0, value.clone());
        Dataset::new(Mark::LineAndDots, Style::BAD_RANGE, ends.map(end))
    };
    // Those too close to be drawn apart are drawn as one.
    let offsets = map.points.iter().map(|point| point.offset_bytes);
    let span_bytes = offsets.chain(map.bad.iter().map(|bad| bad.offset_bytes)).max().unwrap_or(0);
    let is_close = |a: &BadRange, b: &BadRange| {
        a.offset_bytes.abs_diff(b.offset_bytes) <= span_bytes / MAX_SAMPLES as u64
    };
    map.bad.chunk_by(is_close).map(dataset).collect()
}

/// Keeps the lowest and the highest of each run of neighbours, so that no slow spot is lost.
fn thinned(data: impl Iterator<Item = DataPoint>) -> Vec<DataPoint> {
    let data: Vec<_> = data.collect();
    if data.len() <= MAX_SAMPLES {
        return data;
    }
    let by_height = |a: &&DataPoint, b: &&DataPoint| a.y.mean.total_cmp(&b.y.mean);
    let runs = data.chunks(data.len().div_ceil(MAX_SAMPLES / 2));
    let ends = runs.flat_map(|run| [run.iter().min_by(by_height), run.iter().max_by(by_height)]);
    ends.flatten().cloned().collect()
}

/// The steps, with the case's shape in the middle of each.
fn fitted_zones(series: &Series, map: &Map) -> [Dataset; 2] {
    let (mut steps, mut middles) = (Vec::new(), Vec::new());
    for zone in &map.zones {
        let (start, end) = (zone.start_bytes as f64, zone.end_bytes as f64);
        let speed = zone.bytes_per_second;
        let span = [zone.start_bytes, zone.end_bytes].map(size);
        let value = format!("zone: {} from {} to {}", rate(speed), span[0], span[1]);
        steps.extend([start, end].map(|x| DataPoint::at(x, speed, Vec::new())));
        middles.push(series.point(start.midpoint(end), speed, value));
    }
    [Dataset::new(Mark::Line, series.style, steps), Dataset::new(Mark::Dots, series.style, middles)]
}

pub fn seeks(all: &[Series]) -> Option<Chart> {
    let mut maps = maps(all);
    maps.retain(|(_, map)| !map.seeks.is_empty());
    let datasets = maps.iter().map(|(series, map)| {
        let data = thinned(map.seeks.iter().map(|seek| {
            let value = format!("{} over {}", seconds(seek.seconds), size(seek.distance_bytes));
            series.point(seek.distance_bytes as f64, seek.seconds * 1e9, value)
        }));
        let mark = if data.len() > 100 { Mark::FaintDots } else { Mark::Dots };
        Dataset::new(mark, series.style, data)
    });
    let (x, y) = (Axis::linear(Unit::Bytes, "Distance"), Axis::linear(Unit::Nanoseconds, ""));
    let note = "The time to read one sector, so far from the one before.";
    Chart { legend: series::legend(&maps), ..Chart::new("Access time by seek distance", note) }
        .with_panels([Panel::new("Access time", x, y, datasets.collect())])
}
