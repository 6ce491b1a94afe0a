//! The threads of one phase.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::worker::{Job, Worker};
use crate::failure::{Failure, Result};
use crate::meter::{LoadTime, OnProgress};
use crate::record::{ThreadUsage, WorkloadCounters};
use crate::runner::io_timeout::PendingIo;
use crate::runner::stats::{ThreadStats, Totals};
use crate::sys::clock::{Clock, MachineClock};
use crate::sys::cpu::{self, CpuTime};
use crate::sys::signal;

struct Ending {
    outcome: Result<()>,
    time: CpuTime,
    checking_ns: u64,
    usage: ThreadUsage,
    /// Both since the start. The flush at the end lies between them.
    last_file_ns: u64,
    end_ns: u64,
}

pub struct Threads {
    job: Arc<Job>,
    stats: Vec<Arc<ThreadStats>>,
    start_ns: Arc<OnceLock<u64>>,
    endings: Receiver<Ending>,
    ended: Vec<Ending>,
    /// The files that were done when it last moved.
    progress: (u64, PendingIo),
    pub failure: Option<Failure>,
}

impl Threads {
    /// They wait for [`Self::start`].
    pub fn new(job: Job) -> Result<Self> {
        let (job, (sender, endings)) = (Arc::new(job), mpsc::channel());
        let count = job.work.shape.threads;
        let pending = PendingIo::work(format!("a {} in {}", job.work.phase, job.path.display()));
        let mut threads = Self {
            job,
            stats: Vec::new(),
            start_ns: Arc::default(),
            endings,
            ended: Vec::new(),
            progress: (0, pending),
            failure: None,
        };
        let running = Arc::new(AtomicU32::new(count));
        for thread in 0..count {
            let stats = Arc::new(ThreadStats::new());
            let worker = Worker::new(threads.job.clone(), stats.clone(), thread);
            let (start_ns, running, sender) =
                (threads.start_ns.clone(), running.clone(), sender.clone());
            let spawned = std::thread::Builder::new()
                .name("iotoll-files".to_owned())
                .spawn(move || _ = sender.send(work(worker, *start_ns.wait(), &running)));
            spawned.map_err(|error| {
                Failure::io("start a thread", error).with_cure("lower --threads")
            })?;
            threads.stats.push(stats);
        }
        Ok(threads)
    }

    /// Runs them to their end, off the clock.
    pub fn run(job: Job, tick: OnProgress) -> Result<Self> {
        let mut threads = Self::new(job)?;
        threads.start();
        while !threads.wait(Duration::from_millis(100)) {
            tick(threads.totals().bytes);
        }
        Ok(threads)
    }

    pub fn start(&mut self) {
        self.progress.1.since = Instant::now();
        let _ = self.start_ns.set(MachineClock::get().now_ns());
    }

    pub fn stop(&self) {
        self.job.stop.store(true, Ordering::Relaxed);
    }

    pub fn is_cut_short(&self) -> bool {
        self.job.stop.load(Ordering::Relaxed)
    }

    /// Whether all have ended, or been given up on.
    pub fn wait(&mut self, at_most: Duration) -> bool {
        if let Ok(ending) = self.endings.recv_timeout(at_most) {
            self.failure = self.failure.take().or(ending.outcome.clone().err());
            self.ended.push(ending);
        }
        let (files, (known_files, pending)) = (self.totals().ios, &mut self.progress);
        if std::mem::replace(known_files, files) != files {
            pending.since = Instant::now();
        }
        let has_ended = self.ended.len() == self.stats.len();
        let is_stuck = !has_ended && pending.is_timed_out(pending.age());
        if is_stuck {
            self.failure = self.failure.take().or(pending.give_up());
        }
        if self.failure.is_some() || is_stuck || (!has_ended && signal::interrupted().is_some()) {
            self.stop();
        }
        has_ended || is_stuck
    }

    pub fn totals(&self) -> Totals {
        let each = self.stats.iter().map(|stats| stats.transferred());
        each.fold(Totals::default(), |sum, one| Totals {
            ios: sum.ios + one.ios,
            bytes: sum.bytes + one.bytes,
        })
    }

    pub fn time(&self) -> LoadTime {
        let sum = |ns: fn(&Ending) -> u64| self.ended.iter().map(ns).sum();
        let own = CpuTime {
            user_ns: sum(|one| one.time.user_ns),
            system_ns: sum(|one| one.time.system_ns),
        };
        LoadTime {
            own,
            payload_ns: sum(|one| one.checking_ns),
            threads_ns: own.total_ns(),
            ..LoadTime::default()
        }
    }

    pub fn counters(&self) -> WorkloadCounters {
        let most = |ns: fn(&Ending) -> u64| self.ended.iter().map(ns).max().unwrap_or(0);
        let usage =
            |one: &Ending| WorkloadCounters { usage: Some(one.usage), ..Default::default() };
        let each = self.stats.iter().map(|stats| stats.to_counters());
        let each: Vec<_> = each.chain(self.ended.iter().map(usage)).collect();
        WorkloadCounters {
            seconds: most(|one| one.end_ns) as f64 / 1e9,
            transfer_seconds: most(|one| one.last_file_ns) as f64 / 1e9,
            busiest_thread_ns: most(|one| one.time.total_ns()),
            ..WorkloadCounters::sum(&each)
        }
    }
}

/// Threads that never started must not wait for ever.
impl Drop for Threads {
    fn drop(&mut self) {
        self.stop();
        self.start();
    }
}

fn work(mut worker: Worker, start_ns: u64, running: &AtomicU32) -> Ending {
    let (before, clock) = (cpu::this_thread_time(), MachineClock::get());
    let events_before = cpu::this_thread_events();
    let mut outcome = worker.run(start_ns);
    let last_file_ns = clock.now_ns().saturating_sub(start_ns);
    if running.fetch_sub(1, Ordering::SeqCst) == 1 {
        outcome = outcome.and_then(|()| worker.flush_at_end());
    }
    let end_ns = clock.now_ns().saturating_sub(start_ns);
    let (time, events) = (cpu::this_thread_time().since(before), cpu::this_thread_events());
    Ending {
        outcome,
        time,
        usage: ThreadUsage {
            user_ns: time.user_ns,
            system_ns: time.system_ns,
            context_switches: events[0] - events_before[0],
            major_faults: events[1] - events_before[1],
            minor_faults: events[2] - events_before[2],
        },
        checking_ns: worker.checking_ns,
        last_file_ns,
        end_ns,
    }
}
