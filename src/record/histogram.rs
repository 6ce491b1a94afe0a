//! A latency histogram as it is saved.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Histogram {
    pub sum_ns: u64,
    pub max_ns: u64,
    /// `[lower_ns, count]`, ascending. Each power of two is cut into 128 equal buckets.
    pub buckets: Vec<(u64, u64)>,
}

impl Histogram {
    /// 2⁷ buckets to each power of two keep every value within 0.8% of its lower bound.
    pub const GROUPING_POWER: u8 = 7;

    /// Numbers the buckets from zero.
    #[inline(always)]
    pub const fn bucket_of(latency_ns: u64) -> usize {
        let power = Self::GROUPING_POWER as u32;
        let shift = (latency_ns | 1 << power).ilog2() - power;
        ((shift as usize) << power) + (latency_ns >> shift) as usize
    }

    pub fn lower_ns_of(bucket: usize) -> u64 {
        let shift = (bucket >> Self::GROUPING_POWER).saturating_sub(1);
        ((bucket - (shift << Self::GROUPING_POWER)) as u64) << shift
    }

    /// The middle of the bucket that starts at `lower_ns`.
    pub fn middle_ns(lower_ns: u64) -> f64 {
        let width_ns = 1u64 << lower_ns.max(1).ilog2().saturating_sub(Self::GROUPING_POWER.into());
        lower_ns as f64 + (width_ns - 1) as f64 / 2.0
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    pub fn add(&mut self, other: &Self) {
        let mut counts: BTreeMap<u64, u64> = self.buckets.iter().copied().collect();
        for &(lower_ns, count) in &other.buckets {
            let total = counts.entry(lower_ns).or_default();
            *total = total.saturating_add(count);
        }
        self.buckets = counts.into_iter().collect();
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.add(part));
        sum
    }

    /// The latency that `share` of the requests did not exceed.
    pub fn quantile_ns(&self, share: f64) -> Option<f64> {
        let rank = (self.count() as f64 * share).ceil().max(1.0) as u64;
        let mut seen = 0u64;
        let (lower_ns, _) = self.buckets.iter().find(|(_, count)| {
            seen = seen.saturating_add(*count);
            seen >= rank
        })?;
        Some(Self::middle_ns(*lower_ns).min(self.max_ns as f64))
    }
}
