//! The saved result of an invocation. A `Record` holds only settings and raw counters, which are
//! the truth. `Analysed` borrows one and adds what is derived, which is written for other programs
//! and ignored when a record is read.
//!
//! Names of engines, modes and the like are plain strings, so that a record from a later release
//! still opens.

mod acceptance;
mod analysed;
mod assessment;
mod cap;
mod case;
mod cgroup_limit;
mod cluster;
mod conclusions;
mod finding;
mod from_plan;
mod histogram;
mod host_counters;
mod joining;
mod kinds;
mod left_out;
mod metric;
mod migration;
mod observations;
mod owner_summary;
mod owners;
mod privacy;
mod profile;
mod read;
mod requirement;
mod run_line;
mod summary;
mod target;
mod task_time;
mod total;
mod tuning;
mod waits;
mod workload;
mod workload_counters;
mod zone_map;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use acceptance::*;
pub use analysed::*;
pub use assessment::*;
pub use cap::Cap;
pub use case::*;
pub use cgroup_limit::*;
pub use cluster::*;
pub use conclusions::*;
pub use finding::Finding;
pub use histogram::Histogram;
pub use host_counters::*;
pub use kinds::{LoadKind, Subcommand};
pub use left_out::*;
pub use metric::{Better, Metric, Unit};
pub use observations::*;
pub use owner_summary::*;
pub use owners::*;
pub use privacy::without_ids;
pub use profile::*;
pub use requirement::{Requests, Requirement};
pub use summary::*;
pub use target::*;
pub use task_time::TaskTime;
pub use total::total;
pub use tuning::*;
pub use waits::*;
pub use workload::*;
pub use workload_counters::*;
pub use zone_map::*;

/// Goes up only when an older reader would misread a newer record.
pub const FORMAT: u32 = 2;

/// What one invocation of iotoll was asked and measured. It is saved only as part of `Analysed`,
/// which writes the fields that are skipped here.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub format: u32,
    pub tool: Tool,
    /// The machine. Under MPI it is that of rank 0.
    pub host: Host,
    /// The hosts of a run of several ranks.
    pub cluster: Option<Cluster>,
    /// The command line, one word for each argument.
    pub command: Vec<String>,
    /// In RFC 3339 form, in UTC.
    pub started: String,
    /// The start in seconds since 1970, exactly enough to put records in order.
    pub started_unix_seconds: f64,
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
    /// What the devices did in those windows. Under MPI, those of rank 0's host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background_io: Vec<IdleDevices>,
    /// The evidence of who works for the load, for each host. The live view gathers none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observations: Vec<Observations>,
    #[serde(skip_serializing)]
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing)]
    pub caps: Vec<Cap>,
    #[serde(skip_serializing)]
    pub tuning: Option<Tuning>,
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
    /// The number of CPUs that are online.
    pub cpus: u32,
    pub memory_bytes: Option<u64>,
    /// Whether iotoll ran as root.
    pub privileged: bool,
    /// True if the kernel's configuration shows that a task's clock runs on during steal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clocks_count_steal: bool,
    /// Why work was not followed back to its cause, by a command that would have done so.
    pub no_trace: Option<NoTrace>,
    /// The CPUs that a cpuset or the affinity left to iotoll, if not all.
    pub allowed_cpus: Option<Vec<usize>>,
    /// What iotoll's control groups allow, their ancestors included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<CgroupLimit>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub subcommand: Subcommand,
    pub label: Option<String>,
    pub rounds: u32,
    pub warmup_seconds: f64,
    pub steady: bool,
    pub precision_share: Option<f64>,
    pub budget_seconds: f64,
    pub headroom: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub why: bool,
    /// What the owners are, where `watch` traced the whole machine.
    pub by: Option<Grouping>,
    /// The highest of the devices that `--device` narrowed `watch` to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    pub verify: bool,
    pub seed: u64,
    pub cpus: Vec<usize>,
    pub max_write_bytes: Option<u64>,
    /// How close two figures must be shown to lie to be called the same.
    pub margin_share: Option<f64>,
    /// The workload options that were given, with `size` and `offset`.
    pub given: BTreeMap<String, String>,
    /// The rates of `--project`, as they would be typed.
    pub project: Vec<String>,
    /// The conditions of `--require`.
    pub require: Vec<String>,
    /// The gate's limit, the metrics that it looks at, and whether `unsure` is an error.
    pub fail_on_share: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

impl Record {
    pub fn is_survey(&self) -> bool {
        self.settings.subcommand == Subcommand::Survey
    }

    /// The kind of its cases. Only a fio job can mix kinds, and it then counts as its first.
    pub fn load(&self) -> LoadKind {
        self.cases.first().map(|case| case.load).unwrap_or_default()
    }
}

impl Settings {
    pub const DEFAULT_MARGIN_SHARE: f64 = 0.05;

    pub fn given(&self, option: &str) -> Option<&str> {
        self.given.get(option).map(String::as_str)
    }

    pub fn margin(&self) -> f64 {
        self.margin_share.unwrap_or(Self::DEFAULT_MARGIN_SHARE)
    }
}
