//! Raw counters of the trace: the work that each owner caused, whoever then did it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{TaskTime, total};
use crate::plan::words;

/// So many owners keep a row of their own, and as many more one for each name.
const MAX_ROWS: usize = 64;
/// For ranking owners, a nanosecond of CPU is taken to matter as much as a byte, and a flush as
/// much as this many.
const FLUSH_BYTES: f64 = 4096.0;

words!(
    /// What the rows of the table of owners are.
    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    Grouping {
        #[default]
        Process = "process",
        Cgroup = "cgroup",
        File = "file",
    }
);

/// Why there was no trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoTrace {
    Unprivileged,
    /// A PID namespace hides the machine's other tasks.
    InContainer,
    /// The kernel is too old, has no BTF, or forbids eBPF. This also stands for any unknown reason.
    #[serde(other)]
    Refused,
}

/// What was done for a command or an attached program, outside its own processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caused {
    /// The time that each kernel thread, daemon and server spent on it.
    pub tasks: Vec<TaskTime>,
    /// The time of the interrupts that completed its requests, unless its own clocks have it.
    pub interrupts_ns: u64,
    /// Its share of what reached the highest block devices under its files.
    pub io: OwnedIo,
    /// The part of those flushes that came after its clock had stopped.
    pub closing_flushes: f64,
    /// The FUSE daemons that had other clients meanwhile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_pids: Vec<u32>,
    /// Whether the kernel has the tracepoints that show whom a FUSE daemon works for.
    pub follows_fuse: bool,
    /// Whether it has those that show whose request a server has read.
    pub follows_sockets: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnedIo {
    /// The reads and writes, before the kernel merged or split any.
    pub requests: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The part of `written_bytes` that was the journal or other metadata.
    pub metadata_bytes: u64,
    /// One flush may serve several owners, so this can be a fraction.
    pub flushes: f64,
}

/// Who caused the I/O of the whole machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Owners {
    pub rows: Vec<OwnerCounters>,
    /// The kernel's own counters of the devices that the rows cover, by their names. What a loop
    /// device among them passed on to its file is left out.
    pub totals: BTreeMap<String, OwnedIo>,
    /// The events that found a table full, or that the kernel skipped.
    pub lost_events: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnerCounters {
    /// The row without an owner has the work that could not be followed to one.
    pub owner: Option<OwnerName>,
    /// Its own CPU time, and that of everything that worked for it.
    pub cpu_ns: u64,
    pub devices: BTreeMap<String, OwnedIo>,
}

/// A row that stands for several owners has only a name.
#[skip_serializing_none]
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct OwnerName {
    pub name: String,
    /// Unlike each `pid` among the counters, this is the real one.
    pub process_id: Option<u32>,
    pub cgroup: Option<String>,
    pub path: Option<String>,
}

impl OwnedIo {
    pub fn add(&mut self, more: &Self) {
        self.requests = total([self.requests, more.requests]);
        self.read_bytes = total([self.read_bytes, more.read_bytes]);
        self.written_bytes = total([self.written_bytes, more.written_bytes]);
        self.metadata_bytes = total([self.metadata_bytes, more.metadata_bytes]);
        self.flushes += more.flushes;
    }
}

impl OwnerName {
    /// The name of the row for the smallest owners, where there are very many.
    pub const OTHERS: &str = "others";

    pub fn only(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl OwnerCounters {
    fn add(&mut self, more: &Self) {
        self.cpu_ns = total([self.cpu_ns, more.cpu_ns]);
        for (name, io) in &more.devices {
            self.devices.entry(name.clone()).or_default().add(io);
        }
    }

    fn size(&self) -> u64 {
        let size = |io: &OwnedIo| {
            total([io.read_bytes, io.written_bytes, (io.flushes * FLUSH_BYTES) as u64])
        };
        total(self.devices.values().map(size).chain([self.cpu_ns]))
    }
}

impl Owners {
    /// Adds rows to those of the same owners. The smallest are then joined, so that their number
    /// stays bounded however many processes or files come and go.
    pub fn add_rows(&mut self, more: impl IntoIterator<Item = OwnerCounters>) {
        let mut rows = joined(std::mem::take(&mut self.rows).into_iter().chain(more));
        for (kept, keeps_name) in [(MAX_ROWS, true), (2 * MAX_ROWS, false)] {
            for owner in rows.iter_mut().skip(kept).filter_map(|row| row.owner.as_mut()) {
                *owner = OwnerName::only(if keeps_name { &owner.name } else { OwnerName::OTHERS });
            }
            rows = joined(rows);
        }
        self.rows = rows;
    }
}

/// Returns one row for each owner, the largest first.
fn joined(rows: impl IntoIterator<Item = OwnerCounters>) -> Vec<OwnerCounters> {
    let mut by_owner = BTreeMap::<_, OwnerCounters>::new();
    for row in rows {
        by_owner.entry(row.owner.clone()).and_modify(|sum| sum.add(&row)).or_insert(row);
    }
    let mut rows = Vec::from_iter(by_owner.into_values());
    rows.sort_by_cached_key(|row| Reverse(row.size()));
    rows
}
