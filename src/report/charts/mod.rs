//! Which charts a set of records earns, and what is in each.

mod hosts;
mod latency;
mod series;
mod speed_and_cpu;
mod sweep;
mod timeline;
mod toll_parts;
mod tune;
mod zones;

use std::collections::BTreeSet;

pub use series::record_names;

use super::describe::joined;
use super::drawing::Chart;
use super::sections::overview;
use crate::plan::format::plural;
use crate::record::{Record, Status};
use series::SeriesList;

/// A slide has room to name this many targets and machines.
const MOST_SOURCES: usize = 2;

/// The one that says most about these records comes first.
pub fn of_records(records: &[Record]) -> Vec<Chart> {
    let list = SeriesList::of(records);
    let mut charts: Vec<_> =
        [zones::zones(&list), zones::seeks(&list)].into_iter().flatten().collect();
    charts.extend(tune::candidates(records));
    charts.extend(sweep::all(&list));
    let usual = [
        speed_and_cpu::by_case,
        speed_and_cpu::against_cpu,
        hosts::spread,
        toll_parts::stacked,
        latency::spread,
        timeline::rates,
    ];
    charts.extend(usual.into_iter().filter_map(|chart| chart(&list)));
    charts
}

/// The first chart. It travels without its report, so it says where it is from and what was flagged.
pub fn standalone(records: &[Record]) -> Chart {
    let nothing = || Chart::new("Nothing was measured", "No case has figures to draw.");
    let mut chart = of_records(records).into_iter().next().unwrap_or_else(nothing);
    let source = |record| format!("{}; {}", overview::title(record), overview::conditions(record));
    let sources = distinct(records.iter().map(source));
    let more = sources.len().saturating_sub(MOST_SOURCES) as u64;
    chart.notes.extend(sources.into_iter().take(MOST_SOURCES));

    let cases = records.iter().flat_map(|record| &record.cases);
    let troubled = cases.filter(|case| matches!(case.status, Status::Skipped | Status::Failed));
    let troubled = troubled.count() as u64;
    let findings = records.iter().flat_map(|record| &record.findings);
    let codes = distinct(findings.map(|finding| finding.code.as_str()));
    let caveats = [
        (more > 0).then(|| format!("And {}.", plural(more, "more source"))),
        (troubled > 0).then(|| format!("Skipped or failed: {}.", plural(troubled, "case"))),
        (!codes.is_empty()).then(|| format!("Findings: {}.", codes.join(", "))),
    ];
    chart.notes.extend(Some(joined(caveats, " ")).filter(|line| !line.is_empty()));
    chart
}

/// In the order of their first appearance.
fn distinct<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The items that share a key, in the order in which the keys first appear.
fn grouped<T: Copy, K: Ord + Clone>(items: &[T], key: impl Fn(T) -> K) -> Vec<(K, Vec<T>)> {
    let keys: Vec<_> = items.iter().copied().map(key).collect();
    let all = |wanted: K| {
        let alike = items.iter().zip(&keys).filter(|(_, key)| **key == wanted);
        let all = alike.map(|(item, _)| *item).collect();
        (wanted, all)
    };
    distinct(keys.iter().cloned()).into_iter().map(all).collect()
}
