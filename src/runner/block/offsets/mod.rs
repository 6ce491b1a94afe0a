//! Where each request of one thread goes: its file, offset and length.

mod distribution;
mod file_cursor;
mod file_selector;
mod order;
mod tiling;

use std::ops::Range;

use file_cursor::FileCursor;
pub use file_cursor::ThreadIndex;
use file_selector::FileSelector;

use super::mix;
use crate::plan::{Bytes, Op, Workload};
use crate::runner::RequestKind;
use crate::sys::module;

#[derive(Clone, Debug)]
pub struct OffsetGenerator {
    /// One for each file, or two where reads and writes go apart.
    cursors: Vec<FileCursor>,
    cursors_per_file: usize,
    /// Only where there are several files.
    selector: Option<FileSelector>,
    /// The cursor of the latest step.
    latest: usize,
    left_bytes: u64,
    shortest_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub offset: u64,
    pub length: u32,
    pub file: u32,
    /// Whether [`OffsetGenerator::pass_milestone`] must come before the next step.
    pub is_milestone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    FileEnd,
    PassEnd,
    Spent,
}

impl OffsetGenerator {
    /// `key` decides this thread's random choices.
    pub fn new(workload: &Workload, thread_index: ThreadIndex, key: u64) -> Self {
        let sizes_differ = || workload.mix(true) != workload.mix(false);
        let is_apart =
            workload.op == Op::Mixed && (workload.access.directions_apart || sizes_differ());
        let directions: &[bool] =
            if is_apart { &[true, false] } else { &[workload.op == Op::Read] };
        let hands: Vec<_> = directions
            .iter()
            .map(|&reads| tiling::Hand::deal(&workload.mix(reads), thread_index.shared_key))
            .collect();
        let mut cursors = Vec::new();
        for part in workload.parts() {
            for hand in &hands {
                let key = if cursors.is_empty() { key } else { mix(key ^ cursors.len() as u64) };
                cursors.push(FileCursor::new(&part, hand, thread_index, key));
            }
        }
        let files = workload.access.files.as_ref().filter(|files| files.parts.len() > 1);
        Self {
            cursors,
            cursors_per_file: hands.len(),
            selector: files.map(|files| FileSelector::new(files, key)),
            latest: 0,
            left_bytes: u64::MAX,
            shortest_bytes: hands.iter().map(|hand| hand.shortest_bytes()).min().unwrap_or(1),
        }
    }

    /// Ends before the request that would go past `most`.
    pub fn limited(self, most: Option<Bytes>) -> Self {
        Self { left_bytes: most.map_or(u64::MAX, |most| most.0), ..self }
    }

    /// Makes sequential cursors carry on where [`Self::taken`] says that earlier trials stopped.
    pub fn resumed(mut self, taken: &[u64]) -> Self {
        self.cursors.iter_mut().zip(taken).for_each(|(cursor, &steps)| cursor.resume(steps));
        self
    }

    /// An offset generator over just what this unused one visits in the steps `taken`.
    pub fn replay(&self, taken: &[u64]) -> Self {
        let cursors = self.cursors.iter().zip(taken).map(|(cursor, &steps)| cursor.replay(steps));
        let selector =
            self.selector.as_ref().map(|selector| selector.among(|file| taken[file] > 0));
        Self { cursors: cursors.collect(), selector, ..self.clone() }
    }

    /// Turns the offset generator into one sequential run in the first file.
    pub fn aim(&mut self, offset: u64, requests: u64, request_bytes: u64) {
        self.cursors[0] = FileCursor::run(offset, requests, request_bytes);
        (self.left_bytes, self.shortest_bytes) = (requests * request_bytes, request_bytes);
    }

    /// The steps so far on each cursor.
    pub fn taken(&self) -> Vec<u64> {
        self.cursors.iter().map(FileCursor::taken).collect()
    }

    /// Takes back the latest step, which found nothing there.
    pub fn take_back(&mut self) {
        self.cursors[self.latest].take_back();
    }

    /// An even offset generator's order, the length of its requests, and how many are left.
    pub fn for_kernel(&self) -> (module::Order, u32, u64) {
        let length = self.shortest_bytes;
        (self.cursors[0].for_kernel(), length as u32, self.left_bytes / length)
    }

    /// Counts steps that the kernel took. No other may follow them.
    pub fn skip(&mut self, steps: u64) {
        self.cursors[0].skip(steps);
    }

    pub fn is_spent(&self) -> bool {
        self.left_bytes < self.shortest_bytes || self.cursors.iter().all(FileCursor::is_empty)
    }

    /// Whether all requests have one size and one file.
    pub fn is_even(&self) -> bool {
        matches!(&self.cursors[..], [only] if only.is_even())
    }

    /// Each file's number, and the part of it that this thread visits.
    pub fn spans(&self) -> Vec<(usize, Range<u64>)> {
        let cursors = self.cursors.iter().enumerate().filter(|(_, cursor)| !cursor.is_empty());
        cursors.map(|(index, cursor)| (index / self.cursors_per_file, cursor.span())).collect()
    }

    /// None when the limit leaves no room for the request. `EVEN` promises [`Self::is_even`].
    #[inline(always)]
    pub fn next<const EVEN: bool>(&mut self, kind: RequestKind) -> Option<Step> {
        let file = if EVEN { 0 } else { self.selector.as_mut().map_or(0, FileSelector::next) };
        if !EVEN {
            let direction = usize::from(kind != RequestKind::Read).min(self.cursors_per_file - 1);
            self.latest = file as usize * self.cursors_per_file + direction;
        }
        let cursor = &mut self.cursors[if EVEN { 0 } else { self.latest }];
        let (offset, length) = cursor.next::<EVEN>();
        if !EVEN && u64::from(length) > self.left_bytes {
            cursor.take_back();
            return None;
        }
        self.left_bytes -= u64::from(length);
        let is_milestone = cursor.is_at_end() | (self.left_bytes < self.shortest_bytes);
        Some(Step { offset, length, file, is_milestone })
    }

    pub fn pass_milestone(&mut self) -> Milestone {
        if self.left_bytes < self.shortest_bytes {
            return Milestone::Spent;
        }
        self.cursors[self.latest].begin_next_pass();
        if self.selector.as_mut().is_none_or(FileSelector::retire_latest) {
            Milestone::PassEnd
        } else {
            Milestone::FileEnd
        }
    }
}

#[cfg(test)]
mod tests;
