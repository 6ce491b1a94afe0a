//! What a survey says of its storage as a whole.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

/// A part is absent when it was not measured, or when `obstacles` says why it cannot be judged.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Assessment {
    pub performs_like: Option<ReadSpeed>,
    pub commits: Option<CommitFitness>,
    pub cpu: Option<ReadCost>,
    pub obstacles: Vec<Obstacle>,
    /// Whether a hypervisor or a server provides the storage, with caches that cannot be seen.
    pub virtual_disk: bool,
    /// The size of the scratch file, or of the part of the target that was used.
    pub region_bytes: u64,
    /// A hard disk so much larger than that region that the seeks were short ones.
    pub short_seeks_on: Option<String>,
}

/// How the storage reads.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ReadSpeed {
    /// The class is given only where the figures and the device's stack agree on it.
    pub class: Option<StorageClass>,
    /// Another class, if the intervals of the figures reach into it.
    pub could_be: Option<StorageClass>,
    pub sequential_bytes_per_second: f64,
    /// The median time of a random 4k read at depth 1.
    pub random_median_ns: f64,
    /// The rate of random 4k reads at depth 32.
    pub queued_iops: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StorageClass {
    HardDisk,
    SdCard,
    NetworkVolume,
    SataSsd,
    Nvme,
}

/// A commit is a small write and the flush after it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CommitFitness {
    pub speed: CommitSpeed,
    /// The commits that one thread makes each second.
    pub per_second: f64,
    pub median_ns: f64,
    pub p99_ns: f64,
    pub p99_limit_ns: f64,
    /// True if commits end sooner than the medium could have stored them, so that only a cache
    /// holds the data. That is safe only where the cache survives a power cut.
    pub durability_in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommitSpeed {
    FastEnough,
    /// The interval of the p99 includes the limit.
    Borderline,
    TooSlow,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ReadCost {
    /// The CPU time of a random 4k read at depth 1.
    pub ns_per_single_read: Option<f64>,
    /// The CPU time of a random 4k read at depth 32.
    pub ns_per_random_read: f64,
    /// The reads at depth 32 that would fill one core.
    pub random_reads_per_core_second: f64,
    /// The cores that direct sequential reads into normal pages would need at 1 GB/s.
    pub direct_cores_per_gb_per_second: Option<f64>,
    /// The cores that buffered sequential reads would need at 1 GB/s.
    pub buffered_cores_per_gb_per_second: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Obstacle {
    pub question: Question,
    /// The code of a finding, or `memory`, `failed`, `not-run`, `read-only` or `several-ranks`.
    pub cause: String,
}

/// Each question is named after the part of an assessment that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    PerformsLike,
    Commits,
    Cpu,
}
