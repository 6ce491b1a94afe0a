//! What `tune` found.

use itertools::Itertools;

use super::huge_pages;
use crate::plan::format::{self, NANOSECONDS, digits, plural};
use crate::record::{Analysed, Candidate, Outcome, Tuned};
use crate::report::document::{Block, Document, Tone};
use crate::report::table::Row;

/// With a goal, the rest of the candidates are only in the record.
const MAX_ROWS: usize = 8;

fn point_of<'a>(case: Option<usize>, tuning: &'a Tuned) -> Option<&'a Candidate> {
    tuning.points.iter().find(|point| Some(point.case) == case)
}

pub fn answer(document: &mut Document, record: &Analysed, tuning: &Tuned) {
    let Some(best) = point_of(tuning.best, tuning) else {
        return document.lines(Tone::Failure, ["No trial was finished.".to_owned()]);
    };
    // The bound is shown as it was typed: `2 ms`, not `2.00 ms`.
    let bound = tuning.max_p99_ns.map(|ns| {
        let scale = NANOSECONDS.scale_for(ns);
        format!("p99 under {}{}", format::exact(ns / scale.factor), scale.unit)
    });
    let wanted = tuning.goal.iter().chain(&bound).join(" with ");
    let case = &record.cases[best.case];
    let (label, cores, pages) = (&case.label, digits(best.cores), huge_pages::caveat([case]));
    let (rate, iops) = (format::rate(best.bytes_per_second), format::count(best.iops));
    let p99 = format::nanoseconds(best.p99_ns);
    let figures = format!("{rate}, {iops} IOPS and a p99 of {p99}, for {cores} cores{pages}");
    let line = match tuning.outcome {
        Outcome::Confirmed if tuning.goal.is_some() => {
            format!("The least CPU found for {wanted} is with {label}: {figures}.")
        }
        Outcome::Confirmed if bound.is_some() => {
            let breach = point_of(tuning.first_to_break, tuning).map(|point| {
                let p99 = format::nanoseconds(point.p99_ns);
                format!("; {} breaks it, with {p99}", record.cases[point.case].label)
            });
            let breach = breach.unwrap_or_default();
            format!("{iops} IOPS ({rate}) with {wanted}, from {label}{breach}.")
        }
        Outcome::Confirmed => format!(
            "Use {label}: {figures}. That is the knee, past which more CPU buys little speed."
        ),
        Outcome::OutOfReach => {
            format!("Out of reach: nothing gave {wanted}. The best found is {label}: {figures}.")
        }
        Outcome::Unconfirmed => format!("Not confirmed: the best so far is {label}: {figures}."),
    };
    let has_failed = tuning.outcome != Outcome::Confirmed && !wanted.is_empty();
    document.lines(if has_failed { Tone::Failure } else { Tone::Strong }, [line]);
}

pub fn add(document: &mut Document, record: &Analysed, tuning: &Tuned) {
    let mut shown = tuning.points.iter().collect_vec();
    if tuning.frontier.is_empty() {
        shown.truncate(MAX_ROWS);
    } else {
        let named = [tuning.best, tuning.first_to_break];
        shown.retain(|one| tuning.frontier.contains(&one.case) || named.contains(&Some(one.case)));
        shown.sort_by(|a, b| a.bytes_per_second.total_cmp(&b.bytes_per_second));
        document.heading("The frontier of speed against CPU");
    }
    document.table(shown.into_iter().map(|point| row(point, record, tuning)));

    let ending = match (record.complete, tuning.converged) {
        (false, _) => "before it was cut off",
        (true, true) => "until no neighbour of the best did better",
        (true, false) => "in the budget; a larger one may find better",
    };
    let tried = tuning.points.iter().filter(|point| point.offered_iops.is_none()).count();
    let all = plural(tuning.candidates, "candidate");
    let doubt = tuning.unproved_bytes_per_second.map(|rate| {
        format!("It saw up to {}, which fresh trials did not bear out.", format::rate(rate))
    });
    let coverage = format!("The search tried {tried} of {all} {ending}.");
    document.lines(Tone::Quiet, [coverage].into_iter().chain(doubt));
    document.blocks.extend(tuning.command.clone().map(|line| Block::Preformatted(vec![line])));
}

fn row(point: &Candidate, record: &Analysed, tuning: &Tuned) -> Row {
    let remark = match tuning.outcome {
        _ if point.cached => "served by a cache",
        Outcome::Confirmed if tuning.best == Some(point.case) => "winner",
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
