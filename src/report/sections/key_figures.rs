//! The few figures that a page opens with.

use super::owners;
use crate::analysis::owners::blame;
use crate::analysis::why::waits::held_up_call;
use crate::plan::format::{DECIMAL_BYTES, count, nanoseconds, percent, rate};
use crate::record::{Analysed, AnalysedCase, Assessment, Metric, Summary};

const MAX_FIGURES: usize = 4;

/// Each figure is its value and what it is.
type Figures = Vec<(String, String)>;

pub fn of(record: &Analysed) -> Figures {
    let of_survey = record.assessment.as_ref().map(of_survey).filter(|all| !all.is_empty());
    let of_machine = || Some(of_machine(owners::traced_machine(record)?.1));
    let mut figures = of_survey
        .or_else(of_machine)
        .or_else(|| of_calls(record))
        .unwrap_or_else(|| of_cases(record));
    figures.truncate(MAX_FIGURES);
    figures
}

fn of_survey(Assessment { performs_like: reads, commits, cpu, .. }: &Assessment) -> Figures {
    let all = [
        (reads.map(|reads| rate(reads.sequential_bytes_per_second)), "sequential reads"),
        (reads.map(|reads| count(reads.queued_iops)), "random 4k reads a second"),
        (commits.map(|commits| nanoseconds(commits.p99_ns)), "a commit, at p99"),
        (cpu.map(|cpu| nanoseconds(cpu.ns_per_random_read)), "CPU for a random read"),
    ];
    all.into_iter().filter_map(|(value, what)| Some((value?, what.to_owned()))).collect()
}

fn of_machine(summary: &Summary) -> Figures {
    let blames = blame::of(summary);
    let Some((blame, owner)) = blames.first().and_then(|one| Some((one, one.owner?))) else {
        return Vec::new();
    };
    let mut figures = vec![
        (percent(blame.share), format!("{}'s share on {}", owner.name, blame.device)),
        (DECIMAL_BYTES.show(blame.bytes_per_day), "a day".to_owned()),
    ];
    figures.extend(
        blame.metadata_share.map(|share| (percent(share), "journal and metadata".to_owned())),
    );
    figures
}

fn of_calls(record: &Analysed) -> Option<Figures> {
    let [case] = &record.cases[..] else { return None };
    let call = held_up_call(case)?;
    let latency = call.latency_ns?;
    let all = [(latency.p50, "median"), (latency.p99, "p99"), (latency.max, "slowest")];
    Some(all.map(|(ns, what)| (nanoseconds(ns), format!("{}, {what}", call.name))).into())
}

fn of_cases(record: &Analysed) -> Figures {
    let best = record.tuning.as_ref().and_then(|tuning| record.cases.get(tuning.best?));
    let only = best.or(record.cases.first().filter(|_| record.cases.len() == 1));
    let figure = |case: &AnalysedCase, metric: Metric, job: Option<&str>| {
        let value =
            case.figure(metric, job).filter(|one| one.mean > 0.0 && !case.was_cut_short())?;
        let label = only.is_none().then_some(case.label.as_str());
        let words =
            Vec::from_iter([label, job, Some(metric.title(case.load))].into_iter().flatten());
        Some((metric.unit().show(value.mean), words.join(", ")))
    };
    if let Some(case) = only {
        // A search has a p99 of its own, in its sentence.
        let shown = case.load.metrics().iter().filter(|metric| match metric {
            Metric::BytesPerSecond | Metric::Iops | Metric::Cores => true,
            Metric::LatencyP99Ns => best.is_none(),
            other => case.load.judged_metrics().contains(other),
        });
        return shown.filter_map(|&metric| figure(case, metric, None)).collect();
    }
    let ranked = record.rankings.iter().flat_map(|ranking| {
        let mut cases = Vec::from_iter(ranking.leaders.iter().chain(&ranking.behind).take(2));
        cases.sort();
        cases
            .into_iter()
            .filter_map(|&case| figure(&record.cases[case], ranking.metric, ranking.job.as_deref()))
    });
    ranked.collect()
}
