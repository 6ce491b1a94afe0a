//! `iotoll survey`, which is also what `iotoll` alone does.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::common_flags::CommonFlags;
use super::setup::Setup;
use crate::cluster::Ranks;
use crate::failure::Result;
use crate::plan::survey::{self, Survey};
use crate::plan::{Schedule, TargetKind};
use crate::record::Subcommand;
use crate::study;

/// The standard overview, in about 25 seconds
#[derive(Args)]
#[command(
    after_help = "A directory gets a scratch file, and at most 8g is written. A file or device is only read,
unless --destroy names it.

Examples:
  iotoll survey /mnt/data
  iotoll survey /dev/sdb --json sdb.json
  iotoll survey /media/card --max-write 500m"
)]
pub struct Arguments {
    /// A directory, file, disk or tape
    #[arg(default_value = ".")]
    target: PathBuf,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(arguments: &Arguments, ranks: &Ranks) -> Result<Status> {
    let Arguments { target, common } = arguments;
    let CommonFlags { region, trials, .. } = common;
    let setup =
        Setup::from_flags(Subcommand::Survey, std::slice::from_ref(target), &[], common, ranks)?;
    let target = &setup.targets[0];
    let defaults = Schedule {
        rounds: survey::ROUNDS,
        warmup: survey::WARMUP,
        max_write: Some(survey::MAX_WRITE),
        ..Schedule::default()
    };
    let defaults = defaults.for_targets(std::slice::from_ref(&target.facts));
    let is_tape = target.facts.kind == TargetKind::Tape;
    // Short trials pay only where there are many.
    let usual_time = if is_tape {
        Some(survey::TAPE_TRIAL_TIME)
    } else {
        trials.trials.map(|_| survey::TRIAL_TIME)
    };
    let survey = Survey {
        target: target.facts.clone(),
        may_destroy: setup.consent.covers(target),
        offset: region.offset,
        size: region.size,
        trial_time: trials.time.or(usual_time),
        schedule: ranks.schedule(common.schedule(defaults))?,
    };
    // The pilot can only shrink this plan, so guarding it guards the one that runs.
    let largest = survey.plan(&setup.machine, None)?;
    setup.execute(&largest, |storage, recorder| {
        study::survey::run(&survey, trials.trials.is_some(), &setup.machine, storage, recorder)
    })
}
