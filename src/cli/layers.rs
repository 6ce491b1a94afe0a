//! `iotoll layers`.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::common_flags::{CommonFlags, hide_tape_flags};
use super::setup::Setup;
use super::workload_flags::WorkloadFlags;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Op, Schedule, Setting, WorkloadSpec, layers};
use crate::record::Subcommand;
use crate::study;
use crate::target::{SampleFile, Target};

/// Find which layer costs speed or CPU: page cache, filesystem, RAID or driver
#[derive(Args)]
#[command(
    mut_args(hide_tape_flags),
    mut_arg("engine", |arg| arg.hide(true)),
    mut_arg("loop", |arg| arg.hide(true)),
    mut_arg("mode", |arg| arg.hide(true)),
    after_help = "It runs one workload through each way into the storage, from the page cache down to raw SCSI or
NVMe commands and, with iotoll's kernel module, the driver's queue. Devices under a filesystem
(device-mapper, md, loop) are only ever read. Each option takes one value. The default is 5 rounds
of 0.5 s of sequential 64k reads.

Examples:
  iotoll layers /mnt/data
  iotoll layers /dev/sdb
  iotoll layers /dev/mapper/vault --pattern random"
)]
pub struct Arguments {
    /// A directory, file, block device or generic node
    target: PathBuf,
    #[command(flatten)]
    workloads: WorkloadFlags,
    #[command(flatten)]
    common: CommonFlags,
    /// End a trial after this many bytes
    #[arg(long, value_name = "SIZE", help_heading = "Trials")]
    bytes: Option<Bytes>,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let Arguments { target, workloads, common, bytes } = arguments;
    let paths = std::slice::from_ref(target);
    let mut setup =
        Setup::from_flags(Subcommand::Layers, paths, &workloads.lists, common, &Ranks::default())?;
    let limit = common.limit(*bytes, layers::TRIAL_TIME);
    let matrix = workloads.matrix(WorkloadSpec { limit, ..common.region.spec() }, Vec::new());
    let is_the_rows = |setting: &Setting| ["engine", "loop", "mode"].contains(&setting.option.name);
    if matrix.lists.iter().any(|list| list.len() > 1 || list.iter().any(is_the_rows)) {
        let cause = "layers runs one workload, and chooses the engines, loops and modes itself";
        return Err(Failure::usage(cause, "give each option one value, or use `iotoll run`"));
    }
    let spec = matrix.lists.iter().flatten().fold(matrix.base.clone(), WorkloadSpec::with);
    // Below a filesystem nothing may be written, and no block is where its stamp says.
    let crosses_filesystem = spec.op == Op::Read && !common.safety.verify;
    let unreached = add_lower_targets(&mut setup.targets, crosses_filesystem).err();
    let unreached = unreached.map(|failure| format!("The layer below is left out: {failure}."));
    let defaults =
        Schedule { rounds: layers::ROUNDS, warmup: layers::WARMUP, ..Schedule::default() };
    let mut plan = layers::plan(&spec, setup.facts(), &setup.machine, common.schedule(defaults))?;
    plan.notes.extend(unreached);

    if !layers::crosses_filesystem(&plan.targets) {
        return setup.run_rounds(&plan);
    }
    setup.execute(&plan, |storage, recorder| study::layers::run(&plan, storage, recorder))
}

fn add_lower_targets(targets: &mut Vec<Target>, crosses_filesystem: bool) -> Result<()> {
    let device = targets[0].device_below().filter(|_| crosses_filesystem);
    let mut next = device.or_else(|| targets[0].path_below());
    while let Some(path) = next {
        let lower = Target::identify(&path, SampleFile::Nameless)?;
        if targets.iter().any(|upper| upper.is_same_as(&lower)) {
            break;
        }
        next = lower.path_below();
        targets.push(lower);
    }
    Ok(())
}
