//! What `tune` found.

use super::huge_pages;
use crate::plan::format::{self, BYTES_PER_SECOND, NANOSECONDS, PLAIN, digits, plural};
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
        let named = [tuning.best, tuning.first_to_break];
        shown.retain(|one| tuning.frontier.contains(&one.case) || named.contains(&Some(one.case)));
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

    let Some(best) = point_of(tuning.best, tuning) else { return };
    let doubt = tuning.unproved_bytes_per_second.map(|rate| {
        format!(
            "The search saw up to {}, which fresh trials did not bear out; a larger --budget or a \
             quieter machine would tell.",
            format::rate(rate)
        )
    });
    document.lines(Tone::Plain, proof(best, record, tuning).into_iter().chain(doubt));
    document.blocks.extend(tuning.command.clone().map(|line| Block::Preformatted(vec![line])));
    let mut workloads = record.cases[best.case].workloads.iter();
    let destroys = workloads.any(|w| w.op != Op::Read && w.target.kind != TargetKind::Directory);
    let consent = "That line overwrites the target, so it will ask for your consent again.";
    document.lines(Tone::Quiet, destroys.then(|| consent.to_owned()));
}

fn point_of(case: Option<usize>, tuning: &Tuning) -> Option<&Candidate> {
    tuning.points.iter().find(|point| Some(point.case) == case)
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
    let rates = tuning.points.iter().filter(|point| point.offered_iops.is_some()).count();
    let tried =
        format!("The search tried {} of {candidates} {ending}", tuning.points.len() - rates);
    let paced = format!(
        "It also tried {} for settings that break the bound flat out.",
        plural(rates as u64, "lower rate")
    );
    joined([Some(tried), (rates > 0).then_some(paced)], " ")
}

fn figures(best: &Candidate, record: &Record) -> String {
    let case = &record.cases[best.case];
    let (rate, cores) = match &case.summary {
        Some(summary) if best.fresh => (
            with_interval(summary.overall.bytes_per_second, BYTES_PER_SECOND),
            summary.cpu.cores.map(|cores| with_interval(cores, PLAIN)),
        ),
        _ => (format::rate(best.bytes_per_second), Some(digits(best.cores))),
    };
    let iops = format::count(best.iops);
    let p99 = format::nanoseconds(best.p99_ns);
    let pages = huge_pages::caveat([case]);
    let cores = cores.map(|cores| format!(", for {cores} cores")).unwrap_or_default();
    format!("{rate}, {iops} IOPS and a p99 of {p99}{cores}{pages}")
}

fn proof(best: &Candidate, record: &Record, tuning: &Tuning) -> Option<String> {
    let trials = plural(best.trials, "fresh trial");
    (tuning.outcome == Outcome::Confirmed)
        .then(|| format!("Confirmed in {trials}: {}.", figures(best, record)))
}

pub fn answer(document: &mut Document, record: &Record, tuning: &Tuning) {
    let Some(best) = point_of(tuning.best, tuning) else {
        return document.lines(Tone::Failure, ["No trial was finished.".to_owned()]);
    };
    let (label, bound) = (&record.cases[best.case].label, tuning.max_p99_ns.map(bound));
    let latency = bound.as_ref().map(|bound| format!("a p99 within {bound}"));
    let wanted = joined([tuning.goal.clone(), latency], " with ");
    let (rate, cores) = (format::rate(best.bytes_per_second), digits(best.cores));
    let (iops, figures) = (format::count(best.iops), figures(best, record));
    let line = match (tuning.outcome, bound) {
        (Outcome::Confirmed, _) if tuning.goal.is_some() => {
            format!("The least CPU found for {wanted} is {cores} cores, with {label}.")
        }
        (Outcome::Confirmed, Some(bound)) => format!(
            "{iops} IOPS ({rate}) with p99 under {bound}, from {label}; {}.",
            breach(best, record, tuning)
        ),
        (Outcome::Confirmed, None) => format!(
            "Use {label}: {rate} ({iops} IOPS) for {cores} cores. That is the knee, past which more CPU buys little speed."
        ),
        (Outcome::OutOfReach, _) => {
            format!("Out of reach: nothing gave {wanted}. The best found is {label}: {figures}.")
        }
        (Outcome::Unconfirmed, _) => {
            format!("Not confirmed: the best so far is {label}, at {figures}.")
        }
    };
    let has_failed = tuning.outcome != Outcome::Confirmed && !wanted.is_empty();
    document.lines(if has_failed { Tone::Failure } else { Tone::Strong }, [line]);
}

/// As it was typed: `2 ms`, not `2.00 ms`.
fn bound(ns: f64) -> String {
    let scale = NANOSECONDS.scale_for(ns);
    format!("{}{}", format::exact(ns / scale.factor), scale.unit)
}

/// What breaks the bound, named by how it differs from the best.
fn breach(best: &Candidate, record: &Record, tuning: &Tuning) -> String {
    let Some(point) = point_of(tuning.first_to_break, tuning) else {
        return "nothing faster was found that breaks it".to_owned();
    };
    let [kept, broke] = [best, point].map(|point| &record.cases[point.case]);
    let name = match (kept.workloads.first(), broke.workloads.first()) {
        (Some(a), Some(b))
            if (&a.engine, &a.mode, a.block_bytes) == (&b.engine, &b.mode, b.block_bytes) =>
        {
            match (a.depth == b.depth, a.threads == b.threads) {
                (true, true) if best.offered_iops.is_some() => "running flat out".to_owned(),
                (false, true) => format!("depth {}", b.depth),
                (true, false) => format!("going to {}", plural(b.threads, "thread")),
                _ => broke.label.clone(),
            }
        }
        _ => broke.label.clone(),
    };
    format!("{name} breaks it, with {}", format::nanoseconds(point.p99_ns))
}
