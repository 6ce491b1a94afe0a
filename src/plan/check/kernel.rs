//! Refuses what the kernel module, and above all its own loop, cannot do.

use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Case, Loop, Manner, Pattern, Rate, Schedule, Workload, WorkloadSpec};
use crate::sys::module::MOST_BUFFER_BYTES;

pub fn fits(workload: &Workload, spec: &WorkloadSpec, schedule: &Schedule) -> Result<()> {
    let (engine, manner) = (workload.engine, &workload.manner);
    require!(
        engine.uses_module() || spec.looping != Some(Loop::Kernel),
        "the {engine} engine cannot loop inside the kernel",
        "use --engine kernel-bio, kernel-scsi or kernel-queue, or leave --loop out",
    );
    if workload.looping != Some(Loop::Kernel) {
        return Ok(());
    }
    let Manner { name, limit, cpus, seed, unverified, .. } = manner.clone();
    let plain = Manner { name, limit, cpus, seed, unverified, ..Manner::default() };
    for (is_asked, what) in [
        (schedule.verify && !unverified, "verify data"),
        (spec.rate != Rate::Unlimited || manner.iops.is_some(), "keep a pace"),
        (manner.think.is_some(), "pause between requests"),
        (workload.pattern.is_skewed(), "follow a skewed pattern"),
        (workload.pattern == Pattern::Uniform, "draw each offset by itself"),
        (manner.sizes.is_some(), "mix block sizes"),
        (*manner != plain, "follow the finer points of this workload"),
    ] {
        require!(!is_asked, "the loop inside the kernel cannot {what}", "use --loop user");
    }
    Ok(())
}

pub fn memory(case: &Case) -> Result<()> {
    let users = case.workloads.iter().filter(|workload| workload.engine.uses_module());
    let bytes_of = |w: &Workload| w.buffer_stride().0 * u64::from(w.module_slots() * w.threads);
    let (needed, most) = (Bytes(users.map(bytes_of).sum()), Bytes(MOST_BUFFER_BYTES));
    require!(
        needed <= most,
        "the buffers need {needed}, and the kernel module allows {most}",
        "lower --bs, --depth or --threads",
    );
    Ok(())
}
