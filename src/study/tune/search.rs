//! Hill climbing: tries the neighbours of the best candidate so far, then confirms the winner.

use std::collections::{BTreeMap, BTreeSet};

use super::search_space::SearchSpace;
use crate::analysis::tuning::{Criteria, KNEE_SLACK, Score, ranked, top_speed};
use crate::study::StudyResult;

/// So many leaders have their neighbours tried, and get a second trial in case theirs was luck.
const LEADERS: usize = 3;
/// A cheaper candidate that fell short by less than this factor may have been unlucky.
const NEAR_MISS: f64 = 1.25;
/// A winner whose fresh toll is this much above the leader's only looked cheap by luck.
const TOLL_SLACK: f64 = 1.25;
const MAX_CONFIRMATIONS: usize = 4;

/// The search runs its trials on this. A score covers all of the candidate's trials so far; there is
/// none if the candidate cannot run, or would not end in time.
pub trait Trials {
    fn may_search(&self) -> bool;

    fn try_out(&mut self, case: usize) -> StudyResult<Option<Score>>;

    /// Runs fresh trials, and may give up once they fall short.
    fn confirm(&mut self, case: usize) -> StudyResult<Option<Score>>;
}

pub struct Search {
    space: SearchSpace,
    criteria: Criteria,
    scores: BTreeMap<usize, Score>,
    /// These candidates gave no score since the last one that did, and may yet prove affordable.
    declined: BTreeSet<usize>,
    pub converged: bool,
}

impl Search {
    pub fn new(space: SearchSpace, criteria: Criteria) -> Self {
        let (scores, declined) = Default::default();
        Self { space, criteria, scores, declined, converged: false }
    }

    pub fn run(&mut self, trials: &mut impl Trials) -> StudyResult {
        let mut confirmed = BTreeSet::new();
        while confirmed.len() < MAX_CONFIRMATIONS {
            self.explore(trials)?;
            let mut cases = self.ranking().into_iter().map(|score| score.point.case);
            let Some(case) = cases.find(|case| !confirmed.contains(case)) else { break };
            confirmed.insert(case);
            self.scores.extend(trials.confirm(case)?.map(|score| (case, score)));
            if self.is_settled() {
                break;
            }
        }
        Ok(())
    }

    fn explore(&mut self, trials: &mut impl Trials) -> StudyResult {
        loop {
            let next = self.next();
            self.converged = next.is_none();
            // Until there is a score to confirm, the search may use all the time.
            if !trials.may_search() && !self.scores.is_empty() {
                return Ok(());
            }
            let Some(case) = next else { return Ok(()) };
            match trials.try_out(case)? {
                Some(score) => {
                    self.scores.insert(case, score);
                    self.declined.clear();
                }
                None => drop(self.declined.insert(case)),
            }
        }
    }

    pub fn ranking(&self) -> Vec<Score> {
        ranked(self.scores.values().copied(), self.criteria)
    }

    /// Says whether fresh trials have shown a winner, or that the best there is falls short.
    fn is_settled(&self) -> bool {
        let ranking = self.ranking();
        let top_speed = top_speed(&ranking);
        let Some(Score { point: best, .. }) = ranking.first() else { return false };
        let has_won = |Score { point, .. }: &Score| {
            point.fresh
                && point.meets
                && point.cores <= best.cores * TOLL_SLACK
                && self.criteria.shortfall(point, top_speed) <= KNEE_SLACK
        };
        best.fresh || ranking.iter().any(has_won)
    }

    fn next(&self) -> Option<usize> {
        let is_open = |case: &usize| !self.declined.contains(case);
        let is_new = |case: &usize| is_open(case) && !self.scores.contains_key(case);
        let ranking = self.ranking();
        let points = || ranking.iter().map(|score| score.point).filter(|point| !point.cached);
        let Some(best) = points().next() else { return self.space.starts().find(is_new) };
        let top_speed = top_speed(&ranking);

        // Striding on from the very fastest would follow noise across a plateau.
        let near_top = ranking.iter().filter(|Score { point, .. }| {
            point.meets && self.criteria.shortfall(point, top_speed) == 1.0
        });
        let climber = match best.goal_share {
            None => near_top.min_by_key(|score| score.in_flight).map(|r| r.point).or(Some(best)),
            Some(_) => (!best.meets).then_some(best),
        };
        let climbers = || climber.iter().map(|point| point.case);
        let near_misses = points().filter(|point| {
            point.cores < best.cores && self.criteria.shortfall(point, top_speed) < NEAR_MISS
        });
        let doubtful = points().take(LEADERS).chain(climber).chain(near_misses.take(LEADERS));
        let doubtful =
            doubtful.filter(|point| point.trials == 1 && !point.fresh).map(|point| point.case);
        let leaders = climbers().chain(points().take(LEADERS).map(|point| point.case));

        (climbers().flat_map(|case| self.space.strides(case)).find(is_new))
            .or_else(|| climbers().flat_map(|case| self.space.retreats(case)).find(is_new))
            .or_else(|| self.space.neighbours(best.case).find(is_new))
            .or_else(|| { doubtful }.find(is_open))
            .or_else(|| leaders.flat_map(|case| self.space.neighbours(case)).find(is_new))
    }
}

#[cfg(test)]
mod tests;
