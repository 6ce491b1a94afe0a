//! Cuts a region into requests of mixed sizes with no gap and no overlap. Each then has a number,
//! so any order of numbers serves, in constant memory, and the sizes keep their shares to the end
//! of a pass.

use std::ops::Range;
use std::sync::Arc;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::plan::{BlockMix, Bytes, Share};

/// A mix's sizes in their shares, shuffled and laid end to end.
#[derive(Clone, Debug)]
pub struct SizeCycle {
    mix: BlockMix,
    /// The edges are where each size begins, and then where the last ends.
    edges: Arc<[u64]>,
}

/// Whole cycles, and then a smaller one that fills the rest.
#[derive(Clone, Debug)]
pub struct Tiling {
    cycle: SizeCycle,
    full_cycle_tiles: u64,
    last_edges: Arc<[u64]>,
}

impl SizeCycle {
    pub fn shuffled(mix: &BlockMix, key: u64) -> Self {
        let mut sizes = if mix.sizes().count() == 1 { vec![mix.largest()] } else { mix.cycle() };
        sizes.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(key));
        Self { mix: mix.clone(), edges: edges(0, &sizes).collect() }
    }

    pub fn is_fixed_size(&self) -> bool {
        self.count() == 1
    }

    pub fn shortest_bytes(&self) -> u64 {
        self.mix.sizes().next().map_or(0, |size| size.0)
    }

    pub fn longest_bytes(&self) -> u64 {
        self.mix.largest().0
    }

    pub fn mean_bytes(&self) -> u64 {
        self.bytes() / self.count()
    }

    #[inline]
    pub fn length_bytes(&self, number: usize) -> u64 {
        let index = number % (self.edges.len() - 1);
        self.edges[index + 1] - self.edges[index]
    }

    fn count(&self) -> u64 {
        self.edges.len() as u64 - 1
    }

    fn bytes(&self) -> u64 {
        self.edges[self.edges.len() - 1]
    }
}

impl Tiling {
    /// `key` must be the same for all threads on one file.
    pub fn new(cycle: SizeCycle, size_bytes: u64, key: u64) -> Self {
        let (cycles, rest_bytes) = (size_bytes / cycle.bytes(), size_bytes % cycle.bytes());
        let mut random = Xoshiro256PlusPlus::seed_from_u64(key);
        let (mut sizes, mut left_bytes, mut owed_bytes) = (Vec::new(), rest_bytes, 0.0);
        // Rounding by chance keeps the shares over many small files. The smallest size fills up.
        let (mean_bytes, chance) = (cycle.mix.mean_bytes(), random.random::<f64>());
        for &(size, Share(share)) in cycle.mix.shares().iter().rev() {
            owed_bytes += rest_bytes as f64 * share * size.0 as f64 / mean_bytes;
            let wanted = (owed_bytes / size.0 as f64 + chance) as u64;
            let wanted = if size.0 == cycle.shortest_bytes() { u64::MAX } else { wanted };
            let count = wanted.min(left_bytes / size.0);
            sizes.extend((0..count).map(|_| size));
            left_bytes -= count * size.0;
            owed_bytes -= (count * size.0) as f64;
        }
        sizes.shuffle(&mut random);
        let last_edges = edges(cycles * cycle.bytes(), &sizes).collect();
        Self { full_cycle_tiles: cycles * cycle.count(), cycle, last_edges }
    }

    pub fn tiles(&self) -> u64 {
        self.full_cycle_tiles + self.last_edges.len() as u64 - 1
    }

    #[inline]
    pub fn tile(&self, number: u64) -> Range<u64> {
        let (base, edges, index) = match number.checked_sub(self.full_cycle_tiles) {
            Some(index) => (0, &self.last_edges[..], index as usize),
            None => {
                let (cycles, index) = (number / self.cycle.count(), number % self.cycle.count());
                (cycles * self.cycle.bytes(), &self.cycle.edges[..], index as usize)
            }
        };
        base + edges[index]..base + edges[index + 1]
    }
}

fn edges(start: u64, sizes: &[Bytes]) -> impl Iterator<Item = u64> {
    let ends = sizes.iter().scan(start, |end, size| {
        *end += size.0;
        Some(*end)
    });
    [start].into_iter().chain(ends)
}
