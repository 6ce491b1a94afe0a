//! The zone map, and access time against seek distance.

use super::series::{self, Series, SeriesList};
use crate::plan::format::{self, rate, size};
use crate::record::{BadRange, Map, Point};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Style, Unit};

/// A full sweep can hold far more samples than a plot has pixels.
const MOST_SAMPLES: usize = 800;

fn mapped<'a>(list: &'a SeriesList) -> impl Iterator<Item = (&'a Series<'a>, &'a Map)> {
    list.all.iter().filter_map(|series| Some((series, series.case.map.as_ref()?)))
}

pub fn zones(list: &SeriesList) -> Option<Chart> {
    let faint_dots = |(series, map): (&Series, &Map)| {
        Dataset::new(Mark::FaintDots, series.style, samples(series, &map.points, ""))
    };
    let mut datasets: Vec<_> = mapped(list).map(faint_dots).collect();
    let outliers =
        mapped(list).flat_map(|(series, map)| samples(series, &map.outliers, "outlier: "));
    let outliers = Dataset::new(Mark::Dots, Style::OUTLIER, outliers);
    datasets.extend(mapped(list).flat_map(|(series, map)| fit(series, map)));
    let bad: Vec<_> = mapped(list).flat_map(|(series, map)| bad_ranges(series, map)).collect();
    let mut legend = series::legend(mapped(list).map(|(series, _)| series));
    // Nothing else would say whether a lone map is of reads or of writes.
    if let [(only, _)] = mapped(list).collect::<Vec<_>>()[..] {
        legend.push((only.name.clone(), only.style));
    }
    legend.extend((!outliers.data.is_empty()).then(|| ("outlier".to_owned(), Style::OUTLIER)));
    datasets.push(outliers);
    legend.extend((!bad.is_empty()).then(|| ("bad range".to_owned(), Style::BAD_RANGE)));
    datasets.extend(bad);
    let note = "Faint dots are samples, and lines are the zones fitted to them.";
    let (x, y) = (Axis::linear(Unit::Bytes, "Position"), Axis::linear(Unit::BytesPerSecond, ""));
    Chart { legend, ..Chart::new("Speed by position", note) }.with([Panel {
        title: "Speed".to_owned(),
        x,
        y,
        datasets,
    }])
}

fn samples(series: &Series, points: &[Point], lead: &str) -> Vec<DataPoint> {
    let datum = |point: &Point| {
        let speed = point.bytes_per_second();
        let middle = point.offset_bytes as f64 + point.length_bytes as f64 / 2.0;
        let value = format!("{lead}{} at {}", rate(speed), size(point.offset_bytes));
        DataPoint::at(middle, speed, vec![series.name.clone(), value])
    };
    thinned(points.iter().map(datum))
}

/// Each bad range lies along the foot of the plot, with a cross at either end.
fn bad_ranges(series: &Series, map: &Map) -> Vec<Dataset> {
    let dataset = |run: &[BadRange]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let ends = [first.offset_bytes, last.range().end];
        let value = match run.len() {
            1 => format!("bad: {} at byte {}", size(first.length_bytes), ends[0]),
            count => format!("{count} bad ranges from byte {} to {}", ends[0], ends[1]),
        };
        let end = |at: u64| DataPoint::at(at as f64, 0.0, vec![series.name.clone(), value.clone()]);
        Dataset::new(Mark::LineAndDots, Style::BAD_RANGE, ends.map(end))
    };
    // Those too close to be drawn apart are drawn as one.
    let offsets = map.points.iter().map(|point| point.offset_bytes);
    let span_bytes = offsets.chain(map.bad.iter().map(|bad| bad.offset_bytes)).max().unwrap_or(0);
    let is_close = |a: &BadRange, b: &BadRange| {
        a.offset_bytes.abs_diff(b.offset_bytes) <= span_bytes / MOST_SAMPLES as u64
    };
    map.bad.chunk_by(is_close).map(dataset).collect()
}

/// Keeps the lowest and the highest of each run of neighbours, so that no slow spot is lost.
fn thinned(data: impl Iterator<Item = DataPoint>) -> Vec<DataPoint> {
    let data: Vec<_> = data.collect();
    if data.len() <= MOST_SAMPLES {
        return data;
    }
    let by_height = |a: &&DataPoint, b: &&DataPoint| a.y.mean.total_cmp(&b.y.mean);
    let runs = data.chunks(data.len().div_ceil(MOST_SAMPLES / 2));
    let ends = runs.flat_map(|run| [run.iter().min_by(by_height), run.iter().max_by(by_height)]);
    ends.flatten().cloned().collect()
}

/// The steps, with the case's shape in the middle of each.
fn fit(series: &Series, map: &Map) -> [Dataset; 2] {
    let (mut steps, mut middles) = (Vec::new(), Vec::new());
    for zone in &map.zones {
        let (start, end) = (zone.start_bytes as f64, zone.end_bytes as f64);
        let (speed, span) = (zone.bytes_per_second, [zone.start_bytes, zone.end_bytes].map(size));
        let value = format!("zone: {} from {} to {}", rate(speed), span[0], span[1]);
        steps.extend([start, end].map(|x| DataPoint::at(x, speed, Vec::new())));
        middles.push(DataPoint::at(start.midpoint(end), speed, vec![series.name.clone(), value]));
    }
    [Dataset::new(Mark::Line, series.style, steps), Dataset::new(Mark::Dots, series.style, middles)]
}

pub fn seeks(list: &SeriesList) -> Option<Chart> {
    let seeking = || mapped(list).filter(|(_, map)| !map.seeks.is_empty());
    let datasets = seeking().map(|(series, map)| {
        let data = thinned(map.seeks.iter().map(|seek| {
            let value =
                format!("{} over {}", format::seconds(seek.seconds), size(seek.distance_bytes));
            DataPoint::at(
                seek.distance_bytes as f64,
                seek.seconds * 1e9,
                vec![series.name.clone(), value],
            )
        }));
        Dataset::new(
            if data.len() > 100 { Mark::FaintDots } else { Mark::Dots },
            series.style,
            data,
        )
    });
    let (x, y) = (Axis::linear(Unit::Bytes, "Distance"), Axis::linear(Unit::Nanoseconds, ""));
    let note = "The time to read one sector, so far from the one before.";
    let legend = series::legend(seeking().map(|(series, _)| series));
    Chart { legend, ..Chart::new("Access time by seek distance", note) }.with([Panel {
        title: "Access time".to_owned(),
        x,
        y,
        datasets: datasets.collect(),
    }])
}
