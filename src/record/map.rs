//! Speed against position, for one operation on one target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Map {
    /// The unit of the target's logical block addresses.
    pub sector_bytes: u64,
    /// In ascending order of offset.
    pub points: Vec<Point>,
    /// The ranges that could not be read, written or verified.
    pub bad: Vec<BadRange>,
    pub seeks: Vec<Seek>,
    /// One block, read over and over.
    pub burst: Option<Point>,
    #[serde(skip_deserializing)]
    pub zones: Vec<Zone>,
    /// The points that fit no zone.
    #[serde(skip_deserializing)]
    pub outliers: Vec<Point>,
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
}

/// The time to read one sector, so far from the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Seek {
    pub distance_bytes: u64,
    pub seconds: f64,
}
