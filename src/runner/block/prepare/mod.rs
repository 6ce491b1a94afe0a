//! A volume between trials: the untimed work that brings it to the state that a workload expects,
//! and that checks what a workload wrote.

pub mod file_layout;
pub mod tape;

use std::ops::Range;
use std::sync::Arc;

use super::data::generation_map::{Before, GenerationMap};
use super::data::payload::{self, Density};
use super::data::run_id::Run;
use super::data::verified::Verified;
use super::mix;
use super::pool::zeroed_buffers;
use crate::engine::{self, Action, Direction, Request};
use crate::failure::{Failure, Result};
use crate::meter::Tick;
use crate::plan::{Allocation, Bytes, Hint, Mode, Op, Region, Schedule, VolumeId, Workload};
use crate::record::WorkloadCounters;
use crate::runner::RequestKind;
use crate::runner::block::request_error;
use crate::runner::io_timeout::PendingIo;
use crate::sys::memory::Mapping;
use crate::sys::signal;
use crate::target::{GuardedTarget, Handle, Volume};
use tape::Positioning;

const CHUNK: Bytes = Bytes::mib(1);

pub struct PreparedVolume {
    pub id: VolumeId,
    pub volume: Volume,
    pub generation_map: Option<Arc<GenerationMap>>,
    pub verified: Verified,
    /// All that any workload touches.
    range: Range<u64>,
    needs_filling: bool,
    is_untouched: bool,
    /// Whether a trial of ours may have left pages in the cache.
    has_pages: bool,
    /// Noted before a direct trial.
    cached_bytes: Option<u64>,
    /// Noted before a trial on a tape.
    positioning: Option<Positioning>,
}

/// A buffer for untimed transfers.
pub struct Chunk {
    _mapping: Mapping,
    buffer: *mut [u8],
}

impl PreparedVolume {
    /// `threads` is the most that work on it at once.
    pub fn open(
        id: VolumeId,
        users: &[Workload],
        threads: u32,
        guarded: &GuardedTarget,
        schedule: &Schedule,
    ) -> Result<Self> {
        let volume = Volume::open(guarded, threads)?;
        let range = Region::around(users).range();
        let needs_filling = id.scratch.is_some_and(|scratch| scratch.filled);
        // Stamps follow from the seed and the offset, and the ranks' scratch files have the same offsets.
        let seed =
            schedule.seed.wrapping_add(id.scratch.map_or(0, |_| schedule.rank_info.rank.into()));
        let verifies =
            schedule.verify && users.iter().any(|workload| !workload.contents.unverified);
        let generation_map = verifies.then(|| {
            let is_written = users.iter().any(|workload| workload.op.writes_data());
            let before = match () {
                () if needs_filling => Before::Filled,
                // Only what was just written is read back, and a tape has no size to keep a generation map of.
                () if is_written && volume.drive.is_some() => {
                    Before::EarlierRun(Some(schedule.seed))
                }
                () if is_written => Before::Unknown,
                () => Before::EarlierRun(schedule.seed_given.then_some(schedule.seed)),
            };
            let written = range.start..if is_written && volume.drive.is_none() {
                range.end
            } else {
                range.start
            };
            Arc::new(GenerationMap::new(
                &volume.name,
                (seed, Run::new_id()),
                written,
                Workload::common_block(users).0,
                before,
            ))
        });
        // An extent scan has no generation map here, and may read any sector.
        let block = if verifies { Workload::common_block(users) } else { Bytes::SECTOR };
        let verified = Verified::new(volume.drive.is_none().then(|| range.clone()), block);
        Ok(Self {
            id,
            verified,
            volume,
            generation_map,
            range,
            needs_filling,
            is_untouched: true,
            has_pages: false,
            cached_bytes: None,
            positioning: None,
        })
    }

    pub fn unfilled_bytes(&self) -> u64 {
        if self.needs_filling { self.range.end - self.range.start } else { 0 }
    }

    /// Writes every byte of a scratch file, so that no read of it can skip the device.
    pub fn fill(&mut self, key: u64, written: &mut Bytes, tick: Tick) -> Result<()> {
        let Some(scratch) = self.id.scratch.filter(|_| self.needs_filling) else { return Ok(()) };
        let (density, mut chunk) = (Density::from(scratch.data), Chunk::within(&self.range)?);
        for piece in chunks(self.range.clone()) {
            let data = chunk.first(&piece);
            match &self.generation_map {
                Some(generation_map) => generation_map.stamp_of(0, density).fill(data, piece.start),
                None => payload::fill(data, piece.start, mix(key), density),
            }
            transfer(
                Direction::Write,
                uncached(&self.volume, &piece),
                data,
                piece.start,
                &self.volume.name,
            )?;
            written.0 += piece.end - piece.start;
            tick(piece.end - self.range.start);
        }
        self.needs_filling = signal::interrupted().is_some();
        self.has_pages = true;
        Ok(self.write_back()?)
    }

    pub fn prepare(&mut self, workload: &Workload, reads_back: bool, tick: Tick) -> Result<()> {
        if let Some(drive) = &self.volume.drive {
            self.positioning = Some(tape::position(drive, workload, reads_back)?);
            return Ok(());
        }
        let (handle, name) = (self.volume.handle(0, false), &self.volume.name);
        let range = workload.region.range();
        let allocates = workload.op == Op::Write && workload.allocation != Allocation::Overwrite;
        if allocates {
            let length = if workload.engine.maps_file() { range.end } else { 0 };
            handle
                .empty(length)
                .map_err(|error| Failure::io(format_args!("empty {name}"), error))?;
            if workload.allocation == Allocation::Prealloc {
                let reserved = handle.preallocate(&range);
                reserved.map_err(|error| Failure::io(format_args!("preallocate {name}"), error))?;
            }
        }
        if std::mem::take(&mut self.is_untouched) {
            let pending = PendingIo::work(format!("a sync of the filesystem of {name}")).track();
            handle.quieten_filesystem();
            drop(pending);
            self.write_back()?;
        } else if allocates {
            self.write_back()?;
        }

        let is_direct = workload.mode == Mode::Direct;
        if workload.mode == Mode::Cached && !allocates {
            handle.expect(Hint::Normal);
            let mut chunk = Chunk::within(&range)?;
            for piece in chunks(range.clone()) {
                transfer(Direction::Read, handle, chunk.first(&piece), piece.start, name)?;
                tick(piece.end - range.start);
            }
        } else if (!is_direct || self.has_pages) && !workload.access.keeps_cache {
            self.evict()?;
        }
        self.has_pages = !is_direct;
        self.cached_bytes =
            is_direct.then(|| self.volume.handle(0, false).cached_bytes()).flatten();
        self.needs_filling |= workload.op == Op::Trim && self.id.scratch.is_some();
        Ok(())
    }

    /// Adds to a workload's counters what only shows from outside its threads.
    pub fn complete(&mut self, counters: &mut WorkloadCounters) {
        self.positioning.inspect(|positioning| positioning.add_to(counters));
        let cached_bytes = self.cached_bytes.and_then(|before| {
            Some(self.volume.handle(0, false).cached_bytes()?.saturating_sub(before))
        });
        self.has_pages |= cached_bytes > Some(0);
        counters.newly_cached_bytes =
            cached_bytes.into_iter().chain(counters.newly_cached_bytes).reduce(u64::saturating_add);
    }

    /// Reads from the device what a trial wrote, in `written_bytes`, and returns how much it checked.
    pub fn read_back(
        &mut self,
        case: usize,
        workload: &Workload,
        written_bytes: u64,
        tick: Tick,
    ) -> Result<u64> {
        let generation_map =
            self.generation_map.clone().filter(|_| !workload.contents.skips_read_back);
        let Some(generation_map) = generation_map else { return Ok(0) };
        if let Some(drive) = &self.volume.drive {
            return tape::read_back(
                &self.volume,
                drive,
                &generation_map,
                workload,
                written_bytes,
                tick,
            );
        }
        let density = workload.data.into();
        self.evict()?;
        self.has_pages = true;
        let (mut checked_bytes, mut chunk) = (0, Chunk::within(&self.range)?);
        let mut checked = self.verified.for_case(case);
        for piece in generation_map.take_unchecked().flat_map(chunks) {
            let data = chunk.first(&piece);
            transfer(
                Direction::Read,
                uncached(&self.volume, &piece),
                data,
                piece.start,
                &self.volume.name,
            )?;
            checked_bytes += generation_map.check(data, piece.start, density, &mut checked)?;
            tick(checked_bytes);
        }
        Ok(checked_bytes)
    }

    pub fn write_back(&self) -> Result<()> {
        let _pending = PendingIo::flush(&self.volume.name).track();
        let written = self.volume.handle(0, false).write_back(&self.range);
        written.map_err(|error| Failure::io(format_args!("write out {}", self.volume.name), error))
    }

    fn evict(&self) -> Result<()> {
        let evicted = self.volume.handle(0, false).evict(&self.range);
        evicted.map_err(|error| {
            Failure::io(format_args!("evict {} from the cache", self.volume.name), error)
        })
    }
}

impl Chunk {
    pub fn within(range: &Range<u64>) -> Result<Self> {
        let (_mapping, buffer) =
            zeroed_buffers(None, CHUNK.0.min(range.end - range.start) as usize)
                .map_err(|error| Failure::io("allocate a buffer", error))?;
        Ok(Self { _mapping, buffer })
    }

    pub fn first(&mut self, piece: &Range<u64>) -> &mut [u8] {
        // SAFETY: the buffer lives as long as the mapping, and only this method reaches it.
        let buffer = unsafe { &mut *self.buffer };
        &mut buffer[..(piece.end - piece.start) as usize]
    }
}

/// Ends early on a signal.
pub fn chunks(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts =
        range.clone().step_by(CHUNK.0 as usize).take_while(|_| signal::interrupted().is_none());
    starts.map(move |start| start..range.end.min(start + CHUNK.0))
}

pub fn uncached<'a>(volume: &'a Volume, piece: &Range<u64>) -> &'a Handle {
    volume.handle(0, volume.takes_direct(piece))
}

pub fn transfer(
    direction: Direction,
    handle: &Handle,
    data: &mut [u8],
    start: u64,
    name: &str,
) -> Result<()> {
    let mut moved = 0;
    while moved < data.len() {
        let (offset, rest) = (start + moved as u64, &mut data[moved..]);
        let length = rest.len() as u32;
        let (kind, request) = match (direction, &handle.permit) {
            (Direction::Read, _) => {
                (RequestKind::Read, Request::read(Some(handle.fd()), offset, length))
            }
            (Direction::Write, Some(permit)) => {
                (RequestKind::Write, Request::permitted(Action::Write, permit, offset, length))
            }
            (Direction::Write, None) => {
                return Err(Failure::refused(
                    format!("{name} may not be written"),
                    "see --destroy",
                ));
            }
        };
        let _pending = PendingIo::request(kind, offset, Bytes(length.into()), name).track();
        // SAFETY: `rest` is borrowed for the length of the call.
        match unsafe { engine::perform(request.using(0, rest.as_mut_ptr(), 0)) }.result {
            result @ 1.. => moved += result as usize,
            // A new file ends where its writes did, or earlier if the last was lost.
            0 if kind == RequestKind::Read => {
                rest.fill(0);
                break;
            }
            result => return Err(request_error::of_result(kind, offset, result, name)),
        }
    }
    Ok(())
}
