//! Block sizes that vary from one request to the next.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::plan::{Bytes, Share, format};

/// Sizes, and the share of the requests that each gets.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockMix(Arc<[(Bytes, Share)]>);

/// The sizes of a workload's reads, and those of its writes or trims.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockSizes {
    pub read: BlockMix,
    pub write: BlockMix,
}

impl BlockMix {
    /// A mix repeats after this many requests, so shares are kept to 0.1%.
    pub const CYCLE_REQUESTS: usize = 1000;

    /// Weights need not add up to anything. None when no size has both bytes and weight.
    pub fn weighted(weights: impl IntoIterator<Item = (Bytes, f64)>) -> Option<Self> {
        let counts =
            |(size, weight): &(Bytes, f64)| size.0 > 0 && weight.is_normal() && *weight > 0.0;
        let mut weights: Vec<_> = weights.into_iter().filter(counts).collect();
        weights.sort_by_key(|(size, _)| *size);
        let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        let shares = weights.into_iter().map(|(size, weight)| (size, Share(weight / total)));
        total.is_normal().then(|| Self(shares.collect()))
    }

    pub fn only(size: Bytes) -> Self {
        Self(Arc::new([(size, Share(1.0))]))
    }

    /// The multiples of `least` up to `most`, all equally often.
    pub fn range(least: Bytes, most: Bytes) -> Option<Self> {
        let steps = most.0.checked_div(least.0)?.checked_sub(1)?;
        let kept = steps.min(Self::CYCLE_REQUESTS as u64 - 1);
        let step =
            |index: u64| (u128::from(index) * u128::from(steps) / u128::from(kept.max(1))) as u64;
        Self::weighted((0..=kept).map(|index| (Bytes(least.0 * (1 + step(index))), 1.0)))
    }

    /// Returns the sizes with their shares, the smallest first.
    pub fn shares(&self) -> &[(Bytes, Share)] {
        &self.0
    }

    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = Bytes> + '_ {
        self.0.iter().map(|(size, _)| *size)
    }

    pub fn largest(&self) -> Bytes {
        self.0[self.0.len() - 1].0
    }

    pub fn mean_bytes(&self) -> f64 {
        self.0.iter().map(|(size, share)| size.0 as f64 * share.0).sum()
    }

    /// One cycle, in rising order.
    pub fn cycle(&self) -> Vec<Bytes> {
        let (mut cycle, mut share_so_far) = (Vec::with_capacity(Self::CYCLE_REQUESTS), 0.0);
        for (size, share) in self.0.iter() {
            share_so_far += share.0;
            cycle.resize((share_so_far * Self::CYCLE_REQUESTS as f64).round() as usize, *size);
        }
        cycle
    }
}

impl BlockSizes {
    pub fn alike(mix: BlockMix) -> Self {
        Self { read: mix.clone(), write: mix }
    }
}

impl FromStr for BlockMix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part = |part: &str| {
            let (size, weight) = part.split_once(':').unwrap_or((part, "1"));
            let weight = weight.trim().trim_end_matches('%').parse::<f64>().ok()?;
            Some((size.parse().ok()?, weight)).filter(|&(Bytes(size), _)| size > 0 && weight > 0.0)
        };
        let mix = match text.split_once('-') {
            Some((least, most)) => {
                least.parse().ok().zip(most.parse().ok()).and_then(|(a, b)| Self::range(a, b))
            }
            None => text.split('/').map(part).collect::<Option<Vec<_>>>().and_then(Self::weighted),
        };
        mix.ok_or_else(|| {
            "expected sizes with their shares, as in 4k:70/64k:30, or a rising range such as 4k-64k"
                .to_owned()
        })
    }
}

impl fmt::Display for BlockMix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = (self.0[0].0, self.largest());
        if self.0.len() == 1 {
            return f.write_str(&most.argument());
        } else if self.0.len() > 2 && Self::range(least, most).as_ref() == Some(self) {
            return write!(f, "{}-{}", least.argument(), most.argument());
        }
        let part = |(size, share): &(Bytes, Share)| {
            format!("{}:{}", size.argument(), format::exact((share.0 * 1e4).round() / 100.0))
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_holds_each_size_in_its_share() {
        let cycle = "64k:1/4k:3".parse::<BlockMix>().unwrap().cycle();
        assert_eq!(cycle, [vec![Bytes::kib(4); 750], vec![Bytes::kib(64); 250]].concat());
    }

    #[test]
    fn a_range_of_any_width_keeps_its_ends_and_its_mean() {
        for (text, least, most) in [("4k-16k", 4096.0, 16384.0), ("512-1g", 512.0, 2f64.powi(30))] {
            let mix: BlockMix = text.parse().unwrap();
            assert_eq!(mix.to_string(), text);
            assert!((mix.mean_bytes() / f64::midpoint(least, most) - 1.0).abs() < 1e-5);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "0:50/4k:50", "4k:0", "4k:nan", "4k:inf", "64k-4k", "0-4k", "4k:70/"] {
            assert!(text.parse::<BlockMix>().is_err(), "{text}");
        }
    }
}
