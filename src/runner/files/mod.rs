//! A phase of work on many small files, as a load for the meter.

mod contents;
mod names;
mod threads;
mod tree;
mod worker;

use std::time::Duration;

pub use contents::Contents;
use threads::Threads;
pub use tree::{DROP_CACHES, Tree};

use super::io_timeout::{self, PendingIo};
use super::{LoadFactory, TrialLoad, TrialSpec};
use crate::failure::{Failure, Result};
use crate::meter::{Load, LoadTime, OnProgress};
use crate::plan::{Bytes, FileWork, Phase, Plan};
use crate::record::{HostCounters, Trial};

/// Long enough for the kernel's workers to free the last inodes that were deleted.
const FREEING_TIME: Duration = Duration::from_millis(30);

pub struct FileRunner<'a> {
    plan: &'a Plan,
    /// One for each target.
    trees: &'a mut [Tree],
    written_bytes: u64,
}

struct FileLoad<'a> {
    work: &'a FileWork,
    tree: &'a mut Tree,
    verifies: bool,
    written_bytes: &'a mut u64,
    /// Once it is armed.
    threads: Option<Threads>,
}

impl<'a> FileRunner<'a> {
    pub fn new(plan: &'a Plan, trees: &'a mut [Tree]) -> Self {
        Self { plan, trees, written_bytes: 0 }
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
            threads: None,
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
        self.threads = Some(Threads::new(self.tree.job(self.work, self.verifies)?)?);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.threads.iter_mut().for_each(Threads::start);
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        self.threads.as_mut().is_none_or(|threads| threads.wait(at_most))
    }

    /// Even reading leaves times of access to be written.
    fn settle(&mut self) {
        let Some(threads) = self
            .threads
            .as_mut()
            .filter(|threads| !threads.is_cut_short() && !io_timeout::has_given_up())
        else {
            return;
        };
        let _pending = PendingIo::flush(&self.tree.scratch.path.to_string_lossy()).track();
        let mut outcome = self.tree.sync();
        if self.work.phase == Phase::Delete {
            // Asking for its free space makes XFS start on them.
            let _ = rustix::fs::fstatfs(self.tree.scratch.root());
            std::thread::sleep(FREEING_TIME);
            outcome = outcome.and_then(|()| self.tree.sync());
        }
        threads.failure = outcome.err();
    }

    fn bytes_so_far(&self) -> u64 {
        self.threads.as_ref().map_or(0, |threads| threads.totals().bytes)
    }

    fn time(&mut self) -> LoadTime {
        self.threads.as_ref().map(Threads::time).unwrap_or_default()
    }
}

impl TrialLoad for FileLoad<'_> {
    fn prepare(&mut self, tick: OnProgress) -> Result<()> {
        let (written_bytes, outcome) = self.tree.prepare(self.work, tick);
        *self.written_bytes += written_bytes;
        outcome
    }

    fn cut_short(&mut self) {
        self.threads.iter().for_each(Threads::stop);
    }

    fn is_cut_short(&self) -> bool {
        self.threads.as_ref().is_some_and(Threads::is_cut_short)
    }

    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let mut threads = self.threads.expect("the meter has armed it");
        let (totals, mut counters, cut_short) =
            (threads.totals(), threads.counters(), threads.is_cut_short());
        self.tree.note(self.work, !cut_short);
        match self.work.phase {
            Phase::Create => *self.written_bytes += totals.bytes,
            Phase::Read => counters.verified_bytes = self.verifies.then_some(totals.bytes),
            _ => {}
        }
        let trial = Trial {
            wall_seconds: counters.seconds,
            ios: totals.ios,
            bytes: totals.bytes,
            cut_short,
            hosts: vec![HostCounters { workloads: vec![counters], ..host }],
            ..Trial::default()
        };
        (trial, threads.failure.take())
    }
}
