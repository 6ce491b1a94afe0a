//! Narrows a failed request down to its bad sectors, with few tries, as each may take seconds.

use std::ops::Range;
use std::time::Duration;

use super::Disk;
use super::sweep::Sweep;
use crate::failure::{Failure, Kind};
use crate::record::BadRange;
use crate::runner::block::{ExtentScan, ScanExtent};
use crate::study::{Stop, StudyResult};

const MAX_BAD_RANGES: usize = 1000;
/// So many sectors of a bad range are each tried. After that the steps grow by a share of its
/// length, and after `SLOW_SEARCH_TIME` they double.
const EXACT_SECTORS: u64 = 64;
const STEPS_PER_DOUBLING: u64 = 16;
const SLOW_SEARCH_TIME: Duration = Duration::from_secs(30);
const INTERMITTENT: &str = "intermittent";

impl Sweep {
    pub fn touches_bad(&self, range: &Range<u64>) -> bool {
        self.first_bad_in(range).is_some()
    }

    fn first_bad_in(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let place = self.map.bad.partition_point(|bad| bad.range().end <= range.start);
        let bad = self.map.bad.get(place)?.range();
        (bad.start < range.end && !range.is_empty()).then_some(bad)
    }

    /// Tries all of `range` that is not yet known to be bad.
    pub fn retest(&mut self, disk: &mut dyn Disk, mut range: Range<u64>) -> StudyResult {
        while !range.is_empty() {
            let bad = self.first_bad_in(&range).unwrap_or(range.end..range.end);
            let unknown = range.start..bad.start;
            match self.try_range(disk, &unknown)? {
                Some(failure) => {
                    range.start = self.suspect(&unknown, &failure).start;
                    self.find_bad_range(disk, &ScanExtent::plain(unknown), failure)?;
                }
                None => range.start = bad.end,
            }
        }
        Ok(())
    }

    /// Adds to the map the first bad range that lies behind `failure`.
    pub fn find_bad_range(
        &mut self,
        disk: &mut dyn Disk,
        failed: &ScanExtent,
        failure: Failure,
    ) -> StudyResult {
        if !failure.blames_medium() {
            return Err(failure.into());
        }
        let in_lead_in = failure.offset_bytes.is_some_and(|at| failed.lead_in.contains(&at));
        let suspect =
            self.suspect(if in_lead_in { &failed.lead_in } else { &failed.timed }, &failure);
        let kind = failure.fault.word();
        self.first_failure.get_or_insert(failure);
        match self.locate(disk, suspect.clone()) {
            Ok(bad) => self.add_bad(bad),
            // Whatever ends the search, the failure must not be forgotten.
            Err(stop) => self.add_bad(bad_range(suspect, kind, true)).and(Err(stop)),
        }
    }

    /// Halves `suspect` down to its first bad sector, and follows the damage both ways from there.
    fn locate(&mut self, disk: &mut dyn Disk, suspect: Range<u64>) -> StudyResult<BadRange> {
        let sector = self.map.sector_bytes;
        let (mut rest, mut last_failed) = (suspect.clone(), suspect);
        while rest.end - rest.start > sector {
            let half = rest.start..rest.start + (rest.end - rest.start) / sector / 2 * sector;
            match self.try_range(disk, &half)? {
                Some(_) => (rest, last_failed) = (half.clone(), half),
                None => rest.start = half.end,
            }
        }
        let Some(failure) = self.try_range(disk, &rest)? else {
            return Ok(bad_range(last_failed, INTERMITTENT.to_owned(), false));
        };
        let [before, after] =
            [self.bad_sectors_from(disk, &rest, -1)?, self.bad_sectors_from(disk, &rest, 1)?];
        let range = rest.start - before * sector..rest.end + after * sector;
        Ok(bad_range(range, failure.fault.word(), before.max(after) > EXACT_SECTORS))
    }

    /// Returns the range of the request that failed. A flush does not say which that was.
    fn suspect(&self, within: &Range<u64>, failure: &Failure) -> Range<u64> {
        let Some(at) = failure.offset_bytes.filter(|at| within.contains(at)) else {
            return within.clone();
        };
        let start = at - (at - within.start) % self.map.sector_bytes;
        start..within.end.min(start + self.block_bytes)
    }

    /// Returns how many bad sectors follow `origin` in `direction`, short of those already known.
    fn bad_sectors_from(
        &mut self,
        disk: &mut dyn Disk,
        origin: &Range<u64>,
        direction: i64,
    ) -> StudyResult<u64> {
        let (sector, region) = (self.map.sector_bytes, &self.cells.region);
        let known = self.map.bad.iter().map(BadRange::range);
        let room = if direction > 0 {
            let starts = known.map(|bad| bad.start).filter(|start| *start >= origin.end);
            starts.min().unwrap_or(region.end) - origin.end
        } else {
            let ends = known.map(|bad| bad.end).filter(|end| *end <= origin.start);
            origin.start - ends.max().unwrap_or(region.start)
        } / sector;

        let slow_until = disk.elapsed() + SLOW_SEARCH_TIME;
        // These count sectors from the origin, to the farthest known bad and the nearest known good.
        let (mut bad, mut good, mut has_overshot) = (0, room + 1, false);
        while bad + 1 < good {
            let step = if has_overshot {
                (good - bad) / 2
            } else if bad <= EXACT_SECTORS {
                1
            } else if disk.elapsed() < slow_until {
                bad / STEPS_PER_DOUBLING
            } else {
                bad
            };
            let tried = (bad + step).min(good - 1);
            let start = origin.start.saturating_add_signed(direction * (tried * sector) as i64);
            match self.try_range(disk, &(start..start + sector))? {
                Some(_) => bad = tried,
                None => (good, has_overshot) = (tried, true),
            }
        }
        Ok(bad)
    }

    /// Returns what is wrong in `range`, if anything.
    pub fn try_range(
        &mut self,
        disk: &mut dyn Disk,
        range: &Range<u64>,
    ) -> StudyResult<Option<Failure>> {
        if range.is_empty() {
            return Ok(None);
        }
        let extents = vec![ScanExtent::plain(range.clone())];
        let timings = self.scan(
            disk,
            ExtentScan { extents, one_by_one: true, ..ExtentScan::default() },
            None,
        )?;
        match timings.failure {
            Some(failure) if !failure.blames_medium() => Err(failure.into()),
            None if timings.seconds.is_empty() => Err(Stop::Interrupted),
            failure => Ok(failure),
        }
    }

    pub fn add_bad(&mut self, range: BadRange) -> StudyResult {
        let bad = &mut self.map.bad;
        bad.insert(bad.partition_point(|known| known.offset_bytes < range.offset_bytes), range);
        bad.dedup_by(|next, known| {
            let joins = next.offset_bytes <= known.range().end && next.kind == known.kind;
            if joins {
                known.length_bytes = known.range().end.max(next.range().end) - known.offset_bytes;
                known.sampled |= next.sampled;
            }
            joins
        });
        if bad.len() < MAX_BAD_RANGES {
            return Ok(());
        }
        let cause = format!("gave up after {MAX_BAD_RANGES} bad ranges");
        Err(Stop::Failed(Failure::new(Kind::Io, cause, "copy off what you can, and replace it")))
    }
}

pub fn bad_range(range: Range<u64>, kind: String, sampled: bool) -> BadRange {
    BadRange { offset_bytes: range.start, length_bytes: range.end - range.start, kind, sampled }
}
