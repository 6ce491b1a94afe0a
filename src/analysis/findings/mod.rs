//! Finds whatever may make a figure mislead. `rules.rs` has the table of findings, and
//! `docs/findings.md` describes them for users.

mod cache;
mod cluster;
mod cpu;
mod device_share;
mod evenness;
mod files;
mod noisy;
mod pace;
mod revolution;
mod rules;
mod subject;
mod tape;
mod throttled;
mod why;
mod writes;

#[cfg(test)]
mod tests;

use itertools::Itertools;
use serde_json::json;

pub use noisy::more_trials;
pub use rules::Code;
pub use subject::{Subject, found};

use crate::advice::Command;
use crate::plan::format::first_few;
use crate::record::{Analysed, Finding, LoadKind};
use subject::Occurrence;

/// Returns one finding for each cause, the most serious first. Under MPI, `whole` has the cases of
/// all hosts pooled, and `by_host` has those of each host. For one machine the two are the same.
pub fn find(whole: &[Subject], by_host: &[Subject]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &code in Code::ALL {
        let rule = code.rule();
        let subjects = if rule.is_by_host { by_host } else { whole };
        let subjects =
            subjects.iter().filter(|one| one.case.load != LoadKind::Files || rule.suits_files);
        for check in rule.checks {
            let all = subjects.clone().filter_map(|subject| Some((subject, check(subject)?)));
            let all =
                all.filter(|(subject, _)| !(rule.needs_free_run && throttled::is_held_up(subject)));
            let by_cause = all.into_group_map_by(|(_, occurrence)| occurrence.cause.clone());
            let by_cause = by_cause.into_iter().sorted_by(|(a, _), (b, _)| a.cmp(b));
            findings.extend(by_cause.map(|(_, occurrences)| merged(code, occurrences)));
        }
    }
    findings
}

/// The finding speaks in the words of the worst occurrence. There must be at least one.
fn merged(code: Code, mut occurrences: Vec<(&Subject, Occurrence)>) -> Finding {
    occurrences.sort_by(|(_, a), (_, b)| b.extent.total_cmp(&a.extent));
    let subjects = || occurrences.iter().map(|(subject, _)| *subject);
    let cases = subjects().map(|subject| subject.index).sorted().dedup().collect_vec();
    let hosts = subjects().filter_map(|subject| subject.machine.name).unique().collect_vec();
    let differ = cases.len() > 1 && !occurrences.iter().map(|(_, one)| one.extent).all_equal();
    let (subject, mut worst) = occurrences.swap_remove(0);
    if let Some((first, others)) = hosts.split_first() {
        worst.evidence["hosts"] = json!(hosts);
        worst.message = format!("On {first}: {}", worst.message);
        if !others.is_empty() {
            worst.message += &format!(" Likewise on {}.", first_few(others));
        }
    }
    let finding = finding(code, cases, worst, subject.record.advice_command());
    Finding { worst_case: differ.then_some(subject.index), ..finding }
}

pub fn finding(code: Code, cases: Vec<usize>, occurrence: Occurrence, command: Command) -> Finding {
    let Occurrence { evidence, message, advice, .. } = occurrence;
    let (evidence, advice) =
        (serde_json::from_value(evidence).unwrap_or_default(), advice.sentence(command));
    Finding { code: code.rule().word, cases, worst_case: None, evidence, message, advice }
}

/// Whether the case has a finding with one of these codes.
pub fn has_finding(record: &Analysed, case: usize, codes: &[Code]) -> bool {
    let mut of_case = record.findings.iter().filter(|finding| finding.cases.contains(&case));
    of_case.any(|finding| codes.iter().any(|code| code.rule().word == finding.code))
}
