//! The zone map, in words and as a chart of characters.

use std::ops::Range;

use crate::plan::Op;
use crate::plan::format::{plural, rate, seconds, size};
use crate::record::{BadRange, Map, Point, Record, Workload};
use crate::report::describe;
use crate::report::document::{Block, Document, Tone};
use crate::report::lists::joined;
use crate::report::table::Row;

/// With its axis, the chart fits 80 columns.
const CHART_COLUMNS: u64 = 64;
const CHART_ROWS: usize = 8;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The record has them all.
const MAX_LISTED: usize = 20;

pub fn add(document: &mut Document, record: &Record) {
    let cases = record.cases.iter();
    let maps: Vec<_> = cases
        .filter_map(|case| Some((case, case.workloads.first()?, case.map.as_ref()?)))
        .collect();
    // One scale for all, so that the charts can be compared by eye.
    let zones = maps.iter().flat_map(|(.., map)| &map.zones);
    let top_rate = zones.map(|zone| zone.bytes_per_second).fold(0.0, f64::max);
    for &(case, workload, map) in &maps {
        if map.points.is_empty() && map.bad.is_empty() {
            continue;
        }
        document.heading(format!("{}: {}", case.label, coverage(workload, map)));
        document.lines(Tone::Quiet, [describe::workload(workload)]);
        if !map.zones.is_empty() {
            document.blocks.push(Block::Preformatted(chart(workload, map, top_rate)));
            document.blocks.push(Block::Preformatted(zone_lines(map)));
        }
        outliers(document, map);
        bad_ranges(document, workload, map);
        access_time(document, map);
    }
    let is_sampled = maps.iter().any(|(case, _, map)| !map.full && case.summary.is_some());
    let caveat =
        "The rates below are those of the zones. The latencies and cores include the seeks.";
    let commands =
        maps.iter().filter_map(|(_, workload, map)| Some((workload, map.carry_on.clone()?)));
    let (workloads, commands): (Vec<&&Workload>, Vec<_>) = commands.unzip();
    if !commands.is_empty() {
        let writes = workloads.iter().any(|workload| workload.op == Op::Write);
        let consent = if writes { ", with your consent to overwrite added" } else { "" };
        document.heading(format!("To carry on{consent}"));
        document.blocks.push(Block::Preformatted(commands));
    }
    document.lines(Tone::Quiet, is_sampled.then(|| caveat.to_owned()));
}

fn coverage(workload: &Workload, map: &Map) -> String {
    let zones = plural(map.zones.len() as u64, "zone");
    let timed = map.points.iter().map(|point| point.length_bytes).fold(0, u64::saturating_add);
    if map.points.is_empty() && map.capacity.is_some() {
        return "the check of capacity".to_owned();
    }
    let basis = match map.stopped_at_bytes {
        Some(end) => format!("every block up to LBA {}", lba(end, map)),
        None if map.full => "every block".to_owned(),
        None => {
            let samples = plural(map.points.len() as u64, "sample");
            format!("{samples}, {} of {}", size(timed), size(workload.size_bytes))
        }
    };
    format!("{zones}, from {basis}")
}

fn lba(offset_bytes: u64, map: &Map) -> u64 {
    offset_bytes / map.sector_bytes.max(1)
}

fn zone_lines(map: &Map) -> Vec<String> {
    let ends: Vec<_> = map.zones.iter().map(|zone| lba(zone.end_bytes, map).to_string()).collect();
    let width = ends.iter().map(String::len).max().unwrap_or(0);
    let lines = map.zones.iter().zip(&ends).map(|(zone, end)| {
        let lead = format!("up to LBA {end}:");
        format!("  {lead:0$} {1}", width + "up to LBA :".len(), rate(zone.bytes_per_second))
    });
    lines.collect()
}

/// Each column is as high as the zone at its middle, and marks below it show what else is there.
fn chart(workload: &Workload, map: &Map, top_rate: f64) -> Vec<String> {
    let edge = |column: u64| {
        let into = u128::from(workload.size_bytes) * u128::from(column) / u128::from(CHART_COLUMNS);
        workload.offset_bytes.saturating_add(into as u64)
    };
    let columns = || (0..CHART_COLUMNS).map(|column| edge(column)..edge(column + 1));
    let eighths = |column: Range<u64>| {
        let middle = column.start.midpoint(column.end);
        let zone = map.zones.iter().find(|z| (z.start_bytes..z.end_bytes).contains(&middle));
        let is_bad = map.bad.iter().any(|bad| bad.range().contains(&middle));
        let Some(zone) = zone else { return 0 };
        let height = zone.bytes_per_second / top_rate * (8 * CHART_ROWS) as f64;
        if is_bad { 0 } else { (height.round() as usize).max(1) }
    };
    let heights: Vec<_> = columns().map(eighths).collect();
    let row = |row: usize| {
        let is_labelled = (row + 1).is_multiple_of(CHART_ROWS / 2);
        let label = is_labelled.then(|| rate(top_rate * (row + 1) as f64 / CHART_ROWS as f64));
        let bars = heights.iter().map(|height| EIGHTHS[height.saturating_sub(8 * row).min(8)]);
        let axis = if is_labelled { '┤' } else { '│' };
        format!("{:>11} {axis}{}", label.unwrap_or_default(), String::from_iter(bars).trim_end())
    };
    let mark = |column: Range<u64>| {
        let touches = |range: Range<u64>| range.start < column.end && column.start < range.end;
        if map.bad.iter().map(BadRange::range).any(touches) {
            'x'
        } else if map.outliers.iter().map(Point::range).any(touches) {
            '!'
        } else {
            '─'
        }
    };
    let first = format!("LBA {}", lba(edge(0), map));
    let last = lba(edge(CHART_COLUMNS), map);
    let foot = [
        format!("{:>11} └{}", 0, String::from_iter(columns().map(mark))),
        format!("{:13}{first}{last:>1$}", "", CHART_COLUMNS as usize - first.len()),
    ];
    (0..CHART_ROWS).rev().map(row).chain(foot).collect()
}

fn outliers(document: &mut Document, map: &Map) {
    let row = |point: &Point| {
        let timings = plural(map.timings_of(point) as u64, "timing");
        let text = format!("{} at best, in {timings}", rate(point.bytes_per_second()));
        range_row("! outlier", point.range(), map, text)
    };
    list(document, map.outliers.iter().map(row).collect());
}

fn bad_ranges(document: &mut Document, workload: &Workload, map: &Map) {
    let row = |bad: &BadRange| {
        let what = match bad.kind.as_str() {
            "io" if workload.op == Op::Write => "unwritable",
            "io" => "unreadable",
            "misplaced" => "holds the data of another place",
            "stale" => "does not hold what was last written",
            "intermittent" => "failed, and then worked",
            other => other,
        };
        let sampled = if bad.sampled { "; not every sector was tried" } else { "" };
        range_row("x bad", bad.range(), map, format!("{what}{sampled}"))
    };
    list(document, map.bad.iter().map(row).collect());
}

fn range_row(mark: &str, range: Range<u64>, map: &Map, text: String) -> Row {
    Row::new("", mark)
        .number("from LBA", lba(range.start, map).to_string())
        .number("sectors", lba(range.end - range.start, map).to_string())
        .text("", text)
}

fn list(document: &mut Document, mut rows: Vec<Row>) {
    let more = rows.split_off(rows.len().min(MAX_LISTED)).len();
    document.table(rows);
    document.lines(Tone::Quiet, (more > 0).then(|| format!("And {more} more; --json has all.")));
}

fn access_time(document: &mut Document, map: &Map) {
    // No-break spaces keep each time on one line with its distance.
    let seeks = map.seeks.iter().map(|seek| {
        let pair = format!("{} over {}", seconds(seek.seconds), size(seek.distance_bytes));
        pair.replace(' ', "\u{a0}")
    });
    let burst = map.burst.filter(|burst| burst.seconds > 0.0).map(|burst| {
        let block = size(burst.length_bytes);
        format!("{}, reading one block of {block} again", rate(burst.bytes_per_second()))
    });
    document.facts([("Access time", Some(joined(seeks, ", "))), ("Burst rate", burst)]);
}
