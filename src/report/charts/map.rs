//! The zone map, and access time against seek distance.

use super::cast::{self, Cast, Member};
use crate::plan::format::{self, rate, size};
use crate::record::{BadRange, Map, Point};
use crate::report::chart::{Axis, Chart, Datum, Layer, Look, Mark, Panel, Unit};

/// A full sweep can hold far more samples than a plot has pixels.
const MOST_SPECKS: usize = 800;

fn mapped<'a>(cast: &'a Cast) -> impl Iterator<Item = (&'a Member<'a>, &'a Map)> {
    cast.members.iter().filter_map(|member| Some((member, member.case.map.as_ref()?)))
}

pub fn zones(cast: &Cast) -> Option<Chart> {
    let specks = |(member, map): (&Member, &Map)| {
        Layer::new(Mark::Specks, member.look, samples(member, &map.points, ""))
    };
    let mut layers: Vec<_> = mapped(cast).map(specks).collect();
    let outliers =
        mapped(cast).flat_map(|(member, map)| samples(member, &map.outliers, "outlier: "));
    let outliers = Layer::new(Mark::Dots, Look::OUTLIER, outliers);
    layers.extend(mapped(cast).flat_map(|(member, map)| fit(member, map)));
    let bad: Vec<_> = mapped(cast).flat_map(|(member, map)| faults(member, map)).collect();
    let mut key = cast::key(mapped(cast).map(|(member, _)| member));
    // Nothing else would say whether a lone map is of reads or of writes.
    if let [(only, _)] = mapped(cast).collect::<Vec<_>>()[..] {
        key.push((only.name.clone(), only.look));
    }
    key.extend((!outliers.data.is_empty()).then(|| ("outlier".to_owned(), Look::OUTLIER)));
    layers.push(outliers);
    key.extend((!bad.is_empty()).then(|| ("bad range".to_owned(), Look::FAULT)));
    layers.extend(bad);
    let note = "Faint dots are samples, and lines are the zones fitted to them.";
    let (x, y) = (Axis::linear(Unit::Bytes, "Position"), Axis::linear(Unit::BytesPerSecond, ""));
    Chart { key, ..Chart::new("Speed by position", note) }.with([Panel {
        title: "Speed".to_owned(),
        x,
        y,
        layers,
    }])
}

fn samples(member: &Member, points: &[Point], lead: &str) -> Vec<Datum> {
    let datum = |point: &Point| {
        let speed = point.bytes_per_second();
        let middle = point.offset_bytes as f64 + point.length_bytes as f64 / 2.0;
        let value = format!("{lead}{} at {}", rate(speed), size(point.offset_bytes));
        Datum::at(middle, speed, vec![member.name.clone(), value])
    };
    thinned(points.iter().map(datum))
}

/// Each bad range lies along the foot of the plot, with a cross at either end.
fn faults(member: &Member, map: &Map) -> Vec<Layer> {
    let layer = |run: &[BadRange]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let ends = [first.offset_bytes, last.range().end];
        let value = match run.len() {
            1 => format!("bad: {} at byte {}", size(first.length_bytes), ends[0]),
            count => format!("{count} bad ranges from byte {} to {}", ends[0], ends[1]),
        };
        let end = |at: u64| Datum::at(at as f64, 0.0, vec![member.name.clone(), value.clone()]);
        Layer::new(Mark::Trace, Look::FAULT, ends.map(end))
    };
    // Those too close to be drawn apart are drawn as one.
    let offsets = map.points.iter().map(|point| point.offset_bytes);
    let span_bytes = offsets.chain(map.bad.iter().map(|bad| bad.offset_bytes)).max().unwrap_or(0);
    let is_close = |a: &BadRange, b: &BadRange| {
        a.offset_bytes.abs_diff(b.offset_bytes) <= span_bytes / MOST_SPECKS as u64
    };
    map.bad.chunk_by(is_close).map(layer).collect()
}

/// Keeps the lowest and the highest of each run of neighbours, so that no slow spot is lost.
fn thinned(data: impl Iterator<Item = Datum>) -> Vec<Datum> {
    let data: Vec<_> = data.collect();
    if data.len() <= MOST_SPECKS {
        return data;
    }
    let by_height = |a: &&Datum, b: &&Datum| a.y.mean.total_cmp(&b.y.mean);
    let runs = data.chunks(data.len().div_ceil(MOST_SPECKS / 2));
    let ends = runs.flat_map(|run| [run.iter().min_by(by_height), run.iter().max_by(by_height)]);
    ends.flatten().cloned().collect()
}

/// The steps, with the case's shape in the middle of each.
fn fit(member: &Member, map: &Map) -> [Layer; 2] {
    let (mut steps, mut middles) = (Vec::new(), Vec::new());
    for zone in &map.zones {
        let (start, end) = (zone.start_bytes as f64, zone.end_bytes as f64);
        let (speed, span) = (zone.bytes_per_second, [zone.start_bytes, zone.end_bytes].map(size));
        let value = format!("zone: {} from {} to {}", rate(speed), span[0], span[1]);
        steps.extend([start, end].map(|x| Datum::at(x, speed, Vec::new())));
        middles.push(Datum::at(start.midpoint(end), speed, vec![member.name.clone(), value]));
    }
    [Layer::new(Mark::Line, member.look, steps), Layer::new(Mark::Dots, member.look, middles)]
}

pub fn seeks(cast: &Cast) -> Option<Chart> {
    let seeking = || mapped(cast).filter(|(_, map)| !map.seeks.is_empty());
    let layers = seeking().map(|(member, map)| {
        let data = thinned(map.seeks.iter().map(|seek| {
            let value =
                format!("{} over {}", format::seconds(seek.seconds), size(seek.distance_bytes));
            Datum::at(
                seek.distance_bytes as f64,
                seek.seconds * 1e9,
                vec![member.name.clone(), value],
            )
        }));
        Layer::new(if data.len() > 100 { Mark::Specks } else { Mark::Dots }, member.look, data)
    });
    let (x, y) = (Axis::linear(Unit::Bytes, "Distance"), Axis::linear(Unit::Nanoseconds, ""));
    let note = "The time to read one sector, so far from the one before.";
    let key = cast::key(seeking().map(|(member, _)| member));
    Chart { key, ..Chart::new("Access time by seek distance", note) }.with([Panel {
        title: "Access time".to_owned(),
        x,
        y,
        layers: layers.collect(),
    }])
}
