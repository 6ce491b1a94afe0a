//! What a report opens with: what failed, then the answer to its command's question.

use itertools::Itertools;

use super::{failures, huge_pages, layers, load_curves, owners, requirements, tune, waits};
use crate::analysis;
use crate::plan::format::plural;
use crate::record::{Analysed, AnalysedCase, Metric, Ranking};
use crate::report::describe::{factor, factor_interval};
use crate::report::document::{Document, Tone};
use crate::report::gate;
use crate::report::lists::in_prose;

/// More lines than this are no longer read at a glance.
const MAX_LINES: usize = 6;
/// A sentence names this many cases, or this many figures of a case's speed.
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
    } else if !record.load_curves.is_empty() {
        document.lines(Tone::Strong, at_a_glance(load_curves::answers(record)));
    } else {
        let lines = record.rankings.iter().flat_map(|ranking| match ranking.leaders[..] {
            [only] if ranking.behind.is_empty() => figures(&record.cases[only]),
            _ => vec![winner(record, ranking)],
        });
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

/// Gives a figure with the words that say what it is.
fn phrase(case: &AnalysedCase, metric: Metric, job: Option<&str>) -> Option<String> {
    let value = metric.unit().show(case.figure(metric, job).filter(|one| one.mean > 0.0)?.mean);
    let title = metric.title(case.load);
    Some(match metric {
        Metric::BytesPerSecond | Metric::UntilOnDisk => value,
        Metric::WallSeconds => format!("{value} a run"),
        Metric::Commits => format!("{value} commits a second"),
        Metric::Cores => format!("{value} cores of CPU"),
        Metric::LatencyP50Ns | Metric::LatencyP99Ns => format!("a {title} of {value}"),
        _ if metric.is_cpu() => format!("{value} of {title}"),
        _ => format!("{value} {title}"),
    })
}

/// Gives the speed and the cost of a case that has no rival.
fn figures(case: &AnalysedCase) -> Vec<String> {
    let (cpu, others): (Vec<Metric>, Vec<_>) =
        case.load.metrics().iter().partition(|metric| metric.is_cpu());
    let speed = |job| {
        let own = others.iter().filter(|metric| **metric != Metric::UntilOnDisk);
        in_prose(own.filter_map(|&metric| phrase(case, metric, job)).take(MAX_NAMED))
    };
    let cost = cpu.iter().find_map(|&metric| phrase(case, metric, None));
    let cost = cost.map(|cost| cost + &huge_pages::caveat([case]));
    let (label, jobs) = (&case.label, case.jobs());
    if jobs.len() > 1 {
        let streams = jobs.iter().map(|&(name, _)| format!("{name}: {}.", speed(Some(name))));
        let together = cost.map(|cost| format!("Together they cost {cost}."));
        return streams.take(MAX_NAMED).chain(together).collect();
    }
    let parts = [Some(speed(None)).filter(|speed| !speed.is_empty()), cost];
    let parts = parts.into_iter().flatten().join(", for ");
    Vec::from_iter((!parts.is_empty()).then(|| format!("{label}: {parts}.")))
}

fn winner(record: &Analysed, Ranking { metric, job, leaders, behind, lead }: &Ranking) -> String {
    let label = |case: usize| &record.cases[case].label;
    // Only the first value needs the words that say what it is.
    let value = |index: usize| {
        let (case, job) = (&record.cases[index], job.as_deref());
        let plain = || Some(metric.unit().show(case.figure(*metric, job)?.mean));
        phrase(case, *metric, job)
            .filter(|_| index == leaders[0])
            .or_else(plain)
            .unwrap_or_default()
    };
    let best = match metric {
        Metric::UntilOnDisk => "the first to have its data on disk",
        _ if metric.is_cpu() => "the cheapest",
        _ => "the fastest",
    };
    let mut line = job.iter().map(|job| format!("{job}: ")).join("");
    if let [only] = leaders[..] {
        line += &format!("{} is {best}, at {}", label(only), value(only));
    } else {
        let named = leaders.iter().map(|&case| format!("{} ({})", label(case), value(case)));
        let rest = leaders.len().saturating_sub(MAX_NAMED) as u64;
        let named = named.take(MAX_NAMED).chain((rest > 0).then(|| plural(rest, "other")));
        let named = in_prose(named);
        line += &match behind.is_empty() {
            true => format!("The trials cannot tell which is {best} of {named}"),
            false => format!("{named} are {best}, in no clear order"),
        };
    }
    if metric.is_cpu() {
        line += &huge_pages::caveat(leaders.iter().map(|&case| &record.cases[case]));
    }
    let at = |&case: &usize| format!("{}, at {}", label(case), value(case));
    let place = if leaders.len() == 1 { "next" } else { "clearly behind" };
    line.extend(behind.first().map(|next| format!("; {place} is {}", at(next))));
    line.extend(lead.map(|by| format!(": a factor of {}{}", factor(by.mean), factor_interval(by))));
    line.extend(behind.iter().skip(1).next_back().map(|last| format!(". Last is {}", at(last))));
    line + "."
}
