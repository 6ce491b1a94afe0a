//! What a report opens with: what failed, then the answer to its command's question.

use itertools::Itertools;

use super::{
    crystaldiskmark, failures, huge_pages, layers, load_curves, owners, requirements, tune, waits,
    winner,
};
use crate::analysis;
use crate::record::{Analysed, AnalysedCase};
use crate::report::document::{Document, Tone};
use crate::report::gate;

/// More lines than this are no longer read at a glance.
const MAX_LINES: usize = 6;
/// So many cases that have no rivals get a line each.
const MAX_NAMED: usize = 4;

pub fn add(document: &mut Document, record: &Analysed) {
    let failed = failures::lines(record).into_iter().chain(requirements::unmet(record));
    document.lines(Tone::Failure, failed);
    if let Some(outcome) = analysis::gate::outcome(record) {
        let advice = match analysis::gate::budget_seconds_to_settle(record) {
            Some(seconds) => format!("More rounds would settle it: --budget {seconds:.0}s."),
            None => {
                "That is too near the limit for this noise: raise --budget or the limit.".into()
            }
        };
        gate::headline(document, &outcome, &advice);
    } else if let Some(tuning) = &record.tuning {
        tune::answer(document, record, tuning);
    } else if let Some(found) = &record.layers {
        document.lines(Tone::Strong, layers::conclusion(record, found));
    } else if let Some((_, summary)) = owners::traced_machine(record) {
        document.lines(Tone::Strong, owners::answer(summary, &record.settings));
    } else if crystaldiskmark::is_imitated(record) {
        document.lines(Tone::Strong, crystaldiskmark::answer(record));
    } else if !record.load_curves.is_empty() {
        document.lines(Tone::Strong, at_a_glance(load_curves::answers(record)));
    } else {
        let (alone, rivals): (Vec<_>, Vec<_>) =
            record.rankings.iter().partition(|one| one.leaders.len() + one.behind.len() == 1);
        let alone = Vec::from_iter(alone.iter().map(|one| &record.cases[one.leaders[0]]));
        // Where there are many groups, the table has the CPU, and the answer has room for each speed.
        let has_room = rivals.len() <= MAX_LINES;
        let rivals = rivals.into_iter().filter(|one| has_room || !one.metric.is_cpu());
        let lines = rivals.map(|ranking| winner::sentence(record, ranking)).chain(figures(&alone));
        // A comparison opens with its winner.
        let mut lines = at_a_glance(lines.collect());
        let place = if record.cases.len() == 1 { 0 } else { lines.len() };
        lines.splice(place..place, waits::opening(record));
        document.lines(Tone::Strong, lines);
    }
}

fn at_a_glance(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines.push("The table has the other cases.".to_owned());
    }
    lines
}

/// Gives the speed of each case that has no rival, and its cost if there are few.
fn figures(cases: &[&AnalysedCase]) -> Vec<String> {
    let first = |case: &AnalysedCase, job: Option<&str>, is_cpu| {
        let metrics = case.load.metrics().iter().filter(|metric| metric.is_cpu() == is_cpu);
        metrics.copied().find_map(|metric| winner::phrase(case, metric, job))
    };
    let speed = |case: &AnalysedCase| match &case.jobs()[..] {
        [] | [_] => first(case, None, false),
        jobs => {
            let each = jobs.iter().filter_map(|(name, _)| {
                Some(format!("{name} at {}", first(case, Some(*name), false)?))
            });
            Some(each.take(MAX_NAMED).join(" and "))
        }
    };
    if cases.len() > MAX_NAMED {
        return Vec::from_iter(winner::extremes(cases));
    }
    let line = |case: &&AnalysedCase| {
        let cost = first(case, None, true).map(|cost| cost + &huge_pages::caveat([*case]));
        let parts = [speed(case), cost].into_iter().flatten().join(", for ");
        (!parts.is_empty()).then(|| format!("{}: {parts}.", case.label))
    };
    cases.iter().filter_map(line).collect()
}
