//! The finer points of a workload, which most leave alone.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use super::values::words;
use crate::plan::{BlockSizes, Bytes, Limit, Region, Share, parse_duration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manner {
    /// Tells the workload from the others of its case.
    pub name: Option<String>,
    /// The workload's own block size is then the largest of these.
    pub sizes: Option<BlockSizes>,
    /// What uniform offsets are multiples of, if not of the smallest block.
    pub align: Option<Bytes>,
    /// Cuts the region into stretches, each with its share of the uniform offsets.
    pub bands: Option<Arc<[Band]>>,
    /// In mixed I/O, reads and writes each make their own way through the region.
    pub directions_apart: bool,
    pub files: Option<Files>,
    /// For this workload alone. A time that the whole case has takes the place of this one.
    pub limit: Limit,
    /// The pace of this workload alone.
    pub iops: Option<f64>,
    /// Whether `iops` stands for a rate in bytes, at the mean size of a request.
    pub paces_bytes: bool,
    /// Between the start of a trial and the first request.
    pub delay: Duration,
    pub think: Option<Think>,
    /// Each thread may run on any of these.
    pub cpus: Vec<usize>,
    /// Gives every trial the same random order.
    pub seed: Option<u64>,
    /// Written over and over, in place of the workload's data.
    pub buffer_pattern: Option<Arc<[u8]>>,
    /// Leaves this workload's files out of the schedule's verification.
    pub unverified: bool,
    /// Leaves the checking of what it writes to whoever reads it.
    pub skips_read_back: bool,
    /// Ends the other workloads of its case when it ends.
    pub ends_all: bool,
    /// Makes dsync writes, besides the flushes.
    pub writes_through: bool,
    /// Flushes a file whenever a pass over it ends.
    pub flushes_on_close: bool,
    /// Makes dsync writes wait for all of the file's metadata too.
    pub syncs_metadata: bool,
    /// Takes the page cache as it is, without cooling it before a trial or between passes.
    pub keeps_cache: bool,
    /// What the kernel is told to expect, if not what suits the pattern.
    pub hint: Option<Hint>,
    pub batching: Batching,
    pub ring: Ring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub ios: Share,
    pub region: Share,
}

/// The files that each thread of a workload takes turns on.
#[derive(Clone, Debug, PartialEq)]
pub struct Files {
    /// The first is the workload's own target and region. In a directory, each is a scratch file.
    pub parts: Arc<[Part]>,
    pub service: Service,
    /// The requests that a file gets in one turn.
    pub turn_ios: NonZeroU32,
    /// Only so many take turns at a time; the next joins when a pass over one of them ends.
    pub at_once: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    /// An index into the plan's targets.
    pub target: usize,
    pub region: Region,
}

words!(
    /// Which file is next.
    Service {
        RoundRobin = "round-robin",
        Sequential = "sequential",
        Random = "random",
    }
);

/// A pause with nothing in flight, after every so many requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Think {
    pub time: Duration,
    pub after_ios: NonZeroU64,
}

words!(Hint {
    Normal = "normal",
    Sequential = "sequential",
    Random = "random",
});

/// How a queueing engine is driven. By default batches suit the mode, and the first completion
/// ends the wait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Batching {
    /// The most requests that are handed over at once.
    pub submit: Option<NonZeroU32>,
    /// The completions to wait for. With none, the thread spins.
    pub complete: Option<u32>,
    /// The most completions that are taken at once. It is no less than those waited for.
    pub take: Option<NonZeroU32>,
    /// A full queue drains to this many before it is filled again.
    pub low: Option<u32>,
}

/// The speed-ups of io_uring to do without, and where its polling thread runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ring {
    pub unregistered_buffers: bool,
    pub unregistered_files: bool,
    pub poller_cpu: Option<u32>,
}

impl FromStr for Think {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (time, ios) = text.split_once('/').unwrap_or((text, "1"));
        let unclear = |_| "expected a time, and perhaps after how many requests, as in 1ms/8";
        Ok(Self { time: parse_duration(time)?, after_ios: ios.trim().parse().map_err(unclear)? })
    }
}

impl fmt::Display for Think {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&humantime::format_duration(self.time).to_string().replace(' ', ""))?;
        if self.after_ios.get() > 1 { write!(f, "/{}", self.after_ios) } else { Ok(()) }
    }
}

impl Batching {
    /// Smaller batches cost more in system calls than they gain.
    pub const LEAST_USUAL: u32 = 8;
}

impl Files {
    pub const MOST: usize = 10_000;

    pub fn in_turn(parts: impl IntoIterator<Item = Part>) -> Self {
        let parts = parts.into_iter().collect();
        Self { parts, service: Service::RoundRobin, turn_ios: NonZeroU32::MIN, at_once: None }
    }
}
