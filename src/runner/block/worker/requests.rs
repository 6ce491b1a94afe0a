//! The life of one request: chosen, given its data, queued, and counted when it completes.

use std::io;
use std::time::Duration;

use rand::Rng;

use super::buffer_filler::MAX_SAMPLED_BYTES;
use super::{MAX_SLEEP_NS, Worker};
use crate::engine::{Action, Completion, Engine, Request, Wait};
use crate::plan::{Mode, Op};
use crate::runner::RequestKind;
use crate::runner::block::listener::Event;
use crate::runner::block::{offsets::IoRange, request_error, thread_plan::ThreadFile};
use crate::sys::clock::Clock;
use crate::target::Handle;

/// A batch is handed over once this much data has been made for it, so that the device need not
/// wait for the rest, nor completions go unseen.
const BATCH_PAYLOAD_BYTES: u64 = 256 << 10;

impl<C: Clock> Worker<'_, C> {
    /// Queues all that may be queued now, and says how long to wait before there is more.
    #[inline(always)]
    pub fn issue<E: Engine, const PLAIN: bool>(
        &mut self,
        engine: &mut E,
        in_flight: &mut usize,
        depth: usize,
    ) -> Wait {
        let batching = self.plan.workload.queue.batching;
        let batch_end = *in_flight + self.batch;
        if !PLAIN && let Some(low) = batching.low_watermark {
            self.draining &= *in_flight > low as usize;
            if self.draining {
                return Wait::Forever;
            }
        }
        let mut made_bytes = 0;
        while self.may_issue && *in_flight < depth {
            if !E::SYNCHRONOUS && (*in_flight == batch_end || made_bytes >= BATCH_PAYLOAD_BYTES) {
                return Wait::No;
            }
            let due_ns = if PLAIN { 0 } else { self.due_ns() };
            if due_ns > self.now_ns {
                let wait_ns = (due_ns - self.now_ns).min(MAX_SLEEP_NS);
                return Wait::AtMost(Duration::from_nanos(wait_ns));
            }
            let Some((kind, range)) = self.next_request::<E, PLAIN>(*in_flight) else {
                break;
            };
            let index = if E::SYNCHRONOUS { 0 } else { self.free[depth - 1 - *in_flight] };
            if !PLAIN && self.plan.workload.access.trims_first && kind == RequestKind::Write {
                self.trim_now(index, range);
            } else if !PLAIN && kind == RequestKind::Trim && self.plan.replay.is_some() {
                self.trim_now(index, range);
                self.issued.ios += 1;
                continue;
            }
            self.slots[index as usize].set(kind, range);
            if !PLAIN {
                self.slots[index as usize].due_ns.set(due_ns);
                if let Some(monitor) = &self.monitor {
                    monitor.trace(self.now_ns, |at_ns| Event::Issued { at_ns, kind, range });
                }
            }
            if kind == RequestKind::Write {
                self.fill_buffer::<PLAIN>(index, range);
                made_bytes += u64::from(range.length);
            }
            self.queue::<E, PLAIN>(engine, index, kind, range, 0);
            *in_flight += 1;
            if !PLAIN && self.update_backlog(kind, range) {
                continue;
            }
            self.issued.ios += 1;
            if !PLAIN {
                self.advance_paces(kind, range.length);
                self.issued.bytes += u64::from(range.length);
                self.may_issue &= self.issued.ios != self.think_at_ios;
                self.draining = *in_flight == depth;
            }
            if range.at_boundary {
                self.on_boundary(range.file);
            }
        }
        Wait::Forever
    }

    /// Returns zero where nothing holds the next request back.
    #[inline(always)]
    pub fn due_ns(&self) -> u64 {
        if self.next_read_back().is_some() {
            return 0;
        }
        let paced_ns = self.plan.pace.map(|pace| pace.due_ns(self.issued));
        let traced_ns = self.plan.replay.as_ref().map(|replay| replay.due_ns());
        paced_ns.max(traced_ns).map_or(0, |due_ns| self.delayed_start_ns.saturating_add(due_ns))
    }

    #[inline(always)]
    fn next_read_back(&self) -> Option<IoRange> {
        self.backlog.as_ref()?.next_read()
    }

    #[inline(always)]
    fn next_request<E: Engine, const PLAIN: bool>(
        &mut self,
        in_flight: usize,
    ) -> Option<(RequestKind, IoRange)> {
        if PLAIN {
            let kind = self.next_kind();
            return Some((kind, self.plan.offsets.next::<true>(kind)?));
        }
        let read_back = self.next_read_back().map(|range| (RequestKind::Read, range));
        let chosen = match read_back.or_else(|| self.deferred.take()) {
            None if self.plan.replay.is_some() => Some(self.next_from_trace()?),
            None => {
                let kind = self.next_kind();
                let kind = self.within_direction_rates(kind);
                self.plan.offsets.next::<false>(kind).map(|range| (kind, range))
            }
            deferred => deferred,
        };
        match chosen {
            None => self.stop(),
            Some((_, range))
                if !E::SYNCHRONOUS && self.serializes_overlap && self.is_busy(range, in_flight) =>
            {
                // The backlog keeps its read until it is queued.
                self.deferred = if read_back.is_some() { self.deferred } else { chosen };
            }
            Some(_) => return chosen,
        }
        None
    }

    fn is_busy(&self, range: IoRange, in_flight: usize) -> bool {
        let free = &self.free[..self.free.len() - in_flight];
        (0..).zip(&*self.slots).any(|(index, slot)| {
            slot.offset.get() < range.offset + u64::from(range.length)
                && range.offset < slot.offset.get() + slot.length.get()
                && slot.file.get() == u64::from(range.file)
                && !free.contains(&index)
        })
    }

    #[inline(always)]
    fn next_kind(&mut self) -> RequestKind {
        match self.plan.workload.op {
            Op::Read => RequestKind::Read,
            Op::Mixed if u64::from(self.rng.next_u32()) < self.read_threshold => RequestKind::Read,
            Op::Write | Op::Mixed => RequestKind::Write,
            Op::Trim => RequestKind::Trim,
        }
    }

    #[inline(always)]
    fn fill_buffer<const PLAIN: bool>(
        &mut self,
        index: u32,
        IoRange { file, offset, length, .. }: IoRange,
    ) {
        // SAFETY: the kernel does not have the slot yet, so no one else is using its buffer.
        let buffer = unsafe { self.buffer(index, length) };
        self.now_ns = if PLAIN && buffer.len() <= MAX_SAMPLED_BYTES {
            self.filler.fill_sampled(buffer, offset, self.now_ns, &self.clock)
        } else {
            let generation_map = self.plan.files[file as usize].generation_map.as_deref();
            self.filler.fill(buffer, generation_map, offset, self.now_ns, &self.clock)
        };
        (self.dirty[file as usize], self.latest_written) = (true, file);
        self.unflushed_writes += 1;
        self.may_issue &= self.unflushed_writes < self.flush_after_writes;
    }

    /// # Safety
    /// The kernel must not be using the slot, and the slice must be gone before it does. `length`
    /// must be no more than the workload's block.
    #[inline(always)]
    pub unsafe fn buffer<'buffer>(&self, index: u32, length: u32) -> &'buffer mut [u8] {
        let start = self.buffers.wrapping_add(index as usize * self.buffer_stride);
        // SAFETY: each slot has its own stride of the buffers, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(start, length as usize) }
    }

    /// Queues what is left of the slot's request.
    #[inline(always)]
    fn queue<E: Engine, const PLAIN: bool>(
        &mut self,
        engine: &mut E,
        index: u32,
        kind: RequestKind,
        range: IoRange,
        moved_bytes: u32,
    ) {
        let (offset, length) = (range.offset + u64::from(moved_bytes), range.length - moved_bytes);
        let (priority, is_async) = if PLAIN { (0, false) } else { self.handling(kind) };
        let request = self
            .request(kind, IoRange { offset, length, ..range })
            .with_handling(priority, is_async);
        let buffer =
            self.buffers.wrapping_add(index as usize * self.buffer_stride + moved_bytes as usize);
        // SAFETY: the buffer is this slot's own, and is left alone until the slot is reaped.
        unsafe { engine.queue(request.with_buffer(index, buffer, self.flags[kind as usize])) };
    }

    #[inline(always)]
    pub fn request(
        &self,
        kind: RequestKind,
        IoRange { file, offset, length, .. }: IoRange,
    ) -> Request {
        let handle = self.plan.files[file as usize].handle.as_ref();
        let action = match kind {
            RequestKind::Read => return Request::read(handle.map(Handle::fd), offset, length),
            RequestKind::Trim if handle.is_some_and(|handle| handle.is_device) => Action::Discard,
            RequestKind::Trim => Action::Punch,
            _ => Action::Write,
        };
        let permit = self.permits[file as usize].as_ref();
        let permit = permit.expect("the guard clears every target that is written");
        Request::permitted(action, permit, offset, length)
    }

    /// Whether the slot is free again.
    #[inline(always)]
    pub fn complete<E: Engine, const PLAIN: bool>(
        &mut self,
        engine: &mut E,
        completion: Completion,
        seen_ns: u64,
    ) -> bool {
        let index = if E::SYNCHRONOUS { 0 } else { completion.slot };
        let slot = &self.slots[index as usize];
        self.last_completion_ns = seen_ns;
        let is_record = E::MOVES_RECORDS && completion.result > 0;
        let bytes = if is_record { completion.result as u32 } else { slot.length.get() as u32 };
        if completion.result != (bytes - slot.moved_bytes.get() as u32) as i32 {
            return !self.complete_short(engine, completion);
        }
        let (kind, issued_ns) = (slot.kind(), slot.issued_ns.take());
        self.stats.add(kind, bytes.into(), seen_ns.saturating_sub(issued_ns));
        if PLAIN {
            return true;
        }
        if let Some(monitor) = &mut self.monitor {
            let times_ns = [issued_ns, monitor.submitted_ns[index as usize], seen_ns];
            monitor.add_completed(kind, (slot.offset.get(), bytes.into()), times_ns);
        }
        if self.plan.pace.is_some() && slot.due_ns.get() != 0 {
            self.stats.from_due.add(seen_ns.saturating_sub(slot.due_ns.get()));
        }
        let (file, offset) = (slot.file.get() as usize, slot.offset.get());
        self.check_bounds(kind, bytes, [issued_ns, seen_ns]);
        if kind != RequestKind::Read || !self.filler.verifies {
            return true;
        }
        // SAFETY: the request has completed, and moved no more than a block.
        let data = unsafe { self.buffer(index, bytes) };
        if let ThreadFile {
            handle: Some(_), generation_map: Some(generation_map), checked, ..
        } = &mut self.plan.files[file]
        {
            let is_direct = self.plan.workload.mode == Mode::Direct;
            if self.backlog.as_ref().is_some_and(|backlog| is_direct || backlog.is_reading_pass()) {
                generation_map.mark_read_back(offset, data.len());
            }
            match self.filler.check(data, generation_map, checked, offset, self.now_ns, &self.clock)
            {
                Ok(now_ns) => self.now_ns = now_ns,
                Err(failure) if self.plan.workload.tolerated_errors.mismatches => {
                    self.errors.get_or_insert_default().add_one(failure.number());
                }
                Err(failure) => self.fail(failure),
            }
        }
        true
    }

    /// Handles a request that moved less than was asked, and returns whether the rest was queued.
    #[cold]
    fn complete_short<E: Engine>(&mut self, engine: &mut E, completion: Completion) -> bool {
        let Completion { slot: index, result } = completion;
        let slot = &self.slots[index as usize];
        let (kind, range) = (slot.kind(), slot.range());
        slot.moved_bytes.add(result.max(0) as u64);
        let moved_bytes = slot.moved_bytes.get();
        if result > 0 || result == -libc::EINTR {
            self.queue::<E, false>(engine, index, kind, range, moved_bytes as u32);
            return true;
        }
        slot.issued_ns.set(0);
        if E::MOVES_RECORDS && result == 0 {
            self.ran_out = true;
            self.issued.ios -= 1;
            self.issued.bytes = self.issued.bytes.saturating_sub(range.length.into());
            self.plan.offsets.undo_last();
            self.stop();
            return false;
        }
        let (status, offset) = (engine.device_status(), range.offset + moved_bytes);
        if self.tolerates(kind, -result) {
            self.forget_write(kind, range);
        } else {
            let failure = match &self.plan.named_files {
                Some(files) => files.failure(
                    (offset / u64::from(range.length)) as usize,
                    io::Error::from_raw_os_error(-result),
                ),
                None => request_error::of_request(
                    kind,
                    offset,
                    result,
                    status,
                    &self.plan.files[range.file as usize].name,
                ),
            };
            self.fail(failure);
        }
        false
    }
}
