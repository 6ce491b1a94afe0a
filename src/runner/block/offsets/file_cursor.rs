//! One thread's position in one file: turns an order of numbers into offsets and lengths.

use std::ops::Range;

use super::order::{BlockSet, Order};
use super::stepper::Stepper;
use super::tiling::{SizeCycle, Tiling};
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
    /// Offsets of neighbouring numbers are this far apart. It is also the length, where all are
    /// alike.
    step_bytes: u64,
    lengths: Lengths,
    left_in_pass: u64,
    earlier_passes_ios: u64,
}

#[derive(Clone, Debug)]
enum Lengths {
    Fixed,
    /// Each number has a place and a length of its own.
    Tiled(Tiling),
    /// Lengths come in turn, wherever the request goes.
    Cycled {
        cycle: SizeCycle,
        position: usize,
    },
    /// Lengths come in turn, and only some requests go where their number says.
    Stepped(Box<Stepper>),
}

impl FileCursor {
    pub fn new(part: &Workload, cycle: &SizeCycle, thread_index: ThreadIndex, key: u64) -> Self {
        let pattern = part.pattern;
        let (start, size) = (part.region.offset.0, part.region.size.0);
        let shares =
            (pattern == Pattern::Uniform || pattern.is_skewed()) && !thread_index.is_exclusive;
        let (thread, threads) =
            if shares { (0, 1) } else { (thread_index.thread, thread_index.threads) };
        let order = |set| {
            Order::new(set, pattern, key, thread_index.shared_key).in_bands(&part.access.bands)
        };
        let step_bytes = part.access.align.map_or(cycle.shortest_bytes(), |align| align.0);
        if let Some(rule) = part.access.stepping {
            let stepper = Stepper::new(rule, cycle.clone(), size, key);
            let places = (size - cycle.longest_bytes()) / step_bytes + 1;
            let mut order = order(BlockSet::new(0, 1, places, pattern));
            order.pass_length = stepper.pass_length();
            Self::with_order(order, start, step_bytes, Lengths::Stepped(Box::new(stepper)))
        } else if cycle.is_fixed_size() && step_bytes == cycle.shortest_bytes() {
            let set = BlockSet::new(thread, threads, size / step_bytes, pattern);
            Self::with_order(order(set), start, step_bytes, Lengths::Fixed)
        } else if pattern == Pattern::Uniform {
            let own = Bytes(size / threads).round_down_to(part.grain()).0;
            let places = (own - cycle.longest_bytes()) / step_bytes + 1;
            let mut order = order(BlockSet::new(0, 1, places, pattern));
            // Offsets that are drawn have no end of their own.
            order.pass_length = own / cycle.mean_bytes();
            let lengths = Lengths::Cycled { cycle: cycle.clone(), position: 0 };
            Self::with_order(order, start + thread * own, step_bytes, lengths)
        } else {
            let tiling =
                Tiling::new(cycle.clone(), size, thread_index.shared_key ^ part.file as u64);
            let set = BlockSet::new(thread, threads, tiling.tiles(), pattern);
            Self::with_order(order(set), start, step_bytes, Lengths::Tiled(tiling))
        }
    }

    pub fn sequential(offset: u64, requests: u64, request_bytes: u64) -> Self {
        let set = BlockSet::new(0, 1, requests, Pattern::Sequential);
        let order = Order::new(set, Pattern::Sequential, 0, 0);
        Self::with_order(order, offset, request_bytes, Lengths::Fixed)
    }

    fn with_order(order: Order, start_bytes: u64, step_bytes: u64, lengths: Lengths) -> Self {
        let left_in_pass = order.pass_length;
        Self { order, start_bytes, step_bytes, lengths, left_in_pass, earlier_passes_ios: 0 }
    }

    pub fn resume(&mut self, ios: u64) {
        self.order = self.order.clone().resumed(ios);
    }

    pub fn replay(&self, ios: u64) -> Self {
        let order = self.order.replay(ios);
        Self::with_order(order, self.start_bytes, self.step_bytes, self.lengths.clone())
    }

    pub fn issued(&self) -> u64 {
        self.earlier_passes_ios + self.order.pass_length - self.left_in_pass
    }

    /// Only the count is put right, so no request may follow.
    pub fn undo_last(&mut self) {
        self.left_in_pass += 1;
    }

    pub fn skip(&mut self, ios: u64) {
        self.earlier_passes_ios += ios;
    }

    pub fn for_kernel(&self) -> module::Order {
        self.order.for_kernel(self.start_bytes, self.step_bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.order.pass_length == 0
    }

    pub fn is_fixed_size(&self) -> bool {
        matches!(self.lengths, Lengths::Fixed)
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.left_in_pass == 0
    }

    pub fn span(&self) -> Range<u64> {
        let numbers = self.order.set.span();
        let (first, last) = (numbers.start * self.step_bytes, (numbers.end - 1) * self.step_bytes);
        let (first, end) = match &self.lengths {
            Lengths::Fixed => (first, last + self.step_bytes),
            Lengths::Cycled { cycle, .. } => (first, last + cycle.longest_bytes()),
            Lengths::Stepped(stepper) => (0, stepper.size_bytes),
            Lengths::Tiled(tiling) => {
                (tiling.tile(numbers.start).start, tiling.tile(numbers.end - 1).end)
            }
        };
        self.start_bytes + first..self.start_bytes + end
    }

    /// Returns the offset and the length.
    #[inline(always)]
    pub fn next<const FIXED_SIZE: bool>(&mut self) -> (u64, u32) {
        self.left_in_pass -= 1;
        let number = self.order.next_block();
        let (offset, length) = match &mut self.lengths {
            Lengths::Tiled(tiling) if !FIXED_SIZE => {
                let tile = tiling.tile(number);
                (tile.start, tile.end - tile.start)
            }
            Lengths::Cycled { cycle, position } if !FIXED_SIZE => {
                *position += 1;
                (number * self.step_bytes, cycle.length_bytes(*position))
            }
            Lengths::Stepped(stepper) if !FIXED_SIZE => stepper.next(number * self.step_bytes),
            _ => (number * self.step_bytes, self.step_bytes),
        };
        (self.start_bytes + offset, length as u32)
    }

    pub fn begin_next_pass(&mut self) {
        self.earlier_passes_ios = self.issued();
        self.left_in_pass = self.order.pass_length;
        self.order.begin_next_pass();
        if let Lengths::Cycled { position, .. } = &mut self.lengths
            && self.order.replays
        {
            *position = 0;
        }
    }
}
