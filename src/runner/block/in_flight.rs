//! The part of a worker's state that can be read from outside, for when it is stuck in the kernel.
//! The worker keeps these here and nowhere else, so showing them costs it nothing.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rustix::thread::Pid;

use super::offsets::IoRange;
use super::queue_stats::QueueStats;
use super::rate_sampler::RateSampler;
use super::thread_plan::{ThreadPlan, ThreadResult};
use crate::meter;
use crate::plan::{Bytes, Loop};
use crate::record::{ThreadUsage, WorkloadCounters};
use crate::runner::RequestKind;
use crate::runner::io_timeout::PendingIo;
use crate::runner::relaxed_u64::RelaxedU64;
use crate::runner::stats::ThreadStats;
use crate::sys::cpu::{self, CpuTime};

#[derive(Default)]
pub struct Slot {
    kind: RelaxedU64,
    pub file: RelaxedU64,
    pub offset: RelaxedU64,
    pub length: RelaxedU64,
    /// Short transfers have moved this much so far.
    pub moved_bytes: RelaxedU64,
    /// This is zero unless the request is in flight.
    pub issued_ns: RelaxedU64,
    pub due_ns: RelaxedU64,
}

#[derive(Default)]
pub struct InFlightTable {
    pub slots: Arc<[Slot]>,
    pub stats: Arc<ThreadStats>,
    pub queue_stats: Option<Arc<QueueStats>>,
    /// The lock is taken at checkpoints, never for a request.
    rate_sampler: Option<Mutex<RateSampler>>,
    /// The thread, and the CPU time that it had used when the trial began.
    start: OnceLock<(Pid, CpuTime)>,
    /// The worker updates this at each checkpoint.
    pub payload_ns: RelaxedU64,
    /// Each finished extent of a scan took this long.
    extent_seconds: Mutex<Vec<f64>>,
    names: Vec<String>,
    delay: Duration,
    pub is_tape: bool,
    /// This describes work that shows no single requests, such as the kernel's own loop.
    untracked_work: Option<String>,
}

impl Slot {
    #[inline(always)]
    pub fn kind(&self) -> RequestKind {
        RequestKind::ALL[self.kind.get() as usize % RequestKind::ALL.len()]
    }

    #[inline(always)]
    pub fn set(&self, kind: RequestKind, IoRange { offset, length, file, .. }: IoRange) {
        self.kind.set(kind as u64);
        self.file.set(file.into());
        self.offset.set(offset);
        self.length.set(length.into());
        self.moved_bytes.set(0);
    }

    pub fn range(&self) -> IoRange {
        let (file, length) = (self.file.get() as u32, self.length.get() as u32);
        IoRange { file, offset: self.offset.get(), length, at_boundary: false }
    }

    /// Shows `flush` as in flight while it runs. A flush or write-back has no slot of its own.
    pub fn during_flush<T>(&self, file: u32, now_ns: u64, flush: impl FnOnce() -> T) -> T {
        self.kind.set(RequestKind::Flush as u64);
        self.file.set(file.into());
        self.issued_ns.set(now_ns);
        let result = flush();
        self.issued_ns.set(0);
        result
    }
}

impl InFlightTable {
    pub fn new(plan: &ThreadPlan) -> Self {
        let (workload, monitoring) = (&plan.workload, plan.workload.monitoring);
        let extents = plan.scan.as_ref().map_or(0, |scan| scan.extents.len());
        Self {
            slots: (0..workload.depth).map(|_| Slot::default()).collect(),
            queue_stats: monitoring
                .counts_depths
                .then(|| Arc::new(QueueStats::new(monitoring.splits_latency))),
            rate_sampler: monitoring.rate_windows.map(|lengths| {
                Mutex::new(RateSampler::new(lengths, workload.contents.read_back.is_some()))
            }),
            delay: workload.pacing.delay,
            extent_seconds: Mutex::new(Vec::with_capacity(extents)),
            names: plan.files.iter().map(|file| file.name.clone()).collect(),
            is_tape: plan.files.iter().flat_map(|file| &file.handle).any(|handle| handle.is_tape),
            untracked_work: (workload.looping == Some(Loop::Kernel))
                .then(|| format!("the kernel's loop on {}", plan.files[0].name)),
            ..Self::default()
        }
    }

    pub fn of_untracked_work(description: String) -> Self {
        Self { untracked_work: Some(description), ..Self::default() }
    }

    /// Notes that the calling thread begins its trial, and returns its CPU time so far.
    pub fn begin(&self) -> CpuTime {
        self.start.get_or_init(|| (rustix::thread::gettid(), cpu::this_thread_time())).1
    }

    /// Returns the request that has been in flight the longest. Untracked work is taken to have
    /// waited since `quiet_since`, when anything last moved.
    pub fn pending(&self, now_ns: u64, quiet_since: Instant) -> Option<PendingIo> {
        let issued = self.slots.iter().map(|slot| (slot.issued_ns.get(), slot));
        let oldest = issued
            .filter(|(issued_ns, _)| *issued_ns != 0)
            .min_by_key(|(issued_ns, slot)| (*issued_ns, slot.offset.get()));
        let Some((issued_ns, slot)) = oldest else {
            let mut pending = PendingIo::work(self.untracked_work.clone()?);
            pending.since = quiet_since;
            return Some(pending);
        };
        let (name, length) = (&self.names[slot.file.get() as usize], Bytes(slot.length.get()));
        let mut pending = PendingIo::request(slot.kind(), slot.offset.get(), length, name);
        pending.since -= Duration::from_nanos(now_ns.saturating_sub(issued_ns));
        Some(if self.is_tape { pending.on_tape() } else { pending })
    }

    pub fn note_extent(&self, seconds: f64) {
        self.extent_seconds.lock().expect("nothing panics under it").push(seconds);
    }

    pub fn extent_seconds(&self) -> Vec<f64> {
        self.extent_seconds.lock().expect("nothing panics under it").clone()
    }

    pub fn counters(&self) -> WorkloadCounters {
        let mut counters = self.stats.to_counters();
        self.queue_stats.iter().for_each(|queue| queue.add_to(&mut counters));
        self.rate_sampler().inspect(|sampler| sampler.add_to(&mut counters));
        counters
    }

    /// `elapsed_ns` counts from the trial's start.
    pub fn sample_rates(&self, elapsed_ns: u64) {
        if let Some(mut sampler) = self.rate_sampler() {
            sampler
                .advance_to(elapsed_ns.saturating_sub(self.delay.as_nanos() as u64), &self.stats);
        }
    }

    fn rate_sampler(&self) -> Option<MutexGuard<'_, RateSampler>> {
        Some(self.rate_sampler.as_ref()?.lock().expect("nothing panics under it"))
    }

    fn used_time(&self) -> CpuTime {
        let used = |(thread, before): &(Pid, CpuTime)| meter::thread_time(*thread).since(*before);
        self.start.get().map(used).unwrap_or_default()
    }

    /// Returns the counters of a worker that is still running, `elapsed_ns` into the trial.
    pub fn counters_so_far(&self, elapsed_ns: u64) -> WorkloadCounters {
        let (seconds, time) = (elapsed_ns as f64 / 1e9, self.used_time());
        WorkloadCounters {
            seconds,
            transfer_seconds: seconds,
            delay_seconds: (!self.delay.is_zero()).then(|| self.delay.as_secs_f64().min(seconds)),
            busiest_thread_ns: time.total_ns(),
            usage: Some(ThreadUsage {
                user_ns: time.user_ns,
                system_ns: time.system_ns,
                ..ThreadUsage::default()
            }),
            ..self.counters()
        }
    }

    /// Returns what the worker would report if it could.
    pub fn abandon(&self, pending: &PendingIo, elapsed_ns: u64) -> ThreadResult {
        let (time, longest_gap_ns) = (self.used_time(), pending.age().as_nanos() as u64);
        self.stats.advance_to(elapsed_ns);
        ThreadResult {
            counters: WorkloadCounters { longest_gap_ns, ..self.counters_so_far(elapsed_ns) },
            time,
            payload_ns: self.payload_ns.get(),
            cut_short: true,
            left_in_flight: true,
            extent_seconds: self.extent_seconds(),
            failure: pending.give_up(),
            ..ThreadResult::default()
        }
    }
}

/// `events_before` is what [`cpu::this_thread_events`] gave when the calling thread began.
pub fn thread_usage(time: CpuTime, events_before: [u64; 3]) -> ThreadUsage {
    let events = cpu::this_thread_events();
    let [context_switches, major_faults, minor_faults] =
        std::array::from_fn(|index| events[index] - events_before[index]);
    let CpuTime { user_ns, system_ns } = time;
    ThreadUsage { user_ns, system_ns, context_switches, major_faults, minor_faults }
}
