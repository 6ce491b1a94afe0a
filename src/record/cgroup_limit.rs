//! The limits that control groups set on a run.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::plan::format::{digits, exact, plural, rate, size};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CgroupLimit {
    pub kind: LimitKind,
    /// The limit, in the unit that `kind` names. It is absent where only its effect can be seen.
    pub value: Option<f64>,
    /// The disk that an I/O limit is on.
    pub device: Option<String>,
    /// The group's path in its hierarchy. Absent for a group above those that iotoll can see.
    pub cgroup: Option<String>,
    /// The group's file that sets it, such as `cpu.max`.
    pub file: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    CpuQuotaCores,
    CpusetCpus,
    MemoryBytes,
    ReadBytesPerSecond,
    WriteBytesPerSecond,
    ReadIops,
    WriteIops,
    /// Stands for a kind that only a later release records.
    #[default]
    #[serde(other)]
    Other,
}

/// How a CPU quota or an I/O limit bore on one trial. Other members of its group count too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LimitUse {
    pub limit: CgroupLimit,
    /// For a CPU quota, the nanoseconds for which it stopped threads, summed over the CPUs. For an
    /// I/O limit, the bytes or requests that were counted against it.
    pub amount: u64,
}

impl CgroupLimit {
    /// Says where the limit is set, as in `cpu.max of cgroup /system.slice`.
    pub fn place(&self) -> String {
        match &self.cgroup {
            Some(cgroup) => format!("{} of cgroup {cgroup}", self.file),
            None => format!("{} of a cgroup above this container's", self.file),
        }
    }
}

impl fmt::Display for CgroupLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.value {
            None if self.kind == LimitKind::CpuQuotaCores => "CPU quota".to_owned(),
            None => "limit".to_owned(),
            Some(value) => match self.kind {
                LimitKind::CpuQuotaCores => format!("CPU quota of {} cores", digits(value)),
                LimitKind::CpusetCpus => format!("cpuset of {}", plural(value as u64, "CPU")),
                LimitKind::MemoryBytes => format!("memory limit of {}", size(value as u64)),
                LimitKind::ReadBytesPerSecond => format!("read limit of {}", rate(value)),
                LimitKind::WriteBytesPerSecond => format!("write limit of {}", rate(value)),
                LimitKind::ReadIops => format!("read limit of {} IOPS", exact(value)),
                LimitKind::WriteIops => format!("write limit of {} IOPS", exact(value)),
                LimitKind::Other => "limit".to_owned(),
            },
        };
        let device = self.device.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        write!(f, "{what}{device} ({})", self.place())
    }
}
