//! The processes that iotoll has started, with all that they started in turn.

use std::time::{Duration, Instant};

use perf_event::events::Software;
use perf_event::{Builder, Counter};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid,
};

use super::processes::{self, ProcessSet, Usage, folder};
use super::task_stat::Stat;
use super::{LoadTime, task_io};
use crate::sys::cpu;

/// How long processes get to end by themselves, and then to die.
const GRACE: Duration = Duration::from_millis(700);
/// A smaller gap between the task clock and the exact account is only their disagreement.
const SHORTEST_CHILD_NS: u64 = 2_000_000;

pub struct Descendants {
    /// The children that iotoll began with. A shell that executes it passes on its background jobs.
    inherited: Vec<u32>,
    /// Children that outlived their run or their setup, and now count as other programs.
    disowned: Vec<u32>,
    /// Every child inherits this counter, and adds its own count to it when it ends.
    task_clock: Option<Counter>,
    /// Whether a descendant was seen to ignore SIGCHLD, which loses the usage of its children.
    loses_children: bool,
    /// Whether such a process was seen to have a child.
    has_seen_lost_child: bool,
    /// The usage of all descendants, and the task clock, when the count began.
    before: (Usage, u64),
    /// The CPU time that was left out of the count since then.
    untimed_ns: u64,
}

impl Descendants {
    /// From now on, an orphan passes to this process rather than to init.
    pub fn adopt() -> Self {
        let _ = set_child_subreaper(Some(getpid()));
        let task_clock =
            Builder::new(Software::TASK_CLOCK).inherit(true).enable_on_exec(true).build();
        Self {
            inherited: own_children(),
            disowned: Vec::new(),
            task_clock: task_clock.ok(),
            loses_children: false,
            has_seen_lost_child: false,
            before: Default::default(),
            untimed_ns: 0,
        }
    }

    pub fn children(&self) -> Vec<u32> {
        let is_ours = |pid: &u32| !self.inherited.contains(pid) && !self.disowned.contains(pid);
        own_children().into_iter().filter(is_ours).collect()
    }

    /// Parents come before their children.
    pub fn pids(&self) -> Vec<u32> {
        processes::with_descendants(self.children())
    }

    /// Waits for the orphans that have ended, as init would. `command` is left to its owner.
    pub fn reap(&self, command: Option<u32>) {
        self.children()
            .into_iter()
            .filter(|&pid| Some(pid) != command)
            .for_each(|pid| _ = reap(pid));
    }

    /// Call this only between counts, as the time of what it reaps would pass for the command's.
    pub fn reap_disowned(&mut self) {
        self.disowned.retain(|&pid| !reap(pid));
    }

    pub fn disown(&mut self) {
        self.disowned.extend(self.children());
        self.reap_disowned();
    }

    /// Asks all descendants to end, and kills those that do not.
    pub fn end(&mut self) {
        self.signal(Signal::TERM);
        let asked = Instant::now();
        while !self.children().is_empty() && asked.elapsed() < 2 * GRACE {
            if asked.elapsed() >= GRACE {
                self.signal(Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(5));
            self.reap(None);
        }
    }

    pub fn end_disowned_too(&mut self) {
        self.disowned.clear();
        self.end();
    }

    fn signal(&self, signal: Signal) {
        let pids = self.pids().into_iter().filter_map(|pid| Pid::from_raw(pid as i32));
        pids.for_each(|pid| _ = kill_process(pid, signal));
    }

    pub fn note_lost_children(&mut self, pids: &[u32]) {
        let ignores =
            |&&pid: &&u32| Stat::read(&folder(pid)).is_some_and(|stat| stat.ignores_children);
        for &parent in pids.iter().filter(ignores) {
            self.loses_children = true;
            self.has_seen_lost_child |= !processes::children_of(parent).is_empty();
        }
    }

    pub fn start_count(&mut self) {
        (self.loses_children, self.has_seen_lost_child) = (false, false);
        (self.before, self.untimed_ns) = (self.usage(), 0);
    }

    /// Leaves out of the count what has been used since `usage` returned `earlier`.
    pub fn leave_out_since(&mut self, earlier: (Usage, u64)) {
        let (now, task_clock_ns) = self.usage();
        let used = now.since(earlier.0);
        self.untimed_ns += used.time.total_ns();
        self.before = (self.before.0.plus(used), self.before.1 + task_clock_ns - earlier.1);
    }

    /// The task clock also counts steal, so it is believed only where the exact account has holes.
    pub fn count(&mut self) -> LoadTime {
        let (now, task_clock_ns) = self.usage();
        let Usage { mut time, io } = now.since(self.before.0);
        let mut unaccounted_ns = None;
        if self.loses_children && self.task_clock.is_some() && self.disowned.is_empty() {
            let lost_ns =
                (task_clock_ns.saturating_sub(self.before.1)).saturating_sub(time.total_ns());
            time.user_ns += lost_ns;
            unaccounted_ns =
                (self.has_seen_lost_child || lost_ns >= SHORTEST_CHILD_NS).then_some(0);
        } else if self.loses_children {
            unaccounted_ns = Some(u64::MAX).filter(|_| self.has_seen_lost_child);
        }
        let untimed_ns = self.untimed_ns;
        LoadTime { own: time, io: Some(io), unaccounted_ns, untimed_ns, ..LoadTime::default() }
    }

    /// Returns what all descendants have used, and the task clock.
    pub fn usage(&mut self) -> (Usage, u64) {
        let io = task_io::of_reaped("/proc/self".as_ref()).unwrap_or_default();
        let reaped = Usage { time: cpu::reaped_children_time(), io };
        let usage = reaped.plus(ProcessSet::read(self.pids()).usage());
        (usage, self.task_clock.as_mut().and_then(|clock| clock.read().ok()).unwrap_or(0))
    }
}

/// Returns whether the child is gone.
fn reap(pid: u32) -> bool {
    Pid::from_raw(pid as i32)
        .is_none_or(|pid| !matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)))
}

fn own_children() -> Vec<u32> {
    if processes::has_own_ids() { processes::children_of(std::process::id()) } else { Vec::new() }
}
