//! What `tune` found.

use crate::plan::format::{self, BYTES_PER_SECOND, PLAIN, digits, plural};
use crate::plan::{Op, TargetKind};
use crate::record::{Candidate, Outcome, Record, Tuning};
use crate::report::describe::with_interval;
use crate::report::document::Column::{Number, Text};
use crate::report::document::{Block, Document, Tone};
use crate::report::lists::joined;

/// With a goal, the rest of the candidates are only in the record.
const MOST_ROWS: usize = 8;

pub fn add(document: &mut Document, record: &Record) {
    let Some(tuning) = &record.tuning else { return };
    let mut shown: Vec<_> = tuning.points.iter().collect();
    if tuning.frontier.is_empty() {
        shown.truncate(MOST_ROWS);
    } else {
        shown.retain(|point| tuning.frontier.contains(&point.case) || is_best(point, tuning));
        shown.sort_by(|a, b| a.bytes_per_second.total_cmp(&b.bytes_per_second));
    }
    if !shown.is_empty() {
        document.heading(match (&tuning.goal, tuning.frontier.is_empty()) {
            (Some(goal), _) => format!("The best settings, each paced at {goal}"),
            (None, true) => "The best settings".to_owned(),
            (None, false) => "The frontier of speed against CPU".to_owned(),
        });
    }
    let columns = [
        Text(""),
        Number("rate"),
        Number("IOPS"),
        Number("p99"),
        Number("cores"),
        Number("trials"),
        Text(""),
    ];
    document.table(&columns, shown.into_iter().map(|point| row(point, record, tuning)));
    document.lines(Tone::Quiet, [extent(record, tuning)]);

    let Some(best) = tuning.points.iter().find(|point| is_best(point, tuning)) else {
        return document.lines(Tone::Plain, ["No trial was finished.".to_owned()]);
    };
    let doubt = tuning.unproved_bytes_per_second.map(|rate| {
        format!(
            "The search saw up to {}, which fresh trials did not bear out; a larger --budget or a \
             quieter machine would tell.",
            format::rate(rate)
        )
    });
    document.lines(Tone::Plain, [conclusion(best, record, tuning)].into_iter().chain(doubt));
    // Set as a drawing, the line is never wrapped or escaped, so it can be pasted.
    document.blocks.extend(tuning.command.clone().map(|line| Block::Preformatted(vec![line])));
    let mut workloads = record.cases[best.case].workloads.iter();
    let destroys = workloads.any(|w| w.op != Op::Read && w.target.kind != TargetKind::Directory);
    let consent = "That line overwrites the target, so it will ask for your consent again.";
    document.lines(Tone::Quiet, destroys.then(|| consent.to_owned()));
}

fn is_best(point: &Candidate, tuning: &Tuning) -> bool {
    tuning.best == Some(point.case)
}

fn row(point: &Candidate, record: &Record, tuning: &Tuning) -> Vec<String> {
    let remark = match tuning.outcome {
        _ if point.cached => "served by a cache",
        Outcome::Confirmed if is_best(point, tuning) && tuning.goal.is_some() => "winner",
        Outcome::Confirmed if is_best(point, tuning) => "knee",
        _ if tuning.max_p99_ns.is_some_and(|most| point.p99_ns > most) => "p99 too high",
        _ if !point.meets => "too slow",
        _ => "",
    };
    vec![
        record.cases[point.case].label.clone(),
        format::rate(point.bytes_per_second),
        format::count(point.iops),
        format::nanoseconds(point.p99_ns),
        digits(point.cores),
        format!("{}{}", if point.fresh { "fresh " } else { "" }, point.trials),
        remark.to_owned(),
    ]
}

fn extent(record: &Record, tuning: &Tuning) -> String {
    let ending = match () {
        () if !record.complete => "before it was cut off.",
        () if tuning.converged => "until no neighbour of the best did better.",
        () => "in the budget; a larger one may find better.",
    };
    let candidates = plural(tuning.candidates, "candidate");
    format!("The search tried {} of {candidates} {ending}", tuning.points.len())
}

fn conclusion(best: &Candidate, record: &Record, tuning: &Tuning) -> String {
    let case = &record.cases[best.case];
    let (rate, cores) = match case.summary.as_ref().filter(|_| best.fresh) {
        Some(summary) => (
            with_interval(summary.overall.bytes_per_second, BYTES_PER_SECOND),
            with_interval(summary.cpu.cores, PLAIN),
        ),
        None => (format::rate(best.bytes_per_second), digits(best.cores)),
    };
    let (label, iops, p99) =
        (&case.label, format::count(best.iops), format::nanoseconds(best.p99_ns));
    let pages = super::huge_pages::caveat([case]);
    let figures = format!("{rate}, {iops} IOPS and a p99 of {p99}, for {cores} cores{pages}");
    let latency = tuning.max_p99_ns.map(|ns| format!("a p99 within {}", format::nanoseconds(ns)));
    let wanted = joined([tuning.goal.clone(), latency], " with ");
    let proof = format!("Confirmed in {}: {figures}.", plural(best.trials, "fresh trial"));
    match tuning.outcome {
        Outcome::Confirmed if tuning.goal.is_some() => {
            format!("The least CPU found for {wanted} is with {label}. {proof}")
        }
        Outcome::Confirmed => {
            format!("The knee, past which more CPU buys little speed, is {label}. {proof}")
        }
        Outcome::OutOfReach => {
            format!("Out of reach: nothing gave {wanted}. The best found is {label}: {figures}.")
        }
        Outcome::Unconfirmed => format!("Not confirmed: the best so far is {label}, at {figures}."),
    }
}
