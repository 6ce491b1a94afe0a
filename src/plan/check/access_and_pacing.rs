//! Refuses settings of access, pacing and contents where they cannot work.

use crate::advice::Flag;
use crate::failure::{Failure, Result};
use crate::plan::{Case, Files, Op, Plan, TargetFacts, TargetKind, Workload, WorkloadSpec};

pub fn fits(workload: &Workload, spec: &WorkloadSpec, target: &TargetFacts) -> Result<()> {
    let (name, engine) = (&target.name, workload.engine);
    let files = workload.access.files.as_ref();
    let files = files.map_or(spec.scratch_files as usize, |files| files.parts.len());
    super::from_one(Flag::Files, files as u64, Files::MOST as u64)?;
    require!(
        spec.scratch_files == 1 || matches!(target.kind, TargetKind::Directory | TargetKind::Null),
        "--files makes scratch files, and {name} is no directory",
        "name a directory, or leave --files out",
    );
    require!(
        files == 1 || !(engine.is_passthrough() || engine.uses_module()),
        "the {engine} engine serves one device at a time",
        "use another engine, or one target",
    );
    require!(
        target.kind != TargetKind::Tape || (files == 1 && workload.access.sizes.is_none()),
        "a tape is written in one file, with records of one size",
        "use a plain --bs",
    );
    require!(
        workload.pacing.iops.is_none_or(|iops| iops >= 1e-3 && iops.is_finite()),
        "the rate is out of range",
        "allow at least one request in 1000 s",
    );
    require!(
        !workload.also_trims() || !(engine.is_passthrough() || engine.uses_module()),
        "the {engine} engine cannot trim",
        "use another engine",
    );
    Ok(())
}

/// Verification knows what a block should hold only while no one else is at work on it.
pub fn one_writer_each(case: &Case, plan: &Plan) -> Result<()> {
    let real = case.workloads.iter().filter(|workload| workload.engine.does_io());
    let mut parts: Vec<_> = real.flat_map(Workload::parts).collect();
    parts.sort_by_key(|part| (plan.volume_of(part).sort_key(), part.region.offset));
    for users in parts.chunk_by(|a, b| plan.volume_of(a) == plan.volume_of(b)) {
        let (mut used_until, mut written_until) = (0, 0);
        let name = &plan.targets[users[0].target].name;
        let is_verified = users.iter().any(|user| !user.contents.unverified);
        for user in users.iter().filter(|_| is_verified) {
            let (range, writes) = (user.region.range(), user.op != Op::Read);
            require!(
                range.start >= if writes { used_until } else { written_until },
                "what {name} should hold is unknown while one workload writes where another works",
                "give each a region or a file of its own, or leave verification out",
            );
            used_until = used_until.max(range.end);
            written_until = written_until.max(if writes { range.end } else { 0 });
        }
    }
    Ok(())
}
