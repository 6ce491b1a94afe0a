//! The one reader of perf's ring buffers. The profiler and every tracer read theirs through it.

use std::io;

use perf_event::{Counter, Record, Sampler};

use super::proc_stat;
use crate::sys::perf;

pub const RING_BYTES: usize = 256 << 10;

/// One event, with a ring on each online CPU.
pub struct Rings {
    rings: Vec<Sampler>,
    /// The records that the kernel dropped because a ring was full.
    pub lost: u64,
}

impl Rings {
    /// `event` opens the event on the CPU with the given number.
    pub fn open(
        bytes: usize,
        mut event: impl FnMut(usize) -> io::Result<Counter>,
    ) -> io::Result<Self> {
        let rings = proc_stat::online_cpus().into_iter().map(|cpu| event(cpu)?.sampled(bytes));
        Ok(Self { rings: rings.collect::<io::Result<_>>()?, lost: 0 })
    }

    pub fn len(&self) -> usize {
        self.rings.len()
    }

    pub fn counters(&mut self) -> impl Iterator<Item = &mut Counter> {
        self.rings.iter_mut().map(Sampler::as_counter_mut)
    }

    /// A CPU that has gone offline refuses, which is ignored.
    pub fn switch(&mut self, is_on: bool) {
        for counter in self.counters() {
            let _ = if is_on { counter.enable() } else { counter.disable() };
        }
    }

    /// Empties the rings, and passes each record to `take` with the index of its ring.
    pub fn drain(&mut self, mut take: impl FnMut(usize, &Record)) {
        for (index, ring) in self.rings.iter_mut().enumerate() {
            while let Some(record) = ring.next_record() {
                if record.ty() == perf::LOST {
                    self.lost += u64_at(&record.to_contiguous(), 8).unwrap_or(0);
                } else {
                    take(index, &record);
                }
            }
        }
    }

    /// Like `drain`, but passes only the bytes of the samples. There can be millions a second,
    /// which is too many for the crate's parser.
    pub fn drain_samples(&mut self, mut take: impl FnMut(usize, &[u8])) {
        self.drain(|index, record| {
            if record.ty() == perf::SAMPLE {
                take(index, &record.to_contiguous());
            }
        });
    }
}

pub fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
