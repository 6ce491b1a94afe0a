//! Climbs from the best candidate so far to its neighbours, then puts the winner to the proof.

use std::collections::{BTreeMap, BTreeSet};

use super::search_space::SearchSpace;
use crate::analysis::tuning::{KNEE_SLACK, Reading, Wanted, ranked, top_speed};
use crate::study::Stop;

/// The leaders whose neighbours are tried, and which get a second trial in case theirs was luck.
const LEADERS: usize = 3;
/// A cheaper candidate that fell short by less than this factor may have been unlucky.
const NEAR_MISS: f64 = 1.25;
/// A winner whose fresh toll is this much above the leader's only looked cheap by luck.
const TOLL_SLACK: f64 = 1.25;
const MOST_CONFIRMATIONS: usize = 4;

/// Whatever the trials run on. A reading covers all of the candidate's trials so far; there is
/// none if the candidate cannot run, or would not end in time.
pub trait Trials {
    fn may_search(&self) -> bool;

    fn probe(&mut self, case: usize) -> Result<Option<Reading>, Stop>;

    /// Runs fresh trials, and may give up once they fall short.
    fn confirm(&mut self, case: usize) -> Result<Option<Reading>, Stop>;
}

pub struct Search {
    search_space: SearchSpace,
    wanted: Wanted,
    readings: BTreeMap<usize, Reading>,
    /// Those that gave no reading since the last one that did, and may yet prove affordable.
    declined: BTreeSet<usize>,
    pub converged: bool,
}

impl Search {
    pub fn new(search_space: SearchSpace, wanted: Wanted) -> Self {
        let (readings, declined) = Default::default();
        Self { search_space, wanted, readings, declined, converged: false }
    }

    pub fn run(&mut self, trials: &mut impl Trials) -> Result<(), Stop> {
        let mut proved = BTreeSet::new();
        while proved.len() < MOST_CONFIRMATIONS {
            self.explore(trials)?;
            let mut cases = self.ranking().into_iter().map(|reading| reading.point.case);
            let Some(case) = cases.find(|case| !proved.contains(case)) else { break };
            proved.insert(case);
            self.readings.extend(trials.confirm(case)?.map(|reading| (case, reading)));
            if self.is_settled() {
                break;
            }
        }
        Ok(())
    }

    fn explore(&mut self, trials: &mut impl Trials) -> Result<(), Stop> {
        loop {
            let next = self.next();
            self.converged = next.is_none();
            // Without one reading there is nothing to keep time for.
            let may_go_on = trials.may_search() || self.readings.is_empty();
            let Some(case) = next.filter(|_| may_go_on) else { return Ok(()) };
            match trials.probe(case)? {
                Some(reading) => {
                    self.readings.insert(case, reading);
                    self.declined.clear();
                }
                None => drop(self.declined.insert(case)),
            }
        }
    }

    fn ranking(&self) -> Vec<Reading> {
        ranked(self.readings.values().copied(), self.wanted)
    }

    /// Whether fresh trials have shown a winner, or that the best there is falls short.
    fn is_settled(&self) -> bool {
        let ranking = self.ranking();
        let top_speed = top_speed(&ranking);
        let Some(Reading { point: best, .. }) = ranking.first() else { return false };
        let has_won = |Reading { point, .. }: &Reading| {
            point.fresh
                && point.meets
                && point.cores <= best.cores * TOLL_SLACK
                && self.wanted.shortfall(point, top_speed) <= KNEE_SLACK
        };
        best.fresh || ranking.iter().any(has_won)
    }

    fn next(&self) -> Option<usize> {
        let is_open = |case: &usize| !self.declined.contains(case);
        let is_new = |case: &usize| is_open(case) && !self.readings.contains_key(case);
        let ranking = self.ranking();
        let points = || ranking.iter().map(|reading| reading.point).filter(|point| !point.cached);
        let Some(best) = points().next() else { return self.search_space.starts().find(is_new) };
        let top_speed = top_speed(&ranking);

        // Striding on from the very fastest would follow noise across a plateau.
        let near_top = ranking.iter().filter(|Reading { point, .. }| {
            point.meets && self.wanted.shortfall(point, top_speed) == 1.0
        });
        let climber = match best.goal_share {
            None => {
                near_top.min_by_key(|reading| reading.in_flight).map(|r| r.point).or(Some(best))
            }
            Some(_) => (!best.meets).then_some(best),
        };
        let climbers = || climber.iter().map(|point| point.case);
        let near_misses = points().filter(|point| {
            point.cores < best.cores && self.wanted.shortfall(point, top_speed) < NEAR_MISS
        });
        let doubtful = points().take(LEADERS).chain(climber).chain(near_misses.take(LEADERS));
        let doubtful =
            doubtful.filter(|point| point.trials == 1 && !point.fresh).map(|point| point.case);
        let leaders = climbers().chain(points().take(LEADERS).map(|point| point.case));

        (climbers().flat_map(|case| self.search_space.strides(case)).find(is_new))
            .or_else(|| climbers().flat_map(|case| self.search_space.retreats(case)).find(is_new))
            .or_else(|| self.search_space.neighbours(best.case).find(is_new))
            .or_else(|| { doubtful }.find(is_open))
            .or_else(|| leaders.flat_map(|case| self.search_space.neighbours(case)).find(is_new))
    }
}

#[cfg(test)]
mod tests;
