//! The table of cases. Its columns are the metrics of their kind of load.

use crate::record::{Analysed, AnalysedCase, LoadKind, Metric, Status, Summary};
use crate::report::document::Document;
use crate::report::table::Row;

/// A case of several named streams has a row for each under its own.
pub fn table(document: &mut Document, record: &Analysed, long: bool) {
    let load = record.load();
    let title = if load == LoadKind::Command { "command" } else { "" };
    document.table(record.cases.iter().flat_map(|case| {
        let Some(summary) = case.summary.as_ref().filter(|_| !case.was_cut_short()) else {
            return vec![without_figures(Row::new(title, &case.label), load, case)];
        };
        let row = |label: &str, summary: &Summary| {
            load.metrics().iter().fold(Row::new(title, label), |row, &metric| {
                let value = metric.of(summary).filter(|_| is_shown(metric, case, record));
                let is_minor =
                    record.is_survey() && [Metric::LatencyP50Ns, Metric::Cores].contains(&metric);
                row.metric(metric, load, value.filter(|_| long || !is_minor))
            })
        };
        let row = |label: &str, summary: &Summary| {
            if long { row(label, summary) } else { row(label, summary).without_minor_margins() }
        };
        let streams = summary.jobs.iter().filter(|_| summary.jobs.len() > 1);
        let streams = streams.map(|job| row(&format!("· {}", job.name), &job.as_case()));
        [row(&case.label, &shown_summary(record, summary))].into_iter().chain(streams).collect()
    }));
}

/// A survey shows nothing of the flush, so there a commit's latency stands for its write's.
pub fn shown_summary(record: &Analysed, summary: &Summary) -> Summary {
    let mut shown = summary.clone();
    if record.is_survey() {
        shown.overall.latency_ns = shown.commit_latency_ns.or(shown.overall.latency_ns);
    }
    shown
}

/// The reason goes in the column for speed.
fn without_figures(row: Row, load: LoadKind, case: &AnalysedCase) -> Row {
    let reason = match case.status {
        _ if case.summary.is_some() => "cut short",
        Status::Partial => "not run",
        status => status.word(),
    };
    let speed = load.judged_metrics()[0];
    let before = load.metrics().iter().take_while(|metric| **metric != speed);
    let row = before.fold(row, |row, &metric| row.metric(metric, load, None));
    row.number(speed.title(load), reason.to_owned())
}

/// Leaves out the figures that say nothing about a case, and those that a survey has no room for.
fn is_shown(metric: Metric, case: &AnalysedCase, record: &Analysed) -> bool {
    let is_ever_above_zero = |metric: Metric| {
        let mut all = record.summarised().filter_map(|(.., summary)| metric.of(summary));
        all.any(|value| value.mean > 0.0)
    };
    match (metric, case.load) {
        (Metric::Commits | Metric::CommitMeanNs, _) => !record.is_survey(),
        (Metric::FlushP99Ns | Metric::WriteAmplification, LoadKind::Block) => {
            case.flushes_often() && !record.is_survey()
        }
        (Metric::P99FromDueNs, _) => case.paced_iops.is_some(),
        (Metric::BytesPerSecond, LoadKind::Files) => {
            case.summary.as_ref().is_some_and(|summary| summary.overall.bytes > 0)
        }
        (Metric::UntilOnDisk | Metric::Flushes, _) => is_ever_above_zero(Metric::WrittenBytes),
        _ => true,
    }
}
