//! The threads of one trial. They wait, fully set up, until the meter has taken its first reading,
//! and wait again until it has taken its last, so that set-up and teardown are not billed.

mod engine_thread;
mod locked_memory;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::in_flight::InFlightTable;
use super::thread_plan::{ThreadResult, TrialControl};
use crate::failure::{Failure, Result};
use crate::meter::{LoadTime, OnProgress};
use crate::record::{HostCounters, Trial, WorkloadCounters};
use crate::runner::io_timeout;
use crate::runner::stats::Totals;
use crate::sys::clock::{Clock, MachineClock};
use crate::sys::memory::Mapping;
use crate::sys::{cpu, signal};

/// No CPU quota keeps a process waiting for longer.
const SHORTEST_FREEZE: Duration = Duration::from_secs(1);
/// Looking at what the threads wait for disturbs their caches a little, so it is done this seldom.
const POLL_EVERY: Duration = Duration::from_millis(500);

pub struct WorkerPool {
    workers: Vec<WorkerHandle>,
    pub control: Arc<TrialControl>,
    finished: Receiver<(usize, ThreadResult)>,
    /// Each thread has a place here, which stays empty until it has finished.
    pub results: Vec<Option<ThreadResult>>,
    polled: Instant,
    /// The totals at the latest look, and when they last grew.
    progress: (Totals, Instant),
}

struct WorkerHandle {
    /// A message starts the thread, and dropping the sender ends it.
    start: Sender<()>,
    /// A thread that is given up on is never joined, and loses its handle.
    thread: Option<JoinHandle<Option<Mapping>>>,
    table: Option<Arc<InFlightTable>>,
}

pub struct PoolThread {
    index: usize,
    pub control: Arc<TrialControl>,
    ready: Sender<Result<(usize, Arc<InFlightTable>)>>,
    start: Receiver<()>,
    finished: Sender<(usize, ThreadResult)>,
}

impl PoolThread {
    /// Says that the thread is set up, runs `work` when the trial starts, and waits for the join.
    pub fn take_part(&self, table: Arc<InFlightTable>, work: impl FnOnce() -> ThreadResult) {
        if self.ready.send(Ok((self.index, table))).is_ok() && self.start.recv().is_ok() {
            let _ = self.finished.send((self.index, work()));
            let _ = self.start.recv();
        }
    }
}

/// A pool without threads stands in until a load is armed.
impl Default for WorkerPool {
    fn default() -> Self {
        Self {
            workers: Vec::new(),
            control: Arc::default(),
            finished: channel().1,
            results: Vec::new(),
            polled: Instant::now(),
            progress: (Totals::default(), Instant::now()),
        }
    }
}

impl WorkerPool {
    /// Starts a thread for each body, and waits until all are set up. A body calls
    /// [`PoolThread::take_part`] or fails, and may return its buffers for the next trial.
    pub fn spawn<Body>(bodies: impl Iterator<Item = Body>) -> Result<Self>
    where
        Body: FnOnce(&PoolThread) -> Result<Option<Mapping>> + Send + 'static,
    {
        let (mut pool, (ready, readiness)) = (Self::default(), channel());
        let finished;
        (finished, pool.finished) = channel();
        for (index, body) in bodies.enumerate() {
            let (start, started) = channel();
            let (control, ready, finished) =
                (Arc::clone(&pool.control), ready.clone(), finished.clone());
            let own = PoolThread { index, control, ready, start: started, finished };
            let thread = thread::Builder::new().name("iotoll-worker".to_owned()).spawn(move || {
                body(&own).map_err(|failure| own.ready.send(Err(failure))).ok().flatten()
            });
            let thread = thread.map_err(|error| Failure::io("start a worker thread", error))?;
            pool.workers.push(WorkerHandle { start, thread: Some(thread), table: None });
            pool.results.push(None);
        }
        drop(ready);
        for ready in readiness.iter().take(pool.workers.len()) {
            let (index, table) = ready?;
            pool.workers[index].table = Some(table);
        }
        Ok(pool)
    }

    pub fn start(&self) {
        self.workers.iter().for_each(|worker| _ = worker.start.send(()));
    }

    pub fn abort(&self) {
        self.control.abort.store(true, Relaxed);
    }

    /// Runs the threads to their end without a meter.
    pub fn run_unbilled(&mut self, progress: OnProgress) {
        self.start();
        while !self.wait(Duration::from_millis(100)) {
            progress(self.control.totals().bytes);
        }
    }

    pub fn finished_results(&self) -> impl Iterator<Item = &ThreadResult> {
        self.results.iter().flatten()
    }

    pub fn is_cut_short(&self) -> bool {
        self.finished_results().any(|result| result.cut_short)
    }

    pub fn time(&self) -> LoadTime {
        let mut time = LoadTime::default();
        for result in self.finished_results() {
            time.own.user_ns += result.time.user_ns;
            time.own.system_ns += result.time.system_ns;
            time.payload_ns += result.payload_ns.min(result.time.total_ns());
        }
        LoadTime { threads_ns: time.own.total_ns(), ..time }
    }

    /// Takes the failure that lies nearest the start of the target.
    pub fn take_failure(&mut self) -> Option<Failure> {
        Failure::earliest(self.results.iter_mut().filter_map(|one| one.as_mut()?.failure.take()))
    }

    /// Returns whether every thread has finished.
    pub fn wait(&mut self, at_most: Duration) -> bool {
        // A thread whose loop runs in the kernel sees only this flag.
        if signal::interrupted().is_some() {
            self.abort();
        }
        let until = Instant::now() + at_most;
        let process_ns = cpu::this_process_ns();
        let is_done = self.wait_until(until);
        // A frozen container gets no signal, but wakes late and has not run meanwhile.
        let late = until.elapsed();
        if late >= SHORTEST_FREEZE {
            let ran = Duration::from_nanos(cpu::this_process_ns() - process_ns);
            if ran < late / 2 + at_most * self.workers.len() as u32 {
                signal::note_resumption();
            }
        }
        is_done
    }

    fn wait_until(&mut self, until: Instant) -> bool {
        while self.results.iter().any(Option::is_none) {
            match self.finished.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok((index, result)) => _ = self.results[index].get_or_insert(result),
                Err(_) => {
                    let mut threads = self.workers.iter().flat_map(|worker| &worker.thread);
                    assert!(!threads.any(JoinHandle::is_finished), "a worker thread panicked");
                    if self.polled.elapsed() >= POLL_EVERY {
                        self.poll();
                    }
                    return false;
                }
            }
        }
        io_timeout::set_workers_pending(None);
        true
    }

    /// Publishes the oldest request, and takes over the counters of any thread that is given up on.
    fn poll(&mut self) {
        self.polled = Instant::now();
        let Some(&start_ns) = self.control.start_ns.get() else { return };
        let totals = self.control.totals();
        if totals != self.progress.0 {
            self.progress = (totals, self.polled);
        }
        let now_ns = MachineClock::get().now_ns();
        let (_, quiet_since) = self.progress;
        let mut waits = Vec::new();
        for (worker, result) in self.workers.iter_mut().zip(&mut self.results) {
            let (Some(table), None) = (&worker.table, &result) else { continue };
            match table.pending(now_ns, quiet_since) {
                Some(pending) if pending.is_timed_out(quiet_since.elapsed()) => {
                    self.control.abort.store(true, Relaxed);
                    *result = Some(table.abandon(&pending, now_ns - start_ns));
                    worker.thread = None;
                }
                pending => waits.extend(pending),
            }
        }
        io_timeout::set_workers_pending(waits.into_iter().min_by_key(|pending| pending.since));
    }

    /// Returns the counters of each thread, whether it has finished or not.
    pub fn counters_so_far(&self) -> Vec<WorkloadCounters> {
        let elapsed_ns = self
            .control
            .start_ns
            .get()
            .map_or(0, |start_ns| MachineClock::get().now_ns().saturating_sub(*start_ns));
        let counters = |(worker, result): (&WorkerHandle, &Option<ThreadResult>)| match result {
            Some(result) => result.counters.clone(),
            None => worker
                .table
                .as_ref()
                .map(|table| table.counters_so_far(elapsed_ns))
                .unwrap_or_default(),
        };
        self.workers.iter().zip(&self.results).map(counters).collect()
    }

    /// Ends the threads and their rings, and returns their buffers.
    pub fn join(&mut self) -> Vec<Mapping> {
        self.abort();
        let threads: Vec<_> = self.workers.drain(..).filter_map(|worker| worker.thread).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.join();
    }
}

/// Totals the workloads of `host`, which ran at the same time.
pub fn trial_of(host: HostCounters, cut_short: bool) -> Trial {
    let streams = || host.workloads.iter().flat_map(WorkloadCounters::transfers);
    Trial {
        wall_seconds: host.workloads.iter().map(|own| own.seconds).fold(0.0, f64::max),
        ios: streams().map(|stream| stream.ios).sum(),
        bytes: streams().map(|stream| stream.bytes).sum(),
        cut_short,
        hosts: vec![host],
        ..Trial::default()
    }
}
