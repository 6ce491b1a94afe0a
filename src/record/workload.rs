//! The settings of a workload, as they are saved.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Target;
use crate::plan::{EngineKind, Flush, FlushWith, Setting};

/// One stream of I/O on one target.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workload {
    pub target: Target,
    pub op: String,
    /// The share of reads in a `mixed` workload, from 0 to 1.
    pub read_share: Option<f64>,
    pub pattern: String,
    /// The size of a request or of a small file. Where the sizes vary, it is their mean.
    pub block_bytes: u64,
    pub engine: String,
    /// Where the loop of a `kernel-` engine runs: `kernel` or `user`.
    #[serde(rename = "loop")]
    pub looping: Option<String>,
    pub mode: String,
    pub depth: u32,
    pub threads: u32,
    pub data: String,
    pub flush: Option<String>,
    pub flush_with: Option<String>,
    pub allocation: Option<String>,
    pub buffer_offset_bytes: u64,
    /// The pages that were asked for. It is absent where no data moves through our buffers.
    pub requested_pages: Option<String>,
    /// What the kernel put the buffers in: `normal`, `huge`, or `mixed` where only some were huge.
    pub pages: Option<String>,
    pub offset_bytes: u64,
    /// The size of the region, over all its files.
    pub size_bytes: u64,
    /// The drive's own cache, if it was switched for the run.
    pub write_cache: Option<String>,
    /// A tape drive's compression, if it was switched for the run.
    pub compression: Option<String>,
    /// The size of a tape's fixed blocks. Zero means variable blocks.
    pub tape_block_bytes: Option<u64>,
    /// The part of an existing target's region that lay in holes and unwritten extents, or that
    /// this run had trimmed before.
    pub unwritten_bytes: Option<u64>,
    /// The job's name, which tells it from the other workloads of its case.
    pub name: Option<String>,
    /// The sizes of reads where they vary, as `--bs-mix` spells them.
    pub read_block_mix: Option<String>,
    /// The sizes of writes and trims where they vary.
    pub write_block_mix: Option<String>,
    /// How many files each thread takes turns on, where there are several. `target` is the first.
    pub files: Option<u32>,
    /// One of those files for each further stack of devices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_targets: Vec<Target>,
    /// The number of small files, over all ranks.
    pub file_count: Option<u64>,
    /// The sizes of the small files, as `--file-size` spells them.
    pub file_sizes: Option<String>,
    pub files_per_directory: Option<u64>,
    /// Whether several threads' directories are `private` or `shared`.
    pub directories: Option<String>,
    /// Whether the kernel's caches were dropped before each phase of `files`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drops_caches: bool,
    pub think_seconds: Option<f64>,
    pub think_after_ios: Option<u64>,
    /// How long after the trial's start the workload began.
    pub delay_seconds: Option<f64>,
    /// The workload's own pace, where the case has none for all.
    pub paced_iops: Option<f64>,
    /// The workload's own limit on time, where the case has none for all.
    pub trial_seconds: Option<f64>,
    /// The workload's own limit on bytes, where the case has none for all.
    pub trial_bytes: Option<u64>,
    /// The rarer options that were set, which have no field above, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_options: BTreeMap<String, String>,
}

impl Workload {
    pub const MIXED_PAGES: &str = "mixed";
    /// Stands for the value of an option that was set to something that was not recorded.
    pub const UNKNOWN_VALUE: &str = "unknown";

    /// Whether one of the `other_options` is set.
    pub fn is_on(&self, option: &str) -> bool {
        self.other_options.contains_key(option)
    }

    /// The `other_options` in words.
    pub fn other_labels(&self) -> impl Iterator<Item = String> {
        self.other_options.iter().map(|(name, value)| Setting::label_of(name, value))
    }

    /// Whether a tape drive's compression was on, where that is known.
    pub fn tape_compresses(&self) -> Option<bool> {
        let set = self.compression.as_ref().map(|switch| *switch == crate::plan::Switch::On);
        set.or(self.target.tape.as_ref()?.compression)
    }

    /// The call that flushes, unless nothing is ever flushed.
    pub fn effective_flush_with(&self) -> Option<String> {
        let flushes = self.flush != Some(Flush::Never.to_string()) || self.commits();
        self.flush_with.clone().filter(|_| flushes)
    }

    /// Whether a flush follows each write.
    pub fn flushes_each(&self) -> bool {
        self.flush.as_deref() == Some("1")
    }

    /// Whether each of its writes is on disk before the next.
    pub fn commits(&self) -> bool {
        self.flushes_each() || self.flush_with.as_deref() == Some(FlushWith::Dsync.word())
    }

    /// Whether something of its own, and not the storage, sets its pace.
    pub fn is_held_back(&self) -> bool {
        self.paced_iops.is_some() || self.think_seconds.is_some() || self.is_on("trace")
    }

    /// Whether it sent the device's own commands, from user space or from the module.
    pub fn is_passthrough(&self) -> bool {
        self.engine().protocol().is_some()
    }

    /// An engine of a later release counts as an ordinary one.
    pub fn engine(&self) -> EngineKind {
        self.engine.parse().unwrap_or(EngineKind::Sync)
    }
}
