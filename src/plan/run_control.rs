//! A case's ramp time, and the steady state that ends its trial.

use std::fmt;
use std::time::Duration;

use super::{Share, format};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunControl {
    /// The case runs untimed for this long right before its first trial.
    pub ramp: Duration,
    pub steady: Option<Steady>,
}

/// Ends a trial as soon as its latest rates meet a criterion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steady {
    pub criterion: Criterion,
    /// This many rates are judged, each over one interval.
    pub samples: usize,
    pub interval: Duration,
    pub ramp: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Criterion {
    /// The criterion is about bytes if this is set, and otherwise about requests.
    pub of_bytes: bool,
    /// The criterion bounds the change each second if this is set, and otherwise how far any rate
    /// lies from the mean.
    pub of_slope: bool,
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Amount(f64),
    OfMean(Share),
}

impl Steady {
    pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
    pub const MAX_SAMPLES: u128 = 100_000;
}

impl fmt::Display for Steady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Criterion { of_bytes, of_slope, tolerance } = self.criterion;
        let amount = match tolerance {
            Tolerance::Amount(bytes) if of_bytes => format::rate(bytes),
            Tolerance::Amount(iops) => format!("{} IOPS", format::exact(iops)),
            Tolerance::OfMean(share) => share.to_string(),
        };
        let figure = if of_bytes { "the rate" } else { "IOPS" };
        let window = format::seconds(self.interval.as_secs_f64() * self.samples as f64);
        match of_slope {
            true => write!(f, "{figure} drifts by less than {amount} a second over {window}"),
            false => write!(f, "{figure} stays within {amount} of its mean for {window}"),
        }
    }
}
