//! The loop that every engine runs. Nothing on its path allocates, locks or writes shared memory.

mod in_kernel;
mod pauses;
mod touring;

use std::io;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Mishap;
use super::job::{Job, Outcome, Signals};
use super::supply::Supply;
use super::tally::{Kind, Tally};
use crate::engine::{Action, Completion, Engine, Request, Wait};
use crate::plan::{Flush, FlushWith, Mode, Op};
use crate::sys::block::RWF_DONTCACHE;
use crate::sys::clock::Clock;
use crate::sys::cpu;
use crate::target::{Handle, WritePermit};

/// How long a waiting thread may stay away from the stop flag.
const LONGEST_SLEEP_NS: u64 = 50_000_000;
/// A batch is handed over once this much data has been made for it, so that the device need not
/// wait for the rest, nor completions go unseen.
const BATCH_PAYLOAD_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Slot {
    kind: Kind,
    offset: u64,
    issued_ns: u64,
    due_ns: u64,
    /// What short transfers have moved so far.
    moved_bytes: u32,
}

pub struct Worker<'a, C> {
    job: Job,
    signals: &'a Signals,
    clock: C,
    permit: Option<WritePermit>,
    /// The first slot's buffer; the others follow at `buffer_stride`.
    buffers: *mut u8,
    buffer_stride: usize,
    block_bytes: u32,
    /// `RWF_` flags, by [`Kind`].
    flags: [u32; 4],
    slots: Box<[Slot]>,
    /// Slot numbers: as many as are in flight are taken from the end, and the rest are free.
    free: Box<[u32]>,
    tally: Tally,
    supply: Supply,
    dice: Xoshiro256PlusPlus,
    /// An offset that must wait, as verification allows no two requests on one block.
    deferred: Option<u64>,

    /// Whether requests may be issued. When not, those in flight drain and `rest` decides.
    open: bool,
    stopping: bool,
    pass_ended: bool,
    issued: u64,
    /// The value of `issued` at which the pass or the trial ends.
    milestone: u64,
    unflushed_writes: u64,
    flush_after_writes: u64,

    start_ns: u64,
    deadline_ns: u64,
    now_ns: u64,
    checkpoint_ns: u64,
    progress_ns: u64,
    longest_gap_ns: u64,
    published_bytes: u64,
    ran_out: bool,
    cut_short: bool,
    mishap: Option<Mishap>,
    stretch_seconds: Vec<f64>,
    kernel_loop: Option<in_kernel::KernelLoop>,
}

impl<'a, C: Clock> Worker<'a, C> {
    /// # Safety
    /// `buffers` must hold one buffer stride for each request of the depth, for this worker alone.
    pub unsafe fn new(job: Job, buffers: *mut u8, signals: &'a Signals, clock: C) -> Self {
        let workload = &job.workload;
        let read_flags = if workload.mode == Mode::Dontcache { RWF_DONTCACHE } else { 0 };
        let dsync = workload.flush_with == FlushWith::Dsync;
        let write_flags = read_flags | if dsync { libc::RWF_DSYNC as u32 } else { 0 };
        Self {
            signals,
            clock,
            permit: job
                .handle
                .as_ref()
                .map_or(Some(WritePermit::nowhere()), |handle| handle.permit.clone()),
            buffers: buffers.wrapping_add(workload.buffer_offset.0 as usize),
            buffer_stride: workload.buffer_stride().0 as usize,
            block_bytes: workload.block.0 as u32,
            flags: [read_flags, write_flags, 0, 0],
            slots: vec![Slot::default(); workload.depth as usize].into(),
            free: (0..workload.depth).collect(),
            tally: Tally::new(),
            supply: Supply::new(&job),
            dice: Xoshiro256PlusPlus::seed_from_u64(job.key),
            deferred: None,
            open: false,
            stopping: job.most_ios == 0,
            pass_ended: false,
            issued: 0,
            milestone: job.most_ios.min(job.order.pass_length()),
            unflushed_writes: 0,
            flush_after_writes: match workload.flush {
                Flush::Every(writes) if !dsync => writes,
                _ => u64::MAX,
            },
            start_ns: 0,
            deadline_ns: u64::MAX,
            now_ns: 0,
            checkpoint_ns: 0,
            progress_ns: 0,
            longest_gap_ns: 0,
            published_bytes: 0,
            ran_out: false,
            cut_short: false,
            mishap: None,
            stretch_seconds: Vec::with_capacity(
                job.tour.as_ref().map_or(0, |tour| tour.stretches.len()),
            ),
            kernel_loop: None,
            job,
        }
        .ready_for_its_loop()
    }

    pub fn run<E: Engine>(mut self, engine: &mut E) -> Outcome {
        let time_before = cpu::this_thread_time();
        self.start_ns = *self.signals.start_ns.get_or_init(|| self.clock.now_ns());
        if let Some(time) = self.job.time {
            self.deadline_ns = self.start_ns + time.as_nanos() as u64;
        }
        let transferred = match self.job.tour.take() {
            Some(tour) => self.travel(engine, &tour),
            None => self.transfer(engine),
        };
        if let Err(error) = transferred {
            self.fail(Mishap::io(
                format_args!("hand requests to the {} engine", self.job.workload.engine),
                error,
            ));
        }
        let transfer_ns = self.now_ns - self.start_ns;
        self.closing_flush(engine);
        let time = cpu::this_thread_time().since(time_before);

        self.collect_from_kernel(engine);
        let mut counters = self.tally.saved();
        counters.transfer_seconds = transfer_ns as f64 / 1e9;
        counters.seconds = (self.now_ns - self.start_ns) as f64 / 1e9;
        counters.unverified_bytes = self.supply.unverified_bytes();
        counters.ran_out = self.ran_out;
        counters.longest_gap_ns = self.longest_gap_ns;
        counters.busiest_thread_ns = time.total_ns();
        counters.verified_bytes = self.supply.verified_bytes();
        counters.features = engine.features().into_iter().map(str::to_owned).collect();
        Outcome {
            counters,
            issued: self.issued,
            time,
            payload_ns: self.supply.spent_ns(),
            unflushed: self.unflushed_writes > 0,
            cut_short: self.cut_short,
            stretch_seconds: self.stretch_seconds,
            mishap: self.mishap,
        }
    }

    #[inline(never)]
    fn transfer<E: Engine>(&mut self, engine: &mut E) -> io::Result<()> {
        if let Some(module) = engine.module().filter(|_| self.kernel_loop.is_some()) {
            return self.transfer_in_kernel(module);
        }
        let depth = if E::SYNCHRONOUS { 1 } else { self.slots.len() };
        let mut in_flight = 0;
        loop {
            let was_in_flight = in_flight;
            let wait = self.issue(engine, &mut in_flight, depth);
            if in_flight == 0 {
                if self.rest(engine) {
                    continue;
                }
                return Ok(());
            }
            // One reading of the clock ends one request's latency and starts the next one's,
            // unless a whole batch was put together in between.
            if !E::SYNCHRONOUS && in_flight > was_in_flight + 1 {
                self.now_ns = self.clock.now_ns();
            }
            for taken in was_in_flight..in_flight {
                let slot = if E::SYNCHRONOUS { 0 } else { self.free[depth - 1 - taken] };
                self.slots[slot as usize].issued_ns = self.now_ns;
            }

            engine.exchange(wait)?;

            let seen_ns = self.clock.now_ns();
            self.now_ns = seen_ns;
            if seen_ns >= self.checkpoint_ns {
                self.longest_gap_ns = self.longest_gap_ns.max(seen_ns - self.progress_ns);
                self.checkpoint();
            }
            while let Some(completion) = engine.reap() {
                if self.complete(engine, completion, seen_ns) {
                    if !E::SYNCHRONOUS {
                        self.free[depth - in_flight] = completion.slot;
                    }
                    in_flight -= 1;
                }
            }
        }
    }

    /// Queues all that may be queued now, and says how long to wait before there is more.
    #[inline(always)]
    fn issue<E: Engine>(&mut self, engine: &mut E, in_flight: &mut usize, depth: usize) -> Wait {
        let mut made_bytes = 0;
        while self.open && *in_flight < depth {
            if made_bytes >= BATCH_PAYLOAD_BYTES {
                return Wait::No;
            }
            let due_ns = self
                .job
                .pace
                .map_or(0, |pace| self.start_ns.saturating_add(pace.due_ns(self.issued)));
            if due_ns > self.now_ns {
                return Wait::AtMost(Duration::from_nanos(
                    (due_ns - self.now_ns).min(LONGEST_SLEEP_NS),
                ));
            }
            let Some(offset) = self.next_offset::<E>(*in_flight) else { break };
            let slot = if E::SYNCHRONOUS { 0 } else { self.free[depth - 1 - *in_flight] };
            let kind = self.next_kind();
            self.slots[slot as usize] = Slot { kind, offset, due_ns, issued_ns: 0, moved_bytes: 0 };
            if kind == Kind::Write {
                // SAFETY: the slot is free, so no one else is using its buffer.
                let buffer = unsafe { self.buffer(slot) };
                self.now_ns = self.supply.make(buffer, offset, self.now_ns, &self.clock);
                made_bytes += buffer.len() as u64;
                self.unflushed_writes += 1;
                self.open = self.unflushed_writes < self.flush_after_writes;
            }
            self.queue(engine, slot);
            *in_flight += 1;
            self.issued += 1;
            if self.issued == self.milestone {
                self.reach_milestone();
            }
        }
        Wait::Forever
    }

    #[inline(always)]
    fn next_offset<E: Engine>(&mut self, in_flight: usize) -> Option<u64> {
        let (start, block_bytes) = (self.job.workload.region.offset.0, u64::from(self.block_bytes));
        if E::SYNCHRONOUS || self.job.ledger.is_none() {
            return Some(start + self.job.order.next_block() * block_bytes);
        }
        let offset = self
            .deferred
            .take()
            .unwrap_or_else(|| start + self.job.order.next_block() * block_bytes);
        let is_busy = |(number, slot): (usize, &Slot)| {
            slot.offset == offset
                && !self.free[..self.free.len() - in_flight].contains(&(number as u32))
        };
        self.deferred = self.slots.iter().enumerate().any(is_busy).then_some(offset);
        self.deferred.is_none().then_some(offset)
    }

    #[inline(always)]
    fn next_kind(&mut self) -> Kind {
        let read_share = self.job.workload.read_share.0;
        match self.job.workload.op {
            Op::Read => Kind::Read,
            Op::Mixed if f64::from(self.dice.next_u32()) < read_share * 2f64.powi(32) => Kind::Read,
            Op::Write | Op::Mixed => Kind::Write,
            Op::Trim => Kind::Trim,
        }
    }

    /// # Safety
    /// The kernel must not be using the slot, and the slice must be gone before it does.
    #[inline(always)]
    unsafe fn buffer<'buffer>(&self, slot: u32) -> &'buffer mut [u8] {
        let start = self.buffers.wrapping_add(slot as usize * self.buffer_stride);
        // SAFETY: each slot has a stride of the buffers to itself, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(start, self.block_bytes as usize) }
    }

    /// Queues what is left of the slot's request.
    #[inline(always)]
    fn queue<E: Engine>(&mut self, engine: &mut E, slot: u32) {
        let Slot { kind, offset, moved_bytes, .. } = self.slots[slot as usize];
        let (offset, length) = (offset + u64::from(moved_bytes), self.block_bytes - moved_bytes);
        let handle = self.job.handle.as_ref();
        let request = if kind == Kind::Read {
            Request::read(handle.map(Handle::fd), offset, length)
        } else {
            let action = match kind {
                Kind::Trim if handle.is_some_and(|handle| handle.is_device) => Action::Discard,
                Kind::Trim => Action::Punch,
                _ => Action::Write,
            };
            let permit =
                self.permit.as_ref().expect("the guard clears every target that is written");
            Request::permitted(action, permit, offset, length)
        };
        let buffer =
            self.buffers.wrapping_add(slot as usize * self.buffer_stride + moved_bytes as usize);
        // SAFETY: the buffer is this slot's own, and is left alone until the slot is reaped.
        unsafe { engine.queue(request.using(slot, buffer, self.flags[kind as usize])) };
    }

    /// Whether the slot is free again.
    #[inline(always)]
    fn complete<E: Engine>(
        &mut self,
        engine: &mut E,
        completion: Completion,
        seen_ns: u64,
    ) -> bool {
        let number = if E::SYNCHRONOUS { 0 } else { completion.slot };
        let Slot { kind, offset, issued_ns, due_ns, moved_bytes } = self.slots[number as usize];
        self.progress_ns = seen_ns;
        let is_record = E::MOVES_RECORDS && completion.result > 0;
        let bytes = if is_record { completion.result as u32 } else { self.block_bytes };
        if completion.result != (bytes - moved_bytes) as i32 {
            let goes_on = self.fall_short(engine, completion);
            if goes_on {
                self.queue(engine, number);
            }
            return !goes_on;
        }
        self.tally.add(kind, bytes.into(), seen_ns.saturating_sub(issued_ns));
        if self.job.pace.is_some() {
            self.tally.from_due.add(seen_ns.saturating_sub(due_ns));
        }
        if self.job.ledger.is_some() && kind == Kind::Read && self.job.handle.is_some() {
            // SAFETY: the request has completed.
            let data = unsafe { self.buffer(number) };
            match self.supply.check(&data[..bytes as usize], offset, self.now_ns, &self.clock) {
                Ok(now_ns) => self.now_ns = now_ns,
                Err(mishap) => self.fail(mishap),
            }
        }
        true
    }

    /// Whether to go on with the rest of a request that moved less than was asked.
    #[cold]
    fn fall_short<E: Engine>(
        &mut self,
        engine: &mut E,
        Completion { slot, result }: Completion,
    ) -> bool {
        if E::MOVES_RECORDS && result == 0 {
            (self.ran_out, self.issued) = (true, self.issued - 1);
            self.stop();
            return false;
        }
        let slot = &mut self.slots[slot as usize];
        if result > 0 || result == -libc::EINTR {
            slot.moved_bytes += result.max(0) as u32;
            return true;
        }
        let (offset, name) = (slot.offset + u64::from(slot.moved_bytes), &self.job.volume_name);
        let mishap = match engine.complaint() {
            Some(complaint) => Mishap::complaint(slot.kind, complaint, name),
            None => Mishap::transfer(slot.kind, offset, result, name),
        };
        self.fail(mishap);
        false
    }
}

#[cfg(test)]
mod tests;
