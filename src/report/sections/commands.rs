//! Commands: which one wins, or what a lone one took.

use crate::analysis::{contests, fastest_two};
use crate::plan::format::{percent, plural, seconds, size};
use crate::record::{Case, Comparison, Estimate, LoadKind, Metric, Record, Summary, Verdict};
use crate::report::describe::{factor, factor_interval};
use crate::report::lists::{joined, non_empty};

/// Who wins, or for a command with no rival what it took.
pub fn answers(record: &Record) -> Vec<String> {
    match &record.cases[..] {
        [only] => Vec::from_iter(cost(only)),
        _ => winners(record),
    }
}

fn cost(case: &Case) -> Option<String> {
    let Summary { run, cpu, .. } = case.sound().filter(|_| has_whole_run(case))?;
    let time = seconds(run.seconds_per_run?.mean);
    let cpu = cpu
        .seconds_per_run
        .map(|cpu| format!(", and cost the whole machine {} of CPU", seconds(cpu.mean)));
    let moved = [(run.read_bytes_per_run, "read"), (run.written_bytes_per_run, "wrote")].map(
        |(moved, verb)| Some(format!("{verb} {}", bytes(moved.filter(|all| all.mean >= 512.0))?)),
    );
    let moved = non_empty(joined(moved, " and ")).map(|moved| format!(" It {moved}."));
    Some(format!(
        "{} took {time}{}.{}",
        case.label,
        cpu.unwrap_or_default(),
        moved.unwrap_or_default()
    ))
}

/// One sentence for each group of rivals.
fn winners(record: &Record) -> Vec<String> {
    let contests = if record.load() == LoadKind::Command { contests(record) } else { Vec::new() };
    let is_timed = |&case: &usize| has_whole_run(&record.cases[case]);
    contests
        .iter()
        .filter(|contest| contest.iter().all(is_timed))
        .filter_map(|contest| winner(record, contest))
        .collect()
}

/// The time until a command failed or was interrupted is not the time that it takes.
fn has_whole_run(case: &Case) -> bool {
    case.measured().iter().any(|trial| !trial.cut_short)
}

fn winner(record: &Record, contest: &[usize]) -> Option<String> {
    let [first, second] = fastest_two(record, contest);
    // With the ratio of the second over the first.
    let compared = |metric| {
        let is_it = |one: &&Comparison| {
            one.metric == metric
                && [[first, second], [second, first]].contains(&[one.baseline, one.other])
        };
        let found = record.comparisons.iter().find(is_it)?;
        Some((found, if found.baseline == first { found.ratio } else { found.ratio.inverse() }))
    };
    let times = |ratio: Estimate, what: &str| {
        format!("{}x as {what}{}", factor(ratio.mean), factor_interval(ratio))
    };
    let [fastest, next] = [first, second].map(|case| &record.cases[case]);
    let (winner, runner_up) = (&fastest.label, &next.label);
    let margin = percent(record.settings.margin());
    let (time, ratio) = compared(Metric::WallSeconds)?;
    let opening = match time.verdict {
        Verdict::Same => format!(
            "{winner} and {runner_up} tie for the fastest: {runner_up} takes the same time (within {margin})"
        ),
        Verdict::Unsure => format!(
            "No winner is sure: against {winner}, {runner_up} takes {}",
            times(ratio, "long")
        ),
        _ if contest.len() > 2 => format!(
            "{winner} is the fastest: the next, {runner_up}, takes {}",
            times(ratio, "long")
        ),
        _ => format!("{winner} is faster: {runner_up} takes {}", times(ratio, "long")),
    };
    let cpu = compared(Metric::CpuSeconds).map(|(cpu, ratio)| match cpu.verdict {
        Verdict::Same => format!(" and uses the same CPU (within {margin})"),
        _ if ratio.high.is_some_and(|high| high < 1.0) && time.verdict != Verdict::Unsure => {
            format!(" but uses {}", times(ratio, "much CPU"))
        }
        _ => format!(" and uses {}", times(ratio, "much CPU")),
    });
    let advice = (time.verdict == Verdict::Unsure).then(|| match time.more_trials {
        Some(more) => format!("About {} would tell.", plural(more, "more run")),
        None => "More runs would tell.".to_owned(),
    });
    let sentence = joined([Some(opening), cpu, Some(".".to_owned())], "");
    Some(joined([Some(sentence), advice, overtaken_on_disk(record, contest, fastest)], " "))
}

fn overtaken_on_disk(record: &Record, contest: &[usize], fastest: &Case) -> Option<String> {
    let on_disk = |case: &Case| case.summary.as_ref()?.run.seconds_until_on_disk;
    let all = contest
        .iter()
        .map(|&case| &record.cases[case])
        .filter_map(|case| Some((case, on_disk(case)?)));
    let (soonest, sooner) = all.min_by(|a, b| a.1.mean.total_cmp(&b.1.mean))?;
    let later = on_disk(fastest)?;
    let [sooner_time, later_time] = [sooner.mean, later.mean].map(seconds);
    (sooner.high? < later.low?).then(|| {
        format!(
            "But {} has its data on disk first: after {sooner_time} against {later_time}.",
            soonest.label
        )
    })
}

fn bytes(bytes: Option<Estimate>) -> Option<String> {
    Some(size((bytes?.mean / 1024.0).round() as u64 * 1024))
}
