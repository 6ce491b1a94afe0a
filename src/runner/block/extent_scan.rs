//! A trial that visits chosen extents of its region in turn, and times each by itself.

use std::ops::Range;
use std::time::Duration;

use super::data::run_id::Run;

/// A range of the target, which moves in blocks and then one shorter request for what is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScanExtent {
    /// This range moves first and untimed, to bring the heads here. It may be empty.
    pub lead_in: Range<u64>,
    pub timed: Range<u64>,
}

/// A scan ends at the first extent that fails.
#[derive(Clone, Debug, Default)]
pub struct ExtentScan {
    pub extents: Vec<ScanExtent>,
    /// After this long no further extent begins, once [`Self::MIN_EXTENTS`] are done.
    pub time: Option<Duration>,
    /// With this, requests go past the page cache one at a time, so that each fails or is timed
    /// alone.
    pub one_by_one: bool,
    pub stamps: Option<Stamps>,
}

/// Writes are stamped and reads checked, with nothing to remember since each sector is only ever
/// given one content.
#[derive(Clone, Copy, Debug)]
pub struct Stamps {
    /// Reads accept any seed when there is none.
    pub seed: Option<u64>,
    pub run: Run,
    /// Whether this run wrote what is read.
    pub reads_back: bool,
    /// Whether reads seek only this run's stamps in the wrong place, and accept all else.
    pub only_misplaced: bool,
}

impl ScanExtent {
    pub fn plain(timed: Range<u64>) -> Self {
        Self { lead_in: timed.start..timed.start, timed }
    }

    pub fn bytes(&self) -> u64 {
        (self.lead_in.end - self.lead_in.start) + (self.timed.end - self.timed.start)
    }
}

impl ExtentScan {
    /// Two extents are enough for both ends of a target.
    pub const MIN_EXTENTS: usize = 2;
}
