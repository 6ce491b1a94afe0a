//! Finds where the addresses of a counterfeit wrap round.
//!
//! Scattered samples hardly ever land on one another, and so all read back well. Hence one unbroken
//! stretch, the anchor, is written at the start, and a sector is read at every multiple of its
//! length. Wherever the addresses wrap, the next such read falls into the anchor and returns a stamp
//! that was meant for another place.

use std::iter::successors;
use std::ops::Range;
use std::time::Duration;

use super::capacity::CapacityTest;
use crate::failure::{Failure, FaultKind};
use crate::runner::block::Stamps;
use crate::study::StudyResult;

/// So many seeks take a few seconds, and lie between two looks at the clock.
const STEPS_AT_ONCE: u64 = 256;
/// The anchor takes at most one part in so many of the region, and of `--max-write`.
const ANCHOR_PARTS: u64 = 16;

impl CapacityTest<'_> {
    /// Returns the end of the addresses that may be real, and whether the search was finished.
    pub fn check_wrap(&mut self, until: Duration) -> StudyResult<(u64, bool)> {
        let Range { start, end } = self.reader.cells.region;
        let (hit, is_finished) = self.find_wrap(until)?;
        let Some((wrap, failure)) = hit else { return Ok((end, is_finished)) };
        self.note_loss(wrap..end, failure.clone(), true)?;
        // The memory may end before the wrap. Only what reached it appears again one period on.
        let period = wrap - start;
        let mirrored = start..wrap.min(end - period);
        let memory_end = self.bisect(mirrored.clone(), |test, at| {
            let is_written = test.writer.first_failed(test.disk, &[at])?.is_none();
            Ok(!is_written || !test.is_misplaced(at + period)?)
        })?;
        if memory_end == mirrored.end {
            return Ok((wrap, true));
        }
        self.note_loss(memory_end..end, failure, false).map(|()| (memory_end, true))
    }

    fn find_wrap(&mut self, until: Duration) -> StudyResult<(Option<(u64, Failure)>, bool)> {
        let Range { start, end } = self.reader.cells.region;
        let sector = self.reader.map.sector_bytes;
        if !self.write(&self.sector_at(start))? {
            return Ok((None, false));
        }
        // Most fakes ignore the high bits of an address, which one sector is enough to show.
        let powers = successors(Some(sector), |power| power.checked_mul(2));
        let powers = powers.take_while(|power| *power < end - start).map(|power| start + power);
        let (powers, began) = (Vec::from_iter(powers), self.disk.elapsed());
        if let Some(hit) = self.first_misplaced(&powers)? {
            return Ok((Some(hit), true));
        }
        let seek = (self.disk.elapsed() - began) / powers.len().max(1) as u32;
        let anchor = self.write_anchor(seek, until)?;
        if let Some((_, failure)) = self.first_misplaced(&[start])? {
            // The anchor overwrote itself, and only as much as the drive holds is left of it.
            let kept_from = self.bisect(anchor.clone(), |test, at| Ok(!test.is_misplaced(at)?))?;
            return Ok((Some((start + (anchor.end - kept_from), failure)), true));
        }
        let (step, last, mut searched) = (anchor.end - start, end - sector, anchor.end - sector);
        while searched < last && self.disk.elapsed() < until {
            let steps = (1..=STEPS_AT_ONCE).map(|steps| last.min(searched + steps * step));
            let mut offsets: Vec<_> = steps.collect();
            offsets.dedup();
            if let Some((offset, failure)) = self.first_misplaced(&offsets)? {
                let within = anchor.end.max(offset + sector - step)..offset;
                return Ok((Some((self.bisect(within, Self::is_misplaced)?, failure)), true));
            }
            searched = offsets[offsets.len() - 1];
        }
        Ok((None, searched >= last))
    }

    /// Doubles the first sector's stretch for as long as that takes less time than the seeks it saves.
    fn write_anchor(&mut self, seek: Duration, until: Duration) -> StudyResult<Range<u64>> {
        let (start, span) = (self.writer.cells.region.start, self.writer.span_bytes());
        let room = span.min(self.writer.allowance_bytes) / ANCHOR_PARTS;
        let (mut length, mut took) = (self.writer.map.sector_bytes, Duration::ZERO);
        while 2 * length <= room
            && 2 * took < seek.mul_f64((span / length / 2) as f64)
            && self.disk.elapsed() + 2 * took < until
        {
            let began = self.disk.elapsed();
            if !self.write(&(start + length..start + 2 * length))? {
                break;
            }
            (length, took) = (2 * length, self.disk.elapsed() - began);
        }
        Ok(start..start + length)
    }

    /// Returns the first of these sectors that holds what this run wrote somewhere else.
    fn first_misplaced(&mut self, mut offsets: &[u64]) -> StudyResult<Option<(u64, Failure)>> {
        let usual = self.reader.stamps;
        loop {
            self.reader.stamps = usual.map(|stamps| Stamps { only_misplaced: true, ..stamps });
            let found = self.reader.first_failed(self.disk, offsets);
            self.reader.stamps = usual;
            let Some((index, failure)) = found? else { return Ok(None) };
            if failure.fault == FaultKind::Misplaced {
                return Ok(Some((offsets[index], failure)));
            }
            self.reader.note_bad_sector(offsets[index], failure)?;
            offsets = &offsets[index + 1..];
        }
    }

    fn is_misplaced(&mut self, offset: u64) -> StudyResult<bool> {
        Ok(self.first_misplaced(&[offset])?.is_some())
    }

    /// Returns the first sector of `range` from which `is_beyond` holds, or else its end.
    fn bisect(
        &mut self,
        mut range: Range<u64>,
        is_beyond: impl Fn(&mut Self, u64) -> StudyResult<bool>,
    ) -> StudyResult<u64> {
        let sector = self.reader.map.sector_bytes;
        while !range.is_empty() {
            let middle = range.start + (range.end - range.start) / sector / 2 * sector;
            if is_beyond(self, middle)? {
                range.end = middle;
            } else {
                range.start = middle + sector;
            }
        }
        Ok(range.start)
    }
}
