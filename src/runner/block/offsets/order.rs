//! The order in which one thread visits its blocks, in constant memory on any size of device.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::distribution::Popularity;
use super::zipf::ZipfTable;
use crate::plan::{Band, Pattern};
use crate::runner::block::splitmix64;
use crate::sys::module;

/// The blocks that belong to one thread: `first`, `first + stride`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockSet {
    pub first: u64,
    pub stride: u64,
    pub blocks: u64,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub set: BlockSet,
    pub pass_length: u64,
    /// Whether each pass repeats the first exactly.
    pub replays: bool,
    key: u64,
    /// A sequential pass begins at this place in the set.
    start: u64,
    cursor: u64,
    sequence: Sequence,
}

#[derive(Clone, Debug)]
enum Sequence {
    Sequential,
    Shuffled(Shuffle),
    Uniform(Xoshiro256PlusPlus),
    /// The shuffle scatters the popular blocks over the region.
    Skewed(Option<Shuffle>, Popularity, Xoshiro256PlusPlus),
}

/// A keyed one-to-one mapping of the numbers up to `mask`, a power of two less one.
#[derive(Clone, Copy, Debug)]
struct Shuffle {
    mask: u64,
    shift: u32,
    keys: [u64; 2],
}

impl BlockSet {
    /// Sequential threads get an extent each; others interleave, so that each spans the region.
    pub fn new(thread: u64, threads: u64, blocks: u64, pattern: Pattern) -> Self {
        let (each, spare) = (blocks / threads, blocks % threads);
        let blocks = each + u64::from(thread < spare);
        match pattern {
            Pattern::Sequential => {
                Self { first: thread * each + thread.min(spare), stride: 1, blocks }
            }
            _ => Self { first: thread, stride: threads, blocks },
        }
    }

    pub fn span(self) -> std::ops::Range<u64> {
        self.first..self.first + (self.blocks - 1) * self.stride + 1
    }
}

impl Order {
    /// `key` decides this thread's random choices, and `popularity_key` which blocks are popular.
    pub fn new(set: BlockSet, pattern: Pattern, key: u64, popularity_key: u64) -> Self {
        let skewed = |ranks| {
            let shuffle = Shuffle::new(set.blocks, popularity_key);
            Sequence::Skewed(Some(shuffle), ranks, Xoshiro256PlusPlus::seed_from_u64(key))
        };
        let sequence = match pattern {
            Pattern::Sequential => Sequence::Sequential,
            Pattern::Zipf { exponent } => {
                skewed(Popularity::Zipf(ZipfTable::new(set.blocks.max(1), exponent).into()))
            }
            Pattern::Normal { blur } => skewed(Popularity::Normal(blur / 100.0)),
            Pattern::Pareto { share } => skewed(Popularity::pareto(share)),
            Pattern::Random => Sequence::Shuffled(Shuffle::new(set.blocks, key)),
            Pattern::Uniform => Sequence::Uniform(Xoshiro256PlusPlus::seed_from_u64(key)),
        };
        Self { set, pass_length: set.blocks, replays: false, key, start: 0, cursor: 0, sequence }
    }

    /// Makes a uniform order favour some extents, which stay where they are.
    pub fn in_bands(self, bands: &Option<std::sync::Arc<[Band]>>) -> Self {
        match (bands, &self.sequence) {
            (Some(bands), Sequence::Uniform(random)) => {
                let sequence =
                    Sequence::Skewed(None, Popularity::Banded(bands.clone()), random.clone());
                Self { sequence, ..self }
            }
            _ => self,
        }
    }

    /// Makes a sequential order carry on after `requests` earlier ones.
    pub fn resumed(self, requests: u64) -> Self {
        let start = if matches!(self.sequence, Sequence::Sequential) {
            requests.checked_rem(self.set.blocks).unwrap_or(0)
        } else {
            0
        };
        Self { start, cursor: start, ..self }
    }

    /// Returns an order over just the blocks that the first `requests` of this unused one would
    /// visit.
    pub fn replay(&self, requests: u64) -> Self {
        let draws = matches!(self.sequence, Sequence::Uniform(_) | Sequence::Skewed(..));
        if requests >= self.set.blocks && !draws {
            self.clone()
        } else {
            Self { pass_length: requests, replays: true, ..self.clone() }
        }
    }

    /// Describes the order to the kernel module, whose loop takes the very same steps. A pass must
    /// be at its start.
    pub fn for_kernel(&self, start_bytes: u64, block_bytes: u64) -> module::Order {
        let shuffled = match self.sequence {
            Sequence::Sequential => 0,
            Sequence::Shuffled(_) => module::ORDER_SHUFFLED,
            _ => unreachable!("the plan gives the kernel's loop no other pattern"),
        };
        module::Order {
            first_offset: start_bytes + self.set.first * block_bytes,
            stride_bytes: self.set.stride * block_bytes,
            blocks: self.set.blocks,
            pass_ios: self.pass_length,
            pass_start: self.start,
            flags: shuffled | if self.replays { module::ORDER_REPLAYS } else { 0 },
            key: self.key,
            cursor: self.cursor,
            pass_issued: 0,
        }
    }

    pub fn begin_next_pass(&mut self) {
        self.cursor = self.start;
        match &mut self.sequence {
            Sequence::Shuffled(shuffle) if !self.replays => {
                self.key = splitmix64(self.key);
                *shuffle = Shuffle::new(self.set.blocks, self.key);
            }
            Sequence::Uniform(random) | Sequence::Skewed(.., random) if self.replays => {
                *random = SeedableRng::seed_from_u64(self.key)
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn next_block(&mut self) -> u64 {
        let blocks = self.set.blocks;
        let index = match &mut self.sequence {
            Sequence::Sequential => {
                let index = self.cursor;
                self.cursor = if index + 1 == blocks { 0 } else { index + 1 };
                index
            }
            Sequence::Shuffled(shuffle) => loop {
                let index = shuffle.map(self.cursor);
                self.cursor += 1;
                if index < blocks {
                    break index;
                }
            },
            Sequence::Uniform(random) => {
                ((u128::from(random.next_u64()) * u128::from(blocks)) >> 64) as u64
            }
            Sequence::Skewed(shuffle, ranks, random) => {
                let rank = ranks.draw(random, blocks);
                shuffle.map_or(rank, |shuffle| shuffle.scatter(rank, blocks))
            }
        };
        self.set.first + index * self.set.stride
    }
}

impl Shuffle {
    fn new(count: u64, key: u64) -> Self {
        let bits = count.next_power_of_two().trailing_zeros();
        Self {
            mask: (1 << bits) - 1,
            shift: bits / 2 + 1,
            keys: [splitmix64(key), splitmix64(!key)],
        }
    }

    /// Adding, multiplying by an odd number and folding the high bits down can each be undone.
    #[inline(always)]
    fn map(&self, mut number: u64) -> u64 {
        for (key, odd) in self.keys.into_iter().zip([0x9e37_79b9_7f4a_7c15, 0xd6e8_feb8_6659_fd93])
        {
            number = number.wrapping_add(key).wrapping_mul(odd) & self.mask;
            number ^= number >> self.shift;
        }
        number
    }

    /// Maps a rank again and again until the result is below `count`, which stays one-to-one.
    #[inline(never)]
    fn scatter(&self, rank: u64, count: u64) -> u64 {
        let mut number = self.map(rank);
        while number >= count {
            number = self.map(number);
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pass(order: &mut Order) -> Vec<u64> {
        let blocks = (0..order.pass_length).map(|_| order.next_block()).collect();
        order.begin_next_pass();
        blocks
    }

    fn whole(blocks: u64, pattern: Pattern) -> Order {
        Order::new(BlockSet::new(0, 1, blocks, pattern), pattern, 7, 8)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn threads_together_visit_each_block_once_in_every_pass(
            blocks in 5u64..700, threads in 1u64..5, key: u64, random: bool,
        ) {
            let pattern = if random { Pattern::Random } else { Pattern::Sequential };
            let order = |thread| Order::new(BlockSet::new(thread, threads, blocks, pattern), pattern, key, 0);
            let mut orders: Vec<_> = (0..threads).map(|thread| order(thread).resumed(key)).collect();
            for _ in 0..2 {
                let mut visited: Vec<_> = orders.iter_mut().flat_map(pass).collect();
                visited.sort_unstable();
                prop_assert_eq!(visited, (0..blocks).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn random_steps_are_as_long_as_those_of_independent_draws() {
        let blocks = (1 << 32) + 12_345;
        let mut order = whole(blocks, Pattern::Random);
        let visits: Vec<_> =
            (0..20_000).map(|_| order.next_block() as f64 / blocks as f64).collect();
        let mean_step =
            visits.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() / 20_000.0;
        assert!((mean_step - 1.0 / 3.0).abs() < 0.01, "{mean_step}");
    }

    #[test]
    fn the_most_popular_block_gets_its_share_by_zipfs_law() {
        let mut order = whole(1000, Pattern::Zipf { exponent: 1.2 });
        let mut counts = vec![0u32; 1000];
        (0..50_000).for_each(|_| counts[order.next_block() as usize] += 1);
        let expected = 1.0 / (1..=1000).map(|rank| f64::from(rank).powf(-1.2)).sum::<f64>();
        let share = f64::from(*counts.iter().max().unwrap()) / 50_000.0;
        assert!((share - expected).abs() < 0.01, "{share} against {expected}");
    }

    #[test]
    fn a_replay_keeps_to_the_blocks_first_visited() {
        for pattern in [Pattern::Sequential, Pattern::Random, Pattern::Zipf { exponent: 0.8 }] {
            let mut order = whole(100, pattern).resumed(90);
            let mut replay = order.replay(30);
            let first = pass(&mut order)[..30].to_vec();
            assert_eq!([pass(&mut replay), pass(&mut replay)], [first.clone(), first]);
        }
    }
}
