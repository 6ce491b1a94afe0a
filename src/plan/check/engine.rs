//! Refuses what an engine cannot do.

use crate::advice::{Flag, lower, raise, set, step};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, MachineFacts, Op, TargetFacts, TargetKind, Workload};

pub fn fits(workload: &Workload, target: &TargetFacts, machine: &MachineFacts) -> Result<()> {
    let &Workload { engine, depth, mode, op, block, buffer_offset, .. } = workload;
    require!(
        target.kind != TargetKind::Null || !engine.does_io(),
        "the {engine} engine needs a target",
        "name a directory, file or device, as in `iotoll run .`",
    );
    if let Some(why) = machine.why_unusable(engine, target) {
        let cause = format!("the {engine} engine is unusable: {why}");
        return Err(Failure::usage(
            cause,
            [set(Flag::Engine, "auto"), step("see `iotoll inspect`")],
        ));
    }
    let capabilities = engine.capabilities();
    require!(
        op != Op::Trim || capabilities.trims && (depth == 1 || !engine.is_synchronous()),
        "trim is a synchronous call, which only the sync engine makes, at depth 1",
        [set(Flag::Engine, "sync").words("at depth 1, and threads for parallel requests")],
    );
    require!(
        depth == 1 || !engine.is_synchronous(),
        "the {engine} engine is synchronous, so its depth is 1 and cannot be {depth}",
        [set(Flag::Engine, "uring"), raise(Flag::Threads).words("instead")],
    );
    let max_depth = capabilities.max_depth.unwrap_or(u32::MAX);
    require!(
        depth <= max_depth,
        "the {engine} driver queues at most {max_depth} commands for each thread, not {depth}",
        [lower(Flag::Depth).words("and use more threads")],
    );
    let way = if engine.maps_file() { "always goes through" } else { "goes past" };
    require!(
        capabilities.modes.contains(&mode),
        "the {engine} engine {way} the page cache, so it has no {mode} mode",
        [set(Flag::Mode, capabilities.modes[0])],
    );
    if let Ok(Some(limit)) = target.limit_of(engine) {
        let name = &target.name;
        require!(
            block <= limit,
            "the {engine} engine can move at most {limit} at once on {name}, and --bs is {block}",
            "lower --bs; each block must fit in one request",
        );
    }
    require!(
        !capabilities.own_buffers || buffer_offset == Bytes(0),
        "the {engine} engine uses its driver's own buffers, which cannot be offset",
        "leave --buffer-offset out",
    );
    Ok(())
}
