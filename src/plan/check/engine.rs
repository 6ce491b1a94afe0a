//! Refuses what an engine cannot do.

use crate::failure::{Failure, Result};
use crate::plan::{Bytes, EngineKind, MachineFacts, Mode, Op, TargetFacts, TargetKind, Workload};

pub fn fits(workload: &Workload, target: &TargetFacts, machine: &MachineFacts) -> Result<()> {
    let &Workload { engine, depth, mode, op, .. } = workload;
    require!(
        target.kind != TargetKind::Null || engine == EngineKind::Null,
        "the {engine} engine needs a target",
        "name a directory, file or device, as in `iotoll run .`",
    );
    if let Some(why) = machine.why_unusable(engine, target) {
        let cause = format!("the {engine} engine is unusable: {why}");
        return Err(Failure::usage(cause, "use --engine auto, or see `iotoll inspect`"));
    }
    require!(
        op != Op::Trim || engine == EngineKind::Null || (engine == EngineKind::Sync && depth == 1),
        "trim is a synchronous call, which only the sync engine makes, at depth 1",
        "use --engine sync, and --threads for parallel requests",
    );
    require!(
        depth == 1 || !engine.is_synchronous(),
        "the {engine} engine is synchronous, so its depth is 1 and cannot be {depth}",
        "use --engine uring or aio, or more --threads",
    );
    require!(
        engine != EngineKind::Mmap || matches!(mode, Mode::Buffered | Mode::Cached),
        "mmap always goes through the page cache, so it has no {mode} mode",
        "use --mode buffered or cached",
    );
    require!(
        engine != EngineKind::UringIopoll || mode == Mode::Direct,
        "uring-iopoll polls the device, which {mode} I/O does not",
        "use --mode direct",
    );
    Ok(())
}

pub fn passthrough(workload: &Workload, target: &TargetFacts) -> Result<()> {
    const MOST_SG_DEPTH: u32 = 16;
    let &Workload { engine, mode, block, depth, buffer_offset, .. } = workload;
    let Ok(Some(limit)) = target.limit_of(engine) else { return Ok(()) };
    let name = &target.name;
    require!(
        mode == Mode::Direct,
        "the {engine} engine goes past the page cache, so it has no {mode} mode",
        "use --mode direct",
    );
    require!(
        block <= limit,
        "the {engine} engine can move at most {limit} at once on {name}, and --bs is {block}",
        "lower --bs; each block must fit in one request",
    );
    require!(
        engine != EngineKind::Sg || depth <= MOST_SG_DEPTH,
        "the sg driver queues at most {MOST_SG_DEPTH} commands for each thread, not {depth}",
        "lower --depth, and add --threads",
    );
    require!(
        engine != EngineKind::SgMmap || buffer_offset == Bytes(0),
        "sg-mmap uses the driver's own buffer, which cannot be offset",
        "leave --buffer-offset out",
    );
    Ok(())
}
