//! Small files: which directory wins or loses each phase.

use crate::analysis::{PhaseRanking, phase_rankings};
use crate::plan::format;
use crate::record::Record;
use crate::report::lists::{distinct, grouped, in_prose, joined, non_empty};

/// What is said of a phase. The sentences come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome<'a> {
    Fastest(&'a str),
    Behind(&'a str),
    NoWinner,
    /// Of one directory, or of so many that no two are left.
    FromMemory(Option<&'a str>),
}

pub fn winners(record: &Record) -> Option<String> {
    let rankings = phase_rankings(record);
    let outcomes = rankings.iter().flat_map(|ranking| outcomes(record, ranking));
    let mut groups = grouped(outcomes, |(outcome, _)| *outcome);
    groups.sort_by_key(|(outcome, _)| *outcome);
    let sentence = |(outcome, phases): (Outcome, Vec<(_, String)>)| {
        let phases = in_prose(distinct(phases.into_iter().map(|(_, phase)| phase)));
        match outcome {
            Outcome::Fastest(name) => format!("{name} is the fastest at {phases}."),
            Outcome::Behind(name) => format!("{name} is slower than the best at {phases}."),
            Outcome::NoWinner => format!("There is no clear winner at {phases}."),
            Outcome::FromMemory(Some(name)) => {
                format!("{name} is not ranked at {phases}, which memory served.")
            }
            Outcome::FromMemory(None) => {
                format!("There is no ranking at {phases}, which memory served.")
            }
        }
    };
    non_empty(joined(groups.into_iter().map(sentence), " "))
}

/// Each with the words for the phase.
fn outcomes<'a>(record: &'a Record, ranking: &PhaseRanking) -> Vec<(Outcome<'a>, String)> {
    let PhaseRanking { leaders, behind, from_memory } = ranking;
    let name = |case: usize| record.cases[case].variant["target"].as_str();
    let phase = |index: usize| {
        let case = &record.cases[index];
        let rest = case.label.strip_prefix(name(index)).unwrap_or_default().trim();
        if rest.is_empty() { case.workloads[0].op.clone() } else { rest.to_owned() }
    };
    let lacks_rivals = leaders.is_empty() && from_memory.len() > 1;
    let lead = leaders.first().map(|&best| {
        let is_alone = leaders.len() == 1;
        (if is_alone { Outcome::Fastest(name(best)) } else { Outcome::NoWinner }, phase(best))
    });
    let behind = behind.iter().map(|&(case, factor)| {
        (Outcome::Behind(name(case)), format!("{} ({}x)", phase(case), format::digits(factor)))
    });
    let from_memory = from_memory
        .iter()
        .map(|&case| (Outcome::FromMemory((!lacks_rivals).then(|| name(case))), phase(case)));
    lead.into_iter().chain(behind).chain(from_memory).collect()
}
