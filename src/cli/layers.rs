//! `iotoll layers`.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::options::{Questions, Region, Safety, Trials, Workloads, without_tape};
use super::output::Formats;
use super::setup::Setup;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Limit, Schedule, Setting, WorkloadSpec, layers};
use crate::target::{Probing, Target};

/// One workload through every entry point that the target has
#[derive(Args)]
#[command(
    mut_args(without_tape),
    mut_arg("engine", |arg| arg.hide(true)),
    mut_arg("looping", |arg| arg.hide(true)),
    mut_arg("mode", |arg| arg.hide(true)),
    after_help = "It goes from the page cache down to passthrough and, with iotoll's kernel module, to the driver's
queue; and down through device-mapper, md and loop devices, which are only ever read. Each option
takes one value. The default is 5 rounds of 0.5 s of sequential 64k reads.

Examples:
  iotoll layers /dev/sdb
  iotoll layers /dev/mapper/vault --pattern random"
)]
pub struct Arguments {
    /// A directory, file, block device or generic node
    target: PathBuf,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    region: Region,
    #[command(flatten)]
    trials: Trials,
    /// End a trial after this many bytes
    #[arg(long, value_name = "SIZE", help_heading = "Trials")]
    bytes: Option<Bytes>,
    #[command(flatten)]
    safety: Safety,
    #[command(flatten)]
    questions: Questions,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let Arguments { region, trials, safety, bytes, .. } = arguments;
    let mut setup =
        Setup::new(std::slice::from_ref(&arguments.target), safety, &arguments.formats)?;
    let mut unreached = None;
    while let Some(path) = setup.targets.last().and_then(Target::path_below) {
        match Target::identify(&path, Probing::Traceless) {
            Ok(lower) if setup.targets.iter().any(|upper| upper.is_same_as(&lower)) => break,
            Ok(lower) => setup.targets.push(lower),
            Err(failure) => {
                unreached = Some(format!("The layer below is left out: {failure}."));
                break;
            }
        }
    }

    let limit = Limit {
        time: trials.time.or(bytes.is_none().then_some(layers::TRIAL_TIME)),
        bytes: *bytes,
    };
    let base =
        WorkloadSpec { offset: region.offset, size: region.size, limit, ..WorkloadSpec::default() };
    let matrix = arguments.workloads.matrix(base, Vec::new());
    let is_the_rows = |setting: &Setting| {
        matches!(setting, Setting::Engine(_) | Setting::Loop(_) | Setting::Mode(_))
    };
    if matrix.lists.iter().any(|list| list.len() > 1 || list.iter().any(is_the_rows)) {
        let cause = "layers runs one workload, and chooses the engines, loops and modes itself";
        return Err(Failure::usage(cause, "give each option one value, or use `iotoll run`"));
    }
    let spec = matrix.lists.iter().flatten().fold(matrix.base.clone(), WorkloadSpec::with);
    let usual = Schedule { rounds: layers::ROUNDS, warmup: layers::WARMUP, ..Schedule::default() };
    let mut plan =
        layers::plan(&spec, setup.facts(), &setup.machine, trials.schedule(safety, usual))?;
    plan.notes.extend(unreached);

    setup.run_rounds(&plan, ("layers", &arguments.questions))
}
