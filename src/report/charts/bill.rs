//! The CPU bill, as one stacked bar for each case.

use super::cast::Cast;
use crate::plan::format::{PLAIN, digits, percent};
use crate::record::{CpuSummary, PartKind};
use crate::report::chart::{Axis, Chart, Datum, Layer, Look, Mark, Panel, Unit};
use crate::report::figures::{part_name, with_interval};

/// In the order in which they are stacked, each with the number of its colour.
const KINDS: [(PartKind, &str, usize); 7] = [
    (PartKind::User, "user", 4),
    (PartKind::System, "system", 0),
    (PartKind::Ring, "io_uring threads", 6),
    (PartKind::KernelThread, "kernel threads", 1),
    (PartKind::Process, "other processes", 2),
    (PartKind::Interrupt, "interrupts", 5),
    (PartKind::Unattributed, "unattributed", 7),
];
const MOST_PARTS_NAMED: usize = 6;

pub fn stacked(cast: &Cast) -> Option<Chart> {
    let measured = cast.measured();
    let (mut key, mut layers, mut ends) = (Vec::new(), Vec::new(), vec![0.0; measured.len()]);
    for (kind, name, colour) in KINDS {
        let mut bars = Vec::new();
        for (row, ((member, summary), end)) in measured.iter().zip(&mut ends).enumerate() {
            let Some((cores, lines)) = share_of(kind, name, &summary.cpu) else { continue };
            let tip = [member.name.clone()].into_iter().chain(lines).collect();
            bars.push(Datum { start: *end, ..Datum::at(*end + cores, row as f64, tip) });
            *end += cores;
        }
        let look = Look::nth(colour).as_swatch();
        key.extend((!bars.is_empty()).then(|| (name.to_owned(), look)));
        layers.push(Layer::new(Mark::Bars, look, bars));
    }
    // A bar of no length carries each row's total and its interval.
    let totals = measured.iter().zip(0..).map(|((_, summary), row)| {
        let (x, label) = (summary.cpu.cores, Some(digits(summary.cpu.cores.mean)));
        Datum { x, start: x.mean, label, ..Datum::at(0.0, row.into(), Vec::new()) }
    });
    layers.push(Layer::new(Mark::Bars, Look::nth(0), totals));
    let rows = measured.iter().map(|(member, _)| member.name.clone()).collect();
    let note = "CPU time, anywhere on the machine, that would have been idle without this I/O. \
                The parts are stacked in the order of the key.";
    let x = Axis::linear(Unit::Plain, "CPU cores");
    Chart { key, rows, ..Chart::new("Where the CPU went", note) }.with([Panel {
        x,
        layers,
        ..Panel::default()
    }])
}

/// The cores that went to one kind of part, and the lines of its tip.
fn share_of(kind: PartKind, name: &str, cpu: &CpuSummary) -> Option<(f64, Vec<String>)> {
    let parts = || cpu.parts.iter().filter(|part| part.kind == kind && part.cores > 0.0);
    let cores = parts().map(|part| part.cores).reduce(|sum, cores| sum + cores)?;
    let own = format!("{name}: {} cores, {}", digits(cores), percent(cores / cpu.cores.mean));
    let named = parts().filter(|part| part_name(part) != name).take(MOST_PARTS_NAMED);
    let named = named.map(|part| format!("  {}: {}", part_name(part), digits(part.cores)));
    let total = format!("in all: {}", with_interval(cpu.cores, PLAIN));
    Some((cores, [own].into_iter().chain(named).chain([total]).collect()))
}
