//! Finds the greatest depth at which each workload of a case meets its latency target.

use std::time::Instant;

use super::{Session, StudyResult};
use crate::failure::{Failure, Kind};
use crate::plan::{LatencyTarget, Limit, Workload, format};
use crate::record::{Histogram, Role, WorkloadCounters};
use crate::runner::TrialSpec;

/// The depth doubles until it misses the target, and then the gap is halved.
struct Search {
    /// This is the greatest depth that is known to meet the target, or zero.
    meets: u32,
    misses: Option<u32>,
    most: u32,
}

impl Search {
    fn new(workload: &Workload) -> Self {
        let meets = if workload.pacing.latency_target.is_some() { 0 } else { workload.depth };
        Self { meets, misses: None, most: workload.depth }
    }

    fn untried(&self) -> Option<u32> {
        let next = self
            .misses
            .map_or((2 * self.meets).clamp(1, self.most), |misses| self.meets.midpoint(misses));
        (next > self.meets).then_some(next)
    }

    fn best(&self) -> u32 {
        self.meets.max(1)
    }
}

/// Leaves the runner at those depths, and `spec` with the time to run them for. Returns a failure
/// if even one request at a time is too slow.
pub fn search(session: &mut Session, spec: &mut TrialSpec) -> StudyResult<Option<Failure>> {
    let case = &session.plan.cases[spec.case];
    let targets = || case.workloads.iter().filter_map(|workload| workload.pacing.latency_target);
    let Some(window) = targets().map(|target| target.window).max() else { return Ok(None) };
    let runtime = case.workloads.iter().filter_map(|workload| workload.pacing.limit.time).max();
    let (began, mut searches) =
        (Instant::now(), Vec::from_iter(case.workloads.iter().map(Search::new)));
    let windowed = TrialSpec { limit: Limit { time: Some(window), ..spec.limit }, ..*spec };
    while searches.iter().any(|search| search.untried().is_some())
        && runtime.is_none_or(|runtime| began.elapsed() < runtime)
    {
        let depths = searches.iter().map(|search| search.untried().unwrap_or(search.best()));
        session.runner.adjustments.entry(spec.case).or_default().depths = depths.collect();
        let trial = session.trial_as_written(windowed, Role::Warmup, 0)?;
        for ((search, workload), counters) in
            searches.iter_mut().zip(&case.workloads).zip(trial.workloads())
        {
            match search.untried().zip(workload.pacing.latency_target) {
                Some((depth, target)) if meets(counters, target) => search.meets = depth,
                Some((depth, _)) => search.misses = Some(depth),
                None => {}
            }
        }
    }
    session.runner.adjustments.entry(spec.case).or_default().depths =
        searches.iter().map(Search::best).collect();
    for (saved, search) in
        session.recorder.record.cases[spec.case].workloads.iter_mut().zip(&searches)
    {
        saved.depth = search.best();
    }
    spec.limit.time = match targets().any(|target| target.keeps_running) {
        true => runtime.map(|runtime| runtime.saturating_sub(began.elapsed()).max(window)),
        false => Some(window),
    };
    let missed = searches.iter().zip(&case.workloads).find(|(search, _)| search.misses == Some(1));
    Ok(missed.and_then(|(_, workload)| workload.pacing.latency_target).map(|target| {
        let latency = format::seconds(target.latency.as_secs_f64());
        let cause =
            format!("{} misses its latency_target of {latency} even at a depth of 1", case.label);
        let failure = Failure::new(Kind::Io, cause, "raise it, or lower latency_percentile");
        Failure { error_number: Some(libc::ETIMEDOUT), ..failure }
    }))
}

fn meets(counters: &WorkloadCounters, target: LatencyTarget) -> bool {
    let latency = Histogram::sum(counters.transfers().map(|stream| &stream.latency));
    latency.quantile_ns(target.share.0).is_some_and(|ns| ns <= target.latency.as_nanos() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_at_the_greatest_depth_that_meets_the_target() {
        for (most, knee) in (1..=40).flat_map(|most| (0..=41).map(move |knee| (most, knee))) {
            let (mut search, mut trials) = (Search { meets: 0, misses: None, most }, 0);
            while let Some(depth) = search.untried() {
                match depth <= knee {
                    true => search.meets = depth,
                    false => search.misses = Some(depth),
                }
                trials += 1;
            }
            assert_eq!((search.best(), search.misses == Some(1)), (knee.clamp(1, most), knee == 0));
            assert!(trials <= 2 * most.ilog2() + 2, "{trials} trials for {knee} of {most}");
        }
    }
}
