//! One stream of I/O, and the figures that follow from its settings.

pub mod access;
pub mod block_mix;
pub mod file_calls;
pub mod monitoring;
pub mod options;
pub mod pacing;
pub mod queue;
pub mod region;
pub mod setting;
pub mod spec;
pub mod trace;
pub mod writing;

use std::sync::Arc;

use super::{
    Access, Allocation, Batching, BlockMix, Bytes, Contents, Data, Durability, EngineKind,
    FileRegion, Flush, FlushWith, Hint, Loop, Mode, Monitoring, Op, Pacing, Pages, Pattern,
    QueueTuning, Region, Share, Stepping, Switch, TapeBlock, ToleratedErrors,
};

/// One stream of I/O on one target.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// An index into the plan's targets.
    pub target: usize,
    pub op: Op,
    pub read_share: Share,
    pub pattern: Pattern,
    pub block: Bytes,
    pub engine: EngineKind,
    /// Only the engines of the kernel module have a choice of loop.
    pub looping: Option<Loop>,
    pub mode: Mode,
    pub threads: u32,
    pub depth: u32,
    pub data: Data,
    pub flush: Flush,
    pub flush_with: FlushWith,
    /// How the scratch file gets its blocks. For a read, it says how the file was made.
    pub allocation: Allocation,
    pub buffer_offset: Bytes,
    pub requested_pages: Option<Pages>,
    pub region: Region,
    pub drive: DriveSettings,
    /// The number of its first file. Each further one of its [`parts`](Self::parts) has the next.
    pub file: usize,
    /// Tells the workload from the others of its case.
    pub name: Option<String>,
    pub access: Access,
    pub pacing: Pacing,
    pub durability: Durability,
    pub queue: QueueTuning,
    pub contents: Contents,
    pub monitoring: Monitoring,
    pub tolerated_errors: ToleratedErrors,
}

/// What is switched in the drive itself for a workload. `None` leaves a setting as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DriveSettings {
    pub write_cache: Option<Switch>,
    pub compression: Option<Switch>,
    /// A tape's is always set, and variable unless given.
    pub tape_block: Option<TapeBlock>,
}

impl Workload {
    /// The buffers that the kernel module makes for each thread. Its own loop does not make new
    /// data for each write, and so keeps mixed reads out of the buffers that it writes from.
    pub fn module_slots(&self) -> u32 {
        let reads_apart = self.looping == Some(Loop::Kernel) && self.op == Op::Mixed;
        self.depth << u32::from(reads_apart)
    }

    /// The most requests that are handed over at once. A device that got a whole queue in one go
    /// would stand idle while the next is made, so direct I/O goes in quarters.
    pub fn batch(&self) -> u32 {
        let overlaps = self.mode == Mode::Direct && self.engine.capabilities().overlaps_batches;
        let usual = if overlaps { (self.depth / 4).max(Batching::MIN_USUAL) } else { self.depth };
        self.queue.batching.submit.map_or(usual, |count| count.get())
    }

    /// The distance from one request's buffer to the next, which keeps each at the same place in
    /// its page.
    pub fn buffer_stride(&self) -> Bytes {
        Bytes((self.block.0 + self.buffer_offset.0).next_multiple_of(Bytes::PAGE.0))
    }

    pub fn flushes(&self) -> bool {
        self.op.writes_data() && (self.flush != Flush::Never || self.flush_with == FlushWith::Dsync)
    }

    /// Whether it trims as well as whatever its `op` says.
    pub fn also_trims(&self) -> bool {
        let mut traced = self.access.trace.iter().flat_map(|trace| &trace.files);
        self.op != Op::Read && (self.access.trims_first || traced.any(|file| file.has_trims))
    }

    /// The size of all the buffers of one thread.
    pub fn buffer_bytes(&self) -> Bytes {
        Bytes(self.buffer_stride().0.saturating_mul(self.depth.into()))
    }

    /// What the buffers are meant to lie in. None where no data moves through them.
    pub fn pages(&self) -> Option<Pages> {
        if self.op == Op::Trim || self.engine.capabilities().own_buffers {
            return None;
        }
        Some(self.requested_pages.unwrap_or(Pages::Normal))
    }

    /// The workload as each of its files sees it.
    pub fn parts(&self) -> impl Iterator<Item = Self> + '_ {
        let own = [FileRegion { target: self.target, region: self.region }];
        let parts = self.access.files.as_ref().map_or(own.into(), |files| Arc::clone(&files.parts));
        (0..parts.len()).map(move |file| {
            let FileRegion { target, region } = parts[file];
            let mut part = Self { target, region, file: self.file + file, ..self.clone() };
            part.access.files = None;
            if let Some(trace) = &self.access.trace {
                (part.op, part.block) = (trace.files[file].op, trace.files[file].largest_block);
            }
            part
        })
    }

    /// The size of the regions of all its files together.
    pub fn size(&self) -> Bytes {
        Bytes(self.parts().map(|part| part.region.size.0).fold(0, u64::saturating_add))
    }

    /// Readahead helps a sequential reader, and only wastes the device's time for any other.
    pub fn hint(&self) -> Hint {
        let usual = match self.pattern {
            Pattern::Sequential if self.engine.maps_file() => Hint::Sequential,
            Pattern::Sequential => Hint::Normal,
            _ => Hint::Random,
        };
        self.access.hint.unwrap_or(usual)
    }

    /// The sizes of reads, or else of writes and trims.
    pub fn mix(&self, reads: bool) -> BlockMix {
        match &self.access.sizes {
            Some(sizes) if reads => sizes.read.clone(),
            Some(sizes) => sizes.write.clone(),
            None => BlockMix::only(self.block),
        }
    }

    /// The mixes that are in use, each with its share of the requests.
    fn mixes(&self) -> impl Iterator<Item = (BlockMix, f64)> {
        let read_share = match self.op {
            Op::Read => 1.0,
            Op::Mixed => self.read_share.0,
            Op::Write | Op::Trim => 0.0,
        };
        let reads = matches!(self.op, Op::Read | Op::Mixed).then(|| (self.mix(true), read_share));
        reads.into_iter().chain((self.op != Op::Read).then(|| (self.mix(false), 1.0 - read_share)))
    }

    pub fn largest_block(&self) -> Bytes {
        self.mixes().map(|(mix, _)| mix.largest()).max().unwrap_or(self.block)
    }

    pub fn mean_block(&self) -> Bytes {
        if let Some(trace) = &self.access.trace {
            return trace.mean_block;
        }
        Bytes(self.mixes().map(|(mix, share)| mix.mean_bytes() * share).sum::<f64>().round() as u64)
    }

    /// The largest size of which every request's length and place in the region are multiples.
    pub fn grain(&self) -> Bytes {
        let sizes = self.mixes().flat_map(|(mix, _)| mix.sizes().collect::<Vec<_>>());
        let step = match (&self.access.trace, self.access.stepping) {
            (Some(trace), _) => Some(trace.grain),
            (_, Some(Stepping::Gap(bytes))) => Some(Bytes(bytes.unsigned_abs())),
            _ => None,
        };
        Bytes::common_divisor(sizes.chain(self.access.align).chain(step))
    }
}
