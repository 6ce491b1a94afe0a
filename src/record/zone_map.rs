//! Speed against position, for one operation on one target.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Map {
    /// The unit of the target's logical block addresses.
    pub sector_bytes: u64,
    /// Whether every block was to be visited, rather than samples.
    pub full: bool,
    /// Whether the data written or checked had to bear the seed of the settings.
    pub seeded: bool,
    /// Where a full pass that ended early had got to.
    pub stopped_at_bytes: Option<u64>,
    /// The timings, in ascending order of offset.
    pub points: Vec<Point>,
    /// The timings that were set aside where a point was measured more than once.
    pub repeats: Vec<Point>,
    /// The ranges that could not be read, written or verified.
    pub bad: Vec<BadRange>,
    pub seeks: Vec<Seek>,
    /// One block, read over and over.
    pub burst: Option<Point>,
    /// The check of capacity, which belongs to the reads that verify sampled writes.
    pub capacity: Option<CapacityCheck>,
}

/// What stamped writes showed of how much the region really holds.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CapacityCheck {
    /// The real capacity, if it is less than the region. It is an upper bound if `unfinished`.
    pub holds_bytes: Option<u64>,
    /// Whether the addresses beyond that lead back to the start, rather than nowhere.
    pub wraps: bool,
    /// Whether time or `--max-write` ran out while a cache or a wrap could still hide a loss.
    pub unfinished: bool,
    /// How far into the region the capacity is proved.
    pub checked_bytes: u64,
    /// The samples that were read back intact.
    pub verified_bytes: u64,
}

/// One stretch of the target, and the time that moving it took, without the seek to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub offset_bytes: u64,
    pub length_bytes: u64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Zone {
    pub start_bytes: u64,
    pub end_bytes: u64,
    pub bytes_per_second: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BadRange {
    pub offset_bytes: u64,
    pub length_bytes: u64,
    /// The kind is that of a case's failure, or `intermittent` where a second try succeeded.
    #[serde(default)]
    pub kind: String,
    /// True where only some of its sectors were tried, as in a very long range.
    #[serde(default)]
    pub sampled: bool,
}

/// The time to read one sector, so far from the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Seek {
    pub distance_bytes: u64,
    pub seconds: f64,
}

impl CapacityCheck {
    /// A shorter loss at the end of a region is a bad range, not a false capacity.
    pub const LEAST_LOSS_BYTES: u64 = 1 << 20;
    /// The largest cache that a counterfeit is taken to have.
    pub const LARGEST_CACHE_BYTES: u64 = 1 << 30;
}

impl Map {
    /// How often the stretch of `point` was timed.
    pub fn timings_of(&self, point: &Point) -> usize {
        1 + self.repeats.iter().filter(|repeat| repeat.offset_bytes == point.offset_bytes).count()
    }
}

impl Point {
    pub fn range(&self) -> Range<u64> {
        self.offset_bytes..self.offset_bytes.saturating_add(self.length_bytes)
    }

    pub fn bytes_per_second(&self) -> f64 {
        self.length_bytes as f64 / self.seconds
    }
}

impl BadRange {
    pub fn range(&self) -> Range<u64> {
        self.offset_bytes..self.offset_bytes.saturating_add(self.length_bytes)
    }
}
