//! Workloads, cases, units and their validation. Nothing here does I/O.

#[macro_use]
mod check;

mod commands;
mod data_file;
mod engine;
mod facts;
mod file_work;
pub mod format;
mod probe;
mod ranks;
mod resource_limits;
mod run_control;
#[cfg(test)]
pub mod testing;
mod units;
mod values;
mod workload;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

pub use commands::fio::{Group, JOB_SETTING};
pub use commands::matrix::Matrix;
pub use commands::{compare, files, layers, survey, tune};
pub use data_file::{DataFile, Layout, Reserve};
pub use engine::{EngineKind, IoPath, Node, Polling, Protocol};
pub use facts::{Alignment, MachineFacts, TargetFacts, TargetKind};
pub use file_work::{FileFlush, FileSizes, FileWork, Sharing, TreeShape};
pub use probe::{Probe, Switching};
pub use ranks::RankInfo;
pub use run_control::{Criterion, RunControl, Steady, Tolerance};
pub use units::{Bytes, Rate, Share, SizeOrShare, Speed, parse_count, parse_duration};
pub(crate) use values::words;
pub use values::{
    Allocation, CpuList, Data, Flush, FlushWith, Loop, Mode, Op, Pages, Pattern, Switch, TapeBlock,
};
pub use workload::access::{
    Access, Band, BetweenPasses, FileRegion, Files, Hint, Service, Stepping,
};
pub use workload::block_mix::{BlockMix, BlockSizes};
pub use workload::file_calls::{FileCalls, Phase};
pub use workload::monitoring::{Monitoring, ToleratedErrors};
pub use workload::options::{self, WorkloadOption};
pub use workload::pacing::{Bounds, DirectionRates, LatencyTarget, Limit, Pacing, Think};
pub use workload::queue::{Batching, IoPriority, QueueTuning, Ring};
pub use workload::region::Region;
pub use workload::setting::Setting;
pub use workload::spec::WorkloadSpec;
pub use workload::trace::{Trace, TracedFile};
pub use workload::writing::{BufferPattern, Contents, Durability, ReadBack};
pub use workload::{DriveSettings, Workload};

words!(
    /// What a regression gate can look at.
    MetricKind {
        Rate = "rate",
        Cpu = "cpu",
        P99 = "p99",
        Flushes = "flushes",
        Written = "written",
    }
);

/// Everything that an invocation will do, with every default filled in.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub targets: Vec<TargetFacts>,
    pub data_files: Vec<DataFile>,
    pub cases: Vec<Case>,
    pub schedule: Schedule,
    /// Choices made on the user's behalf, which the report repeats.
    pub notes: Vec<String>,
}

/// What holds for all the cases of an invocation.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub rounds: u32,
    pub warmup: Duration,
    /// A command warms up for this many runs, and also until `warmup` is over.
    pub warmup_runs: u32,
    /// A short command may run more often than there are rounds, up to this many times.
    pub most_runs: Option<u32>,
    /// Warm up until the rate settles, for at most `budget`.
    pub steady: bool,
    /// Add rounds until the intervals are this tight, for at most `budget`.
    pub precision: Option<Share>,
    pub budget: Duration,
    pub headroom: bool,
    pub why: bool,
    pub verify: bool,
    /// Whether the other cases still run after an I/O error in one.
    pub continues_on_error: bool,
    pub seed: u64,
    /// Whether the user chose the seed, so that data on the target must bear it.
    pub seed_given: bool,
    /// The CPUs that workers are pinned to, in turn; none means unpinned.
    pub cpus: Vec<usize>,
    pub max_write: Option<Bytes>,
    /// Among several ranks, the plan's regions, byte limits and `max_write` are this one's.
    pub rank_info: RankInfo,
}

/// Workloads that run at the same time: one row of a report.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub label: String,
    /// The settings that set this case apart from the others.
    pub variant: Vec<Setting>,
    /// These set the case apart too, and are no options of a workload.
    pub other_variant: Vec<(&'static str, String)>,
    /// A case of `files` has this in place of workloads.
    pub file_work: Option<FileWork>,
    /// A case that runs another program has this in place of workloads.
    pub command: Option<compare::CommandCase>,
    /// Cases of one chain run one after the other, in the order of the plan.
    pub chain: usize,
    /// The case whose writes this one reads back.
    pub reads_back: Option<usize>,
    pub workloads: Vec<Workload>,
    pub rate: Rate,
    pub limit: Limit,
    pub run_control: RunControl,
    pub skipped: Option<String>,
}

/// Tells apart the files that an invocation works on. A directory gets a scratch file for each
/// kind of data that is read or overwritten, and another for each that is written anew.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VolumeId {
    pub target: usize,
    pub scratch: Option<Scratch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scratch {
    /// A filled file is written in full before the first trial. Any other is emptied before each.
    pub filled: bool,
    pub data: Data,
    /// The number tells apart the files of a workload that has several.
    pub number: usize,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            rounds: 10,
            warmup: Duration::from_secs(1),
            warmup_runs: 0,
            most_runs: None,
            steady: false,
            precision: None,
            budget: Duration::from_secs(60),
            headroom: false,
            why: false,
            verify: false,
            continues_on_error: false,
            // The seed is short enough to retype, and exact in any reader of JSON.
            seed: RandomState::new().hash_one(()) >> 32,
            seed_given: false,
            cpus: Vec::new(),
            max_write: None,
            rank_info: RankInfo::ALONE,
        }
    }
}

impl Schedule {
    /// No one may ask for more runs of a command than this.
    pub const MAX_RUNS: u32 = 100_000;

    /// A tape wears with every pass, and takes long to wind, so it gets one round and no warm-up.
    pub fn for_targets(self, targets: &[TargetFacts]) -> Self {
        let has_tape = targets.iter().any(|target| target.kind == TargetKind::Tape);
        if has_tape { Self { rounds: 1, warmup: Duration::ZERO, ..self } } else { self }
    }
}

impl Plan {
    pub fn has_commands(&self) -> bool {
        self.cases.iter().any(|case| case.command.is_some())
    }

    /// Names what the plan works on, for a message about work that hangs.
    pub fn subject(&self) -> String {
        match (&self.targets[..], &self.cases[..]) {
            ([only], _) => only.name.clone(),
            ([], [only]) => only.label.clone(),
            ([], _) => "the programs".to_owned(),
            _ => "the targets".to_owned(),
        }
    }

    pub fn runnable(&self) -> impl Iterator<Item = (usize, &Case)> {
        self.cases.iter().enumerate().filter(|(_, case)| case.skipped.is_none())
    }

    /// Whether the plan changes settings of a drive, which must be put back.
    pub fn sets_drives(&self) -> bool {
        self.targets.iter().any(|target| target.kind == TargetKind::Tape)
            || self.io_workloads().any(|workload| workload.drive.write_cache.is_some())
    }

    /// Returns the workloads that will touch a target, once for each of their files.
    pub fn io_workloads(&self) -> impl Iterator<Item = Workload> {
        let workloads = self.runnable().flat_map(|(_, case)| &case.workloads);
        workloads.filter(|workload| workload.engine.does_io()).flat_map(Workload::parts)
    }

    /// Lists the workloads that make calls on names, each with the index of its directory among the
    /// targets.
    pub fn file_calls(&self) -> impl Iterator<Item = (usize, &FileCalls)> {
        let workloads = self.runnable().flat_map(|(_, case)| &case.workloads);
        workloads
            .filter_map(|workload| Some((workload.target, workload.access.file_calls.as_ref()?)))
    }

    pub fn volume_of(&self, workload: &Workload) -> VolumeId {
        let filled = workload.allocation == Allocation::Overwrite;
        let scratch = Scratch { filled, data: workload.data, number: workload.file };
        let in_directory = self.targets[workload.target].kind == TargetKind::Directory;
        VolumeId { target: workload.target, scratch: in_directory.then_some(scratch) }
    }

    /// Returns each file that the plan needs, with the workloads that use it.
    pub fn volumes(&self) -> Vec<(VolumeId, Vec<Workload>)> {
        let mut places = BTreeMap::<_, Vec<(VolumeId, Vec<Workload>)>>::new();
        for workload in self.io_workloads() {
            let id = self.volume_of(&workload);
            let volumes = places.entry(id.sort_key()).or_default();
            match volumes.iter_mut().find(|(known, _)| *known == id) {
                Some((_, users)) => users.push(workload),
                None => volumes.push((id, vec![workload])),
            }
        }
        places.into_values().flatten().collect()
    }

    /// Returns the runnable cases of each chain, in order.
    pub fn chains(&self) -> Vec<Vec<usize>> {
        let runnable: Vec<_> = self.runnable().collect();
        let chains = runnable.chunk_by(|(_, a), (_, b)| a.chain == b.chain);
        chains.map(|chain| chain.iter().map(|(index, _)| *index).collect()).collect()
    }
}

impl VolumeId {
    /// [`Plan::volumes`] are sorted by this key. Scratch files that differ only in their contents
    /// share one.
    pub fn sort_key(&self) -> (usize, usize) {
        (self.target, self.scratch.map_or(0, |scratch| scratch.number))
    }
}

impl Case {
    /// A label says what sets a case apart, or what a lone case does.
    fn label_of(variant: &[Setting], workload: &Workload) -> String {
        if variant.is_empty() {
            let Workload { pattern, op, .. } = workload;
            return format!("{pattern} {op} {}", workload.mix(*op == Op::Read));
        }
        variant.iter().map(Setting::label).collect::<Vec<_>>().join(" ")
    }

    pub fn threads(&self) -> u64 {
        self.workloads.iter().map(|workload| u64::from(workload.threads)).sum()
    }

    /// Returns one request for each thread.
    pub fn least_bytes(&self) -> Bytes {
        Bytes(self.block().0 * self.threads())
    }

    pub fn block(&self) -> Bytes {
        self.workloads.iter().map(|workload| workload.block).max().unwrap_or_default()
    }

    /// Returns what a rate in bytes is divided by. Only cases of like workloads have such a rate.
    pub fn mean_block(&self) -> Bytes {
        self.workloads[0].mean_block()
    }

    /// Returns what a trial writes at most, where nothing but its amounts end it.
    pub fn fixed_bytes(&self) -> Option<Bytes> {
        let own = |workload: &Workload| Some(workload.pacing.limit.only_bytes()?.0);
        let mut writers = self.workloads.iter().filter(|workload| workload.op.writes_data());
        let of_writers = writers.try_fold(0, |sum: u64, one| Some(sum.saturating_add(own(one)?)));
        Limit { bytes: self.limit.bytes.or(of_writers.map(Bytes)), ..self.limit }.only_bytes()
    }

    /// Returns what a trial moves, where every workload has an amount and no time.
    pub fn amount(&self) -> Option<Bytes> {
        let own = self.workloads.iter().map(|workload| Some(workload.pacing.limit.only_bytes()?.0));
        let sum = own.reduce(|sum, more| Some(sum?.saturating_add(more?)));
        sum.flatten().map(Bytes)
    }

    pub fn writes_data(&self) -> bool {
        self.workloads.iter().any(|w| w.op.writes_data() && w.engine.does_io())
    }
}
