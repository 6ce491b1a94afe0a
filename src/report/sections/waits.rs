//! How slow a load's calls were, what they waited for, and because of whom.

use crate::analysis::why::waits::{full_name, held_up_call, known, phrase, traced_trials, words};
use crate::plan::format::{nanoseconds, percent, seconds};
use crate::record::{Analysed, AnalysedCase, Call, Cause, Growth, Summary, Wait};
use crate::report::document::Document;
use crate::report::lists::{distinct, joined, non_empty};
use crate::report::table::Row;

/// From this many times the median, the slowest calls are a story of their own.
const MIN_TAIL_FACTOR: f64 = 3.0;
/// Waits with a smaller share of the time in calls are left to the record.
const MIN_SHOWN_SHARE: f64 = 0.005;
const MAX_CAUSES: usize = 2;
const MAX_CASES_IN_OPENING: usize = 2;

/// Returns the sentences that open a report, where waiting matters more than the CPU does.
pub fn opening(record: &Analysed) -> Vec<String> {
    let lines = record.cases.iter().filter_map(|case| {
        let (sentences, _) = story(held_up_call(case)?)?;
        Some(if record.cases.len() > 1 {
            format!("{}: {sentences}", case.label)
        } else {
            sentences
        })
    });
    lines.filter(|_| record.cases.len() <= MAX_CASES_IN_OPENING).collect()
}

/// Returns the sentences on a call, and the wait that they name.
fn story(call: &Call) -> Option<(String, &Wait)> {
    let (name, latency) = (&call.name, call.latency_ns?);
    let [usual, slow, longest] = [latency.p50, latency.p99, latency.max].map(nanoseconds);
    let (all, slowest) = (known(&call.waits).next()?, known(&call.slowest_waits).next());
    let is_most = |wait: &&Wait| call.count > 1 && wait.seconds > call.seconds / 2.0;
    let (how_slow, who, wait) = match slowest {
        Some(wait) if call.count >= 100 && latency.p99 >= MIN_TAIL_FACTOR * latency.p50 => {
            (format!("1 {name} in 100 takes {slow}, against {usual} for most."), "Those wait", wait)
        }
        Some(wait) if is_most(&wait) => (
            format!("{name} takes up to {longest}, against {usual} for most."),
            "The slowest calls wait",
            wait,
        ),
        _ => (format!("{name} usually takes {usual}."), "It waits", all),
    };
    let rest = (all.name != wait.name && all.seconds > call.seconds / 2.0)
        .then(|| format!(" Most of its time goes on waiting for {}.", phrase(all)));
    Some((format!("{how_slow} {who} for {}.{}", phrase(wait), rest.unwrap_or_default()), wait))
}

pub fn table(document: &mut Document, summary: &Summary) {
    let sum = |waits: &[Wait]| waits.iter().map(|wait| wait.seconds).sum::<f64>();
    let in_calls: f64 = summary.calls.iter().map(|call| call.seconds).sum();
    let shown = summary.waits.iter().filter(|wait| wait.seconds >= MIN_SHOWN_SHARE * in_calls);
    document.table(shown.map(|wait| {
        let slowest = summary.slowest_waits.iter().find(|one| one.name == wait.name);
        let cause =
            |one: &Cause| format!("{} {}", full_name(one), percent(one.seconds / wait.seconds));
        Row::new("calls waited for", wait.name.word())
            .number("time", seconds(wait.seconds))
            .number("share", percent(wait.seconds / sum(&summary.waits)))
            .number(
                "in slowest 1%",
                slowest.map(|one| percent(one.seconds / sum(&summary.slowest_waits))),
            )
            .text(
                "behind",
                non_empty(joined(wait.caused_by.iter().take(MAX_CAUSES).map(cause), ", ")),
            )
    }));
}

/// Says what cures the waits that matter, or that no calls could be traced.
pub fn notes(record: &Analysed) -> Vec<String> {
    let held_up = record.cases.iter().filter_map(held_up_call);
    let waits = held_up.flat_map(|call| {
        story(call).map(|(_, wait)| wait).into_iter().chain(known(&call.waits).next())
    });
    let cures = distinct(waits.map(|wait| wait.name)).into_iter().map(|kind| {
        let (awaited, cure) = words(kind);
        format!("To wait less for {awaited}, {cure}.")
    });
    let is_untraced =
        |case: &AnalysedCase| !case.profiles.is_empty() && traced_trials(case).is_empty();
    let lacks_calls = record.cases.iter().any(is_untraced);
    let note =
        "System calls and waits were not traced. That needs eBPF, and root outside a container.";
    cures.chain(lacks_calls.then(|| note.to_owned())).collect()
}

/// Says how much longer one side waits. `per` is the unit of work in words.
pub fn difference(change: &Growth, [baseline, other]: [&str; 2], per: &str) -> Option<String> {
    let (slower, faster) = if change.more_ns > 0.0 { (other, baseline) } else { (baseline, other) };
    let (time, (awaited, _)) =
        (nanoseconds(change.more_ns.abs()), words(change.name.parse().ok()?));
    Some(format!("{slower} waits {time} longer {per} than {faster} for {awaited}."))
}
