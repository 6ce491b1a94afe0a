//! Which parts of a volume have passed verification, so that no byte is counted twice.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// 8 MiB of memory, which is a bit for each 4 KiB block of 256 GiB.
const MAX_CELLS: u64 = 1 << 26;

/// A bit for each cell of a range. On a device with too many blocks a cell spans several, and goes
/// by its first: the count is then still exact for a whole pass, and a sample for anything less.
pub struct Coverage {
    range: Range<u64>,
    cell_bytes: u64,
    words: Box<[AtomicU64]>,
}

impl Coverage {
    /// No request starts or ends inside a block of `block_bytes`.
    pub fn new(range: Range<u64>, block_bytes: u64) -> Self {
        let size_bytes = range.end - range.start;
        let blocks_per_cell = size_bytes.div_ceil(block_bytes).div_ceil(MAX_CELLS);
        let cell_bytes = block_bytes * blocks_per_cell.next_power_of_two();
        let words = size_bytes.div_ceil(cell_bytes).div_ceil(64);
        Self { range, cell_bytes, words: (0..words).map(|_| AtomicU64::new(0)).collect() }
    }

    #[inline]
    pub fn mark(&self, checked: Range<u64>) {
        let (mut cell, end) = (self.cells_before(checked.start), self.cells_before(checked.end));
        while cell < end {
            let count = (end - cell).min(64 - cell % 64);
            let bits = (u64::MAX >> (64 - count)) << (cell % 64);
            let word = &self.words[(cell / 64) as usize];
            // After the first pass, threads only read the lines that they share.
            if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
            cell += count;
        }
    }

    /// `other` must have the same range and block.
    pub fn add(&self, other: &Self) {
        for (own, other) in self.words.iter().zip(&other.words) {
            own.store(own.load(Relaxed) | other.load(Relaxed), Relaxed);
        }
    }

    pub fn bytes(&self) -> u64 {
        let cells = self.words.iter().map(|word| u64::from(word.load(Relaxed).count_ones()));
        (cells.sum::<u64>() * self.cell_bytes).min(self.range.end - self.range.start)
    }

    #[inline]
    fn cells_before(&self, offset: u64) -> u64 {
        offset.min(self.range.end).saturating_sub(self.range.start).div_ceil(self.cell_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_checked_again_count_once() {
        let [first, second] = [(); 2].map(|()| Coverage::new(1024..1024 + 200 * 512, 512));
        let sectors = |range: Range<u64>| 1024 + range.start * 512..1024 + range.end * 512;
        [3..4, 3..4, 60..130, 100..140].into_iter().for_each(|range| first.mark(sectors(range)));
        assert_eq!(first.bytes(), 81 * 512);
        second.mark(sectors(128..200));
        first.add(&second);
        assert_eq!(first.bytes(), 141 * 512);
    }

    #[test]
    fn a_huge_device_takes_bounded_memory() {
        let size_bytes = (20 << 40) + 4096;
        let coverage = Coverage::new(0..size_bytes, 4096);
        assert!(size_of_val(&*coverage.words) <= 8 << 20);
        (0..1 << 16).for_each(|block| coverage.mark(block * 4096..(block + 1) * 4096));
        assert_eq!(coverage.bytes(), 256 << 20);
        coverage.mark(0..size_bytes);
        assert_eq!(coverage.bytes(), size_bytes);
    }
}
