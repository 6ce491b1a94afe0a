//! The saved result of an invocation. Settings and raw counters are the truth; everything that
//! `analysis` derives from them is written for other programs, and ignored when a record is read.
//!
//! Names of engines, modes and the like are plain strings, so that a record from a later release
//! still opens.

mod cluster;
mod counters;
mod describe;
mod file;
mod histogram;
mod map;
mod privacy;
mod summary;
mod target;
mod tuning;
mod verdict;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use cluster::*;
pub use counters::*;
pub use histogram::Histogram;
pub use map::*;
pub use summary::*;
pub use target::*;
pub use tuning::*;
pub use verdict::*;

/// Goes up only when an older reader would misread a newer record.
pub const FORMAT: u32 = 1;

/// The saved result of one invocation of iotoll.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub format: u32,
    pub tool: Tool,
    /// Under MPI, rank 0's.
    pub host: Host,
    /// For a run of several ranks only.
    pub cluster: Option<Cluster>,
    /// The command line, one word for each argument.
    pub command: Vec<String>,
    /// In RFC 3339 form, in UTC.
    pub started: String,
    /// False after an error or a signal.
    pub complete: bool,
    pub settings: Settings,
    /// Choices made on the user's behalf, such as a fallback to another engine.
    #[serde(default)]
    pub notes: Vec<String>,
    /// All that was written, the filling of scratch files included.
    #[serde(default)]
    pub written_bytes: u64,
    /// The machine at rest, before and after each trial.
    pub background: Vec<IdleWindow>,
    pub cases: Vec<Case>,
    /// For `tune` only.
    pub tuning: Option<Tuning>,
    #[serde(skip_deserializing)]
    pub comparisons: Vec<Comparison>,
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    #[serde(skip_deserializing)]
    pub requirements: Vec<Judgement>,
    #[serde(skip_deserializing)]
    pub projections: Vec<Projection>,
    #[serde(skip_deserializing)]
    pub cost_models: Vec<CostModel>,
    /// For `layers` only.
    #[serde(skip_deserializing)]
    pub layers: Option<Layers>,
    /// What stands out, in plain sentences.
    #[serde(skip_deserializing)]
    pub highlights: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub version: String,
    /// A build without optimisation bills its own slowness to the storage.
    #[serde(default)]
    pub optimised: bool,
}

/// The machine. Its name and serial numbers are left out, as records get posted in public.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub kernel: String,
    pub architecture: String,
    pub cpu_model: Option<String>,
    /// Those online.
    pub cpus: u32,
    pub memory_bytes: Option<u64>,
    /// Whether iotoll ran as root.
    pub privileged: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// `survey`, `run`, `watch` and so on.
    pub subcommand: String,
    pub label: Option<String>,
    pub rounds: u32,
    pub warmup_seconds: f64,
    pub steady: bool,
    pub precision_share: Option<f64>,
    pub budget_seconds: f64,
    pub headroom: bool,
    pub verify: bool,
    pub seed: u64,
    pub cpus: Vec<usize>,
    pub max_write_bytes: Option<u64>,
    /// How close two figures must be shown to lie to be called the same.
    pub margin_share: Option<f64>,
    /// The rates of `--project`, as they would be typed.
    pub project: Vec<String>,
    /// The conditions of `--require`.
    pub require: Vec<String>,
}

/// Workloads that ran at the same time: one row of a report.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub label: String,
    /// The options that set this case apart from the others, and their values.
    #[serde(default)]
    pub variant: BTreeMap<String, String>,
    pub status: Status,
    #[serialize_always]
    pub reason: Option<String>,
    pub failure: Option<Fault>,
    pub workloads: Vec<Workload>,
    /// The case whose writes this one read back.
    pub reads_back: Option<usize>,
    /// `--rate` as it would be typed.
    pub rate: Option<String>,
    /// The pace that `rate` came to.
    pub paced_iops: Option<f64>,
    pub trial_seconds: Option<f64>,
    pub trial_bytes: Option<u64>,
    pub trials: Vec<Trial>,
    /// For `zones` only.
    pub map: Option<Map>,
    #[serde(skip_deserializing)]
    pub summary: Option<Summary>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    Skipped,
    #[default]
    #[serde(other)]
    Partial,
}

/// Where a case failed, and how.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// `io`, `stuck`, or for a failed verification `corrupt`, `misplaced` or `stale`.
    pub kind: String,
    pub offset_bytes: Option<u64>,
}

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
}

/// One timed execution of a case.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub round: u32,
    pub role: Role,
    /// Since the invocation began.
    pub start_seconds: f64,
    pub wall_seconds: f64,
    /// Reads, writes and trims; flushes never count.
    pub ios: u64,
    pub bytes: u64,
    /// True when an error or a signal ended the trial early.
    #[serde(default)]
    pub cut_short: bool,
    /// Where a steady rate was to end the trial.
    pub steady: Option<SteadyWindow>,
    pub hosts: Vec<HostCounters>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Measure,
    Warmup,
    Headroom,
    /// Also stands for any role that this release does not know, as no summary uses it.
    #[serde(other)]
    Search,
}

impl Record {
    pub fn is_survey(&self) -> bool {
        self.settings.subcommand == "survey"
    }

    /// The cases that have figures, with their indexes.
    pub fn summarised(&self) -> impl Iterator<Item = (usize, &Case, &Summary)> {
        let cases = self.cases.iter().enumerate();
        cases.filter_map(|(index, case)| Some((index, case, case.summary.as_ref()?)))
    }
}

impl Settings {
    pub const USUAL_MARGIN_SHARE: f64 = 0.05;

    pub fn margin(&self) -> f64 {
        self.margin_share.unwrap_or(Self::USUAL_MARGIN_SHARE)
    }
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Partial => "partial",
        }
    }
}

impl Case {
    /// The trials that figures rest on: whole ones, or failing those the ones cut short.
    pub fn trials_in(&self, role: Role) -> Vec<&Trial> {
        let all = self.trials.iter().filter(|trial| trial.role == role && trial.wall_seconds > 0.0);
        let (cut, whole): (Vec<_>, Vec<_>) = all.partition(|trial| trial.cut_short);
        if whole.is_empty() {
            cut.into_iter().filter(|trial| trial.ios > 0 || self.workloads.is_empty()).collect()
        } else {
            whole
        }
    }

    /// Whether flushing is part of the workload. One closing flush has no percentiles worth the name.
    pub fn flushes_often(&self) -> bool {
        let mut flushes = self.workloads.iter().filter_map(|workload| workload.flush.as_deref());
        flushes.any(|flush| flush.parse::<u64>().is_ok())
    }

    pub fn measured(&self) -> Vec<&Trial> {
        self.trials_in(Role::Measure)
    }
}

impl Workload {
    /// Whether a tape drive's compression was on, where that is known.
    pub fn tape_compresses(&self) -> Option<bool> {
        let set = self.compression.as_ref().map(|switch| *switch == crate::plan::Switch::On);
        set.or(self.target.tape.as_ref()?.compression)
    }

    /// Whether something of its own, and not the storage, sets its pace.
    pub fn is_held_back(&self) -> bool {
        self.paced_iops.is_some() || self.think_seconds.is_some()
    }

    /// Whether it sent the device's own commands, from user space or from the module.
    pub fn is_passthrough(&self) -> bool {
        use crate::plan::EngineKind;
        self.engine == EngineKind::KernelScsi
            || self.engine.parse().is_ok_and(EngineKind::is_passthrough)
    }
}

impl Trial {
    pub fn workloads(&self) -> impl Iterator<Item = &WorkloadCounters> {
        self.hosts.iter().flat_map(|host| &host.workloads)
    }

    /// None, unless there were several.
    pub fn ranks(&self) -> impl Iterator<Item = &RankCounters> {
        self.hosts.iter().flat_map(|host| &host.ranks)
    }

    pub fn iops(&self) -> f64 {
        self.ios as f64 / self.wall_seconds
    }

    pub fn bytes_per_second(&self) -> f64 {
        self.bytes as f64 / self.wall_seconds
    }
}
