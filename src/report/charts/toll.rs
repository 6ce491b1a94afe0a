//! The toll as a stacked bar for each case, divided by part or by activity.

use itertools::Itertools;

use super::{Measured, axis};
use crate::analysis::why::ACTIVITIES;
use crate::plan::format::percent;
use crate::record::{CpuSummary, LoadKind, Metric, PartKind, Summary};
use crate::report::drawing::{Chart, Colour, Kind, Mark, Panel, Point, Series, Spacing};

/// The parts are stacked in this order.
const PARTS: [(PartKind, &str); 7] = [
    (PartKind::User, "user"),
    (PartKind::System, "system"),
    (PartKind::Ring, "helper threads"),
    (PartKind::KernelThread, "kernel threads"),
    (PartKind::Process, "other processes"),
    (PartKind::Interrupt, "interrupts"),
    (PartKind::Unattributed, "unattributed"),
];
/// The last colour, grey, is for the activities that have none of their own.
const REST: usize = Colour::SERIES.len() - 1;

pub(super) fn by_part(load: LoadKind, cases: &[Measured]) -> Option<Chart> {
    let names = PARTS.map(|(_, name)| name);
    let note = "The toll is CPU time, anywhere on the machine, that would have been idle without this I/O.";
    stacked("Where the CPU went", note, load, cases, &names, |cpu, index| {
        let parts = cpu.parts.iter().filter(|part| part.kind == PARTS[index].0);
        parts.map(|part| part.cores).sum()
    })
}

pub(super) fn by_activity(load: LoadKind, cases: &[Measured]) -> Option<Chart> {
    let sampled = cases.iter().filter(|one| !one.summary.cpu.activities.is_empty());
    let sampled = sampled.cloned().collect_vec();
    let key = activity_key(sampled.iter().map(|one| &one.summary));
    let note = "The toll is divided by samples of the kernel's stacks.";
    stacked("What the CPU was doing", note, load, &sampled, &key, |cpu, index| {
        let own = cpu.activities.iter().filter(|one| colour_of(&one.name, &key) == index);
        own.map(|activity| activity.cores).sum()
    })
}

/// Names the activity that each colour stands for: those with the largest share of any toll, and
/// then the rest. A colour that is not needed has an empty name.
pub fn activity_key<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<&'static str> {
    let shares = summaries.flat_map(|Summary { cpu, .. }| {
        cpu.activities.iter().map(|one| (one.name.as_str(), one.cores / cpu.parts_cores()))
    });
    let largest = shares.sorted_by(|a, b| b.1.total_cmp(&a.1)).map(|(name, _)| name);
    let largest = largest.filter(|name| *name != "other").unique().take(REST).collect_vec();
    let names = ACTIVITIES.iter().map(|activity| activity.name);
    names
        .filter(|name| largest.contains(name))
        .pad_using(REST, |_| "")
        .chain(["the rest"])
        .collect()
}

pub fn colour_of(activity: &str, key: &[&str]) -> usize {
    key.iter().position(|name| *name == activity).unwrap_or(REST)
}

/// The bars show the cost of a unit of work, since cores would make the faster case look the dearer.
fn stacked(
    title: &str,
    note: &str,
    load: LoadKind,
    cases: &[Measured],
    names: &[&str],
    cores_of: impl Fn(&CpuSummary, usize) -> f64,
) -> Option<Chart> {
    let metric = [load.judged_metrics()[1], Metric::Cores]
        .into_iter()
        .find(|metric| cases.iter().any(|one| metric.of(&one.summary).is_some()))?;
    let series = names.iter().enumerate().map(|(index, name)| {
        let bars = cases.iter().zip(0..).filter_map(|(one, row)| {
            // Noise can make a part negative. It is not drawn, and the others still add up to the toll.
            let cores = |index| cores_of(&one.summary.cpu, index).max(0.0);
            let share = cores(index) / (0..names.len()).map(cores).sum::<f64>();
            let name = format!("{}: {name}, {}", one.name(), percent(share));
            let length = share * metric.of(&one.summary)?.mean;
            (length > 0.0).then(|| Point::at(f64::from(row), length, name))
        });
        Series::new(*name, index, Mark::Bars, bars)
    });
    let panel = Panel::new(axis(metric, load, Spacing::Linear), series);
    Chart::new(title, note, Kind::Bars(cases.iter().map(Measured::name).collect()), [panel])
}
