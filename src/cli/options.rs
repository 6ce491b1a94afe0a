//! The groups of options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args};

use crate::plan::{
    Allocation, Bytes, CpuList, Data, EngineKind, Flush, FlushWith, Limit, Loop, Matrix, Mode, Op,
    Pages, Pattern, Rate, Requirement, Schedule, Setting, Share, SizeOrShare, Speed, Switch,
    TapeBlock, WorkloadSpec, parse_duration,
};
use crate::record::Settings;

#[derive(Args)]
#[command(next_help_heading = "Workload (a list such as 4k,1m makes a case of each value)")]
pub struct Workloads {
    /// read, write, mixed or trim, run in the order given [default: read]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub op: Vec<Op>,
    /// seq, random, uniform, zipf:1.2, pareto:0.2, normal:10 [default: seq]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub pattern: Vec<Pattern>,
    /// Block size [default: 1m for seq, else 4k]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub bs: Vec<Bytes>,
    /// auto, sync, mmap, aio, uring, uring-sqpoll, uring-iopoll, null, scsi, sg, sg-mmap, nvme, nvme-uring, kernel-bio, kernel-scsi or kernel-queue
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub engine: Vec<EngineKind>,
    /// kernel or user: where a kernel- engine's loop runs [default: kernel]
    #[arg(long = "loop", value_name = "LIST", value_delimiter = ',')]
    pub looping: Vec<Loop>,
    /// direct, buffered (cache kept cold), cached (kept warm) or dontcache
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub mode: Vec<Mode>,
    /// Threads for each target [default: 1]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub threads: Vec<u32>,
    /// Requests in flight for each thread [default: 1]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub depth: Vec<u32>,
    /// random, zeros, or a compression ratio such as 2:1
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub data: Vec<Data>,
    /// A pace: 70MB/s, 50kiops, or 50% of the measured peak
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub rate: Vec<Rate>,
    /// end, never, or N for every N writes [default: end]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub flush: Vec<Flush>,
    /// fdatasync, fsync or dsync [default: fdatasync]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub flush_with: Vec<FlushWith>,
    /// new, overwrite or prealloc, for writes to a scratch file
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub allocation: Vec<Allocation>,
    /// Bytes past a page boundary at which buffers start
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub buffer_offset: Vec<Bytes>,
    /// normal or huge: the memory pages of the buffers [default: huge from 128k for each thread]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub pages: Vec<Pages>,
    /// on or off: the drive's own cache, for this run only
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub write_cache: Vec<Switch>,
    /// on or off: a tape drive's compression, for this run only
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub compression: Vec<Switch>,
    /// variable, or the size of a tape's fixed blocks
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub tape_block: Vec<TapeBlock>,
    /// The share of reads in mixed I/O [default: 70]
    #[arg(long, value_name = "PERCENT")]
    pub read_share: Option<Share>,
}

#[derive(Args)]
#[command(next_help_heading = "Region")]
pub struct Region {
    /// Where the region starts, as a size or a percentage
    #[arg(long, value_name = "SIZE")]
    pub offset: Option<SizeOrShare>,
    /// Its size [default: the rest, or a scratch file of up to 1g]
    #[arg(long, value_name = "SIZE")]
    pub size: Option<SizeOrShare>,
}

#[derive(Args)]
#[command(next_help_heading = "Trials")]
pub struct Trials {
    /// The length of one trial
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub time: Option<Duration>,
    /// The number of rounds, each one trial of every case
    #[arg(long, value_name = "N")]
    pub trials: Option<u32>,
    /// Untimed running before each case's first trial
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub warmup: Option<Duration>,
    /// Add trials that show how much CPU an application would keep
    #[arg(long)]
    pub headroom: bool,
    /// Pin the workers to these CPUs in turn, as in 0,2-5
    #[arg(long, value_name = "CPUS")]
    pub cpus: Option<CpuList>,
    /// Makes the data and the random order repeatable
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Safety")]
pub struct Safety {
    /// Consent to overwrite this target; once for each
    #[arg(long, value_name = "PATH")]
    pub destroy: Vec<PathBuf>,
    /// Write to a tape after its recorded data, and keep that
    #[arg(long)]
    pub append: bool,
    /// A cap on all the bytes written
    #[arg(long, value_name = "SIZE")]
    pub max_write: Option<Bytes>,
    /// Check all data that is read, and read back all that is written
    #[arg(long)]
    pub verify: bool,
    /// Give up on a request after this long [default: 10m; flush or tape: 4h]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    pub io_timeout: Option<Duration>,
    /// Print the plan, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Questions that can be put to a saved record just as well.
#[derive(Args)]
#[command(next_help_heading = "Verdicts")]
pub struct Questions {
    /// Exit with 4 unless this holds, as in 'flush.p99<10ms'; may repeat
    #[arg(long, value_name = "CONDITION")]
    pub require: Vec<Requirement>,
    /// Extrapolate the cores needed at these rates
    #[arg(long, value_name = "RATES", value_delimiter = ',')]
    pub project: Vec<Speed>,
    /// How close two figures must be to count as the same [default: 5%]
    #[arg(long, value_name = "PERCENT")]
    pub margin: Option<Share>,
    /// A name for this run in reports
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = Some(parse_duration(text)?).filter(|time| *time >= Duration::from_secs(1));
    timeout.ok_or_else(|| "the shortest timeout is 1s".to_owned())
}

/// For the help of a command that takes no tape.
pub fn without_tape(option: Arg) -> Arg {
    match option.get_id().as_str() {
        "compression" | "tape_block" | "append" => option.hide(true),
        _ => option,
    }
}

impl Workloads {
    /// `targets` is the list of targets to compare, which may be empty.
    pub fn matrix(&self, base: WorkloadSpec, targets: Vec<Setting>) -> Matrix {
        fn list<T: Copy>(values: &[T], setting: fn(T) -> Setting) -> Vec<Setting> {
            values.iter().copied().map(setting).collect()
        }
        let lists = vec![
            targets,
            list(&self.op, Setting::Op),
            list(&self.pattern, Setting::Pattern),
            list(&self.engine, Setting::Engine),
            list(&self.looping, Setting::Loop),
            list(&self.mode, Setting::Mode),
            list(&self.bs, Setting::Block),
            list(&self.threads, Setting::Threads),
            list(&self.depth, Setting::Depth),
            list(&self.data, Setting::Data),
            list(&self.flush, Setting::Flush),
            list(&self.flush_with, Setting::FlushWith),
            list(&self.allocation, Setting::Allocation),
            list(&self.buffer_offset, Setting::BufferOffset),
            list(&self.pages, Setting::Pages),
            list(&self.write_cache, Setting::WriteCache),
            list(&self.compression, Setting::Compression),
            list(&self.tape_block, Setting::TapeBlock),
            list(&self.rate, Setting::Rate),
        ];
        Matrix {
            base: WorkloadSpec { read_share: self.read_share.unwrap_or(base.read_share), ..base },
            lists,
        }
    }
}

impl Trials {
    /// `usual` gives whatever was not typed.
    pub fn schedule(&self, safety: &Safety, usual: Schedule) -> Schedule {
        Schedule {
            rounds: self.trials.unwrap_or(usual.rounds),
            warmup: self.warmup.unwrap_or(usual.warmup),
            headroom: self.headroom,
            verify: safety.verify,
            seed: self.seed.unwrap_or(usual.seed),
            seed_given: self.seed.is_some(),
            cpus: self.cpus.clone().map(|list| list.0).unwrap_or_default(),
            max_write: safety.max_write.or(usual.max_write),
            ..usual
        }
    }

    pub fn limit(&self, bytes: Option<Bytes>) -> Limit {
        if self.time.is_none() && bytes.is_none() {
            WorkloadSpec::default().limit
        } else {
            Limit { time: self.time, bytes }
        }
    }
}

impl Questions {
    /// Replaces those of `settings` that were asked anew.
    pub fn put_to(&self, settings: &mut Settings) {
        if !self.require.is_empty() {
            settings.require =
                self.require.iter().map(|requirement| requirement.text.clone()).collect();
        }
        if !self.project.is_empty() {
            settings.project = self.project.iter().map(Speed::to_string).collect();
        }
        settings.margin_share = Some(self.margin.map_or(settings.margin(), |Share(share)| share));
        settings.label = self.label.clone().or(settings.label.take());
    }

    pub fn settings(&self, subcommand: &str) -> Settings {
        let mut settings = Settings { subcommand: subcommand.to_owned(), ..Settings::default() };
        self.put_to(&mut settings);
        settings
    }
}
