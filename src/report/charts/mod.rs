//! Chooses the charts of a set of records, and fills them.

mod bars;
mod lines;
mod owners;
pub mod toll;
mod tune;
mod waits;
mod zones;

use itertools::Itertools;

use super::drawing::{Axis, Chart, Spacing};
use super::lists::grouped;
use super::names::record_names;
use super::sections::cases::shown_summary;
use crate::record::{Analysed, Case, LoadKind, Metric, Summary};

const INTERVALS: &str = "CPU is counted over the whole machine. Thin lines are 95% intervals.";

/// A case that has figures.
#[derive(Clone)]
struct Measured<'a> {
    case: &'a Case,
    summary: Summary,
    /// Where there are several records, this is a comma and the name of the case's record.
    suffix: String,
}

impl Measured<'_> {
    fn name(&self) -> String {
        format!("{}{}", self.case.label, self.suffix)
    }
}

/// The chart that says most about these records comes first.
pub fn of_records(records: &[Analysed]) -> Vec<Chart> {
    let mut charts = vec![zones::chart(records)];
    let mut all = Vec::new();
    for (record, suffix) in with_suffixes(records) {
        // The other charts would set all the machine's CPU time against its I/O.
        if let Some(chart) = owners::chart(record, &suffix) {
            charts.push(Some(chart));
            continue;
        }
        if let Some(tuning) = &record.tuning {
            charts.push(tune::chart(record, tuning, &suffix));
            continue;
        }
        let programs =
            record.cases.iter().filter(|case| case.load.is_program() || record.cases.len() == 1);
        charts.extend(programs.map(|case| waits::chart(case, &suffix)));
        for (_, case, summary) in record.summarised().filter(|(_, case, _)| case.map.is_none()) {
            all.push(Measured {
                case,
                summary: shown_summary(record, summary),
                suffix: suffix.clone(),
            });
        }
    }
    // Cases with the same label in different records go next to each other.
    let all = grouped(all, |one| &one.case.label).into_iter().flat_map(|(_, alike)| alike);
    for (load, cases) in grouped(all, |one| one.case.load) {
        charts.push(toll::by_activity(load, &cases));
        charts.extend(lines::sweeps(load, &cases));
        charts.extend([
            bars::by_stream(&cases),
            bars::by_case(load, &cases),
            toll::by_part(load, &cases),
            lines::latency(&cases),
            lines::rate_over_time(&cases),
        ]);
    }
    charts.into_iter().flatten().collect()
}

fn with_suffixes<'a>(records: &'a [Analysed]) -> impl Iterator<Item = (&'a Analysed<'a>, String)> {
    let suffix = |name| if records.len() > 1 { format!(", {name}") } else { String::new() };
    records.iter().zip(record_names(records).into_iter().map(suffix))
}

fn axis(metric: Metric, load: LoadKind, spacing: Spacing) -> Axis {
    Axis::new(metric.title(load), metric.unit().quantity(), spacing)
}

/// Returns the metrics of a chart's panels. Where all cases commit or are paced, the metrics for
/// that replace the general ones.
fn panel_metrics(general: &[Metric], cases: &[Measured]) -> Vec<Metric> {
    let all_have = |metric: Metric| cases.iter().all(|one| metric.of(&one.summary).is_some());
    let fitting = |&metric: &Metric| match metric {
        Metric::BytesPerSecond | Metric::Iops if all_have(Metric::Commits) => Metric::Commits,
        Metric::CpuSecondsPerGib if all_have(Metric::Commits) => Metric::CpuNsPerIo,
        Metric::LatencyP99Ns if all_have(Metric::Commits) => Metric::FlushP99Ns,
        Metric::LatencyP99Ns if all_have(Metric::P99FromDueNs) => Metric::P99FromDueNs,
        _ => metric,
    };
    general.iter().take(3).map(fitting).collect_vec()
}
