//! `iotoll fio`.

mod output;
mod words;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Command};

use super::Status;
use super::common_flags::{AnalysisFlags, SafetyFlags, parse_timeout};
use super::console::{print_raw, warn};
use super::execute::deliver;
use super::output::Formats;
use super::setup::Setup;
use output::OutputFlags;

use crate::cluster::Ranks;
use crate::failure::{Failure, Kind, Result};
use crate::fio::output::OutputFormat;
use crate::fio::{self, Input, Translation, Variables, command_line};
use crate::plan::format::first_few;
use crate::plan::{Bytes, Plan, Schedule};
use crate::record::Subcommand;
use crate::study;
use crate::target::TargetResolver;

/// Run fio job files and fio command lines, with the toll, the findings and the guards
#[derive(Args)]
#[command(
    args_override_self = true,
    override_usage = "iotoll fio [OPTIONS] [--JOB-OPTION=VALUE]... [JOB-FILE]...",
    after_help = "Values mean what they mean to fio: k and GB are powers of 1024, KiB and GiB of 1000.
A job that writes to a device, or to a file that no job made, needs --destroy.
IOTOLL_DESTROY=PATH:PATH gives the same consent; there a directory stands for the files under it.

Examples:
  iotoll fio --name=etcd --rw=write --bs=2300 --size=22m --fdatasync=1
  iotoll fio --name=r --rw=randread --size=64m --direct=1 --output-format=json
  iotoll fio --name=r --filename=/dev/nvme0n1 --ioengine=libaio --iodepth=32 --explain"
)]
pub struct Arguments {
    /// Job files (- is standard input), and fio's job options; each --name starts a job
    #[arg(value_name = "JOB")]
    words: Vec<String>,
    /// Run only this section; may repeat
    #[arg(long, value_name = "NAME")]
    section: Vec<String>,
    /// Print the equivalent `iotoll run` lines, and run nothing
    #[arg(long)]
    explain: bool,
    /// List fio's options, and what becomes of each
    #[arg(long)]
    options: bool,
    /// Only check the options and their values
    #[arg(long)]
    parse_only: bool,
    /// Stop at any warning about a job
    #[arg(long)]
    warnings_fatal: bool,
    /// Print the version, in fio's form
    #[arg(long, short = 'v')]
    version: bool,
    /// Run all the jobs so many times, which gives intervals
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Trials")]
    trials: u32,
    /// Add trials that show how much CPU an application would keep
    #[arg(long, help_heading = "Trials")]
    headroom: bool,
    /// Add trials that show what the CPU was doing; needs root
    #[arg(long, help_heading = "Trials")]
    why: bool,
    /// Makes the data repeatable, and stands in for randseed
    #[arg(long, value_name = "N", help_heading = "Trials")]
    seed: Option<u64>,
    /// Consent to overwrite this target; once for each
    #[arg(long, value_name = "PATH", help_heading = "Safety")]
    destroy: Vec<PathBuf>,
    /// Refuse any job that would write
    #[arg(long, help_heading = "Safety")]
    readonly: bool,
    /// A cap on all the bytes written
    #[arg(long, value_name = "SIZE", help_heading = "Safety")]
    max_write: Option<Bytes>,
    /// Give up on a request after this long [default: 10m; 4h for a flush]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout, help_heading = "Safety")]
    io_timeout: Option<Duration>,
    /// Print the plan, and write nothing; the devices need not be there
    #[arg(long, help_heading = "Safety")]
    dry_run: bool,
    #[command(flatten)]
    fio_output: OutputFlags,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
}

pub fn reorder_arguments(words: Vec<OsString>) -> Vec<OsString> {
    let mut command = Arguments::augment_args(Command::new("fio"));
    command.build();
    words::reorder(words, &command)
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if arguments.version {
        return print_raw(&format!("{}\n", fio::VERSION)).map(|_| 0);
    } else if arguments.options {
        return print_raw(&fio::options::listing()).map(|_| 0);
    }
    let input = command_line::read(&arguments.words, &arguments.section, Variables::of_machine())?;
    run_jobs(arguments, &input)
}

fn run_jobs(arguments: &Arguments, input: &Input) -> Result<Status> {
    // Each step's warnings may explain why the next one fails.
    let mut printed = 0;
    let mut print_warnings = |warnings: &[String]| {
        warnings[std::mem::replace(&mut printed, warnings.len())..]
            .iter()
            .for_each(|one| warn(one));
        let fatal = Failure::usage("there are warnings, and they are fatal", "mend the job");
        if arguments.warnings_fatal && !warnings.is_empty() { Err(fatal) } else { Ok(()) }
    };
    print_warnings(&input.messages.warnings)?;
    let (mut jobs, messages) = input.jobs()?;
    let has_fio_format = !arguments.fio_output.output().is_only(OutputFormat::Report);
    jobs.iter_mut().for_each(|job| job.has_fio_output = has_fio_format);
    print_warnings(&messages.warnings)?;
    if arguments.parse_only {
        return Ok(0);
    }
    let dry_run = arguments.dry_run || arguments.explain;
    let translation =
        Translation::of(jobs, messages, TargetResolver::new(dry_run), arguments.seed)?;
    print_warnings(&translation.messages.warnings)?;
    if arguments.readonly {
        translation.check_read_only()?;
    }
    let &Arguments { max_write, io_timeout, ref verdicts, ref formats, .. } = arguments;
    let destroy = arguments.destroy.clone();
    let safety =
        SafetyFlags { destroy, max_write, dry_run, append: false, verify: false, io_timeout };
    let targets = translation.targets.clone();
    let mut setup =
        Setup::new(Subcommand::Fio, targets, &safety, verdicts, formats, &Ranks::default())?;
    setup.settings.given = translation.given_region();
    setup.consent.extend_to_made_files(&setup.targets);

    let defaults = Schedule::default();
    let schedule = Schedule {
        rounds: arguments.trials,
        warmup: Duration::ZERO,
        headroom: arguments.headroom,
        why: arguments.why,
        seed: arguments.seed.unwrap_or(defaults.seed),
        seed_given: arguments.seed.is_some(),
        max_write,
        ..defaults
    };
    let mut plan = translation.plan(&setup.machine, schedule)?;
    if arguments.explain {
        let record = setup.planned_record(&plan)?;
        return print_raw(&fio::to_run_command::render(&plan, &record)).map(|_| 0);
    }

    let consents = consent_from_environment(&mut setup, &plan)?;
    plan.notes.extend(consents.iter().cloned());
    let live = arguments.fio_output.route(translation, &mut setup, &input.files_read, consents)?;
    let mut has_record = false;
    let outcome = setup.execute(&plan, |storage, recorder| {
        let outcome = study::fio::run(&plan, storage, recorder, live.open()?, |failure| {
            warn(&failure.to_string())
        });
        live.close();
        has_record = recorder.has_results;
        outcome
    });
    match outcome {
        Err(failure) if failure.is_lack_of_space() && !has_record && !dry_run => {
            // Scripts look for a full disk in the output, even where no job could begin.
            let (mut record, failure) =
                (setup.planned_record(&plan)?, Failure { kind: Kind::Io, ..failure });
            record.cases.iter_mut().for_each(|case| case.fail(&failure));
            deliver(&setup.destinations, &mut record, Some(failure), None)
        }
        other => other,
    }
}

/// Takes consent from the environment, for a script that cannot be given `--destroy`. Returns the
/// notes for the report.
fn consent_from_environment(setup: &mut Setup, plan: &Plan) -> Result<Vec<String>> {
    const VARIABLE: &str = "IOTOLL_DESTROY";
    let list =
        std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().replace(r"\:", "\0");
    let names = list.split(':').map(|name| name.replace('\0', ":"));
    let path = |name: String| {
        PathBuf::from(if std::fs::exists(&name).unwrap_or(false) { &name } else { name.trim() })
    };
    let paths: Vec<_> = names.map(path).collect();
    let written: HashSet<_> = plan
        .io_workloads()
        .filter(|workload| workload.op.destroys())
        .map(|workload| workload.target)
        .collect();
    let is_lost = |target: &usize| {
        written.contains(target) || plan.data_file(*target).is_some_and(|file| file.is_changed())
    };
    let added = setup.consent.extend_to_paths(&paths, &setup.targets);
    let added = added.map_err(|failure| failure.within(VARIABLE))?.into_iter().filter(is_lost);
    let names: Vec<_> = added.map(|target| plan.targets[target].name.as_str()).collect();
    Ok(Vec::from_iter(
        (!names.is_empty())
            .then(|| format!("{VARIABLE} gave consent to destroy {}.", first_few(&names))),
    ))
}
