//! Which of several cases lead in one figure, and which are clearly behind.

use super::compare::families;
use crate::record::{Comparison, Estimate, LoadKind, Metric, Record, Verdict};

/// A case's index, and its figure.
pub type Entrant = (usize, Estimate);

/// Figures further apart than this factor are no tie, however wide their intervals.
const WIDEST_TIE: f64 = 1.25;

/// Each list has the best first.
pub struct Standings {
    /// The best, and those that cannot be told from it. Never empty.
    pub leaders: Vec<Entrant>,
    pub behind: Vec<Entrant>,
}

impl Standings {
    /// Whether the leaders are level, rather than just too noisy to rank.
    pub fn is_tie(&self) -> bool {
        let best = self.leaders[0].1.mean;
        self.leaders.iter().all(|(_, own)| own.mean.max(best) <= WIDEST_TIE * own.mean.min(best))
    }
}

/// `metric` and `job` name the comparison that stands for the entrants' figure.
pub fn standings(
    record: &Record,
    mut entrants: Vec<Entrant>,
    metric: Metric,
    job: Option<&str>,
) -> Option<Standings> {
    entrants.sort_by(|a, b| metric.loss(a.1.mean).total_cmp(&metric.loss(b.1.mean)));
    let (best, top) = *entrants.first()?;
    let is_leader = |&(case, own): &Entrant| {
        let is_of_pair = |one: &&Comparison| {
            (one.metric, one.job.as_deref()) == (metric, job)
                && [[best, case], [case, best]].contains(&[one.baseline, one.other])
        };
        // Rounds taken in pairs cancel drift, so their verdict counts for more than the intervals.
        match (record.comparisons.iter().find(is_of_pair), top.interval().zip(own.interval())) {
            (Some(paired), _) => matches!(paired.verdict, Verdict::Same | Verdict::Unsure),
            (None, Some((top, own))) => top.0 <= own.1 && own.0 <= top.1,
            (None, None) => true,
        }
    };
    let (leaders, behind) = entrants.into_iter().partition(|one| one.0 == best || is_leader(one));
    Some(Standings { leaders, behind })
}

/// How the directories of `files` fared in one phase, with all other settings alike.
#[derive(Debug, Default, PartialEq)]
pub struct PhaseRanking {
    /// The fastest, and those that cannot be told from it. Empty unless two reached the storage.
    pub leaders: Vec<usize>,
    /// Each with its time for a file, as a multiple of the fastest's.
    pub behind: Vec<(usize, f64)>,
    pub from_memory: Vec<usize>,
}

pub fn phase_rankings(record: &Record) -> Vec<PhaseRanking> {
    if record.load() != LoadKind::Files {
        return Vec::new();
    }
    let contests = families(record).into_iter().filter(|family| family.setting == "target");
    contests.map(|family| phase_ranking(record, family.cases)).collect()
}

fn phase_ranking(record: &Record, cases: Vec<usize>) -> PhaseRanking {
    let (from_memory, stored): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|&case| record.has_finding(case, &["cached"]));
    let entrant = |case: usize| Some((case, record.cases[case].sound()?.overall.iops));
    let entrants: Vec<_> = stored.into_iter().filter_map(entrant).collect();
    let has_rivals = entrants.len() > 1;
    let Some(Standings { leaders, behind }) =
        standings(record, entrants, Metric::Iops, None).filter(|_| has_rivals)
    else {
        return PhaseRanking { from_memory, ..PhaseRanking::default() };
    };
    PhaseRanking {
        behind: behind.iter().map(|(case, rate)| (*case, leaders[0].1.mean / rate.mean)).collect(),
        leaders: leaders.iter().map(|(case, _)| *case).collect(),
        from_memory,
    }
}
