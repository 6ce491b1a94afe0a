//! What `tune` found.

use super::huge_pages;
use crate::plan::format::{self, BYTES_PER_SECOND, PLAIN, digits, plural};
use crate::plan::{Op, TargetKind};
use crate::record::{Candidate, Outcome, Record, Tuning};
use crate::report::describe::with_interval;
use crate::report::document::{Block, Document, Tone};
use crate::report::lists::joined;
use crate::report::table::Row;

/// With a goal, the rest of the candidates are only in the record.
const MAX_ROWS: usize = 8;

pub fn add(document: &mut Document, record: &Record, tuning: &Tuning) {
    let mut shown: Vec<_> = tuning.points.iter().collect();
    if tuning.frontier.is_empty() {
        shown.truncate(MAX_ROWS);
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
    document.table(shown.into_iter().map(|point| row(point, record, tuning)));
    document.lines(Tone::Quiet, [coverage(record, tuning)]);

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
    document.blocks.extend(tuning.command.clone().map(|line| Block::Preformatted(vec![line])));
    let mut workloads = record.cases[best.case].workloads.iter();
    let destroys = workloads.any(|w| w.op != Op::Read && w.target.kind != TargetKind::Directory);
    let consent = "That line overwrites the target, so it will ask for your consent again.";
    document.lines(Tone::Quiet, destroys.then(|| consent.to_owned()));
}

fn is_best(point: &Candidate, tuning: &Tuning) -> bool {
    tuning.best == Some(point.case)
}

fn row(point: &Candidate, record: &Record, tuning: &Tuning) -> Row {
    let remark = match tuning.outcome {
        _ if point.cached => "served by a cache",
        Outcome::Confirmed if is_best(point, tuning) && tuning.goal.is_some() => "winner",
        Outcome::Confirmed if is_best(point, tuning) => "knee",
        _ if tuning.max_p99_ns.is_some_and(|most| point.p99_ns > most) => "p99 too high",
        _ if !point.meets => "too slow",
        _ => "",
    };
    Row::new("", &record.cases[point.case].label)
        .number("rate", format::rate(point.bytes_per_second))
        .number("IOPS", format::count(point.iops))
        .number("p99", format::nanoseconds(point.p99_ns))
        .number("cores", digits(point.cores))
        .number("trials", format!("{}{}", if point.fresh { "fresh " } else { "" }, point.trials))
        .text("", remark.to_owned())
}

fn coverage(record: &Record, tuning: &Tuning) -> String {
    let ending = match (record.complete, tuning.converged) {
        (false, _) => "before it was cut off.",
        (true, true) => "until no neighbour of the best did better.",
        (true, false) => "in the budget; a larger one may find better.",
    };
    let candidates = plural(tuning.candidates, "candidate");
    format!("The search tried {} of {candidates} {ending}", tuning.points.len())
}

fn conclusion(best: &Candidate, record: &Record, tuning: &Tuning) -> String {
    let case = &record.cases[best.case];
    let (rate, cores) = match &case.summary {
        Some(summary) if best.fresh => (
            with_interval(summary.overall.bytes_per_second, BYTES_PER_SECOND),
            with_interval(summary.cpu.cores, PLAIN),
        ),
        _ => (format::rate(best.bytes_per_second), digits(best.cores)),
    };
    let label = &case.label;
    let iops = format::count(best.iops);
    let p99 = format::nanoseconds(best.p99_ns);
    let pages = huge_pages::caveat([case]);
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
