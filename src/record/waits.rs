//! What a load's system calls waited for, and because of whom.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::OwnerName;
use crate::plan::words;

words!(
    #[derive(Default, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    WaitKind {
        Device = "device",
        Flush = "flush",
        Journal = "journal",
        /// The limit on dirty data, or pages that were already on their way to the device.
        Writeback = "writeback",
        Lock = "lock",
        Memory = "memory",
        Daemon = "daemon",
        /// A cgroup's limit on I/O.
        Throttle = "throttle",
        Cpu = "cpu",
        /// This includes pipes, sockets and terminals.
        #[default]
        #[serde(other)]
        Other = "other",
    }
);

/// The waits of one system call that had the same kind and cause.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaitCounters {
    pub kind: WaitKind,
    /// Whether they were for the load's own work.
    pub is_own: bool,
    /// The other process whose work was ahead, if one was seen to be.
    pub neighbour: Option<OwnerName>,
    /// Their time, by the latency of the call. Each key starts a quarter of a power of two.
    pub ns_by_latency: BTreeMap<u64, u64>,
}

/// One period of a trace of calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Moment {
    pub seconds: f64,
    /// The latencies of the calls that ended in it, by their names.
    pub median_and_max_ns: BTreeMap<String, [u64; 2]>,
    /// Who wrote most to the disks that the load uses.
    pub writers: Vec<Writer>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Writer {
    /// The load itself has no name.
    pub name: Option<String>,
    pub bytes: u64,
}

/// The time that threads spent on one kind of wait, inside the traced calls.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Wait {
    pub name: WaitKind,
    pub seconds: f64,
    /// The owners whose work was ahead, the largest first. The rest has no known cause.
    pub caused_by: Vec<Cause>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Cause {
    /// The load's own work is called `itself`, and has no `pid`.
    pub name: String,
    pub pid: Option<u32>,
    pub seconds: f64,
}
