//! `iotoll watch`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, Args};
use rustix::process::{Resource, Rlimit};

use super::common_flags::AnalysisFlags;
use super::console::{print_error, warn};
use super::live_view::View;
use super::output::{Destinations, Formats};
use super::progress::Bar;
use super::server_flags::ServerFlags;
use super::watchdog::{self, Ending};
use super::{Status, requirements, setup};
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Attached, CallTracer, Profiler};
use crate::plan::compare::CommandCase;
use crate::plan::{Schedule, parse_duration};
use crate::record::{self, Case, LoadKind, Record, Settings, Subcommand};
use crate::runner::{AttachedLoad, Handling, OutputChoice};
use crate::study::{Recorder, commands, watch};
use crate::sys::{process, signal, sysfs};
use crate::target;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// Show the I/O and CPU cost of a command, a running program or the whole machine
#[derive(Args)]
#[command(
    mut_arg("pid", |pid| pid.short('p')),
    group = ArgGroup::new("program").args(["command", "pid", "cgroup"]).multiple(true),
    after_help = "A command keeps its input, output and exit status; its report goes to standard error.

Examples:
  iotoll watch -- rsync -a /data/ /mnt/backup/
  iotoll watch --trials 5 --json dump.json -- pg_dump -f /mnt/backup/shop.sql shop
  iotoll watch --cgroup system.slice/postgresql.service --time 30s
  iotoll watch --device nvme0n1"
)]
pub struct Arguments {
    /// The program to run, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    server: ServerFlags,
    /// Show only these devices, or those under these paths
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    device: Vec<PathBuf>,
    /// Run the command this many times; without one, end after this many intervals
    #[arg(long, visible_alias = "runs", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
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
    let destinations = arguments.formats.check(&[])?;
    let destinations = if arguments.command.is_empty() {
        destinations
    } else {
        destinations.reporting_to_stderr()?
    };
    // Arguments can hold passwords, so a record keeps only the program's name.
    let program = arguments.command.first().map(|program| sysfs::name(Path::new(program)));
    let mut command_line = setup::command_line();
    command_line.truncate(command_line.len() - arguments.command.len());
    command_line.extend(program.clone());
    let command_line = arguments.server.without_ids(command_line);
    let (attached, server) = match program {
        Some(_) => (None, arguments.server.attach_beside_command()?),
        None => (arguments.server.attach()?, None),
    };
    let devices = arguments.device.iter().map(|typed| target::counter_names(typed));
    let devices = devices.collect::<Result<Vec<_>>>()?.concat();
    let settings = Settings {
        rounds: arguments.trials.unwrap_or(1),
        why: arguments.why,
        ..arguments.verdicts.settings(Subcommand::Watch)
    };
    destinations.check_sampled(arguments.why)?;
    if arguments.why {
        Profiler::check()
            .and_then(|()| if attached.is_some() { Ok(()) } else { CallTracer::check() })?;
    }
    warn_of_uncounted_io();

    // The meter needs descriptors for every CPU, but the command must inherit the limit as it was.
    let limit = process::raise_limit(Resource::Nofile);
    // The terminal belongs to the command, or to the live view.
    let mut progress = Bar::new(false);
    let mut recorder = Recorder::new(command_line, settings, &mut progress);
    recorder.meter.server = server;
    let watch = Watch { arguments, destinations, devices };
    match program {
        Some(label) => watch.command(label, limit, &mut recorder),
        None => watch.live(attached, &mut recorder),
    }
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
    /// The length of an interval, and how many there are to be.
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

struct Watch<'a> {
    arguments: &'a Arguments,
    destinations: Destinations,
    /// Those to show, if not all.
    devices: Vec<String>,
}

impl Watch<'_> {
    fn command(
        &self,
        label: String,
        file_limit: Rlimit,
        recorder: &mut Recorder,
    ) -> Result<Status> {
        let Self { arguments, destinations, devices } = self;
        let cases = [CommandCase::of_words(label, arguments.command.clone())];
        let rounds = arguments.trials.unwrap_or(1);
        let schedule =
            Schedule { rounds, warmup: Duration::ZERO, why: arguments.why, ..Schedule::default() };
        let handling = Handling {
            is_watched: true,
            output: OutputChoice::Inherit,
            ignores_failure: false,
            syncs: !arguments.no_sync,
            may_repeat: false,
            file_limit,
        };
        signal::catch_for_relay();
        let deliver = |record: &mut Record, failure| setup::deliver(destinations, record, failure);
        let work = |recorder: &mut Recorder| commands::run(&cases, schedule, handling, recorder);
        let outcome = match watchdog::run(recorder, &deliver, false, work)? {
            Ending::Returned(outcome) => outcome,
            Ending::Delivered(status) => return Ok(status),
        };
        let status = match (outcome.status, outcome.failure) {
            (None, Some(failure)) => return Err(failure),
            (None, None) => {
                signal::interrupted().map_or(Kind::Io as Status, |signal| 128 + signal as Status)
            }
            // A command that succeeded keeps its status, though it could not be measured.
            (Some(0), Some(failure)) => {
                print_error(&failure);
                0
            }
            (Some(status), _) => status,
        };
        let record = &mut recorder.record;
        record.cases[0].trials.iter_mut().for_each(|trial| trial.keep_devices(devices));
        setup::finish(record);
        let delivered = destinations.deliver(std::slice::from_ref(record));
        if status != 0 {
            delivered.unwrap_or_else(|failure| print_error(&failure));
            return Ok(status);
        }
        delivered.and_then(|()| requirements::check_met(record))
    }

    fn live(
        &self,
        attached: Option<(Attached, String)>,
        recorder: &mut Recorder,
    ) -> Result<Status> {
        let Self { arguments, destinations, devices } = self;
        let (interval, rounds) = arguments.intervals()?;
        signal::catch_ending().map_err(|error| Failure::io("catch signals", error))?;
        let AnalysisFlags { require, project, .. } = &arguments.verdicts;
        let keeps = attached.is_some()
            || !destinations.is_empty()
            || !require.is_empty()
            || !project.is_empty();
        let (program, label) = attached.unzip();
        let label = label.unwrap_or_else(|| "whole machine".to_owned());
        let mut load = program.map(|program| AttachedLoad::new(program, interval));

        let kind = if load.is_some() { LoadKind::Attached } else { LoadKind::Machine };
        recorder.record.cases = vec![Case {
            label: label.clone(),
            load: kind,
            status: record::Status::Done,
            ..Case::default()
        }];
        let mut view = View::of(recorder.record.clone());
        for round in 1..=rounds {
            let trial = match &mut load {
                Some(load) => watch::attached(round, load, devices, recorder)?,
                None => watch::machine(round, interval, devices, recorder)?,
            };
            let goes_on = !trial.cut_short && (destinations.uses_stdout() || view.show(&trial)?);
            recorder.record.cases[0].trials.extend(keeps.then_some(trial));
            let has_ended = load.as_ref().is_some_and(|load| load.program.has_ended());
            recorder.record.notes.extend(has_ended.then(|| format!("{label} ended.")));
            if !goes_on || has_ended {
                break;
            }
        }
        if let Some(mut load) = load {
            let footprint = recorder.supervise(&label, None, |_, _| {
                load.files.end_run();
                load.files.footprint()
            });
            recorder.add_footprint(&label, 0, footprint)?;
        }
        recorder.record.complete = signal::interrupted().is_none();
        setup::finish(&mut recorder.record);
        if keeps {
            destinations.deliver(std::slice::from_ref(&recorder.record))?;
        }
        match signal::interrupted() {
            Some(signal) => Ok(128 + signal as Status),
            None => requirements::check_met(&recorder.record),
        }
    }
}
