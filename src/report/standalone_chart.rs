//! `--svg` and `--gnuplot`: the main chart of a set of records, as a file of its own.

use super::charts;
use super::drawing::{self, Chart, Kind};
use super::lists::{distinct, joined, non_empty};
use super::sections::overview;
use crate::plan::format::plural;
use crate::record::{Analysed, Status};

/// There is room to name this many targets and machines.
const MAX_SOURCES: usize = 2;

pub fn svg(records: &[Analysed]) -> String {
    drawing::svg::standalone(&main_chart(records))
}

pub fn gnuplot(records: &[Analysed]) -> String {
    drawing::gnuplot::render(&main_chart(records))
}

/// The chart is seen without its report, so it says where it is from and what was flagged.
fn main_chart(records: &[Analysed]) -> Chart {
    let mut chart = charts::of_records(records).into_iter().next().unwrap_or_else(|| Chart {
        title: "Nothing was measured".to_owned(),
        notes: Vec::new(),
        kind: Kind::Bars(Vec::new()),
        panels: Vec::new(),
    });
    let source = |record| format!("{}; {}", overview::title(record), overview::conditions(record));
    let sources = distinct(records.iter().map(source));
    let more = sources.len().saturating_sub(MAX_SOURCES) as u64;
    chart.notes.extend(sources.into_iter().take(MAX_SOURCES));

    let cases = records.iter().flat_map(|record| &record.cases);
    let failed = cases.filter(|case| matches!(case.status, Status::Skipped | Status::Failed));
    let failed = failed.count() as u64;
    let findings = records.iter().flat_map(|record| &record.findings);
    let codes = distinct(findings.map(|finding| finding.code));
    let caveats = [
        (more > 0).then(|| format!("And {}.", plural(more, "more source"))),
        (failed > 0).then(|| format!("Skipped or failed: {}.", plural(failed, "case"))),
        (!codes.is_empty()).then(|| format!("Findings: {}.", codes.join(", "))),
    ];
    chart.notes.extend(non_empty(joined(caveats, " ")));
    chart
}
