//! The place that a worker has reached in its trace.

use std::sync::Arc;

use super::offsets::IoRange;
use super::trace::{Step, TraceEntry, TraceReader};
use crate::failure::{Failure, Kind, Result};
use crate::plan::{Op, Trace, Workload};
use crate::runner::RequestKind;

pub struct Replay {
    trace: Arc<Trace>,
    reader: TraceReader,
    ends: Vec<u64>,
    pub next: Option<TraceEntry>,
}

impl Replay {
    pub fn open(workload: &Workload) -> Result<Option<Box<Self>>> {
        let Some(trace) = workload.access.trace.clone() else { return Ok(None) };
        let ends = workload.parts().map(|part| part.region.range().end).collect();
        let mut replay = Self { reader: TraceReader::open(&trace.path)?, trace, ends, next: None };
        replay.advance()?;
        Ok(Some(Box::new(replay)))
    }

    /// Returns when the next entry is due, since the start.
    pub fn due_ns(&self) -> u64 {
        self.next
            .zip(self.trace.speed)
            .map_or(0, |(next, speed)| (next.at_ns as f64 / speed) as u64)
    }

    /// The guard saw the trace as it was then, so no entry may ask for more than that did.
    pub fn advance(&mut self) -> Result<()> {
        self.next = None;
        let Some(entry) = self.reader.next_entry()? else { return Ok(()) };
        let part = self.trace.parts.get(entry.range.file as usize).copied().filter(|&part| {
            let (file, length) = (self.trace.files[part as usize], u64::from(entry.range.length));
            let fits_buffer = length <= file.largest_block.0;
            let is_planned = match entry.step {
                Step::Flush(_) => return true,
                Step::Request(RequestKind::Read) => fits_buffer && file.op != Op::Write,
                Step::Request(RequestKind::Trim) => file.has_trims,
                Step::Request(_) => fits_buffer && file.op != Op::Read,
            };
            let is_aligned = [entry.range.offset, length]
                .iter()
                .all(|bytes| bytes.is_multiple_of(self.trace.grain.0));
            is_planned && is_aligned && entry.range.offset + length <= self.ends[part as usize]
        });
        let file = part.ok_or_else(|| {
            let cause = format!("{} has changed since it was checked", self.reader.place());
            Failure::new(Kind::Io, cause, "run again once it is complete")
        })?;
        self.next = Some(TraceEntry { range: IoRange { file, ..entry.range }, ..entry });
        Ok(())
    }
}
