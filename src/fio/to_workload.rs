//! Turns one clone of a job into the spec for one workload.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::{Distribution, Job, SyncFlag, direction};
use super::section::Messages;
use crate::failure::Result;
use crate::plan::{
    Access, Allocation, Band, Batching, BlockSizes, Bytes, Contents, Data, Durability, EngineKind,
    FileRegion, Files, Flush, FlushWith, Hint, Limit, Mode, Op, Pacing, Pages, Pattern,
    QueueTuning, Ring, Share, SizeOrShare, Think, WorkloadSpec,
};

pub fn spec(
    job: &Job,
    clone: u32,
    parts: &[FileRegion],
    rng: &mut Xoshiro256PlusPlus,
    messages: &mut Messages,
) -> Result<WorkloadSpec> {
    let op = op(job);
    let (engine, depth) = engine(job, messages)?;
    let (pattern, align) = pattern(job)?;
    let (read_share, iops) = pace(job, messages)?;
    let (flush, flush_with) = flushing(job)?;
    let (data, buffer_pattern) = data(job);
    let mode = mode(job, engine);
    let (shortest_delay, longest_delay) = job.length.delay;
    let hint = job.cache.hint.or((pattern == Pattern::Sequential).then_some(Hint::Sequential));
    let think = NonZeroU64::new(job.thinktime_blocks)
        .map(|after_ios| Think { time: job.thinktime, after_ios });
    let pacing = Pacing {
        limit: limit(job, parts, messages),
        iops,
        paces_bytes: job.directions().into_iter().all(|op| job.rate_bytes[direction(op)] > 0),
        delay: rng.random_range(shortest_delay..=longest_delay),
        think: if job.thinktime.is_zero() { None } else { think },
        ends_all: job.length.ends_all,
    };
    let access = Access {
        sizes: sizes(job),
        align,
        bands: bands(job, parts[0].region.size)?,
        directions_apart: op == Op::Mixed && !job.is_random,
        files: files(job, parts, messages),
        seed: (job.randrepeat || job.seed.is_some()).then(|| rng.random()),
        hint: if mode == Mode::Direct || op == Op::Write { None } else { hint },
        keeps_cache: !job.cache.invalidate,
    };
    let contents = Contents {
        buffer_pattern,
        unverified: !job.data.verify,
        skips_read_back: job.data.verify && !job.data.do_verify,
    };
    let durability = Durability {
        writes_through: job.flush.flag.is_some() && matches!(flush, Flush::Every(_)),
        flushes_on_close: job.flush.on_close && op.writes_data(),
        syncs_metadata: job.flush.flag == Some(SyncFlag::All) && op.writes_data(),
    };
    let mut cpus = job.cpus.clone();
    if job.splits_cpus && !cpus.is_empty() {
        cpus = vec![cpus[clone as usize % cpus.len()]];
    }
    Ok(WorkloadSpec {
        targets: vec![parts[0].target],
        op,
        read_share,
        pattern,
        block: Some(job.smallest_block()),
        engine,
        mode: Some(mode),
        depth,
        data,
        flush,
        flush_with,
        pages: Some(if job.has_huge_pages { Pages::Huge } else { Pages::Normal }),
        allocation: Some(Allocation::Overwrite),
        offset: Some(SizeOrShare::Bytes(parts[0].region.offset)),
        size: Some(SizeOrShare::Bytes(parts[0].region.size)),
        name: Some(job.name().to_owned()),
        access,
        pacing,
        durability,
        queue: QueueTuning { batching: batching(job, depth), ring: ring(job, engine), cpus },
        contents,
        ..WorkloadSpec::default()
    })
}

fn op(job: &Job) -> Op {
    match job.directions()[..] {
        _ if job.data.verify && job.data.verify_only => Op::Read,
        [only] => only,
        _ => Op::Mixed,
    }
}

/// The engine, and the depth that it runs at.
fn engine(job: &Job, messages: &mut Messages) -> Result<(EngineKind, u32)> {
    let (queue, section) = (&job.queue, &job.section);
    for (option, is_set) in [
        ("hipri", queue.hipri),
        ("sqthread_poll", queue.sqthread_poll),
        ("fixedbufs", queue.fixedbufs && !queue.engine.uses_ring()),
        ("registerfiles", queue.registerfiles && !queue.engine.uses_ring()),
    ] {
        if is_set && queue.engine != EngineKind::Uring {
            let cause = "it is offered only with ioengine=io_uring";
            return Err(section.error(&[option], cause, "use that engine, or leave this out"));
        }
    }
    let engine = match (queue.engine, queue.hipri, queue.sqthread_poll) {
        (_, true, true) => {
            let cause = "the device and the submissions cannot both be polled";
            return Err(section.error(&["hipri"], cause, "leave out hipri or sqthread_poll"));
        }
        // fio, too, makes one plain call for each trim.
        (EngineKind::Aio | EngineKind::Uring, ..) if job.op == Op::Trim => EngineKind::Sync,
        (_, true, _) => EngineKind::UringIopoll,
        (_, _, true) => EngineKind::UringSqpoll,
        (EngineKind::Sg, ..) if job.cache.direct || job.flush.flag.is_some() => EngineKind::Scsi,
        (engine, ..) => engine,
    };
    let depth = if engine.is_synchronous() { 1 } else { queue.depth };
    if let Some(entry) = section.last("iodepth")
        && depth < queue.depth
    {
        messages.note(format!("{entry} has no effect, as in fio: the requests are synchronous."));
    }
    Ok((engine, depth))
}

fn mode(job: &Job, engine: EngineKind) -> Mode {
    if job.cache.direct || engine.is_passthrough() {
        Mode::Direct
    } else if job.cache.uncached {
        Mode::Dontcache
    } else if job.cache.pre_read {
        Mode::Cached
    } else {
        Mode::Buffered
    }
}

/// The pattern, and the alignment of its offsets if that is not the smallest block.
fn pattern(job: &Job) -> Result<(Pattern, Option<Bytes>)> {
    if !job.is_random {
        return Ok((Pattern::Sequential, None));
    }
    let aligns: Vec<_> = job.directions().iter().map(|op| job.align[direction(*op)]).collect();
    let align = aligns[0].filter(|align| *align != job.smallest_block());
    let refuse = |cause| Err(job.section.error(&["ba"], cause, "give one for all, or none"));
    match &job.distribution {
        _ if aligns.iter().any(|other| *other != aligns[0]) => {
            refuse("reads and writes cannot be aligned differently")
        }
        Distribution::Skewed(_) if align.is_some() => {
            refuse("that distribution chooses among whole blocks")
        }
        Distribution::Skewed(pattern) => Ok((*pattern, None)),
        Distribution::None if !job.norandommap && align.is_none() => Ok((Pattern::Random, None)),
        _ => Ok((Pattern::Uniform, align)),
    }
}

fn bands(job: &Job, Bytes(whole): Bytes) -> Result<Option<Arc<[Band]>>> {
    let zones = match &job.distribution {
        Distribution::Bands(zones) if job.is_random => zones,
        _ => return Ok(None),
    };
    let band = |&(ios, zone): &(Share, SizeOrShare)| match zone {
        SizeOrShare::Share(region) => Band { ios, region },
        SizeOrShare::Bytes(size) => Band { ios, region: Share(size.0 as f64 / whole as f64) },
    };
    let bands: Arc<[_]> = zones.iter().map(band).collect();
    if bands.iter().map(|band| band.region.0).sum::<f64>() > 1.0 + 1e-9 {
        let cause = "the stretches come to more than the region";
        return Err(job.section.error(&["random_distribution"], cause, "shorten them"));
    }
    Ok(Some(bands))
}

fn sizes(job: &Job) -> Option<BlockSizes> {
    let directions = job.directions();
    let (read, write) = (job.mix(directions[0]), job.mix(directions[directions.len() - 1]));
    (read != write || read.sizes().count() > 1).then_some(BlockSizes { read, write })
}

/// The share of reads, and the requests each second if they are limited. fio paces each direction
/// by itself, so two rates decide the mix.
fn pace(job: &Job, messages: &mut Messages) -> Result<(Share, Option<f64>)> {
    let (section, blame) = (&job.section, ["rate", "rate_iops"]);
    let mut limits = Vec::new();
    for op in job.directions() {
        limits.push(match (job.rate_bytes[direction(op)], job.rate_iops[direction(op)]) {
            (0, 0) => None,
            (0, iops) => Some(iops as f64),
            (bytes, 0) => Some(bytes as f64 / job.mix(op).mean_bytes()),
            _ => {
                return Err(section.error(&blame, "rate_iops is set too", "choose one of them"));
            }
        });
    }
    match limits[..] {
        [only] => Ok((job.read_share, only)),
        [Some(reads), Some(writes)] => {
            let share = Share(reads / (reads + writes));
            if (share.0 - job.read_share.0).abs() > 0.005 {
                let percent = crate::plan::format::percent(share.0);
                messages.warn(format!(
                    "{section}: as in fio, reads and writes each keep to the rate, so {percent} of \
                     the requests are reads, not {}",
                    job.read_share
                ));
            }
            Ok((share, Some(reads + writes)))
        }
        [None, None] => Ok((job.read_share, None)),
        _ => {
            let cause = "a mix cannot be paced in one direction only";
            Err(section.error(&blame, cause, "give both a rate, or make them two jobs"))
        }
    }
}

fn limit(job: &Job, parts: &[FileRegion], messages: &mut Messages) -> Limit {
    let (length, block) = (&job.length, job.smallest_block().0);
    let in_blocks = |Bytes(bytes)| bytes.next_multiple_of(block);
    let regions = parts.iter().map(|part| part.region.size.0).fold(0, u64::saturating_add);
    let regions = regions.min(Bytes::LARGEST.0);
    let pass = match job.files.size {
        Some(SizeOrShare::Bytes(size)) => regions.min(in_blocks(size)),
        _ => regions,
    };
    let asked = length.io_size.map_or(pass, |size| in_blocks(size.of(Bytes(pass), Bytes(1))));
    // `loops` repeats a pass, or as much of one as is asked for.
    let amount = asked.max(asked.min(pass).saturating_mul(length.loops.into()));
    let counted = length.ios.map(|ios| ios as f64 * f64::from(length.loops) * mean_block(job));
    let is_timed = length.time_based && length.runtime.is_some();
    if let Some(entry) = job.section.last("time_based")
        && length.time_based
        && !is_timed
    {
        messages.warn(format!("{entry} needs a runtime, and is left out, as in fio"));
    }
    if job.op == Op::Trim && (is_timed || amount > regions) {
        let section = &job.section;
        messages.warn(format!("{section} ends after one pass; fio would trim the holes again"));
    }
    let bytes = [(!is_timed).then_some(amount), counted.map(|bytes| bytes as u64)];
    let largest = job.directions().into_iter().map(|op| job.mix(op).largest()).max();
    let bytes = bytes.into_iter().flatten().min().map(|bytes| Bytes(bytes).min(Bytes::LARGEST));
    Limit { time: length.runtime, bytes: bytes.map(|bytes| bytes.max(largest.unwrap_or(bytes))) }
}

fn mean_block(job: &Job) -> f64 {
    let mean = |op| job.mix(op).mean_bytes();
    match job.directions()[..] {
        [only] => mean(only),
        _ => job.read_share.0 * mean(Op::Read) + (1.0 - job.read_share.0) * mean(Op::Write),
    }
}

fn files(job: &Job, parts: &[FileRegion], messages: &mut Messages) -> Option<Files> {
    let options = &job.files;
    let at_once =
        NonZeroU32::new(options.at_once).filter(|open| (open.get() as usize) < parts.len());
    if let Some(entry) = at_once.and(job.section.last("openfiles")) {
        messages.note(format!("{entry} shapes the order; all files are opened before the timing."));
    }
    let (service, turn_ios) = (options.service, options.turn_ios);
    (parts.len() > 1).then(|| Files { parts: parts.into(), service, turn_ios, at_once })
}

fn flushing(job: &Job) -> Result<(Flush, FlushWith)> {
    let (flush, section) = (&job.flush, &job.section);
    match (flush.fsync_after, flush.fdatasync_after, flush.flag) {
        _ if !op(job).writes_data() => Ok((Flush::Never, FlushWith::Fsync)),
        (0, 0, Some(_)) => Ok((Flush::End, FlushWith::Dsync)),
        (0, 0, None) if flush.at_end => Ok((Flush::End, FlushWith::Fsync)),
        (0, 0, None) => Ok((Flush::Never, FlushWith::Fsync)),
        (writes, 0, _) => Ok((Flush::Every(writes), FlushWith::Fsync)),
        (0, writes, _) => Ok((Flush::Every(writes), FlushWith::Fdatasync)),
        _ => Err(section.error(&["fsync"], "fdatasync is set too", "choose one of them")),
    }
}

/// The kind of data, and any fixed pattern that replaces it. Verification brings its own data.
pub fn data(job: &Job) -> (Data, Option<Arc<[u8]>>) {
    if job.data.verify {
        return (Data::Random, None);
    }
    let data = match job.data.compressible.0 {
        share if share > 0.99 => Data::Zeros,
        share if share > 0.0 => Data::Compressible { ratio: 1.0 / (1.0 - share) },
        _ if job.data.zeros => Data::Zeros,
        _ => Data::Random,
    };
    (data, job.data.buffer_pattern.clone())
}

fn batching(job: &Job, depth: u32) -> Batching {
    let queue = &job.queue;
    Batching {
        // To fio, zero means all. iotoll submits a whole queue by default only if it is short.
        submit: NonZeroU32::new(if queue.submit == 0 { depth } else { queue.submit.min(depth) })
            .filter(|submit| submit.get() < depth || depth > Batching::MIN_USUAL),
        min_complete: Some(queue.complete.min(depth))
            .filter(|complete| *complete != 1 && !queue.engine.is_synchronous()),
        max_reap: queue
            .complete_max
            .and_then(|most| NonZeroU32::new(most.max(queue.complete).max(1)))
            .filter(|most| most.get() < depth),
        low_watermark: queue.low.filter(|low| *low < depth),
    }
}

fn ring(job: &Job, engine: EngineKind) -> Ring {
    let queue = &job.queue;
    Ring {
        unregistered_buffers: engine.uses_ring() && !queue.fixedbufs,
        unregistered_files: engine.uses_ring() && !queue.registerfiles && !queue.sqthread_poll,
        poller_cpu: if engine == EngineKind::UringSqpoll { queue.poller_cpu } else { None },
    }
}
