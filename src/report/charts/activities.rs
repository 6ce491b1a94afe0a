//! What the CPU was doing, as one stacked bar for each case.

use std::collections::BTreeMap;

use super::series::{self, Measured};
use crate::analysis::why::{ACTIVITIES, ActivityKind};
use crate::plan::format::{digits, percent};
use crate::record::{Estimate, Summary};
use crate::report::drawing::{Axis, Chart, Colour, DataPoint, Dataset, Mark, Panel, Style, Unit};

type Cost = fn(&Summary) -> Option<Estimate>;

/// The last colour, grey, is for all the other activities.
const REST: usize = Colour::SERIES.len() - 1;

/// The activities that get a colour of their own, which is their index: those with the largest
/// share of any toll, in the table's order.
pub fn coloured<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<&'static str> {
    let mut shares = BTreeMap::<&str, f64>::new();
    for cpu in summaries.map(|summary| &summary.cpu) {
        for activity in cpu.activities.iter().filter(|activity| activity.name != "other") {
            let most = shares.entry(&activity.name).or_default();
            *most = most.max(activity.cores / cpu.parts_cores());
        }
    }
    let mut shares = Vec::from_iter(shares);
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.truncate(REST);
    let names = ACTIVITIES.iter().map(|activity| activity.name);
    names.filter(|name| shares.iter().any(|(largest, _)| largest == name)).collect()
}

pub fn colour_of(activity: &str, coloured: &[&str]) -> usize {
    coloured.iter().position(|name| *name == activity).unwrap_or(REST)
}

pub fn chart(measured: &[Measured]) -> Option<Chart> {
    let sampled: Vec<_> = measured
        .iter()
        .filter(|(_, summary)| !summary.cpu.activities.is_empty())
        .copied()
        .collect();
    let coloured = coloured(sampled.iter().map(|(_, summary)| *summary));
    // Cores would make the faster case look the dearer.
    let per_work: [(&str, Cost); 3] = [
        ("CPU seconds per run", |summary| summary.cpu.seconds_per_run),
        ("CPU seconds per GiB", |summary| summary.cpu.seconds_per_gib),
        ("CPU µs per I/O", |summary| Some(summary.cpu.ns_per_io?.scaled(1e-3))),
    ];
    let shared = per_work
        .into_iter()
        .find(|(_, of)| sampled.iter().all(|(_, summary)| of(summary).is_some()));
    let total = |summary: &Summary| {
        shared.and_then(|(_, of)| of(summary)).map_or(summary.cpu.parts_cores(), |cost| cost.mean)
    };

    let (mut legend, mut datasets) = (Vec::new(), Vec::new());
    let mut ends = vec![0.0; sampled.len()];
    for (colour, name) in coloured.iter().copied().enumerate().chain([(REST, "the rest")]) {
        let mut bars = Vec::new();
        for (row, ((series, summary), end)) in sampled.iter().zip(&mut ends).enumerate() {
            let cpu = &summary.cpu;
            let own =
                || cpu.activities.iter().filter(|one| colour_of(&one.name, &coloured) == colour);
            let Some(cores) = own().map(|one| one.cores).reduce(|a, b| a + b) else { continue };
            let shares = own().map(|one| {
                format!(
                    "{}: {}, {} cores",
                    one.name,
                    percent(one.cores / cpu.parts_cores()),
                    digits(one.cores)
                )
            });
            let meaning = (colour != REST).then(|| ActivityKind::named(name).meaning.to_owned());
            let tooltip = [series.name.clone()].into_iter().chain(shares).chain(meaning).collect();
            let start = *end;
            *end += cores / cpu.parts_cores() * total(summary);
            bars.push(DataPoint { start, ..DataPoint::at(*end, row as f64, tooltip) });
        }
        let style = Style::nth(colour).as_swatch();
        legend.extend((!bars.is_empty()).then(|| (name.to_owned(), style)));
        datasets.push(Dataset::new(Mark::Bars, style, bars));
    }
    let totals = ends.iter().zip(0..).map(|(&end, row)| DataPoint {
        start: end,
        label: Some(digits(end)),
        ..DataPoint::at(end, row.into(), Vec::new())
    });
    datasets.push(Dataset::new(Mark::Bars, Style::nth(0), totals));
    let x = Axis::linear(Unit::Plain, shared.map_or("CPU cores", |(title, _)| title));
    let note = "The toll, divided by samples of the kernel's stacks. The activities are stacked in the order of the key.";
    Chart { legend, rows: series::names(&sampled), ..Chart::new("What the CPU was doing", note) }
        .with_panels([Panel::of_rows("", x, datasets)])
}
