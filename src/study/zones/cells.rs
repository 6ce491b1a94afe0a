//! A region cut into equal cells, each of which can become one point of the map.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Cells {
    pub region: Range<u64>,
    cell_bytes: u64,
}

impl Cells {
    pub fn new(region: Range<u64>, cell_bytes: u64) -> Self {
        Self { cell_bytes: cell_bytes.min(region.end - region.start), region }
    }

    pub fn count(&self) -> u64 {
        (self.region.end - self.region.start) / self.cell_bytes
    }

    /// The last cell takes what is left over.
    pub fn range(&self, cell: u64) -> Range<u64> {
        let start = self.region.start + cell * self.cell_bytes;
        start..if cell + 1 == self.count() { self.region.end } else { start + self.cell_bytes }
    }

    pub fn at(&self, offset: u64) -> u64 {
        ((offset - self.region.start) / self.cell_bytes).min(self.count() - 1)
    }

    /// Yields both ends, and then cells that are evenly spread wherever it is stopped (van der Corput's
    /// sequence). Every cell comes at least once. Neighbours come far apart in time, so a passing
    /// load cannot look like a zone.
    pub fn coarse_to_fine(&self) -> impl Iterator<Item = u64> + use<> {
        let last = self.count() - 1;
        let place = move |step: u64| (u128::from(step.reverse_bits()) * u128::from(last + 1)) >> 64;
        let inner = (1..self.count().next_power_of_two()).map(move |step| place(step) as u64);
        [0, last].into_iter().chain(inner)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn coarse_to_fine_reaches_every_byte_once() {
        for end in (1512..200_000).step_by(1536) {
            let cells = Cells::new(1000..end, 2048);
            let reached = BTreeSet::from_iter(cells.coarse_to_fine());
            let after =
                reached.into_iter().map(|cell| cells.range(cell)).fold(1000, |at, range| {
                    assert_eq!(range.start, at);
                    range.end
                });
            assert_eq!(after, end);
        }
    }
}
