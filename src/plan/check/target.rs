//! Refuses what a target cannot take.

use crate::advice::{Advice, Flag, change, lower, raise, set, step};
use crate::failure::{Failure, Result};
use crate::plan::{
    Allocation, Bytes, Flush, FlushWith, Mode, Op, Pattern, SizeOrShare, TargetFacts, TargetKind,
    Workload, WorkloadSpec,
};

pub fn drive(workload: &Workload, spec: &WorkloadSpec, target: &TargetFacts) -> Result<()> {
    let (name, settings) = (&target.name, workload.drive);
    for (asked, lack, cure) in [
        (true, &target.no_medium, "load one, and wait until the drive is ready"),
        (settings.write_cache.is_some(), &target.no_write_cache, "leave --write-cache out"),
        (settings.compression.is_some(), &target.no_compression, "leave --compression out"),
    ] {
        if let (true, Some(why)) = (asked && workload.engine.does_io(), lack) {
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
        "read or write in sequence, with one thread at depth 1",
    );
    require!(
        spec.offset.is_none() && !matches!(spec.size, Some(SizeOrShare::Share(_))),
        "a tape has no offsets, and no size that is known beforehand",
        [change(Flag::Bytes), change(Flag::Time).words("to set the length of a trial")],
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

pub fn region(workload: &Workload, spec: &WorkloadSpec, target: &TargetFacts) -> Result<()> {
    let (name, whole) = (&target.name, target.size);
    let &Workload { block, threads, region, .. } = workload;
    let (size, end_bytes, whole_bytes) = (region.size, region.range().end, whole.0);
    let least = Bytes(block.0 * u64::from(threads));
    if target.kind == TargetKind::Directory {
        let has_room = size >= least
            || spec.size.is_some()
            || spec.limit.bytes.is_some()
            || whole.0 / 4 > least.0;
        require!(
            has_room || target.held_in_memory.is_none(),
            "{name} keeps its files in memory and has room for {whole}; a scratch file takes a \
             quarter of that, and needs {least}",
            [lower(Flag::Bs), lower(Flag::Threads), change(Flag::Size)],
        );
        require!(
            has_room,
            "{name} has only {whole} free",
            [step("free some space"), lower(Flag::Bs), lower(Flag::Size)],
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
    if is_written && let Some((Bytes(largest), limit)) = target.largest_file {
        require!(
            end_bytes <= largest || !workload.engine.does_io(),
            "the region of {name} ends at {end_bytes} bytes, and {limit} allows a file {largest}",
            "lower --size or --offset",
        );
    }
    require!(
        size >= least,
        "the region of {name} is {size}, less than one block of {block} for each thread, which needs {least}",
        [
            lower(Flag::Bs),
            lower(Flag::Threads),
            raise(Flag::Size),
            raise(Flag::Bytes),
            step("use a larger target")
        ],
    );
    Ok(())
}

pub fn mode(workload: &Workload, spec: &WorkloadSpec, target: &TargetFacts) -> Result<()> {
    let name = &target.name;
    if let Some(why) = target.why_no(workload.mode) {
        return Err(Failure::usage(why, [set(Flag::Mode, "buffered")]));
    }
    let (Mode::Direct, Ok(alignment)) = (workload.mode, &target.direct) else { return Ok(()) };
    let is_only_direct = workload.engine.capabilities().modes == [Mode::Direct];
    let otherwise = (!is_only_direct).then(|| set(Flag::Mode, "buffered"));
    let typed_size = match spec.size {
        Some(SizeOrShare::Bytes(size)) => size,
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
            Advice::from_iter([step("align it")].into_iter().chain(otherwise)),
        );
    }
    Ok(())
}

pub fn writing(workload: &Workload, spec: &WorkloadSpec, target: &TargetFacts) -> Result<()> {
    let &Workload { op, engine, flush, region, .. } = workload;
    let (name, block) = (&target.name, workload.grain());
    if target.is_write_once {
        write_once(workload, target)?;
    }
    if op == Op::Trim || workload.also_trims() {
        if let Some(why) = &target.no_trim {
            return Err(Failure::usage(why, [change(Flag::Op)]));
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
    if let Some(allocation @ (Allocation::New | Allocation::Prealloc)) = spec.allocation {
        require!(
            target.kind == TargetKind::Directory,
            "--allocation {allocation} is for scratch files, and {name} is overwritten in place",
            "name a directory, or leave --allocation out",
        );
        require!(
            op == Op::Write,
            "mixed I/O would read what --allocation {allocation} has not written yet",
            [set(Flag::Allocation, "overwrite")],
        );
    }
    if workload.flush_with == FlushWith::Dsync {
        require!(
            matches!(flush, Flush::End | Flush::Every(1)),
            "dsync flushes every write, which contradicts --flush {flush}",
            "leave --flush out, or use --flush-with fdatasync",
        );
    }
    if workload.flush_with == FlushWith::Dsync || workload.durability.writes_through {
        require!(
            engine.capabilities().dsync_writes,
            "the {engine} engine cannot make dsync writes",
            "flush after each write with fdatasync instead",
        );
    }
    Ok(())
}

/// Such a mount takes a new file as one stream, which the first flush or close may end.
fn write_once(workload: &Workload, target: &TargetFacts) -> Result<()> {
    let &Workload { op, pattern, allocation, threads, depth, flush, region, .. } = workload;
    let name = &target.name;
    require!(
        target.kind == TargetKind::Directory,
        "{name} would be on a write-once mount, where a file cannot be made first and written later",
        "give the job and the directory to `iotoll run --job`",
    );
    let is_one_stream = op == Op::Write
        && pattern == Pattern::Sequential
        && allocation == Allocation::New
        && (threads, depth) == (1, 1)
        && !matches!(flush, Flush::Every(_))
        && workload.flush_with != FlushWith::Dsync
        && !workload.engine.maps_file();
    require!(
        (op == Op::Read || is_one_stream) && region.offset == Bytes(0),
        "{name} is a write-once mount, which takes only new files, written in order from the start",
        "reads work, and so do sequential writes of one thread at depth 1, flushed at the end",
    );
    Ok(())
}
