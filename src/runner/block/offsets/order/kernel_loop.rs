//! An order in the terms of the kernel module, whose loop takes the very same steps.

use std::ops::Range;

use super::{Order, Steps};
use crate::sys::module;

impl Order {
    /// For an order that is at the start of a pass. `first` is the region's first block, in bytes.
    pub fn for_kernel(&self, first: Range<u64>) -> module::Order {
        let block_bytes = first.end - first.start;
        let shuffled = match self.steps {
            Steps::Sequential => 0,
            Steps::Shuffled(_) => module::ORDER_SHUFFLED,
            _ => unreachable!("the plan gives the kernel's loop no other pattern"),
        };
        module::Order {
            first_offset: first.start + self.lane.first * block_bytes,
            stride_bytes: self.lane.stride * block_bytes,
            blocks: self.lane.blocks,
            pass_ios: self.pass_length,
            pass_start: self.start,
            flags: shuffled | if self.replays { module::ORDER_REPLAYS } else { 0 },
            key: self.key,
            cursor: self.cursor,
            pass_issued: 0,
        }
    }
}
