//! What an axis measures, and the range and ticks that suit its data.

use itertools::Itertools;

use crate::plan::format::{Quantity, Scale, exact};
use crate::record::Estimate;

/// Values that differ by more than this factor would hide one another on a linear axis.
const WIDEST_LINEAR_SPREAD: f64 = 30.0;
/// An edited record can hold any number, so every range is kept within these limits.
const LIMITS: std::ops::RangeInclusive<f64> = 1e-12..=1e21;
const MAX_LINEAR_STEPS: f64 = 6.0;

pub struct Axis {
    pub title: String,
    pub quantity: Quantity,
    pub spacing: Spacing,
}

pub enum Spacing {
    /// The axis starts at zero.
    Linear,
    /// The axis is linear unless the values are far apart.
    Automatic,
    /// The axis is logarithmic, and has only these ticks.
    Named(Vec<(f64, String)>),
}

/// The part of an axis that a panel shows.
pub struct Range {
    pub from: f64,
    pub to: f64,
    pub is_log: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    pub fn new(title: impl Into<String>, quantity: Quantity, spacing: Spacing) -> Self {
        Self { title: title.into(), quantity, spacing }
    }

    pub fn fit(&self, values: impl Iterator<Item = f64>) -> Range {
        let usable = values.filter(|value| LIMITS.contains(value));
        let (low, high) = usable.minmax().into_option().unwrap_or((1.0, 1.0));
        let label =
            |value: f64, unit: Scale| format!("{}{}", exact(value / unit.factor), unit.unit);
        match &self.spacing {
            Spacing::Named(ticks) => {
                let (from, to) = (low / 1.3, high * 1.3);
                let inside = ticks.iter().filter(|(value, _)| (from..=to).contains(value));
                Range { from, to, is_log: true, ticks: inside.cloned().collect() }
            }
            Spacing::Automatic if high / low > WIDEST_LINEAR_SPREAD => {
                let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
                let values = decades.map(|decade| 10f64.powi(decade));
                let ticks = values.map(|at| (at, label(at, self.quantity.scale_for(at))));
                let ticks = ticks.collect_vec();
                Range { from: ticks[0].0, to: ticks[ticks.len() - 1].0, is_log: true, ticks }
            }
            _ => {
                let (to, unit) = (high * 1.05, self.quantity.scale_for(high));
                let step = round_step(to / unit.factor / MAX_LINEAR_STEPS) * unit.factor;
                let values = (1..).map(|count| f64::from(count) * step).take_while(|at| *at <= to);
                let ticks = values.map(|at| (at, label(at, unit)));
                let ticks = [(0.0, "0".to_owned())].into_iter().chain(ticks).collect();
                Range { from: 0.0, to, is_log: false, ticks }
            }
        }
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= least).unwrap_or(10.0) * power
}

/// Returns the value that an axis must reach to show an estimate. A wild interval runs off the
/// edge, so that it does not squeeze everything else into a corner.
pub fn top_of(estimate: Estimate) -> f64 {
    estimate.high.map_or(estimate.mean, |high| high.min(estimate.mean * 1.5))
}

impl Range {
    /// Returns how far along the axis a value lies, from 0 to 1. A value beyond it is at its edge.
    pub fn share(&self, value: f64) -> f64 {
        let [value, from, to] = [value.max(self.from).min(self.to), self.from, self.to]
            .map(|value| if self.is_log { value.ln() } else { value });
        (value - from) / (to - from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::format::BYTES_PER_SECOND;

    fn fitted(values: &[f64]) -> Range {
        Axis::new("", BYTES_PER_SECOND, Spacing::Automatic).fit(values.iter().copied())
    }

    fn labels(range: &Range) -> Vec<&str> {
        range.ticks.iter().map(|(_, label)| label.as_str()).collect()
    }

    #[test]
    fn like_values_start_at_zero_and_unlike_ones_get_decades() {
        assert_eq!(labels(&fitted(&[4e6, 73e6])), ["0", "20 MB/s", "40 MB/s", "60 MB/s"]);
        assert_eq!(labels(&fitted(&[4e8, 1.4e9])), ["0", "0.5 GB/s", "1 GB/s"]);
        let wide = fitted(&[0.0, 2e6, 9e8]);
        assert_eq!(labels(&wide), ["1 MB/s", "10 MB/s", "100 MB/s", "1 GB/s"]);
        assert_eq!(wide.share(0.0), 0.0);
    }

    #[test]
    fn any_values_have_a_place() {
        let odd = [0.0, -1.0, 5e-324, 1e-9, 1.0, 1e21, f64::MAX, f64::INFINITY, f64::NAN];
        for (a, b) in odd.into_iter().flat_map(|a| odd.map(|b| (a, b))) {
            assert!((0.0..=1.0).contains(&fitted(&[a, b]).share(a)), "{a} beside {b}");
        }
    }
}
