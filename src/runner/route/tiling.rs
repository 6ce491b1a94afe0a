//! Cuts a region into requests of mixed sizes with no gap and no overlap. Each then has a number,
//! so any order of numbers serves, in constant memory, and the sizes keep their shares to the end
//! of a pass.

use std::ops::Range;
use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::plan::BlockMix;

/// A mix's sizes in their shares, shuffled and laid end to end.
#[derive(Clone, Debug)]
pub struct Hand {
    mix: BlockMix,
    /// Where each begins, and then where the last ends.
    edges: Arc<[u64]>,
}

/// Whole hands, then as much of one as fits, then whatever sizes fill the rest.
#[derive(Clone, Debug)]
pub struct Tiling {
    hand: Hand,
    dealt_tiles: u64,
    /// Like a hand's, for the rest.
    last_edges: Box<[u64]>,
}

impl Hand {
    pub fn deal(mix: &BlockMix, key: u64) -> Self {
        let mut sizes = if mix.sizes().count() == 1 { vec![mix.largest()] } else { mix.hand() };
        sizes.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(key));
        let ends = sizes.iter().scan(0, |end, size| {
            *end += size.0;
            Some(*end)
        });
        Self { mix: mix.clone(), edges: [0].into_iter().chain(ends).collect() }
    }

    pub fn is_even(&self) -> bool {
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

    /// It starts over after the last.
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
    pub fn new(hand: Hand, size_bytes: u64) -> Self {
        let (hands, rest_bytes) = (size_bytes / hand.bytes(), size_bytes % hand.bytes());
        let fitting = hand.edges.partition_point(|&edge| edge <= rest_bytes) - 1;
        let mut end = hands * hand.bytes() + hand.edges[fitting];
        let mut last_edges = vec![end];
        while let Some(size) = hand.mix.sizes().rfind(|size| size.0 <= size_bytes - end) {
            end += size.0;
            last_edges.push(end);
        }
        let dealt_tiles = hands * hand.count() + fitting as u64;
        Self { hand, dealt_tiles, last_edges: last_edges.into() }
    }

    pub fn tiles(&self) -> u64 {
        self.dealt_tiles + self.last_edges.len() as u64 - 1
    }

    #[inline]
    pub fn tile(&self, number: u64) -> Range<u64> {
        let (base, edges, index) = match number.checked_sub(self.dealt_tiles) {
            Some(index) => (0, &self.last_edges[..], index as usize),
            None => {
                let (hands, index) = (number / self.hand.count(), number % self.hand.count());
                (hands * self.hand.bytes(), &self.hand.edges[..], index as usize)
            }
        };
        base + edges[index]..base + edges[index + 1]
    }
}
