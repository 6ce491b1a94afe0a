//! What a load's system calls waited for, and because of whom.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::OwnerName;
use crate::plan::words;

/// A trace keeps no more moments than this, however long it runs.
const MAX_MOMENTS: usize = 400;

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

impl Moment {
    pub const MAX_WRITERS: usize = 6;

    /// Joins short moments where there are too many. Each keeps the worst latencies of its parts.
    pub(super) fn thin_out(moments: &mut Vec<Self>) {
        if moments.len() <= MAX_MOMENTS {
            return;
        }
        let seconds: f64 = moments.iter().map(|moment| moment.seconds).sum();
        moments.dedup_by(|later, earlier| {
            let is_short = earlier.seconds < 2.0 * seconds / MAX_MOMENTS as f64;
            if is_short {
                earlier.add(std::mem::take(later));
            }
            is_short
        });
    }

    fn add(&mut self, later: Self) {
        self.seconds += later.seconds;
        for (call, [median_ns, max_ns]) in later.median_and_max_ns {
            let own = self.median_and_max_ns.entry(call).or_default();
            *own = [own[0].max(median_ns), own[1].max(max_ns)];
        }
        for writer in later.writers {
            match self.writers.iter_mut().find(|own| own.name == writer.name) {
                Some(own) => own.bytes = own.bytes.saturating_add(writer.bytes),
                None => self.writers.push(writer),
            }
        }
        self.writers.sort_by_key(|writer| Reverse(writer.bytes));
        self.writers.truncate(Self::MAX_WRITERS);
    }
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
