//! A phase of work on many small files, as a load for the meter.

mod contents;
mod names;
mod tree;
mod worker;

use std::time::Duration;

pub use contents::Contents;
pub use tree::{DROP_CACHES, Tree};

use super::block::{WorkerPool, trial_of};
use super::io_timeout::PendingIo;
use super::{LoadFactory, TrialLoad, TrialSpec};
use crate::failure::{Failure, Result};
use crate::meter::{Load, LoadTime, OnProgress};
use crate::plan::{Bytes, FileWork, Phase, Plan};
use crate::record::{HostCounters, Trial, WorkloadCounters};

/// The kernel's workers take this long to free the last inodes that were deleted.
const FREEING_TIME: Duration = Duration::from_millis(30);

pub struct FileRunner<'a> {
    plan: &'a Plan,
    trees: &'a mut [Tree],
    written_bytes: u64,
    /// Each case has checked this much in its trials so far.
    verified_bytes: Vec<u64>,
}

struct FileLoad<'a> {
    work: &'a FileWork,
    tree: &'a mut Tree,
    verifies: bool,
    written_bytes: &'a mut u64,
    verified_bytes: &'a mut u64,
    pool: WorkerPool,
    flush_failure: Option<Failure>,
}

impl<'a> FileRunner<'a> {
    pub fn new(plan: &'a Plan, trees: &'a mut [Tree]) -> Self {
        Self { plan, trees, written_bytes: 0, verified_bytes: vec![0; plan.cases.len()] }
    }
}

impl LoadFactory for FileRunner<'_> {
    fn load(&mut self, spec: TrialSpec) -> Box<dyn TrialLoad + '_> {
        let work = self.plan.cases[spec.case].file_work.as_ref().expect("every case is a phase");
        let (tree, verifies) = (&mut self.trees[work.target], self.plan.schedule.verify);
        Box::new(FileLoad {
            work,
            tree,
            verifies,
            written_bytes: &mut self.written_bytes,
            verified_bytes: &mut self.verified_bytes[spec.case],
            pool: WorkerPool::default(),
            flush_failure: None,
        })
    }

    /// The plan has shared out all of `--max-write`.
    fn may_repeat(&self, _: usize) -> bool {
        self.plan.schedule.max_write.is_none()
    }

    fn written_bytes(&self) -> Bytes {
        Bytes(self.written_bytes)
    }
}

impl Load for FileLoad<'_> {
    fn arm(&mut self) -> Result<()> {
        self.pool = worker::spawn(self.tree.plan(self.work, self.verifies)?)?;
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.pool.start();
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        self.pool.wait(at_most)
    }

    /// Even reading leaves times of access to be written.
    fn settle(&mut self) {
        if self.pool.is_cut_short() {
            return;
        }
        let _pending = PendingIo::flush(&self.tree.scratch.path.to_string_lossy()).track();
        let mut outcome = self.tree.sync();
        if self.work.phase == Phase::Delete {
            // Asking XFS for its free space makes it start to free the inodes.
            let _ = rustix::fs::fstatfs(self.tree.scratch.root());
            std::thread::sleep(FREEING_TIME);
            outcome = outcome.and_then(|()| self.tree.sync());
        }
        self.flush_failure = outcome.err();
    }

    fn bytes_so_far(&self) -> u64 {
        self.pool.control.totals().bytes
    }

    fn time(&mut self) -> LoadTime {
        self.pool.time()
    }
}

impl TrialLoad for FileLoad<'_> {
    fn prepare(&mut self, tick: OnProgress) -> Result<()> {
        let (written_bytes, outcome) = self.tree.prepare(self.work, tick);
        *self.written_bytes += written_bytes;
        outcome
    }

    fn cut_short(&mut self) {
        self.pool.abort();
    }

    fn is_cut_short(&self) -> bool {
        self.pool.is_cut_short()
    }

    fn finish(mut self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let mut counters = WorkloadCounters::sum(&self.pool.counters_so_far());
        let bytes = counters.transfers().map(|stream| stream.bytes).sum();
        let cut_short = self.pool.is_cut_short();
        self.tree.note(self.work, !cut_short);
        match self.work.phase {
            Phase::Create => *self.written_bytes += bytes,
            Phase::Read if self.verifies => {
                *self.verified_bytes += bytes;
                counters.verified_bytes = Some(bytes);
                counters.case_verified_bytes = Some(*self.verified_bytes);
            }
            _ => {}
        }
        let trial = trial_of(HostCounters { workloads: vec![counters], ..host }, cut_short);
        (trial, self.pool.take_failure().or(self.flush_failure))
    }
}
