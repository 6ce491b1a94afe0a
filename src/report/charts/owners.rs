//! The chart of what the machine's worst owners did over time.

use crate::analysis::owners::over_time::{self, History, Rates};
use crate::plan::format::{BYTES_PER_SECOND, PLAIN};
use crate::record::{Analysed, DeviceIo};
use crate::report::drawing::{Axis, Chart, Colour, Kind, Mark, Panel, Point, Series, Spacing};
use crate::report::sections::owners::{full_name, traced_machine};

/// More lines than these, and that of the rest, cannot be followed.
const MAX_OWNERS: usize = 5;
/// The last colour is grey.
const STYLE_OF_THE_REST: usize = Colour::SERIES.len() - 1;
/// The reads get a panel once they are this share of the bytes.
const NOTABLE_READ_SHARE: f64 = 0.1;

pub fn chart(record: &Analysed, suffix: &str) -> Option<Chart> {
    let (case, summary) = traced_machine(record)?;
    let histories = over_time::of(case, &summary.owners, MAX_OWNERS);
    let (unit, unit_seconds) = match summary.wall_seconds {
        ..600.0 => ("seconds", 1.0),
        ..14_400.0 => ("minutes", 60.0),
        _ => ("hours", 3600.0),
    };
    let panel = |title, quantity, rate: fn(&Rates) -> f64| {
        let line = |(place, History { owner, intervals }): (usize, &History)| {
            let (name, style) = match owner {
                Some(owner) => (full_name(owner), place),
                None => ("all the rest".to_owned(), STYLE_OF_THE_REST),
            };
            let point =
                |one: &Rates| Point::at(one.end_seconds / unit_seconds, rate(one), String::new());
            let mark = if intervals.len() > 1 { Mark::Line } else { Mark::Dots };
            Series::new(name, style, mark, intervals.iter().map(point))
        };
        Panel::new(
            Axis::new(title, quantity, Spacing::Linear),
            histories.iter().enumerate().map(line),
        )
    };
    let all = DeviceIo::sum(summary.owners.iter().map(|owner| owner.io));
    let has_reads = all.device_read_bytes as f64 > NOTABLE_READ_SHARE * all.bytes() as f64;
    let panels = [
        Some(panel("written", BYTES_PER_SECOND, |one| one.written_bytes_per_second)),
        has_reads.then(|| panel("read", BYTES_PER_SECOND, |one| one.read_bytes_per_second)),
        Some(panel("cores", PLAIN, |one| one.cores)),
    ];
    let note = "Bytes count when they reach the device, with their journal and metadata. \
                An owner's cores include the kernel's work for it.";
    let x = Axis::new(unit, PLAIN, Spacing::Linear);
    let title = format!("Who caused the I/O, over time{suffix}");
    Chart::new(title, note, Kind::Lines(x), panels.into_iter().flatten())
}
