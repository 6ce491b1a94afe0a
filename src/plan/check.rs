//! Refuses what cannot work, before anything is touched, and names the limit.

use super::{
    Allocation, Bytes, Case, Data, EngineKind, Extent, Flush, FlushWith, MachineFacts, Mode, Op,
    Pattern, Plan, Rate, Schedule, TargetFacts, TargetKind, Wish, Workload,
};
use crate::failure::{Failure, Result};

const MOST_THREADS: u32 = 1024;
const MOST_THREADS_IN_ALL: u64 = 16_384;
const MOST_DEPTH: u32 = 4096;
const MOST_ROUNDS: u32 = 10_000;
const LARGEST_BLOCK: Bytes = Bytes::gib(1);
/// A stack, the counters, and the slack that aligns buffers to huge pages.
const THREAD_ADDRESS_SPACE: Bytes = Bytes::mib(7);
/// The meter, the record and the reports.
const SHARED_ADDRESS_SPACE: Bytes = Bytes::mib(16);

/// Fails with a formatted cause and cure unless the condition holds.
macro_rules! require {
    ($condition:expr, $cause:literal, $cure:literal $(,)?) => {
        let holds: bool = $condition;
        if !holds {
            return Err(Failure::usage(format!($cause), format!($cure)));
        }
    };
}

mod kernel;
mod manner;

pub fn schedule(schedule: &Schedule, machine: &MachineFacts) -> Result<()> {
    let rounds = schedule.rounds;
    require!(
        (1..=MOST_ROUNDS).contains(&rounds),
        "--trials {rounds} is out of range",
        "choose from 1 to {MOST_ROUNDS}",
    );
    cpus(&schedule.cpus, machine)
}

fn cpus(cpus: &[usize], machine: &MachineFacts) -> Result<()> {
    let allowed = &machine.allowed_cpus;
    for cpu in cpus {
        require!(
            allowed.contains(cpu),
            "CPU {cpu} is offline, absent or not allowed to this process",
            "choose --cpus among {allowed:?}",
        );
    }
    Ok(())
}

pub fn case(case: &Case, wish: &Wish, plan: &Plan, machine: &MachineFacts) -> Result<()> {
    require!(
        !(wish.is_underneath && wish.op.destroys()),
        "the layers under the target are only ever read",
        "use --op read to see them",
    );
    case.workloads.iter().try_for_each(|one| workload(one, wish, plan, machine))?;
    require!(
        case.limit.time.is_none_or(|time| !time.is_zero()),
        "--time is zero",
        "give each trial some time, such as 1s",
    );
    let least = Bytes(case.block().0 * case.threads());
    if let Some(bytes) = case.limit.bytes {
        require!(
            bytes >= least,
            "--bytes {bytes} is less than one block for each thread",
            "raise it to {least} or lower --bs",
        );
    }
    if let (Rate::Fixed(speed), Some(time)) = (case.rate, case.limit.time) {
        let block = case.mean_block();
        require!(
            speed.iops(block) * time.as_secs_f64() >= 0.99 * case.threads() as f64,
            "--rate {speed} is less than one block of {block} for each thread in a trial",
            "lower --bs, or raise --time",
        );
    }
    together(case, plan, machine)
}

pub fn workload(whole: &Workload, wish: &Wish, plan: &Plan, machine: &MachineFacts) -> Result<()> {
    ranges(whole)?;
    manner::fits(whole, wish, &plan.targets[whole.target])?;
    cpus(&whole.manner.cpus, machine)?;
    for workload in &whole.parts().collect::<Vec<_>>() {
        let target = &plan.targets[workload.target];
        drive(workload, wish, target)?;
        engine(workload, target, machine)?;
        passthrough(workload, target)?;
        kernel::fits(workload, wish, &plan.schedule)?;
        region(workload, wish, target)?;
        if workload.engine != EngineKind::Null {
            mode(workload, wish, target)?;
            writing(workload, wish, target)?;
        }
    }
    if plan.schedule.verify && !whole.manner.unverified { verification(whole) } else { Ok(()) }
}

/// What the workloads of a case must allow each other.
pub fn together(case: &Case, plan: &Plan, machine: &MachineFacts) -> Result<()> {
    let threads = case.threads();
    require!(
        threads <= MOST_THREADS_IN_ALL,
        "{threads} threads would run at once",
        "use at most {MOST_THREADS_IN_ALL}",
    );
    if plan.schedule.verify {
        manner::one_writer_each(case, plan)?;
    }
    kernel::memory(case)?;
    memory(case, machine)
}

fn ranges(&Workload { threads, depth, block, buffer_offset, .. }: &Workload) -> Result<()> {
    require!(
        (1..=MOST_THREADS).contains(&threads),
        "--threads {threads} is out of range",
        "choose from 1 to {MOST_THREADS}",
    );
    require!(
        (1..=MOST_DEPTH).contains(&depth),
        "--depth {depth} is out of range",
        "choose from 1 to {MOST_DEPTH}",
    );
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

fn engine(workload: &Workload, target: &TargetFacts, machine: &MachineFacts) -> Result<()> {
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

fn passthrough(workload: &Workload, target: &TargetFacts) -> Result<()> {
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

fn drive(workload: &Workload, wish: &Wish, target: &TargetFacts) -> Result<()> {
    let (name, settings) = (&target.name, workload.drive);
    for (asked, lack, cure) in [
        (true, &target.no_medium, "load one, and wait until the drive is ready"),
        (settings.write_cache.is_some(), &target.no_write_cache, "leave --write-cache out"),
        (settings.compression.is_some(), &target.no_compression, "leave --compression out"),
    ] {
        if let Some(why) = lack.as_ref().filter(|_| asked && workload.engine != EngineKind::Null) {
            return Err(Failure::usage(why, cure));
        }
    }
    if target.kind != TargetKind::Tape {
        require!(
            settings.compression.is_none() && settings.tape_block.is_none(),
            "{name} is not a tape",
            "leave --compression and --tape-block out",
        );
        return Ok(());
    }
    let &Workload { op, pattern, threads, depth, flush, flush_with, block, .. } = workload;
    require!(
        matches!(op, Op::Read | Op::Write)
            && pattern == Pattern::Sequential
            && threads * depth == 1,
        "a tape is read or written in order, one request at a time",
        "use --op read or write with --pattern seq, and no --threads or --depth",
    );
    require!(
        wish.offset.is_none() && !matches!(wish.size, Some(Extent::Share(_))),
        "a tape has no offsets, and no size that is known beforehand",
        "give the length of a trial with --bytes or --time",
    );
    require!(
        flush == Flush::End && flush_with != FlushWith::Dsync,
        "a tape is flushed by the filemark that ends each write",
        "leave --flush and --flush-with out",
    );
    let fixed = settings.tape_block.unwrap_or_default().0;
    require!(
        fixed == Bytes(0) || block.0.is_multiple_of(fixed.0),
        "--bs {block} is not a multiple of the tape's blocks of {fixed}",
        "change either, or use --tape-block variable",
    );
    require!(
        block < Bytes::mib(16),
        "a tape's records are shorter than 16 MiB, and --bs is {block}",
        "lower --bs",
    );
    Ok(())
}

fn region(workload: &Workload, wish: &Wish, target: &TargetFacts) -> Result<()> {
    let (name, whole) = (&target.name, target.size);
    let &Workload { block, threads, region, .. } = workload;
    let (size, end_bytes, whole_bytes) = (region.size, region.range().end, whole.0);
    let least = Bytes(block.0 * u64::from(threads));
    if target.kind == TargetKind::Directory {
        require!(
            size >= least
                || wish.size.is_some()
                || wish.limit.bytes.is_some()
                || whole.0 / 4 > least.0,
            "{name} has only {whole} free",
            "free some space, or lower --bs and give a --size",
        );
    } else {
        require!(
            whole_bytes > 0,
            "{name} is empty",
            "name a directory, and it gets a scratch file"
        );
        require!(
            end_bytes <= whole_bytes && region.offset.0 < whole_bytes,
            "the region reaches past the end of {name}, which holds {whole} ({whole_bytes} bytes)",
            "lower --offset or --size",
        );
    }
    let is_written = workload.op.writes_data() || target.kind == TargetKind::Directory;
    if let Some((Bytes(largest), limit)) = target.largest_file.filter(|_| is_written) {
        require!(
            end_bytes <= largest || workload.engine == EngineKind::Null,
            "the region of {name} ends at {end_bytes} bytes, and {limit} allows a file {largest}",
            "lower --size or --offset",
        );
    }
    require!(
        size >= least,
        "the region of {name} is {size}, less than one block of {block} for each thread",
        "it needs {least}: lower --bs or --threads, or use a larger --size, --bytes or target",
    );
    Ok(())
}

fn mode(workload: &Workload, wish: &Wish, target: &TargetFacts) -> Result<()> {
    let name = &target.name;
    if let Some(why) = target.why_no(workload.mode) {
        return Err(Failure::usage(why, "use --mode buffered"));
    }
    let (Mode::Direct, Ok(alignment)) = (workload.mode, &target.direct) else { return Ok(()) };
    let is_only_direct = workload.engine.is_passthrough() || workload.engine.uses_module();
    let otherwise = if is_only_direct { "" } else { ", or use --mode buffered" };
    let typed_size = match wish.size {
        Some(Extent::Bytes(size)) => size,
        _ => Bytes(0),
    };
    for (option, Bytes(bytes), Bytes(unit)) in [
        ("--bs", workload.grain(), alignment.block),
        ("--offset", workload.region.offset, alignment.block),
        ("--size", typed_size, alignment.block),
        ("--buffer-offset", workload.buffer_offset, alignment.memory),
    ] {
        require!(
            bytes.is_multiple_of(unit),
            "{option} {bytes} is not a multiple of {unit} bytes, the alignment that direct I/O \
             needs on {name}",
            "align it{otherwise}",
        );
    }
    Ok(())
}

fn writing(workload: &Workload, wish: &Wish, target: &TargetFacts) -> Result<()> {
    let &Workload { op, engine, flush, region, .. } = workload;
    let (name, block) = (&target.name, workload.grain());
    if op == Op::Trim {
        if let Some(why) = &target.no_trim {
            return Err(Failure::usage(why, "choose another --op"));
        }
        let unit = target.direct.as_ref().map_or(1, |alignment| alignment.block.0);
        require!(
            block.0.is_multiple_of(unit) && region.offset.0.is_multiple_of(unit),
            "{name} trims only in multiples of {unit} bytes",
            "align --bs and --offset",
        );
    }
    if !op.writes_data() {
        return Ok(());
    }
    if let Some(allocation @ (Allocation::New | Allocation::Prealloc)) = wish.allocation {
        require!(
            target.kind == TargetKind::Directory,
            "--allocation {allocation} is for scratch files, and {name} is overwritten in place",
            "name a directory, or leave --allocation out",
        );
        require!(
            op == Op::Write,
            "mixed I/O would read what --allocation {allocation} has not written yet",
            "use --allocation overwrite",
        );
    }
    if workload.flush_with == FlushWith::Dsync {
        require!(
            matches!(flush, Flush::End | Flush::Every(1)),
            "dsync flushes every write, which contradicts --flush {flush}",
            "leave --flush out, or use --flush-with fdatasync",
        );
    }
    if workload.flush_with == FlushWith::Dsync || workload.manner.writes_through {
        require!(
            !matches!(engine, EngineKind::Mmap | EngineKind::UringIopoll),
            "the {engine} engine cannot make dsync writes",
            "use --flush 1 with fdatasync",
        );
    }
    Ok(())
}

fn verification(workload: &Workload) -> Result<()> {
    let &Workload { op, data, .. } = workload;
    let offsets = workload.parts().map(|part| part.region.offset);
    let unit = Bytes::common_divisor(offsets.chain([workload.grain()]));
    require!(
        workload.manner.motif.is_none(),
        "--verify cannot tell one sector of a fixed pattern from another",
        "leave either out",
    );
    require!(op != Op::Trim, "what a trimmed block holds is undefined", "leave --verify out");
    require!(
        data != Data::Zeros,
        "--verify cannot tell one sector of zeros from another",
        "use --data random, or a ratio such as 4:1",
    );
    require!(
        unit.0.is_multiple_of(Bytes::SECTOR.0),
        "--verify works on whole sectors",
        "make --bs and --offset multiples of 512",
    );
    Ok(())
}

fn address_space_besides_buffers(workload: &Workload) -> u64 {
    let regions = workload.parts().map(|part| part.region.range().end);
    let mapped: u64 = regions.filter(|_| workload.engine == EngineKind::Mmap).sum();
    (THREAD_ADDRESS_SPACE.0 + mapped).saturating_mul(workload.threads.into()).min(Bytes::LARGEST.0)
}

fn memory(case: &Case, machine: &MachineFacts) -> Result<()> {
    let available = machine.available_memory;
    let sum = |bytes_of: fn(&Workload) -> u64| Bytes(case.workloads.iter().map(bytes_of).sum());
    let buffers = sum(|w| w.buffer_stride().0 * u64::from(w.depth * w.threads));
    require!(
        buffers <= available,
        "the buffers need {buffers}, and {available} of memory is available",
        "lower --bs, --depth or --threads",
    );
    if let Some(left) = machine.address_space {
        let needed =
            Bytes(buffers.0 + SHARED_ADDRESS_SPACE.0 + sum(address_space_besides_buffers).0);
        require!(
            needed <= left,
            "this needs {needed} of address space, and `ulimit -v` or `-d` leaves {left}",
            "raise that, or lower --threads, --depth, --bs, or with mmap --size",
        );
    }
    let cached =
        sum(
            |w| {
                if w.mode == Mode::Cached && w.engine != EngineKind::Null { w.size().0 } else { 0 }
            },
        );
    require!(
        cached <= available,
        "--mode cached needs {cached} in the page cache, and {available} of memory is available",
        "lower --size",
    );
    Ok(())
}
