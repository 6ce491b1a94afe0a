//! One section with its values read, and fio's defaults in the gaps.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::section::Section;
use crate::plan::{
    Band, BlockMix, BufferPattern, Bytes, Criterion, EngineKind, Hint, Op, Pattern, Phase, Reserve,
    Service, Share, SizeOrShare,
};

const DEFAULT_PERCENTILES: [f64; 17] = [
    1.0, 5.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 99.0, 99.5, 99.9, 99.95,
    99.99,
];

type ByDirection<T> = [T; 3];

#[derive(Clone, Debug, PartialEq)]
pub enum Distribution {
    None,
    Skewed(Pattern),
    Bands(Arc<[Band]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncFlag {
    Data,
    All,
}

/// Declares structs with fio's default beside each field. A field without one has its type's.
macro_rules! with_defaults {
    () => { Default::default() };
    (= $default:expr) => { $default };
    ($(pub struct $name:ident {
        $($(#[$doc:meta])* pub $field:ident: $type:ty $(= $default:expr)?,)+
    })+) => {$(
        #[derive(Clone, Debug)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: with_defaults!($(= $default)?),)+ }
            }
        }
    )+};
}

with_defaults! {
    pub struct Job {
        pub section: Section,
        pub numjobs: u32 = 1,
        pub stonewall: bool,
        pub new_group: bool,
        pub group_reporting: bool,
        pub cpus: Vec<usize>,
        pub splits_cpus: bool,
        pub op: Op = Op::Read,
        pub is_random: bool,
        pub trims_first: bool,
        /// The number after the colon of `rw`: requests for each random offset, or bytes to skip.
        pub step: i64,
        /// Whether the requests for one random offset all go there.
        pub repeats_offsets: bool,
        pub random_share: ByDirection<Share> = [Share(1.0); 3],
        pub read_share: Share = Share(0.5),
        pub bs: ByDirection<Bytes> = [Bytes::kib(4); 3],
        pub bsrange: ByDirection<Option<BlockMix>>,
        pub bssplit: ByDirection<Option<BlockMix>>,
        pub align: ByDirection<Option<Bytes>>,
        /// Whether a block may come up again before all have.
        pub norandommap: bool,
        /// fio's `lfsr` repeats no block, even with `norandommap`.
        pub uses_lfsr: bool,
        pub distribution: Distribution = Distribution::None,
        /// Whether every run has the same random order.
        pub randrepeat: bool = true,
        pub seed: Option<u64>,
        /// Rates are for each second, and zero means no limit.
        pub rate_bytes: ByDirection<u64>,
        pub rate_iops: ByDirection<u64>,
        pub is_poisson: bool,
        /// A bound of zero is no bound.
        pub min_rate_bytes: ByDirection<u64>,
        pub min_rate_iops: ByDirection<u64>,
        pub max_latency: ByDirection<Duration>,
        pub rate_cycle: Duration = Duration::from_secs(1),
        pub buffer_offset: Bytes,
        pub thinktime: Duration,
        pub thinktime_blocks: u64 = 1,
        pub has_huge_pages: bool,
        pub files: FileOptions,
        pub length: LimitOptions,
        pub queue: QueueOptions,
        pub cache: CacheOptions,
        pub flush: SyncOptions,
        pub data: DataOptions,
        pub priority: PriorityOptions,
        pub latency: LatencyOptions,
        pub errors: ErrorOptions,
        pub replay: ReplayOptions,
        pub logs: LogOptions,
        pub report: ReportOptions,
    }

    pub struct PriorityOptions {
        pub nice: Option<i32>,
        pub class: Option<u32>,
        pub level: Option<u32>,
        pub request_share: ByDirection<Share> = [Share(0.0); 3],
        pub request_class: ByDirection<u32>,
        pub request_level: ByDirection<u32>,
    }

    pub struct LatencyOptions {
        /// A target of zero is no target.
        pub target: Duration,
        pub window: Duration,
        pub share: Share = Share(1.0),
        pub keeps_running: bool,
    }

    pub struct ErrorOptions {
        /// Errors are listed for reads, writes and verification, in that order.
        pub continues: [bool; 3],
        pub ignored: [Vec<i32>; 3],
        pub ends_all: bool,
        pub mismatch_is_fatal: bool,
    }

    pub struct ReplayOptions {
        pub path: Option<String>,
        pub redirect: Option<String>,
        pub no_stall: bool,
        pub speed_percent: u32 = 100,
    }

    pub struct LogOptions {
        /// A log's file name begins with the text that its option gives.
        pub bandwidth: Option<String>,
        pub iops: Option<String>,
        pub latency: Option<String>,
        pub trace: Option<String>,
        pub per_job: bool = true,
        /// A window of zero gives a line for each request.
        pub window: Duration,
        /// Whether a window gives its mean, and whether its maximum.
        pub values: [bool; 2] = [true, false],
        pub has_offsets: bool,
        pub has_unix_times: bool,
    }

    pub struct ReportOptions {
        /// Whether one of fio's formats is to be written at all.
        pub is_wanted: bool,
        pub percentiles: Vec<f64> = DEFAULT_PERCENTILES.into(),
        /// The flags are for `slat`, `clat` and `lat`, in that order.
        pub shows_percentiles: [bool; 3] = [false, true, false],
        pub splits_latency: bool = true,
        /// Whether the job has a part in the output.
        pub has_stats: bool = true,
        pub shows_disks: bool = true,
        /// The first time is that of a sample of the bandwidth, and the second of the IOPS.
        pub sample_times: [Duration; 2] = [Duration::from_millis(500); 2],
        /// Whether decimal units come first in the text.
        pub is_decimal: bool,
    }

    pub struct FileOptions {
        pub names: Vec<String>,
        pub directories: Vec<String>,
        /// The job works on all the files under these directories.
        pub trees: Vec<String>,
        pub name_format: String = "$jobname.$jobnum.$filenum".to_owned(),
        pub count: Option<u32>,
        pub open_at_once: u32,
        pub service: Service = Service::RoundRobin,
        pub turn_ios: NonZeroU32 = NonZeroU32::MIN,
        pub size: Option<SizeOrShare>,
        /// The least and the most.
        pub filesize: Option<(Bytes, Bytes)>,
        pub offset: SizeOrShare = SizeOrShare::Bytes(Bytes(0)),
        pub offset_increment: SizeOrShare = SizeOrShare::Bytes(Bytes(0)),
        pub offset_align: Option<Bytes>,
        pub reserve: Reserve = Reserve::Allocate,
        pub overwrite: bool,
        pub create_only: bool,
        pub create_on_open: bool,
        pub fills_device: bool,
        pub may_create: bool = true,
        pub unlink: bool,
    }

    pub struct LimitOptions {
        pub io_size: Option<SizeOrShare>,
        pub ios: Option<u64>,
        pub loops: u32 = 1,
        pub runtime: Option<Duration>,
        pub time_based: bool,
        pub ramp: Duration,
        /// The shortest and the longest.
        pub delay: (Duration, Duration),
        pub ends_all: bool,
        pub steady: Option<Criterion>,
        pub steady_window: Duration,
        pub steady_ramp: Duration,
        pub steady_interval: Duration = Duration::from_secs(1),
    }

    pub struct QueueOptions {
        pub engine: EngineKind = EngineKind::Sync,
        /// An engine that only makes calls on names has that call here.
        pub phase: Option<Phase>,
        pub depth: u32 = 1,
        /// A batch of zero means the whole depth.
        pub submit: u32 = 1,
        pub complete: u32 = 1,
        pub complete_max: Option<u32>,
        pub low: Option<u32>,
        pub hipri: bool,
        pub sqthread_poll: bool,
        pub poller_cpu: Option<u32>,
        pub fixedbufs: bool,
        pub registerfiles: bool,
        pub force_async: u32,
        pub serialize_overlap: bool,
        pub userspace_reap: bool,
    }

    pub struct CacheOptions {
        pub direct: bool,
        pub uncached: bool,
        pub pre_read: bool,
        pub invalidate: bool = true,
        /// `None` is whichever suits the pattern.
        pub hint: Option<Hint>,
    }

    pub struct SyncOptions {
        /// A flush follows this many writes, or never comes if that is zero.
        pub fsync_after: u64,
        pub fdatasync_after: u64,
        pub at_end: bool,
        pub on_close: bool,
        pub flag: Option<SyncFlag>,
    }

    pub struct DataOptions {
        pub zeros: bool,
        pub refills: bool,
        pub scrambles: bool = true,
        pub compress_chunk: Bytes = Bytes(512),
        pub compressible: Share = Share(0.0),
        pub duplicates: Share = Share(0.0),
        pub buffer_pattern: Option<BufferPattern>,
        pub verify_pattern: Option<BufferPattern>,
        pub verify: bool,
        pub do_verify: bool = true,
        pub verify_only: bool,
        /// Verification begins after this many writes, or at the end of a pass if that is zero.
        pub backlog: u64,
        pub backlog_batch: u64,
    }
}

impl Job {
    /// Returns the name that the output shows. Files are named after the section instead.
    pub fn name(&self) -> &str {
        let own = self.section.own.iter().rfind(|entry| entry.option.name == "name");
        own.map_or(&self.section.name, |entry| entry.value.trim())
    }

    /// A pattern to verify is enough to ask for verification.
    pub fn verifies(&self) -> bool {
        self.data.verify
            || (self.data.verify_pattern.is_some() && self.section.last("verify").is_none())
    }

    /// Whether the reading back of its writes is among its requests. fio never comes to that in a
    /// timed job with a synchronous engine, unless there is a backlog.
    pub fn reads_back(&self) -> bool {
        let is_timed = self.length.time_based && self.length.runtime.is_some();
        self.verifies()
            && self.data.do_verify
            && !self.data.verify_only
            && self.directions().contains(&Op::Write)
            && self.queue.engine.does_io()
            && self.replay.path.is_none()
            && (self.data.backlog > 0 || !is_timed || !self.queue.engine.is_synchronous())
    }

    pub fn has_sample_logs(&self) -> bool {
        self.logs.bandwidth.is_some() || self.logs.iops.is_some() || self.logs.latency.is_some()
    }

    pub fn tolerates_errors(&self) -> bool {
        self.errors.continues.contains(&true)
            || self.errors.ignored.iter().any(|list| !list.is_empty())
    }

    /// Returns the sizes of the requests of [`Op::Read`], [`Op::Write`] or [`Op::Trim`].
    pub fn mix(&self, op: Op) -> BlockMix {
        let index = direction(op);
        let varied = self.bssplit[index].as_ref().or(self.bsrange[index].as_ref());
        varied.cloned().unwrap_or_else(|| BlockMix::only(self.bs[index]))
    }

    /// Returns the directions that the job has requests in.
    pub fn directions(&self) -> Vec<Op> {
        match self.op {
            Op::Mixed if self.read_share.0 == 1.0 => vec![Op::Read],
            Op::Mixed if self.read_share.0 == 0.0 => vec![Op::Write],
            Op::Mixed => vec![Op::Read, Op::Write],
            op => vec![op],
        }
    }

    pub fn smallest_block(&self) -> Bytes {
        let sizes = self.directions().into_iter().filter_map(|op| self.mix(op).sizes().next());
        sizes.min().unwrap_or(Bytes(1))
    }
}

pub fn direction(op: Op) -> usize {
    match op {
        Op::Read => 0,
        Op::Write | Op::Mixed => 1,
        Op::Trim => 2,
    }
}
