//! Whether a target of `zones` is fit to hold data, and how much of that was checked.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Acceptance {
    pub path: String,
    pub outcome: AcceptanceOutcome,
    /// The size of the region that was examined.
    pub claimed_bytes: u64,
    pub whole_target: bool,
    /// An estimate of the real capacity, where that is less than the claim.
    pub holds_bytes: Option<u64>,
    /// Whether addresses beyond the real capacity lead back to the start.
    pub wraps: bool,
    /// The ranges that are bad in any case, with those that overlap counted once.
    pub bad_ranges: u64,
    pub bad_bytes: u64,
    /// The kinds of the bad ranges, as in a map.
    pub bad_kinds: Vec<String>,
    pub slow_spots: u64,
    /// Whether every block was to be visited, rather than samples.
    pub full: bool,
    /// The most that any one map of reads covers.
    pub read_bytes: u64,
    /// The most that any one map of writes covers.
    pub written_bytes: u64,
    /// What was read and found to be as written, by this run or an earlier one.
    pub verified_bytes: u64,
    /// How far into the region the capacity is proved. Zero if it was not checked.
    pub capacity_checked_bytes: u64,
    /// Whether the check of capacity ended before its proof. `holds_bytes` is then an upper bound.
    pub capacity_unfinished: bool,
    /// Whether a cache, or holes in a file, answered in place of the device.
    pub bypassed_device: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AcceptanceOutcome {
    Pass,
    Fail,
    /// No fault was found, but it ended early or something else answered for the device.
    Incomplete,
}
