//! Hands the worker's loop to the kernel module, and takes its counters back afterwards.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{DynEngine, Worker};
use crate::engine::Module;
use crate::failure::Failure;
use crate::plan::{Data, FlushWith, Loop, Op};
use crate::runner::RequestKind;
use crate::runner::block::{data::payload, request_error, splitmix64};
use crate::sys::clock::Clock;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::module::{self, Run};

pub struct KernelLoop {
    moved_bytes: Arc<AtomicU64>,
    rng: u64,
    spent_ns: u64,
}

impl<C: Clock> Worker<'_, C> {
    /// Makes the data to write, once: the kernel only stamps it.
    pub fn with_kernel_loop(mut self) -> Self {
        let workload = &self.plan.workload;
        if workload.looping != Some(Loop::Kernel) {
            return self;
        }
        let slots_to_fill = if workload.op.writes_data() { workload.depth } else { 0 };
        for slot in 0..slots_to_fill {
            // SAFETY: nothing is in flight yet.
            let buffer = unsafe { self.buffer(slot, workload.block.0 as u32) };
            let key = splitmix64(self.plan.key.wrapping_add(slot.into()));
            payload::fill(buffer, workload.region.offset.0, key, workload.data.into());
        }
        self.kernel_loop = Some(KernelLoop {
            moved_bytes: self.control.kernel_counter(),
            rng: self.plan.key,
            spent_ns: 0,
        });
        self
    }

    /// Calls the kernel once, and again after any signal that does not end the trial.
    #[cold]
    pub fn transfer_in_kernel(&mut self, module: &Module) -> io::Result<()> {
        let Some(mut state) = self.kernel_loop.take() else { return Ok(()) };
        let mut run = Run { dice: state.rng, ..self.kernel_run() };
        let mut called = Ok(());
        let issued_before = self.issued.ios;
        let before_ns = cpu::this_thread_ns();
        self.now_ns = self.clock.now_ns();
        while !self.stopping && called.is_ok() {
            run.elapsed_ns = self.now_ns - self.start_ns;
            // SAFETY: the buffers are this thread's, which waits in the call.
            called =
                unsafe { module.channel.run(&mut run, &self.control.abort, &state.moved_bytes) };
            self.now_ns = self.clock.now_ns();
            (self.issued.ios, self.unflushed_writes) = (run.issued, run.unflushed);
            if run.failure.error != 0 {
                self.fail(self.failure_of(&run.failure, module));
            } else if run.issued == run.ios {
                self.stop();
            }
            self.checkpoint();
        }
        self.plan.offsets.skip(self.issued.ios - issued_before);
        self.dirty[0] = self.unflushed_writes > 0;
        state.rng = run.dice;
        state.spent_ns += cpu::this_thread_ns() - before_ns;
        self.kernel_loop = Some(state);
        called
    }

    fn kernel_run(&self) -> Run {
        let workload = &self.plan.workload;
        let (order, length, left_ios) = self.plan.offsets.for_kernel();
        let flag = |holds: bool, flag: u16| if holds { flag } else { 0 };
        Run {
            order,
            ios: self.issued.ios.saturating_add(left_ios),
            deadline_ns: self.deadline_ns - self.start_ns,
            read_share: match workload.op {
                Op::Read => module::ALL_READS,
                Op::Mixed => (workload.read_share.0 * module::ALL_READS as f64) as u64,
                Op::Write | Op::Trim => 0,
            },
            flush_after: self.flush_after_writes,
            length,
            depth: workload.depth as u16,
            flags: flag(workload.flush_with == FlushWith::Dsync, module::RUN_DURABLE)
                | flag(workload.data != Data::Zeros, module::RUN_STAMP),
            issued: self.issued.ios,
            unflushed: self.unflushed_writes,
            ..Run::default()
        }
    }

    fn failure_of(&self, failed: &module::Completion, module: &Module) -> Failure {
        let (name, error) = (&self.plan.files[0].name, failed.error);
        let kind = match failed.request.op {
            module::READ => RequestKind::Read,
            module::FLUSH => {
                let error = io::Error::from_raw_os_error(-error);
                return request_error::of_call(format_args!("flush {name}"), error);
            }
            _ => RequestKind::Write,
        };
        let status = module.device_status(failed);
        request_error::of_request(kind, failed.request.offset, failed.result(), status, name)
    }

    /// The kernel splits CPU time by samples, and so may count some of its own loop as user time.
    pub fn correct_cpu_split(&self, time: CpuTime) -> CpuTime {
        let spent_ns = self.kernel_loop.as_ref().map_or(0, |state| state.spent_ns);
        let system_ns = time.system_ns.max(spent_ns.min(time.total_ns()));
        CpuTime { user_ns: time.total_ns() - system_ns, system_ns }
    }

    pub fn collect_from_kernel(&mut self, engine: &dyn DynEngine<C>) {
        let (Some(module), Some(_)) = (engine.module(), &self.kernel_loop) else { return };
        match module.channel.tally() {
            Ok(stats) => {
                self.stats.add_from_kernel(&stats, self.now_ns - self.start_ns);
                self.longest_gap_ns = stats.longest_gap_ns;
            }
            Err(error) => self.fail(request_error::of_call("fetch the kernel's counters", error)),
        }
    }
}
