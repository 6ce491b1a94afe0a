//! What the mechanics and the interface can do apart from the medium: access time and burst rate.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Disk;
use super::sweep::{ScanOptions, Sweep};
use crate::analysis::median;
use crate::record::{Point, Seek};
use crate::runner::block::ScanExtent;
use crate::study::StudyResult;

/// Seeks cover these shares of the span. The longest can still land somewhere new, past any cache.
const DISTANCES: [f64; 8] = [0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.95];
/// The wait for the sector to come round is anything up to a revolution, so one try says little.
const TRIES: usize = 15;

/// Measures the access time and the burst rate, if the sweep reads.
pub fn measure(sweep: &mut Sweep, disk: &mut dyn Disk, time: Duration) -> StudyResult {
    if sweep.writes {
        return Ok(());
    }
    seeks(sweep, disk, time)?;
    burst(sweep, disk, time / 4)
}

fn seeks(sweep: &mut Sweep, disk: &mut dyn Disk, time: Duration) -> StudyResult {
    let sector = sweep.map.sector_bytes;
    let (first, sectors) = (sweep.cells.region.start, sweep.span_bytes() / sector);
    let mut distances = DISTANCES.map(|share| (sectors as f64 * share) as u64).to_vec();
    distances.retain(|distance| *distance > 0);
    distances.dedup();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(sweep.case as u64);
    let sector_at = |index: u64| first + index * sector..first + (index + 1) * sector;
    // Each jump goes backwards, where no drive has read ahead.
    let jump = |&distance: &u64| {
        let to = rng.random_range(0..sectors - distance);
        ScanExtent { lead_in: sector_at(to + distance), timed: sector_at(to) }
    };
    let jumps: Vec<_> = distances.iter().cycle().take(TRIES * distances.len()).map(jump).collect();
    let timings = time_each(sweep, disk, jumps, time)?;
    let seek = |distance: &u64| {
        let distance_bytes = distance * sector;
        let alike = timings.iter().filter(|(jumped, _)| *jumped == distance_bytes);
        Some(Seek { distance_bytes, seconds: median(alike.map(|(_, seconds)| *seconds))? })
    };
    sweep.map.seeks = distances.iter().filter_map(seek).collect();
    Ok(())
}

fn burst(sweep: &mut Sweep, disk: &mut dyn Disk, time: Duration) -> StudyResult {
    let Some(offset_bytes) = sweep.map.points.first().map(|point| point.offset_bytes) else {
        return Ok(());
    };
    let (length_bytes, block) = (sweep.block_bytes, offset_bytes..offset_bytes + sweep.block_bytes);
    let again = ScanExtent { lead_in: block.clone(), timed: block };
    let timings = time_each(sweep, disk, vec![again; TRIES], time)?;
    let seconds = median(timings.into_iter().map(|(_, seconds)| seconds));
    sweep.map.burst = seconds.map(|seconds| Point { offset_bytes, length_bytes, seconds });
    Ok(())
}

/// Returns how far each extent lay from its lead-in, and its seconds.
fn time_each(
    sweep: &mut Sweep,
    disk: &mut dyn Disk,
    extents: Vec<ScanExtent>,
    time: Duration,
) -> StudyResult<Vec<(u64, f64)>> {
    let (mut timings, mut asked) = (Vec::new(), extents.clone().into_iter());
    let options = ScanOptions { time: Some(time), round: None, one_by_one: true };
    sweep.scan_extents(disk, extents, options, |sweep, timed, seconds| {
        let from = asked.next().map(|one| one.lead_in).filter(|from| !sweep.touches_bad(from));
        timings.extend(from.map(|from| from.start - timed.start).zip(seconds));
    })?;
    Ok(timings)
}
