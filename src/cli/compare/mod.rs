//! `iotoll compare`.

mod exports;
mod runs;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use exports::Exports;
use runs::Runs;
use rustix::process::Resource;

use super::Status;
use super::common_flags::AnalysisFlags;
use super::execute::{Execution, catch_signals, typed_words};
use super::gate::GateFlags;
use super::output::{Destinations, Formats};
use super::server_flags::ServerFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::meter::Profiler;
use crate::plan::compare::{OutputChoice, Parameter, Templates, program_name};
use crate::plan::{MetricKind, Plan};
use crate::record::Subcommand;
use crate::report::printable;
use crate::runner::Handling;
use crate::study::{blank_record, commands};
use crate::sys::process;
use crate::target;

/// Compare shell commands by time and CPU cost, including writing their data to disk
#[derive(Args)]
#[command(after_help = "The options are hyperfine's, and the commands see $HYPERFINE_ITERATION.

Examples:
  iotoll compare --cold src --prepare 'rm -rf copy' 'cp -r src copy' 'rsync -a src/ copy'
  iotoll compare -L level 1,9 'gzip -{level} < dump.sql > dump.gz'
  iotoll compare -n main -n branch --fail-on 10% 'main/ingest data' 'branch/ingest data'")]
pub struct Arguments {
    /// Each in quotes; the first is the baseline
    #[arg(value_name = "COMMAND", required = true)]
    commands: Vec<String>,
    /// A name for each command in turn [default: its program]
    #[arg(short = 'n', long, value_name = "NAME")]
    command_name: Vec<String>,
    /// Make this command the baseline; it takes no parameters
    #[arg(long, value_name = "COMMAND")]
    reference: Option<String>,
    /// A name for that command
    #[arg(long, value_name = "NAME", requires = "reference")]
    reference_name: Option<String>,
    /// Run each command with each value in place of {NAME}, as in -L level 1,9
    #[arg(short = 'L', long, num_args = 2, value_names = ["NAME", "VALUES"], allow_hyphen_values = true, help_heading = PARAMETERS)]
    parameter_list: Vec<String>,
    /// The same for each number from MIN to MAX
    #[arg(short = 'P', long, num_args = 3, value_names = ["NAME", "MIN", "MAX"], allow_hyphen_values = true, action = clap::ArgAction::Set, help_heading = PARAMETERS)]
    parameter_scan: Vec<String>,
    /// The step between those numbers [default: 1]
    #[arg(short = 'D', long, value_name = "STEP", requires = "parameter_scan", help_heading = PARAMETERS)]
    parameter_step_size: Option<String>,
    /// Run this before the first run
    #[arg(short, long, value_name = "COMMAND")]
    setup: Vec<String>,
    /// Run this before each run, untimed; once for all commands, or once for each
    #[arg(short, long, value_name = "COMMAND")]
    prepare: Vec<String>,
    /// Run this after each run, untimed
    #[arg(short = 'C', long, value_name = "COMMAND")]
    conclude: Vec<String>,
    /// Run this after the last run
    #[arg(short, long, value_name = "COMMAND")]
    cleanup: Vec<String>,
    /// Evict this file or folder from the page cache before each run; may repeat
    #[arg(long, value_name = "PATH")]
    cold: Vec<String>,
    /// The shell and its options, or none [default: /bin/sh]
    #[arg(short = 'S', long, value_name = "SHELL")]
    shell: Option<String>,
    /// Run the commands without a shell
    #[arg(short = 'N', long, conflicts_with = "shell")]
    no_shell: bool,
    /// Time a command even if it fails, or ends with one of these statuses
    #[arg(short, long, value_name = "LIST", num_args = 0..=1, require_equals = true,
        default_missing_value = ANY_FAILURE, value_parser = parse_statuses)]
    ignore_failure: Option<Statuses>,
    /// The file that each run reads as its standard input [default: null]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Where the commands print to: pipe, null, inherit or a file such as ./out [default: pipe]
    #[arg(long, value_name = "WHERE", value_parser = parse_output)]
    output: Vec<OutputChoice>,
    /// Let the commands print; the same as --output inherit
    #[arg(long, conflicts_with = "output")]
    show_output: bool,
    #[command(flatten)]
    server: ServerFlags,
    /// Do not flush the commands' filesystems around each run, which leaves out the cost of delayed writes
    #[arg(long)]
    no_sync: bool,
    /// Keep the commands' arguments in labels and in the record
    #[arg(long)]
    keep_arguments: bool,
    #[command(flatten)]
    runs: Runs,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    exports: Exports,
}

const PARAMETERS: &str = "Parameters";
const ANY_FAILURE: &str = "all-non-zero";

#[derive(Clone)]
struct Statuses(Vec<u8>);

fn parse_statuses(text: &str) -> std::result::Result<Statuses, String> {
    if text.trim().is_empty() || text.trim().eq_ignore_ascii_case(ANY_FAILURE) {
        return Ok(Statuses((1..=u8::MAX).collect()));
    }
    let each = text.split(',').map(|status| status.trim().parse().ok());
    let expected = format!("expected exit statuses such as 1,2, or {ANY_FAILURE}");
    each.collect::<Option<_>>().map(Statuses).ok_or(expected)
}

fn parse_output(text: &str) -> std::result::Result<OutputChoice, String> {
    match text.trim().to_lowercase().as_str() {
        "pipe" => Ok(OutputChoice::Pipe),
        "null" => Ok(OutputChoice::Null),
        "inherit" => Ok(OutputChoice::Inherit),
        _ if text.contains('/') => Ok(OutputChoice::File(text.into())),
        _ => {
            Err(format!("expected pipe, null or inherit; for a file of that name, write ./{text}"))
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let templates = arguments.templates()?;
    let cases = templates.cases()?;
    let mut destinations = arguments.formats.check(&[])?;
    arguments.exports.add_to(&mut destinations, &cases)?;
    let prints = templates.outputs.contains(&OutputChoice::Inherit);
    arguments.check(prints, &destinations)?;
    let handling = Handling {
        is_watched: false,
        shows_output: cases.iter().all(|case| case.output == OutputChoice::Inherit),
        shell: arguments.shell()?,
        input: arguments.input()?,
        ignored_statuses: arguments.ignore_failure.clone().map(|all| all.0).unwrap_or_default(),
        syncs: !arguments.no_sync,
        may_repeat: !arguments.runs.is_bounded(),
        file_limit: process::raise_limit(Resource::Nofile),
    };
    let mut plan =
        Plan::of_commands(cases, arguments.runs.schedule(arguments.gate.fail_on.is_some())?);
    if !handling.can_hold_shell() {
        plan.notes.push(format!(
            "The figures include the start of {}.",
            program_name(&handling.shell[0])
        ));
    }
    let mut settings =
        arguments.verdicts.settings(Subcommand::Compare).with_schedule(&plan.schedule);
    arguments.gate.apply_to(&mut settings, plan.cases.len())?;
    let server = arguments.server.attach_beside_command()?;
    let execution = Execution {
        plan: &plan,
        record: blank_record(arguments.command_line(&templates), settings),
        ranks: Ranks::default(),
        destinations: &destinations,
        shows_progress: !prints && arguments.exports.shows_progress(),
    };

    catch_signals()?;
    let mut failed_output = None;
    let status = execution.run(|recorder| {
        recorder.meter.server = server;
        commands::run(&plan, handling, recorder, &mut failed_output)
    });
    for line in failed_output.iter().flat_map(|output| output.lines()) {
        let plain = anstream::adapter::strip_str(line).to_string().replace('\t', " ");
        let _ = writeln!(anstream::stderr(), "{}", printable(&plain));
    }
    status
}

impl Arguments {
    fn check(&self, prints: bool, destinations: &Destinations) -> Result<()> {
        destinations.check_sampled(self.runs.why)?;
        for output in &self.output {
            let OutputChoice::File(path) = output else { continue };
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            target::check_stream(&real).and_then(|()| target::check_replaceable(&real, &[]))?;
        }
        if prints && destinations.uses_stdout() {
            Err(Failure::usage("--show-output and - would share standard output", "name a file"))
        } else if self.gate.metrics.contains(&MetricKind::P99) {
            let cure = "choose --metrics from time, cpu, flushes and written";
            Err(Failure::usage("a command has no p99 latency", cure))
        } else if self.runs.why {
            Profiler::check()
        } else {
            Ok(())
        }
    }

    fn has_no_shell(&self) -> bool {
        self.no_shell
            || self.shell.as_deref().is_some_and(|shell| shell.trim().eq_ignore_ascii_case("none"))
    }

    /// Even without a shell for the timed commands, the untimed ones have the usual one.
    fn shell(&self) -> Result<Vec<String>> {
        let is_usual =
            |shell: &&str| self.has_no_shell() || shell.trim().eq_ignore_ascii_case("default");
        let shell = self.shell.as_deref().filter(|shell| !is_usual(shell)).unwrap_or("/bin/sh");
        let words = shlex::split(shell).filter(|words| !words.is_empty());
        words.ok_or_else(|| Failure::usage("--shell names no program", "check its quotes"))
    }

    fn input(&self) -> Result<Option<PathBuf>> {
        let Some(path) = self.input.clone().filter(|path| path.as_os_str() != "null") else {
            return Ok(None);
        };
        rustix::fs::access(&path, rustix::fs::Access::READ_OK).map_err(|error| {
            Failure::unusable(format_args!("read {}", path.display()), std::io::Error::from(error))
        })?;
        Ok(Some(path))
    }

    fn templates(&self) -> Result<Templates> {
        let step = self.parameter_step_size.as_deref().unwrap_or("1");
        let scans = self
            .parameter_scan
            .chunks(3)
            .map(|scan| Parameter::scanned(&scan[0], [&scan[1], &scan[2], step]));
        let lists =
            self.parameter_list.chunks(2).map(|pair| Ok(Parameter::listed(&pair[0], &pair[1])));
        Ok(Templates {
            commands: self.commands.clone(),
            names: self.command_name.clone(),
            reference: self.reference.clone(),
            reference_name: self.reference_name.clone(),
            parameters: scans.chain(lists).collect::<Result<_>>()?,
            outputs: if self.show_output {
                vec![OutputChoice::Inherit]
            } else {
                self.output.clone()
            },
            setup: self.setup.clone(),
            prepare: self.prepare.clone(),
            conclude: self.conclude.clone(),
            cleanup: self.cleanup.clone(),
            cold: self.cold.clone(),
            has_no_shell: self.has_no_shell(),
            keeps_arguments: self.keep_arguments,
        })
    }

    /// Arguments can hold passwords and the names of files, so a record keeps only the programs.
    fn command_line(&self, templates: &Templates) -> Vec<String> {
        let untimed = templates.untimed().into_iter().flat_map(|(_, list)| list);
        let commands = untimed.chain(&self.commands).chain(&self.reference).chain(&self.shell);
        let input = self.input.as_ref().map(|path| path.to_string_lossy().into_owned());
        let mut stand_ins: Vec<_> =
            commands.map(|command| (command, format!("{} …", program_name(command)))).collect();
        stand_ins.retain(|(command, _)| **command != program_name(command));
        stand_ins.extend(self.cold.iter().chain(&input).map(|path| (path, "…".to_owned())));
        let publish = |word: String| {
            let replaced = stand_ins.iter().filter(|_| !self.keep_arguments).find_map(
                |(private, stand_in)| {
                    // The value may be joined to its option, as in `--setup=make` or `-ipmake`.
                    let option = word.strip_suffix(private.as_str())?;
                    let is_short =
                        option.starts_with('-') && !option.starts_with("--") && option.len() > 1;
                    (option.is_empty()
                        || is_short
                        || option.starts_with("--") && option.ends_with('='))
                    .then(|| format!("{option}{stand_in}"))
                },
            );
            replaced.unwrap_or(word)
        };
        self.server.without_ids(typed_words().into_iter().map(publish).collect())
    }
}
