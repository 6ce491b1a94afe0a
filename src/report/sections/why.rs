//! What the CPU was doing, what a command called and waited for, and why two tolls differ.

use itertools::Itertools;

use super::waits;
use crate::analysis::why::ActivityKind;
use crate::plan::format::{self, percent, size};
use crate::record::{
    Activity, Analysed, CallChange, CostDifference, CpuSummary, Growth, Latency, Role, Summary,
    WorkUnit,
};
use crate::report::describe::factor;
use crate::report::document::Document;
use crate::report::lists::{distinct, joined, non_empty};
use crate::report::table::{Row, bar};

/// Activities with a smaller share of the toll are left to the record.
const MIN_SHOWN_SHARE: f64 = 0.005;
/// From this share of some toll, an activity is explained.
const MIN_EXPLAINED_SHARE: f64 = 0.2;
const MAX_IN_A_LINE: usize = 4;
pub const MAX_CALLS_IN_BRIEF: usize = 4;
const MAX_CALLS_COMPARED: usize = 3;

/// Returns the activities that are worth showing, each with its share of the toll.
fn shown(cpu: &CpuSummary) -> impl Iterator<Item = (&Activity, f64)> {
    let shares =
        cpu.activities.iter().map(|activity| (activity, activity.cores / cpu.parts_cores()));
    shares.filter(|(_, share)| *share >= MIN_SHOWN_SHARE)
}

/// Adds the tables for the long format of one case.
pub fn details(document: &mut Document, summary: &Summary) {
    let cpu = &summary.cpu;
    document.table(shown(cpu).map(|(activity, share)| {
        let margin = Some(activity.margin_cores / cpu.parts_cores()).filter(|share| *share > 0.0);
        Row::new("what the CPU was doing", &activity.name)
            .number("cores", format!("{:.4}", activity.cores))
            .number("share", percent(share))
            .number("", margin.map(|share| format!("±{:.1}", share * 100.0)))
            .text("", bar(share))
    }));
    call_tables(document, summary, usize::MAX);
}

/// Adds so many of the calls that took longest, and what all calls waited for.
pub fn call_tables(document: &mut Document, summary: &Summary, most: usize) {
    let longest = summary.calls.iter().sorted_by(|a, b| b.seconds.total_cmp(&a.seconds));
    document.table(longest.take(most).map(|call| {
        let latency = |pick: fn(Latency) -> f64| call.latency_ns.map(pick).map(format::nanoseconds);
        Row::new("system call", &call.name)
            .number("count", call.count.to_string())
            .number("bytes", call.kind.moves_data().then(|| size(call.bytes)))
            .number("time", format::seconds(call.seconds))
            .minor_number("each", format::seconds(call.seconds / call.count.max(1) as f64))
            .number("median", latency(|ns| ns.p50))
            .number("p99", latency(|ns| ns.p99))
            .number("max", latency(|ns| ns.max))
    }));
    waits::table(document, summary);
}

pub fn time_shares(summary: &Summary) -> Option<String> {
    let shares = summary.time_shares?;
    let [on_cpu, storage, other] =
        [shares.on_cpu, shares.storage_wait, shares.other_wait].map(percent);
    Some(format!(
        "{on_cpu} of its time on a CPU, {storage} waiting for storage, {other} waiting otherwise"
    ))
}

/// Adds one line for each case.
pub fn table(document: &mut Document, record: &Analysed) {
    document.table(record.summarised().filter_map(|(_, case, summary)| {
        let largest = shown(&summary.cpu).take(MAX_IN_A_LINE);
        let text = joined(
            largest.map(|(activity, share)| format!("{} {}", activity.name, percent(share))),
            ", ",
        );
        Some(Row::new("", &case.label).text("what the CPU was doing", non_empty(text)?))
    }));
}

/// Explains the larger activities.
pub fn meanings(record: &Analysed) -> Vec<String> {
    let all = record.summarised().flat_map(|(.., summary)| shown(&summary.cpu));
    let large = all
        .filter(|(_, share)| *share >= MIN_EXPLAINED_SHARE)
        .map(|(activity, _)| activity.name.as_str());
    let meaning = |name| format!("{name}: {}", ActivityKind::named(name).meaning);
    distinct(large).into_iter().map(meaning).collect()
}

pub fn note(record: &Analysed) -> Option<String> {
    let was_sampled_as_it_ran = record.cases.iter().any(|case| {
        !case.profiles.is_empty() && case.trials.iter().all(|trial| trial.role != Role::Profile)
    });
    let note = "It was sampled as it ran, so its figures include the cost of sampling.";
    was_sampled_as_it_ran.then(|| note.to_owned())
}

/// Says why two tolls differ, with the dearer case as the subject.
pub fn sentences(difference: &CostDifference, [baseline, other]: [&str; 2]) -> Vec<String> {
    let more_ns = difference.more_ns.unwrap_or(0.0);
    let sign = more_ns.signum();
    let (dearer, cheaper) = if sign > 0.0 { (other, baseline) } else { (baseline, other) };
    let amounts = |sign: f64| {
        let alike = difference.activities.iter().filter(|growth| growth.more_ns * sign > 0.0);
        let amount = |Growth { name, more_ns }: &Growth| {
            format!("{} {}", format::nanoseconds(more_ns.abs()), ActivityKind::named(name).phrase)
        };
        non_empty(joined(alike.take(MAX_IN_A_LINE).map(amount), ", "))
    };
    let per = match difference.per {
        WorkUnit::Io => "per I/O",
        WorkUnit::Mib => "per MiB",
        WorkUnit::Run => "per run",
    };
    let more = amounts(sign).map(|more| format!(": {more}")).unwrap_or_default();
    let less = amounts(-sign).map(|less| format!(" It saves {less}.")).unwrap_or_default();
    let cost = (!more.is_empty() || !less.is_empty()).then(|| {
        let time = format::nanoseconds(more_ns.abs());
        format!("{dearer} costs {time} more {per} than {cheaper}{more}.{less}")
    });
    let calls = difference
        .calls
        .iter()
        .take(MAX_CALLS_COMPARED)
        .map(|change| calls(change, [baseline, other]));
    let waits =
        difference.waits.iter().filter_map(|one| waits::difference(one, [baseline, other], per));
    calls.chain(waits).chain(cost).collect()
}

fn calls(change: &CallChange, [baseline, other]: [&str; 2]) -> String {
    let mut sides = [(baseline, change.baseline_count), (other, change.other_count)];
    sides.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ([(busier, more), (idler, fewer)], call) = (sides, &change.name);
    if fewer == 0.0 {
        format!("{busier} makes {more:.0} {call} calls, and {idler} none.")
    } else {
        format!(
            "{busier} makes {} times as many {call} calls as {idler} ({more:.0} against {fewer:.0}).",
            factor(more / fewer)
        )
    }
}

/// Lists the functions that changed most, from the baseline to the other.
pub fn functions(document: &mut Document, difference: &CostDifference) {
    let title = match difference.per {
        WorkUnit::Io => "change per I/O",
        WorkUnit::Mib => "change per MiB",
        WorkUnit::Run => "change per run",
    };
    document.table(difference.functions.iter().map(|Growth { name, more_ns }| {
        let sign = if *more_ns > 0.0 { "+" } else { "" };
        Row::new("function", name).number(title, format!("{sign}{}", format::nanoseconds(*more_ns)))
    }));
}
