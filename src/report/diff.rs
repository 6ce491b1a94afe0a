//! What `diff` prints.

use std::collections::BTreeSet;

use super::describe::{self, factor, factor_interval};
use super::document::{Document, Tone};
use super::lists::joined;
use super::table::Row;
use crate::analysis::diff::{Change, Diff, Gate, Matched, Measure, Side, UncomparedCase};
use crate::plan::Share;
use crate::plan::format::{self, plural};
use crate::record::{Metric, Verdict};

/// `names` are the old side's and the new side's, as they were typed.
pub fn of_diff(diff: &Diff, [old, new]: [&str; 2]) -> Document {
    let mut document = Document::default();
    document.heading(format!("iotoll diff from {old} to {new}"));
    document.lines(Tone::Quiet, method(diff));
    comparisons(&mut document, diff);

    let list = |values: &BTreeSet<String>| match values.is_empty() {
        true => "none".to_owned(),
        false => joined(values.iter().cloned(), "; "),
    };
    if !diff.differences.is_empty() {
        document.heading("What else differs");
    }
    document.facts(diff.differences.iter().map(|difference| {
        (difference.name, Some(format!("{} → {}", list(&difference.old), list(&difference.new))))
    }));
    if !diff.unmatched.is_empty() {
        document.heading("Unmatched cases");
    }
    document.facts(diff.unmatched.iter().map(unmatched));

    for UncomparedCase { side, label, reason, .. } in &diff.failed {
        let side = if *side == Side::Old { "OLD" } else { "NEW" };
        let reason = reason.as_deref().unwrap_or("no reason was recorded");
        document.alert(format!("failed in {side} ({label})"), format!("{reason}."), None);
    }
    for finding in &diff.findings {
        document.alert(finding.code.clone(), finding.message.clone(), Some(finding.advice.clone()));
    }
    document.lines(Tone::Plain, conclusion(diff));
    document
}

fn method(diff: &Diff) -> Option<String> {
    let records = |count: fn(&Matched) -> usize| diff.cases.iter().map(count).max();
    let old = records(|case| case.old_records)?;
    let new = records(|case| case.new_records)?;
    let allowance = diff.cases.iter().any(|case| case.has_allowance).then(|| {
        format!(
            "One record cannot show how invocations vary, so an allowance of {} is added; folders \
             of three or more need none.",
            Share(diff.settings.allowance_share)
        )
    });
    let opening = format!(
        "{} against {new}; 95% intervals, corrected for {}; same means within {}.",
        plural(old as u64, "record"),
        plural(diff.distinct().count() as u64, "comparison"),
        Share(diff.settings.margin_share)
    );
    Some(joined([Some(opening), allowance], " "))
}

fn comparisons(document: &mut Document, diff: &Diff) {
    let mut previous = None;
    document.table(diff.distinct().map(|change| {
        let is_first = previous.replace(change.case) != Some(change.case);
        let (name, show) = wording(change.metric);
        let gate = change.gate.map(|gate| match gate {
            Gate::Pass => "pass",
            Gate::Unsure => "unsure",
            Gate::Fail => "FAIL",
        });
        Row::new("case", if is_first { &diff.cases[change.case].label } else { "" })
            .text("metric", name.to_owned())
            .number("old", show(change.old))
            .number("new", show(change.new))
            .text("new over old", factor(change.ratio.mean) + "x" + &factor_interval(change.ratio))
            .text("verdict", verdict(change))
            .text("gate", gate.map(str::to_owned))
    }));
}

fn wording(measure: Measure) -> (&'static str, fn(f64) -> String) {
    match measure {
        Measure::WallSeconds => ("time", format::seconds),
        Measure::CpuSeconds => ("CPU time", format::seconds),
        Measure::Usual(Metric::BytesPerSecond) => ("rate", format::rate),
        Measure::Usual(Metric::CpuNsPerIo) => ("CPU per I/O", format::nanoseconds),
        Measure::Usual(Metric::CpuSecondsPerGib) => ("CPU per GiB", format::seconds),
        Measure::Usual(Metric::LatencyP99Ns) => ("p99", format::nanoseconds),
        Measure::Usual(Metric::FlushP99Ns) => ("flush p99", format::nanoseconds),
    }
}

fn verdict(change: &Change) -> String {
    let worth = if change.verdict == change.metric.is_worse_when() { "worse" } else { "better" };
    match change.verdict {
        Verdict::Higher => format!("higher ({worth})"),
        Verdict::Lower => format!("lower ({worth})"),
        Verdict::Same => "same".to_owned(),
        Verdict::Unsure => "unsure".to_owned(),
    }
}

fn unmatched(stray: &UncomparedCase) -> (&'static str, Option<String>) {
    let (name, other) = match stray.side {
        Side::Old => ("only in OLD", "NEW"),
        Side::New => ("only in NEW", "OLD"),
    };
    let parts = [
        Some(stray.label.clone()),
        stray.workloads.first().map(|workload| format!(": {}", describe::workload(workload))),
        stray.rate.as_ref().map(|rate| format!(", at {rate}")),
        stray.reason.as_ref().map(|reason| format!(" (in {other}: {reason})")),
    ];
    (name, Some(joined(parts, "")))
}

/// What the gate found, if there is one.
fn conclusion(diff: &Diff) -> Option<String> {
    let gate = diff.gate?;
    let limit = Share(diff.settings.fail_on_share?);
    let count = |wanted| diff.distinct().filter(|change| change.gate == Some(wanted)).count();
    let judged = diff.distinct().filter(|change| change.gate.is_some()).count() as u64;
    let figures = |wanted, verb: &str| {
        let (count, judged) = (count(wanted), plural(judged, "figure"));
        (count > 0).then(|| format!("{count} of {judged} {verb} more than {limit} worse"))
    };
    let cases = |count: usize, what: &str| {
        (count > 0).then(|| format!("{} {what} in NEW", plural(count as u64, "case")))
    };
    Some(match gate {
        Gate::Pass => format!("Pass: no figure is more than {limit} worse."),
        Gate::Fail => {
            let failed = cases(diff.failed_in_new().count(), "failed");
            format!("Regression: {}.", joined([figures(Gate::Fail, "came out"), failed], ", and "))
        }
        Gate::Unsure => {
            let doubts = [
                figures(Gate::Unsure, "may or may not be"),
                cases(diff.lost().count(), "did not run"),
                (judged == 0).then(|| "the cases have none of the chosen metrics".to_owned()),
            ];
            let advice = if count(Gate::Unsure) > 0 { " More records would tell." } else { "" };
            format!("Unsure, which does not fail the gate: {}.{advice}", joined(doubts, ", and "))
        }
    })
}
