//! Where latency turns up in a sweep of offered rates.

use super::families::{RATE_SETTING, families};
use crate::record::{Analysed, Estimate, LoadCurve};

/// Latency has turned up once its p99 is this many times the lowest at any lighter load.
const TURN_FACTOR: f64 = 2.0;
/// A target that achieves less than this share of the offered rate is overloaded.
const MIN_KEPT_SHARE: f64 = 0.95;

struct Load {
    case: usize,
    offered_iops: f64,
    is_kept: bool,
    p99_ns: Estimate,
}

pub fn of(record: &Analysed) -> Vec<LoadCurve> {
    let sweeps = families(record).into_iter().filter(|family| family.setting == RATE_SETTING);
    let loads = |cases: Vec<usize>| cases.into_iter().filter_map(|case| load(record, case));
    sweeps.filter_map(|family| curve(loads(family.cases).collect())).collect()
}

/// An unpaced case offers no rate, so it has no place on the curve.
fn load(record: &Analysed, case: usize) -> Option<Load> {
    let (offered_iops, summary) = (record.cases[case].paced_iops?, record.cases[case].sound()?);
    let is_kept = summary.overall.iops.mean >= MIN_KEPT_SHARE * offered_iops;
    Some(Load { case, offered_iops, is_kept, p99_ns: summary.felt_latency_ns()?.p99_estimate })
}

fn curve(mut loads: Vec<Load>) -> Option<LoadCurve> {
    loads.get(1)?;
    loads.sort_by(|a, b| a.offered_iops.total_cmp(&b.offered_iops));
    let quickest = |before: usize| {
        loads[..before].iter().min_by(|a, b| a.p99_ns.mean.total_cmp(&b.p99_ns.mean))
    };
    // A spike that heavier loads do not repeat was not caused by the load.
    let turns_at = |&at: &usize| {
        let limit_ns = quickest(at).map_or(f64::INFINITY, |load| TURN_FACTOR * load.p99_ns.mean);
        loads[at..].iter().all(|load| !load.is_kept || load.p99_ns.mean >= limit_ns)
    };
    let at = (0..loads.len()).find(turns_at);
    let (turn, base) = (at.map(|at| &loads[at]), quickest(at.unwrap_or(loads.len())));
    let is_apart = |(turn, base): (&Load, &Load)| Some(turn.p99_ns.low? > base.p99_ns.high?);
    Some(LoadCurve {
        cases: loads.iter().map(|load| load.case).collect(),
        turn: turn.map(|load| load.case),
        quickest: base.map(|load| load.case),
        overloaded: turn.is_some_and(|load| !load.is_kept),
        clear: turn.zip(base).and_then(is_apart) == Some(true),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each load is its p99, and whether its pace was kept.
    fn turn(loads: &[(f64, bool)]) -> Option<usize> {
        let load = |(case, &(mean, is_kept)): (usize, &(f64, bool))| Load {
            case,
            offered_iops: case as f64,
            is_kept,
            p99_ns: Estimate { mean, low: None, high: None },
        };
        curve(loads.iter().enumerate().map(load).collect()).unwrap().turn
    }

    #[test]
    fn the_turn_is_where_latency_doubles_for_good_or_the_pace_is_lost() {
        assert_eq!(turn(&[(9.0, true), (12.0, true), (19.0, true), (75.0, true)]), Some(2));
        assert_eq!(turn(&[(9.0, true), (75.0, true), (10.0, true)]), None);
        assert_eq!(turn(&[(75.0, true), (9.0, true), (10.0, true)]), None);
        assert_eq!(turn(&[(9.0, true), (10.0, false)]), Some(1));
        assert_eq!(turn(&[(9.0, false), (10.0, false)]), Some(0));
    }
}
