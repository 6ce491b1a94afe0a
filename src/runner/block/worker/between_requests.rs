//! What a worker does off its hot path: ending passes, flushing, sleeping and stopping.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{DynEngine, MAX_SLEEP_NS, Worker};
use crate::failure::Failure;
use crate::plan::{BetweenPasses, Flush, FlushWith, Mode, Op};
use crate::runner::RequestKind;
use crate::runner::block::listener::Event;
use crate::runner::block::{offsets::Boundary, request_error, thread_plan::ThreadFile};
use crate::sys::clock::Clock;
use crate::sys::signal;

/// A busy thread publishes its totals, and checks whether to stop, this often.
const CHECKPOINT_NS: u64 = 1_000_000;

impl<C: Clock> Worker<'_, C> {
    /// Handles the end of a file, of a pass or of the byte limit. `file` is the last request's.
    #[cold]
    pub fn on_boundary(&mut self, file: u32) {
        let boundary = self.plan.offsets.cross_boundary();
        let (workload, handle) = (&self.plan.workload, self.plan.files[0].handle.as_ref());
        // Trimming what is already trimmed would measure nothing, and neither a tape nor a
        // write-once file can go round.
        let is_one_pass = handle.is_some_and(|handle| match workload.op {
            Op::Trim => !workload.access.repeats_trims,
            Op::Write => handle.is_tape || handle.is_write_once,
            _ => handle.is_tape,
        });
        if boundary == Boundary::Limit || (boundary == Boundary::PassEnd && is_one_pass) {
            return self.stop();
        }
        self.pass_ended = boundary == Boundary::PassEnd
            && matches!(workload.mode, Mode::Buffered | Mode::Dontcache)
            && !workload.access.keeps_cache
            && workload.access.between_passes != BetweenPasses::Keep
            && handle.is_some();
        self.file_to_flush =
            workload.durability.flushes_on_close.then_some((file, workload.flush_with));
        let reads_back = boundary == Boundary::PassEnd
            && self.backlog.as_mut().is_some_and(|backlog| backlog.end_pass());
        self.may_issue &= !self.pass_ended && self.file_to_flush.is_none() && !reads_back;
    }

    /// Does what can only be done with nothing in flight, and says whether to carry on.
    #[cold]
    pub fn between_requests(&mut self, engine: &mut dyn DynEngine<C>) -> bool {
        let is_past_last = self.stopping && self.plan.workload.durability.skips_last_flush;
        if self.unflushed_writes >= self.flush_after_writes && !self.cut_short && !is_past_last {
            let takes_turn = self.plan.workload.durability.flushes_in_turn && !self.stopping;
            let in_turn = if takes_turn { self.plan.offsets.take_turn() } else { None };
            let file = in_turn.unwrap_or(self.latest_written);
            self.dirty[file as usize] = true;
            self.flush(engine, file, self.plan.workload.flush_with);
        }
        if let Some((file, with)) = self.file_to_flush.take()
            && !self.cut_short
        {
            self.flush(engine, file, with);
        }
        if std::mem::take(&mut self.pass_ended) && !self.stopping {
            // Another pass over pages still in the cache would never reach the device.
            for (file, span) in self.plan.offsets.spans() {
                self.evict_range(engine, file, span);
            }
        }
        self.now_ns = self.clock.now_ns();
        if self.read_back_pass(engine) {
            (self.last_completion_ns, self.may_issue) = (self.now_ns, !self.cut_short);
            return true;
        }
        if let Some(think) = self.plan.workload.pacing.think
            && self.issued.ios == self.think_at_ios
        {
            self.think_at_ios += think.after_ios.get();
            self.idle_until_ns = self.now_ns + think.time.as_nanos() as u64;
        }
        let wake_ns = self.wake_ns();
        let mut latest_end_ns = u64::MAX;
        if wake_ns > self.now_ns {
            latest_end_ns = if self.stopping { wake_ns } else { self.deadline_ns };
            self.clock.sleep(Duration::from_nanos((wake_ns - self.now_ns).min(MAX_SLEEP_NS)));
            self.now_ns = self.clock.now_ns();
        }
        if self.now_ns >= self.checkpoint_ns {
            self.checkpoint();
        }
        // A thread that slept through its end did no I/O meanwhile, however late it woke.
        if self.stopping {
            self.now_ns = self.now_ns.min(latest_end_ns);
        }
        self.last_completion_ns = self.now_ns;
        self.may_issue = !self.stopping && self.now_ns >= self.idle_until_ns;
        // Stopping may only now have been decided, with the rest of the span still to wait out.
        !self.stopping || self.wake_ns() > self.now_ns
    }

    /// A paced trial that runs out of work lasts as long as its requests should take, not just
    /// until the last one. No wait goes past the trial's time.
    fn wake_ns(&self) -> u64 {
        let pace_ns = match self.plan.pace {
            Some(_) if self.cut_short => 0,
            Some(pace) if self.stopping => {
                self.delayed_start_ns.saturating_add(pace.span_ns(self.issued))
            }
            None if self.stopping => 0,
            _ => self.due_ns(),
        };
        let wake_ns = if self.stopping { pace_ns } else { pace_ns.max(self.idle_until_ns) };
        wake_ns.min(self.deadline_ns)
    }

    /// Only the first call counts, which comes before the last pass is read back.
    pub fn final_flush(&mut self, engine: &mut dyn DynEngine<C>) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let workload = &self.plan.workload;
        let is_asked = workload.flush != Flush::Never && !workload.durability.skips_last_flush;
        let flushes = (is_asked || workload.durability.flushes_on_close)
            && workload.flush_with != FlushWith::Dsync;
        for file in 0..self.dirty.len() as u32 {
            // Whatever ended the writing, a tape needs its filemark before more can follow.
            if flushes && (!self.cut_short || self.in_flight_table.is_tape) {
                self.flush(engine, file, self.plan.workload.flush_with);
            }
            if self.plan.workload.op.writes_data() && !self.cut_short {
                self.close(file);
            }
        }
    }

    /// NFS and object stores send a file's data when it is closed, so that is on the clock.
    fn close(&mut self, file: u32) {
        let handle = self.plan.files[file as usize].handle.as_ref();
        // The load writes back whatever is still dirty as it settles.
        self.dirty[file as usize] |= handle.is_some_and(|handle| handle.defers_past_flush);
        let Some(handle) = handle.filter(|handle| handle.is_served) else { return };
        let issued_ns = self.clock.now_ns();
        let closed = self.slots[0].during_flush(file, issued_ns, || handle.close_copy());
        self.now_ns += self.clock.now_ns() - issued_ns;
        if let Err(error) = closed
            && !self.tolerates(RequestKind::Flush, error.raw_os_error().unwrap_or(0))
        {
            let name = &self.plan.files[file as usize].name;
            self.fail(request_error::of_call(format_args!("close {name}"), error));
        }
    }

    fn flush(&mut self, engine: &mut dyn DynEngine<C>, file: u32, with: FlushWith) {
        if !std::mem::take(&mut self.dirty[file as usize]) {
            return;
        }
        let issued_ns = self.clock.now_ns();
        self.monitor.iter().for_each(|monitor| {
            monitor.trace(issued_ns, |at_ns| Event::Flushed { at_ns, file, with })
        });
        let handle = &self.plan.files[file as usize].handle;
        let flush = || handle.as_ref().map_or(Ok(()), |handle| engine.flush(handle.fd(), with));
        let flushed = self.slots[0].during_flush(file, issued_ns, flush);
        self.now_ns = self.clock.now_ns();
        if self.now_ns >= self.checkpoint_ns {
            self.checkpoint();
        }
        self.unflushed_writes = 0;
        match flushed {
            Ok(()) => self.count_flush(self.now_ns - issued_ns),
            Err(error) if self.tolerates(RequestKind::Flush, error.raw_os_error().unwrap_or(0)) => {
            }
            Err(error) => {
                let name = &self.plan.files[file as usize].name;
                self.fail(request_error::of_call(format_args!("flush {name}"), error))
            }
        }
    }

    fn count_flush(&mut self, latency_ns: u64) {
        self.stats.add(RequestKind::Flush, 0, latency_ns);
        if let Some((commits, counted_ns)) = &mut self.commits {
            let writes_ns = self.stats.latency_sum_ns(RequestKind::Write);
            commits.add(writes_ns - std::mem::replace(counted_ns, writes_ns) + latency_ns);
        }
    }

    pub fn evict_range(&mut self, engine: &mut dyn DynEngine<C>, file: usize, range: Range<u64>) {
        let ThreadFile { handle: Some(handle), name, .. } = &self.plan.files[file] else { return };
        let evicted = self.slots[0].during_flush(file as u32, self.now_ns, || {
            engine.release_pages(handle.fd());
            let waits = self.dirty[file]
                && self.plan.workload.access.between_passes == BetweenPasses::EvictAll;
            let written = if waits { handle.write_back(&range) } else { Ok(()) };
            written.and_then(|()| handle.evict(&range))
        });
        if let Err(error) = evicted {
            self.fail(request_error::of_call(format_args!("write out {name}"), error));
        }
    }

    #[cold]
    pub fn checkpoint(&mut self) {
        let interval_end_ns = self.start_ns + self.stats.advance_to(self.now_ns - self.start_ns);
        self.checkpoint_ns = interval_end_ns.min(self.now_ns + CHECKPOINT_NS);
        // A closing flush is in no sample.
        if !self.is_closed || self.backlog.is_some() {
            self.in_flight_table.sample_rates(self.now_ns - self.start_ns);
        }
        self.control.publish(&mut self.published, self.stats.transferred());
        self.in_flight_table.payload_ns.set(self.filler.spent_ns);
        if self.control.abort.load(Relaxed) || signal::interrupted().is_some() {
            self.cut_short = true;
            self.stop();
        } else if self.control.finish.load(Relaxed) {
            self.deadline_ns = self.deadline_ns.min(self.now_ns);
            self.stop();
        } else if self.now_ns < self.deadline_ns {
            self.checkpoint_ns = self.checkpoint_ns.min(self.deadline_ns);
            self.pause_if_switched_off();
        } else if self.issued.ios > 0 || self.plan.pace.is_some() || self.plan.replay.is_some() {
            self.stop();
        }
    }

    fn pause_if_switched_off(&mut self) {
        let elapsed = Duration::from_nanos(self.now_ns - self.start_ns);
        if let Some(pause) = self.plan.switching.and_then(|switching| switching.off_for(elapsed))
            && self.now_ns >= self.idle_until_ns
        {
            self.idle_until_ns = self.now_ns + pause.as_nanos() as u64;
            self.delayed_start_ns += pause.as_nanos() as u64;
            self.checkpoint_ns = self.checkpoint_ns.min(self.idle_until_ns);
            self.may_issue = false;
        }
    }

    pub fn stop(&mut self) {
        (self.may_issue, self.stopping) = (false, true);
    }

    /// Ends the thread's work. Of several errors, the one nearest the start of the target is kept.
    #[cold]
    pub fn fail(&mut self, failure: Failure) {
        self.failure = Failure::earliest(self.failure.take().into_iter().chain([failure]));
        if !self.plan.workload.tolerated_errors.spares_others {
            self.control.abort.store(true, Relaxed);
        }
        self.cut_short = true;
        self.stop();
    }
}
