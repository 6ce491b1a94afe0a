//! The CPU bill, as one stacked bar for each case.

use super::metrics::{self, CORES, CPU_PER_FILE, CPU_PER_RUN};
use super::series::{self, Measured};
use crate::plan::format::{PLAIN, digits, percent};
use crate::record::{CpuSummary, PartKind};
use crate::report::describe::{part_name, with_interval};
use crate::report::drawing::{Axis, Chart, DataPoint, Dataset, Mark, Panel, Style};

/// In the order in which they are stacked, each with the number of its colour.
const KINDS: [(PartKind, &str, usize); 7] = [
    (PartKind::User, "user", 4),
    (PartKind::System, "system", 0),
    (PartKind::Ring, "helper threads", 6),
    (PartKind::KernelThread, "kernel threads", 1),
    (PartKind::Process, "other processes", 2),
    (PartKind::Interrupt, "interrupts", 5),
    (PartKind::Unattributed, "unattributed", 7),
];
const MAX_PARTS_NAMED: usize = 6;

pub fn chart(measured: &[Measured]) -> Option<Chart> {
    // A command that takes twice as long at the same cores has cost twice as much.
    let metric = match metrics::are_commands(measured) {
        true => CPU_PER_RUN,
        false if metrics::are_files(measured) => CPU_PER_FILE,
        false => CORES,
    };
    let (mut legend, mut datasets) = (Vec::new(), Vec::new());
    let mut ends = vec![0.0; measured.len()];
    for (kind, name, colour) in KINDS {
        let mut bars = Vec::new();
        for (row, ((series, summary), end)) in measured.iter().zip(&mut ends).enumerate() {
            let Some((cores, lines)) = share_of(kind, name, &summary.cpu) else { continue };
            let tooltip = [series.name.clone()].into_iter().chain(lines).collect();
            let Some(total) = (metric.of)(summary) else { continue };
            let length = cores * total.mean / summary.cpu.parts_cores();
            bars.push(DataPoint {
                start: *end,
                ..DataPoint::at(*end + length, row as f64, tooltip)
            });
            *end += length;
        }
        let style = Style::nth(colour).as_swatch();
        if !bars.is_empty() {
            legend.push((name.to_owned(), style));
        }
        datasets.push(Dataset::new(Mark::Bars, style, bars));
    }
    // A bar of no length carries each row's total and its interval.
    let totals = measured.iter().zip(0..).filter_map(|((_, summary), row)| {
        let x = (metric.of)(summary)?;
        let label = Some(metric.unit.quantity().show(x.mean));
        Some(DataPoint { x, start: x.mean, label, ..DataPoint::at(0.0, row.into(), Vec::new()) })
    });
    datasets.push(Dataset::new(Mark::Bars, Style::nth(0), totals));
    let rows = series::names(measured);
    let note = "CPU time, anywhere on the machine, that would have been idle without this I/O. \
                The parts are stacked in the order of the key.";
    let x = Axis::linear(metric.unit, metric.title);
    Chart { legend, rows, ..Chart::new("Where the CPU went", note) }
        .with_panels([Panel::of_rows("", x, datasets)])
}

/// The cores that went to one kind of part, and the lines of its tooltip.
fn share_of(kind: PartKind, name: &str, cpu: &CpuSummary) -> Option<(f64, Vec<String>)> {
    let parts = || cpu.parts.iter().filter(|part| part.kind == kind && part.cores > 0.0);
    let cores = parts().map(|part| part.cores).reduce(|sum, cores| sum + cores)?;
    let own = format!("{name}: {} cores, {}", digits(cores), percent(cores / cpu.parts_cores()));
    let named = parts().filter(|part| part_name(part) != name).take(MAX_PARTS_NAMED);
    let named = named.map(|part| format!("  {}: {}", part_name(part), digits(part.cores)));
    let total = format!("in all: {}", with_interval(cpu.cores?, PLAIN));
    Some((cores, [own].into_iter().chain(named).chain([total]).collect()))
}
