//! `iotoll compare`.

use std::io::Write;
use std::time::Duration;

use clap::Args;
use rustix::process::Resource;

use super::Status;
use super::common_flags::AnalysisFlags;
use super::execute::{Execution, catch_signals, typed_words};
use super::gate::{self, GateFlags};
use super::output::{Destinations, Formats};
use super::server_flags::ServerFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::meter::Profiler;
use crate::plan::compare::{Templates, program_name};
use crate::plan::{MetricKind, Plan, Schedule, Share, parse_duration};
use crate::record::Subcommand;
use crate::report::printable;
use crate::runner::{Handling, OutputChoice};
use crate::study::{blank_record, commands};
use crate::sys::process;
use crate::target;

const MAX_RUNS: i64 = 10_000;

/// Compare shell commands by time and CPU cost, including writing their data to disk
#[derive(Args)]
#[command(after_help = "Examples:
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
    /// Run each command with each value in place of {NAME}, as in -L level 1,9
    #[arg(short = 'L', long, num_args = 2, value_names = ["NAME", "VALUES"], allow_hyphen_values = true)]
    parameter_list: Vec<String>,
    /// Run this before the first run
    #[arg(short, long, value_name = "COMMAND")]
    setup: Vec<String>,
    /// Run this before each run, untimed; once for all commands, or once for each
    #[arg(short, long, value_name = "COMMAND")]
    prepare: Vec<String>,
    /// Run this after the last run
    #[arg(short, long, value_name = "COMMAND")]
    cleanup: Vec<String>,
    /// Evict this file or folder from the page cache before each run; may repeat
    #[arg(long, value_name = "PATH")]
    cold: Vec<String>,
    /// Run the commands without a shell
    #[arg(short = 'N', long)]
    no_shell: bool,
    /// Time a command even if it fails
    #[arg(short, long)]
    ignore_failure: bool,
    /// Where the commands print to: pipe, null, inherit or a file such as ./out
    #[arg(long, value_name = "WHERE", default_value = "pipe", value_parser = parse_output)]
    output: OutputChoice,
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
}

#[derive(Args)]
#[command(next_help_heading = "Runs")]
struct Runs {
    /// How many times to run each command [default: 10]
    #[arg(short, long, visible_alias = "trials", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_RUNS))]
    runs: Option<u32>,
    /// Untimed runs of each command first: a number of them, or a time such as 2s [default: 1 for a gate]
    #[arg(short, long, value_name = "N|TIME", value_parser = parse_warmup)]
    warmup: Option<(u32, Duration)>,
    /// Add rounds until the figures are this precise, as in 2%
    #[arg(long, value_name = "PERCENT")]
    precision: Option<Share>,
    /// The time after which --fail-on and --precision give up [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Add a run that shows what the CPU was doing, and what each command called; needs root
    #[arg(long)]
    why: bool,
    /// Makes the order repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn parse_warmup(text: &str) -> std::result::Result<(u32, Duration), String> {
    match text.trim().parse::<f64>() {
        Ok(runs) if runs.fract() == 0.0 && (0.0..=MAX_RUNS as f64).contains(&runs) => {
            Ok((runs as u32, Duration::ZERO))
        }
        Ok(_) => Err(format!("expected up to {MAX_RUNS} whole runs, or a time with its unit")),
        Err(_) => Ok((0, parse_duration(text)?)),
    }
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
    let plan = Plan::of_commands(arguments.templates().cases()?, arguments.schedule());
    let destinations = arguments.formats.check(&[])?;
    let output =
        if arguments.show_output { OutputChoice::Inherit } else { arguments.output.clone() };
    arguments.check(&output, &destinations)?;
    let mut settings = arguments.verdicts.settings(Subcommand::Compare);
    arguments.gate.apply_to(&mut settings, plan.cases.len())?;
    let server = arguments.server.attach_beside_command()?;
    let execution = Execution {
        plan: &plan,
        record: blank_record(arguments.command_line(), settings),
        ranks: Ranks::default(),
        destinations: &destinations,
        shows_progress: output != OutputChoice::Inherit,
    };
    let handling = Handling {
        is_watched: false,
        output,
        ignores_failure: arguments.ignore_failure,
        syncs: !arguments.no_sync,
        may_repeat: arguments.runs.runs.is_none(),
        file_limit: process::raise_limit(Resource::Nofile),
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
    fn check(&self, output: &OutputChoice, destinations: &Destinations) -> Result<()> {
        destinations.check_sampled(self.runs.why)?;
        if let OutputChoice::File(path) = output {
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            target::check_stream(&real).and_then(|()| target::check_replaceable(&real, &[]))?;
        }
        if *output == OutputChoice::Inherit && destinations.uses_stdout() {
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

    fn templates(&self) -> Templates {
        Templates {
            commands: self.commands.clone(),
            names: self.command_name.clone(),
            parameters: self
                .parameter_list
                .chunks(2)
                .map(|pair| (pair[0].clone(), pair[1].clone()))
                .collect(),
            setup: self.setup.clone(),
            prepare: self.prepare.clone(),
            cleanup: self.cleanup.clone(),
            cold: self.cold.clone(),
            has_no_shell: self.no_shell,
            keeps_arguments: self.keep_arguments,
        }
    }

    fn schedule(&self) -> Schedule {
        let (runs, usual) = (&self.runs, Schedule::default());
        // A gate judges the mean, which one cold run would move.
        let usual_warmup = (self.gate.fail_on.is_some().into(), Duration::ZERO);
        let (warmup_runs, warmup) = runs.warmup.unwrap_or(usual_warmup);
        Schedule {
            rounds: runs.runs.unwrap_or(if self.gate.fail_on.is_some() {
                gate::PLANNED_ROUNDS
            } else {
                usual.rounds
            }),
            warmup,
            warmup_runs,
            precision: runs.precision,
            budget: runs.budget.unwrap_or(usual.budget),
            why: runs.why,
            seed: runs.seed.unwrap_or(usual.seed),
            ..usual
        }
    }

    /// Arguments can hold passwords and the names of files, so a record keeps only the programs.
    fn command_line(&self) -> Vec<String> {
        let commands =
            [&self.commands, &self.setup, &self.prepare, &self.cleanup].into_iter().flatten();
        let mut stand_ins: Vec<_> =
            commands.map(|command| (command, format!("{} …", program_name(command)))).collect();
        stand_ins.retain(|(command, _)| **command != program_name(command));
        stand_ins.extend(self.cold.iter().map(|path| (path, "…".to_owned())));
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
