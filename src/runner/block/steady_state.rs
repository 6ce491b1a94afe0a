//! Watches the rate of a running trial, and says when it has become steady.

use std::collections::VecDeque;
use std::time::Duration;

use crate::plan::{Share, Steady, Tolerance};
use crate::record::SteadyWindow;
use crate::runner::stats::Totals;

pub struct SteadyStateDetector {
    rule: Steady,
    /// The time and the totals at the start of the present interval.
    latest: Option<(Duration, Totals)>,
    /// Each of the latest intervals has a rate of requests and one of bytes.
    rates: VecDeque<(f64, f64)>,
    attained: bool,
}

impl SteadyStateDetector {
    pub fn new(rule: Steady) -> Self {
        let latest = rule.ramp.is_zero().then(Default::default);
        Self { rule, latest, rates: VecDeque::with_capacity(rule.samples + 1), attained: false }
    }

    /// Returns when the totals are next wanted, since the trial began.
    pub fn due(&self) -> Duration {
        match self.latest {
            _ if self.attained => Duration::MAX,
            Some((then, _)) => then + self.rule.interval,
            None => self.rule.ramp,
        }
    }

    /// Whether the rate is steady. A look before it is due changes nothing.
    pub fn poll(&mut self, now: Duration, totals: Totals) -> bool {
        if now < self.due() {
            return self.attained;
        }
        if let Some((then, earlier)) = self.latest.replace((now, totals)) {
            let rate = |count: u64| count as f64 / (now - then).as_secs_f64();
            self.rates
                .push_back((rate(totals.ios - earlier.ios), rate(totals.bytes - earlier.bytes)));
            self.rates.drain(..self.rates.len().saturating_sub(self.rule.samples));
        }
        let (mean, deviation, slope) = self.statistics();
        let tolerance = match self.rule.criterion.tolerance {
            Tolerance::Amount(amount) => amount,
            Tolerance::OfMean(Share(share)) => share * mean,
        };
        let variation = if self.rule.criterion.of_slope { slope.abs() } else { deviation };
        self.attained =
            self.rates.len() == self.rule.samples && mean > 0.0 && variation < tolerance;
        self.attained
    }

    pub fn window(&self) -> SteadyWindow {
        let (_, deviation, slope) = self.statistics();
        let (iops, bytes_per_second) = self.rates.iter().copied().unzip();
        SteadyWindow { attained: self.attained, deviation, slope, iops, bytes_per_second }
    }

    /// Returns the judged rates' mean, their greatest distance from it, and their change each
    /// second.
    fn statistics(&self) -> (f64, f64, f64) {
        let of_bytes = self.rule.criterion.of_bytes;
        let rates = || self.rates.iter().map(|&(ios, bytes)| if of_bytes { bytes } else { ios });
        let count = self.rates.len().max(1) as f64;
        let mean = rates().sum::<f64>() / count;
        let deviation = rates().map(|rate| (rate - mean).abs()).fold(0.0, f64::max);
        let places = || (0..self.rates.len()).map(|place| place as f64 - (count - 1.0) / 2.0);
        let spread = places().map(|place| place * place).sum::<f64>().max(f64::MIN_POSITIVE);
        let slope = places().zip(rates()).map(|(place, rate)| place * (rate - mean)).sum::<f64>();
        (mean, deviation, slope / spread / self.rule.interval.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Criterion;

    /// The second after which a course of requests, one count for each second, is steady.
    fn steady_after(of_slope: bool, tolerance: Tolerance, counts: &[u64]) -> Option<u64> {
        let (criterion, interval) =
            (Criterion { of_bytes: false, of_slope, tolerance }, Duration::from_secs(1));
        let mut detector =
            SteadyStateDetector::new(Steady { criterion, samples: 3, interval, ramp: interval });
        let mut totals = Totals::default();
        let mut looks = (1..).zip(counts).map(|(second, ios)| {
            totals.ios += ios;
            (second, detector.poll(Duration::from_secs(second), totals))
        });
        looks.find(|(_, is_steady)| *is_steady).map(|(second, _)| second)
    }

    #[test]
    fn a_rate_is_steady_once_a_whole_window_after_the_ramp_meets_the_criterion() {
        let within = Tolerance::OfMean(Share(0.05));
        assert_eq!(steady_after(false, within, &[100; 9]), Some(4));
        assert_eq!(steady_after(false, within, &[0, 400, 200, 104, 100, 96, 100]), Some(6));
        assert_eq!(steady_after(false, within, &[0, 90, 110, 90, 110, 90]), None);
        assert_eq!(steady_after(true, Tolerance::Amount(1.0), &[0, 90, 110, 90]), Some(4));
        assert_eq!(steady_after(true, Tolerance::Amount(1.0), &[0, 104, 102, 100, 98]), None);
        assert_eq!(steady_after(false, Tolerance::Amount(1.0), &[0; 9]), None, "a stall");
    }
}
