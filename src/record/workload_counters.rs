//! Raw counters of a workload's requests in one trial.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Histogram;

/// Among a workload's features when the sg driver copied data that it was asked to move directly.
pub const COPIED_TRANSFER: &str = "copied-transfer";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkloadCounters {
    pub read: Option<Stream>,
    pub write: Option<Stream>,
    pub trim: Option<Stream>,
    pub flush: Option<Stream>,
    /// The time of each paced request, from when it was due until it completed.
    pub latency_from_due: Option<Histogram>,
    /// The time of each write together with its flush, where every write has one.
    pub commit_latency: Option<Histogram>,
    /// The mean size in which `paced_iops` counts, where a rate in bytes was held over mixed sizes.
    pub paced_block_bytes: Option<u64>,
    /// The time until its last thread ended, which may be before the trial did.
    pub seconds: f64,
    /// The part of `seconds` before it was to begin.
    pub delay_seconds: Option<f64>,
    /// The time until the last read, write or trim completed. The closing flush comes after.
    pub transfer_seconds: f64,
    /// The longest that any thread waited for reads, writes or trims with none completing.
    pub longest_gap_ns: u64,
    pub busiest_thread_ns: u64,
    /// The bytes that were checked. A block counts each time.
    pub verified_bytes: Option<u64>,
    /// The distinct bytes that the case had checked by the end of this trial. Workloads that share
    /// a file give it once, so these add up.
    pub case_verified_bytes: Option<u64>,
    /// The distinct bytes that all cases had checked. Only the first workload that verifies has it.
    pub run_verified_bytes: Option<u64>,
    /// The bytes that were read under `--verify` from blocks that this run had yet to write.
    pub unverified_bytes: u64,
    /// How much more of a file was in the page cache after direct I/O than before.
    pub newly_cached_bytes: Option<u64>,
    /// The time to wind a tape to the trial's start, which is off the clock.
    pub positioning_seconds: Option<f64>,
    /// The memory that the machine pinned during a tape's trial, as direct transfers must.
    pub pinned_bytes: Option<u64>,
    /// Whether a write met the end of the medium, or a read the end of its file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ran_out: bool,
    pub usage: Option<ThreadUsage>,
    pub depths: Option<DepthCounts>,
    pub errors: Option<ErrorCount>,
    /// The `errno` of the failure that ended it.
    pub failure_number: Option<i32>,
    /// The part of `seconds` in which it only read back what it had written.
    pub read_back_seconds: Option<f64>,
    /// What the engine was able to switch on, such as `registered-buffers`.
    pub features: Vec<String>,
}

/// What the kernel counted for the workload's own threads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ThreadUsage {
    pub user_ns: u64,
    pub system_ns: u64,
    pub context_switches: u64,
    pub major_faults: u64,
    pub minor_faults: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DepthCounts {
    /// The requests, counted by the depth that they brought the queue to: from 1, 2, 4, 8, 16, 32 and 64.
    pub in_flight: [u64; 7],
    /// The calls, counted by the requests that they took: none, up to 4, 8, 16, 32, 64, and more.
    pub submitted: [u64; 7],
    /// The calls, counted likewise by the requests that they returned.
    pub reaped: [u64; 7],
}

/// The requests that failed without ending the trial. They are in no other figure.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ErrorCount {
    pub count: u64,
    pub first_number: i32,
}

/// The requests of one kind.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    pub ios: u64,
    pub bytes: u64,
    pub latency: Histogram,
    pub series: Series,
    /// The part of `latency` until the kernel had taken each request. Only fio's jobs keep it.
    pub submission_latency: Option<Histogram>,
    /// The rest of `latency`.
    pub completion_latency: Option<Histogram>,
    /// Samples of the bytes and of the requests each second. Only fio's jobs keep them.
    pub rate_samples: Option<[RateSamples; 2]>,
}

/// One thread's rates, each over a window of the same length.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RateSamples {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    pub squares: f64,
}

/// Completions in each interval since the trial began. Empty intervals are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Series {
    pub interval_seconds: f64,
    pub ios: Vec<u64>,
    pub bytes: Vec<u64>,
}

/// The latest rates of a trial, one for each interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SteadyWindow {
    /// Whether they were steady, and so ended the trial.
    pub attained: bool,
    /// The greatest distance of the judged rates from their mean.
    pub deviation: f64,
    /// The change of the judged rates each second.
    pub slope: f64,
    pub iops: Vec<f64>,
    pub bytes_per_second: Vec<f64>,
}

fn add<T: Default>(sum: &mut Option<T>, part: &Option<T>, how: fn(&mut T, &T)) {
    part.as_ref().inspect(|part| how(sum.get_or_insert_default(), part));
}

impl ThreadUsage {
    fn add(&mut self, other: &Self) {
        self.user_ns = self.user_ns.saturating_add(other.user_ns);
        self.system_ns = self.system_ns.saturating_add(other.system_ns);
        self.context_switches = self.context_switches.saturating_add(other.context_switches);
        self.major_faults = self.major_faults.saturating_add(other.major_faults);
        self.minor_faults = self.minor_faults.saturating_add(other.minor_faults);
    }
}

impl DepthCounts {
    fn add(&mut self, other: &Self) {
        let own =
            [&mut self.in_flight, &mut self.submitted, &mut self.reaped].into_iter().flatten();
        let others = [other.in_flight, other.submitted, other.reaped].into_iter().flatten();
        own.zip(others).for_each(|(sum, count)| *sum = sum.saturating_add(count));
    }
}

impl RateSamples {
    pub fn only(rate: f64) -> Self {
        Self { count: 1, min: rate, max: rate, mean: rate, squares: 0.0 }
    }

    /// Takes in further samples of the same thread.
    pub fn add(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let (before, distance) = (self.count as f64, other.mean - self.mean);
            self.count += other.count;
            let share = other.count as f64 / self.count as f64;
            self.squares += other.squares + distance * distance * before * share;
            self.mean += distance * share;
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        }
    }
}

impl ErrorCount {
    pub fn add_one(&mut self, error_number: i32) {
        self.add(&Self { count: 1, first_number: error_number });
    }

    pub fn add(&mut self, other: &Self) {
        if self.count == 0 {
            self.first_number = other.first_number;
        }
        self.count = self.count.saturating_add(other.count);
    }
}

impl WorkloadCounters {
    /// Adds up the counters of threads or ranks that ran at the same time.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut sum = parts.next().cloned().unwrap_or_default();
        parts.for_each(|part| sum.add(part));
        sum
    }

    pub fn add(&mut self, other: &Self) {
        let add_count = |sum: &mut u64, part: &u64| *sum = sum.saturating_add(*part);
        add(&mut self.read, &other.read, Stream::add);
        add(&mut self.write, &other.write, Stream::add);
        add(&mut self.trim, &other.trim, Stream::add);
        add(&mut self.flush, &other.flush, Stream::add);
        add(&mut self.latency_from_due, &other.latency_from_due, Histogram::add);
        add(&mut self.commit_latency, &other.commit_latency, Histogram::add);
        add(&mut self.verified_bytes, &other.verified_bytes, add_count);
        add(&mut self.case_verified_bytes, &other.case_verified_bytes, add_count);
        add(&mut self.run_verified_bytes, &other.run_verified_bytes, add_count);
        add(&mut self.newly_cached_bytes, &other.newly_cached_bytes, add_count);
        add(&mut self.usage, &other.usage, ThreadUsage::add);
        add(&mut self.depths, &other.depths, DepthCounts::add);
        add(&mut self.errors, &other.errors, ErrorCount::add);
        add_count(&mut self.unverified_bytes, &other.unverified_bytes);
        self.failure_number = self.failure_number.or(other.failure_number);
        self.seconds = self.seconds.max(other.seconds);
        self.transfer_seconds = self.transfer_seconds.max(other.transfer_seconds);
        self.longest_gap_ns = self.longest_gap_ns.max(other.longest_gap_ns);
        self.busiest_thread_ns = self.busiest_thread_ns.max(other.busiest_thread_ns);
        self.features.retain(|feature| other.features.contains(feature));
    }

    /// The streams that count as I/Os: all but flushes.
    pub fn transfers(&self) -> impl Iterator<Item = &Stream> {
        [&self.read, &self.write, &self.trim].into_iter().flatten()
    }
}

impl Series {
    /// Adds `other` in, at the coarser of the two intervals. One is always a multiple of the other.
    pub fn add(&mut self, other: &Self) {
        if self.interval_seconds < other.interval_seconds {
            let finer = std::mem::replace(self, other.clone());
            return self.add(&finer);
        }
        let factor = ((self.interval_seconds / other.interval_seconds).round() as usize).max(1);
        for (own, others) in [(&mut self.ios, &other.ios), (&mut self.bytes, &other.bytes)] {
            own.resize(own.len().max(others.len().div_ceil(factor)), 0);
            for (index, count) in others.iter().enumerate() {
                own[index / factor] = own[index / factor].saturating_add(*count);
            }
        }
    }
}

impl Stream {
    pub fn add(&mut self, other: &Self) {
        self.ios = self.ios.saturating_add(other.ios);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.latency.add(&other.latency);
        self.series.add(&other.series);
        add(&mut self.submission_latency, &other.submission_latency, Histogram::add);
        add(&mut self.completion_latency, &other.completion_latency, Histogram::add);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_add_up_at_the_coarser_interval() {
        let series = |interval_seconds, ios: &[u64]| Series {
            interval_seconds,
            ios: ios.to_vec(),
            bytes: ios.to_vec(),
        };
        let mut sum = Series::default();
        sum.add(&series(0.01, &[1, 2, 3, 4, 5]));
        sum.add(&series(0.02, &[10, 0]));
        assert_eq!(sum, series(0.02, &[13, 7, 5]));
    }
}
