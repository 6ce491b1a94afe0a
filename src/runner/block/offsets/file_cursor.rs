//! One thread's way through one file: turns an order of numbers into offsets and lengths.

use std::ops::Range;

use super::order::{Lane, Order};
use super::tiling::{Hand, Tiling};
use crate::plan::{Bytes, Pattern, Workload};
use crate::sys::module;

/// A thread's place among those of its workload.
#[derive(Clone, Copy, Debug)]
pub struct ThreadIndex {
    pub thread: u64,
    pub threads: u64,
    /// Keeps threads off each other's blocks even where the pattern would have them share all.
    pub is_exclusive: bool,
    /// Decides what all threads must agree on: the popular blocks, and where each size lies.
    pub shared_key: u64,
}

#[derive(Clone, Debug)]
pub struct FileCursor {
    order: Order,
    start_bytes: u64,
    /// From one number's offset to the next one's, and the length too where all are alike.
    step_bytes: u64,
    lengths: Lengths,
    left_in_pass: u64,
    taken_in_earlier_passes: u64,
}

#[derive(Clone, Debug)]
enum Lengths {
    Even,
    /// Each number has a place and a length of its own.
    Tiled(Tiling),
    /// Lengths come in turn, wherever the request goes.
    Dealt {
        hand: Hand,
        dealt: usize,
    },
}

impl FileCursor {
    pub fn new(part: &Workload, hand: &Hand, thread_index: ThreadIndex, key: u64) -> Self {
        let pattern = part.pattern;
        let (start, size) = (part.region.offset.0, part.region.size.0);
        let shares =
            (pattern == Pattern::Uniform || pattern.is_skewed()) && !thread_index.is_exclusive;
        let (thread, threads) =
            if shares { (0, 1) } else { (thread_index.thread, thread_index.threads) };
        let order = |lane| {
            Order::new(lane, pattern, key, thread_index.shared_key).in_bands(&part.access.bands)
        };
        let step_bytes = part.access.align.map_or(hand.shortest_bytes(), |align| align.0);
        if hand.is_even() && step_bytes == hand.shortest_bytes() {
            let lane = Lane::of(thread, threads, size / step_bytes, pattern);
            Self::of(order(lane), start, step_bytes, Lengths::Even)
        } else if pattern == Pattern::Uniform {
            let own = Bytes(size / threads).round_down_to(part.grain()).0;
            let places = (own - hand.longest_bytes()) / step_bytes + 1;
            let order =
                order(Lane::of(0, 1, places, pattern)).in_passes_of(own / hand.mean_bytes());
            let lengths = Lengths::Dealt { hand: hand.clone(), dealt: 0 };
            Self::of(order, start + thread * own, step_bytes, lengths)
        } else {
            let tiling =
                Tiling::new(hand.clone(), size, thread_index.shared_key ^ part.file as u64);
            let lane = Lane::of(thread, threads, tiling.tiles(), pattern);
            Self::of(order(lane), start, step_bytes, Lengths::Tiled(tiling))
        }
    }

    pub fn run(offset: u64, requests: u64, request_bytes: u64) -> Self {
        let lane = Lane::of(0, 1, requests, Pattern::Sequential);
        Self::of(Order::new(lane, Pattern::Sequential, 0, 0), offset, request_bytes, Lengths::Even)
    }

    fn of(order: Order, start_bytes: u64, step_bytes: u64, lengths: Lengths) -> Self {
        let left_in_pass = order.pass_length;
        Self { order, start_bytes, step_bytes, lengths, left_in_pass, taken_in_earlier_passes: 0 }
    }

    pub fn resume(&mut self, steps: u64) {
        self.order = self.order.clone().resumed(steps);
    }

    pub fn replay(&self, steps: u64) -> Self {
        Self::of(self.order.replay(steps), self.start_bytes, self.step_bytes, self.lengths.clone())
    }

    pub fn taken(&self) -> u64 {
        self.taken_in_earlier_passes + self.order.pass_length - self.left_in_pass
    }

    /// Only the count is put right, so no step may follow.
    pub fn take_back(&mut self) {
        self.left_in_pass += 1;
    }

    pub fn skip(&mut self, steps: u64) {
        self.taken_in_earlier_passes += steps;
    }

    pub fn for_kernel(&self) -> module::Order {
        self.order.for_kernel(self.start_bytes, self.step_bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.order.pass_length == 0
    }

    pub fn is_even(&self) -> bool {
        matches!(self.lengths, Lengths::Even)
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.left_in_pass == 0
    }

    pub fn span(&self) -> Range<u64> {
        let numbers = self.order.lane.span();
        let (first, last) = (numbers.start * self.step_bytes, (numbers.end - 1) * self.step_bytes);
        let (first, end) = match &self.lengths {
            Lengths::Even => (first, last + self.step_bytes),
            Lengths::Dealt { hand, .. } => (first, last + hand.longest_bytes()),
            Lengths::Tiled(tiling) => {
                (tiling.tile(numbers.start).start, tiling.tile(numbers.end - 1).end)
            }
        };
        self.start_bytes + first..self.start_bytes + end
    }

    /// The offset and the length.
    #[inline(always)]
    pub fn next<const EVEN: bool>(&mut self) -> (u64, u32) {
        self.left_in_pass -= 1;
        let number = self.order.next_block();
        let (offset, length) = match &mut self.lengths {
            Lengths::Tiled(tiling) if !EVEN => {
                let tile = tiling.tile(number);
                (tile.start, tile.end - tile.start)
            }
            Lengths::Dealt { hand, dealt } if !EVEN => {
                *dealt += 1;
                (number * self.step_bytes, hand.length_bytes(*dealt))
            }
            _ => (number * self.step_bytes, self.step_bytes),
        };
        (self.start_bytes + offset, length as u32)
    }

    pub fn begin_next_pass(&mut self) {
        self.taken_in_earlier_passes = self.taken();
        self.left_in_pass = self.order.pass_length;
        self.order.begin_next_pass();
        if let Lengths::Dealt { dealt, .. } = &mut self.lengths
            && self.order.replays
        {
            *dealt = 0;
        }
    }
}
