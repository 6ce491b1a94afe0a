use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::analysis::testing::{case, record, trial};
use crate::analysis::{analyse, sequential};
use crate::plan::MetricKind;

const LIMIT_SHARE: f64 = 0.1;
const MAX_ROUNDS: usize = 60;

struct Machine {
    name: &'static str,
    noise_share: f64,
    /// The standard deviation of the step that its speed takes between two trials.
    drift_share: f64,
    /// The chance that a trial takes up to three times as long.
    outlier_share: f64,
}

const MACHINES: [Machine; 4] = [
    Machine { name: "quiet", noise_share: 0.02, drift_share: 0.0, outlier_share: 0.0 },
    Machine { name: "drift", noise_share: 0.03, drift_share: 0.05, outlier_share: 0.0 },
    Machine { name: "outliers", noise_share: 0.03, drift_share: 0.0, outlier_share: 0.1 },
    Machine { name: "both", noise_share: 0.05, drift_share: 0.05, outlier_share: 0.1 },
];

impl Machine {
    /// Looks at one metric after every round, and returns the verdict and the rounds that it took.
    fn gate(&self, slowdown: f64, dice: &mut Xoshiro256PlusPlus) -> (Gate, usize) {
        let (mut level, mut log_ratios) = (0.0, Vec::new());
        for rounds in 1..=MAX_ROUNDS {
            let [first, second] = [(); 2].map(|()| {
                level += self.drift_share * dice.sample::<f64, _>(StandardNormal);
                let delay = if dice.random_bool(self.outlier_share) {
                    dice.random_range(1.0..3.0)
                } else {
                    1.0
                };
                level + f64::ln(delay) + self.noise_share * dice.sample::<f64, _>(StandardNormal)
            });
            let chance = if dice.random() { second - first } else { first - second };
            log_ratios.push(slowdown.ln() + chance);
            // No interval can decide before this holds, and finding one takes far longer.
            let is_apart = |sign: f64| {
                let samples: Vec<_> = log_ratios.iter().map(|ratio| sign * ratio).collect();
                sequential::lie_above(&samples, sign * LIMIT_SHARE.ln_1p(), DEFAULT_RISK / 2.0)
            };
            if !is_apart(1.0) && !is_apart(-1.0) {
                continue;
            }
            let ratio = LogRatios { by_round: log_ratios.clone(), shared_error: 0.0 }
                .sequential(DEFAULT_RISK);
            match of_ratio(Metric::WallSeconds, ratio, LIMIT_SHARE) {
                Gate::Unsure => {}
                gate => return (gate, rounds),
            }
        }
        (Gate::Unsure, MAX_ROUNDS)
    }

    /// The shares that passed and that failed.
    fn shares(&self, slowdown: f64, gates: usize) -> [f64; 2] {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(17);
        let all: Vec<_> = (0..gates).map(|_| self.gate(slowdown, &mut dice)).collect();
        let share =
            |wanted| all.iter().filter(|(gate, _)| *gate == wanted).count() as f64 / gates as f64;
        let shares = [Gate::Pass, Gate::Fail].map(share);
        let rounds = all.iter().map(|(_, rounds)| rounds).sum::<usize>() / gates;
        println!(
            "{}, {slowdown}x, {gates} gates: passed and failed {shares:.3?} in {rounds} rounds",
            self.name
        );
        shares
    }
}

#[test]
fn a_change_at_the_limit_itself_is_seldom_decided() {
    for machine in &MACHINES {
        let [passed, failed] = machine.shares(1.0 + LIMIT_SHARE, 500);
        assert!(passed + failed < 0.05, "{}", machine.name);
    }
}

#[test]
fn unchanged_code_passes_and_a_fifth_slower_fails() {
    for machine in &MACHINES {
        let [passed, failed] = machine.shares(1.0, 200);
        assert!(passed >= 0.8 && failed == 0.0, "{}", machine.name);
        let [passed, failed] = machine.shares(1.2, 200);
        assert!(passed == 0.0 && failed >= 0.8, "{}", machine.name);
    }
}

#[test]
fn four_rounds_decide_a_plain_case_and_two_decide_nothing() {
    let doubled = [0.69, 0.70, 0.68, 0.69];
    assert!(
        sequential::interval(&doubled, 0.025).is_some_and(|(low, high)| low > 0.6 && high < 0.8)
    );
    assert_eq!(sequential::interval(&doubled[..2], 0.025), None);
}

fn gated(cases: Vec<Case>) -> Record {
    let mut record = record(cases);
    record.settings.fail_on_share = Some(LIMIT_SHARE);
    record.settings.metrics = vec![MetricKind::Rate.to_string()];
    analyse(&mut record);
    record
}

fn at(option: &str, value: &str, ios: impl Fn(u32) -> u64) -> Case {
    case(option, value, (1..=20).map(|round| trial(round, ios(round), 0.5)).collect())
}

#[test]
fn a_case_that_is_now_and_then_far_slower_does_not_pass() {
    let stalls = at("mode", "b", |round| if round % 10 == 0 { 100 } else { 1000 });
    let record = gated(vec![at("mode", "a", |_| 1000), stalls]);
    assert_eq!(record.gate, Some(Gate::Unsure));
}

#[test]
fn each_target_is_held_against_the_first_at_the_same_settings() {
    let with_depth = |target: &str, depth: &str, ios: u64| {
        let mut case = at("target", target, |round| ios + u64::from(round % 3));
        case.variant.insert("depth".to_owned(), depth.to_owned());
        case
    };
    let cases = [("a", "8", 8000), ("a", "1", 1000), ("b", "8", 7900), ("b", "1", 800)];
    let record = gated(cases.map(|(target, depth, ios)| with_depth(target, depth, ios)).into());
    let checks: Vec<_> =
        record.gate_checks.iter().map(|one| (one.baseline, one.other, one.gate)).collect();
    assert_eq!(checks, [(0, 2, Gate::Pass), (1, 3, Gate::Fail)]);
    assert_eq!(record.gate, Some(Gate::Fail));
}

#[test]
fn a_skipped_case_leaves_the_gate_unsure() {
    let skipped = Case { status: Status::Skipped, ..case("mode", "c", Vec::new()) };
    let record = gated(vec![at("mode", "a", |_| 1000), at("mode", "b", |_| 1001), skipped]);
    assert!(is_decided(&record));
    assert_eq!(record.gate, Some(Gate::Unsure));
}
