//! The settings of a workload, as they are saved.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Target;
use crate::plan::{Bytes, EngineKind, FlushWith, Pages, Setting};

/// One stream of I/O on one target.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workload {
    pub target: Target,
    pub op: String,
    /// For `mixed`, from 0 to 1.
    pub read_share: Option<f64>,
    pub pattern: String,
    /// Where the sizes vary, their mean.
    pub block_bytes: u64,
    pub engine: String,
    /// For the `kernel-` engines: `kernel` or `user`.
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
    /// What the kernel put the buffers in: `normal`, `huge`, or `mixed` where only some were huge.
    pub pages: Option<String>,
    pub offset_bytes: u64,
    /// Of all its files together.
    pub size_bytes: u64,
    /// These three are there when they were set for the run. A block size of zero is variable.
    pub write_cache: Option<String>,
    pub compression: Option<String>,
    pub tape_block_bytes: Option<u64>,
    /// The part of an existing target's region that lay in holes and unwritten extents, or that
    /// this run had trimmed before.
    pub unwritten_bytes: Option<u64>,
    /// Tells it from the other workloads of its case.
    pub name: Option<String>,
    /// The sizes of reads where they vary, as `--bs-mix` spells them.
    pub read_block_mix: Option<String>,
    /// The same for writes and trims.
    pub write_block_mix: Option<String>,
    /// How many files each thread takes turns on, where there are several. `target` is the first.
    pub files: Option<u32>,
    /// Of those files, one for each further stack of devices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_targets: Vec<Target>,
    /// For a phase of `files`: those in the tree, of all ranks together.
    pub file_count: Option<u64>,
    pub think_seconds: Option<f64>,
    pub think_after_ios: Option<u64>,
    /// These four are the workload's own, where the case has none for all.
    pub delay_seconds: Option<f64>,
    pub paced_iops: Option<f64>,
    pub trial_seconds: Option<f64>,
    pub trial_bytes: Option<u64>,
    /// Whatever else sets it apart from the usual, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub particulars: Vec<String>,
    /// Every option that has an effect on it, by name. Records of version 0.1.0 have none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

impl Workload {
    pub const MIXED_PAGES: &str = "mixed";

    /// For an option that is on or off. A record without options has it only in words.
    pub fn is_on(&self, option: &str) -> bool {
        self.options.contains_key(option)
            || self.particulars.contains(&Setting::label_of(option, ""))
    }

    /// The pages that version 0.1.0 gave to buffers of its size.
    pub fn usual_pages(&self) -> Pages {
        let stride = self.block_bytes.saturating_add(self.buffer_offset_bytes).max(Bytes::PAGE.0);
        Pages::cheapest_for(Bytes(stride.saturating_mul(self.depth.into())))
    }

    /// Whether a tape drive's compression was on, where that is known.
    pub fn tape_compresses(&self) -> Option<bool> {
        let set = self.compression.as_ref().map(|switch| *switch == crate::plan::Switch::On);
        set.or(self.target.tape.as_ref()?.compression)
    }

    /// Whether each of its writes is on disk before the next.
    pub fn commits(&self) -> bool {
        self.flush.as_deref() == Some("1")
            || self.flush_with.as_deref() == Some(FlushWith::Dsync.word())
    }

    /// Whether something of its own, and not the storage, sets its pace.
    pub fn is_held_back(&self) -> bool {
        self.paced_iops.is_some()
            || self.think_seconds.is_some()
            || self.options.contains_key("trace")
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
