//! The workers of one case, as a load for the meter.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use super::data::verify;
use super::offsets::OffsetGenerator;
use super::pool::{WorkerPool, trial_of};
use super::prepare::tape;
use super::steady_state::SteadyStateDetector;
use super::thread_plan::ThreadResult;
use super::{BlockRunner, Event, ExtentScan};
use crate::failure::{Failure, Result};
use crate::meter::{Load, LoadTime, OnProgress};
use crate::plan::{Case, EngineKind, Op, Workload};
use crate::record::{HostCounters, Trial, WorkloadCounters};
use crate::runner::{TrialLoad, TrialSpec};
use crate::sys::signal;
use crate::target::NamedFiles;

/// All threads together may have this many events waiting for the listener.
const MAX_EVENTS: usize = 1 << 15;
const LISTEN_EVERY: Duration = Duration::from_millis(10);

pub struct BlockLoad<'runner, 'plan> {
    runner: &'runner mut BlockRunner<'plan>,
    case: &'plan Case,
    spec: TrialSpec,
    /// Each thread's offset generator as it was at the start.
    initial_offsets: Vec<OffsetGenerator>,
    named_files: Vec<Option<Arc<NamedFiles>>>,
    /// Each thread has a channel. The channels are dropped before the pool, whose threads may be
    /// waiting to send.
    events: Vec<Receiver<Event>>,
    pool: WorkerPool,
    /// The instant is when the threads were started.
    detector: Option<(SteadyStateDetector, Instant)>,
    failure: Option<Failure>,
}

impl<'runner, 'plan> BlockLoad<'runner, 'plan> {
    pub fn new(runner: &'runner mut BlockRunner<'plan>, spec: TrialSpec) -> Self {
        let case = &runner.plan.cases[spec.case];
        Self {
            runner,
            case,
            spec,
            initial_offsets: Vec::new(),
            named_files: Vec::new(),
            events: Vec::new(),
            pool: WorkerPool::default(),
            detector: None,
            failure: None,
        }
    }

    fn listen(&mut self, is_done: bool) {
        let (Some(listener), pool) = (&mut self.runner.listener, &self.pool) else { return };
        let mut events = self.events.iter().enumerate().flat_map(|(workload, events)| {
            events.try_iter().take(MAX_EVENTS).map(move |event| (workload, event))
        });
        let mut outcome = events.try_for_each(|(workload, event)| listener.take(workload, event));
        if !is_done {
            outcome = outcome.and_then(|()| listener.poll(&|| pool.counters_so_far()));
        }
        if let Err(failure) = outcome {
            pool.abort();
            self.events.clear();
            self.failure.get_or_insert(failure);
        }
    }

    /// Merges the runs whose data the threads read, and finds data that a later run should replace.
    fn find_stale_data(&mut self, results: &[ThreadResult]) -> Option<Failure> {
        let (mut threads, mut failure) = (results.iter(), None);
        for workload in &self.case.workloads {
            let own: Vec<_> = threads.by_ref().take(workload.threads as usize).collect();
            for (file, (_, index)) in self.runner.volumes_of(workload).into_iter().enumerate() {
                let prepared = &mut self.runner.volumes[index];
                for checked in own.iter().filter_map(|result| result.checked.get(file)) {
                    prepared.verified.runs.add(&checked.runs);
                }
                // An extent scan has no generation map here, and fails only in its own extent.
                if prepared.generation_map.is_some()
                    && let Some(offset) = prepared.verified.runs.first_stale()
                {
                    failure.get_or_insert(verify::of_an_earlier_run(offset, &prepared.volume.name));
                }
            }
        }
        failure
    }

    /// A volume's bytes count for the first workload that verifies it, and the run's total for the
    /// first that verifies at all.
    fn count_distinct_bytes(&mut self, workloads: &mut [WorkloadCounters]) {
        let mut counted = BTreeSet::new();
        for (workload, counters) in self.case.workloads.iter().zip(&mut *workloads) {
            let Some(trial_bytes) = counters.verified_bytes else { continue };
            let volumes = self.runner.volumes_of(workload).into_iter().map(|(_, index)| index);
            let bytes = volumes.filter(|&index| counted.insert(index)).map(|index| {
                self.runner.volumes[index].verified.count(self.spec.case, trial_bytes)
            });
            counters.case_verified_bytes = Some(bytes.sum());
        }
        if let Some(first) = workloads.iter_mut().find(|own| own.verified_bytes.is_some()) {
            first.run_verified_bytes =
                Some(self.runner.volumes.iter().map(|prepared| prepared.verified.bytes).sum());
        }
    }

    fn save_positions(&mut self, results: &[ThreadResult]) {
        let case = self.spec.case;
        for (worker, result) in results.iter().enumerate() {
            let issued = self.runner.issued.entry((case, worker)).or_default();
            issued.resize(result.issued.len(), 0);
            issued.iter_mut().zip(&result.issued).for_each(|(sum, ios)| *sum += ios);
        }
        if self.runner.plan.cases.iter().any(|reader| reader.reads_back == Some(case)) {
            let initial_offsets = self.initial_offsets.iter().zip(results);
            let replays = initial_offsets.map(|(offsets, result)| offsets.replay(&result.issued));
            self.runner.written = Some((case, replays.collect()));
        }
    }
}

impl TrialLoad for BlockLoad<'_, '_> {
    fn prepare(&mut self, progress: OnProgress) -> Result<()> {
        let reads_back = self.case.reads_back.is_some();
        for workload in &self.case.workloads {
            for (part, index) in self.runner.volumes_of(workload) {
                self.runner.switch_write_cache(&part)?;
                self.runner.volumes[index].prepare(&part, reads_back, progress)?;
            }
            let BlockRunner { named_file_guard, written_bytes, .. } = &mut *self.runner;
            let prepare = |calls| named_file_guard.prepare(calls, &mut written_bytes.0, progress);
            self.named_files
                .push(workload.access.file_calls.as_ref().map(prepare).transpose()?.map(Arc::new));
        }
        Ok(())
    }

    fn cut_short(&mut self) {
        self.pool.abort();
    }

    fn is_cut_short(&self) -> bool {
        self.pool.is_cut_short()
    }

    /// Ends the threads, checks what they wrote, and adds their counters to the meter's.
    fn finish(
        mut self: Box<Self>,
        mut host: HostCounters,
        progress: OnProgress,
    ) -> (Trial, Option<Failure>) {
        self.events.clear();
        self.runner.buffers = self.pool.join();
        let failure = self.pool.take_failure();
        let results: Vec<_> = self.pool.results.drain(..).flatten().collect();
        self.save_positions(&results);
        self.runner.extent_seconds =
            results.iter().flat_map(|result| &result.extent_seconds).copied().collect();
        let failures = [failure, self.failure.take(), self.find_stale_data(&results)];
        let mut failure = Failure::earliest(failures.into_iter().flatten());
        let cut_short = failure.is_some() || results.iter().any(|result| result.cut_short);

        let mut threads = results.iter();
        for workload in &self.case.workloads {
            let own: Vec<_> = threads.by_ref().take(workload.threads as usize).collect();
            let mut counters = WorkloadCounters::sum(own.iter().map(|result| &result.counters));
            let tolerated = &workload.tolerated_errors;
            let is_spared = tolerated.spares_others && own.iter().all(|result| !result.cut_short);
            if workload.access.file_calls.is_some() {
                for stream in [&mut counters.read, &mut counters.write].into_iter().flatten() {
                    stream.bytes = 0;
                    stream.series.bytes.fill(0);
                }
            }
            let written_bytes = counters.write.as_ref().map(|written| written.bytes);
            let volumes = self.runner.volumes_of(workload);
            if !volumes.is_empty() {
                self.runner.written_bytes.0 += written_bytes.unwrap_or(0);
            }
            for (part, index) in volumes {
                let prepared = &mut self.runner.volumes[index];
                prepared.add_counters(&mut counters);
                if part.op == Op::Read
                    && let Some(drive) = &prepared.volume.drive
                {
                    let records = counters.read.as_ref().map_or(0, |read| read.ios);
                    failure = tape::explain(failure, drive, &prepared.volume.name, &part, records);
                }
                if (is_spared || (!cut_short && failure.is_none()))
                    && let Some(written_bytes) = written_bytes
                {
                    match prepared.read_back(self.spec.case, &part, written_bytes, progress) {
                        Ok(bytes) => {
                            counters.verified_bytes.iter_mut().for_each(|sum| *sum += bytes)
                        }
                        Err(fault) if tolerated.mismatches && fault.number() == libc::EILSEQ => {
                            counters.errors.get_or_insert_default().add_one(fault.number());
                        }
                        Err(fault) => {
                            counters.failure_number = Some(fault.number());
                            failure.get_or_insert(fault);
                        }
                    }
                }
            }
            host.workloads.push(counters);
        }
        self.count_distinct_bytes(&mut host.workloads);
        // A signal may also have ended the reading back.
        let is_unchecked = self.runner.plan.schedule.verify && signal::interrupted().is_some();
        let steady = self.detector.as_ref().map(|(detector, _)| detector.window());
        (Trial { steady, ..trial_of(host, cut_short || is_unchecked) }, failure)
    }
}

impl Load for BlockLoad<'_, '_> {
    fn arm(&mut self) -> Result<()> {
        let mut plans = self.runner.plan_threads(self.spec)?;
        let capacity = (MAX_EVENTS / plans.len().max(1)).max(64);
        // Only workloads of one thread have named files or a listener.
        for (plan, named_files) in plans.iter_mut().zip(&self.named_files) {
            plan.named_files.clone_from(named_files);
            if self.runner.listener.is_some() {
                let (sender, receiver) = sync_channel(capacity);
                plan.events = Some(sender);
                self.events.push(receiver);
            }
        }
        if let Some(scan) = self.runner.scan.clone()
            && let Some(&(_, index)) = self.runner.volumes_of(&self.case.workloads[0]).first()
        {
            let prepared = &mut self.runner.volumes[index];
            plans.truncate(1);
            if scan.stamps.is_some() {
                plans[0].files[0].checked = prepared.verified.for_case(self.spec.case);
            }
            let time = scan.time.or(self.spec.limit.time);
            plans[0].scan(ExtentScan { time, ..scan }, &prepared.volume);
        }
        self.initial_offsets = plans.iter().map(|plan| plan.offsets.clone()).collect();
        self.pool = WorkerPool::of_engines(plans, std::mem::take(&mut self.runner.buffers))?;
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        if !self.spec.is_warm_up(self.case) {
            let steady = self.case.run_control.steady;
            self.detector = steady.map(|rule| (SteadyStateDetector::new(rule), Instant::now()));
        }
        self.pool.start();
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let pool = &mut self.pool;
        let due = self
            .detector
            .as_ref()
            .map(|(detector, began)| detector.due().saturating_sub(began.elapsed()));
        let listens = self.runner.listener.as_ref().map(|_| LISTEN_EVERY);
        let is_done = pool.wait(due.into_iter().chain(listens).fold(at_most, Duration::min));
        if let Some((detector, began)) = &mut self.detector
            && !is_done
            && detector.poll(began.elapsed(), pool.control.totals())
        {
            pool.control.finish.store(true, Relaxed);
        }
        self.listen(is_done);
        is_done
    }

    fn settle(&mut self) {
        // After an error or a signal, ending promptly matters more than a complete bill.
        if self.is_cut_short() {
            return;
        }
        let mut results = self.pool.finished_results();
        let unflushed_workloads = self.case.workloads.iter().filter(|workload| {
            let own = results.by_ref().take(workload.threads as usize);
            own.filter(|result| result.unflushed).count() > 0 || workload.op == Op::Trim
        });
        let volumes = unflushed_workloads.flat_map(|workload| self.runner.volumes_of(workload));
        let volumes: BTreeSet<_> = volumes.map(|(_, index)| index).collect();
        drop(results);
        let written = volumes.iter().map(|&at| self.runner.volumes[at].write_back());
        let synced = self.named_files.iter().flatten().map(|files| files.sync());
        let tolerates = |workload: &Workload, failure: &Failure| {
            let tolerated = &workload.tolerated_errors;
            !tolerated.of_writes.is_empty()
                || (tolerated.ends_when_full && failure.is_lack_of_space())
        };
        let failure = written
            .chain(synced)
            .find_map(Result::err)
            .filter(|failure| !self.case.workloads.iter().any(|one| tolerates(one, failure)));
        self.failure = self.failure.take().or(failure);
    }

    fn bytes_so_far(&self) -> u64 {
        self.pool.control.totals().bytes
    }

    fn time(&mut self) -> LoadTime {
        let uses_library = self.case.workloads.iter().any(|one| one.engine == EngineKind::PosixAio);
        let library_threads = uses_library.then(|| EngineKind::PosixAio.word());
        LoadTime { library_threads, ..self.pool.time() }
    }
}
