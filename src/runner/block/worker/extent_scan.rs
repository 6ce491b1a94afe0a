//! Takes the worker's loop over the extents of an extent scan, one short sequential run at a time.

use std::io;
use std::ops::Range;

use super::{DynEngine, Worker};
use crate::plan::Mode;
use crate::runner::block::extent_scan::{ExtentScan, ScanExtent};
use crate::sys::clock::Clock;

impl<C: Clock> Worker<'_, C> {
    /// Notes the seconds of each extent that it finishes.
    pub fn scan_extents(
        &mut self,
        engine: &mut dyn DynEngine<C>,
        scan: &ExtentScan,
    ) -> io::Result<()> {
        let time_ns = scan.time.map_or(u64::MAX, |time| time.as_nanos() as u64);
        self.now_ns = self.clock.now_ns();
        for (index, ScanExtent { lead_in, timed }) in scan.extents.iter().enumerate() {
            if index >= ExtentScan::MIN_EXTENTS && self.now_ns - self.start_ns >= time_ns {
                break;
            }
            if self.plan.workload.mode != Mode::Direct {
                self.evict_range(engine, 0, lead_in.start.min(timed.start)..timed.end);
            }
            self.transfer_range(engine, lead_in)?;
            let start_ns = self.clock.now_ns();
            self.transfer_range(engine, timed)?;
            if self.cut_short {
                break;
            }
            self.in_flight_table.note_extent((self.now_ns - start_ns) as f64 / 1e9);
        }
        Ok(())
    }

    /// Writes end with a flush, or a drive's cache would take a short extent whole.
    fn transfer_range(
        &mut self,
        engine: &mut dyn DynEngine<C>,
        range: &Range<u64>,
    ) -> io::Result<()> {
        let (length, block_bytes) = (range.end - range.start, self.plan.workload.block.0);
        let tail_bytes = length % block_bytes;
        let blocks = (range.start, length / block_bytes, block_bytes);
        let tail = (range.end - tail_bytes, u64::from(tail_bytes > 0), tail_bytes);
        for (offset, requests, request_bytes) in [blocks, tail] {
            if requests > 0 && !self.cut_short {
                self.plan.offsets.set_sequential(offset, requests, request_bytes);
                self.stopping = false;
                self.transfer(engine)?;
            }
        }
        self.final_flush(engine);
        Ok(())
    }
}
