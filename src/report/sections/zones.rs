//! The zone map: the zones, the slow and bad places, and the access time.

use std::ops::Range;

use crate::plan::Op;
use crate::plan::format::{plural, rate, seconds, size};
use crate::record::{Analysed, BadRange, FittedMap, Map, Point, Workload};
use crate::report::describe;
use crate::report::document::{Block, Document, Tone};
use crate::report::lists::joined;
use crate::report::table::{Row, bar};

/// A list stops at this length. The record has the rest.
const MAX_LISTED: usize = 20;

pub fn add(document: &mut Document, record: &Analysed) {
    let cases = record.cases.iter();
    let maps: Vec<_> = cases
        .filter_map(|case| Some((case, case.workloads.first()?, case.map.as_ref()?)))
        .collect();
    // All bars share one scale, so that the maps can be compared by eye.
    let zones = maps.iter().flat_map(|(.., map)| &map.zones);
    let top_rate = zones.map(|zone| zone.bytes_per_second).fold(0.0, f64::max);
    for &(case, workload, map) in &maps {
        if map.points.is_empty() && map.bad.is_empty() {
            continue;
        }
        document.heading(&case.label);
        document.lines(Tone::Quiet, [describe::workload(workload)]);
        document.table(map.zones.iter().map(|zone| {
            Row::new("zone", &format!("up to LBA {}:", lba(zone.end_bytes, map)))
                .number("rate", rate(zone.bytes_per_second))
                .text("", bar(zone.bytes_per_second / top_rate))
        }));
        outliers(document, map);
        bad_ranges(document, workload, map);
        access_time(document, map);
    }
    let commands =
        maps.iter().filter_map(|(_, workload, map)| Some((workload, map.carry_on.clone()?)));
    let (workloads, commands): (Vec<&&Workload>, Vec<_>) = commands.unzip();
    if !commands.is_empty() {
        let writes = workloads.iter().any(|workload| workload.op == Op::Write);
        let consent = if writes { ", with your consent to overwrite added" } else { "" };
        document.heading(format!("To carry on{consent}"));
        document.blocks.push(Block::Preformatted(commands));
    }
}

fn lba(offset_bytes: u64, map: &Map) -> u64 {
    offset_bytes / map.sector_bytes.max(1)
}

fn outliers(document: &mut Document, map: &FittedMap) {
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
            "corrupt" => "came back changed",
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
