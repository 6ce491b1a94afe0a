//! One workload through every entry point of a target, from the page cache down to the driver.

use std::time::Duration;

use super::matrix::{Draft, assemble};
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, EngineKind, IoPath, Loop, MachineFacts, Mode, Node, Pattern, Plan, Schedule, Setting,
    TargetFacts, TargetKind, WorkloadSpec,
};

pub const ROUNDS: u32 = 5;
pub const TRIAL_TIME: Duration = Duration::from_millis(500);
pub const WARMUP: Duration = Duration::from_millis(200);
/// Small enough for any passthrough, and for the cost of each I/O to show.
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
    let ordinary = rows(base, &targets, machine).into_iter().map(|row| (row, None));
    let drafts = ordinary.chain(kernel_rows(&targets, machine)).enumerate().map(
        |(chain, ((target, engine, mode), looping))| {
            let way = match (engine, looping) {
                _ if engine.maps_file() => engine.to_string(),
                (_, Some(looping)) => format!("{engine} {}", Setting::new("loop", looping).label()),
                _ if engine.uses_module() => engine.to_string(),
                _ if engine.is_passthrough() => format!("{engine} passthrough"),
                _ => format!("{engine} {mode}"),
            };
            let label = if targets.len() > 1 {
                format!("{} {way}", short_name(&targets[target]))
            } else {
                way
            };
            let spec = WorkloadSpec {
                targets: vec![target],
                engine,
                looping,
                mode: Some(mode),
                block,
                is_underneath: target > 0,
                ..base.clone()
            };
            Draft {
                label: Some(label.clone()),
                variant: vec![Setting::new("layer", label)],
                chain,
                spec,
            }
        },
    );
    let schedule = Schedule { continues_on_error: true, ..schedule };
    let mut plan = assemble(drafts.collect(), targets.clone(), machine, schedule)?;
    if targets.last().is_some_and(|lowest| lowest.kind != TargetKind::Block) {
        let note =
            "To go below a filesystem, name its device; `iotoll inspect` shows which that is.";
        plan.notes.push(note.to_owned());
    }
    Ok(plan)
}

/// A target, an engine and a mode.
type Row = (usize, EngineKind, Mode);

/// Neighbours differ in one thing where they can, so the engine that goes down the stack comes last
/// on the target itself.
fn rows(base: &WorkloadSpec, targets: &[TargetFacts], machine: &MachineFacts) -> Vec<Row> {
    use EngineKind::{Aio, Mmap, Sync, Uring, UringIopoll};
    let queues = if machine.why_missing(Uring).is_none() { Uring } else { Aio };
    let descends = if base.depth > 1 { queues } else { Sync };
    let others = [Sync, Aio, UringIopoll, Uring].into_iter().filter(|engine| *engine != descends);

    let mut rows = vec![(0, Mmap, Mode::Buffered), (0, descends, Mode::Buffered)];
    rows.extend(others.map(|engine| (0, engine, Mode::Direct)));
    rows.extend((0..targets.len()).map(|target| (target, descends, Mode::Direct)));
    let (lowest, facts) = (targets.len() - 1, &targets[targets.len() - 1]);
    let passthrough = || EngineKind::ALL.iter().copied().filter(|engine| engine.is_passthrough());
    let working = passthrough().find(|engine| facts.limit_of(*engine).is_ok());
    // Where none works, one row for each protocol says why.
    let suits = |engine: &EngineKind| match working {
        Some(working) => engine.protocol() == working.protocol(),
        None => matches!(engine.capabilities().path, IoPath::Passthrough(_, Node::Disk)),
    };
    rows.extend(passthrough().filter(suits).map(|engine| (lowest, engine, Mode::Direct)));
    rows
}

/// The module's entries on the lowest block device, each in both loops. One that cannot be used gets
/// a single row, which says why.
fn kernel_rows(targets: &[TargetFacts], machine: &MachineFacts) -> Vec<(Row, Option<Loop>)> {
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
        loops.iter().map(move |looping| ((lowest, engine, Mode::Direct), *looping))
    });
    rows.collect()
}

fn short_name(target: &TargetFacts) -> String {
    crate::sys::sysfs::name(&target.path)
}
