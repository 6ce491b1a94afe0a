//! The parts of a request's life that only some fio jobs have. They stay out of the loop's way.

use std::io;

use rand::RngExt;
use rand_distr::Exp1;

use super::Worker;
use crate::engine::{self, Engine};
use crate::failure::{Failure, Kind};
use crate::plan::{Bytes, Op};
use crate::runner::RequestKind;
use crate::runner::block::listener::Event;
use crate::runner::block::offsets::IoRange;
use crate::runner::block::request_error;
use crate::runner::block::trace::{Step, TraceEntry};
use crate::sys::clock::Clock;

impl<C: Clock> Worker<'_, C> {
    /// Returns `None` at the end, and for a flush, which waits for the requests in flight.
    #[inline(never)]
    pub fn next_from_trace(&mut self) -> Option<(RequestKind, IoRange)> {
        let replay = self.plan.replay.as_mut()?;
        let (entry, advanced) = (replay.next, replay.advance());
        // Reading the trace is no more the storage's work than making the data is.
        self.now_ns = self.filler.count_time(None, self.now_ns, &self.clock);
        match (entry, advanced) {
            (_, Err(failure)) => self.fail(Failure { kind: Kind::Io, ..failure }),
            (Some(TraceEntry { step: Step::Flush(with), range, .. }), _) => {
                self.dirty[range.file as usize] = true;
                (self.file_to_flush, self.may_issue) = (Some((range.file, with)), false);
            }
            (Some(TraceEntry { step: Step::Request(kind), range, .. }), _)
                if kind == RequestKind::Trim
                    || self.plan.offsets.take_bytes(range.length.into()) =>
            {
                return Some((kind, range));
            }
            _ => self.stop(),
        }
        None
    }

    /// Returns the `drawn` kind, unless its direction is ahead of its rate and the other is less
    /// so.
    #[inline]
    pub fn within_direction_rates(&self, drawn: RequestKind) -> RequestKind {
        if self.plan.workload.pacing.direction_rates.is_none() || self.plan.workload.op != Op::Mixed
        {
            return drawn;
        }
        let other = if drawn == RequestKind::Read { RequestKind::Write } else { RequestKind::Read };
        let elapsed_ns = self.now_ns.saturating_sub(self.delayed_start_ns) as f64;
        let [drawn_ns, other_ns] = [drawn, other].map(|kind| self.direction_due_ns[kind as usize]);
        if drawn_ns <= elapsed_ns.max(other_ns) { drawn } else { other }
    }

    #[inline]
    pub fn advance_paces(&mut self, kind: RequestKind, length: u32) {
        let pacing = &self.plan.workload.pacing;
        let mut factor = if pacing.is_poisson { self.rng.sample(Exp1) } else { 1.0 };
        if let Some(pace) = &mut self.plan.pace {
            pace.stretch_gap(std::mem::replace(&mut factor, 1.0));
        }
        if let Some(rate) = pacing.direction_rates.and_then(|rates| rates.most[kind as usize]) {
            self.direction_due_ns[kind as usize] += factor * 1e9 / rate.iops(Bytes(length.into()));
        }
    }

    /// Checks a request that completed. No rate is judged while a pass is being read back.
    #[inline]
    pub fn check_bounds(&mut self, kind: RequestKind, bytes: u32, [issued_ns, seen_ns]: [u64; 2]) {
        let Some(bounds) = &mut self.bounds else { return };
        if self.backlog.as_ref().is_some_and(|backlog| backlog.is_reading_pass()) {
            bounds.begin_cycles_anew();
        }
        let [latency_ns, at_ns] =
            [issued_ns, self.delayed_start_ns].map(|from_ns| seen_ns.saturating_sub(from_ns));
        if let Err(failure) = bounds.check(kind, bytes.into(), latency_ns, at_ns) {
            let name = self.plan.workload.name.as_deref().unwrap_or_default();
            self.fail(failure.within(format!("job {name}")));
        }
    }

    /// Keeps a write that failed out of the verification.
    #[cold]
    pub fn forget_write(&mut self, kind: RequestKind, range: IoRange) {
        if kind == RequestKind::Write {
            self.backlog.iter_mut().for_each(|backlog| backlog.forget(range));
            let map = self.plan.files[range.file as usize].generation_map.as_ref();
            map.inspect(|map| map.mark_unknown(range.offset, range.length as usize));
        }
    }

    /// Returns the priority of the next request, and whether it is forced to a worker thread.
    #[inline]
    pub fn handling(&mut self, kind: RequestKind) -> (u16, bool) {
        let queue = &self.plan.workload.queue;
        let own = queue.request_priorities.as_ref().and_then(|each| each.get(kind as usize));
        let priority = own.filter(|(share, _)| self.rng.random_bool(share.0));
        let is_async = queue
            .ring
            .async_every
            .is_some_and(|every| (self.issued.ios + 1).is_multiple_of(every.get().into()));
        (priority.map_or(0, |(_, priority)| priority.packed()), is_async)
    }

    /// Trims with a plain call, which any engine can have between its own requests. `index` is a
    /// free slot.
    #[inline(never)]
    pub fn trim_now(&mut self, index: u32, range: IoRange) {
        let (kind, issued_ns) = (RequestKind::Trim, self.clock.now_ns());
        self.monitor.iter().for_each(|monitor| {
            monitor.trace(issued_ns, |at_ns| Event::Issued { at_ns, kind, range })
        });
        self.slots[index as usize].set(kind, range);
        self.slots[index as usize].issued_ns.set(issued_ns);
        let (mut moved_bytes, mut result) = (0, 1);
        while moved_bytes < range.length
            && result > 0
            && self.plan.files[range.file as usize].handle.is_some()
        {
            // A result has room for no more.
            let length = (range.length - moved_bytes).min(Bytes::gib(1).0 as u32);
            let piece = IoRange { offset: range.offset + u64::from(moved_bytes), length, ..range };
            // SAFETY: the file is open, and a trim has no buffer.
            result = unsafe { engine::perform(self.request(kind, piece)) }.result;
            moved_bytes += length;
        }
        self.slots[index as usize].issued_ns.set(0);
        self.now_ns = self.clock.now_ns();
        if self.now_ns >= self.checkpoint_ns {
            self.checkpoint();
        }
        if result > 0 {
            let (place, now_ns) = ((range.offset, range.length.into()), self.now_ns);
            self.stats.add(kind, range.length.into(), now_ns - issued_ns);
            self.monitor.iter_mut().for_each(|monitor| {
                monitor.add_completed(kind, place, [issued_ns, issued_ns, now_ns])
            });
            self.check_bounds(kind, range.length, [issued_ns, now_ns]);
        } else if !self.tolerates(kind, -result) {
            let name = &self.plan.files[range.file as usize].name;
            self.fail(request_error::of_result(kind, range.offset, result, name));
        }
    }

    /// Counts the error if so, or stops where it is the end that was asked for.
    pub fn tolerates(&mut self, kind: RequestKind, error_number: i32) -> bool {
        let all = &self.plan.workload.tolerated_errors;
        if all.ends_when_full && matches!(error_number, libc::ENOSPC | libc::EDQUOT) {
            self.stop();
            return true;
        }
        let is_tolerated = if kind == RequestKind::Read { &all.of_reads } else { &all.of_writes }
            .contains(&error_number);
        if is_tolerated {
            self.errors.get_or_insert_default().add_one(error_number);
        }
        is_tolerated
    }

    /// Counts the requests that brought the queue from one depth to another, and times their
    /// submission by itself.
    #[inline]
    pub fn monitor_submission<E: Engine>(
        &mut self,
        engine: &mut E,
        from: usize,
        to: usize,
    ) -> io::Result<()> {
        let Some(monitor) = self.monitor.as_mut().filter(|_| from < to) else { return Ok(()) };
        monitor.queue.iter().for_each(|queue| queue.add_submitted(from, to));
        let mut submitted_ns = self.now_ns;
        if monitor.asked.splits_latency {
            engine.submit()?;
            submitted_ns = self.clock.now_ns();
        }
        for taken in from..to {
            let slot = if E::SYNCHRONOUS { 0 } else { self.free[self.free.len() - 1 - taken] };
            monitor.submitted_ns[slot as usize] = submitted_ns;
        }
        Ok(())
    }
}
