//! The processes that iotoll has started, with all that they started in turn.

use std::path::{Path, PathBuf};

use perf_event::events::Software;
use perf_event::{Builder, Counter};
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};

use super::task_io;
use super::task_stat::Stat;
use crate::record::TaskIo;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

pub struct Descendants {
    /// A shell that gives way to its last command leaves it the jobs in the background.
    inherited: Vec<u32>,
    /// Every child inherits it, and adds its own count to it when it ends.
    task_clock: Option<Counter>,
    /// Whether one was seen to ignore SIGCHLD, so that the kernel keeps no account of its children.
    loses_children: bool,
}

/// Of those that have ended and those that have not.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    time: CpuTime,
    io: TaskIo,
    task_clock_ns: u64,
}

impl Descendants {
    /// From now on, an orphan passes to this process rather than to init.
    pub fn adopt() -> Self {
        let _ = set_child_subreaper(Some(getpid()));
        let task_clock =
            Builder::new(Software::TASK_CLOCK).inherit(true).enable_on_exec(true).build();
        Self { inherited: own_children(), task_clock: task_clock.ok(), loses_children: false }
    }

    fn children(&self) -> Vec<u32> {
        own_children().into_iter().filter(|pid| !self.inherited.contains(pid)).collect()
    }

    /// Parents come before their children.
    pub fn pids(&self) -> Vec<u32> {
        let (mut pids, mut next) = (self.children(), 0);
        while let Some(&pid) = pids.get(next) {
            pids.extend(children_of(&folder(pid)));
            next += 1;
        }
        pids
    }

    /// Waits for the orphans that have ended, as init would. `command` is left to its owner.
    pub fn reap(&self, command: Option<u32>) {
        let orphans = self.children().into_iter().filter(|&pid| Some(pid) != command);
        for orphan in orphans.filter_map(|pid| Pid::from_raw(pid as i32)) {
            let _ = waitpid(Some(orphan), WaitOptions::NOHANG);
        }
    }

    pub fn note_lost_children(&mut self, pids: &[u32]) {
        let ignores =
            |&pid: &u32| Stat::read(&folder(pid)).is_some_and(|stat| stat.ignores_children);
        self.loses_children = self.loses_children || pids.iter().any(ignores);
    }

    pub fn usage(&mut self) -> Usage {
        let (mut time, (read_bytes, write_bytes)) =
            (cpu::reaped_children_time(), cpu::reaped_children_bytes());
        let mut io = TaskIo { read_bytes, write_bytes };
        for pid in self.pids() {
            let Some((stat, own_ns)) = Stat::read(&folder(pid)).zip(cpu::process_ns(pid)) else {
                continue;
            };
            let system_ns = stat.time.system_ns.min(own_ns);
            time.user_ns += own_ns - system_ns + stat.children.user_ns;
            time.system_ns += system_ns + stat.children.system_ns;
            io = io.plus(task_io::read(&folder(pid)).unwrap_or_default());
        }
        let task_clock_ns = self.task_clock.as_mut().and_then(|clock| clock.read().ok());
        Usage { time, io, task_clock_ns: task_clock_ns.unwrap_or(0) }
    }

    /// The task clock also counts steal, so it is believed only where the exact account has holes.
    pub fn since(&mut self, before: Usage) -> (CpuTime, TaskIo) {
        let now = self.usage();
        let mut time = now.time.since(before.time);
        if self.loses_children {
            let counted_ns = now.task_clock_ns.saturating_sub(before.task_clock_ns);
            time.user_ns += counted_ns.saturating_sub(time.total_ns());
        }
        (time, task_io::since(before.io, now.io))
    }
}

fn folder(pid: u32) -> PathBuf {
    Path::new("/proc").join(pid.to_string())
}

/// None where `/proc` is of another PID namespace, whose ids would name other processes here.
fn own_children() -> Vec<u32> {
    let own = folder(std::process::id());
    if std::fs::canonicalize("/proc/self").is_ok_and(|real| real == own) {
        children_of(&own)
    } else {
        Vec::new()
    }
}

fn children_of(process: &Path) -> Vec<u32> {
    let threads = sysfs::entries(process.join("task"));
    let lists: Vec<_> =
        threads.iter().filter_map(|thread| sysfs::text(thread.join("children"))).collect();
    lists.iter().flat_map(|list| list.split(' ')).filter_map(|pid| pid.parse().ok()).collect()
}
