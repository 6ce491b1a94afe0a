//! Where the requests of a job go, and in which order.

use std::num::NonZeroU32;
use std::sync::Arc;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Placement;
use crate::failure::Result;
use crate::fio::job::{Distribution, Job, direction};
use crate::fio::section::Messages;
use crate::plan::{
    Access, Band, BetweenPasses, BlockSizes, Bytes, FileRegion, Files, Hint, Mode, Op, Pattern,
    Share, SizeOrShare, Stepping,
};

pub fn of(
    job: &Job,
    placement: &Placement,
    (op, mode): (Op, Mode),
    rng: &mut Xoshiro256PlusPlus,
    messages: &mut Messages,
) -> Result<(Pattern, Access)> {
    let given = Access {
        files: files(job, &placement.parts)?,
        keeps_cache: !job.invalidate,
        trace: placement.trace.as_ref().map(|(trace, _)| Arc::clone(trace)),
        file_calls: placement.file_calls.clone(),
        ..Access::default()
    };
    if given.trace.is_some() || given.file_calls.is_some() {
        return Ok((Pattern::Sequential, given));
    }
    let (sizes, stepping) = (sizes(job), stepping(job)?);
    let (mut pattern, align) = pattern(job)?;
    let varies = job.directions().into_iter().any(|op| job.mix(op).sizes().count() > 1);
    if pattern == Pattern::Random && varies && stepping.is_some() {
        pattern = Pattern::Uniform;
    } else if pattern == Pattern::Random && varies {
        messages.note(format!("{} keeps to its mix of sizes; fio shortens a request that meets a block it has done, and so makes more.", job.section));
    }
    if job.rw.trims_first && job.mix(Op::Trim) != job.mix(Op::Write) {
        return Err(job.section.error(
            &["bs"],
            "each trim covers just the write that follows it",
            "give both one size",
        ));
    }
    let hint = job.fadvise_hint.or((pattern == Pattern::Sequential).then_some(Hint::Sequential));
    // Offsets that are drawn never come to an end, where fio would drop the cache.
    let has_passes = matches!(pattern, Pattern::Sequential | Pattern::Random);
    let access = Access {
        sizes,
        align,
        bands: bands(job, placement.parts[0].region.size)?,
        directions_apart: op == Op::Mixed && (!job.rw.is_random || stepping.is_some()),
        seed: (job.randrepeat || job.randseed.is_some()).then(|| rng.random()),
        hint: hint
            .filter(|hint| mode != Mode::Direct && (op != Op::Write || *hint == Hint::NoReuse)),
        repeats_trims: op == Op::Trim,
        between_passes: if has_passes { BetweenPasses::EvictClean } else { BetweenPasses::Keep },
        stepping,
        trims_first: job.rw.trims_first && op == Op::Write,
        ..given
    };
    Ok((pattern, access))
}

fn stepping(job: &Job) -> Result<Option<Stepping>> {
    if !job.rw.is_random {
        return Ok((job.rw.step != 0).then_some(Stepping::Gap(job.rw.step)));
    }
    let shares: Vec<_> =
        job.directions().iter().map(|op| job.percentage_random[direction(*op)]).collect();
    let refuse = |cause| {
        Err(job.section.error(&["percentage_random"], cause, "give one percentage, and a plain rw"))
    };
    match NonZeroU32::new(job.rw.step as u32).filter(|requests| requests.get() > 1) {
        _ if shares.iter().any(|share| *share != shares[0]) => {
            refuse("reads and writes cannot differ in it")
        }
        Some(_) if shares[0].0 < 1.0 => refuse("rw already says how often an offset is random"),
        Some(requests) => Ok(Some(Stepping::Runs { requests, repeats: job.repeats_offsets })),
        None => Ok((shares[0].0 < 1.0).then_some(Stepping::Random(shares[0]))),
    }
}

/// Returns the pattern, and the alignment of its offsets if that is not the smallest block.
fn pattern(job: &Job) -> Result<(Pattern, Option<Bytes>)> {
    if !job.rw.is_random {
        return Ok((Pattern::Sequential, None));
    }
    let aligns: Vec<_> = job.directions().iter().map(|op| job.blockalign[direction(*op)]).collect();
    let align = aligns[0].filter(|align| *align != job.smallest_block());
    let refuse = |cause| Err(job.section.error(&["ba"], cause, "give one for all, or none"));
    match &job.random_distribution {
        _ if aligns.iter().any(|other| *other != aligns[0]) => {
            refuse("reads and writes cannot be aligned differently")
        }
        Distribution::Skewed(_) if align.is_some() => {
            refuse("that distribution chooses among whole blocks")
        }
        Distribution::Skewed(pattern) => Ok((*pattern, None)),
        // fio's `lfsr` repeats no block, even with `norandommap`.
        Distribution::None if (!job.norandommap || job.uses_lfsr) && align.is_none() => {
            Ok((Pattern::Random, None))
        }
        _ => Ok((Pattern::Uniform, align)),
    }
}

fn bands(job: &Job, Bytes(whole): Bytes) -> Result<Option<Arc<[Band]>>> {
    let zones = match &job.random_distribution {
        Distribution::Bands(zones) if job.rw.is_random => zones,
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

fn files(job: &Job, parts: &[FileRegion]) -> Result<Option<Files>> {
    let (service, turn_ios) = job.file_service_type;
    if (1..parts.len()).contains(&(job.openfiles as usize)) {
        let cause = "fio would open files on the clock, and iotoll opens them all before it starts";
        let cure = "leave it out; `iotoll files` times opening files";
        return Err(job.section.error(&["openfiles"], cause, cure));
    }
    Ok((parts.len() > 1).then(|| Files { parts: parts.into(), service, turn_ios }))
}
