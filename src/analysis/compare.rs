//! Chooses the cases of a record to compare, and compares them round by round.

use itertools::Itertools;

use super::bill::Bill;
use super::contrast::{Interval, contrast, count_repeats, counts, is_count, metrics};
use super::families::{Family, RATE_SETTING, families, rivals};
use super::paired::{Pairs, Question};
use super::statistics::DEFAULT_RISK;
use crate::record::{Analysed, Comparison, LoadKind, Metric};

/// Stopping when the intervals look tight favours those that are tight by luck. Halving the risk
/// more than pays for that, as the simulations in the tests show.
const RISK_WHEN_STOPPING_EARLY: f64 = DEFAULT_RISK / 2.0;

pub fn against_first(cases: &[usize]) -> Vec<[usize; 2]> {
    cases.iter().skip(1).map(|&other| [cases[0], other]).collect()
}

fn pairs(record: &Analysed) -> Vec<[usize; 2]> {
    let of_family = |Family { setting, cases }| match setting {
        RATE_SETTING => Vec::new(),
        "layer" => cases.windows(2).flat_map(against_first).collect(),
        // The kernel may have had no huge pages to give.
        "pages" => against_first(&cases)
            .into_iter()
            .filter(|&[a, b]| record.cases[a].pages() != record.cases[b].pages())
            .collect(),
        _ => against_first(&cases),
    };
    match record.load() {
        LoadKind::Command => rivals(record).iter().flat_map(|cases| against_first(cases)).collect(),
        _ => families(record).into_iter().flat_map(of_family).collect(),
    }
}

fn questions<'a>(record: &'a Analysed, pair: [usize; 2]) -> Vec<Question<'a>> {
    let cases = pair.map(|case| &record.cases[case]);
    let timed = metrics(cases).filter(|metric| !is_count(*metric));
    let mut questions = timed.map(|metric| Question { pair, job: None, metric }).collect_vec();
    let jobs = cases[0].jobs();
    for (name, workloads) in jobs.iter().filter(|_| jobs.len() > 1) {
        let commits = cases[0].workloads[workloads[0]].commits();
        let tail = if commits { Metric::FlushP99Ns } else { Metric::LatencyP99Ns };
        let of_job = |metric| Question { pair, job: Some(*name), metric };
        questions.extend([Metric::BytesPerSecond, tail].map(of_job));
    }
    questions
}

pub fn compare(record: &Analysed, bills: &[Option<Bill>]) -> Vec<Comparison> {
    let asked = pairs(record).into_iter().flat_map(|pair| questions(record, pair));
    let tests = asked.filter_map(|one| Some((one, Pairs::of(record, bills, one)?))).collect_vec();
    let risk = risk_of_each(record, tests.len());
    tests.iter().map(|(question, pairs)| answer(record, *question, pairs, risk)).collect()
}

/// Sharing the risk among the tests is Bonferroni's correction.
pub fn risk_of_each(record: &Analysed, tests: usize) -> f64 {
    let stops_early = record.settings.precision_share.is_some();
    (if stops_early { RISK_WHEN_STOPPING_EARLY } else { DEFAULT_RISK }) / tests.max(1) as f64
}

pub fn answer(record: &Analysed, question: Question, pairs: &Pairs, risk: f64) -> Comparison {
    let Question { pair: [baseline, other], job, metric } = question;
    let [old, new] = [baseline, other].map(|case| &record.cases[case]);
    // A gate looks after every round, and stops as soon as it can decide.
    let is_gated = record.settings.fail_on_share.is_some();
    let interval = match pairs.log_ratio() {
        log_ratio if !is_gated || count_repeats(metric, log_ratio) => Interval::Student(log_ratio),
        _ => Interval::Sequential(pairs),
    };
    let means = counts(metric, [&[old], &[new]]).unwrap_or(pairs.means());
    let differing = new.variant.iter().filter(|(key, value)| old.variant.get(*key) != Some(value));
    Comparison {
        baseline,
        other,
        setting: differing.exactly_one().ok().map(|(key, _)| key.clone()),
        job: job.map(str::to_owned),
        contrast: contrast(metric, means, interval, risk, record.settings.margin()),
    }
}

#[cfg(test)]
mod tests;
