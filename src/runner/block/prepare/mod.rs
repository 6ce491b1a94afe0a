//! A volume between trials: the untimed work that brings it to the state that a workload expects,
//! and that checks what a workload wrote.

pub mod file_layout;
pub mod tape;
mod untimed_io;

use std::ops::Range;
use std::sync::Arc;

use super::data::generation_map::{GenerationMap, Initial};
use super::data::pattern::PatternData;
use super::data::payload::{self, Density};
use super::data::run_id::Run;
use super::data::verified::Verified;
use super::splitmix64;
use crate::engine::Direction;
use crate::failure::{Failure, Result};
use crate::meter::OnProgress;
use crate::plan::{Allocation, Bytes, Hint, Mode, Op, Region, Schedule, VolumeId, Workload};
use crate::record::WorkloadCounters;
use crate::runner::io_timeout::PendingIo;
use crate::sys::signal;
use crate::target::{GuardedTarget, Volume};
use tape::Positioning;
use untimed_io::{ChunkBuffer, chunks, transfer, transfer_direct};

pub struct PreparedVolume {
    pub id: VolumeId,
    pub volume: Volume,
    pub generation_map: Option<Arc<GenerationMap>>,
    pub verified: Verified,
    /// The range holds all that any workload touches.
    range: Range<u64>,
    needs_filling: bool,
    is_untouched: bool,
    /// Whether a trial of ours may have left pages in the cache.
    has_pages: bool,
    /// This much was cached before the latest direct trial.
    cached_bytes: Option<u64>,
    positioning: Option<Positioning>,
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
        // Stamps follow from seed and offset, and all ranks' scratch files have the same offsets.
        let seed =
            schedule.seed.wrapping_add(id.scratch.map_or(0, |_| schedule.rank_info.rank.into()));
        let verifies =
            schedule.verify && users.iter().any(|workload| !workload.contents.unverified);
        // An extent scan has no generation map here, and may read any sector.
        let block = if verifies { Workload::common_block(users) } else { Bytes::SECTOR };
        let generation_map = verifies.then(|| {
            let is_written = users.iter().any(|workload| workload.op.writes_data());
            let is_tape = volume.drive.is_some();
            let initial = if needs_filling {
                Initial::Filled
            } else if !is_written {
                Initial::EarlierRun(schedule.seed_given.then_some(schedule.seed))
            } else if is_tape {
                // Only what was just written is read back, and a tape has no size to map.
                Initial::EarlierRun(Some(schedule.seed))
            } else {
                Initial::Unknown
            };
            let end = if is_written && !is_tape { range.end } else { range.start };
            let written = range.start..end;
            Arc::new(GenerationMap::new(
                &volume.name,
                seed,
                Run::new_id(),
                written,
                block.0,
                initial,
            ))
        });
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
    pub fn fill(&mut self, key: u64, written: &mut Bytes, progress: OnProgress) -> Result<()> {
        let (Some(scratch), true) = (self.id.scratch, self.needs_filling) else { return Ok(()) };
        let density = Density::from(scratch.data);
        let make = |data: &mut [u8], offset| match &self.generation_map {
            Some(generation_map) => generation_map.stamp_of(0, density).fill(data, offset),
            None => payload::fill(data, offset, splitmix64(key), density),
        };
        self.volume.start_writing(false)?;
        untimed_io::write_range(&self.volume, self.range.clone(), make, |chunk| {
            written.0 += chunk.end - chunk.start;
            progress(chunk.end - self.range.start);
        })?;
        self.needs_filling = signal::interrupted().is_some();
        self.has_pages = true;
        self.volume.start_reading()
    }

    pub fn prepare(
        &mut self,
        workload: &Workload,
        reads_back: bool,
        progress: OnProgress,
    ) -> Result<()> {
        if let Some(drive) = &self.volume.drive {
            self.positioning = Some(tape::position(drive, workload, reads_back)?);
            return Ok(());
        }
        let is_direct = workload.mode == Mode::Direct;
        let allocates = workload.op == Op::Write && workload.allocation != Allocation::Overwrite;
        if allocates { self.volume.start_writing(is_direct) } else { self.volume.start_reading() }?;
        let (handle, name) = (self.volume.handle(0, false), &self.volume.name);
        let range = workload.region.range();
        if allocates && !handle.is_write_once {
            let length = if workload.engine.maps_file() { range.end } else { 0 };
            let emptied = handle.empty(length);
            emptied.map_err(|error| Failure::io(format_args!("empty {name}"), error))?;
            if workload.allocation == Allocation::Prealloc {
                let is_excused = |error: &std::io::Error| {
                    workload.durability.preallocation_is_optional
                        && error.raw_os_error() == Some(libc::EOPNOTSUPP)
                };
                let reserved = handle.preallocate(&range);
                let reserved = reserved.or_else(|e| if is_excused(&e) { Ok(()) } else { Err(e) });
                reserved.map_err(|error| Failure::io(format_args!("preallocate {name}"), error))?;
            }
        }
        if std::mem::take(&mut self.is_untouched) {
            let pending = PendingIo::work(format!("a sync of the filesystem of {name}")).track();
            handle.sync_filesystem();
            drop(pending);
            self.write_back()?;
        } else if allocates {
            self.write_back()?;
        }

        if workload.mode == Mode::Cached && !allocates {
            handle.advise(Hint::Normal);
            let mut buffer = ChunkBuffer::new(&range)?;
            for chunk in chunks(range.clone()) {
                transfer(Direction::Read, handle, buffer.sized_for(&chunk), chunk.start, name)?;
                progress(chunk.end - range.start);
            }
        } else if (!is_direct || self.has_pages) && !workload.access.keeps_cache {
            self.evict()?;
        }
        self.has_pages = !is_direct;
        self.cached_bytes = if is_direct { handle.cached_bytes() } else { None };
        self.needs_filling |= workload.op == Op::Trim && self.id.scratch.is_some();
        Ok(())
    }

    /// Adds to a workload's counters what only shows from outside its threads.
    pub fn add_counters(&mut self, counters: &mut WorkloadCounters) {
        self.positioning.inspect(|positioning| positioning.add_to(counters));
        let cached_bytes = self.cached_bytes.and_then(|before| {
            Some(self.volume.handle(0, false).cached_bytes()?.saturating_sub(before))
        });
        self.has_pages |= cached_bytes > Some(0);
        counters.newly_cached_bytes =
            cached_bytes.into_iter().chain(counters.newly_cached_bytes).reduce(u64::saturating_add);
    }

    /// Reads back from the device what a trial wrote, and returns how many bytes it checked.
    pub fn read_back(
        &mut self,
        case: usize,
        workload: &Workload,
        written_bytes: u64,
        progress: OnProgress,
    ) -> Result<u64> {
        let Some(map) = self.generation_map.clone() else { return Ok(0) };
        if workload.contents.skips_read_back {
            return Ok(0);
        } else if let Some(drive) = &self.volume.drive {
            return tape::read_back(&self.volume, drive, &map, workload, written_bytes, progress);
        }
        let (density, pattern) = (workload.data.into(), PatternData::of(workload));
        self.volume.start_reading()?;
        self.evict()?;
        self.has_pages = true;
        let mut checked_bytes = 0;
        let mut buffer = ChunkBuffer::new(&self.range)?;
        let mut checked = self.verified.for_case(case);
        for chunk in map.take_unchecked().flat_map(chunks) {
            let data = buffer.sized_for(&chunk);
            transfer_direct(Direction::Read, &self.volume, data, chunk.start)?;
            checked_bytes += match &pattern {
                Some(pattern) => map.check_pattern(data, chunk.start, pattern, &checked),
                None => map.check(data, chunk.start, density, &mut checked),
            }?;
            progress(checked_bytes);
        }
        Ok(checked_bytes)
    }

    pub fn write_back(&self) -> Result<()> {
        untimed_io::write_back(&self.volume, &self.range)
    }

    fn evict(&self) -> Result<()> {
        let evicted = self.volume.handle(0, false).evict(&self.range);
        let name = &self.volume.name;
        evicted.map_err(|error| Failure::io(format_args!("evict {name} from the cache"), error))
    }
}
