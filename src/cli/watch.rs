//! `iotoll watch`.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use rustix::process::{Resource, Rlimit};

use super::common_flags::AnalysisFlags;
use super::console::{print_error, warn};
use super::live_view::View;
use super::output::{Destinations, Formats};
use super::progress::Bar;
use super::watchdog::{self, Ending};
use super::{Status, requirements, setup};
use crate::failure::{Failure, Result};
use crate::plan::parse_duration;
use crate::record::{self, Case, Record, Settings};
use crate::runner::Program;
use crate::study::{Recorder, watch};
use crate::sys::{process, signal, sysfs};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// The toll of another program's I/O, or a live view of the whole machine
#[derive(Args)]
#[command(
    after_help = "The command keeps its input, output and exit status; the report goes to standard error.

Examples:
  iotoll watch -- rsync -a /data/ /mnt/backup/
  iotoll watch --trials 5 --json dump.json -- pg_dump -f /mnt/backup/shop.sql shop
  iotoll watch"
)]
pub struct Arguments {
    /// The program to run, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Run the command this many times; without one, end after this many intervals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// Do not sync before and after the command, and so leave its writeback unbilled
    #[arg(long, requires = "command")]
    no_sync: bool,
    /// How often the live view is renewed [default: 1s]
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
    let settings =
        Settings { rounds: arguments.trials.unwrap_or(1), ..arguments.verdicts.settings("watch") };

    if !Path::new("/proc/diskstats").exists() {
        warn("/proc/diskstats is missing, so no disk's I/O is counted; mount proc on /proc");
    }
    let uncounted = crate::target::uncounted_drives().join(", ");
    if !uncounted.is_empty() {
        warn(&format!(
            "the I/O of {uncounted} is not counted; write 1 to queue/iostats in /sys/block"
        ));
    }
    // The meter needs descriptors for every CPU, but the command must inherit the limit as it was.
    let limit = process::raise_limit(Resource::Nofile);
    // The terminal belongs to the command, or to the live view.
    let mut progress = Bar::new(false);
    let mut recorder = Recorder::new(command_line, settings, &mut progress);
    match program {
        Some(label) => command(arguments, label, limit, &destinations, &mut recorder),
        None => live(arguments, &destinations, &mut recorder),
    }
}

fn command(
    arguments: &Arguments,
    label: String,
    file_limit: Rlimit,
    destinations: &Destinations,
    recorder: &mut Recorder,
) -> Result<Status> {
    let (name, words) = (&arguments.command[0], &arguments.command[1..]);
    let program = Program { name, arguments: words, syncs: !arguments.no_sync, file_limit };
    signal::catch_for_relay();
    let deliver = |record: &mut Record, failure| setup::deliver(destinations, record, failure);
    let work = |recorder: &mut Recorder| watch::command(program, label, recorder);
    let status = match watchdog::run(recorder, &deliver, false, work)? {
        Ending::Returned(status) => status,
        Ending::Delivered(status) => return Ok(status),
    };
    setup::finish(&mut recorder.record);
    let delivered = destinations.deliver(std::slice::from_ref(&recorder.record));
    if status != 0 {
        delivered.unwrap_or_else(|failure| print_error(&failure));
        return Ok(status);
    }
    delivered.and_then(|()| requirements::check_met(&recorder.record))
}

fn live(
    arguments: &Arguments,
    destinations: &Destinations,
    recorder: &mut Recorder,
) -> Result<Status> {
    let interval = arguments.interval.unwrap_or(Duration::from_secs(1));
    if interval < SHORTEST_INTERVAL {
        let cause = "--interval is too short to measure anything in";
        return Err(Failure::usage(cause, "use 50ms or more"));
    }
    signal::catch_ending().map_err(|error| Failure::io("catch signals", error))?;
    let interval =
        arguments.time.map_or(interval, |time| interval.min(time.max(SHORTEST_INTERVAL)));
    let timed_rounds =
        arguments.time.map(|time| time.div_duration_f64(interval).round().max(1.0) as u32);
    let rounds = timed_rounds.into_iter().chain(arguments.trials).min().unwrap_or(u32::MAX);
    let AnalysisFlags { require, project, .. } = &arguments.verdicts;
    let keeps = !destinations.is_empty() || !require.is_empty() || !project.is_empty();

    let mut case =
        Case { label: "whole machine".to_owned(), status: record::Status::Done, ..Case::default() };
    let mut view = View::default();
    for round in 1..=rounds {
        let trial = watch::machine(round, interval, recorder)?;
        let goes_on = !trial.cut_short
            && (destinations.uses_stdout() || view.show(&trial, &recorder.record)?);
        case.trials.extend(keeps.then_some(trial));
        if !goes_on {
            break;
        }
    }
    recorder.record.complete = signal::interrupted().is_none();
    recorder.record.cases = vec![case];
    setup::finish(&mut recorder.record);
    if keeps {
        destinations.deliver(std::slice::from_ref(&recorder.record))?;
    }
    match signal::interrupted() {
        Some(signal) => Ok(128 + signal as Status),
        None => requirements::check_met(&recorder.record),
    }
}
