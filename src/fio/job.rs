//! One section with its values read, and fio's defaults in the gaps.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::options::{self, Treatment};
use super::script::{self, Entry, Remarks, Script, Section};
use super::units::{SECOND, Value};
use super::values;
use crate::failure::{Failure, Result};
use crate::plan::{
    BlockMix, Bytes, Criterion, EngineKind, Hint, Op, Pattern, Reserve, Service, Share, SizeOrShare,
};

const USUAL_PERCENTILES: [f64; 17] = [
    1.0, 5.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 99.0, 99.5, 99.9, 99.95,
    99.99,
];

/// For reads, writes and trims.
type ByDirection<T> = [T; 3];

#[derive(Clone, Debug)]
pub struct Job {
    pub section: Section,
    pub clones: u32,
    pub stonewall: bool,
    pub new_group: bool,
    pub group_reporting: bool,
    pub percentiles: Vec<f64>,
    pub cpus: Vec<usize>,
    pub splits_cpus: bool,
    pub op: Op,
    pub is_random: bool,
    pub read_share: Share,
    pub bs: ByDirection<Bytes>,
    pub bsrange: ByDirection<Option<BlockMix>>,
    pub bssplit: ByDirection<Option<BlockMix>>,
    pub align: ByDirection<Option<Bytes>>,
    /// Whether a block may come up again before all have.
    pub may_repeat: bool,
    pub skew: Skew,
    /// Whether every run has the same random order.
    pub repeats_order: bool,
    pub seed: Option<u64>,
    /// Each second. Zero is unlimited.
    pub rate_bytes: ByDirection<u64>,
    pub rate_iops: ByDirection<u64>,
    pub think_time: Duration,
    pub think_after_ios: u64,
    pub has_huge_pages: bool,
    pub files: FileOptions,
    pub length: Length,
    pub queue: Queue,
    pub cache: Cache,
    pub flush: Flushing,
    pub data: DataOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Skew {
    None,
    Ranked(Pattern),
    /// Each stretch of the region, with its share of the requests.
    Bands(Vec<(Share, SizeOrShare)>),
}

#[derive(Clone, Debug)]
pub struct FileOptions {
    pub names: Vec<String>,
    pub directories: Vec<String>,
    pub name_format: String,
    pub count: Option<u32>,
    /// Zero is all.
    pub at_once: u32,
    pub service: Service,
    pub turn_ios: NonZeroU32,
    pub size: Option<SizeOrShare>,
    /// The least and the most.
    pub each_size: Option<(Bytes, Bytes)>,
    pub offset: SizeOrShare,
    pub offset_increment: SizeOrShare,
    pub offset_align: Option<Bytes>,
    pub reserve: Reserve,
    pub overwrite: bool,
    pub create_only: bool,
    pub may_create: bool,
    pub unlink: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Length {
    pub io_size: Option<SizeOrShare>,
    pub ios: Option<u64>,
    pub loops: u32,
    pub runtime: Option<Duration>,
    pub time_based: bool,
    pub ramp: Duration,
    /// The shortest and the longest.
    pub delay: (Duration, Duration),
    pub ends_all: bool,
    pub steady: Option<Criterion>,
    pub steady_window: Duration,
    pub steady_ramp: Duration,
    pub steady_interval: Duration,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub engine: EngineKind,
    pub depth: u32,
    /// Zero is the depth.
    pub submit: u32,
    pub complete: u32,
    pub most_complete: Option<u32>,
    pub low: Option<u32>,
    pub polls_device: bool,
    pub polls_submissions: bool,
    pub poller_cpu: Option<u32>,
    pub registers_buffers: bool,
    pub registers_files: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Cache {
    pub direct: bool,
    pub uncached: bool,
    pub pre_read: bool,
    pub invalidate: bool,
    /// Nothing means whichever suits the pattern.
    pub hint: Option<Hint>,
}

#[derive(Clone, Debug, Default)]
pub struct Flushing {
    /// Numbers of writes. Zero is never.
    pub fsync_after: u64,
    pub fdatasync_after: u64,
    pub at_end: bool,
    pub on_close: bool,
    pub flag: Option<SyncFlag>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncFlag {
    Data,
    All,
}

#[derive(Clone, Debug)]
pub struct DataOptions {
    pub zeros: bool,
    pub compressible: Share,
    pub buffer_pattern: Option<Arc<[u8]>>,
    pub verify: bool,
    pub reads_back: bool,
    pub verify_only: bool,
}

/// All the sections of a script.
pub struct Jobs {
    pub(super) jobs: Vec<Job>,
    pub remarks: Remarks,
}

impl Jobs {
    pub fn of(script: &Script) -> Result<Self> {
        let mut remarks = script.remarks.clone();
        let jobs = script.sections.iter().map(|section| Job::of(section, &mut remarks));
        Ok(Self { jobs: jobs.collect::<Result<_>>()?, remarks })
    }
}

impl Job {
    fn of(section: &Section, remarks: &mut Remarks) -> Result<Self> {
        let mut job = Self::usual(section.clone());
        let mut decimal_k = false;
        for entries in [&section.inherited, &section.own] {
            // It holds for its whole section, wherever it stands.
            if let Some(base) = entries.iter().rfind(|entry| entry.option.name == "kb_base") {
                decimal_k = read(base, false, remarks, values::is_decimal_base)?;
            }
            for entry in entries {
                job.take(entry, decimal_k, remarks)?;
            }
        }
        Ok(job)
    }

    fn take(&mut self, entry: &Entry, decimal_k: bool, remarks: &mut Remarks) -> Result<()> {
        let (name, value) = (entry.option.name, entry.value.trim());
        match entry.option.treatment {
            Treatment::Honoured if value.is_empty() => {
                if !["filename", "directory", "description"].contains(&name) {
                    let cause = format!("{entry}: the value is empty");
                    return Err(Failure::usage(cause, "give one, or leave the option out"));
                }
                remarks.warn(format!("{entry} is empty and is left out; fio would refuse it"));
            }
            Treatment::Honoured => {
                read(entry, decimal_k, remarks, |value| options::apply(name, self, value))?;
            }
            Treatment::Ignored { why } => remarks.note(format!("{entry} is ignored: {why}.")),
            Treatment::Refused { why, idle } => {
                let does_nothing = |value: &str| {
                    !idle.is_empty() && (value == idle || (idle == "none" && value == "0"))
                };
                if !self.section.last(name).is_some_and(|last| does_nothing(last.value.trim())) {
                    return Err(entry.unsupported(why));
                }
            }
        }
        Ok(())
    }

    /// As the output calls it. Files are named after the section.
    pub fn name(&self) -> &str {
        let own = self.section.own.iter().rfind(|entry| entry.option.name == "name");
        own.map_or(&self.section.name, |entry| entry.value.trim())
    }

    /// The sizes of the requests of [`Op::Read`], [`Op::Write`] or [`Op::Trim`].
    pub fn mix(&self, op: Op) -> BlockMix {
        let index = direction(op);
        let varied = self.bssplit[index].as_ref().or(self.bsrange[index].as_ref());
        varied.cloned().unwrap_or_else(|| BlockMix::only(self.bs[index]))
    }

    /// Those that the job has requests in.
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

    fn usual(section: Section) -> Self {
        Self {
            section,
            clones: 1,
            stonewall: false,
            new_group: false,
            group_reporting: false,
            percentiles: USUAL_PERCENTILES.into(),
            cpus: Vec::new(),
            splits_cpus: false,
            op: Op::Read,
            is_random: false,
            read_share: Share(0.5),
            bs: [Bytes::kib(4); 3],
            bsrange: Default::default(),
            bssplit: Default::default(),
            align: Default::default(),
            may_repeat: false,
            skew: Skew::None,
            repeats_order: true,
            seed: None,
            rate_bytes: [0; 3],
            rate_iops: [0; 3],
            think_time: Duration::ZERO,
            think_after_ios: 1,
            has_huge_pages: false,
            files: FileOptions {
                names: Vec::new(),
                directories: Vec::new(),
                name_format: "$jobname.$jobnum.$filenum".to_owned(),
                count: None,
                at_once: 0,
                service: Service::RoundRobin,
                turn_ios: NonZeroU32::MIN,
                size: None,
                each_size: None,
                offset: SizeOrShare::Bytes(Bytes(0)),
                offset_increment: SizeOrShare::Bytes(Bytes(0)),
                offset_align: None,
                reserve: Reserve::Allocate,
                overwrite: false,
                create_only: false,
                may_create: true,
                unlink: false,
            },
            length: Length { loops: 1, steady_interval: SECOND, ..Length::default() },
            queue: Queue {
                engine: EngineKind::Sync,
                depth: 1,
                submit: 1,
                complete: 1,
                most_complete: None,
                low: None,
                polls_device: false,
                polls_submissions: false,
                poller_cpu: None,
                registers_buffers: false,
                registers_files: false,
            },
            cache: Cache { invalidate: true, ..Cache::default() },
            flush: Flushing::default(),
            data: DataOptions {
                zeros: false,
                compressible: Share(0.0),
                buffer_pattern: None,
                verify: false,
                reads_back: true,
                verify_only: false,
            },
        }
    }
}

/// An index into what is kept by direction.
pub fn direction(op: Op) -> usize {
    match op {
        Op::Read => 0,
        Op::Write | Op::Mixed => 1,
        Op::Trim => 2,
    }
}

fn read<T>(
    entry: &Entry,
    decimal_k: bool,
    remarks: &mut Remarks,
    parse: impl FnOnce(Value) -> std::result::Result<T, String>,
) -> Result<T> {
    let fio_reading = RefCell::default();
    let (typed, had_keyword) = (entry.value.as_str(), entry.had_keyword);
    let parsed = parse(Value { typed, decimal_k, had_keyword, fio_reading: &fio_reading });
    if let Some(reading) = fio_reading.take().filter(|_| parsed.is_ok()) {
        remarks.warn(format!("{entry} is taken as it is meant; fio would read {reading}"));
    }
    parsed.or_else(|why| {
        script::check_dashes(typed, &entry.origin)?;
        Err(Failure::usage(format!("{entry} cannot be used"), why))
    })
}
