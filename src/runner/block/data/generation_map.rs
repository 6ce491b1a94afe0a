//! Remembers how often each block of a volume has been written, so that a lost write shows.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::coverage::Coverage;
use super::pattern::PatternData;
use super::payload::{Density, SECTOR_BYTES};
use super::run_id::{Run, RunsSeen};
use super::verify::{Expected, Stamp};
use crate::failure::{Failure, FaultKind};

/// This bit is set from when a block is written until it has been read back.
const UNCHECKED: u16 = 0x8000;

pub struct GenerationMap {
    name: String,
    seed: u64,
    run_id: u64,
    overwrites: OnceLock<(u64, u64)>,
    start: u64,
    block_bytes: u64,
    /// Each entry belongs to one thread at a time. There are none when nothing is written.
    entries: Box<[AtomicU16]>,
    initial: Initial,
}

#[derive(Clone, Default)]
pub struct Checked {
    pub coverage: Option<Arc<Coverage>>,
    pub runs: RunsSeen,
}

/// What a block holds until this run writes it.
#[derive(Clone, Copy, Debug)]
pub enum Initial {
    /// A block holds generation 0, from filling the scratch file.
    Filled,
    /// A block holds this run's stamps, of writes that the generation map did not count.
    ThisRun,
    /// Some blocks hold this run's stamps, and the rest anything. Only a misplaced stamp is a
    /// fault.
    PartlyThisRun,
    /// An earlier run's stamps, with this seed if one is given.
    EarlierRun(Option<u64>),
    /// A block holds nothing that can be checked.
    Unknown,
}

impl GenerationMap {
    /// `written` is the range that may be written, in blocks of `block_bytes`.
    pub fn new(
        name: &str,
        seed: u64,
        run_id: u64,
        written: Range<u64>,
        block_bytes: u64,
        initial: Initial,
    ) -> Self {
        let blocks = (written.end - written.start) / block_bytes;
        let entries = (0..blocks).map(|_| AtomicU16::new(0)).collect();
        Self {
            name: name.to_owned(),
            seed,
            run_id,
            overwrites: OnceLock::new(),
            start: written.start,
            block_bytes,
            entries,
            initial,
        }
    }

    /// Makes later stamps say that all of `range` is written. Only the first call counts.
    pub fn will_overwrite(&self, range: Range<u64>) {
        self.overwrites.get_or_init(|| (range.start, range.end));
    }

    /// Makes a map for reading back a tape, whose writes are not counted.
    pub fn of_this_run(&self) -> Self {
        let written = self.start..self.start;
        Self::new(&self.name, self.seed, self.run_id, written, self.block_bytes, Initial::ThisRun)
    }

    #[inline]
    pub fn stamp_of(&self, generation: u16, density: Density) -> Stamp {
        let overwrites = self.overwrites.get().copied().unwrap_or_default();
        Stamp { seed: self.seed, run: Run { id: self.run_id, overwrites }, generation, density }
    }

    /// Cuts `length` bytes at `position` where blocks meet: each piece's entry, and its range.
    fn pieces(
        &self,
        position: u64,
        length: usize,
    ) -> impl Iterator<Item = (Option<&AtomicU16>, Range<usize>)> {
        let (mut index, mut done) = ((position - self.start) / self.block_bytes, 0);
        std::iter::from_fn(move || {
            let end = (self.start + (index + 1) * self.block_bytes - position).min(length as u64)
                as usize;
            let piece = (done < length).then(|| (self.entries.get(index as usize), done..end));
            (index, done) = (index + 1, end);
            piece
        })
    }

    /// Fills `buffer` with the next generation of the blocks at `position`.
    pub fn stamp(&self, buffer: &mut [u8], position: u64, density: Density) {
        for (entry, range) in self.pieces(position, buffer.len()) {
            let generation =
                entry.map_or(0, |entry| entry.load(Relaxed) & !UNCHECKED) % (UNCHECKED - 1) + 1;
            entry.inspect(|entry| entry.store(generation | UNCHECKED, Relaxed));
            let start = position + range.start as u64;
            self.stamp_of(generation, density).fill(&mut buffer[range], start);
        }
    }

    /// Returns how many of the bytes could be checked.
    pub fn check(
        &self,
        data: &[u8],
        position: u64,
        density: Density,
        checked: &mut Checked,
    ) -> Result<u64, Failure> {
        // A tape's record can have any length.
        let data = &data[..data.len() - data.len() % SECTOR_BYTES];
        let mut checked_bytes = 0;
        for (entry, range) in self.pieces(position, data.len()) {
            let written = entry.map_or(0, |entry| entry.load(Relaxed) & !UNCHECKED);
            let (seed, run_id, generation) = match (written, self.initial) {
                (0, Initial::Unknown) => continue,
                (0, Initial::EarlierRun(seed)) => (seed, None, None),
                (0, Initial::ThisRun | Initial::PartlyThisRun) => {
                    (Some(self.seed), Some(self.run_id), None)
                }
                _ => (Some(self.seed), Some(self.run_id), Some(written)),
            };
            let (start, length) = (position + range.start as u64, range.len() as u64);
            let expected = Expected { name: &self.name, seed, run_id, generation, density };
            if let Err(failure) = expected.check(&data[range], start, &mut checked.runs) {
                let may_be_unwritten = matches!(self.initial, Initial::PartlyThisRun);
                if may_be_unwritten && failure.fault != FaultKind::Misplaced {
                    continue;
                }
                return Err(failure);
            }
            if let Some(coverage) = &checked.coverage {
                coverage.mark(start..start + length);
            }
            checked_bytes += length;
        }
        Ok(checked_bytes)
    }

    /// Notes a write of data that bears no stamps.
    pub fn mark_written(&self, position: u64, length: usize) {
        self.pieces(position, length)
            .flat_map(|(entry, _)| entry)
            .for_each(|entry| entry.store(1 | UNCHECKED, Relaxed));
    }

    /// Notes that the device itself has returned these blocks.
    pub fn mark_read_back(&self, position: u64, length: usize) {
        let entries = self.pieces(position, length).flat_map(|(entry, _)| entry);
        entries.for_each(|entry| entry.store(entry.load(Relaxed) & !UNCHECKED, Relaxed));
    }

    /// After a write that failed, there is no knowing what its blocks hold.
    pub fn mark_unknown(&self, position: u64, length: usize) {
        let entries = self.pieces(position, length).flat_map(|(entry, _)| entry);
        entries.for_each(|entry| entry.store(0, Relaxed));
    }

    /// Returns how many of the bytes could be checked.
    pub fn check_pattern(
        &self,
        data: &[u8],
        position: u64,
        pattern: &PatternData,
        checked: &Checked,
    ) -> Result<u64, Failure> {
        let mut checked_bytes = 0;
        for (entry, range) in self.pieces(position, data.len()) {
            if pattern.is_everywhere || entry.is_some_and(|entry| entry.load(Relaxed) != 0) {
                let (start, length) = (position + range.start as u64, range.len() as u64);
                pattern.check(&data[range], start, &self.name)?;
                checked.coverage.iter().for_each(|coverage| coverage.mark(start..start + length));
                checked_bytes += length;
            }
        }
        Ok(checked_bytes)
    }

    /// Returns the extents written since this was last asked.
    pub fn take_unchecked(&self) -> impl Iterator<Item = Range<u64>> {
        let take = |entry: &AtomicU16| {
            entry.load(Relaxed) & UNCHECKED != 0 && entry.fetch_and(!UNCHECKED, Relaxed) != 0
        };
        let mut blocks = (0..).zip(&self.entries).filter(move |(_, entry)| take(entry)).peekable();
        std::iter::from_fn(move || {
            let (first, _) = blocks.next()?;
            let mut end = first + 1;
            while blocks.next_if(|(index, _)| *index == end).is_some() {
                end += 1;
            }
            Some(self.start + first * self.block_bytes..self.start + end * self.block_bytes)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_small_write_shows_inside_a_large_read() {
        let generation_map = GenerationMap::new("x", 1, 1, 8192..16384, 1024, Initial::Unknown);
        let checked = &mut Checked::default();
        let mut disk = vec![0; 8192];
        generation_map.stamp(&mut disk[..4096], 8192, Density::FULL);
        generation_map.stamp(&mut disk[6144..7168], 14336, Density::FULL);
        assert_eq!(generation_map.check(&disk, 8192, Density::FULL, checked).ok(), Some(5120));
        assert_eq!(
            generation_map.take_unchecked().collect::<Vec<_>>(),
            [8192..12288, 14336..15360]
        );
        assert_eq!(generation_map.take_unchecked().count(), 0);

        generation_map.stamp(&mut [0; 1024], 10240, Density::FULL);
        let fault = generation_map.check(&disk, 8192, Density::FULL, checked).unwrap_err();
        assert_eq!((fault.fault.word().as_str(), fault.offset_bytes), ("stale", Some(10240)));
    }
}
