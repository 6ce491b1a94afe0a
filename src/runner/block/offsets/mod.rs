//! Where each request of one thread goes: its file, offset and length.

mod file_cursor;
mod file_selector;
mod order;
mod tiling;

use std::ops::Range;

pub use file_cursor::Seat;
use file_cursor::Track;
use file_selector::Rota;

use super::mix;
use super::stats::Kind;
use crate::plan::{Bytes, Op, Workload};
use crate::sys::module;

#[derive(Clone, Debug)]
pub struct Route {
    /// One for each file, or two where reads and writes go apart.
    tracks: Vec<Track>,
    tracks_per_file: usize,
    /// Only where there are several files.
    rota: Option<Rota>,
    /// The track of the latest step.
    latest: usize,
    left_bytes: u64,
    shortest_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub offset: u64,
    pub length: u32,
    pub file: u32,
    /// Whether [`Route::pass_milestone`] must come before the next step.
    pub is_milestone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    FileEnd,
    PassEnd,
    Spent,
}

impl Route {
    /// `key` decides this thread's random choices.
    pub fn new(workload: &Workload, seat: Seat, key: u64) -> Self {
        let sizes_differ = || workload.mix(true) != workload.mix(false);
        let is_apart =
            workload.op == Op::Mixed && (workload.manner.directions_apart || sizes_differ());
        let directions: &[bool] =
            if is_apart { &[true, false] } else { &[workload.op == Op::Read] };
        let hands: Vec<_> = directions
            .iter()
            .map(|&reads| tiling::Hand::deal(&workload.mix(reads), seat.shared_key))
            .collect();
        let mut tracks = Vec::new();
        for part in workload.parts() {
            for hand in &hands {
                let key = if tracks.is_empty() { key } else { mix(key ^ tracks.len() as u64) };
                tracks.push(Track::new(&part, hand, seat, key));
            }
        }
        let files = workload.manner.files.as_ref().filter(|files| files.parts.len() > 1);
        Self {
            tracks,
            tracks_per_file: hands.len(),
            rota: files.map(|files| Rota::new(files, key)),
            latest: 0,
            left_bytes: u64::MAX,
            shortest_bytes: hands.iter().map(|hand| hand.shortest_bytes()).min().unwrap_or(1),
        }
    }

    /// Ends before the request that would go past `most`.
    pub fn limited(self, most: Option<Bytes>) -> Self {
        Self { left_bytes: most.map_or(u64::MAX, |most| most.0), ..self }
    }

    /// Makes sequential tracks carry on where [`Self::taken`] says that earlier trials stopped.
    pub fn resumed(mut self, taken: &[u64]) -> Self {
        self.tracks.iter_mut().zip(taken).for_each(|(track, &steps)| track.resume(steps));
        self
    }

    /// A route over just what this unused one visits in the steps `taken`.
    pub fn replay(&self, taken: &[u64]) -> Self {
        let tracks = self.tracks.iter().zip(taken).map(|(track, &steps)| track.replay(steps));
        let rota = self.rota.as_ref().map(|rota| rota.among(|file| taken[file] > 0));
        Self { tracks: tracks.collect(), rota, ..self.clone() }
    }

    /// Turns the route into one sequential run in the first file.
    pub fn aim(&mut self, offset: u64, requests: u64, request_bytes: u64) {
        self.tracks[0] = Track::run(offset, requests, request_bytes);
        (self.left_bytes, self.shortest_bytes) = (requests * request_bytes, request_bytes);
    }

    /// The steps so far on each track.
    pub fn taken(&self) -> Vec<u64> {
        self.tracks.iter().map(Track::taken).collect()
    }

    /// Takes back the latest step, which found nothing there.
    pub fn take_back(&mut self) {
        self.tracks[self.latest].take_back();
    }

    /// An even route's order, the length of its requests, and how many are left.
    pub fn for_kernel(&self) -> (module::Order, u32, u64) {
        let length = self.shortest_bytes;
        (self.tracks[0].for_kernel(), length as u32, self.left_bytes / length)
    }

    /// Counts steps that the kernel took. No other may follow them.
    pub fn skip(&mut self, steps: u64) {
        self.tracks[0].skip(steps);
    }

    pub fn is_spent(&self) -> bool {
        self.left_bytes < self.shortest_bytes || self.tracks.iter().all(Track::is_empty)
    }

    /// Whether all requests have one size and one file.
    pub fn is_even(&self) -> bool {
        matches!(&self.tracks[..], [only] if only.is_even())
    }

    /// Each file's number, and the part of it that this thread visits.
    pub fn spans(&self) -> Vec<(usize, Range<u64>)> {
        let tracks = self.tracks.iter().enumerate().filter(|(_, track)| !track.is_empty());
        tracks.map(|(index, track)| (index / self.tracks_per_file, track.span())).collect()
    }

    /// None when the limit leaves no room for the request. `EVEN` promises [`Self::is_even`].
    #[inline(always)]
    pub fn next<const EVEN: bool>(&mut self, kind: Kind) -> Option<Step> {
        let file = if EVEN { 0 } else { self.rota.as_mut().map_or(0, Rota::next) };
        if !EVEN {
            let direction = usize::from(kind != Kind::Read).min(self.tracks_per_file - 1);
            self.latest = file as usize * self.tracks_per_file + direction;
        }
        let track = &mut self.tracks[if EVEN { 0 } else { self.latest }];
        let (offset, length) = track.next::<EVEN>();
        if !EVEN && u64::from(length) > self.left_bytes {
            track.take_back();
            return None;
        }
        self.left_bytes -= u64::from(length);
        let is_milestone = track.is_at_end() | (self.left_bytes < self.shortest_bytes);
        Some(Step { offset, length, file, is_milestone })
    }

    pub fn pass_milestone(&mut self) -> Milestone {
        if self.left_bytes < self.shortest_bytes {
            return Milestone::Spent;
        }
        self.tracks[self.latest].begin_next_pass();
        if self.rota.as_mut().is_none_or(Rota::retire_latest) {
            Milestone::PassEnd
        } else {
            Milestone::FileEnd
        }
    }
}

#[cfg(test)]
mod tests;
