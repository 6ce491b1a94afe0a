//! The answer to a sweep of rates: the load at which latency turns up.

use crate::analysis::RATE_SETTING;
use crate::plan::Setting;
use crate::plan::format::{count, nanoseconds};
use crate::record::{LoadCurve, Record};
use crate::report::lists::{joined, non_empty};

/// The words for one case of a curve.
struct Load {
    name: String,
    iops: String,
    p99: String,
}

pub fn answers(record: &Record) -> Vec<String> {
    let answer = |curve: &LoadCurve| {
        let shared = record.cases[*curve.cases.first()?].variant.iter();
        let shared = shared.filter(|(option, _)| *option != RATE_SETTING);
        let shared = joined(shared.map(|(option, value)| Setting::label_of(option, value)), " ");
        Some(joined([non_empty(shared), Some(sentences(record, curve)?)], ": "))
    };
    record.load_curves.iter().filter_map(answer).collect()
}

fn load(record: &Record, case: usize) -> Option<Load> {
    let (case, summary) = (&record.cases[case], record.cases[case].summary.as_ref()?);
    let offered = format!("{} IOPS", count(case.paced_iops?));
    let name = match case.variant.get(RATE_SETTING)? {
        rate if rate.ends_with("iops") => offered,
        rate => format!("{} ({offered})", Setting::label_of(RATE_SETTING, rate)),
    };
    let p99 = nanoseconds(summary.felt_latency_ns()?.p99_estimate.mean);
    Some(Load { name, iops: count(summary.overall.iops.mean), p99 })
}

fn sentences(record: &Record, curve: &LoadCurve) -> Option<String> {
    let load = |case: &usize| load(record, *case);
    let Some(turn_case) = curve.turn else {
        let (first, last) = (load(curve.cases.first()?)?, load(curve.cases.last()?)?);
        return Some(format!(
            "Latency does not turn up as far as {}: p99 is {} there, and {} at {}.",
            last.name, last.p99, first.p99, first.name
        ));
    };
    let Load { name, iops, p99 } = load(&turn_case)?;
    let Some(quickest_case) = curve.quickest else {
        return Some(format!(
            "Even the lightest load, {name}, is too much: the target reaches {iops} IOPS, with a p99 of {p99}."
        ));
    };
    let quickest = load(&quickest_case)?;
    let before = curve.cases.iter().take_while(|case| **case != turn_case).last()?;
    let holds = load(before).filter(|_| *before != quickest_case);
    let sentences = [
        Some(format!(
            "Latency turns up at {name}: p99 is {p99} there, against {} at {}.",
            quickest.p99, quickest.name
        )),
        curve.overloaded.then(|| format!("The target falls behind, at {iops} IOPS.")),
        holds.map(|holds| format!("It holds up to {}, with a p99 of {}.", holds.name, holds.p99)),
        (!curve.clear && !curve.overloaded)
            .then(|| "These trials cannot rule out that the rise is noise.".to_owned()),
    ];
    Some(joined(sentences, " "))
}
