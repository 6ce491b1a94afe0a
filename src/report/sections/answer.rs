//! What a report opens with: what failed, then the answer to its command's question.

use super::{
    commands, failures, files, gate, huge_pages, layers, load_curves, requirements, rivals, tune,
};
use crate::analysis::{RATE_SETTING, contests};
use crate::plan::JOB_SETTING;
use crate::plan::format::{count, digits, nanoseconds, rate};
use crate::record::{Case, Commit, Figures, LoadKind, Record, Summary};
use crate::report::document::{Document, Tone};
use crate::report::gate::tone;
use crate::report::lists::{grouped, joined};

/// More answers than this are no longer read at a glance.
const MAX_ANSWERS: usize = 4;
/// Cases that differ in these do different work, so none of them beats another.
const KINDS_OF_WORK: [&str; 4] = ["op", "pattern", RATE_SETTING, JOB_SETTING];

pub fn add(document: &mut Document, record: &Record) {
    let failed = failures::lines(record).into_iter().chain(requirements::unmet(record));
    document.lines(Tone::Failure, failed);
    if let Some(headline) = gate::headline(record) {
        document.lines(tone(crate::analysis::gate::outcome(record)), [headline]);
        document.lines(Tone::Strong, files::winners(record));
    } else if let Some(tuning) = &record.tuning {
        tune::answer(document, record, tuning);
    } else if let Some(found) = &record.layers {
        document.lines(Tone::Strong, layers::conclusion(record, found));
    } else if !record.is_survey() && record.cases.iter().all(|case| case.map.is_none()) {
        let mut answers = answers(record);
        if answers.len() > MAX_ANSWERS {
            answers.truncate(MAX_ANSWERS);
            answers.push(vec!["The table has the other cases.".to_owned()]);
        }
        document.lines(Tone::Strong, answers.concat().into_iter().filter(|line| !line.is_empty()));
    }
}

/// Each may take several lines.
fn answers(record: &Record) -> Vec<Vec<String>> {
    if record.load() == LoadKind::Command {
        vec![commands::answers(record)]
    } else if record.load() == LoadKind::Files {
        vec![Vec::from_iter(files::winners(record).or_else(|| files_a_second(record)))]
    } else if !record.load_curves.is_empty() {
        load_curves::answers(record).into_iter().map(|line| vec![line]).collect()
    } else {
        let answer = |cases: Vec<usize>| match cases[..] {
            [only] => of_case(&record.cases[only]),
            _ => rivals::lines(record, &cases),
        };
        groups(record).into_iter().map(answer).collect()
    }
}

/// The cases that can stand for one another: targets at the same settings if those are few, and
/// otherwise all that do the same work.
fn groups(record: &Record) -> Vec<Vec<usize>> {
    let sound = |case: &usize| record.cases[*case].sound().is_some();
    let has_targets = record.cases.iter().any(|case| case.variant.contains_key("target"));
    let mut by_target = if has_targets { contests(record) } else { Vec::new() };
    let work = |case: &usize| KINDS_OF_WORK.map(|option| record.cases[*case].variant.get(option));
    by_target.iter_mut().for_each(|cases| cases.retain(sound));
    by_target.retain(|cases| !cases.is_empty() && cases.iter().all(|c| work(c) == work(&cases[0])));
    if (1..=MAX_ANSWERS).contains(&by_target.len()) {
        return by_target;
    }
    grouped((0..record.cases.len()).filter(sound), work).into_iter().map(|(_, all)| all).collect()
}

fn of_case(case: &Case) -> Vec<String> {
    let Some(Summary { commit, overall, cpu, jobs, .. }) = &case.summary else { return Vec::new() };
    let each = cpu.ns_per_io.map(|ns| format!(" ({} per I/O)", nanoseconds(ns.mean)));
    let pages = huge_pages::caveat([case]);
    let cost = match cpu.cores {
        Some(cores) => {
            format!("{} cores of CPU{}{pages}", digits(cores.mean), each.unwrap_or_default())
        }
        None => {
            format!("{} cores of its own CPU", digits(cpu.own_cores.mean))
        }
    };
    if jobs.len() < 2 {
        return vec![format!("{}: {}, for {cost}.", case.label, speed(*commit, overall))];
    }
    let streams = jobs.iter().take(MAX_ANSWERS);
    let streams =
        streams.map(|job| format!("{}: {}.", job.name, speed(job.commit, &job.figures.overall)));
    streams.chain([format!("All streams of {} together cost {cost}.", case.label)]).collect()
}

fn speed(commit: Option<Commit>, figures: &Figures) -> String {
    if let Some(Commit { per_second, mean_ns }) = commit {
        return format!(
            "{} commits a second, of {} each",
            count(per_second.mean),
            nanoseconds(mean_ns)
        );
    }
    let latency = figures.latency_ns.map(|latency| {
        let [median, p99] = [latency.p50, latency.p99].map(nanoseconds);
        format!(", with a median latency of {median} and a p99 of {p99}")
    });
    let rate = figures
        .known_bytes_per_second()
        .map_or("an unknown rate".to_owned(), |known| rate(known.mean));
    let iops = figures.known_iops().map(|iops| format!(" and {} IOPS", count(iops.mean)));
    joined([Some(rate), iops, latency], "")
}

/// Where there is no other directory to beat. Of several cases of a phase, the best is given.
fn files_a_second(record: &Record) -> Option<String> {
    let cases = || {
        record
            .cases
            .iter()
            .enumerate()
            .filter_map(|(index, case)| Some((index, case, case.sound()?)))
    };
    // What memory served is no figure of the storage, unless there is no other, as on tmpfs.
    let is_from_memory = |index| record.has_finding(index, &["cached"]);
    let has_others = cases().any(|(index, ..)| !is_from_memory(index));
    let phases = cases().filter(|(index, ..)| !(has_others && is_from_memory(*index)));
    let phases = phases.map(|(_, case, summary)| (case, summary.overall.iops));
    let phases = grouped(phases, |(case, _)| case.workloads.first().map(|workload| &workload.op));
    let best = phases.iter().filter_map(|(_, cases)| {
        let (case, files) = cases.iter().max_by(|a, b| a.1.mean.total_cmp(&b.1.mean))?;
        Some(format!("{} {}", case.label, count(files.mean)))
    });
    (!phases.is_empty()).then(|| format!("Files a second: {}.", joined(best, ", ")))
}
