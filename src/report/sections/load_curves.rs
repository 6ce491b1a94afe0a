//! The answer to a sweep of rates: the load at which latency turns up.

use crate::analysis::RATE_SETTING;
use crate::plan::Setting;
use crate::plan::format::{count, nanoseconds};
use crate::record::{Analysed, LoadCurve};
use crate::report::lists::{joined, non_empty};

pub fn answers(record: &Analysed) -> Vec<String> {
    let answer = |curve: &LoadCurve| {
        let shared = record.cases[*curve.cases.first()?].variant.iter();
        let shared = shared.filter(|(option, _)| *option != RATE_SETTING);
        let shared = joined(shared.map(|(option, value)| Setting::label_of(option, value)), " ");
        Some(joined([non_empty(shared), Some(sentences(record, curve)?)], ": "))
    };
    record.load_curves.iter().filter_map(answer).collect()
}

/// Returns the words for a case's load, and for its p99.
fn load(record: &Analysed, case: usize) -> Option<(String, String)> {
    let case = &record.cases[case];
    let offered = format!("{} IOPS", count(case.paced_iops?));
    let name = match case.variant.get(RATE_SETTING)? {
        rate if rate.ends_with("iops") => offered,
        rate => format!("{} ({offered})", Setting::label_of(RATE_SETTING, rate)),
    };
    Some((name, nanoseconds(case.summary.as_ref()?.felt_latency_ns()?.p99_estimate.mean)))
}

fn sentences(record: &Analysed, curve: &LoadCurve) -> Option<String> {
    let (name, p99) = load(record, curve.turn.or(curve.cases.last().copied())?)?;
    let Some(turn) = curve.turn else {
        return Some(format!("Latency does not turn up as far as {name}: p99 is {p99} there."));
    };
    let Some((quickest, least_p99)) = curve.quickest.and_then(|case| load(record, case)) else {
        return Some(format!("Even the lightest load, {name}, is too much: p99 is {p99}."));
    };
    let (holds, held_p99) =
        load(record, *curve.cases.iter().take_while(|case| **case != turn).last()?)?;
    let caveat = match (curve.overloaded, curve.clear) {
        (true, _) => " At the turn, the target falls behind.",
        (false, true) => "",
        (false, false) => " These trials cannot rule out that the rise is noise.",
    };
    Some(format!(
        "Latency turns up at {name}: p99 is {p99} there, against {least_p99} at {quickest}. It \
         holds up to {holds}, with a p99 of {held_p99}.{caveat}"
    ))
}
