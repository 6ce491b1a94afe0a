//! Means, spreads, Student's intervals and straight lines.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::record::Estimate;
pub use crate::record::total;

/// The chance that an interval misses.
pub const DEFAULT_RISK: f64 = 0.05;

/// A mean, with what is known of its error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub value: f64,
    pub standard_error: f64,
    /// Degrees of freedom: zero when one sample leaves the error unknown.
    pub freedom: f64,
}

impl Mean {
    /// `samples` must not be empty.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let samples: Vec<_> = samples.into_iter().collect();
        let count = samples.len() as f64;
        let value = samples.iter().sum::<f64>() / count;
        let squares: f64 = samples.iter().map(|sample| (sample - value).powi(2)).sum();
        let freedom = (count - 1.0).max(0.0);
        Self { value, standard_error: (squares / freedom.max(1.0) / count).sqrt(), freedom }
    }

    /// The sum of the amounts over the sum of the units, for samples of `(amount, units)`. Unlike a
    /// mean of each sample's own ratio, it is not ruled by a sample of few units.
    pub fn per_unit(samples: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let (amounts, units): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        let ratio = per(amounts.iter().sum(), units.iter().sum())?;
        let mean_units = units.iter().sum::<f64>() / units.len() as f64;
        let errors = amounts.iter().zip(&units).map(|(amount, units)| amount - ratio * units);
        Some(Self { value: ratio, ..Self::of(errors.map(|error| error / mean_units)) })
    }

    /// Adds an independent source of error.
    pub fn widened(self, standard_error: f64) -> Self {
        Self { standard_error: self.standard_error.hypot(standard_error), ..self }
    }

    /// The difference from an independent mean, with Welch's degrees of freedom.
    pub fn minus(self, other: Self) -> Self {
        let standard_error = self.standard_error.hypot(other.standard_error);
        let variance_term =
            |mean: Self| per(mean.standard_error.powi(4), mean.freedom).unwrap_or(0.0);
        let freedom = per(standard_error.powi(4), variance_term(self) + variance_term(other));
        Self {
            value: self.value - other.value,
            standard_error,
            freedom: freedom.unwrap_or(self.freedom + other.freedom),
        }
    }

    /// The standard deviation of the samples.
    pub fn deviation(self) -> f64 {
        self.standard_error * (self.freedom + 1.0).sqrt()
    }

    /// Half the width of the interval that misses with the chance `risk`.
    pub fn margin(self, risk: f64) -> Option<f64> {
        // More changes nothing, and with millions the search for the quantile never ends.
        const MAX_FREEDOM: f64 = 10_000.0;
        let student = StudentsT::new(0.0, 1.0, self.freedom.clamp(0.0, MAX_FREEDOM)).ok()?;
        Some(student.inverse_cdf(1.0 - risk / 2.0) * self.standard_error)
            .filter(|margin| margin.is_finite())
    }

    /// The 95% interval of a quantity that cannot be negative.
    pub fn estimate(self) -> Estimate {
        let margin = self.margin(DEFAULT_RISK);
        Estimate {
            mean: self.value,
            low: margin.map(|margin| (self.value - margin).max(self.value.min(0.0))),
            high: margin.map(|margin| self.value + margin),
        }
    }

    /// Returns the ratio that a mean of logarithms stands for.
    pub fn ratio(self, risk: f64) -> Estimate {
        // Two trials can leave a margin so wide that its exponential is no number at all.
        const WIDEST: f64 = 20.0;
        let margin = self.margin(risk).map(|margin| margin.min(WIDEST));
        Estimate {
            mean: self.value.exp(),
            low: margin.map(|margin| (self.value - margin).exp()),
            high: margin.map(|margin| (self.value + margin).exp()),
        }
    }
}

pub fn estimate(samples: impl IntoIterator<Item = f64>) -> Estimate {
    Mean::of(samples).estimate()
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<_> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The value that three quarters of the samples reach.
pub fn lower_quartile(samples: &[f64]) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 4).copied()
}

/// How closely the ranks of `y` follow `x` in `(x, y)`, in standard deviations of what a random
/// order gives. Where `x` is 0 or 1 this is the rank-sum test.
pub fn rank_score(points: &[(f64, f64)]) -> f64 {
    let mut sorted: Vec<_> = points.iter().map(|(_, y)| *y).collect();
    sorted.sort_by(f64::total_cmp);
    // Equal values share the middle of their places.
    let rank = |(_, y): &(f64, f64)| {
        let places =
            sorted.partition_point(|other| other < y)..sorted.partition_point(|other| other <= y);
        (places.start + places.end) as f64 / 2.0
    };
    let ranks: Vec<_> = points.iter().map(rank).collect();
    let xs: Vec<_> = points.iter().map(|(x, _)| *x).collect();
    let correlation =
        per(xs.iter().covariance(ranks.iter()), xs.iter().std_dev() * ranks.iter().std_dev());
    correlation.map_or(0.0, |correlation| correlation * (points.len() as f64 - 1.0).sqrt())
}

/// `None` unless the denominator is positive.
pub fn per(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

/// Weighted least squares through `(x, y, weight)`: the intercept and the slope.
pub fn fit_line(points: &[(f64, f64, f64)]) -> Option<(f64, f64)> {
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|&(x, y, weight)| weight * term(x, y)).sum::<f64>()
    };
    let weight = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (per(sum(&|x, _| x), weight)?, sum(&|_, y| y) / weight);
    let slope = per(sum(&|x, y| (x - mean_x) * (y - mean_y)), sum(&|x, _| (x - mean_x).powi(2)))?;
    Some((mean_y - slope * mean_x, slope))
}

#[cfg(test)]
mod tests;
