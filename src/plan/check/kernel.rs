//! Refuses what the kernel module, and above all its own loop, cannot do.

use crate::failure::{Failure, Result};
use crate::plan::{
    Access, Batching, Bytes, Case, Durability, Loop, Pacing, Pattern, Rate, Schedule, Workload,
    WorkloadSpec,
};
use crate::sys::module::MAX_BUFFER_BYTES;

pub fn fits(workload: &Workload, spec: &WorkloadSpec, schedule: &Schedule) -> Result<()> {
    let engine = workload.engine;
    require!(
        engine.uses_module() || spec.looping != Some(Loop::Kernel),
        "the {engine} engine cannot loop inside the kernel",
        "use --engine kernel-bio, kernel-scsi or kernel-queue, or leave --loop out",
    );
    if workload.looping != Some(Loop::Kernel) {
        return Ok(());
    }
    let has_details = workload.access != Access { seed: workload.access.seed, ..Access::default() }
        || workload.pacing != Pacing { limit: workload.pacing.limit, ..Pacing::default() }
        || workload.durability != Durability::default()
        || workload.queue.batching != Batching::default()
        || workload.contents.buffer_pattern.is_some()
        || workload.contents.skips_read_back;
    for (is_asked, what) in [
        (schedule.verify && !workload.contents.unverified, "verify data"),
        (spec.rate != Rate::Unlimited || workload.pacing.iops.is_some(), "keep a pace"),
        (workload.pacing.think.is_some(), "pause between requests"),
        (workload.pattern.is_skewed(), "follow a skewed pattern"),
        (workload.pattern == Pattern::Uniform, "draw each offset by itself"),
        (workload.access.sizes.is_some(), "mix block sizes"),
        (has_details, "follow the finer points of this workload"),
    ] {
        require!(!is_asked, "the loop inside the kernel cannot {what}", "use --loop user");
    }
    Ok(())
}

pub fn memory(case: &Case) -> Result<()> {
    let users = case.workloads.iter().filter(|workload| workload.engine.uses_module());
    let bytes_of = |w: &Workload| w.buffer_stride().0 * u64::from(w.module_slots() * w.threads);
    let (needed, most) = (Bytes(users.map(bytes_of).sum()), Bytes(MAX_BUFFER_BYTES));
    require!(
        needed <= most,
        "the buffers need {needed}, and the kernel module allows {most}",
        "lower --bs, --depth or --threads",
    );
    Ok(())
}
