//! `iotoll watch`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use rustix::process::Resource;

use super::Status;
use super::common_flags::AnalysisFlags;
use super::console::warn;
use super::execute::{self, Execution, catch_signals};
use super::live_view::View;
use super::output::Formats;
use super::server_flags::ServerFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::meter::Profiler;
use crate::plan::compare::CommandCase;
use crate::plan::{Plan, Schedule, parse_duration};
use crate::record::{Grouping, Settings, Subcommand};
use crate::runner::Handling;
use crate::study::watch::Intervals;
use crate::study::{blank_record, commands};
use crate::sys::{process, signal, sysfs};
use crate::target;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// At the usual interval, this is over a year.
const MAX_INTERVALS: i64 = 50_000_000;

/// Show who causes the machine's I/O, or the I/O and CPU cost of one program
#[derive(Args)]
#[command(
    mut_arg("pid", |pid| pid.short('p')),
    group = ArgGroup::new("program").args(["command", "pid", "cgroup"]).multiple(true),
    after_help = "With no program, and as root, it lists who caused the disks' reads, writes and flushes.
A command keeps its input, output and exit status; its report goes to standard error.

Examples:
  iotoll watch -- rsync -a /data/ /mnt/backup/
  iotoll watch --trials 5 --json dump.json -- pg_dump -f /mnt/backup/shop.sql shop
  iotoll watch --cgroup system.slice/postgresql.service --time 30s
  sudo iotoll watch --device nvme0n1
  sudo iotoll watch --by file --time 10m --html writers.html"
)]
pub struct Arguments {
    /// The program to run, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    server: ServerFlags,
    /// What to put the whole machine's I/O down to; needs root [default: process]
    #[arg(long, value_name = "OWNER", conflicts_with = "program", ignore_case = true,
        value_parser = PossibleValuesParser::new(Grouping::WORDS).try_map(|word| word.parse::<Grouping>()))]
    by: Option<Grouping>,
    /// Show only these devices, or those under these paths
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    device: Vec<PathBuf>,
    /// Run the command this many times; without one, end after this many intervals
    #[arg(long, visible_alias = "runs", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_INTERVALS))]
    trials: Option<u32>,
    /// Do not flush the command's filesystems around it, which leaves out the cost of delayed writes
    #[arg(long, requires = "command")]
    no_sync: bool,
    /// Show what the CPU was doing, and what a command called and waited for; needs root
    #[arg(long, requires = "program")]
    why: bool,
    /// How often the live view is updated [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "command")]
    interval: Option<Duration>,
    /// End the live view after this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "command")]
    time: Option<Duration>,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if !arguments.command.is_empty() && arguments.trials > Some(Schedule::MAX_RUNS) {
        let cause = format!("a command runs at most {} times", Schedule::MAX_RUNS);
        return Err(Failure::usage(cause, "lower --trials"));
    }
    let destinations = arguments.formats.check(&[])?;
    let destinations = if arguments.command.is_empty() {
        destinations
    } else {
        destinations.reporting_to_stderr()?
    };
    // Arguments can hold passwords, so a record keeps only the program's name.
    let program = arguments.command.first().map(|program| sysfs::name(Path::new(program)));
    let mut command_line = execute::command_line();
    command_line.truncate(command_line.len() - arguments.command.len());
    command_line.extend(program.clone());
    let command_line = arguments.server.without_ids(command_line);
    let (attached, server) = match program {
        Some(_) => (None, arguments.server.attach_beside_command()?),
        None => (arguments.server.attach()?, None),
    };
    let devices = arguments.device.iter().map(|typed| target::counter_names(typed));
    let named = devices.collect::<Result<Vec<_>>>()?;
    let devices = Vec::from_iter(named.iter().flat_map(|names| names.all.clone()));
    let top_devices = named.into_iter().flat_map(|names| names.top).collect();
    let settings = Settings {
        rounds: arguments.trials.unwrap_or(1),
        why: arguments.why,
        devices: top_devices,
        ..arguments.verdicts.settings(Subcommand::Watch)
    };
    destinations.check_sampled(arguments.why)?;
    if arguments.why {
        Profiler::check()?;
    }
    warn_of_uncounted_io();

    // The meter needs descriptors for every CPU, but the command must inherit the limit as it was.
    let file_limit = process::raise_limit(Resource::Nofile);
    let (rounds, why) = (settings.rounds, settings.why);
    let schedule = Schedule { rounds, warmup: Duration::ZERO, why, ..Schedule::default() };
    let command = program.map(|label| CommandCase::of_words(label, arguments.command.clone()));
    let plan = Plan::of_commands(Vec::from_iter(command), schedule);
    let execution = Execution {
        plan: &plan,
        record: blank_record(command_line, settings),
        ranks: Ranks::default(),
        destinations: &destinations,
        shows_progress: false,
    };
    if arguments.command.is_empty() {
        let (length, count) = arguments.intervals()?;
        let AnalysisFlags { require, project, .. } = &arguments.verdicts;
        let is_asked = !destinations.is_empty() || !require.is_empty() || !project.is_empty();
        let intervals = Intervals {
            length,
            count,
            devices,
            grouping: arguments.by,
            are_kept: is_asked || attached.is_some(),
        };
        let mut view = View::default();
        catch_signals()?;
        return execution.run(|recorder| {
            intervals.watch(attached, recorder, |case, record| {
                Ok(destinations.uses_stdout() || view.show(case, record)?)
            })?;
            Ok(view.end(recorder.has_results)?)
        });
    }
    let handling = Handling {
        is_watched: true,
        shows_output: true,
        shell: Vec::new(),
        input: None,
        ignored_statuses: Vec::new(),
        syncs: !arguments.no_sync,
        may_repeat: false,
        file_limit,
    };
    signal::catch_for_relay();
    execution.run(|recorder| {
        recorder.meter.server = server;
        let outcome = commands::run(&plan, handling, recorder, &mut None);
        let trials = recorder.record.cases.iter_mut().flat_map(|case| &mut case.trials);
        trials.for_each(|trial| trial.keep_devices(&devices));
        outcome
    })
}

fn warn_of_uncounted_io() {
    if !Path::new("/proc/diskstats").exists() {
        warn("/proc/diskstats is missing, so no disk's I/O is counted; mount proc on /proc");
    }
    let uncounted = target::uncounted_drives().join(", ");
    if !uncounted.is_empty() {
        warn(&format!(
            "the I/O of {uncounted} is not counted; write 1 to queue/iostats in /sys/block"
        ));
    }
}

impl Arguments {
    /// Returns the length of an interval, and how many there are to be.
    fn intervals(&self) -> Result<(Duration, u32)> {
        let interval = self.interval.unwrap_or(Duration::from_secs(1));
        if interval < SHORTEST_INTERVAL {
            let cause = "--interval is too short to measure anything in";
            return Err(Failure::usage(cause, "use 50ms or more"));
        }
        let interval = self.time.map_or(interval, |time| interval.min(time.max(SHORTEST_INTERVAL)));
        let timed = self.time.map(|time| time.div_duration_f64(interval).round().max(1.0) as u32);
        Ok((interval, timed.into_iter().chain(self.trials).min().unwrap_or(u32::MAX)))
    }
}
