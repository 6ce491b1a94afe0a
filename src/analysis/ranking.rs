//! The one rule that picks a winner: the best mean, together with all that cannot be told from it.

use itertools::Itertools;

use super::bill::Bill;
use super::compare::{answer, risk_of_each};
use super::families::{RATE_SETTING, rivals};
use super::findings::{Code, has_finding};
use super::paired::{Pairs, Question};
use crate::plan::JOB_SETTING;
use crate::record::{Analysed, Estimate, LoadKind, Metric, Ranking, Subcommand, Verdict};

/// Cases that differ in these settings do different work, so none of them beats another.
const KINDS_OF_WORK: [&str; 4] = ["op", "pattern", RATE_SETTING, JOB_SETTING];

/// Returns the cases that have the figure, each with its value.
pub fn best_first(
    record: &Analysed,
    cases: &[usize],
    metric: Metric,
    job: Option<&str>,
) -> Vec<(usize, Estimate)> {
    let valued = |&case: &usize| Some((case, record.cases[case].figure(metric, job)?));
    let all = cases.iter().filter_map(valued);
    all.sorted_by(|a, b| metric.loss(a.1.mean).total_cmp(&metric.loss(b.1.mean))).collect()
}

/// Ranks the cases, except for the commands that have an answer of their own.
pub fn of(record: &Analysed, bills: &[Option<Bill>]) -> Vec<Ranking> {
    use Subcommand::{Layers, Survey, Tune, Zones};
    if matches!(record.settings.subcommand, Survey | Tune | Layers | Zones) {
        return Vec::new();
    }
    // A phase of `files` that memory served says nothing of the storage. On tmpfs all of them are.
    let is_from_memory =
        |case| record.load() == LoadKind::Files && has_finding(record, case, &[Code::Cached]);
    let has_storage = record.summarised().any(|(case, ..)| !is_from_memory(case));
    let is_ranked = |&index: &usize| {
        let case = &record.cases[index];
        case.sound().is_some() && !case.was_cut_short() && !(has_storage && is_from_memory(index))
    };
    let work = |&case: &usize| KINDS_OF_WORK.map(|option| record.cases[case].variant.get(option));
    let mut rankings = Vec::new();
    for group in rivals(record) {
        let group = group.into_iter().filter(is_ranked).collect_vec();
        for kind in group.iter().map(work).unique() {
            let cases = group.iter().copied().filter(|case| work(case) == kind).collect_vec();
            rankings.extend(of_group(record, bills, &cases));
        }
    }
    rankings
}

fn of_group(record: &Analysed, bills: &[Option<Bill>], cases: &[usize]) -> Vec<Ranking> {
    let first = &record.cases[cases[0]];
    let speed = first.load.judged_metrics()[0];
    if let [only] = cases {
        return vec![Ranking {
            metric: speed,
            job: None,
            leaders: vec![*only],
            behind: vec![],
            lead: None,
            are_the_same: false,
        }];
    }
    let by = |metric, job| rank(record, bills, cases, metric, job);
    let workloads = cases.iter().flat_map(|&case| &record.cases[case].workloads);
    let has_one_block_size = workloads.map(|workload| workload.block_bytes).all_equal();
    // Commits of different sizes are not the same work.
    let by_speed = |job: Option<&str>| {
        let commits = |&case: &usize| record.cases[case].figure(Metric::Commits, job).is_some();
        let by_commits = (has_one_block_size || job.is_some()) && cases.iter().all(commits);
        rank(record, bills, cases, if by_commits { Metric::Commits } else { speed }, job)
    };
    let rankings = match (first.load, first.jobs()) {
        (LoadKind::Files, _) => vec![by(speed, None)],
        (LoadKind::Command, _) => {
            let time = by(speed, None);
            // The time on disk is news only if it has another winner.
            let is_news = |on_disk: &Ranking| {
                time.iter().any(|time| !on_disk.leaders.contains(&time.leaders[0]))
            };
            let on_disk = by(Metric::UntilOnDisk, None).filter(is_news);
            vec![time, by(Metric::CpuSeconds, None), on_disk]
        }
        (_, jobs) => {
            let mut all = match jobs.len() {
                0 | 1 => vec![by_speed(None)],
                _ => jobs.iter().map(|(name, _)| by_speed(Some(name))).collect(),
            };
            let cpu =
                if has_one_block_size { Metric::CpuNsPerIo } else { Metric::CpuSecondsPerGib };
            all.push(by(cpu, None));
            all
        }
    };
    rankings.into_iter().flatten().collect()
}

/// Returns `None` unless two of the cases have the figure.
fn rank(
    record: &Analysed,
    bills: &[Option<Bill>],
    cases: &[usize],
    metric: Metric,
    job: Option<&str>,
) -> Option<Ranking> {
    let all = best_first(record, cases, metric, job);
    let [(best, top), (second, _), ..] = all[..] else { return None };
    // This is the question that the report answers, so it shares its risk with no other.
    let risk = risk_of_each(record, all.len() - 1);
    let paired = |case: usize| {
        let question = Question { pair: [best, case], job, metric };
        let pairs = Pairs::of(record, bills, question).filter(|_| case != best)?;
        Some(answer(record, question, &pairs, risk).contrast)
    };
    // Rounds taken in pairs cancel drift, so their verdict counts for more than the intervals.
    let is_behind = |&(case, own): &(usize, Estimate)| match paired(case) {
        Some(contrast) => contrast.is_clear() && contrast.is_worse(),
        None => top.interval().zip(own.interval()).is_some_and(|(a, b)| a.1 < b.0 || b.1 < a.0),
    };
    let (behind, leaders): (Vec<_>, Vec<_>) = all.into_iter().partition(is_behind);
    let factor = |ratio: Estimate| if ratio.mean < 1.0 { ratio.inverse() } else { ratio };
    Some(Ranking {
        metric,
        job: job.map(str::to_owned),
        lead: paired(second).filter(|_| leaders.len() == 1).map(|one| factor(one.ratio)),
        are_the_same: leaders.len() > 1
            && leaders[1..]
                .iter()
                .all(|&(case, _)| paired(case).is_some_and(|one| one.verdict == Verdict::Same)),
        leaders: leaders.into_iter().map(|(case, _)| case).collect(),
        behind: behind.into_iter().map(|(case, _)| case).collect(),
    })
}

#[cfg(test)]
mod tests {
    use crate::analysis::analyse;
    use crate::analysis::testing::{case, record, trial};

    /// Each target is the I/Os of its trials. Returns the leaders in speed, and those behind.
    fn fastest(targets: &[&dyn Fn(u32) -> u64]) -> (Vec<usize>, Vec<usize>) {
        let cases = targets.iter().enumerate().map(|(index, ios)| {
            let trials = (1..=200).map(|round| trial(round, ios(round), 0.5));
            case("target", &index.to_string(), trials.collect())
        });
        let record = record(cases.collect());
        let mut record = analyse(&record);
        let ranking = record.rankings.remove(0);
        (ranking.leaders, ranking.behind)
    }

    #[test]
    fn those_that_are_the_same_lead_together() {
        assert_eq!(fastest(&[&|_| 1000, &|_| 1010, &|_| 500]), (vec![1, 0], vec![2]));
    }

    #[test]
    fn a_case_that_wins_the_paired_rounds_is_not_behind_a_mean_that_one_round_made() {
        let lucky_once = |round| if round == 1 { 200_000 } else { 1000 };
        assert_eq!(fastest(&[&lucky_once, &|_| 1500]), (vec![0, 1], vec![]));
    }
}
