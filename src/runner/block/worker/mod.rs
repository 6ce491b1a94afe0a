//! The loop that every engine runs: `issue` queues requests, the engine submits them, and
//! `complete` counts each one. No request allocates, locks or writes shared memory; a checkpoint
//! publishes the totals once a millisecond.

mod backlog;
mod between_requests;
mod bounds;
mod buffer_filler;
mod dyn_engine;
mod extent_scan;
mod kernel_loop;
mod monitor;
mod requests;
mod uncommon;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::in_flight::{InFlightTable, Slot, thread_usage};
use super::offsets::IoRange;
use super::request_error;
use super::thread_plan::{ThreadPlan, ThreadResult, TrialControl};
use crate::engine::{Engine, Wait};
use crate::failure::Failure;
use crate::plan::{Batching, Flush, FlushWith, Mode, Workload};
use crate::record::ErrorCount;
use crate::runner::RequestKind;
use crate::runner::stats::{Latencies, ThreadStats, Totals};
use crate::sys::block::RWF_DONTCACHE;
use crate::sys::clock::Clock;
use crate::sys::cpu;
use crate::target::WritePermit;
use backlog::Backlog;
use bounds::BoundsCheck;
use buffer_filler::BufferFiller;
pub use dyn_engine::DynEngine;
use monitor::Monitor;

/// A waiting thread stays away from the stop flag for at most this long.
const MAX_SLEEP_NS: u64 = 50_000_000;

pub struct Worker<'a, C> {
    plan: ThreadPlan,
    control: &'a TrialControl,
    clock: C,
    permits: Box<[Option<WritePermit>]>,
    /// The first slot's buffer; the others follow at `buffer_stride`.
    buffers: *mut u8,
    buffer_stride: usize,
    batch: usize,
    /// Each [`RequestKind`] has its `RWF_` flags.
    flags: [u32; 4],
    pub in_flight_table: Arc<InFlightTable>,
    /// The slots and the stats are the in-flight table's, cached here to save a pointer load.
    slots: Arc<[Slot]>,
    stats: Arc<ThreadStats>,
    /// `free[..depth - in_flight]` is the stack of free slot numbers.
    free: Box<[u32]>,
    filler: BufferFiller,
    rng: Xoshiro256PlusPlus,
    /// In a mix, a draw of 32 bits below this makes a read.
    read_threshold: u64,
    /// Whether no two requests in flight may share a block, as verification needs.
    serializes_overlap: bool,
    /// This request waits because it shares a block with one in flight.
    deferred: Option<(RequestKind, IoRange)>,

    /// While this is false, the requests in flight drain, and then `between_requests` decides.
    may_issue: bool,
    stopping: bool,
    /// Whether a full queue has yet to drain to its low mark.
    draining: bool,
    pass_ended: bool,
    is_closed: bool,
    /// A file that is to be flushed, as a pass over it has ended or a trace says so.
    file_to_flush: Option<(u32, FlushWith)>,
    issued: Totals,
    /// A mix's next read and next write are due at these times since the start.
    direction_due_ns: [f64; 2],
    /// The value of `issued.ios` at which the next think time begins.
    think_at_ios: u64,
    /// A file is dirty if it was written since it was last flushed.
    dirty: Box<[bool]>,
    latest_written: u32,
    unflushed_writes: u64,
    flush_after_writes: u64,
    /// If each write is flushed, this holds the latencies of the pairs, and the time of the writes
    /// in them.
    commits: Option<(Latencies, u64)>,

    start_ns: u64,
    /// This is the trial's start plus the workload's delay.
    delayed_start_ns: u64,
    idle_until_ns: u64,
    deadline_ns: u64,
    now_ns: u64,
    checkpoint_ns: u64,
    last_completion_ns: u64,
    longest_gap_ns: u64,
    published: Totals,
    ran_out: bool,
    cut_short: bool,
    failure: Option<Failure>,
    errors: Option<ErrorCount>,
    monitor: Option<Box<Monitor>>,
    bounds: Option<Box<BoundsCheck>>,
    backlog: Option<Box<Backlog>>,
    kernel_loop: Option<kernel_loop::KernelLoop>,
}

impl<'a, C: Clock> Worker<'a, C> {
    /// # Safety
    /// `buffers` must hold one buffer stride for each request of the depth, for this worker alone.
    pub unsafe fn new(
        mut plan: ThreadPlan,
        buffers: *mut u8,
        control: &'a TrialControl,
        clock: C,
    ) -> Self {
        let (events, workload) = (plan.events.take(), &plan.workload);
        let dsync = workload.flush_with == FlushWith::Dsync;
        let permits = plan.files.iter().map(|file| match &file.handle {
            Some(handle) => handle.permit.clone(),
            None => Some(WritePermit::nowhere()),
        });
        let in_flight_table = Arc::new(InFlightTable::new(&plan));
        let filler = BufferFiller::new(&plan);
        let rates = workload.pacing.direction_rates;
        let read_share = rates.map_or(workload.read_share, |rates| rates.read_share);
        Self {
            control,
            clock,
            permits: permits.collect(),
            buffers: buffers.wrapping_add(workload.buffer_offset.0 as usize),
            buffer_stride: workload.buffer_stride().0 as usize,
            batch: workload.batch() as usize,
            flags: [read_flags(workload), write_flags(workload), 0, 0],
            slots: Arc::clone(&in_flight_table.slots),
            free: (0..workload.depth).collect(),
            stats: Arc::clone(&in_flight_table.stats),
            monitor: Monitor::new(
                workload.monitoring,
                workload.depth,
                in_flight_table.queue_stats.clone(),
                events,
            ),
            in_flight_table,
            errors: None,
            direction_due_ns: [0.0; 2],
            bounds: workload.pacing.bounds.map(BoundsCheck::new),
            backlog: Backlog::of(workload),
            serializes_overlap: filler.verifies || workload.queue.serializes_overlap,
            filler,
            read_threshold: (read_share.0 * 2f64.powi(32)) as u64,
            rng: Xoshiro256PlusPlus::seed_from_u64(workload.access.seed.unwrap_or(plan.key)),
            deferred: None,
            may_issue: false,
            stopping: plan.offsets.is_exhausted(),
            draining: false,
            pass_ended: false,
            is_closed: false,
            file_to_flush: None,
            issued: Totals::default(),
            think_at_ios: workload.pacing.think.map_or(u64::MAX, |think| think.after_ios.get()),
            dirty: vec![false; plan.files.len()].into(),
            latest_written: 0,
            unflushed_writes: 0,
            flush_after_writes: match workload.flush {
                Flush::Every(writes) if !dsync => writes,
                _ => u64::MAX,
            },
            commits: (workload.flush == Flush::Every(1) && !dsync).then(|| (Latencies::new(), 0)),
            start_ns: 0,
            delayed_start_ns: 0,
            idle_until_ns: 0,
            deadline_ns: u64::MAX,
            now_ns: 0,
            checkpoint_ns: 0,
            last_completion_ns: 0,
            longest_gap_ns: 0,
            published: Totals::default(),
            ran_out: false,
            cut_short: false,
            failure: None,
            kernel_loop: None,
            plan,
        }
        .with_kernel_loop()
    }

    pub fn run(mut self, engine: &mut dyn DynEngine<C>) -> ThreadResult {
        let time_before = self.in_flight_table.begin();
        let events_before = cpu::this_thread_events();
        self.start_ns = *self.control.start_ns.get_or_init(|| self.clock.now_ns());
        let delay = self.plan.workload.pacing.delay;
        self.delayed_start_ns = self.start_ns + delay.as_nanos() as u64;
        self.idle_until_ns = self.delayed_start_ns;
        self.monitor.iter_mut().for_each(|monitor| monitor.start_ns = self.delayed_start_ns);
        if let Some(time) = self.plan.time {
            self.deadline_ns = self.delayed_start_ns + time.as_nanos() as u64;
        }
        let transferred = match self.plan.scan.take() {
            Some(scan) => self.scan_extents(engine, &scan),
            None => self.transfer(engine),
        };
        let left_in_flight = transferred.is_err();
        if let Err(error) = transferred {
            let action = format!("hand requests to the {} engine", self.plan.workload.engine);
            self.fail(request_error::of_call(action, error));
        }
        let transfer_ns = self.now_ns - self.start_ns;
        self.final_flush(engine);
        if self.plan.workload.pacing.ends_all {
            self.control.finish.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        let time = self.correct_cpu_split(cpu::this_thread_time().since(time_before));

        self.collect_from_kernel(engine);
        self.monitor.iter_mut().for_each(|monitor| monitor.finish(self.now_ns));
        let mut counters = self.in_flight_table.counters();
        let is_named = self.plan.workload.name.is_some();
        counters.usage = is_named.then(|| thread_usage(time, events_before));
        counters.errors = self.errors;
        counters.commit_latency =
            self.commits.as_ref().and_then(|(commits, _)| commits.histogram());
        counters.failure_number = self.failure.as_ref().map(Failure::number);
        counters.read_back_seconds = self.backlog.map(|backlog| backlog.spent_ns as f64 / 1e9);
        counters.transfer_seconds = transfer_ns as f64 / 1e9;
        counters.seconds = (self.now_ns - self.start_ns) as f64 / 1e9;
        counters.delay_seconds =
            (!delay.is_zero()).then_some(delay.as_secs_f64().min(counters.seconds));
        counters.unverified_bytes = self.filler.unverified_bytes;
        counters.paced_block_bytes =
            self.plan.pace.and_then(|pace| pace.mean_block).map(|block| block.0);
        counters.ran_out = self.ran_out;
        counters.longest_gap_ns = self.longest_gap_ns;
        counters.busiest_thread_ns = time.total_ns();
        counters.verified_bytes = self.filler.verifies.then_some(self.filler.verified_bytes);
        counters.features = engine.features().into_iter().map(str::to_owned).collect();
        ThreadResult {
            counters,
            issued: self.plan.offsets.issued(),
            time,
            payload_ns: self.filler.spent_ns,
            unflushed: self.dirty.contains(&true),
            cut_short: self.cut_short,
            left_in_flight,
            extent_seconds: self.in_flight_table.extent_seconds(),
            checked: self.plan.files.into_iter().map(|file| file.checked).collect(),
            failure: self.failure,
        }
    }

    fn transfer(&mut self, engine: &mut dyn DynEngine<C>) -> io::Result<()> {
        if let (Some(module), Some(_)) = (engine.module(), &self.kernel_loop) {
            return self.transfer_in_kernel(module);
        }
        let ThreadPlan { workload, offsets, pace, .. } = &self.plan;
        let is_plain = offsets.is_fixed_size()
            && pace.is_none()
            && self.filler.is_plain()
            && !self.serializes_overlap
            && !workload.access.trims_first
            && workload.pacing.direction_rates.is_none()
            && self.bounds.is_none()
            && self.backlog.is_none()
            && workload.pacing.think.is_none()
            && workload.queue.batching == Batching::default()
            && workload.queue.request_priorities.is_none()
            && workload.queue.ring.async_every.is_none()
            && self.plan.replay.is_none()
            && self.monitor.is_none();
        loop {
            engine.io_loop(self, is_plain)?;
            if !self.between_requests(engine) {
                return Ok(());
            }
        }
    }

    /// Submits and reaps requests until none is in flight and none may be issued yet.
    ///
    /// `PLAIN` compiles out all that unpaced requests of one size, in one file, do not need. They
    /// are the cheapest, so the loop's own cost weighs most on them.
    #[inline(never)]
    fn io_loop<E: Engine, const PLAIN: bool>(&mut self, engine: &mut E) -> io::Result<()> {
        let depth = if E::SYNCHRONOUS { 1 } else { self.slots.len() };
        let mut in_flight = 0;
        loop {
            let was_in_flight = in_flight;
            let wait = self.issue::<E, PLAIN>(engine, &mut in_flight, depth);
            if in_flight == 0 {
                return Ok(());
            }
            // One reading of the clock ends one request's latency and starts the next one's,
            // unless a whole batch was put together in between.
            if !E::SYNCHRONOUS && in_flight > was_in_flight + 1 {
                self.now_ns = self.clock.now_ns();
            }
            for taken in was_in_flight..in_flight {
                let slot = if E::SYNCHRONOUS { 0 } else { self.free[depth - 1 - taken] };
                self.slots[slot as usize].issued_ns.set(self.now_ns);
            }

            if !PLAIN {
                self.monitor_submission(engine, was_in_flight, in_flight)?;
            }
            match self.plan.workload.queue.batching.min_complete {
                Some(0) if !PLAIN => engine.submit_and_wait(Wait::AtMost(Duration::ZERO)),
                Some(count) if !PLAIN && wait == Wait::Forever => {
                    engine.submit_and_wait_for(count.min(in_flight as u32))
                }
                _ => engine.submit_and_wait(wait),
            }?;

            let seen_ns = self.clock.now_ns();
            self.now_ns = seen_ns;
            if seen_ns >= self.checkpoint_ns {
                self.longest_gap_ns = self.longest_gap_ns.max(seen_ns - self.last_completion_ns);
                self.checkpoint();
            }
            let unreaped = in_flight;
            while let Some(completion) = engine.reap() {
                if self.complete::<E, PLAIN>(engine, completion, seen_ns) {
                    if !E::SYNCHRONOUS {
                        self.free[depth - in_flight] = completion.slot;
                    }
                    in_flight -= 1;
                }
            }
            if !PLAIN
                && let Some(queue) =
                    self.monitor.as_ref().and_then(|monitor| monitor.queue.as_ref())
                && (in_flight < unreaped || wait != Wait::No)
            {
                queue.add_reaped(unreaped - in_flight);
            }
        }
    }
}

fn read_flags(workload: &Workload) -> u32 {
    if workload.mode == Mode::Dontcache { RWF_DONTCACHE } else { 0 }
}

pub fn write_flags(workload: &Workload) -> u32 {
    let is_durable = workload.flush_with == FlushWith::Dsync || workload.durability.writes_through;
    let metadata = if workload.durability.syncs_metadata { libc::RWF_SYNC } else { 0 };
    read_flags(workload) | if is_durable { (libc::RWF_DSYNC | metadata) as u32 } else { 0 }
}

#[cfg(test)]
mod tests;
