use super::*;
use crate::analysis::testing::{analysed, case, record, trial};
use crate::record::Tuning;

/// A case with one search trial, then fresh ones, each given as its I/Os and its CPU seconds.
fn candidate(searched: (u64, f64), fresh: &[(u64, f64)]) -> Case {
    let searched = Trial { role: Role::Search, ..trial(1, searched.0, searched.1) };
    let fresh = fresh.iter().zip(1..).map(|(&(ios, cpu), round)| trial(round, ios, cpu));
    case("depth", "1", [searched].into_iter().chain(fresh).collect())
}

fn tuned(goal_iops: Option<f64>, max_p99_ns: Option<f64>, mut cases: Vec<Case>) -> Tuned<'static> {
    cases.iter_mut().for_each(|case| case.paced_iops = goal_iops);
    let mut record = record(cases);
    record.settings.rounds = 5;
    let goal = goal_iops.map(|iops| format!("{iops}iops"));
    let asked = Tuning { goal, max_p99_ns, search_trial_seconds: 1.0, ..Tuning::default() };
    record.tuning = Some(asked);
    analysed(record).tuning.unwrap()
}

#[test]
fn only_fresh_trials_make_a_winner() {
    let refuted = candidate((1000, 0.1), &[(800, 0.1); 3]);
    let unproved = candidate((1000, 0.2), &[(1000, 0.2)]);
    let stalled_once = candidate((1000, 0.3), &[(1000, 0.3), (500, 0.3), (1000, 0.3)]);
    let verdict = |cases: &[&Case]| {
        let tuning = tuned(Some(1000.0), None, cases.iter().copied().cloned().collect());
        (tuning.outcome, tuning.best)
    };
    assert_eq!(verdict(&[&refuted, &unproved, &stalled_once]), (Outcome::Confirmed, Some(2)));
    assert_eq!(verdict(&[&refuted, &unproved]), (Outcome::Unconfirmed, Some(1)));
    assert_eq!(verdict(&[&candidate((700, 0.1), &[]), &refuted]), (Outcome::OutOfReach, Some(1)));
    assert_eq!(verdict(&[]), (Outcome::Unconfirmed, None));
}

#[test]
fn the_knee_is_the_cheapest_near_the_top_of_the_frontier() {
    let figures = [(1000, 0.9), (500, 0.1), (960, 0.3), (900, 0.4), (940, 0.2)];
    let cases = || figures.map(|figures| candidate(figures, &[figures; 2])).into();
    let tuning = tuned(None, None, cases());
    assert_eq!((tuning.frontier, tuning.best), (vec![1, 4, 2, 0], Some(2)));
    // These trials make one request at a time, so a latency of 2 ms goes with 500 IOPS.
    assert_eq!(tuned(None, Some(1.5e6), cases()).frontier, [4, 2, 0]);
    assert_eq!(tuned(None, Some(0.5e6), cases()).outcome, Outcome::OutOfReach);
}

#[test]
fn a_knee_that_confirms_well_below_the_top_speed_is_in_doubt() {
    let unproved = |fresh_ios| {
        let cases =
            vec![candidate((990, 0.1), &[(fresh_ios, 0.1); 2]), candidate((1000, 0.5), &[])];
        tuned(None, None, cases).unproved_bytes_per_second
    };
    assert_eq!([unproved(920), unproved(800)], [None, Some(4_096_000.0)]);
}

#[test]
fn what_a_cache_served_never_wins_unless_nothing_reaches_a_device() {
    let score = |case, bytes_per_second, is_direct, share| Score {
        point: Candidate { case, bytes_per_second, cores: 0.5, ..Candidate::default() },
        in_flight: 1,
        is_direct,
        device_share: Some(share),
        ..Score::default()
    };
    let best = |direct_share| {
        let scores = [score(0, 9e9, false, 0.1), score(1, 1e9, true, direct_share)];
        ranked(scores, Criteria::default())[0].point.case
    };
    assert_eq!((best(1.0), best(0.0)), (1, 0));
}

#[test]
fn tolls_that_cannot_be_told_apart_go_to_the_shallower_queue() {
    let best = |shallow_cores, background_error_cores| {
        let score = |case, cores, in_flight| Score {
            point: Candidate { case, bytes_per_second: 1e9, cores, ..Candidate::default() },
            in_flight,
            background_error_cores,
            ..Score::default()
        };
        ranked([score(0, 1.0, 64), score(1, shallow_cores, 8)], Criteria::default())[0].in_flight
    };
    assert_eq!([best(1.02, 0.0), best(1.1, 0.0), best(1.1, 0.2), best(1.3, 0.5)], [8, 64, 8, 64]);
}

#[test]
fn the_wait_for_the_last_request_is_no_loss_of_pace_but_a_full_queue_is() {
    // Each of these 8 requests takes 125 ms, and the last ended 100 ms after the time was up.
    let late = Trial { wall_seconds: 0.6, ..trial(1, 8, 0.1) };
    assert_eq!(pace_kept(&late, 0.5, Some(16.0), 4), 16.0);
    assert_eq!(pace_kept(&late, 0.5, Some(16.0), 1), 8.0);
    // Half a second at 16.8 IOPS has room for 8 whole requests.
    assert!((pace_kept(&late, 0.5, Some(16.8), 4) - 16.8).abs() < 1e-9);
}

#[test]
fn under_an_offered_rate_the_bound_counts_from_when_a_request_was_due() {
    // Each request is served in 1 ms, but one in twenty had queued behind a stall.
    let outcome = |waited_ns| {
        let mut case = candidate((1000, 0.1), &[(1000, 0.1); 3]);
        let buckets = vec![(1_000_000, 950), (waited_ns, 50)];
        let from_due = Histogram { sum_ns: 0, max_ns: waited_ns, buckets };
        for trial in &mut case.trials {
            trial.hosts[0].workloads[0].latency_from_due = Some(from_due.clone());
        }
        let tuning = tuned(Some(1000.0), Some(5e6), vec![case]);
        (tuning.outcome, (tuning.points[0].p99_ns / 1e6).round())
    };
    assert_eq!(outcome(59_000_000), (Outcome::OutOfReach, 59.0));
    assert_eq!(outcome(2_000_000), (Outcome::Confirmed, 2.0));
}
