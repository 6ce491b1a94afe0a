//! Where a counterfeit drive really puts each sector. The unit tests of `zones` use it too.

use std::collections::HashMap;

/// A cache for the writes beyond the real end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// A sector that is written again keeps its place in the queue.
    Fifo,
    DirectMapped,
    /// Direct-mapped, and a read gets whatever its slot holds.
    Untagged,
}

/// All numbers count sectors. The cache's slots follow the real memory.
#[derive(Clone, Debug)]
pub struct Counterfeit {
    real_sectors: u64,
    wrap_sectors: u64,
    cache: Cache,
    cache_sectors: u64,
    sector_by_slot: HashMap<u64, u64>,
    slot_by_sector: HashMap<u64, u64>,
    insertions: u64,
}

impl Counterfeit {
    pub fn new(real_sectors: u64, cache: Cache, cache_sectors: u64) -> Self {
        let (sector_by_slot, slot_by_sector) = Default::default();
        let (wrap_sectors, insertions) = (u64::MAX, 0);
        Self {
            real_sectors,
            wrap_sectors,
            cache,
            cache_sectors,
            sector_by_slot,
            slot_by_sector,
            insertions,
        }
    }

    /// If the addresses wrap at the real end itself, the cache sees a write before it wraps.
    pub fn wrapping_at(self, wrap_sectors: u64) -> Self {
        Self { wrap_sectors, ..self }
    }

    pub fn place_to_read(&self, sector: u64) -> Option<u64> {
        let slot = match (self.slot_by_sector.get(&sector), self.in_memory(sector)) {
            (Some(slot), _) => *slot,
            (None, None) if self.cache == Cache::Untagged => {
                sector.checked_rem(self.cache_sectors)?
            }
            (None, place) => return place,
        };
        Some(self.real_sectors + slot)
    }

    pub fn place_to_write(&mut self, sector: u64) -> Option<u64> {
        let is_cached = match self.wrap_sectors == self.real_sectors {
            true => sector >= self.real_sectors,
            false => self.in_memory(sector).is_none(),
        };
        if !is_cached || self.cache_sectors == 0 {
            return self.in_memory(sector);
        }
        if !self.slot_by_sector.contains_key(&sector) {
            let slot = if self.cache == Cache::Fifo { self.insertions } else { sector }
                % self.cache_sectors;
            if let Some(evicted) = self.sector_by_slot.insert(slot, sector) {
                self.slot_by_sector.remove(&evicted);
            }
            self.slot_by_sector.insert(sector, slot);
            self.insertions += 1;
        }
        self.place_to_read(sector)
    }

    fn in_memory(&self, sector: u64) -> Option<u64> {
        Some(sector % self.wrap_sectors).filter(|place| *place < self.real_sectors)
    }
}
