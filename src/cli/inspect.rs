//! `iotoll inspect`.

use std::path::PathBuf;

use clap::Args;

use super::output::PlainFormats;
use super::{Status, setup};
use crate::failure::Result;
use crate::plan::{EngineKind, Mode, Op};
use crate::report::inspect::{Capability, Inspection, of_inspection};
use crate::target::{SampleFile, Target};

/// What a target is, what lies under it, and which engines work on it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  iotoll inspect /mnt/data\n  iotoll inspect /dev/nvme0n1 --json -"
)]
pub struct Arguments {
    /// A directory, file, disk, generic node or tape
    #[arg(default_value = ".")]
    target: PathBuf,
    #[command(flatten)]
    formats: PlainFormats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let target = Target::identify(&arguments.target, SampleFile::Nameless)?;
    let destinations = arguments.formats.check(std::slice::from_ref(&target))?;
    let (facts, machine) = (&target.facts, setup::machine());

    let engines = EngineKind::ALL.iter().filter(|engine| **engine != EngineKind::Auto);
    let engine = |&engine: &EngineKind| {
        Capability::unless(engine.word(), machine.why_unusable(engine, facts))
    };
    let mode = |&mode: &Mode| Capability::unless(mode.word(), facts.why_no(mode));
    let host = crate::meter::host::describe();
    let inspection = Inspection {
        target: target.description.clone(),
        limits: host.limits,
        allowed_cpus: host.allowed_cpus,
        engines: engines.map(engine).collect(),
        modes: Mode::ALL.iter().map(mode).collect(),
        operations: vec![Capability::unless(Op::Trim.word(), facts.no_trim.as_deref())],
    };
    destinations.deliver_about(&of_inspection(&inspection), &inspection, &[]).map(|()| 0)
}
