//! What `diff` prints.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::document::{Document, Tone};
use super::lists::joined;
use super::sections::why;
use super::{describe, gate};
use crate::analysis::diff::{Diff, Matched, Side, UncomparedCase};
use crate::analysis::gate::is_chosen;
use crate::plan::Share;
use crate::plan::format::{first_few, plural};
use crate::record::Verdict;

const ADVICE: &str = "More records, three or more a side and made in turns, would tell more.";

/// `old` and `new` are the names of the sides, as they were typed.
pub fn of_diff(diff: &Diff, [old, new]: [&str; 2]) -> Document {
    let mut document = Document::default();
    document.heading(format!("iotoll diff from {old} to {new}"));
    match diff.outcome() {
        Some(outcome) => gate::headline(&mut document, &outcome, ADVICE),
        None => document.lines(Tone::Strong, changes(diff)),
    }
    document.lines(Tone::Failure, diff.failed.iter().map(failure));
    document.lines(Tone::Quiet, method(diff));
    gate::table(&mut document, &diff.contrasts());
    for Matched { label, explanation, .. } in &diff.cases {
        let Some(difference) = explanation else { continue };
        let sentences = why::sentences(difference, ["OLD", "NEW"]);
        if !sentences.is_empty() || !difference.functions.is_empty() {
            document.heading(format!("Why {label} changed"));
        }
        document.lines(Tone::Plain, sentences);
        why::functions(&mut document, difference);
    }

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

    for finding in &diff.findings {
        let labels: Vec<_> =
            finding.cases.iter().map(|&case| diff.cases[case].label.as_str()).collect();
        let some = (labels.len() < diff.cases.len()).then(|| format!("({})", first_few(&labels)));
        document.alert(
            joined([Some(finding.code.to_owned()), some], " "),
            finding.message.clone(),
            Some(finding.advice.clone()),
        );
    }
    document
}

fn method(diff: &Diff) -> Option<String> {
    let old = diff.cases.iter().map(|case| case.old_records).max()?;
    let new = diff.cases.iter().map(|case| case.new_records).max()?;
    let metrics = diff.comparisons.iter().map(|change| change.contrast.metric);
    let chosen = metrics.filter(|&metric| is_chosen(metric, &diff.settings.metrics)).count();
    let mut line = plural(old as u64, "record") + &format!(" against {new}");
    if diff.cases.iter().any(|case| case.paired) {
        line += ", compared in pairs";
    }
    if diff.cases.iter().any(|case| case.has_allowance) {
        line += &format!(", with an allowance of {}", Share(diff.settings.allowance_share));
    }
    let (chosen, margin) = (plural(chosen as u64, "comparison"), Share(diff.settings.margin_share));
    Some(format!("{line}; 95% intervals, corrected for {chosen}; same means within {margin}."))
}

fn unmatched(case: &UncomparedCase) -> (&'static str, Option<String>) {
    let (name, other) = match case.side {
        Side::Old => ("only in OLD", "NEW"),
        Side::New => ("only in NEW", "OLD"),
    };
    let parts = [
        Some(case.label.clone()),
        case.workloads.first().map(|workload| format!(": {}", describe::workload(workload))),
        case.rate.as_ref().map(|rate| format!(", at {rate}")),
        case.reason.as_ref().map(|reason| format!(" (in {other}: {reason})")),
    ];
    (name, Some(joined(parts, "")))
}

fn failure(UncomparedCase { side, label, reason, .. }: &UncomparedCase) -> String {
    let reason = reason.as_deref().unwrap_or("no reason was recorded");
    format!("{label} failed in {}: {reason}.", side.name())
}

/// Says what got worse and what got better, where there is no gate.
fn changes(diff: &Diff) -> Vec<String> {
    let all = diff.contrasts();
    let clear = gate::worst_first(all.iter().filter(|one| one.contrast.is_clear()));
    let (worse, mut better): (Vec<_>, Vec<_>) = clear.partition(|one| one.contrast.is_worse());
    better.reverse();
    let ways =
        [("worse", worse), ("better", better)].into_iter().filter(|(_, all)| !all.is_empty());
    let lines = ways.map(|(way, all)| {
        let count = plural(all.len() as u64, "figure");
        format!("NEW is {way} in {count}: {}.", gate::listed(all.into_iter().map(gate::change)))
    });
    let lines = lines.collect_vec();
    if !lines.is_empty() {
        lines
    } else if all.is_empty() {
        vec!["OLD and NEW have no figures in common.".to_owned()]
    } else if all.iter().all(|one| one.contrast.verdict == Verdict::Same) {
        vec![format!("Nothing changed by more than {}.", Share(diff.settings.margin_share))]
    } else {
        vec![format!("No clear change, though these records cannot rule one out. {ADVICE}")]
    }
}
