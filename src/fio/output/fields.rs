//! fio's statistics, under its names and in its units.

use std::fmt::Display;

use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

/// An object whose keys keep their order.
#[derive(Clone, Debug, Default)]
pub struct OrderedMap<K, V>(pub Vec<(K, V)>);

#[derive(Debug, Default, Serialize)]
pub struct Direction {
    pub io_bytes: u64,
    pub io_kbytes: u64,
    pub bw_bytes: u64,
    /// This and the other `bw_` figures are in KiB each second.
    pub bw: u64,
    pub iops: f64,
    pub runtime: u64,
    pub total_ios: u64,
    pub short_ios: u64,
    pub drop_ios: u64,
    /// A synchronous engine leaves this empty.
    pub slat_ns: Latency,
    pub clat_ns: Latency,
    pub lat_ns: Latency,
    pub bw_min: u64,
    pub bw_max: u64,
    /// This is the percentage of the group's rate that the job has.
    pub bw_agg: f64,
    pub bw_mean: f64,
    pub bw_dev: f64,
    pub bw_samples: usize,
    pub iops_min: u64,
    pub iops_max: u64,
    pub iops_mean: f64,
    pub iops_stddev: f64,
    pub iops_samples: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Latency {
    pub min: u64,
    pub max: u64,
    pub mean: f64,
    pub stddev: f64,
    #[serde(rename = "N")]
    pub count: u64,
    #[serde(skip_serializing_if = "OrderedMap::is_empty")]
    pub percentile: OrderedMap<String, u64>,
    #[serde(skip_serializing_if = "OrderedMap::is_empty")]
    pub bins: OrderedMap<u64, u64>,
}

#[derive(Debug, Serialize)]
pub struct Flushes {
    pub total_ios: u64,
    pub lat_ns: Latency,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct JobStats {
    /// The start is in milliseconds of Unix time, or zero for a job that never began.
    pub job_start: u64,
    pub error: i32,
    pub elapsed: u64,
    pub read: Direction,
    pub write: Direction,
    pub trim: Direction,
    pub mixed: Option<Direction>,
    pub sync: Flushes,
    /// The run time is in milliseconds, summed over the clones.
    pub job_runtime: u64,
    /// CPU times are percentages of `job_runtime`.
    pub usr_cpu: f64,
    pub sys_cpu: f64,
    pub ctx: u64,
    pub majf: u64,
    pub minf: u64,
    /// Each map gives the percentage of the requests in each class.
    pub iodepth_level: OrderedMap<&'static str, f64>,
    pub iodepth_submit: OrderedMap<&'static str, f64>,
    pub iodepth_complete: OrderedMap<&'static str, f64>,
    pub latency_ns: OrderedMap<String, f64>,
    pub latency_us: OrderedMap<String, f64>,
    pub latency_ms: OrderedMap<String, f64>,
    /// Errors are counted only if they are tolerated.
    pub total_err: Option<u64>,
    pub first_error: Option<i32>,
    pub latency_depth: u32,
    /// The target and the window are in microseconds.
    pub latency_target: u64,
    pub latency_percentile: f64,
    pub latency_window: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Disk {
    pub name: String,
    pub read_ios: u64,
    pub write_ios: u64,
    pub read_sectors: u64,
    pub write_sectors: u64,
    pub read_merges: u64,
    pub write_merges: u64,
    /// Ticks are milliseconds.
    pub read_ticks: u64,
    pub write_ticks: u64,
    pub in_queue: u64,
    pub util: f64,
}

impl<K, V> OrderedMap<K, V> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: Display, V: Serialize> Serialize for OrderedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key.to_string(), value)))
    }
}
