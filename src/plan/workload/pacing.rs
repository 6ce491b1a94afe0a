//! When a workload issues its requests, and when it stops.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use crate::plan::{Bytes, Share, Speed, parse_duration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pacing {
    /// For this workload alone. A time that the whole case has takes the place of this one.
    pub limit: Limit,
    /// The pace of this workload alone.
    pub iops: Option<f64>,
    /// Whether `iops` stands for a rate in bytes, at the mean size of a request.
    pub paces_bytes: bool,
    /// Whether the gaps between its requests are drawn by chance, around the same mean.
    pub is_poisson: bool,
    pub direction_rates: Option<DirectionRates>,
    pub bounds: Option<Bounds>,
    pub latency_target: Option<LatencyTarget>,
    /// Between the start of a trial and the first request.
    pub delay: Duration,
    pub think: Option<Think>,
    /// Ends the other workloads of its case when it ends.
    pub ends_all: bool,
}

/// In a mix, a request whose direction is ahead of its rate gives way to one of the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DirectionRates {
    /// The highest rates of reads and of writes.
    pub most: [Option<Speed>; 2],
    /// While neither direction is ahead.
    pub read_share: Share,
}

/// The workload fails outside these. Each array is for reads, writes and trims.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub max_latency: [Option<Duration>; 3],
    pub min_rate: [Option<Speed>; 3],
    /// A rate is the mean over this long.
    pub cycle: Duration,
}

/// Lowers the depth until a share of the requests take no longer than this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LatencyTarget {
    pub latency: Duration,
    pub share: Share,
    /// How long each depth is tried.
    pub window: Duration,
    /// Whether the depth that is found runs for all the time that is left, or for one window.
    pub keeps_running: bool,
}

/// When a trial ends: at whichever comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limit {
    pub time: Option<Duration>,
    pub bytes: Option<Bytes>,
}

/// A pause with nothing in flight, after every so many requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Think {
    pub time: Duration,
    pub after_ios: NonZeroU64,
}

impl Limit {
    pub fn of_time(time: Duration) -> Self {
        Self { time: Some(time), bytes: None }
    }

    /// The amount, if no time can end the trial before it.
    pub fn only_bytes(self) -> Option<Bytes> {
        if self.time.is_none() { self.bytes } else { None }
    }

    pub fn at_most(self, bytes: Bytes) -> Self {
        Self { bytes: Some(self.bytes.map_or(bytes, |own| own.min(bytes))), ..self }
    }
}

impl Think {
    pub fn unless_zero(self) -> Option<Self> {
        if self.time.is_zero() { None } else { Some(self) }
    }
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
