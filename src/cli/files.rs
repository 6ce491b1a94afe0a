//! `iotoll files`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rustix::fs::{Access, access};

use super::Status;
use super::common_flags::{AnalysisFlags, SafetyFlags, parse_timeout};
use super::console::warn;
use super::output::Formats;
use super::setup::Setup;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::files::FileLists;
use crate::plan::{Bytes, FileFlush, FileSizes, Phase, Schedule, Sharing, parse_count};
use crate::record::Subcommand;
use crate::runner::files::DROP_CACHES;
use crate::study;

/// A count that iotoll chooses starts from this.
const FIRST_GUESS: u64 = 32;

/// Create, stat, read, list, rename and delete many small files
#[derive(Args)]
#[command(
    after_help = "It works in a tree of its own in each directory, and removes that afterwards.

Examples:
  iotoll files /mnt/ext4 /mnt/xfs /mnt/btrfs
  iotoll files /mnt/data --op create --file-size 0,4k --threads 1,8 --flush each"
)]
pub struct Arguments {
    /// Several make a comparison
    #[arg(value_name = "DIRECTORY", required = true)]
    directories: Vec<PathBuf>,
    /// A name for each directory in turn [default: the end of its path]
    #[arg(short = 'n', long = "name", value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    lists: Lists,
    /// Drop the whole machine's caches before each phase; needs root, and slows other programs
    #[arg(long, help_heading = "Trials")]
    drop_caches: bool,
    /// How many times to measure each case
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Trials")]
    trials: u32,
    /// Add trials that show what the CPU was doing; needs root
    #[arg(long, help_heading = "Trials")]
    why: bool,
    /// Makes the order of the cases repeatable
    #[arg(long, value_name = "N", help_heading = "Trials")]
    seed: Option<u64>,
    /// A cap on all the data written to the files
    #[arg(long, value_name = "SIZE", help_heading = "Safety")]
    max_write: Option<Bytes>,
    /// Check the contents that are read, and the names that are listed
    #[arg(long, help_heading = "Safety")]
    verify: bool,
    /// Give up when no file gets done for this long [default: 4h]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout, help_heading = "Safety")]
    io_timeout: Option<Duration>,
    /// Print the plan, and write nothing
    #[arg(long, help_heading = "Safety")]
    dry_run: bool,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
}

#[derive(Args)]
#[command(next_help_heading = "Files (a list such as 0,4k compares the values)")]
struct Lists {
    /// The phases to time, in this order
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "create,stat,read,list,rename,delete"
    )]
    op: Vec<Phase>,
    /// The files in a tree, as in 100k [default: what takes about 30s a directory]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_count)]
    count: Vec<u64>,
    /// 0, a size, sizes with their shares as in 1k:90/1m:10, or a range as in 4k-64k
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "4k")]
    file_size: Vec<FileSizes>,
    /// The files in each directory of the tree
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_count, default_value = "1000")]
    per_dir: Vec<u64>,
    /// The threads that share the files
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1")]
    threads: Vec<u32>,
    /// Whether each thread has private directories, or all work in shared ones
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "private")]
    dirs: Vec<Sharing>,
    /// never, at the end of a phase, or after each file, with its directory
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "end")]
    flush: Vec<FileFlush>,
}

pub fn run(arguments: &Arguments, ranks: &Ranks) -> Result<Status> {
    let &Arguments { max_write, verify, io_timeout, dry_run, ref lists, .. } = arguments;
    if verify && !lists.op.iter().any(|phase| [Phase::Read, Phase::List].contains(phase)) {
        return Err(Failure::usage("--verify has no phase to check", "add read or list to --op"));
    } else if arguments.drop_caches && !dry_run && access(DROP_CACHES, Access::WRITE_OK).is_err() {
        return Err(Failure::usage(
            "--drop-caches is not allowed here",
            "run as root, outside a container",
        ));
    }
    let safety =
        SafetyFlags { destroy: Vec::new(), append: false, max_write, verify, io_timeout, dry_run };
    let targets = Setup::identify(&arguments.directories, &safety)?;
    let setup = Setup::new(
        Subcommand::Files,
        targets,
        &safety,
        &arguments.verdicts,
        &arguments.formats,
        ranks,
    )?;
    let usual = Schedule::default();
    let seed = arguments.seed.unwrap_or(usual.seed);
    let schedule = Schedule {
        rounds: arguments.trials,
        warmup: Duration::ZERO,
        why: arguments.why,
        verify,
        max_write,
        seed,
        ..usual
    };

    let chooses_count = lists.count.is_empty();
    let most_threads = lists.threads.iter().copied().max().unwrap_or(1);
    let first_guess = FIRST_GUESS.max(most_threads.into()) * u64::from(ranks.rank_info().ranks);
    let lists = FileLists {
        names: arguments.names.clone(),
        phases: lists.op.clone(),
        counts: if chooses_count { vec![first_guess] } else { lists.count.clone() },
        sizes: lists.file_size.clone(),
        per_dir: lists.per_dir.clone(),
        threads: lists.threads.clone(),
        sharing: lists.dirs.clone(),
        flushes: lists.flush.clone(),
        drops_caches: arguments.drop_caches,
    };
    let mut plan = lists.plan(setup.facts(), &setup.machine, ranks.schedule(schedule)?)?;
    if chooses_count && dry_run {
        plan.notes.push(
            "The count above is a first guess, which grows to take about 30 s a directory."
                .to_owned(),
        );
    }
    setup.execute(&plan, |storage, recorder| {
        let readers = crate::plan::survey::cap_readers(&plan, &setup.machine).map(|readers| {
            setup.consent.guard(&readers, &setup.targets).map(|guarded| (readers, guarded))
        });
        study::files::run(
            &plan,
            chooses_count,
            storage,
            readers.transpose()?,
            recorder,
            |failure| warn(&failure.to_string()),
        )
    })
}
