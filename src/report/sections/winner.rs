//! The sentence that says which of some rivals is the faster or the cheaper.

use itertools::Itertools;

use super::huge_pages;
use crate::analysis::more_trials;
use crate::plan::format::{percent, plural};
use crate::record::{Analysed, AnalysedCase, Metric, Ranking};
use crate::report::describe::{factor, factor_interval};
use crate::report::lists::in_prose;

/// A sentence names this many cases.
const MAX_NAMED: usize = 4;

/// Returns the words for the best, and the verb and adjectives for a better and a worse case.
fn words(metric: Metric) -> [&'static str; 4] {
    match metric {
        Metric::UntilOnDisk => {
            ["the first to have its data on disk", "has its data on disk", "sooner", "later"]
        }
        _ if metric.is_cpu() => ["the cheapest in CPU", "costs", "less CPU", "more CPU"],
        _ => ["the fastest", "is", "faster", "slower"],
    }
}

pub fn sentence(record: &Analysed, ranking: &Ranking) -> String {
    let Ranking { metric, job, leaders, behind, lead, are_the_same } = ranking;
    let [best, verb, better, worse] = words(*metric);
    let op = shared_op(record, ranking);
    let label = |case: usize| {
        record.cases[case].label.split(' ').filter(|word| Some(*word) != op).join(" ")
    };
    let named = |cases: &[usize]| {
        let rest = cases.len().saturating_sub(MAX_NAMED) as u64;
        let first = cases.iter().take(MAX_NAMED).map(|&case| label(case));
        in_prose(first.chain((rest > 0).then(|| plural(rest, "other"))))
    };
    let times = |way: &str| match lead {
        Some(by) => format!("{} times {way}", factor(by.mean)),
        None => way.to_owned(),
    };
    let interval = lead.map(factor_interval).unwrap_or_default();
    let text = match (&leaders[..], &behind[..]) {
        // The first case is the user's baseline, so the other is what they asked about.
        (&[winner], &[loser]) => {
            let (way, [baseline, other]) =
                if winner < loser { (worse, [winner, loser]) } else { (better, [loser, winner]) };
            format!("{} {verb} {} than {}{interval}", label(other), times(way), label(baseline))
        }
        (&[winner], &[next, ..]) => {
            format!(
                "{} is {best}. Next is {}, which {verb} {}{interval}",
                label(winner),
                label(next),
                times(worse)
            )
        }
        (_, []) if *are_the_same => {
            let alike = if metric.is_cpu() { "cost the same CPU" } else { "are equally fast" };
            format!("{} {alike}, within {}", named(leaders), percent(record.settings.margin()))
        }
        (_, []) => format!("The trials cannot tell which is {best} of {}", named(leaders)),
        _ => format!("{} are {best}, in no clear order", named(leaders)),
    };
    let topic = job.as_deref().or(op).map(|topic| format!("{topic}: ")).unwrap_or_default();
    let compared = leaders.iter().chain(behind.first()).filter(|_| metric.is_cpu());
    format!("{topic}{text}{}.", huge_pages::caveat(compared.map(|&case| &record.cases[case])))
}

/// Returns the operation that every rival's label names, so that a sentence can name it once.
fn shared_op<'a>(record: &'a Analysed, ranking: &Ranking) -> Option<&'a str> {
    let op = &record.cases[*ranking.leaders.first()?].workloads.first()?.op;
    let is_named = |&case: &usize| {
        let label = &record.cases[case].label;
        label != op && label.split(' ').filter(|word| word == op).count() == 1
    };
    let is_shared = ranking.leaders.iter().chain(&ranking.behind).all(is_named);
    (is_shared && ranking.job.is_none()).then_some(op)
}

/// Says what would settle the rankings, if none has an order.
pub fn advice(record: &Analysed) -> Option<String> {
    let is_open =
        |one: &Ranking| one.leaders.len() > 1 && one.behind.is_empty() && !one.are_the_same;
    let has_order = record.rankings.iter().any(|one| !one.behind.is_empty());
    let is_wanted = record.gate.is_none() && !has_order && record.rankings.iter().any(is_open);
    is_wanted.then(|| more_trials().sentence(record.advice_command()))
}

/// Names the slowest and the fastest of cases that do different work, and so are no rivals.
pub fn extremes(cases: &[&AnalysedCase]) -> Option<String> {
    let metric = cases.first()?.load.judged_metrics()[0];
    let known =
        cases.iter().filter_map(|case| Some((metric.loss(case.figure(metric, None)?.mean), case)));
    let ends = known.minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option()?;
    let [fastest, slowest] = [ends.0.1, ends.1.1]
        .map(|case| Some(format!("{} for {}", phrase(case, metric, None)?, case.label)));
    Some(format!("The speed ranges from {} to {}.", slowest?, fastest?))
}

/// Gives a figure with the words that say what it is.
pub fn phrase(case: &AnalysedCase, metric: Metric, job: Option<&str>) -> Option<String> {
    let value = metric.unit().show(case.figure(metric, job).filter(|one| one.mean > 0.0)?.mean);
    let title = metric.title(case.load);
    Some(match metric {
        Metric::BytesPerSecond | Metric::UntilOnDisk => value,
        Metric::WallSeconds => format!("{value} a run"),
        Metric::Commits => format!("{value} commits a second"),
        Metric::Cores => format!("{value} cores of CPU"),
        _ if metric.is_cpu() => format!("{value} of {title}"),
        _ => format!("{value} {title}"),
    })
}
