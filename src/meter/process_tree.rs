//! What processes have used, and which others they have started.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::task_io;
use super::task_stat::Stat;
use crate::record::TaskIo;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

/// With that of the children that were waited for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub time: CpuTime,
    pub io: TaskIo,
}

#[derive(Clone)]
pub struct Process {
    pub stat: Stat,
    pub usage: Usage,
    /// Only root may read another user's.
    pub shows_io: bool,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        let user_ns = self.time.user_ns + other.time.user_ns;
        let time = CpuTime { user_ns, system_ns: self.time.system_ns + other.time.system_ns };
        Self { time, io: self.io.plus(other.io) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { time: self.time.since(earlier.time), io: self.io.since(earlier.io) }
    }
}

impl Process {
    pub fn read(pid: u32) -> Option<Self> {
        let (stat, own_ns) = Stat::read(&folder(pid)).zip(cpu::process_ns(pid))?;
        let system_ns = stat.time.system_ns.min(own_ns);
        let time = CpuTime {
            user_ns: own_ns - system_ns + stat.children.user_ns,
            system_ns: system_ns + stat.children.system_ns,
        };
        let io = task_io::read(&folder(pid));
        Some(Self {
            stat,
            usage: Usage { time, io: io.unwrap_or_default() },
            shows_io: io.is_some(),
        })
    }

    /// False once it is gone, or its id has passed to another process.
    pub fn is_still(&self, pid: u32) -> bool {
        Stat::read(&folder(pid)).is_some_and(|now| now.start_ticks == self.stat.start_ticks)
    }
}

pub fn folder(pid: u32) -> PathBuf {
    Path::new("/proc").join(pid.to_string())
}

/// False where `/proc` is of another PID namespace, whose ids would name other processes here.
pub fn has_own_ids() -> bool {
    std::fs::canonicalize("/proc/self").is_ok_and(|real| real == folder(std::process::id()))
}

/// Each once, and a parent before the children that were found through it.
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
