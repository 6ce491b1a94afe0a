//! The part of a worker's state that can be read from outside, for when it is stuck in the kernel.
//! The worker keeps these here and nowhere else, so showing them costs it nothing.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rustix::thread::Pid;

use super::job::{Job, JobResult};
use super::offsets::IoRange;
use super::queue_stats::QueueStats;
use super::rate_sampler::RateSampler;
use crate::meter;
use crate::plan::{Bytes, Loop};
use crate::record::{ThreadUsage, WorkloadCounters};
use crate::runner::RequestKind;
use crate::runner::io_timeout::PendingIo;
use crate::runner::relaxed_u64::RelaxedU64;
use crate::runner::stats::ThreadStats;
use crate::sys::cpu::CpuTime;

/// One request in flight.
#[derive(Default)]
pub struct Slot {
    kind: RelaxedU64,
    pub file: RelaxedU64,
    pub offset: RelaxedU64,
    pub length: RelaxedU64,
    /// What short transfers have moved so far.
    pub moved_bytes: RelaxedU64,
    /// Zero unless the request is in flight.
    pub issued_ns: RelaxedU64,
    pub due_ns: RelaxedU64,
}

pub struct InFlightTable {
    pub slots: Arc<[Slot]>,
    pub stats: Arc<ThreadStats>,
    pub queue_stats: Option<Arc<QueueStats>>,
    /// Locked at checkpoints, never for a request.
    rate_sampler: Option<Mutex<RateSampler>>,
    /// The thread, and the CPU time that it had used when the trial began.
    pub start: OnceLock<(Pid, CpuTime)>,
    /// As of the latest checkpoint.
    pub payload_ns: RelaxedU64,
    /// Of each extent of an extent scan that was finished.
    extent_seconds: Mutex<Vec<f64>>,
    /// For each file.
    names: Vec<String>,
    delay: Duration,
    pub is_tape: bool,
    loops_in_kernel: bool,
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
    pub fn new(job: &Job) -> Self {
        let extents = job.scan.as_ref().map_or(0, |scan| scan.extents.len());
        let monitoring = job.workload.monitoring;
        Self {
            slots: (0..job.workload.depth).map(|_| Slot::default()).collect(),
            stats: Arc::new(ThreadStats::new()),
            queue_stats: monitoring
                .counts_depths
                .then(|| Arc::new(QueueStats::new(monitoring.splits_latency))),
            rate_sampler: monitoring.rate_windows.map(|lengths| {
                Mutex::new(RateSampler::new(lengths, job.workload.contents.read_back.is_some()))
            }),
            delay: job.workload.pacing.delay,
            start: OnceLock::new(),
            payload_ns: RelaxedU64::default(),
            extent_seconds: Mutex::new(Vec::with_capacity(extents)),
            names: job.files.iter().map(|file| file.name.clone()).collect(),
            is_tape: job.files.iter().flat_map(|file| &file.handle).any(|handle| handle.is_tape),
            loops_in_kernel: job.workload.looping == Some(Loop::Kernel),
        }
    }

    /// The request that has been in flight the longest. The kernel's own loop shows none, and is
    /// taken to have waited since `quiet_since`, when anything last moved.
    pub fn pending(&self, now_ns: u64, quiet_since: Instant) -> Option<PendingIo> {
        let issued = self.slots.iter().map(|slot| (slot.issued_ns.get(), slot));
        let oldest = issued
            .filter(|(issued_ns, _)| *issued_ns != 0)
            .min_by_key(|(issued_ns, slot)| (*issued_ns, slot.offset.get()));
        let Some((issued_ns, slot)) = oldest else {
            let mut pending = PendingIo::work(format!("the kernel's loop on {}", self.names[0]));
            pending.since = quiet_since;
            return self.loops_in_kernel.then_some(pending);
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

    /// Of a worker that is still at it, `elapsed_ns` into the trial.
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

    /// What the worker would report if it could.
    pub fn abandon(&self, pending: &PendingIo, elapsed_ns: u64) -> JobResult {
        let (time, longest_gap_ns) = (self.used_time(), pending.age().as_nanos() as u64);
        self.stats.advance_to(elapsed_ns);
        JobResult {
            counters: WorkloadCounters { longest_gap_ns, ..self.counters_so_far(elapsed_ns) },
            time,
            payload_ns: self.payload_ns.get(),
            cut_short: true,
            left_in_flight: true,
            extent_seconds: self.extent_seconds(),
            failure: pending.give_up(),
            ..JobResult::default()
        }
    }
}
