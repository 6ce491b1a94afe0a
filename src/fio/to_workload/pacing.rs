//! When a job makes its requests, and when it stops.

use std::num::NonZeroU64;
use std::time::Duration;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Placement;
use crate::failure::Result;
use crate::fio::job::{Job, direction};
use crate::fio::section::Messages;
use crate::plan::{
    Bounds, Bytes, DirectionRates, LatencyTarget, Limit, Op, Pacing, Phase, Share, SizeOrShare,
    Speed, Think,
};

/// A shorter try of a depth would say little of its latency.
const MIN_LATENCY_WINDOW: Duration = Duration::from_millis(100);

/// Returns the share of reads, and the pacing.
pub fn of(
    job: &Job,
    placement: &Placement,
    rng: &mut Xoshiro256PlusPlus,
    messages: &mut Messages,
) -> Result<(Share, Pacing)> {
    let (read_share, rates) = rates(job, messages)?;
    let (shortest_delay, longest_delay) = job.startdelay;
    let think = NonZeroU64::new(job.thinktime_blocks)
        .map(|after_ios| Think { time: job.thinktime, after_ios });
    let limit = match &placement.trace {
        Some((trace, bytes)) => {
            let least = trace.files.iter().map(|file| file.largest_block).max();
            Limit { time: job.runtime, bytes: least.max(Some(*bytes)) }
        }
        None => limit(job, placement, messages),
    };
    let pacing = Pacing {
        limit,
        paces_bytes: job.directions().into_iter().all(|op| job.rate[direction(op)] > 0),
        is_poisson: job.is_poisson && (rates.iops.is_some() || rates.direction_rates.is_some()),
        bounds: bounds(job)?,
        latency_target: (!job.latency_target.is_zero()).then(|| LatencyTarget {
            latency: job.latency_target,
            share: Share(job.latency_percentile / 100.0),
            window: job.latency_window.max(MIN_LATENCY_WINDOW),
            keeps_running: job.latency_run,
        }),
        delay: rng.random_range(shortest_delay..=longest_delay),
        think: think.and_then(Think::unless_zero),
        ends_all: job.exitall,
        ..rates
    };
    Ok((read_share, pacing))
}

/// Returns the share of reads, and the pace. fio paces each direction by itself, so two rates
/// decide the mix wherever the target keeps up.
fn rates(job: &Job, messages: &mut Messages) -> Result<(Share, Pacing)> {
    let (section, blame) = (&job.section, ["rate", "rate_iops"]);
    let (mut speeds, mut limits) = (Vec::new(), Vec::new());
    for op in job.directions() {
        let (bytes, iops) = (job.rate[direction(op)], job.rate_iops[direction(op)]);
        if bytes > 0 && iops > 0 {
            return Err(section.error(&blame, "rate_iops is set too", "choose one of them"));
        }
        speeds.push(speed(bytes, iops));
        limits.push(match speed(bytes, iops) {
            Some(Speed::BytesPerSecond(rate)) => Some(rate / job.mix(op).mean_bytes()),
            other => other.map(|_| iops as f64),
        });
    }
    let direction_rates = match speeds[..] {
        [reads, writes] if reads.or(writes).is_some() => {
            Some(DirectionRates { most: [reads, writes], read_share: job.rwmixread })
        }
        _ => None,
    };
    let paced = |iops| Pacing { iops, direction_rates, ..Pacing::default() };
    match limits[..] {
        [only] => Ok((job.rwmixread, paced(only))),
        [Some(reads), Some(writes)] => {
            let share = Share(reads / (reads + writes));
            if (share.0 - job.rwmixread.0).abs() > 0.01 {
                let percent = crate::plan::format::percent(share.0);
                messages.warn(format!(
                    "{section}: as in fio, reads and writes each keep to the rate, so {percent} of \
                     the requests are reads, not {}",
                    job.rwmixread
                ));
            }
            Ok((share, paced(Some(reads + writes))))
        }
        _ => Ok((job.rwmixread, paced(None))),
    }
}

/// A rate of zero is no rate, and a rate in bytes wins over one in IOPS.
fn speed(bytes: u64, iops: u64) -> Option<Speed> {
    match (bytes, iops) {
        (0, 0) => None,
        (0, iops) => Some(Speed::Iops(iops as f64)),
        (bytes, _) => Some(Speed::BytesPerSecond(bytes as f64)),
    }
}

fn bounds(job: &Job) -> Result<Option<Bounds>> {
    for (option, least, most) in
        [("rate_min", job.rate_min, job.rate), ("rate_iops_min", job.rate_iops_min, job.rate_iops)]
    {
        if least.into_iter().zip(most).any(|(least, most)| most > 0 && most < least) {
            return Err(job.section.error(&[option], "it is above the job's rate", "lower it"));
        }
    }
    let min_rate = [0, 1, 2].map(|at| speed(job.rate_min[at], job.rate_iops_min[at]));
    let max_latency = job.max_latency.map(|most| Some(most).filter(|most| !most.is_zero()));
    let is_bounded = min_rate != [None; 3] || max_latency != [None; 3];
    Ok(is_bounded.then_some(Bounds { max_latency, min_rate, cycle: job.rate_cycle }))
}

fn limit(job: &Job, placement: &Placement, messages: &mut Messages) -> Limit {
    let block = job.smallest_block().0;
    let in_blocks = |Bytes(bytes)| bytes.next_multiple_of(block);
    let regions = placement
        .parts
        .iter()
        .map(|part| pass_bytes(job, part.region.size.0, placement.reaches_end))
        .fold(0, u64::saturating_add);
    let regions = regions.min(Bytes::LARGEST.0);
    let pass = match job.size {
        Some(SizeOrShare::Bytes(size)) if job.ioengine.phase.is_none() => {
            regions.min(in_blocks(size))
        }
        _ => regions,
    };
    let asked = job.io_size.map_or(pass, |size| in_blocks(size.of(Bytes(pass), Bytes(1))));
    // What is read back counts against `io_size`, which fio looks at after each pass.
    let asked = match job.rw.op {
        Op::Write if job.reads_back() && asked > pass && pass > 0 => {
            asked.div_ceil(2 * pass).saturating_mul(pass)
        }
        _ => asked,
    };
    // `loops` repeats a pass, or as much of one as is asked for.
    let amount = asked.max(asked.min(pass).saturating_mul(job.loops.into()));
    let counted = job.number_ios.map(|ios| ios as f64 * f64::from(job.loops) * mean_block(job));
    let is_timed = job.time_based && job.runtime.is_some();
    if job.ioengine.phase == Some(Phase::Delete) {
        return Limit { time: job.runtime, bytes: Some(Bytes(amount.min(regions))) };
    }
    if let Some(entry) = job.section.last("time_based")
        && job.time_based
        && !is_timed
    {
        messages.warn(format!("{entry} needs a runtime, and is left out, as in fio"));
    }
    let bytes = [(!is_timed).then_some(amount), counted.map(|bytes| bytes as u64)];
    let largest = job.directions().into_iter().map(|op| job.mix(op).largest()).max();
    let bytes = bytes.into_iter().flatten().min().map(|bytes| Bytes(bytes).min(Bytes::LARGEST));
    Limit { time: job.runtime, bytes: bytes.map(|bytes| bytes.max(largest.unwrap_or(bytes))) }
}

/// With gaps, fio goes round again to make up the size only if a gap is what passes the file's end.
fn pass_bytes(job: &Job, region_bytes: u64, reaches_end: bool) -> u64 {
    let block = job.smallest_block().0;
    let Ok(gap @ 1..) = u64::try_from(if job.rw.is_random { 0 } else { job.rw.step }) else {
        return region_bytes;
    };
    let requests = region_bytes.saturating_sub(block) / (block + gap) + 1;
    let end = (requests - 1) * (block + gap) + block;
    if reaches_end && end < region_bytes && end + gap >= region_bytes {
        region_bytes
    } else {
        requests * block
    }
}

fn mean_block(job: &Job) -> f64 {
    let mean = |op| job.mix(op).mean_bytes();
    match job.directions()[..] {
        [only] => mean(only),
        _ => job.rwmixread.0 * mean(Op::Read) + (1.0 - job.rwmixread.0) * mean(Op::Write),
    }
}
