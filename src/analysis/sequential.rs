//! An interval for the ratio of two means that holds however often it is looked at as rounds come in.
//!
//! A ratio is ruled out once the evidence against it reaches 1 / risk. While the rounds lie evenly
//! about that ratio the evidence is a fair game, and by Ville's inequality it ever gets so high
//! with no more than that chance.

use super::statistics::Mean;

/// Each bet stakes a share of its wealth on the next sample lying above the value.
const STAKE_SHARES: [f64; 3] = [0.2, 0.5, 0.9];
/// A bet wins or loses its whole stake from this distance on, so that an outlier counts as just one
/// sample.
const CLAMP_DISTANCES: [f64; 3] = [0.01, 0.04, 0.16];
/// This says how sure the t-test is beforehand that a change is small beside the noise. A smaller
/// value decides a plain case sooner.
const PRIOR_PRECISION: f64 = 0.02;
/// The bets tell of a typical round, and a few very slow ones may be the case's own doing. So the
/// mean must agree by this many standard errors, which is an ordinary one-sided test at 5%.
const MIN_STANDARD_ERRORS: f64 = 1.645;
/// No ratio of interest has a logarithm this far from its estimate.
const FURTHEST: f64 = 5.0;
const BISECTIONS: u32 = 24;

/// Returns the logarithms of the ends, for the second of each pair over the first. All values must
/// be positive. The result is `None` while they are too few to rule anything out.
pub fn interval(pairs: &[[f64; 2]], risk: f64) -> Option<(f64, f64)> {
    let swapped: Vec<_> = pairs.iter().map(|&[first, second]| [second, first]).collect();
    Some((lower_bound(pairs, risk / 2.0)?, -lower_bound(&swapped, risk / 2.0)?))
}

pub fn lie_above(pairs: &[[f64; 2]], ratio: f64, risk: f64) -> bool {
    let excesses: Vec<_> = pairs.iter().map(|[first, second]| second - ratio * first).collect();
    let mean = Mean::of(excesses.iter().copied());
    if mean.value <= MIN_STANDARD_ERRORS * mean.standard_error {
        return false;
    }
    let log_ratios: Vec<_> = pairs.iter().map(|[first, second]| (second / first).ln()).collect();
    bets(&log_ratios, ratio.ln()).midpoint(t_test(&excesses)) >= 1.0 / risk
}

fn lower_bound(pairs: &[[f64; 2]], risk: f64) -> Option<f64> {
    let is_ruled_out = |logarithm: f64| lie_above(pairs, logarithm.exp(), risk);
    let [first, second] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>());
    let mut high = (second / first).ln();
    let mut low = Some(high - FURTHEST).filter(|&low| is_ruled_out(low))?;
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        (low, high) = if is_ruled_out(middle) { (middle, high) } else { (low, middle) };
    }
    Some(low)
}

/// The bets need about ten samples, but do not suppose a bell curve.
fn bets(samples: &[f64], value: f64) -> f64 {
    let log_wealth = |stake: f64, distance: f64| -> f64 {
        let wins = samples.iter().map(|sample| ((sample - value) / distance).clamp(-1.0, 1.0));
        wins.map(|win| (stake * win).ln_1p()).sum()
    };
    let wealths = STAKE_SHARES.map(|stake| CLAMP_DISTANCES.map(|far| log_wealth(stake, far).exp()));
    wealths.as_flattened().iter().sum::<f64>() / wealths.as_flattened().len() as f64
}

/// The mixture form of Student's test (Lai, 1976) against a mean of zero, which can decide on four
/// samples.
fn t_test(samples: &[f64]) -> f64 {
    let count = samples.len() as f64;
    let sum: f64 = samples.iter().sum();
    let squares: f64 = samples.iter().map(|sample| sample.powi(2)).sum();
    let weight = count + PRIOR_PRECISION;
    (PRIOR_PRECISION / weight).sqrt() * (1.0 - sum * sum / (weight * squares)).powf(-count / 2.0)
}
