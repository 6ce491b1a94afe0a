//! Each host's speed and toll, for records of several hosts.

use super::series::SeriesList;
use crate::plan::format::{BYTES_PER_SECOND, PLAIN, Quantity};
use crate::record::{Estimate, HostSummary};
use crate::report::describe::with_interval;
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Unit};

/// All the hosts of a case are dots on its row, so that hundreds fit and a straggler stands out.
pub fn spread(list: &SeriesList) -> Option<Chart> {
    let mut measured = list.measured();
    measured.retain(|(_, summary)| summary.hosts.len() > 1);
    let panel = |title: &str, unit, quantity: Quantity, of: fn(&HostSummary) -> Estimate| {
        let datasets = measured.iter().zip(0..).map(|((series, summary), row)| {
            let dots = summary.hosts.iter().map(|host| {
                let figure = with_interval(of(host), quantity);
                let tooltip = vec![series.name.clone(), format!("{}: {figure}", host.name)];
                DataPoint::at(of(host).mean, f64::from(row), tooltip)
            });
            Dataset::new(Mark::Dots, series.style, dots)
        });
        let (x, datasets) = (Axis::of(unit, ""), datasets.collect());
        Panel { title: title.to_owned(), x, datasets, ..Panel::default() }
    };
    let rows = measured.iter().map(|(series, _)| series.name.clone()).collect();
    Chart {
        rows,
        ..Chart::new("Speed and CPU by host", "Each mark is one host, with all its ranks.")
    }
    .with([
        panel("Speed", Unit::BytesPerSecond, BYTES_PER_SECOND, |host| {
            host.overall.bytes_per_second
        }),
        panel("CPU cores", Unit::Plain, PLAIN, |host| host.cpu.cores),
    ])
}
