//! Which charts a set of records earns, and what is in each.

mod bill;
mod cast;
mod latency;
mod map;
mod search;
mod speed;
mod sweep;
mod timeline;

use std::collections::BTreeSet;

pub use cast::record_names;

use super::chart::Chart;
use super::overview;
use crate::record::Record;
use cast::Cast;

/// The one that says most about these records comes first.
pub fn of_records(records: &[Record]) -> Vec<Chart> {
    let cast = Cast::of(records);
    let mut charts: Vec<_> = [map::zones(&cast), map::seeks(&cast)].into_iter().flatten().collect();
    charts.extend(search::trials(&cast));
    charts.extend(sweep::all(&cast));
    let usual =
        [speed::by_case, speed::against_cpu, bill::stacked, latency::spread, timeline::rates];
    charts.extend(usual.into_iter().filter_map(|chart| chart(&cast)));
    charts
}

/// The first chart. It travels without its report, so it says where it is from and what was flagged.
pub fn for_slide(records: &[Record]) -> Chart {
    let nothing = || Chart::new("Nothing was measured", "No case has figures to draw.");
    let mut chart = of_records(records).into_iter().next().unwrap_or_else(nothing);
    let source = |record| format!("{}; {}", overview::title(record), overview::conditions(record));
    chart.notes.extend(distinct(records.iter().map(source)).into_iter().take(2));
    let findings = records.iter().flat_map(|record| &record.findings);
    let codes = distinct(findings.map(|finding| finding.code.as_str()));
    chart.notes.extend((!codes.is_empty()).then(|| format!("Findings: {}.", codes.join(", "))));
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
    let members = |wanted: K| {
        let alike = items.iter().zip(&keys).filter(|(_, key)| **key == wanted);
        let members = alike.map(|(item, _)| *item).collect();
        (wanted, members)
    };
    distinct(keys.iter().cloned()).into_iter().map(members).collect()
}
