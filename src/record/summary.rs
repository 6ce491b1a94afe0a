//! The figures of one case, derived from its trials.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{CallKind, LeftOut, LeftOutFigure, OwnerSummary, Wait};

/// A mean with its 95% interval, which is null after a single trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    pub mean: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Summary {
    /// The number of trials that the figures rest on.
    pub trials: u32,
    /// The time of those trials together.
    pub wall_seconds: f64,
    #[serde(flatten)]
    pub overall: Figures,
    #[serde(flatten)]
    pub run: RunFigures,
    /// The latency of a paced run, from when each request was due until it completed.
    pub latency_from_due_ns: Option<Latency>,
    #[serde(flatten)]
    pub streams: Streams,
    /// Where every workload flushes each of its writes.
    pub commit: Option<Commit>,
    /// The latency of each write together with the flush that follows it.
    pub commit_latency_ns: Option<Latency>,
    pub workloads: Vec<WorkloadSummary>,
    /// The named streams, each with its clones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobSummary>,
    /// The bytes that were written to the device under the target, over those that the case wrote.
    pub write_amplification: Option<f64>,
    /// The mean number of requests that each thread had in flight.
    pub depth_reached: Option<f64>,
    pub longest_stall_ns: Option<u64>,
    /// The distinct bytes that were checked, in any trial.
    pub verified_bytes: Option<u64>,
    /// The distinct bytes that all cases had checked by this one's last trial.
    pub run_verified_bytes: Option<u64>,
    /// The mean time to wind a tape to a trial's start.
    pub positioning_seconds: Option<f64>,
    /// The bytes that the devices under the target moved, over those that the case moved.
    pub device_share: Option<f64>,
    pub devices: Vec<DeviceSummary>,
    /// Who caused the devices' work, where that was traced. The machine has a row for each owner,
    /// the worst first and `unattributed` last. A command or an attached program has its own row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<OwnerSummary>,
    pub busiest: Option<Busiest>,
    pub cpu: CpuSummary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// The system calls in one run of a command, or in all traced trials of another load, with `--why`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// What those calls waited for, the longest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    /// The part of those waits that was in the slowest hundredth of each call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowest_waits: Vec<Wait>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub request_sizes: Vec<RequestSize>,
    pub time_shares: Option<TimeShares>,
    pub headroom: Option<Headroom>,
    pub steady: Option<Steadiness>,
    pub cliff: Option<Cliff>,
    /// Each host's part in a run of several ranks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostSummary>,
    pub straggler: Option<Straggler>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(into = "SavedFigures")]
pub struct Figures {
    pub ios: u64,
    pub bytes: u64,
    pub iops: Estimate,
    pub bytes_per_second: Estimate,
    pub latency_ns: Option<Latency>,
    /// Which of them are known. For iotoll's own workloads, all are.
    pub counted: Counted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
pub enum Counted {
    #[default]
    Requests,
    /// The kernel counts a program's bytes, but not its requests.
    Bytes,
    Nothing,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
struct SavedFigures {
    ios: Option<u64>,
    bytes: Option<u64>,
    iops: Option<Estimate>,
    bytes_per_second: Option<Estimate>,
    latency_ns: Option<Latency>,
}

impl Figures {
    pub fn known_iops(&self) -> Option<Estimate> {
        (self.counted == Counted::Requests).then_some(self.iops)
    }

    pub fn known_bytes_per_second(&self) -> Option<Estimate> {
        (self.counted != Counted::Nothing).then_some(self.bytes_per_second)
    }
}

impl From<Figures> for SavedFigures {
    fn from(figures: Figures) -> Self {
        let (iops, bytes_per_second) = (figures.known_iops(), figures.known_bytes_per_second());
        let (ios, bytes) = (iops.map(|_| figures.ios), bytes_per_second.map(|_| figures.bytes));
        Self { ios, bytes, iops, bytes_per_second, latency_ns: figures.latency_ns }
    }
}

/// The figures of one run of a command.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct RunFigures {
    /// How often the command ran in the measured trials.
    pub runs: Option<u32>,
    pub seconds_per_run: Option<Estimate>,
    /// The time of a run together with the writeback of what it left in the page cache.
    pub seconds_until_on_disk: Option<Estimate>,
    /// The reads that the kernel charged to the command's processes.
    pub read_bytes_per_run: Option<Estimate>,
    pub written_bytes_per_run: Option<Estimate>,
    /// The flushes of its devices' write caches while it ran, beyond those at rest.
    pub flushes_per_run: Option<Estimate>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Streams {
    pub read: Option<Figures>,
    pub write: Option<Figures>,
    pub trim: Option<Figures>,
    pub flush: Option<Figures>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct WorkloadSummary {
    #[serde(flatten)]
    pub overall: Figures,
    #[serde(flatten)]
    pub streams: Streams,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobSummary {
    pub name: String,
    #[serde(flatten)]
    pub figures: WorkloadSummary,
    pub commit: Option<Commit>,
}

/// A write together with its flush.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Commit {
    pub per_second: Estimate,
    pub mean_ns: f64,
}

/// The latency of the requests of all trials together.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// `p50` again, with an interval as wide as the trials' own medians vary.
    pub p50_estimate: Estimate,
    pub p99_estimate: Estimate,
}

/// One device's work, summed over the trials.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct DeviceSummary {
    pub name: String,
    pub kind: String,
    pub read_ios: u64,
    pub read_bytes: u64,
    pub write_ios: u64,
    pub write_bytes: u64,
    pub busy_share: Option<f64>,
    pub mean_queue: Option<f64>,
    /// The mean time of a request, in the queue and in the device.
    pub read_wait_ns: Option<f64>,
    pub write_wait_ns: Option<f64>,
    pub flushes_per_second: Option<f64>,
}

/// The resource that was in use for the largest share of the time.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Busiest {
    /// A device's name, `one core` or `all cores`.
    pub resource: String,
    pub share: f64,
}

/// The toll: CPU time, anywhere on the machine, that would have been idle without this I/O.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CpuSummary {
    /// The sources that were used, joined by `+`.
    pub method: String,
    /// Whether the toll includes interrupts on idle CPUs, which the scheduler's clock misses.
    pub includes_interrupts: bool,
    /// It is absent where the summary's `left_out` says why.
    pub cores: Option<Estimate>,
    pub ns_per_io: Option<Estimate>,
    pub seconds_per_gib: Option<Estimate>,
    /// The toll of one run of a command.
    pub seconds_per_run: Option<Estimate>,
    /// This process alone, with its ring threads and without the payload.
    pub own_cores: Estimate,
    /// Making and checking test data, which is no part of the toll.
    pub payload_cores: Estimate,
    /// As `time` would give them, summed over the trials; the payload is in the user time.
    pub user_seconds: f64,
    pub system_seconds: f64,
    /// Shares of the whole machine.
    pub idle_share: Option<f64>,
    pub interrupt_share: Option<f64>,
    pub steal_share: Option<f64>,
    /// They sum to `cores.mean`. Where that is left out, they are only the load's own.
    pub parts: Vec<Part>,
    /// With `--why`, the largest first. They have the same sum as the parts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub activities: Vec<Activity>,
    /// Work that came with the load but cannot be proved to be its own. It is not in `cores`.
    pub unproven_cores: f64,
    /// What the machine used at rest, which is already taken out.
    pub background_cores: Option<f64>,
    /// The meter and the progress bar inside timed windows, which is no part of the toll.
    pub meter_cores: f64,
    pub per_cpu: Vec<CpuLoad>,
    pub interrupts_per_io: Option<f64>,
    pub context_switches_per_io: Option<f64>,
    pub cycles_per_io: Option<f64>,
    pub instructions_per_io: Option<f64>,
    /// Extrapolations: the rates at which the toll would fill one core, and all of them.
    pub one_core_bytes_per_second: Option<f64>,
    pub all_cores_bytes_per_second: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Part {
    pub kind: PartKind,
    pub name: String,
    pub cores: f64,
    pub evidence: Evidence,
    /// The busiest of the kernel threads that the part groups.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    User,
    System,
    Ring,
    KernelThread,
    Process,
    Interrupt,
    Unattributed,
}

/// Why a part is in the bill. Where there are several reasons, it is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// iotoll's own threads, or the watched command and its descendants.
    Own,
    /// The trace followed this work back to the load.
    Traced,
    /// The user named it as the command's server.
    Named,
    /// It answers the requests of a mount or device under the target.
    ServesTarget,
    /// It followed the load when that was switched on and off at random.
    FollowsLoad,
    /// The watched command was what woke it.
    Woken,
    /// Everybody uses it, so what is billed is its difference from the machine at rest.
    Shared,
    /// The live view lists all that ran.
    WholeMachine,
}

/// A share of the toll, by what was being done.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Activity {
    pub name: String,
    pub cores: f64,
    /// Half the 95% interval that sampling alone gives it.
    pub margin_cores: f64,
}

/// One system call, over all of a load's processes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Call {
    pub name: String,
    pub kind: CallKind,
    pub count: u64,
    pub bytes: u64,
    /// The time from entry to exit, with any waiting.
    pub seconds: f64,
    pub latency_ns: Option<Latency>,
    /// What the waits leave of `seconds` was spent running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    /// The part of those waits that was in the slowest hundredth of the calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowest_waits: Vec<Wait>,
}

/// The calls that moved more than half of `up_to_bytes`, and at most that. A copy is a write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RequestSize {
    pub up_to_bytes: u64,
    pub reads: u64,
    pub writes: u64,
}

/// Shares of a command's wall time. It counts as waiting only while none of its threads runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TimeShares {
    pub on_cpu: f64,
    pub storage_wait: f64,
    pub other_wait: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CpuLoad {
    pub cpu: u32,
    pub busy_share: f64,
}

/// The case again, beside an idle-priority spinner on every CPU.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Headroom {
    /// The share of the machine that the spinners really got.
    pub kept_share: Estimate,
    pub bytes_per_second: Estimate,
    /// That rate over the rate without spinners.
    pub rate_ratio: Option<f64>,
}

/// How the warm-up of `--steady` ended.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Steadiness {
    pub settled: bool,
    pub warmup_seconds: f64,
    /// The range of the last five windows' rates, as a share of their mean.
    pub range_share: Option<f64>,
    pub slope_share: Option<f64>,
}

/// A lasting drop in the rate, as when a drive's write cache fills.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Cliff {
    pub after_bytes: u64,
    pub after_seconds: f64,
    pub before_bytes_per_second: f64,
    pub after_bytes_per_second: f64,
}

/// One host's part in a case.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct HostSummary {
    pub name: String,
    pub ranks: u32,
    /// The time until its last rank was done, summed over the trials. Its overall rates are over
    /// this time, and those of `read`, `write` and the rest over the common window.
    pub seconds: f64,
    #[serde(flatten)]
    pub overall: Figures,
    #[serde(flatten)]
    pub streams: Streams,
    pub devices: Vec<DeviceSummary>,
    /// The toll is taken over the common window, as is the case's.
    pub cpu: CpuSummary,
}

/// The slowest rank of a case.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Straggler {
    pub rank: u32,
    /// The name of its host.
    pub host: String,
    pub bytes_per_second: f64,
    /// That rate over the median of the other ranks' rates.
    pub rate_ratio: f64,
    /// The trials in which no rank was slower.
    pub slowest_in_trials: u32,
}

impl JobSummary {
    /// Returns the stream's figures in the shape of a case's, so that a metric can read them.
    pub fn as_case(&self) -> Summary {
        let WorkloadSummary { overall, streams } = self.figures.clone();
        Summary { overall, streams, commit: self.commit, ..Summary::default() }
    }
}

impl HostSummary {
    /// Its figures in the shape of those of `whole`, the case that it took part in.
    pub fn as_case(&self, whole: &Summary) -> Summary {
        let Self { seconds, overall, streams, devices, cpu, .. } = self.clone();
        let (trials, wall_seconds) = (whole.trials, seconds);
        Summary { trials, wall_seconds, overall, streams, devices, cpu, ..Summary::default() }
    }
}

impl Streams {
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &Figures)> {
        let all = [
            ("read", &self.read),
            ("write", &self.write),
            ("trim", &self.trim),
            ("flush", &self.flush),
        ];
        all.into_iter().filter_map(|(name, figures)| Some((name, figures.as_ref()?)))
    }
}

impl CpuSummary {
    /// The whole that the parts and the activities are shares of.
    pub fn parts_cores(&self) -> f64 {
        self.parts.iter().map(|part| part.cores).sum()
    }
}

impl Part {
    /// As a bill lists them: by kind, and the largest first.
    pub fn order(a: &Self, b: &Self) -> std::cmp::Ordering {
        a.kind.cmp(&b.kind).then(b.cores.total_cmp(&a.cores))
    }
}

impl Latency {
    pub fn named(self) -> [(&'static str, f64); 6] {
        let Self { mean, p50, p90, p99, p999, max, .. } = self;
        [("mean", mean), ("p50", p50), ("p90", p90), ("p99", p99), ("p999", p999), ("max", max)]
    }
}

impl Estimate {
    pub fn interval(self) -> Option<(f64, f64)> {
        self.low.zip(self.high)
    }

    /// `factor` must not be negative.
    pub fn scaled(self, factor: f64) -> Self {
        let scale = |value: f64| value * factor;
        Self { mean: scale(self.mean), low: self.low.map(scale), high: self.high.map(scale) }
    }

    /// The reciprocal of a positive ratio.
    pub fn inverse(self) -> Self {
        Self {
            mean: self.mean.recip(),
            low: self.high.map(f64::recip),
            high: self.low.map(f64::recip),
        }
    }

    /// Half the interval's width, as a share of the mean.
    pub fn relative_margin(self) -> Option<f64> {
        let (low, high) = self.interval().filter(|_| self.mean > 0.0)?;
        Some((high - self.mean).max(self.mean - low) / self.mean)
    }
}

impl Summary {
    pub fn lacks(&self, figure: LeftOutFigure) -> bool {
        self.left_out.iter().any(|one| one.figure == figure)
    }

    /// A paced case counts from when each request was due, or falling behind would not show.
    pub fn felt_latency_ns(&self) -> Option<Latency> {
        self.latency_from_due_ns.or(self.overall.latency_ns)
    }
}
