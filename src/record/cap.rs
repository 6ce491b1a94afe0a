//! A limit on a volume's rate, as clouds set with a token bucket.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Case;
use crate::plan::Bytes;

/// After a rest, one case ran fast for a while and then at one even rate, and did so again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cap {
    /// The targets of the case that showed the cap.
    pub targets: Vec<String>,
    pub op: String,
    /// The mean size of that case's requests.
    pub block_bytes: u64,
    /// The requests each second that the volume sustained.
    pub iops: f64,
    pub bytes_per_second: f64,
    /// The requests each second that it reached while credit lasted.
    pub burst_iops: f64,
    pub burst_bytes_per_second: f64,
    /// The longest that the sustained rate was seen to last without a rest.
    pub held_seconds: f64,
}

impl Cap {
    pub fn targets_of(case: &Case) -> Vec<String> {
        let mut paths: Vec<_> = case.targets().map(|target| target.path.clone()).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    pub fn covers(&self, case: &Case) -> bool {
        self.targets == Self::targets_of(case)
    }

    /// The most bytes a second that it allows to such requests, be it a cap on IOPS or on bytes.
    pub fn ceiling(&self, block_bytes: f64) -> f64 {
        // A write of less than a page costs as much as one of a whole page.
        let paid_bytes = block_bytes.max(Bytes::PAGE.0 as f64);
        (self.bytes_per_second / paid_bytes).max(self.iops) * block_bytes
    }
}
