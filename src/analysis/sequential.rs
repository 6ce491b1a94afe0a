//! An interval that holds however often it is looked at as samples come in.
//!
//! A value is ruled out once the evidence against it reaches 1 / risk. While the samples lie evenly
//! about that value the evidence is a fair game, and by Ville's inequality it ever gets so high
//! with no more than that chance.

/// Each bet stakes a share of its wealth on the next sample lying above the value,
const STAKE_SHARES: [f64; 3] = [0.2, 0.5, 0.9];
/// and wins or loses all of that from this distance on, so that an outlier counts as just one sample.
const REACHES: [f64; 3] = [0.01, 0.04, 0.16];
/// How sure the t-test is beforehand that a change is small beside the noise. The less, the sooner
/// it decides a plain case.
const PRIOR_PRECISION: f64 = 0.02;
/// No ratio of interest has a logarithm this far from its samples.
const FURTHEST: f64 = 5.0;
const BISECTIONS: u32 = 24;

/// For the centre of the logarithms of ratios. `None` while they are too few to rule anything out.
pub fn interval(samples: &[f64], risk: f64) -> Option<(f64, f64)> {
    let mirrored: Vec<_> = samples.iter().map(|sample| -sample).collect();
    Some((lower_bound(samples, risk / 2.0)?, -lower_bound(&mirrored, risk / 2.0)?))
}

pub fn lie_above(samples: &[f64], value: f64, risk: f64) -> bool {
    bets(samples, value).midpoint(t_test(samples, value)) >= 1.0 / risk
}

fn lower_bound(samples: &[f64], risk: f64) -> Option<f64> {
    let is_ruled_out = |value| lie_above(samples, value, risk);
    let mut high = samples.iter().copied().reduce(f64::max)?;
    let mut low = Some(high - FURTHEST).filter(|&low| is_ruled_out(low))?;
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        (low, high) = if is_ruled_out(middle) { (middle, high) } else { (low, middle) };
    }
    Some(low)
}

/// Needs about ten samples, and no bell curve.
fn bets(samples: &[f64], value: f64) -> f64 {
    let log_wealth = |stake: f64, reach: f64| -> f64 {
        let wins = samples.iter().map(|sample| ((sample - value) / reach).clamp(-1.0, 1.0));
        wins.map(|win| (stake * win).ln_1p()).sum()
    };
    let wealths = STAKE_SHARES.map(|stake| REACHES.map(|reach| log_wealth(stake, reach).exp()));
    wealths.as_flattened().iter().sum::<f64>() / wealths.as_flattened().len() as f64
}

/// The mixture form of Student's test (Lai, 1976), which can decide on four samples.
fn t_test(samples: &[f64], value: f64) -> f64 {
    let count = samples.len() as f64;
    let sum: f64 = samples.iter().map(|sample| sample - value).sum();
    let squares: f64 = samples.iter().map(|sample| (sample - value).powi(2)).sum();
    if sum <= 0.0 {
        return 0.0;
    }
    let weight = count + PRIOR_PRECISION;
    (PRIOR_PRECISION / weight).sqrt() * (1.0 - sum * sum / (weight * squares)).powf(-count / 2.0)
}
