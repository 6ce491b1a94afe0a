//! `iotoll run`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::Status;
use super::options::{Questions, Region, Safety, Trials, Workloads};
use super::output::Formats;
use super::setup::Setup;
use crate::cluster::Ranks;
use crate::failure::Result;
use crate::plan::{BlockMix, Bytes, Schedule, Setting, Share, Think, WorkloadSpec, parse_duration};

/// Measure any workload; several targets or list values make a comparison
#[derive(Args)]
#[command(
    after_help = "Unless told otherwise, it runs 10 rounds of 1 s after 1 s of warm-up, in direct mode.
Sizes are powers of 1024; rates follow their unit.

Examples:
  iotoll run /mnt/data --mode direct,buffered --bs 4k,1m
  iotoll run /dev/nvme0n1 --pattern random --depth 1,8,32
  iotoll run /mnt/db --op write --bs 8k --flush 1 --require 'flush.p99<10ms'"
)]
pub struct Arguments {
    /// Directories (each gets a scratch file), files, disks, generic nodes or tapes
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// Run all targets at once as one case, instead of comparing them
    #[arg(long)]
    together: bool,
    #[command(flatten)]
    workloads: Workloads,
    /// Mixed block sizes, as in 4k:70/64k:30 or 4k-64k
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "bs")]
    bs_mix: Vec<BlockMix>,
    /// Scratch files that share the region and take turns [default: 1]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    files: Vec<u32>,
    /// A pause after each request, or after every 8 as in 1ms/8
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    think: Vec<Think>,
    #[command(flatten)]
    region: Region,
    #[command(flatten)]
    trials: Trials,
    /// End a trial after this many bytes
    #[arg(long, value_name = "SIZE", help_heading = "Trials")]
    bytes: Option<Bytes>,
    /// Warm up until the rate settles
    #[arg(long, help_heading = "Trials")]
    steady: bool,
    /// Add rounds until the intervals are this tight, as in 2%
    #[arg(long, value_name = "PERCENT", help_heading = "Trials")]
    precision: Option<Share>,
    /// The time after which --steady and --precision give up [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Trials")]
    budget: Option<Duration>,
    #[command(flatten)]
    safety: Safety,
    #[command(flatten)]
    questions: Questions,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments, ranks: &Ranks) -> Result<Status> {
    let Arguments { region, trials, safety, .. } = arguments;
    let setup = Setup::among(ranks, &arguments.targets, safety, &arguments.formats)?;
    let facts = setup.facts();

    let limit = ranks.rank_info().limit(trials.limit(arguments.bytes));
    let base = WorkloadSpec {
        targets: (0..facts.len()).collect(),
        offset: region.offset,
        size: region.size,
        limit,
        ..WorkloadSpec::default()
    };
    let compared = if arguments.together { Vec::new() } else { setup.each_target() };
    let mut matrix = arguments.workloads.matrix(base, compared);
    matrix.lists.extend([
        arguments.bs_mix.iter().cloned().map(Setting::BlockMix).collect(),
        arguments.files.iter().copied().map(Setting::Files).collect(),
        arguments.think.iter().copied().map(Setting::Think).collect(),
    ]);

    let usual = trials.schedule(safety, Schedule::default().suiting(&facts));
    let budget = arguments.budget.unwrap_or(usual.budget);
    let schedule =
        Schedule { steady: arguments.steady, precision: arguments.precision, budget, ..usual };
    let plan = matrix.plan(facts, &setup.machine, ranks.schedule(schedule)?);
    let plan = plan.map_err(|failure| ranks.rank_info().explain(failure))?;

    setup.run_rounds(&plan, ("run", &arguments.questions))
}
