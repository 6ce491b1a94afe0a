//! What `diff` prints.

use std::collections::BTreeSet;

use super::describe::{self, factor, factor_interval};
use super::document::{Document, Tone};
use super::gate;
use super::lists::joined;
use super::sections::why;
use super::table::Row;
use crate::analysis::diff::{Change, Diff, Matched, Side, UncomparedCase};
use crate::analysis::gate::{Figure, counts};
use crate::plan::Share;
use crate::plan::format::{first_few, percent, plural};
use crate::record::{Gate, Verdict};

/// `names` are the old side's and the new side's, as they were typed.
pub fn of_diff(diff: &Diff, [old, new]: [&str; 2]) -> Document {
    let mut document = Document::default();
    document.heading(format!("iotoll diff from {old} to {new}"));
    document.lines(gate::tone(diff.outcome()), conclusion(diff));
    document.lines(Tone::Failure, diff.failed.iter().map(failure));
    if diff.gate.is_none() {
        document.lines(Tone::Strong, changes(diff));
    }
    document.lines(Tone::Quiet, method(diff));
    comparisons(&mut document, diff);
    document.lines(Tone::Plain, doubts(diff));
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
            joined([Some(finding.code.clone()), some], " "),
            finding.message.clone(),
            Some(finding.advice.clone()),
        );
    }
    document
}

fn method(diff: &Diff) -> Option<String> {
    let records = |count: fn(&Matched) -> usize| diff.cases.iter().map(count).max();
    let old = records(|case| case.old_records)?;
    let new = records(|case| case.new_records)?;
    let allowance = diff.cases.iter().any(|case| case.has_allowance).then(|| {
        format!(
            "One record cannot show how much runs vary, so an allowance of {} is added; folders \
             of three or more need none.",
            Share(diff.settings.allowance_share)
        )
    });
    let paired = diff
        .cases
        .iter()
        .any(|case| case.paired)
        .then(|| "The records were made in turns, and are compared in pairs.".to_owned());
    let is_chosen = |change: &&Change| diff.settings.metrics.contains(&change.metric.kind());
    let opening = format!(
        "{} against {new}; 95% intervals, corrected for {}; same means within {}.",
        plural(old as u64, "record"),
        plural(diff.distinct().filter(is_chosen).count() as u64, "comparison"),
        Share(diff.settings.margin_share)
    );
    Some(joined([Some(opening), paired, allowance], " "))
}

fn comparisons(document: &mut Document, diff: &Diff) {
    let mut previous = None;
    document.table(diff.distinct().map(|change| {
        let is_first = previous.replace(change.case) != Some(change.case);
        let (name, show) = gate::wording(change.metric);
        Row::new("case", if is_first { &diff.cases[change.case].label } else { "" })
            .text("metric", name.to_owned())
            .number("old", show(change.old))
            .number("new", show(change.new))
            .text("new over old", factor(change.ratio.mean) + "x" + &factor_interval(change.ratio))
            .text("verdict", verdict(change))
            .text("gate", change.gate.map(gate::cell))
    }));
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

fn failure(UncomparedCase { side, label, reason, .. }: &UncomparedCase) -> String {
    let reason = reason.as_deref().unwrap_or("no reason was recorded");
    format!("{label} failed in {}: {reason}.", side.name())
}

/// Without a gate: what got worse, and what got better.
fn changes(diff: &Diff) -> Vec<String> {
    let clear = |is_worse: bool| {
        let is_it = |change: &&Change| {
            matches!(change.verdict, Verdict::Higher | Verdict::Lower)
                && (change.verdict == change.metric.is_worse_when()) == is_worse
        };
        diff.distinct().filter(is_it).map(|change| diff.figure(change)).collect::<Vec<_>>()
    };
    let (worse, mut better) = (clear(true), clear(false));
    better.sort_by(|a, b| b.ratio.mean.ln().abs().total_cmp(&a.ratio.mean.ln().abs()));
    let losses = gate::named(&Vec::from_iter(&worse), gate::loss).join("; ");
    let gain = better.first().map(|Figure { label, metric, ratio, .. }| {
        format!(
            "NEW is better in {}: the {} of {label} is {} {}.",
            plural(better.len() as u64, "figure"),
            gate::wording(*metric).0,
            percent((ratio.mean - 1.0).abs()),
            if ratio.mean > 1.0 { "higher" } else { "lower" }
        )
    });
    let loss = format!("NEW is worse in {}: {losses}.", plural(worse.len() as u64, "figure"));
    let lines: Vec<_> = (!worse.is_empty()).then_some(loss).into_iter().chain(gain).collect();
    if !lines.is_empty() {
        lines
    } else if diff.distinct().next().is_none() {
        vec!["OLD and NEW have no figures in common.".to_owned()]
    } else if diff.distinct().all(|change| change.verdict == Verdict::Same) {
        vec![format!("Nothing changed by more than {}.", Share(diff.settings.margin_share))]
    } else {
        vec!["No clear change, though these records cannot rule one out.".to_owned()]
    }
}

/// What the gate found, if there is one.
fn conclusion(diff: &Diff) -> Option<String> {
    let outcome = diff.outcome()?;
    let judged: Vec<_> = diff.distinct().filter(|change| change.gate.is_some()).collect();
    let more = match outcome.gate() {
        Gate::Pass => None,
        Gate::Unsure if outcome.lacks_a_case() => None,
        Gate::Unsure => advice(diff, &judged),
        Gate::Fail => counts(diff),
    };
    Some(joined([Some(gate::headline(&outcome)), more], " "))
}

/// Of the first case that is a regression.
fn counts(diff: &Diff) -> Option<String> {
    let case = diff.distinct().find(|change| change.gate == Some(Gate::Fail))?.case;
    let is_count = |one: &&Change| one.case == case && counts::METRICS.contains(&one.metric);
    let all = diff.distinct().filter(is_count).map(|one| (one.metric, [one.old, one.new]));
    gate::counts(&diff.cases[case].label, all)
}

/// Without a gate: what the unsure verdicts could have missed.
fn doubts(diff: &Diff) -> Option<String> {
    let is_unsure = |change: &&Change| diff.gate.is_none() && change.verdict == Verdict::Unsure;
    let unsure: Vec<_> = diff.distinct().filter(is_unsure).collect();
    let figures: Vec<_> = unsure.iter().map(|change| diff.figure(change)).collect();
    let missed = gate::named(&Vec::from_iter(&figures), gate::could_be_missed);
    Some(format!("Unsure: {}. {}", missed.join("; "), advice(diff, &unsure)?))
}

fn advice(diff: &Diff, changes: &[&Change]) -> Option<String> {
    const MAX_RECORDS_ADVISED: u32 = 100;
    let hardest = changes.iter().max_by_key(|change| change.more_records)?;
    let (more, case) = (hardest.more_records?, &diff.cases[hardest.case]);
    Some(if case.old_records.min(case.new_records) == 1 {
        "Three or more records a side, made in turns, would tell more.".to_owned()
    } else if more <= MAX_RECORDS_ADVISED {
        format!("About {} a side, made in turns, would settle it.", plural(more, "more record"))
    } else {
        "More records are unlikely to settle it. Measure both sides in one `iotoll compare` or `iotoll run`.".to_owned()
    })
}
