//! Each host's speed and toll, for records of several hosts.

use super::cast::Cast;
use crate::plan::format::{BYTES_PER_SECOND, PLAIN, Quantity};
use crate::record::{Estimate, HostSummary};
use crate::report::chart::{Axis, Chart, Datum, Layer, Mark, Panel, Unit};
use crate::report::figures::with_interval;

/// All the hosts of a case are dots on its row, so that hundreds fit and a straggler stands out.
pub fn spread(cast: &Cast) -> Option<Chart> {
    let mut measured = cast.measured();
    measured.retain(|(_, summary)| summary.hosts.len() > 1);
    let panel = |title: &str, unit, quantity: Quantity, of: fn(&HostSummary) -> Estimate| {
        let layers = measured.iter().zip(0..).map(|((member, summary), row)| {
            let dots = summary.hosts.iter().map(|host| {
                let figure = with_interval(of(host), quantity);
                let tip = vec![member.name.clone(), format!("{}: {figure}", host.name)];
                Datum::at(of(host).mean, f64::from(row), tip)
            });
            Layer::new(Mark::Dots, member.look, dots)
        });
        let (x, layers) = (Axis::of(unit, ""), layers.collect());
        Panel { title: title.to_owned(), x, layers, ..Panel::default() }
    };
    let rows = measured.iter().map(|(member, _)| member.name.clone()).collect();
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
