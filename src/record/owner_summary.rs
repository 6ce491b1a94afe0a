//! What one owner caused over all the time that was watched.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{OwnedIo, total};

/// A row that stands for several owners has only a name.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct OwnerSummary {
    pub name: String,
    /// Unlike each `pid` among the counters, this is the real one.
    pub pid: Option<u32>,
    pub cgroup: Option<String>,
    pub path: Option<String>,
    #[serde(flatten)]
    pub io: DeviceIo,
    /// The mean of its own CPU time and of all that was spent for it. It is absent for a program
    /// whose toll is left out.
    pub cores: Option<f64>,
    /// The same totals for each device, where the whole machine was watched.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, DeviceIo>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct DeviceIo {
    pub device_read_bytes: u64,
    pub device_written_bytes: u64,
    /// The part of `device_written_bytes` that was the journal or other metadata.
    pub metadata_bytes: u64,
    /// One flush may serve several owners, so this can be a fraction.
    pub flushes: f64,
}

impl OwnerSummary {
    /// The name of the machine's last row, which has the work that was followed to no owner.
    pub const UNATTRIBUTED: &str = "unattributed";
}

impl DeviceIo {
    pub fn sum(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().fold(Self::default(), |sum, more| Self {
            device_read_bytes: total([sum.device_read_bytes, more.device_read_bytes]),
            device_written_bytes: total([sum.device_written_bytes, more.device_written_bytes]),
            metadata_bytes: total([sum.metadata_bytes, more.metadata_bytes]),
            flushes: sum.flushes + more.flushes,
        })
    }

    pub fn bytes(&self) -> u64 {
        total([self.device_read_bytes, self.device_written_bytes])
    }

    /// Returns the share of the written bytes that was the journal or other metadata.
    pub fn metadata_share(&self) -> Option<f64> {
        let written_bytes = Some(self.device_written_bytes).filter(|bytes| *bytes > 0)?;
        Some(self.metadata_bytes as f64 / written_bytes as f64)
    }
}

impl From<OwnedIo> for DeviceIo {
    fn from(io: OwnedIo) -> Self {
        Self {
            device_read_bytes: io.read_bytes,
            device_written_bytes: io.written_bytes,
            metadata_bytes: io.metadata_bytes,
            flushes: io.flushes,
        }
    }
}
