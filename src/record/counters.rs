//! Raw counters: how much each changed over one trial or one idle window.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Histogram, RankCounters};

/// Among a workload's features when the sg driver copied data that it was asked to move directly.
pub const COPIED_TRANSFER: &str = "copied-transfer";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct IdleWindow {
    /// Since the invocation began.
    pub start_seconds: f64,
    /// An index into the cluster's hosts, all of which rest at the same time.
    #[serde(default)]
    pub host: usize,
    pub cpu: CpuCounters,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostCounters {
    pub cpu: CpuCounters,
    /// Every device that did anything, whoever asked it to.
    pub devices: Vec<DeviceCounters>,
    /// In the order of the case's workloads.
    pub workloads: Vec<WorkloadCounters>,
    pub spinners: Option<SpinnerCounters>,
    /// Under MPI: the ranks on this host, whose own time and workloads are added up above.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<RankCounters>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CpuCounters {
    /// The time between the two readings, which for a trial includes its deferred work.
    pub seconds: f64,
    pub own: OwnTime,
    /// Every other process and kernel thread that ran.
    pub tasks: Vec<TaskTime>,
    /// False where a PID namespace or `hidepid` conceals tasks.
    pub all_tasks_visible: bool,
    /// Tasks that exited, by their parents' count, which is in steps of 10 ms.
    pub exited_ns: u64,
    /// What the root `cpuacct` group counted beyond `own` and `tasks`.
    pub cgroup_surplus_ns: Option<i64>,
    pub interrupts: Option<InterruptTime>,
    /// The kernel's own account of each online CPU, mostly sampled at the tick.
    pub cpus: Vec<CpuTicks>,
    pub interrupt_count: Option<u64>,
    pub context_switches: Option<u64>,
    pub cycles: Option<u64>,
    pub instructions: Option<u64>,
}

/// The CPU time of iotoll itself, or of the command that it watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnTime {
    /// Includes `payload_ns`.
    pub user_ns: u64,
    pub system_ns: u64,
    /// Making and checking test data.
    pub payload_ns: u64,
    /// io_uring's helper threads.
    pub ring: Vec<TaskTime>,
    /// The meter and the progress bar, inside the timed window.
    pub meter_ns: u64,
    /// The meter outside the timed window, reading every task.
    pub scan_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskTime {
    /// Tasks of one name are added up.
    pub name: String,
    #[serde(default)]
    pub kernel: bool,
    pub cpu_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterruptTime {
    /// `tracepoints`, or `irq-accounting` where the kernel times interrupts itself.
    pub source: String,
    pub total_ns: u64,
    /// The part that the scheduler has not already charged to some task.
    pub outside_tasks_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CpuTicks {
    pub cpu: u32,
    pub user_ns: u64,
    pub system_ns: u64,
    pub irq_ns: u64,
    pub softirq_ns: u64,
    /// Includes waiting for I/O.
    pub idle_ns: u64,
    pub steal_ns: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceCounters {
    /// The kernel's name, or for NFS the mount point.
    pub name: String,
    /// `disk`, `partition`, `loop`, `stacked` (device-mapper and md), `tape` or `nfs`.
    pub kind: String,
    pub read_ios: u64,
    pub read_merges: u64,
    pub read_bytes: u64,
    pub write_ios: u64,
    pub write_merges: u64,
    pub write_bytes: u64,
    pub trim_ios: u64,
    pub trim_bytes: u64,
    /// The sums of the reads' and of the writes' times in flight.
    pub read_ns: Option<u64>,
    pub write_ns: Option<u64>,
    /// Time with at least one request in flight.
    pub busy_ns: Option<u64>,
    /// The sum of every request's time in flight.
    pub queue_ns: Option<u64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkloadCounters {
    pub read: Option<Stream>,
    pub write: Option<Stream>,
    pub trim: Option<Stream>,
    pub flush: Option<Stream>,
    /// For a paced run: from when each request was due until it completed.
    pub latency_from_due: Option<Histogram>,
    /// Until its last thread ended, which may be before the trial did.
    pub seconds: f64,
    /// The part of `seconds` before it was to begin.
    pub delay_seconds: Option<f64>,
    /// Until the last read, write or trim completed; the closing flush comes after.
    pub transfer_seconds: f64,
    /// The longest that any thread waited for reads, writes or trims with none completing.
    pub longest_gap_ns: u64,
    pub busiest_thread_ns: u64,
    pub verified_bytes: Option<u64>,
    /// Read under `--verify` from blocks that this run had yet to write.
    pub unverified_bytes: u64,
    /// For direct I/O on a file: how much more of it was in the page cache after than before.
    pub newly_cached_bytes: Option<u64>,
    /// For a tape: winding it to the trial's start, which is off the clock.
    pub positioning_seconds: Option<f64>,
    /// For a tape: the memory that the whole machine pinned meanwhile, as direct transfers must.
    pub pinned_bytes: Option<u64>,
    /// Whether a write met the end of the medium, or a read the end of its file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ran_out: bool,
    /// What the engine was able to switch on, such as `registered-buffers`.
    pub features: Vec<String>,
}

/// The requests of one kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    pub ios: u64,
    pub bytes: u64,
    pub latency: Histogram,
    pub series: Series,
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
    /// Of the judged rates: the greatest distance from their mean, and their change each second.
    pub deviation: f64,
    pub slope: f64,
    pub iops: Vec<f64>,
    pub bytes_per_second: Vec<f64>,
}

/// What idle-priority spinners, one on each CPU, got of the machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpinnerCounters {
    /// The time that they were there to run, summed over the CPUs.
    pub offered_ns: u64,
    pub kept_ns: u64,
}

/// Adds counters up without the overflow that a damaged one could cause.
pub fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

impl OwnTime {
    pub fn add(&mut self, other: &Self) {
        self.user_ns = self.user_ns.saturating_add(other.user_ns);
        self.system_ns = self.system_ns.saturating_add(other.system_ns);
        self.payload_ns = self.payload_ns.saturating_add(other.payload_ns);
        self.ring.extend_from_slice(&other.ring);
        self.meter_ns = self.meter_ns.saturating_add(other.meter_ns);
        self.scan_ns = self.scan_ns.saturating_add(other.scan_ns);
    }
}

impl WorkloadCounters {
    /// Of threads or ranks that ran at the same time.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut sum = parts.next().cloned().unwrap_or_default();
        parts.for_each(|part| sum.add(part));
        sum
    }

    pub fn add(&mut self, other: &Self) {
        fn add<T: Default>(sum: &mut Option<T>, part: &Option<T>, how: fn(&mut T, &T)) {
            part.as_ref().inspect(|part| how(sum.get_or_insert_default(), part));
        }
        let add_count = |sum: &mut u64, part: &u64| *sum = sum.saturating_add(*part);
        add(&mut self.read, &other.read, Stream::add);
        add(&mut self.write, &other.write, Stream::add);
        add(&mut self.trim, &other.trim, Stream::add);
        add(&mut self.flush, &other.flush, Stream::add);
        add(&mut self.latency_from_due, &other.latency_from_due, Histogram::add);
        add(&mut self.verified_bytes, &other.verified_bytes, add_count);
        add(&mut self.newly_cached_bytes, &other.newly_cached_bytes, add_count);
        add_count(&mut self.unverified_bytes, &other.unverified_bytes);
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

impl DeviceCounters {
    pub fn ios(&self) -> u64 {
        self.read_ios.saturating_add(self.write_ios)
    }

    pub fn bytes(&self) -> u64 {
        self.read_bytes.saturating_add(self.write_bytes)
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
