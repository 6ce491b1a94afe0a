//! Each host's speed and toll, for records of several hosts.

use super::series::{self, Measured};
use crate::record::{Estimate, HostSummary};
use crate::report::describe::with_interval;
use crate::report::drawing::{Axis, Chart, Dataset, Mark, Panel, Unit};

/// All the hosts of a case are dots on its row, so that hundreds fit and a straggler stands out.
pub fn chart(measured: &[Measured]) -> Option<Chart> {
    let mut measured = measured.to_vec();
    measured.retain(|(_, summary)| summary.hosts.len() > 1);
    let panel = |title, unit: Unit, of: fn(&HostSummary) -> Option<Estimate>| {
        let datasets = measured.iter().zip(0..).map(|((series, summary), row)| {
            let dots = summary.hosts.iter().filter_map(|host| {
                let text = format!("{}: {}", host.name, with_interval(of(host)?, unit.quantity()));
                Some(series.point(of(host)?.mean, f64::from(row), text))
            });
            Dataset::new(Mark::Dots, series.style, dots)
        });
        Panel::of_rows(title, Axis::of(unit, ""), datasets.collect())
    };
    let note = "Each mark is one host, with all its ranks.";
    let rows = series::names(&measured);
    Chart { rows, ..Chart::new("Speed and CPU by host", note) }.with_panels([
        panel("Speed", Unit::BytesPerSecond, |host| Some(host.overall.bytes_per_second)),
        panel("CPU cores", Unit::Plain, |host| host.cpu.cores),
    ])
}
