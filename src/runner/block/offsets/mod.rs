//! Where each request of one thread goes: its file, offset and length.

mod distribution;
mod file_cursor;
mod file_selector;
mod order;
mod stepper;
mod tiling;
mod zipf;

use std::ops::Range;

use file_cursor::FileCursor;
pub use file_cursor::ThreadIndex;
use file_selector::FileSelector;
use tiling::SizeCycle;

use super::splitmix64;
use crate::plan::{Bytes, Op, Workload};
use crate::runner::RequestKind;
use crate::sys::module;

#[derive(Clone, Debug)]
pub struct OffsetGenerator {
    /// Each file has a cursor, or two where reads and writes go apart.
    cursors: Vec<FileCursor>,
    cursors_per_file: usize,
    selector: Option<FileSelector>,
    latest: usize,
    left_bytes: u64,
    shortest_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IoRange {
    pub offset: u64,
    pub length: u32,
    pub file: u32,
    /// Whether [`OffsetGenerator::cross_boundary`] must come before the next request.
    pub at_boundary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    FileEnd,
    PassEnd,
    Limit,
}

impl OffsetGenerator {
    /// `key` decides this thread's random choices.
    pub fn new(workload: &Workload, thread_index: ThreadIndex, key: u64) -> Self {
        let sizes_differ = || workload.mix(true) != workload.mix(false);
        let is_apart =
            workload.op == Op::Mixed && (workload.access.directions_apart || sizes_differ());
        let directions: &[bool] =
            if is_apart { &[true, false] } else { &[workload.op == Op::Read] };
        let cycle = |&reads| SizeCycle::shuffled(&workload.mix(reads), thread_index.shared_key);
        let cycles: Vec<_> = directions.iter().map(cycle).collect();
        let mut cursors = Vec::new();
        for part in workload.parts() {
            for cycle in &cycles {
                let key =
                    if cursors.is_empty() { key } else { splitmix64(key ^ cursors.len() as u64) };
                cursors.push(FileCursor::new(&part, cycle, thread_index, key));
            }
        }
        let files = workload.access.files.as_ref().filter(|files| files.parts.len() > 1);
        Self {
            cursors,
            cursors_per_file: cycles.len(),
            selector: files.map(|files| FileSelector::new(files, key)),
            latest: 0,
            left_bytes: u64::MAX,
            shortest_bytes: cycles.iter().map(|cycle| cycle.shortest_bytes()).min().unwrap_or(1),
        }
    }

    /// Ends before the request that would go past `most`.
    pub fn limited(self, most: Option<Bytes>) -> Self {
        Self { left_bytes: most.map_or(u64::MAX, |most| most.0), ..self }
    }

    /// Makes sequential cursors carry on where [`Self::issued`] says that earlier trials stopped.
    pub fn resumed(mut self, issued: &[u64]) -> Self {
        self.cursors.iter_mut().zip(issued).for_each(|(cursor, &ios)| cursor.resume(ios));
        self
    }

    /// Returns a generator over just what this unused one visits in its first `issued` requests.
    pub fn replay(&self, issued: &[u64]) -> Self {
        let cursors = self.cursors.iter().zip(issued).map(|(cursor, &ios)| cursor.replay(ios));
        let selector =
            self.selector.as_ref().map(|selector| selector.among(|file| issued[file] > 0));
        Self { cursors: cursors.collect(), selector, ..self.clone() }
    }

    /// Turns the offset generator into one sequential run in the first file.
    pub fn set_sequential(&mut self, offset: u64, requests: u64, request_bytes: u64) {
        self.cursors[0] = FileCursor::sequential(offset, requests, request_bytes);
        (self.left_bytes, self.shortest_bytes) = (requests * request_bytes, request_bytes);
    }

    /// Returns the requests so far on each cursor.
    pub fn issued(&self) -> Vec<u64> {
        self.cursors.iter().map(FileCursor::issued).collect()
    }

    /// Takes back the latest request, which found nothing there.
    pub fn undo_last(&mut self) {
        self.cursors[self.latest].undo_last();
    }

    /// Returns the order of requests of a fixed size, their length, and how many are left.
    pub fn for_kernel(&self) -> (module::Order, u32, u64) {
        let length = self.shortest_bytes;
        (self.cursors[0].for_kernel(), length as u32, self.left_bytes / length)
    }

    /// Counts requests that the kernel issued. No other may follow them.
    pub fn skip(&mut self, ios: u64) {
        self.cursors[0].skip(ios);
    }

    /// Counts a request that came from elsewhere against the limit. False if it would pass that.
    pub fn take_bytes(&mut self, bytes: u64) -> bool {
        self.left_bytes.checked_sub(bytes).map(|left| self.left_bytes = left).is_some()
    }

    /// Gives the next of several files a turn for something other than a request.
    pub fn take_turn(&mut self) -> Option<u32> {
        self.selector.as_mut().map(FileSelector::next)
    }

    pub fn is_exhausted(&self) -> bool {
        self.left_bytes < self.shortest_bytes || self.cursors.iter().all(FileCursor::is_empty)
    }

    /// Whether all requests have one size and one file.
    pub fn is_fixed_size(&self) -> bool {
        matches!(&self.cursors[..], [only] if only.is_fixed_size())
    }

    /// Returns each file's number, and the part of it that this thread visits.
    pub fn spans(&self) -> Vec<(usize, Range<u64>)> {
        let cursors = self.cursors.iter().enumerate().filter(|(_, cursor)| !cursor.is_empty());
        cursors.map(|(index, cursor)| (index / self.cursors_per_file, cursor.span())).collect()
    }

    /// Returns `None` if the request would pass the limit. `FIXED_SIZE` promises
    /// [`Self::is_fixed_size`].
    #[inline(always)]
    pub fn next<const FIXED_SIZE: bool>(&mut self, kind: RequestKind) -> Option<IoRange> {
        let file =
            if FIXED_SIZE { 0 } else { self.selector.as_mut().map_or(0, FileSelector::next) };
        if !FIXED_SIZE {
            let direction = usize::from(kind != RequestKind::Read).min(self.cursors_per_file - 1);
            self.latest = file as usize * self.cursors_per_file + direction;
        }
        let cursor = &mut self.cursors[if FIXED_SIZE { 0 } else { self.latest }];
        let (offset, length) = cursor.next::<FIXED_SIZE>();
        if !FIXED_SIZE && u64::from(length) > self.left_bytes {
            cursor.undo_last();
            return None;
        }
        self.left_bytes -= u64::from(length);
        let at_boundary = cursor.is_at_end() | (self.left_bytes < self.shortest_bytes);
        Some(IoRange { offset, length, file, at_boundary })
    }

    pub fn cross_boundary(&mut self) -> Boundary {
        if self.left_bytes < self.shortest_bytes {
            return Boundary::Limit;
        }
        self.cursors[self.latest].begin_next_pass();
        if self.selector.as_mut().is_none_or(FileSelector::retire_latest) {
            Boundary::PassEnd
        } else {
            Boundary::FileEnd
        }
    }
}

#[cfg(test)]
mod tests;
