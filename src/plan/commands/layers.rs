//! One workload through every entry point of a target, from the page cache down to the driver.

use std::ops::Range;
use std::time::Duration;

use super::matrix::{CaseSpec, assemble};
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, EngineKind, IoPath, Loop, MachineFacts, Mode, Node, Pattern, Plan, Region, Schedule,
    Setting, TargetFacts, TargetKind, WorkloadSpec,
};

pub const ROUNDS: u32 = 5;
pub const TRIAL_TIME: Duration = Duration::from_millis(500);
pub const WARMUP: Duration = Duration::from_millis(200);
/// This is small enough for any passthrough, and for the cost of each I/O to show.
const SEQUENTIAL_BLOCK: Bytes = Bytes::kib(64);

/// `targets` are the one that was named, and then each that lies under it.
pub fn plan(
    base: &WorkloadSpec,
    targets: Vec<TargetFacts>,
    machine: &MachineFacts,
    schedule: Schedule,
) -> Result<Plan> {
    if targets[0].kind == TargetKind::Tape {
        let cure = "compare its two paths with `iotoll run --mode direct,buffered`";
        return Err(Failure::usage("a tape has no layers", cure));
    }
    let block = base.block.or((base.pattern == Pattern::Sequential).then_some(SEQUENTIAL_BLOCK));
    let mut rows = rows(base, &targets, machine);
    rows.extend(kernel_rows(&targets, machine));
    let case_spec = |(chain, (target, engine, mode, looping)): (usize, Row)| {
        let mut label = match (engine.capabilities().path, looping) {
            (_, Some(looping)) => format!("{engine} {looping} loop"),
            (IoPath::Mapping | IoPath::Module(_), _) => engine.to_string(),
            (IoPath::Passthrough(..), _) => format!("{engine} passthrough"),
            (IoPath::File | IoPath::Nowhere, _) => format!("{engine} {mode}"),
        };
        if targets.len() > 1 && targets[target].kind != TargetKind::Directory {
            label = format!("{} {label}", crate::sys::sysfs::name(&targets[target].path));
        }
        let mut spec = WorkloadSpec { engine, looping, mode: Some(mode), block, ..base.clone() };
        spec.targets = vec![target];
        spec.is_underneath = target > 0;
        if spec.is_underneath && crosses_filesystem(&targets) {
            (spec.offset, spec.size) = (None, None);
        }
        CaseSpec { variant: vec![Setting::new("layer", &label)], label: Some(label), chain, spec }
    };
    let cases = rows.into_iter().enumerate().map(case_spec);
    let schedule = Schedule { continues_on_error: true, ..schedule };
    let mut plan = assemble(cases.collect(), targets.clone(), machine, schedule)?;
    if crosses_filesystem(&targets) {
        plan.notes.push(
            "Below the filesystem, the rows read the longest extent of the scratch file."
                .to_owned(),
        );
    } else if targets.iter().all(|target| target.kind != TargetKind::Block) {
        let note = "To go below this filesystem, name its device as root; `iotoll inspect` shows which that is.";
        plan.notes.push(note.to_owned());
    }
    Ok(plan)
}

pub fn crosses_filesystem(targets: &[TargetFacts]) -> bool {
    targets.len() > 1 && targets[0].kind == TargetKind::Directory
}

/// Returns the plan with its lower rows on `extent`, which is where the scratch file lies on the first
/// device. The devices under that one are read at the same offsets, as far as they have them.
pub fn placed_at(plan: &Plan, extent: Option<Range<u64>>) -> Plan {
    let (mut plan, extent) = (plan.clone(), extent.unwrap_or_default());
    for case in
        plan.cases.iter_mut().filter(|case| case.skipped.is_none() && case.workloads[0].target > 0)
    {
        let (least, workload) = (case.least_bytes(), &mut case.workloads[0]);
        let whole = workload.region.size.round_down_to(Bytes::PAGE);
        let start = extent.start.next_multiple_of(Bytes::PAGE.0);
        let size = Bytes(extent.end.saturating_sub(start)).min(whole).round_down_to(workload.block);
        let offset = Bytes(start.min(whole.0 - size.0)).round_down_to(Bytes::PAGE);
        if size >= least {
            workload.region = Region { offset, size };
        } else {
            case.skipped = Some(
                "the scratch file has no extent long enough for a request from each thread"
                    .to_owned(),
            );
        }
    }
    plan
}

/// A row is a target, an engine, a mode and a loop.
type Row = (usize, EngineKind, Mode, Option<Loop>);

/// Neighbours differ in one thing where they can, so the engine that goes down the stack comes last
/// on the target itself.
fn rows(base: &WorkloadSpec, targets: &[TargetFacts], machine: &MachineFacts) -> Vec<Row> {
    use EngineKind::{Aio, Mmap, Sync, Uring, UringIopoll};
    let queues = if machine.why_missing(Uring).is_none() { Uring } else { Aio };
    let descends = if base.depth > 1 { queues } else { Sync };
    let others = [Sync, Aio, UringIopoll, Uring].into_iter().filter(|engine| *engine != descends);

    let mut rows = vec![(0, Mmap, Mode::Buffered, None), (0, descends, Mode::Buffered, None)];
    rows.extend(others.map(|engine| (0, engine, Mode::Direct, None)));
    rows.extend((0..targets.len()).map(|target| (target, descends, Mode::Direct, None)));
    let (lowest, facts) = (targets.len() - 1, &targets[targets.len() - 1]);
    let passthrough = || EngineKind::ALL.iter().copied().filter(|engine| engine.is_passthrough());
    let working = passthrough().find(|engine| facts.limit_of(*engine).is_ok());
    // Where none works, one row for each protocol says why.
    let suits = |engine: &EngineKind| match working {
        Some(working) => engine.protocol() == working.protocol(),
        None => matches!(engine.capabilities().path, IoPath::Passthrough(_, Node::Disk)),
    };
    rows.extend(passthrough().filter(suits).map(|engine| (lowest, engine, Mode::Direct, None)));
    rows
}

/// Returns the module's entries on the lowest block device, each in both loops. One that cannot be used gets
/// a single row, which says why.
fn kernel_rows(targets: &[TargetFacts], machine: &MachineFacts) -> Vec<Row> {
    use EngineKind::{KernelBio, KernelQueue, KernelScsi};
    let lowest = targets.iter().rposition(|target| target.kind == TargetKind::Block);
    let Some(lowest) = lowest else { return Vec::new() };
    let works = |engine| machine.why_unusable(engine, &targets[lowest]).is_none();
    let rows = [KernelBio, KernelScsi, KernelQueue].into_iter().flat_map(|engine| {
        let loops: &[_] = match engine {
            _ if works(engine) => &[Some(Loop::User), Some(Loop::Kernel)],
            KernelBio => &[None],
            KernelQueue if works(KernelBio) => &[None],
            _ => &[],
        };
        loops.iter().map(move |looping| (lowest, engine, Mode::Direct, *looping))
    });
    rows.collect()
}
