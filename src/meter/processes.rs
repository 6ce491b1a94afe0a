//! Sets of processes as they were last read: the machine's tasks, a command's descendants, or the
//! members of an attached program.

use std::collections::{BTreeMap, HashSet};
use std::iter::successors;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::task_io;
use super::task_stat::Stat;
use crate::record::TaskIo;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

#[derive(Clone)]
pub struct Process {
    pub stat: Rc<Stat>,
    /// The exact time of its own threads.
    pub cpu_ns: u64,
    /// This is absent if it was not read. Only root may read another user's.
    pub io: Option<TaskIo>,
}

/// What a process has used, together with the children that it has reaped.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub time: CpuTime,
    pub io: TaskIo,
}

/// The keys are process ids.
#[derive(Clone, Default)]
pub struct ProcessSet(BTreeMap<u32, Process>);

impl Process {
    pub fn read(pid: u32) -> Option<Self> {
        let (stat, cpu_ns) = Stat::read(&folder(pid)).zip(cpu::process_ns(pid))?;
        Some(Self { stat: stat.into(), cpu_ns, io: task_io::read(&folder(pid)) })
    }

    pub fn usage(&self) -> Usage {
        let system_ns = self.stat.time.system_ns.min(self.cpu_ns);
        let own = CpuTime { user_ns: self.cpu_ns - system_ns, system_ns };
        Usage { time: own.plus(self.stat.children), io: self.io.unwrap_or_default() }
    }

    /// Returns false once the process is gone, or its id has passed to another.
    pub fn exists(&self, pid: u32) -> bool {
        Stat::read(&folder(pid)).is_some_and(|now| now.start_ticks == self.stat.start_ticks)
    }
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        Self { time: self.time.plus(other.time), io: self.io.plus(other.io) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { time: self.time.since(earlier.time), io: self.io.since(earlier.io) }
    }
}

impl ProcessSet {
    pub fn read(pids: impl IntoIterator<Item = u32>) -> Self {
        pids.into_iter().filter_map(|pid| Some((pid, Process::read(pid)?))).collect()
    }

    pub fn usage(&self) -> Usage {
        self.values().map(Process::usage).fold(Usage::default(), Usage::plus)
    }

    /// Returns this set's reading of `process`. Ids are reused, so the start time must match too.
    pub fn find(&self, pid: u32, process: &Process) -> Option<&Process> {
        self.get(&pid).filter(|known| known.stat.start_ticks == process.stat.start_ticks)
    }

    pub fn without(&self, other: &Self) -> Self {
        let missing = self.iter().filter(|(pid, process)| other.find(**pid, process).is_none());
        missing.map(|(pid, process)| (*pid, process.clone())).collect()
    }

    /// Returns the process and then its ancestors, for as long as they are in this set.
    pub fn lineage(&self, pid: u32) -> impl Iterator<Item = (u32, &Process)> {
        let entry = |pid| Some((pid, self.get(&pid)?));
        // Reused ids can make a cycle.
        successors(entry(pid), move |(_, child)| entry(child.stat.parent)).take(self.len())
    }

    /// Returns the nearest ancestor outside this set. If the set has exited, that one reaped it.
    pub fn ancestor_outside(&self, pid: u32) -> u32 {
        self.lineage(pid).last().map_or(pid, |(_, eldest)| eldest.stat.parent)
    }
}

impl FromIterator<(u32, Process)> for ProcessSet {
    fn from_iter<I: IntoIterator<Item = (u32, Process)>>(processes: I) -> Self {
        Self(processes.into_iter().collect())
    }
}

impl Deref for ProcessSet {
    type Target = BTreeMap<u32, Process>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for ProcessSet {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

pub fn folder(pid: u32) -> PathBuf {
    Path::new("/proc").join(pid.to_string())
}

/// Returns false where `/proc` is of another PID namespace, whose ids name other processes here.
pub fn has_own_ids() -> bool {
    std::fs::canonicalize("/proc/self").is_ok_and(|real| real == folder(std::process::id()))
}

/// Lists each process once, and a parent before the children that were found through it.
pub fn with_descendants(roots: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut seen = HashSet::new();
    let (mut pids, mut next) =
        (Vec::from_iter(roots.into_iter().filter(|&pid| seen.insert(pid))), 0);
    while let Some(&pid) = pids.get(next) {
        pids.extend(children_of(pid).into_iter().filter(|&child| seen.insert(child)));
        next += 1;
    }
    pids
}

pub fn children_of(pid: u32) -> Vec<u32> {
    let threads = sysfs::entries(folder(pid).join("task"));
    let lists: Vec<_> =
        threads.iter().filter_map(|thread| sysfs::text(thread.join("children"))).collect();
    lists.iter().flat_map(|list| list.split(' ')).filter_map(|pid| pid.parse().ok()).collect()
}
