//! Seeded simulations of whole invocations. `--nocapture` shows the rates that they find.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::analysis::analyse;
use crate::analysis::testing::{case, record, trial};
use crate::analysis::widest_margin;
use crate::record::{Record, Subcommand, Verdict};

const TRUE_IOPS: f64 = 100_000.0;
const TRUE_CORES: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct World {
    /// How much slower and dearer the machine gets over ten rounds.
    drift: f64,
    /// The chance that a trial runs at half its speed.
    outliers: f64,
    /// How much faster the last case really is.
    advantage: f64,
    precision: Option<f64>,
}

impl World {
    /// Every figure has 3% of noise of its own.
    fn invocation(self, cases: usize, random: &mut Xoshiro256PlusPlus) -> Record {
        let mut record =
            record((0..cases).map(|index| case("depth", &index.to_string(), Vec::new())).collect());
        record.settings.precision_share = self.precision;
        let mut order: Vec<_> = (0..cases).collect();
        for round in 0..60 {
            order.shuffle(random);
            for (place, &index) in order.iter().enumerate() {
                let outlier = if random.random_bool(self.outliers) { 0.5 } else { 1.0 };
                let mut noise = || 1.0 + 0.03 * random.sample::<f64, _>(StandardNormal);
                let slowdown =
                    1.0 + self.drift * (f64::from(round) + place as f64 / cases as f64) / 10.0;
                let advantage = if index + 1 == cases { 1.0 + self.advantage } else { 1.0 };
                let iops = TRUE_IOPS * noise() * advantage * outlier / slowdown;
                let mut trial =
                    trial(round, iops as u64, TRUE_CORES / TRUE_IOPS * iops * noise() * slowdown);
                let latency = &mut trial.hosts[0].workloads[0].read.as_mut().unwrap().latency;
                latency.max_ns = (latency.max_ns as f64 * noise()) as u64;
                latency.buckets[0].0 = latency.max_ns;
                record.cases[index].trials.push(trial);
            }
            let is_precise = |precision| widest_margin(&analyse(&record)).unwrap() <= precision;
            if round >= 9 && self.precision.is_none_or(is_precise) {
                break;
            }
        }
        record
    }

    /// The share of invocations for which `holds`.
    fn share(self, cases: usize, invocations: u32, holds: impl Fn(&Analysed) -> bool) -> f64 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let count = (0..invocations)
            .filter(|_| holds(&analyse(&self.invocation(cases, &mut random))))
            .count();
        count as f64 / f64::from(invocations)
    }
}

fn finds_a_difference(record: &Analysed) -> bool {
    record.comparisons.iter().any(|comparison| comparison.contrast.is_clear())
}

#[test]
fn each_estimate_covers_the_truth_about_95_times_in_100() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut covered = [0; 5];
    for _ in 0..2000 {
        let record = World::default().invocation(1, &mut random);
        let summary = analyse(&record).cases.remove(0).summary.unwrap();
        let figures = [
            (summary.overall.iops, TRUE_IOPS),
            (summary.overall.bytes_per_second, TRUE_IOPS * 4096.0),
            (summary.cpu.cores.unwrap(), TRUE_CORES),
            (summary.cpu.ns_per_io.unwrap(), TRUE_CORES / TRUE_IOPS * 1e9),
            (summary.cpu.seconds_per_gib.unwrap(), TRUE_CORES / TRUE_IOPS * 262_144.0),
        ];
        for (count, (estimate, truth)) in covered.iter_mut().zip(figures) {
            *count += u32::from(estimate.low <= Some(truth) && Some(truth) <= estimate.high);
        }
    }
    println!("covered in 2,000: {covered:?}");
    assert!(covered.iter().all(|count| (1860..=1940).contains(count)), "{covered:?}");
}

#[test]
fn identical_cases_are_rarely_told_apart() {
    let drifting = World { drift: 0.1, ..World::default() };
    for (name, world, cases, invocations) in [
        ("1 pair", drifting, 2, 1000),
        ("4 pairs", drifting, 5, 500),
        ("12 pairs", drifting, 13, 250),
        ("outliers", World { outliers: 0.05, ..drifting }, 5, 400),
        ("precision", World { precision: Some(0.03), drift: 0.02, ..drifting }, 2, 300),
    ] {
        let share = world.share(cases, invocations, finds_a_difference);
        println!("false verdicts, {name}: {share}");
        assert!(share < 0.06, "{name}: {share}");
    }
}

#[test]
fn a_true_tenth_is_found_among_twelve_pairs() {
    let share = World { drift: 0.1, advantage: 0.1, ..World::default() }.share(13, 200, |record| {
        let is_it = |c: &&Comparison| c.other == 12 && c.contrast.metric == Metric::BytesPerSecond;
        record.comparisons.iter().find(is_it).unwrap().contrast.verdict == Verdict::Higher
    });
    println!("found: {share}");
    assert!(share >= 0.9, "{share}");
}

#[test]
fn reads_are_not_held_against_writes_nor_one_offered_rate_against_another() {
    for (setting, comparisons) in [("op", 0), ("rate", 0), ("mode", 3)] {
        let record =
            record(["a", "b"].map(|value| case(setting, value, vec![trial(1, 1000, 0.5)])).into());
        let record = analyse(&record);
        assert_eq!(record.comparisons.len(), comparisons, "{setting}");
    }
}

#[test]
fn only_cases_that_differ_in_one_setting_are_paired() {
    let cases = [("a", "1"), ("a", "2"), ("b", "1"), ("b", "2")].map(|(mode, depth)| {
        let mut case = case("mode", mode, vec![trial(1, 1000, 0.5), trial(2, 1001, 0.5)]);
        case.variant.insert("depth".to_owned(), depth.to_owned());
        case
    });
    let mut record = record(cases.into());
    let pairs = |record: &Record| {
        analyse(record).comparisons.iter().map(|c| (c.baseline, c.other)).collect::<BTreeSet<_>>()
    };
    assert_eq!(pairs(&record), [(0, 1), (0, 2), (1, 3), (2, 3)].into());
    assert!(
        analyse(&record)
            .comparisons
            .iter()
            .all(|comparison| comparison.contrast.verdict == Verdict::Same)
    );
    record.settings.subcommand = Subcommand::Survey;
    assert_eq!(pairs(&record), [(0, 2), (1, 3)].into());
}

#[test]
fn a_figure_without_an_interval_is_not_precise() {
    use crate::analysis::testing;
    let case = testing::case("bs", "4k", vec![testing::trial(1, 1000, 0.5)]);
    let mut record = testing::record(vec![case]);
    record.settings.precision_share = Some(0.02);
    let record = crate::analysis::analyse(&record);
    assert!(record.findings.iter().any(|finding| finding.code == "imprecise"));
}
