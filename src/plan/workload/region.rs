//! The bytes of a target that a workload works on.

use super::Workload;
use crate::plan::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub offset: Bytes,
    pub size: Bytes,
}

impl Region {
    pub fn range(self) -> std::ops::Range<u64> {
        self.offset.0..self.offset.0 + self.size.0
    }

    /// The smallest region that holds the regions of all `workloads`.
    pub fn around<'a>(workloads: impl IntoIterator<Item = &'a Workload> + Clone) -> Self {
        let ranges = || workloads.clone().into_iter().map(|workload| workload.region.range());
        let start = ranges().map(|range| range.start).min().unwrap_or(0);
        let end = ranges().map(|range| range.end).max().unwrap_or(0);
        Self { offset: Bytes(start), size: Bytes(end - start) }
    }
}
