//! When a case has had enough trials.

use crate::record::{Estimate, Summary};

const MIN_TRIALS: u32 = 6;
/// Stopping on a tight interval favours those that are tight by luck. These trials make up for it.
const TRIALS_AFTER_PRECISE: u32 = 2;

/// Returns `None` until the rate and the CPU are both known to within `precision` of their means.
pub fn last_round_needed(summary: &Summary, precision: f64) -> Option<u32> {
    let estimates = [summary.overall.bytes_per_second, summary.cpu.ns_per_io?];
    last_round(summary.trials, &estimates, precision)
}

fn last_round(trials: u32, estimates: &[Estimate], precision: f64) -> Option<u32> {
    let is_precise =
        |one: &Estimate| one.relative_margin().is_some_and(|margin| margin <= precision);
    (trials >= MIN_TRIALS && estimates.iter().all(is_precise))
        .then_some(trials + TRIALS_AFTER_PRECISE)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::analysis::statistics::estimate;
    use crate::plan::survey::{ENOUGH_PRECISION, ROUNDS};

    #[test]
    fn intervals_still_hold_the_truth_when_precise_cases_stop_early() {
        const RUNS: u32 = 2000;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for (deviation, most_mean_trials) in
            [(0.01, 8.1), (0.03, 10.5), (0.045, 14.5), (0.06, 16.0)]
        {
            let (mut held, mut trials) = (0, 0);
            for _ in 0..RUNS {
                let (mut rates, mut last) = (Vec::new(), None);
                while (rates.len() as u32) < last.unwrap_or(ROUNDS).min(ROUNDS) {
                    rates.push(1.0 + deviation * random.sample::<f64, _>(StandardNormal));
                    let so_far = || [estimate(rates.iter().copied())];
                    last = last
                        .or_else(|| last_round(rates.len() as u32, &so_far(), ENOUGH_PRECISION.0));
                }
                let (low, high) = estimate(rates.iter().copied()).interval().unwrap();
                held += u32::from((low..=high).contains(&1.0));
                trials += rates.len() as u32;
            }
            let [share, mean_trials] = [held, trials].map(|sum| f64::from(sum) / f64::from(RUNS));
            println!("deviation {deviation}: {share} held, {mean_trials} trials");
            assert!(share >= 0.93 && mean_trials <= most_mean_trials);
        }
    }
}
