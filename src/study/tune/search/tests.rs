//! The search, on a simulated device whose best settings can be worked out by hand.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::plan::testing::machine;
use crate::plan::tune::testing::tune;
use crate::plan::tune::{Choices, Tune};
use crate::plan::{Bytes, EngineKind, Mode, Plan, Rate, Speed};
use crate::record::Candidate;

/// A request takes 100 µs plus 1 ns a byte, eight are served at once, and the link carries 2 GB/s.
/// It costs its engine's fee, a 2 µs wake-up that a thread's queue shares out, 0.1 µs for each
/// thread, and through the page cache 0.2 ns a byte.
struct Simulation {
    plan: Plan,
    trials_left: usize,
    trials: BTreeMap<usize, u32>,
    confirmed: Vec<Score>,
    /// A candidate, and the factors on its speed and its cost in fresh trials.
    fluke: (&'static str, [f64; 2]),
    noise_share: f64,
    dice: Xoshiro256PlusPlus,
}

impl Simulation {
    fn of(tune: &Tune) -> Self {
        Self {
            plan: tune.plan(&machine(), None).unwrap(),
            trials_left: 120,
            trials: BTreeMap::new(),
            confirmed: Vec::new(),
            fluke: ("", [1.0; 2]),
            noise_share: 0.0,
            dice: Xoshiro256PlusPlus::seed_from_u64(1),
        }
    }

    fn truth(&self, index: usize, [speed, cost]: [f64; 2]) -> Score {
        let case = &self.plan.cases[index];
        let workload = &case.workloads[0];
        let (bytes, in_flight) = (workload.block.0 as f64, workload.depth * workload.threads);
        let service_ns = 100e3 + bytes;
        let peak_iops = speed * (f64::from(in_flight.min(8)) * 1e9 / service_ns).min(2e9 / bytes);
        let goal_iops = match case.rate {
            Rate::Fixed(goal) => Some(goal.iops(workload.block)),
            _ => None,
        };
        let iops = peak_iops.min(goal_iops.unwrap_or(f64::MAX));
        let queued_ns = if iops < peak_iops { 0.0 } else { f64::from(in_flight) / iops * 1e9 };
        let fee_ns = match workload.engine {
            EngineKind::Aio => 3000.0,
            EngineKind::Uring | EngineKind::Sync => 4000.0,
            _ => 9000.0,
        };
        let is_direct = workload.mode == Mode::Direct;
        let cpu_ns = fee_ns
            + 2000.0 / f64::from(workload.depth.min(8))
            + 100.0 * f64::from(workload.threads)
            + if is_direct { 0.0 } else { 0.2 * bytes };
        let point = Candidate {
            case: index,
            bytes_per_second: iops * bytes,
            iops,
            cores: cost * iops * cpu_ns / 1e9,
            p99_ns: service_ns.max(queued_ns),
            goal_share: goal_iops.map(|goal_iops| iops / goal_iops),
            ..Candidate::default()
        };
        Score {
            point,
            in_flight: in_flight.into(),
            is_direct,
            device_share: Some(1.0),
            background_error_cores: 0.0,
        }
    }

    /// The label of the best that was confirmed, and its true figures.
    fn winner(&mut self, max_p99_ns: Option<f64>) -> (String, Candidate) {
        let criteria = Criteria { max_p99_ns };
        Search::new(SearchSpace::of(&self.plan), criteria).run(self).unwrap();
        let case = ranked(self.confirmed.clone(), criteria)[0].point.case;
        (self.plan.cases[case].label.clone(), self.truth(case, [1.0; 2]).point)
    }
}

impl Trials for Simulation {
    fn may_search(&self) -> bool {
        self.trials_left > 0
    }

    fn try_out(&mut self, case: usize) -> StudyResult<Option<Score>> {
        self.trials_left -= 1;
        let luck = [(); 2].map(|()| 1.0 + self.noise_share * self.dice.random_range(-1.0..1.0));
        let mut score = self.truth(case, luck);
        score.point.trials = *self.trials.entry(case).and_modify(|n| *n += 1).or_insert(1);
        Ok(Some(score))
    }

    fn confirm(&mut self, case: usize) -> StudyResult<Option<Score>> {
        let is_fluke = self.fluke.0 == self.plan.cases[case].label;
        let mut score = self.truth(case, if is_fluke { self.fluke.1 } else { [1.0; 2] });
        (score.point.fresh, score.point.trials) = (true, 5);
        self.confirmed.push(score);
        Ok(Some(score))
    }
}

fn small_blocks() -> Tune {
    Tune { choices: Choices { blocks: vec![Bytes::kib(4)], ..Choices::default() }, ..tune() }
}

fn aiming_at(goal: &str) -> Tune {
    Tune { goal: Some(goal.parse::<Speed>().unwrap()), ..tune() }
}

#[test]
fn a_goal_is_met_for_the_least_cpu() {
    let (label, figures) = Simulation::of(&aiming_at("50000iops")).winner(None);
    assert_eq!((label.as_str(), figures.iops), ("aio direct 4k depth 8", 50_000.0));
    assert_eq!(figures.cores, 50_000.0 * 3350.0 / 1e9);
}

#[test]
fn a_limit_on_latency_rules_out_the_large_blocks_that_would_be_cheapest() {
    let mut free = Simulation::of(&aiming_at("1500MB/s"));
    assert_eq!(free.winner(None).0, "aio direct 4m depth 8");
    assert!(free.trials.len() * 10 < free.plan.cases.len(), "it tried {}", free.trials.len());
    let limited = Simulation::of(&aiming_at("1500MB/s")).winner(Some(1e6));
    assert_eq!((limited.0.as_str(), limited.1.p99_ns), ("aio direct 256k depth 8", 362_144.0));
}

#[test]
fn without_a_goal_it_finds_the_knee() {
    let (label, figures) = Simulation::of(&small_blocks()).winner(None);
    assert_eq!((label.as_str(), figures.iops), ("aio direct 4k depth 8", 8e9 / 104_096.0));
}

#[test]
fn threads_stand_in_for_depth_when_the_engine_cannot_queue() {
    let mut tune = small_blocks();
    tune.choices.engines = vec![EngineKind::Sync];
    assert_eq!(Simulation::of(&tune).winner(None).0, "sync direct 4k, 8 threads");
}

#[test]
fn a_winner_that_fails_its_fresh_trials_gives_way_to_the_runner_up() {
    for slower_or_dearer in [[0.5, 1.0], [1.0, 2.0]] {
        let mut simulation = Simulation::of(&aiming_at("50000iops"));
        simulation.fluke = ("aio direct 4k depth 8", slower_or_dearer);
        assert_eq!(simulation.winner(None).0, "aio direct 4k depth 16");
        assert_eq!(simulation.confirmed.len(), 2);
    }
}

#[test]
fn a_goal_out_of_reach_ends_with_the_most_that_there_is() {
    let mut simulation = Simulation::of(&aiming_at("1000kiops"));
    assert_eq!(simulation.winner(None).1.iops, 8e9 / 104_096.0);
    assert_eq!(simulation.confirmed.len(), 1);
}

#[test]
fn a_few_trials_are_enough_to_reach_the_top_speed() {
    let mut simulation = Simulation { trials_left: 5, ..Simulation::of(&tune()) };
    assert_eq!(simulation.winner(None).1.bytes_per_second, 2e9);
}

#[test]
fn noisy_trials_still_end_within_a_tenth_of_the_best() {
    let (top_iops, least_cores) = (8e9 / 104_096.0, 8e9 / 104_096.0 * 3350.0 / 1e9);
    for seed in 0..20 {
        let dice = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut noisy = Simulation { noise_share: 0.04, dice, ..Simulation::of(&small_blocks()) };
        let (label, figures) = noisy.winner(None);
        assert!(figures.iops > 0.9 * top_iops && figures.cores < 1.1 * least_cores, "{label}");
    }
}
