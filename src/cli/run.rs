//! `iotoll run`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::Status;
use super::common_flags::CommonFlags;
use super::gate::{self, GateFlags};
use super::run_job::JobFlags;
use super::setup::Setup;
use super::workload_flags::WorkloadFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Plan, Schedule, Share, WorkloadSpec, parse_duration};
use crate::record::Subcommand;

/// Measure throughput, IOPS and latency of any workload, or compare targets and settings
#[derive(Args)]
#[command(
    mut_arg("bs-mix", |mix| mix.conflicts_with("bs")),
    after_help = "Unless told otherwise, it runs 10 rounds of 1 s after 1 s of warm-up, in direct mode.
A case is one combination of target and settings; a round runs one timed trial of each case.
Sizes are powers of 1024. In rates, MB/s is decimal and MiB/s binary.

Examples:
  iotoll run /mnt/data --mode direct,buffered --bs 4k,1m
  iotoll run /dev/nvme0n1 --pattern random --depth 1,8,32
  iotoll run /mnt/db --op write --bs 8k --flush 1 --require 'flush.p99<10ms'
  iotoll run /mnt/ext4 /mnt/xfs --like database
  iotoll run /mnt/old /mnt/new --pattern random --fail-on 10%"
)]
pub struct Arguments {
    /// Directories (each gets a scratch file), files, disks, generic nodes or tapes
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// A name for each target in turn [default: the end of its path]
    #[arg(short = 'n', long = "name", value_name = "NAME", conflicts_with = "together")]
    names: Vec<String>,
    /// Run all targets at once as one case, instead of comparing them
    #[arg(long)]
    together: bool,
    #[command(flatten)]
    workloads: WorkloadFlags<true>,
    #[command(flatten)]
    jobs: JobFlags,
    #[command(flatten)]
    common: CommonFlags,
    /// End a trial after this many bytes
    #[arg(long, value_name = "SIZE", help_heading = "Trials")]
    bytes: Option<Bytes>,
    /// Warm up until the rate settles
    #[arg(long, help_heading = "Trials")]
    steady: bool,
    /// Add rounds until the figures are this precise, as in 2%
    #[arg(long, value_name = "PERCENT", help_heading = "Trials")]
    precision: Option<Share>,
    /// When --fail-on, --steady and --precision give up [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Trials")]
    budget: Option<Duration>,
    #[command(flatten)]
    gate: GateFlags,
}

/// Many short rounds decide sooner than a few long ones, and a burst hits both cases of more of them.
const GATE_TRIAL_TIME: Duration = Duration::from_millis(125);

pub fn run(arguments: &Arguments, ranks: &Ranks) -> Result<Status> {
    let Arguments { targets, workloads, common, .. } = arguments;
    let mut setup = Setup::from_flags(Subcommand::Run, targets, &workloads.lists, common, ranks)?;
    let facts = setup.facts();

    let (usual, trial_time) = match arguments.gate.fail_on {
        Some(_) => {
            (Schedule { rounds: gate::PLANNED_ROUNDS, ..Schedule::default() }, GATE_TRIAL_TIME)
        }
        None => (Schedule::default(), WorkloadSpec::TRIAL_TIME),
    };
    let limit = ranks.rank_info().limit(common.limit(arguments.bytes, trial_time));
    let base = WorkloadSpec { targets: (0..facts.len()).collect(), limit, ..common.region.spec() };
    let target_settings =
        if arguments.together { Vec::new() } else { setup.each_target(&arguments.names)? };

    let defaults = common.schedule(usual.for_targets(&facts));
    let budget = arguments.budget.unwrap_or(defaults.budget);
    let schedule =
        Schedule { steady: arguments.steady, precision: arguments.precision, budget, ..defaults };
    let schedule = ranks.schedule(schedule)?;
    let plan = match arguments.jobs.read(common.region.size, schedule.seed)? {
        None => workloads.matrix(base, target_settings).plan(facts, &setup.machine, schedule)?,
        Some(_) if !workloads.lists.is_empty() => {
            let cause = format!("--{} cannot change a job", workloads.lists[0][0].option.name);
            return Err(Failure::usage(cause, "put it in the job file, in fio's spelling"));
        }
        Some(jobs) => {
            let like =
                arguments.jobs.like.iter().map(|name| ("like".to_owned(), name.to_lowercase()));
            setup.settings.given.extend(like);
            setup.destinations.protect_inputs(&jobs.files_read)?;
            let verify = schedule.verify
                || jobs
                    .groups
                    .iter()
                    .flat_map(|group| &group.specs)
                    .any(|(_, spec)| !spec.contents.unverified);
            let mut plan = Plan::of_groups_on_each(
                &jobs.groups,
                (facts, target_settings),
                limit,
                &setup.machine,
                Schedule { verify, ..schedule },
            )?;
            plan.notes.extend(jobs.notes);
            plan
        }
    };
    arguments.gate.apply_to(&mut setup.settings, plan.runnable().count())?;
    setup.run_rounds(&plan)
}
