//! Finds the highest offered rate at which settings that break `--max-p99` flat out keep to it.

use crate::analysis::tuning::PaceRange;
use crate::study::StudyResult;

const MAX_HALVINGS: usize = 5;
/// Rates closer than this factor differ by less than their trials do.
const FINEST_STEP: f64 = 1.05;
const MAX_CONFIRMATIONS: usize = 2;

/// Each method says whether the case kept to the bound at this rate, or nothing if it cannot run.
pub trait PacedTrials {
    fn try_at(&mut self, case: usize, iops: f64) -> StudyResult<Option<bool>>;

    fn confirm_at(&mut self, case: usize, iops: f64) -> StudyResult<Option<bool>>;
}

pub fn search(range: PaceRange, trials: &mut impl PacedTrials) -> StudyResult {
    let PaceRange { case, mut low_iops, mut high_iops } = range;
    let mut passed = Vec::new();
    for _ in 0..MAX_HALVINGS {
        let iops = rounded(low_iops.midpoint(high_iops));
        if high_iops < low_iops * FINEST_STEP || iops <= low_iops || iops >= high_iops {
            break;
        }
        match trials.try_at(case, iops)? {
            Some(true) => {
                low_iops = iops;
                passed.push(iops);
            }
            Some(false) => high_iops = iops,
            None => break,
        }
    }
    for &iops in passed.iter().rev().take(MAX_CONFIRMATIONS) {
        if trials.confirm_at(case, iops)? != Some(false) {
            break;
        }
    }
    Ok(())
}

/// Rounds to a whole number of three figures at most, since it is printed for the user to type.
fn rounded(iops: f64) -> f64 {
    let step = 10f64.powf((iops.log10().floor() - 2.0).max(0.0));
    (iops / step).round() * step
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps to the bound up to one rate in the search, and up to another in fresh trials.
    struct Device {
        limits_iops: [f64; 2],
        confirmed: Option<f64>,
    }

    impl PacedTrials for Device {
        fn try_at(&mut self, _: usize, iops: f64) -> StudyResult<Option<bool>> {
            Ok(Some(iops <= self.limits_iops[0]))
        }

        fn confirm_at(&mut self, _: usize, iops: f64) -> StudyResult<Option<bool>> {
            self.confirmed = Some(iops).filter(|iops| *iops <= self.limits_iops[1]);
            Ok(Some(self.confirmed.is_some()))
        }
    }

    fn confirmed(low_iops: f64, limits_iops: [f64; 2]) -> Option<f64> {
        let mut device = Device { limits_iops, confirmed: None };
        assert!(search(PaceRange { case: 0, low_iops, high_iops: 8000.0 }, &mut device).is_ok());
        device.confirmed
    }

    #[test]
    fn the_highest_rate_that_fresh_trials_bear_out_is_found() {
        assert_eq!(confirmed(4000.0, [7100.0, 7100.0]), Some(7000.0));
        assert_eq!(confirmed(4000.0, [7100.0, 6500.0]), Some(6000.0));
        assert_eq!(confirmed(0.0, [1300.0, 1300.0]), Some(1250.0));
        assert_eq!(confirmed(4000.0, [4000.0, 4000.0]), None);
    }
}
