//! Turns one clone of a job into the spec for one workload.

mod access;
mod pacing;
mod queue;

use std::path::PathBuf;
use std::sync::Arc;

use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::{Job, SyncFlag};
use super::section::Messages;
use crate::failure::Result;
use crate::plan::{
    Allocation, BufferPattern, Bytes, Contents, Data, Durability, EngineKind, FileCalls,
    FileRegion, Flush, FlushWith, Limit, Mode, Monitoring, Op, Pages, Pattern, ReadBack, Share,
    SizeOrShare, ToleratedErrors, Trace, WorkloadSpec,
};

pub struct Placement {
    pub parts: Vec<FileRegion>,
    /// Each part has a path, as the job names it.
    pub paths: Vec<PathBuf>,
    /// Whether each region ends where its target does.
    pub reaches_end: bool,
    /// A trace comes with the bytes that it reads and writes.
    pub trace: Option<(Arc<Trace>, Bytes)>,
    pub file_calls: Option<FileCalls>,
}

impl Placement {
    pub fn of(parts: Vec<FileRegion>) -> Self {
        Self { parts, paths: Vec::new(), reaches_end: true, trace: None, file_calls: None }
    }
}

/// `thread` counts the clones of all the jobs, from zero.
pub fn spec(
    job: &Job,
    thread: usize,
    placement: &Placement,
    rng: &mut Xoshiro256PlusPlus,
    messages: &mut Messages,
) -> Result<WorkloadSpec> {
    let (op, first) = (op(job, placement), placement.parts[0]);
    let (engine, depth) = queue::engine(job, op, messages)?;
    let mode = mode(job, engine);
    let (read_share, pacing) = pacing::of(job, placement, rng, messages)?;
    let (pattern, access) = access::of(job, placement, (op, mode), rng, messages)?;
    let (flush, flush_with) = if placement.file_calls.is_some() {
        (Flush::Never, FlushWith::Fsync)
    } else {
        flushing(job, op)?
    };
    let (data, buffer_pattern) =
        if placement.file_calls.is_some() { (Data::Zeros, None) } else { data(job) };
    check_compress_chunk(job)?;
    let verifies = job.verifies() && placement.file_calls.is_none();
    let contents = Contents {
        buffer_pattern,
        duplicate_share: duplicate_share(job),
        unverified: !verifies,
        skips_read_back: verifies && !job.do_verify,
        read_back: job.reads_back().then(|| read_back(job, placement, pattern, pacing.limit)),
    };
    let durability = Durability {
        writes_through: job.sync.is_some() && matches!(flush, Flush::Every(_)),
        // fio ends each loop as it ends the job.
        flushes_on_close: op.writes_data()
            && (job.fsync_on_close || (job.end_fsync && job.loops > 1)),
        skips_last_flush: matches!(flush, Flush::Every(_)) && !job.end_fsync,
        flushes_in_turn: placement.parts.len() > 1 && matches!(flush, Flush::Every(_)),
        syncs_metadata: job.sync == Some(SyncFlag::All) && op.writes_data(),
        ..Durability::default()
    };
    let traced_blocks =
        placement.trace.iter().flat_map(|(trace, _)| &trace.files).map(|file| file.largest_block);
    Ok(WorkloadSpec {
        targets: vec![first.target],
        op,
        read_share,
        pattern,
        block: traced_blocks.max().or(Some(job.smallest_block())),
        engine,
        mode: Some(mode),
        depth,
        data,
        flush,
        flush_with,
        pages: Some(if job.has_huge_pages { Pages::Huge } else { Pages::Normal }),
        buffer_offset: job.iomem_align,
        allocation: Some(Allocation::Overwrite),
        offset: Some(SizeOrShare::Bytes(first.region.offset)),
        size: Some(SizeOrShare::Bytes(first.region.size)),
        name: Some(job.name().to_owned()),
        access,
        pacing,
        durability,
        queue: queue::tuning(job, thread, (engine, depth))?,
        contents,
        monitoring: monitoring(job, engine, depth),
        tolerated_errors: tolerated_errors(job),
        ..WorkloadSpec::default()
    })
}

fn monitoring(job: &Job, engine: EngineKind, depth: u32) -> Monitoring {
    let queues = !engine.is_synchronous() && (engine.does_io() || depth > 1);
    let counts_depths = queues && (job.has_fio_output || job.write_lat_log.is_some());
    Monitoring {
        counts_depths,
        splits_latency: counts_depths && !job.disable_slat,
        sample_window: job.has_sample_logs().then_some(job.log_window),
        rate_windows: job.has_fio_output.then_some([job.bwavgtime, job.iopsavgtime]),
        traces: job.write_iolog.is_some() && job.ioengine.phase.is_none(),
    }
}

fn tolerated_errors(job: &Job) -> ToleratedErrors {
    let [of_reads, of_writes, of_checks] =
        [0, 1, 2].map(|index| match &job.ignore_error[index][..] {
            [] if job.continue_on_error[index] => vec![libc::EIO, libc::EILSEQ],
            listed => listed.to_vec(),
        });
    ToleratedErrors {
        of_reads,
        of_writes,
        mismatches: of_checks.contains(&libc::EILSEQ) && !job.verify_fatal,
        ends_when_full: job.fill_device,
        spares_others: !job.exitall_on_error,
    }
}

fn read_back(job: &Job, placement: &Placement, pattern: Pattern, limit: Limit) -> ReadBack {
    let regions =
        placement.parts.iter().map(|part| part.region.size.0).fold(0, u64::saturating_add);
    let pass_bytes = limit.bytes.map_or(regions, |bytes| bytes.0.min(regions));
    let (backlog, batch) = (job.verify_backlog, job.verify_backlog_batch);
    // A backlog that the job never reaches is read at its end.
    let all_writes = limit.bytes.map_or(u64::MAX, |bytes| bytes.0 / job.smallest_block().0 + 1);
    let most_writes = match backlog {
        0 => pass_bytes.div_ceil(job.smallest_block().0),
        _ => backlog.min(all_writes),
    };
    ReadBack {
        most_writes,
        batch: (backlog > 0).then(|| if batch == 0 { most_writes } else { batch.min(most_writes) }),
        has_repeats: !matches!(pattern, Pattern::Sequential | Pattern::Random),
    }
}

/// Unless something makes fio change its buffers, every write has the same data.
fn duplicate_share(job: &Job) -> Option<Share> {
    let is_fresh = job.scramble_buffers
        || job.refill_buffers
        || job.buffer_compress_percentage.0 > 0.0
        || job.verifies();
    Some(job.dedupe_percentage).filter(|share| share.0 > 0.0).or((!is_fresh).then_some(Share(1.0)))
}

/// Any chunk that divides 4 KiB leaves each 4 KiB as compressible as iotoll makes it.
fn check_compress_chunk(job: &Job) -> Result<()> {
    let Bytes(chunk) = match job.buffer_compress_chunk {
        Bytes(0) => job.mix(Op::Write).largest(),
        given => given,
    };
    if Bytes::PAGE.0.is_multiple_of(chunk) || !matches!(data(job).0, Data::Compressible { .. }) {
        return Ok(());
    }
    let cause = "compressible data is made in units of 4 KiB";
    Err(job.section.error(&["buffer_compress_chunk"], cause, "give 4k, or leave it out"))
}

fn op(job: &Job, placement: &Placement) -> Op {
    if let Some((trace, _)) = &placement.trace {
        let is_alike = trace.files.iter().all(|file| file.op == trace.files[0].op);
        return if is_alike { trace.files[0].op } else { Op::Mixed };
    }
    match job.directions()[..] {
        _ if job.verifies() && job.verify_only => Op::Read,
        [Op::Write] if placement.file_calls.is_some() => Op::Write,
        _ if placement.file_calls.is_some() => Op::Read,
        [only] => only,
        _ => Op::Mixed,
    }
}

fn mode(job: &Job, engine: EngineKind) -> Mode {
    if job.direct || engine.is_passthrough() {
        Mode::Direct
    } else if job.uncached {
        Mode::Dontcache
    } else if job.pre_read {
        Mode::Cached
    } else {
        Mode::Buffered
    }
}

fn flushing(job: &Job, op: Op) -> Result<(Flush, FlushWith)> {
    let section = &job.section;
    match (job.fsync, job.fdatasync, job.sync) {
        _ if !op.writes_data() => Ok((Flush::Never, FlushWith::Fsync)),
        (0, 0, Some(_)) => Ok((Flush::End, FlushWith::Dsync)),
        (0, 0, None) if job.end_fsync => Ok((Flush::End, FlushWith::Fsync)),
        (0, 0, None) => Ok((Flush::Never, FlushWith::Fsync)),
        (writes, 0, _) => Ok((Flush::Every(writes), FlushWith::Fsync)),
        (0, writes, _) => Ok((Flush::Every(writes), FlushWith::Fdatasync)),
        _ => Err(section.error(&["fsync"], "fdatasync is set too", "choose one of them")),
    }
}

/// Returns the kind of data, and any fixed pattern in it. Verification brings its own.
pub fn data(job: &Job) -> (Data, Option<BufferPattern>) {
    if job.verifies() {
        let method = job.section.last("verify").map(|entry| entry.value.trim());
        let has_headers = method.is_none_or(|method| !method.eq_ignore_ascii_case("pattern"));
        let pattern = job.verify_pattern.clone();
        return (Data::Random, pattern.map(|pattern| BufferPattern { has_headers, ..pattern }));
    }
    let data = match job.buffer_compress_percentage.0 {
        share if share > 0.99 => Data::Zeros,
        share if share > 0.0 => Data::Compressible { ratio: 1.0 / (1.0 - share) },
        _ if job.zero_buffers => Data::Zeros,
        _ => Data::Random,
    };
    (data, job.buffer_pattern.clone())
}
