//! The groups of options that several commands share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args};

use super::output::Formats;
use crate::plan::{
    Bytes, CpuList, Limit, Schedule, Setting, Share, SizeOrShare, Speed, WorkloadSpec,
    parse_duration,
};
use crate::record::{Requirement, Settings, Subcommand};

/// `survey`, `run`, `tune` and `layers` all take these options.
#[derive(Args)]
pub struct CommonFlags {
    #[command(flatten)]
    pub region: Region,
    #[command(flatten)]
    pub trials: Trials,
    #[command(flatten)]
    pub safety: SafetyFlags,
    #[command(flatten)]
    pub verdicts: AnalysisFlags,
    #[command(flatten)]
    pub formats: Formats,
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
    /// How many times to measure each case
    #[arg(long, value_name = "N")]
    pub trials: Option<u32>,
    /// How long to run each case before timing starts
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub warmup: Option<Duration>,
    /// Add trials that show how much CPU an application would keep
    #[arg(long)]
    pub headroom: bool,
    /// Add trials that show what the CPU was doing; needs root
    #[arg(long)]
    pub why: bool,
    /// Pin the workers to these CPUs in turn, as in 0,2-5
    #[arg(long, value_name = "CPUS")]
    pub cpus: Option<CpuList>,
    /// Makes the data and the random order repeatable
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Safety")]
pub struct SafetyFlags {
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

/// Options of the analysis, which apply to a saved record just as well.
#[derive(Args)]
#[command(next_help_heading = "Verdicts")]
pub struct AnalysisFlags {
    /// Exit with 4 unless this holds, as in 'flush.p99<10ms'; may repeat
    #[arg(long, value_name = "CONDITION")]
    pub require: Vec<Requirement>,
    /// Estimate the CPU cores needed at these speeds, as in 500MB/s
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

/// Hides the options for tapes from the help of a command that takes none.
pub fn hide_tape_flags(option: Arg) -> Arg {
    match option.get_id().as_str() {
        "compression" | "tape-block" | "append" => option.hide(true),
        _ => option,
    }
}

impl Region {
    pub fn spec(&self) -> WorkloadSpec {
        WorkloadSpec { offset: self.offset, size: self.size, ..WorkloadSpec::default() }
    }

    /// Returns the options, with those of `lists`, that the record is to name as given.
    pub fn given(&self, lists: &[Vec<Setting>]) -> BTreeMap<String, String> {
        let mut given = BTreeMap::new();
        for list in lists {
            let values: Vec<_> = list.iter().map(|setting| setting.spelling.as_str()).collect();
            given.insert(list[0].option.name.to_owned(), values.join(","));
        }
        for (name, value) in [("offset", self.offset), ("size", self.size)] {
            given.extend(value.map(|value| (name.to_owned(), value.to_string())));
        }
        given
    }
}

impl CommonFlags {
    /// `defaults` gives whatever was not typed.
    pub fn schedule(&self, defaults: Schedule) -> Schedule {
        let Self { trials, safety, .. } = self;
        Schedule {
            rounds: trials.trials.unwrap_or(defaults.rounds),
            warmup: trials.warmup.unwrap_or(defaults.warmup),
            headroom: trials.headroom,
            why: trials.why,
            verify: safety.verify,
            seed: trials.seed.unwrap_or(defaults.seed),
            seed_given: trials.seed.is_some(),
            cpus: trials.cpus.clone().map(|list| list.0).unwrap_or_default(),
            max_write: safety.max_write.or(defaults.max_write),
            ..defaults
        }
    }

    /// `usual_time` holds unless a time or `bytes` were typed.
    pub fn limit(&self, bytes: Option<Bytes>, usual_time: Duration) -> Limit {
        match (self.trials.time, bytes) {
            (None, None) => Limit::of_time(usual_time),
            (time, bytes) => Limit { time, bytes },
        }
    }
}

impl AnalysisFlags {
    /// Replaces in `settings` whatever was given.
    pub fn apply_to(&self, settings: &mut Settings) {
        if !self.require.is_empty() {
            settings.require = self.require.iter().map(|one| one.text.clone()).collect();
        }
        if !self.project.is_empty() {
            settings.project = self.project.iter().map(Speed::to_string).collect();
        }
        settings.margin_share = Some(self.margin.map_or(settings.margin(), |Share(share)| share));
        settings.label = self.label.clone().or(settings.label.take());
    }

    pub fn settings(&self, subcommand: Subcommand) -> Settings {
        let mut settings = Settings { subcommand, ..Settings::default() };
        self.apply_to(&mut settings);
        settings
    }
}
