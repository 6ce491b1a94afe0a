//! Finds from a few stamped writes whether a drive holds what it claims, and if not, how much.
//!
//! A counterfeit wraps its addresses round, drops the writes beyond its real end, or does both. Most
//! keep the latest of those writes in a cache, which only more writes beyond the real end evict. So
//! markers are written all over, then a long stretch at the claimed end, and only then are they read.

use std::iter::successors;
use std::ops::Range;
use std::time::Duration;

use super::bad_sectors::bad_range;
use super::sweep::Sweep;
use super::{Disk, Timings};
use crate::failure::Failure;
use crate::plan::Bytes;
use crate::record::CapacityCheck;
use crate::runner::block::{ExtentScan, ScanExtent};
use crate::study::{Stop, StudyResult};

/// A cache is evicted in pieces that double from the first length to the second.
const SHORTEST_PIECE: Bytes = Bytes::mib(1);
const LONGEST_PIECE: Bytes = Bytes::mib(16);
const EVICTION_BYTES: u64 = CapacityCheck::LARGEST_CACHE_BYTES + 2 * LONGEST_PIECE.0;
/// Each marker lies one part in so many further in than the last, so one eviction gives the size within 4%.
const MARKER_PARTS: u64 = 24;
/// Near the start, they are no closer than one part in so many of the region.
const CLOSEST_MARKER_PARTS: u64 = 1 << 17;
/// Where evictions are quick, rounds of so many more markers find the exact end.
const REFINING_MARKERS: u64 = 64;
const REFINING_TIME: Duration = Duration::from_secs(15);
/// This share of the markers beyond a real end is lost. Some fakes keep their last sectors.
const LOST_SHARE: f64 = 0.9;
/// An eviction leaves this much of `--max-write` for markers and the map, or a quarter if less.
const SPARE_WRITES: Bytes = Bytes::mib(16);

/// An eviction is the writes that push the markers out of a cache.
#[derive(Default)]
struct Eviction {
    /// The pieces begin at these offsets, from the claimed end down.
    starts: Vec<u64>,
    /// The first pieces failed in this way, if later ones pushed them out too.
    overflow: Option<Failure>,
    is_cut_short: bool,
}

/// Two cases of one target write and read the stamps. The results go in the reader's map.
pub struct CapacityTest<'a> {
    pub writer: &'a mut Sweep,
    pub reader: &'a mut Sweep,
    pub disk: &'a mut dyn Disk,
}

impl CapacityTest<'_> {
    pub fn check_capacity(&mut self, time: Duration) -> StudyResult {
        let (began, region) = (self.disk.elapsed(), self.reader.cells.region.clone());
        self.result().unfinished = true;
        let (end, has_tried_all_wraps) = self.check_wrap(began + time / 2)?;
        if self.find_end(region.start..end, began + time)? && has_tried_all_wraps {
            let result = self.result();
            result.unfinished = false;
            result.checked_bytes = result.holds_bytes.unwrap_or(region.end - region.start);
        }
        Ok(())
    }

    fn result(&mut self) -> &mut CapacityCheck {
        self.reader.map.capacity.get_or_insert_default()
    }

    pub fn sector_at(&self, offset: u64) -> Range<u64> {
        offset..offset + self.reader.map.sector_bytes
    }

    /// Returns false if the drive refused the write, in which case the map has the bad range.
    pub fn write(&mut self, range: &Range<u64>) -> StudyResult<bool> {
        let Some(failure) = self.writer.try_range(self.disk, range)? else { return Ok(true) };
        let extent = ScanExtent::plain(range.clone());
        self.writer.find_bad_range(self.disk, &extent, failure).map(|()| false)
    }

    /// Writes downwards from the end of `within`, until any cache must have overflowed.
    fn evict(&mut self, within: &Range<u64>, until: Duration) -> StudyResult<Eviction> {
        let shortest = SHORTEST_PIECE.0.max(self.reader.map.sector_bytes);
        let longest = ((within.end - within.start) / 64).min(LONGEST_PIECE.0);
        let longest = (longest - longest % shortest).max(shortest);
        let floor = within.start.max(within.end.saturating_sub(EVICTION_BYTES));
        let (mut eviction, mut end, mut length) = (Eviction::default(), within.end, shortest);
        let spare_bytes = SPARE_WRITES.0.min(self.writer.allowance_bytes / 4);
        while end > floor {
            let piece = floor.max(end.saturating_sub(length))..end;
            let is_capped = self.writer.allowance_bytes < length + spare_bytes;
            eviction.is_cut_short = is_capped || self.disk.elapsed() >= until;
            if eviction.is_cut_short || !self.write(&piece)? {
                break;
            }
            eviction.starts.push(piece.start);
            if eviction.overflow.is_some() {
                break;
            }
            (end, length) = (piece.start, longest.min(2 * length));
            // One lost sector may be mere damage.
            if let Some(first_two) = eviction.starts.get(..2)
                && let [Some(_), Some(failure)] = &self.reader.try_each(self.disk, first_two)?[..]
            {
                // An earlier run may have queued these just ahead of the markers, so one piece follows.
                (eviction.overflow, length) = (Some(failure.clone()), 3 * shortest);
            }
        }
        Ok(eviction)
    }

    /// Notes where the markers begin to be lost. False if a cache may still have held some.
    fn find_end(&mut self, within: Range<u64>, until: Duration) -> StudyResult<bool> {
        let places = self.marker_places(&within);
        let unwritten = self.writer.try_each(self.disk, &places)?;
        let began = self.disk.elapsed();
        let Eviction { starts, overflow, is_cut_short } = self.evict(&within, until)?;
        let eviction_time = self.disk.elapsed() - began;
        let unread = self.reader.try_each(self.disk, &places)?;
        let failures = unwritten.into_iter().zip(unread).map(|(write, read)| write.or(read));
        let mut markers: Vec<_> = places.into_iter().zip(failures).collect();
        if let (Some(&lowest), Some(_)) = (starts.last(), &overflow) {
            // The cache now answers for much of the stretch, none of which is real.
            markers.retain(|(at, _)| *at < lowest);
            markers.push((lowest, overflow));
        } else {
            // A cache that an earlier run filled with this very stretch loses only a little of it.
            let failures = self.reader.try_each(self.disk, &starts)?;
            self.note_bad_sectors(starts.into_iter().zip(failures))?;
        }

        let is_end = |index: &usize| {
            let lost = markers[*index..].iter().filter(|(_, failure)| failure.is_some()).count();
            markers[*index].1.is_some()
                && lost as f64 >= LOST_SHARE * (markers.len() - index) as f64
        };
        let kept = (0..markers.len()).find(is_end).unwrap_or(markers.len());
        let first_lost = markers.split_off(kept).into_iter().next();
        let good_end = markers.last().map_or(within.start, |(at, _)| self.sector_at(*at).end);
        self.note_bad_sectors(markers.into_iter())?;
        let Some((lost_from, Some(failure))) = first_lost else { return Ok(!is_cut_short) };
        // Whatever ends the search, the loss must not be forgotten.
        self.note_loss(lost_from..within.end, failure.clone(), false)?;
        if is_cut_short {
            return Ok(false);
        }
        let until = until.min(self.disk.elapsed() + REFINING_TIME);
        let mut doubted = good_end..lost_from;
        while !doubted.is_empty()
            && self.disk.elapsed() + eviction_time < until
            && self.narrow(&mut doubted, &within, until)?
        {}
        // Someone may make a partition of this size, so it errs on the small side. But one lost
        // marker at the very end is no ground for doubting all since the one before.
        let is_long = within.end - doubted.end >= CapacityCheck::LEAST_LOSS_BYTES;
        let end = if is_long { doubted.start } else { doubted.end };
        self.note_loss(end..within.end, failure, false).map(|()| true)
    }

    fn note_bad_sectors(
        &mut self,
        tried: impl Iterator<Item = (u64, Option<Failure>)>,
    ) -> StudyResult {
        let mut failed = tried.filter_map(|(offset, failure)| Some((offset, failure?)));
        failed.try_for_each(|(offset, failure)| self.reader.note_bad_sector(offset, failure))
    }

    /// Places markers ever further apart, from the first sector of `range` to its last.
    fn marker_places(&self, range: &Range<u64>) -> Vec<u64> {
        let sector = self.reader.map.sector_bytes;
        let Some(last) = ((range.end - range.start) / sector).checked_sub(1) else {
            return Vec::new();
        };
        let step = |index: u64| (index / MARKER_PARTS).max(last / CLOSEST_MARKER_PARTS).max(1);
        let indices = successors(Some(0), |&at| (at < last).then(|| last.min(at + step(at))));
        indices.map(|index| range.start + index * sector).collect()
    }

    /// Shrinks `doubted` to the gap before the first new marker that is lost. False if cut short.
    fn narrow(
        &mut self,
        doubted: &mut Range<u64>,
        within: &Range<u64>,
        until: Duration,
    ) -> StudyResult<bool> {
        let sector = self.reader.map.sector_bytes;
        let step = ((doubted.end - doubted.start) / sector).div_ceil(REFINING_MARKERS) * sector;
        let places = Vec::from_iter(doubted.clone().step_by(step as usize));
        let written = self.writer.first_failed(self.disk, &places)?.map_or(places.len(), |at| at.0);
        if self.evict(within, until)?.is_cut_short {
            return Ok(false);
        }
        let kept =
            self.reader.first_failed(self.disk, &places[..written])?.map_or(written, |at| at.0);
        doubted.start = places[..kept].last().map_or(doubted.start, |at| at + sector);
        doubted.end = places.get(kept).copied().unwrap_or(doubted.end);
        Ok(true)
    }

    /// A short loss, or a loss of everything, is damage rather than a false capacity.
    pub fn note_loss(&mut self, lost: Range<u64>, failure: Failure, wraps: bool) -> StudyResult {
        let holds_bytes = lost.start - self.reader.cells.region.start;
        if wraps || lost.end - lost.start >= CapacityCheck::LEAST_LOSS_BYTES {
            let result = self.result();
            (result.holds_bytes, result.wraps) = ((holds_bytes > 0).then_some(holds_bytes), wraps);
        }
        // The ranges of a map must not overlap.
        let inside = self.reader.map.bad.extract_if(.., |bad| lost.contains(&bad.offset_bytes));
        let lost = lost.start..inside.map(|bad| bad.range().end).fold(lost.end, u64::max);
        let kind = failure.fault.word();
        self.reader.first_failure.get_or_insert(failure);
        self.reader.add_bad(bad_range(lost, kind, true))
    }

    /// Checks the samples that the writer's map was made of, from coarse to fine while time lasts.
    pub fn read_back(&mut self, until: Duration) -> StudyResult {
        let mut samples: Vec<_> = self.writer.map.points.iter().enumerate().collect();
        samples.sort_by_key(|(index, _)| index.reverse_bits());
        let samples: Vec<_> = samples.into_iter().map(|(_, point)| point.range()).collect();
        for (index, sample) in samples.into_iter().enumerate() {
            if index >= ExtentScan::MIN_EXTENTS && self.disk.elapsed() >= until {
                break;
            }
            match self.reader.try_range(self.disk, &sample)? {
                Some(failure) => self.reader.note_bad_sector(sample.start, failure)?,
                None => self.result().verified_bytes += sample.end - sample.start,
            }
        }
        Ok(())
    }
}

impl Sweep {
    /// Moves the sector at each offset, as far as the first that fails, whose index it returns.
    pub fn first_failed(
        &mut self,
        disk: &mut dyn Disk,
        offsets: &[u64],
    ) -> StudyResult<Option<(usize, Failure)>> {
        if offsets.is_empty() {
            return Ok(None);
        }
        let extents = offsets.iter().map(|&at| ScanExtent::plain(at..at + self.map.sector_bytes));
        let scan =
            ExtentScan { extents: extents.collect(), one_by_one: true, ..ExtentScan::default() };
        let Timings { seconds, failure } = self.scan(disk, scan, None)?;
        match failure {
            Some(failure) if failure.blames_medium() && seconds.len() < offsets.len() => {
                Ok(Some((seconds.len(), failure)))
            }
            Some(failure) => Err(failure.into()),
            None if seconds.len() < offsets.len() => Err(Stop::Interrupted),
            None => Ok(None),
        }
    }

    /// Returns what is wrong, if anything, with the sector at each offset.
    fn try_each(
        &mut self,
        disk: &mut dyn Disk,
        offsets: &[u64],
    ) -> StudyResult<Vec<Option<Failure>>> {
        let (mut failures, mut next) = (vec![None; offsets.len()], 0);
        while let Some((index, failure)) = self.first_failed(disk, &offsets[next..])? {
            failures[next + index] = Some(failure);
            next += index + 1;
        }
        Ok(failures)
    }

    /// Its neighbours may never have been written, so unlike other damage it is not followed.
    pub fn note_bad_sector(&mut self, near: u64, failure: Failure) -> StudyResult {
        let (sector, at) = (self.map.sector_bytes, failure.offset_bytes.unwrap_or(near));
        let range = at - at % sector..at - at % sector + sector;
        if self.touches_bad(&range) {
            return Ok(());
        }
        let kind = failure.fault.word();
        self.first_failure.get_or_insert(failure);
        self.add_bad(bad_range(range, kind, true))
    }
}
