//! Sets up a thread of block I/O: its priority, its CPUs, its buffers and its engine.

use std::io;
use std::num::NonZero;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::locked_memory::{self, Allowance};
use super::{PoolThread, WorkerPool};
use crate::engine::{self, Engine, EngineConfig, EngineUser};
use crate::failure::{Failure, Result};
use crate::plan::{EngineKind, IoPriority, Mode, Op, Pages, Polling, Ring};
use crate::record::pages_feature;
use crate::runner::block::buffers;
use crate::runner::block::thread_plan::ThreadPlan;
use crate::runner::block::worker::{self, DynEngine, Worker};
use crate::sys::clock::MachineClock;
use crate::sys::memory::Mapping;
use crate::sys::{cpu, process};

const AIO_LIMIT_CURE: &str = "all threads' depths together must fit the sysctl fs.aio-max-nr";
const RING_LIMIT_CURE: &str =
    "rings count as locked memory: raise `ulimit -l`, or use fewer threads or a lower depth";

impl WorkerPool {
    /// Starts a thread for each plan. The threads use the `spare` buffers where those fit.
    pub fn of_engines(plans: Vec<ThreadPlan>, spare: Vec<Mapping>) -> Result<Self> {
        let workloads: Vec<_> = plans.iter().map(|plan| &plan.workload).collect();
        let allowances =
            locked_memory::share(&workloads, process::lockable_bytes(), engine::rings_lock_memory);
        let mut spare = spare.into_iter();
        Self::spawn(plans.into_iter().zip(allowances).map(|(plan, allowance)| {
            let spare = spare.next();
            move |thread: &PoolThread| work(thread, plan, allowance, spare)
        }))
    }
}

fn work(
    thread: &PoolThread,
    plan: ThreadPlan,
    allowance: Allowance,
    spare: Option<Mapping>,
) -> Result<Option<Mapping>> {
    let (engine, queue) = (plan.workload.engine, &plan.workload.queue);
    cpu::set_priorities(queue.nice, queue.priority.map(IoPriority::packed))
        .map_err(|error| Failure::io("set the job's priority", error))?;
    set_up_and_work(thread, plan, allowance, spare).map_err(|error| {
        let kind = error.kind();
        let failure = Failure::io(format_args!("set up the {engine} engine"), error);
        match kind {
            io::ErrorKind::WouldBlock if engine == EngineKind::Aio => {
                failure.with_cure(AIO_LIMIT_CURE)
            }
            io::ErrorKind::OutOfMemory if engine.uses_ring() => failure.with_cure(RING_LIMIT_CURE),
            _ => failure,
        }
    })
}

fn set_up_and_work(
    thread: &PoolThread,
    plan: ThreadPlan,
    allowance: Allowance,
    spare: Option<Mapping>,
) -> io::Result<Option<Mapping>> {
    let workload = plan.workload.clone();
    // A polling thread inherits its creator's CPU, and the two would only take turns on it.
    let pins_early = workload.engine.capabilities().polling != Some(Polling::Submissions);
    cpu::pin_this_thread(if pins_early { &plan.cpus } else { &[] })?;
    if plan.pace.is_some() || plan.replay.is_some() || workload.pacing.think.is_some() {
        // By default the kernel may wake a sleeper 50 µs late, which would count as latency.
        rustix::thread::set_current_timer_slack(NonZero::new(1))?;
    }
    let length = workload.buffer_bytes().0 as usize;
    let mapping = buffers::zeroed(spare, length, allowance.pages)?;
    let pages = workload.pages().and(buffers::pages_of(&mapping));
    let buffers = mapping.start();
    let files: Vec<_> = plan.files.iter().filter_map(|file| file.handle.clone()).collect();
    // Elsewhere the gain is lost in the I/O, and a stuck thread would keep our output open.
    if workload.engine == EngineKind::Sync && workload.mode == Mode::Cached && plan.replay.is_none()
    {
        // SAFETY: this engine uses only these files, which their volumes hold open for longer.
        unsafe { cpu::unshare_descriptors(files.iter().map(|file| file.fd().as_raw_fd())) };
    }
    let named_files = plan.named_files.clone();
    let config = EngineConfig {
        files: &files,
        named_files: named_files.as_deref(),
        write_flags: worker::write_flags(&workload),
        end_offset: workload.parts().map(|part| part.region.range().end).max().unwrap_or(0),
        trims: workload.op == Op::Trim,
        hint: workload.hint(),
        ring: Ring { unregistered_buffers: !allowance.registers_buffers, ..workload.queue.ring },
        depth: workload.depth as usize,
        max_reaped: workload.queue.batching.max_reap.map_or(workload.depth, NonZero::get) as usize,
        module_slots: workload.module_slots() as usize,
        block_bytes: workload.block.0 as usize,
        buffers: std::ptr::slice_from_raw_parts_mut(buffers, length),
    };
    let left_in_flight = &mut false;
    let start = WorkerStart { thread, plan, buffers, pages, left_in_flight };
    engine::run(workload.engine, &config, start)?;
    // The device may yet write into the buffers, so they must never serve anything else.
    if *left_in_flight {
        std::mem::forget(mapping);
        return Ok(None);
    }
    Ok(Some(mapping))
}

struct WorkerStart<'a> {
    thread: &'a PoolThread,
    plan: ThreadPlan,
    buffers: *mut u8,
    pages: Option<Pages>,
    /// The worker sets this if requests were still in flight at its end.
    left_in_flight: &'a mut bool,
}

impl EngineUser for WorkerStart<'_> {
    fn run_with<E: Engine>(mut self, engine: &mut E) -> io::Result<()> {
        self.buffers = engine.own_buffer().unwrap_or(self.buffers);
        self.run(engine)
    }
}

impl WorkerStart<'_> {
    fn run(self, engine: &mut dyn DynEngine<MachineClock>) -> io::Result<()> {
        let Self { thread, plan, buffers, pages, left_in_flight } = self;
        cpu::pin_this_thread(&plan.cpus)?;
        // SAFETY: the buffers were sized for this plan, and belong to this thread.
        let worker = unsafe { Worker::new(plan, buffers, &thread.control, MachineClock::get()) };
        thread.take_part(Arc::clone(&worker.in_flight_table), || {
            let mut result = worker.run(engine);
            result.counters.features.extend(pages.map(pages_feature));
            *left_in_flight = result.left_in_flight;
            result
        });
        Ok(())
    }
}
