//! Refuses what cannot work, before anything is touched, and names the limit.

use super::{Bytes, Case, Data, MachineFacts, Op, Plan, Rate, Schedule, Workload, WorkloadSpec};
use crate::advice::{Flag, change, lower, raise};
use crate::failure::{Failure, Result};

const MAX_THREADS: u32 = 1024;
const MAX_THREADS_IN_ALL: u64 = 16_384;
const MOST_DEPTH: u32 = 4096;
const MAX_ROUNDS: u32 = 10_000;
const LARGEST_BLOCK: Bytes = Bytes::gib(1);

/// Fails with a formatted cause and cure unless the condition holds.
macro_rules! require {
    ($condition:expr, $cause:literal, $cure:literal $(,)?) => {
        require!($condition, $cause, format!($cure));
    };
    ($condition:expr, $cause:literal, $cure:expr $(,)?) => {
        let holds: bool = $condition;
        if !holds {
            return Err(Failure::usage(format!($cause), $cure));
        }
    };
}

mod access_and_pacing;
mod engine;
mod kernel;
mod memory;
mod target;

pub fn schedule(schedule: &Schedule, machine: &MachineFacts) -> Result<()> {
    from_one(Flag::Trials, schedule.rounds, MAX_ROUNDS)?;
    cpus(&schedule.cpus, machine)
}

pub fn from_one(flag: Flag, value: impl Into<u64>, most: impl Into<u64>) -> Result<()> {
    let (value, most) = (value.into(), most.into());
    require!(
        (1..=most).contains(&value),
        "{value} is out of range",
        [change(flag).words(format!("to a number from 1 to {most}"))]
    );
    Ok(())
}

pub fn threads(threads: u32) -> Result<()> {
    from_one(Flag::Threads, threads, MAX_THREADS)
}

fn cpus(cpus: &[usize], machine: &MachineFacts) -> Result<()> {
    let allowed = &machine.allowed_cpus;
    for cpu in cpus {
        require!(
            allowed.contains(cpu),
            "CPU {cpu} is offline, absent or not allowed to this process",
            [change(Flag::Cpus).words(format!("to some of {allowed:?}"))],
        );
    }
    Ok(())
}

pub fn case(case: &Case, spec: &WorkloadSpec, plan: &Plan, machine: &MachineFacts) -> Result<()> {
    require!(
        !(spec.is_underneath && spec.op.destroys()),
        "the layers under the target are only ever read",
        "use --op read to see them",
    );
    case.workloads.iter().try_for_each(|one| workload(one, spec, plan, machine))?;
    require!(
        case.limit.time.is_none_or(|time| !time.is_zero()),
        "the time of a trial is zero",
        [raise(Flag::Time)],
    );
    let least = case.least_bytes();
    if let Some(bytes) = case.limit.bytes.filter(|bytes| *bytes < least) {
        let cause = format!("a trial of {bytes} is less than one block for each thread");
        let failure = Failure::usage(
            cause,
            [raise(Flag::Bytes).words(format!("to {least}")), lower(Flag::Bs)],
        );
        return Err(plan.schedule.rank_info.explain_share(failure));
    }
    if let (Rate::Fixed(speed), Some(time)) = (case.rate, case.limit.time) {
        let ranks = plan.schedule.rank_info.ranks;
        let (block, threads) = (case.mean_block(), case.threads() * u64::from(ranks));
        let of_ranks =
            if ranks > 1 { format!(", for all {ranks} ranks together,") } else { String::new() };
        require!(
            speed.iops(block) * time.as_secs_f64() >= 0.99 * threads as f64,
            "--rate {speed}{of_ranks} is less than one block of {block} for each thread in a trial",
            [lower(Flag::Threads), lower(Flag::Bs), raise(Flag::Rate), raise(Flag::Time)],
        );
    }
    together(case, plan, machine)
}

pub fn workload(
    whole: &Workload,
    spec: &WorkloadSpec,
    plan: &Plan,
    machine: &MachineFacts,
) -> Result<()> {
    ranges(whole)?;
    access_and_pacing::fits(whole, spec, &plan.targets[whole.target])?;
    cpus(&whole.queue.cpus, machine)?;
    for workload in &whole.parts().collect::<Vec<_>>() {
        let target = &plan.targets[workload.target];
        target::drive(workload, spec, target)?;
        engine::fits(workload, target, machine)?;
        kernel::fits(workload, spec, &plan.schedule)?;
        target::region(workload, spec, target)?;
        if workload.engine.does_io() {
            target::mode(workload, spec, target)?;
            target::writing(workload, spec, target)?;
        }
    }
    if plan.schedule.verify && !whole.contents.unverified { verification(whole) } else { Ok(()) }
}

/// Checks that the workloads of a case can run at the same time.
pub fn together(case: &Case, plan: &Plan, machine: &MachineFacts) -> Result<()> {
    let threads = case.threads();
    require!(
        threads <= MAX_THREADS_IN_ALL,
        "{threads} threads would run at once",
        "use at most {MAX_THREADS_IN_ALL}",
    );
    if plan.schedule.verify {
        access_and_pacing::one_writer_each(case, plan)?;
    }
    kernel::memory(case)?;
    memory::fits(case, machine).map_err(|failure| plan.schedule.rank_info.explain_share(failure))
}

fn ranges(&Workload { threads, depth, block, buffer_offset, .. }: &Workload) -> Result<()> {
    self::threads(threads)?;
    from_one(Flag::Depth, depth, MOST_DEPTH)?;
    require!(
        (Bytes(1)..=LARGEST_BLOCK).contains(&block),
        "a block size of {block} is out of range",
        "choose --bs from 1 byte to {LARGEST_BLOCK}",
    );
    require!(
        buffer_offset < Bytes::PAGE,
        "--buffer-offset {buffer_offset} is a page or more",
        "choose from 0 to 4095 bytes",
    );
    Ok(())
}

fn verification(workload: &Workload) -> Result<()> {
    let &Workload { op, data, .. } = workload;
    let offsets = workload.parts().map(|part| part.region.offset);
    let unit = Bytes::common_divisor(offsets.chain([workload.grain()]));
    require!(
        op != Op::Trim && (workload.access.trims_first || !workload.also_trims()),
        "what a trimmed block holds is undefined",
        "leave --verify out"
    );
    require!(
        data != Data::Zeros,
        "--verify cannot tell one sector of zeros from another",
        "use random data, or a ratio such as 4:1",
    );
    require!(
        unit.0.is_multiple_of(Bytes::SECTOR.0),
        "--verify works on whole sectors",
        "make --bs and --offset multiples of 512",
    );
    Ok(())
}
