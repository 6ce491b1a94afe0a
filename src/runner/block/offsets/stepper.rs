//! Offsets that follow from the one before.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::tiling::SizeCycle;
use crate::plan::{Share, Stepping};

#[derive(Clone, Debug)]
pub struct Stepper {
    rule: Stepping,
    cycle: SizeCycle,
    pub size_bytes: u64,
    requests: usize,
    latest: u64,
    /// The next request goes here if it carries on, and fits.
    following: u64,
    rng: Xoshiro256PlusPlus,
}

impl Stepper {
    pub fn new(rule: Stepping, cycle: SizeCycle, size_bytes: u64, key: u64) -> Self {
        Self {
            rule,
            cycle,
            size_bytes,
            requests: 0,
            latest: 0,
            following: 0,
            rng: SeedableRng::seed_from_u64(!key),
        }
    }

    /// Returns the number of requests in one pass over the region.
    pub fn pass_length(&self) -> u64 {
        let (size, mean) = (self.size_bytes, self.cycle.mean_bytes());
        match self.rule {
            Stepping::Gap(gap @ 1..) => (size - mean) / (mean + gap as u64) + 1,
            _ => size / mean,
        }
    }

    /// Returns the offset and the length. `drawn` is the offset to take if a random one is due.
    #[inline(never)]
    pub fn next(&mut self, drawn: u64) -> (u64, u64) {
        let length = self.cycle.length_bytes(self.requests);
        let fitting =
            |offset: u64| Some(offset).filter(|offset| offset + length <= self.size_bytes);
        let offset = match self.rule {
            Stepping::Runs { requests, .. }
                if self.requests.is_multiple_of(requests.get() as usize) =>
            {
                drawn
            }
            Stepping::Runs { repeats, .. } => {
                fitting(if repeats { self.latest } else { self.following }).unwrap_or(drawn)
            }
            Stepping::Random(Share(share)) if self.rng.random_bool(share) => drawn,
            Stepping::Random(_) | Stepping::Gap(_) => fitting(self.following).unwrap_or(0),
        };
        let gap = if let Stepping::Gap(gap) = self.rule { gap } else { 0 };
        // A stepper that goes backwards carries on from the end.
        let following = (offset + length).checked_add_signed(gap);
        self.following = following.unwrap_or(self.size_bytes.saturating_add_signed(gap));
        (self.latest, self.requests) = (offset, self.requests + 1);
        (offset, length)
    }
}
