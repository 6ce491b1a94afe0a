//! The scheduler's exact time for every process and kernel thread.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::processes::{Process, ProcessSet};
use super::task_stat::Stat;
use crate::record::{TaskTime, total};
use crate::sys::{cpu, sysfs};

/// These limits bound the cost of one look, on a machine that forks without pause or has many CPUs.
const MAX_NEW_IDS: u32 = 1024;
const MAX_FOLLOWED: usize = 512;
const MAX_EXITED_PROGRAMS: usize = 1 << 16;
/// A kernel worker exits only after five idle minutes, so such scans lose none of its time.
const BETWEEN_SCANS: Duration = Duration::from_secs(60);
/// This limit for each name bounds the record on a server with a process for each client.
const MAX_PIDS: usize = 32;

#[derive(Clone, Default)]
pub struct Snapshot {
    alive: Rc<ProcessSet>,
    /// The last readings of the tasks that were seen to exit since the snapshot before.
    exited: Vec<(u32, Process)>,
}

/// Maps each thread id to the kind of io_uring helper and its time.
pub type RingThreads = HashMap<u32, (String, u64)>;

pub struct Reader {
    proc: PathBuf,
    own_pid: Option<u32>,
    /// The processes to leave out, by their ids in our own namespace.
    pub ignored: Vec<u32>,
    /// Whether the ids under `proc` are those of our own namespace, and so name CPU clocks.
    has_clocks: bool,
    latest: Rc<ProcessSet>,
    newest_pid: Option<u32>,
    /// The latest readings of tasks that would lose their name or their time by exiting: new
    /// programs, and all kernel threads, as no parent gains the time of those.
    tracked: ProcessSet,
    /// The youngest of `tracked`, which are read at every look. The rest are read at each scan.
    followed: Vec<u32>,
    scanned: Instant,
    exited: Vec<(u32, Process)>,
}

impl Reader {
    pub fn new(proc: PathBuf) -> Self {
        let own_pid =
            fs::read_link(proc.join("self")).ok().and_then(|own| own.to_str()?.parse().ok());
        Self {
            proc,
            own_pid,
            ignored: Vec::new(),
            has_clocks: own_pid == Some(std::process::id()),
            latest: Rc::default(),
            newest_pid: None,
            tracked: ProcessSet::default(),
            followed: Vec::new(),
            scanned: Instant::now(),
            exited: Vec::new(),
        }
    }

    /// Reads every visible process but this one and `counted_apart`.
    pub fn read(&mut self, counted_apart: &[u32]) -> Snapshot {
        (self.newest_pid, self.scanned) = (self.read_newest_pid(), Instant::now());
        let own: HashSet<_> = counted_apart.iter().copied().chain(self.own_pid).collect();
        let others = ids_in(&self.proc).filter(|pid| !own.contains(pid));
        let alive: ProcessSet = others.filter_map(|pid| Some((pid, self.task(pid)?))).collect();
        self.exited.extend(take(&mut *self.tracked.without(&alive)));
        let threads = alive.iter().filter(|(_, task)| task.stat.is_kernel);
        self.tracked = threads.map(|(pid, task)| (*pid, task.clone())).collect();
        let by_age = self.tracked.iter().sorted_by_key(|(_, task)| Reverse(task.stat.start_ticks));
        self.followed = by_age.take(MAX_FOLLOWED / 2).map(|(pid, _)| *pid).collect();
        self.latest = Rc::new(alive);
        Snapshot { alive: Rc::clone(&self.latest), exited: take(&mut self.exited) }
    }

    /// Returns the processes other than the kernel's whose clocks can be read.
    pub fn programs(&mut self) -> Vec<u32> {
        let alive = self.read(&[]).alive;
        let programs = alive.iter().filter(|(_, task)| self.has_clocks && !task.stat.is_kernel);
        programs.map(|(pid, _)| *pid).collect()
    }

    /// Reads the clocks of the latest snapshot's kernel threads, by process id.
    pub fn kernel_clocks_ns(&self) -> HashMap<u32, u64> {
        let threads = self.latest.iter().filter(|(_, task)| self.has_clocks && task.stat.is_kernel);
        threads.filter_map(|(&pid, _)| Some((pid, cpu::process_ns(pid)?))).collect()
    }

    /// Looks at the tasks that may exit before the next snapshot. New programs are left out where
    /// they may be the load's own.
    pub fn follow(&mut self, follows_programs: bool, now: Instant) {
        self.followed =
            take(&mut self.followed).into_iter().filter(|&pid| self.update(pid)).collect();
        let newest_pid = self.read_newest_pid();
        if let Some((known, newest)) = replace(&mut self.newest_pid, newest_pid).zip(newest_pid) {
            for pid in (known + 1).max(newest.saturating_sub(MAX_NEW_IDS))..=newest {
                if self.followed.len() < MAX_FOLLOWED && self.track(pid, follows_programs) {
                    self.followed.push(pid);
                }
            }
        }
        if now >= self.scanned + BETWEEN_SCANS {
            self.scanned = now;
            Vec::from_iter(self.tracked.keys().copied())
                .into_iter()
                .for_each(|pid| _ = self.update(pid));
            ids_in(&self.proc).for_each(|pid| _ = self.track(pid, false));
        }
    }

    /// Begins to track a task if it is new, and returns whether it did.
    fn track(&mut self, pid: u32, even_a_program: bool) -> bool {
        if self.latest.contains_key(&pid) || self.tracked.contains_key(&pid) {
            return false;
        }
        let task = self.task(pid).filter(|task| even_a_program || task.stat.is_kernel);
        task.map(|task| self.tracked.insert(pid, task)).is_some()
    }

    /// Reads a tracked task again, and returns whether it is still alive.
    fn update(&mut self, pid: u32) -> bool {
        let now = self.task(pid).filter(|now| self.tracked.find(pid, now).is_some());
        if let Some(now) = now {
            self.tracked.insert(pid, now);
            return true;
        }
        let has_room = self.exited.len() < MAX_EXITED_PROGRAMS;
        let last = self.tracked.remove_entry(&pid);
        self.exited.extend(last.filter(|(_, task)| has_room || task.stat.is_kernel));
        false
    }

    /// Without clocks, a thread's id would pass for a process's.
    fn read_newest_pid(&self) -> Option<u32> {
        let loadavg = self.has_clocks.then(|| sysfs::text(self.proc.join("loadavg")))??;
        loadavg.rsplit(' ').next()?.parse().ok()
    }

    fn task(&self, pid: u32) -> Option<Process> {
        if self.has_clocks && self.ignored.contains(&pid) {
            return None;
        }
        let folder = || self.proc.join(pid.to_string());
        let cpu_ns = if self.has_clocks { cpu::process_ns(pid)? } else { threads_ns(&folder()) };
        // A task that has not run has not changed, and most have not: that spares a file each.
        let known = self.tracked.get(&pid).or(self.latest.get(&pid));
        if let Some(known) = known.filter(|known| known.cpu_ns == cpu_ns) {
            return Some(known.clone());
        }
        Some(Process { stat: Stat::read(&folder())?.into(), cpu_ns, io: None })
    }

    /// Reads io_uring's helpers, which are threads of this process named like `iou-wrk-1234`.
    pub fn ring_threads(&self) -> RingThreads {
        let threads = self.proc.join("self/task");
        let helper = |id: u32| {
            let folder = threads.join(id.to_string());
            let name = sysfs::text(folder.join("comm")).filter(|name| name.starts_with("iou-"))?;
            let cpu_ns = if self.has_clocks { cpu::thread_ns(id) } else { thread_ns(&folder) };
            Some((id, (name.rsplit_once('-')?.0.to_owned(), cpu_ns?)))
        };
        ids_in(&threads).filter_map(helper).collect()
    }
}

fn ids_in(folder: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn thread_ns(folder: &Path) -> Option<u64> {
    sysfs::text(folder.join("schedstat"))?.split(' ').next()?.parse().ok()
}

fn threads_ns(process: &Path) -> u64 {
    total(sysfs::entries(process.join("task")).iter().filter_map(|thread| thread_ns(thread)))
}

pub fn ring_since(before: &RingThreads, after: &RingThreads) -> Vec<TaskTime> {
    by_name(after.iter().map(|(id, (name, cpu_ns))| {
        let earlier_ns = before.get(id).map_or(0, |(_, cpu_ns)| *cpu_ns);
        (name.as_str(), false, None, cpu_ns.saturating_sub(earlier_ns))
    }))
}

/// A name, whether it is the kernel's, a program's process id, and the time.
type Entry<'a> = (&'a str, bool, Option<u32>, u64);

fn entry(pid: u32, task: &Process, cpu_ns: u64) -> Entry<'_> {
    (&task.stat.name, task.stat.is_kernel, (!task.stat.is_kernel).then_some(pid), cpu_ns)
}

fn by_name<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Vec<TaskTime> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (name, kernel, pid, cpu_ns) in entries.filter(|(.., cpu_ns)| *cpu_ns > 0) {
        groups.entry((name, kernel)).or_default().push((cpu_ns, pid));
    }
    let time = |((name, kernel), mut tasks): ((&str, _), Vec<(u64, Option<u32>)>)| {
        tasks.sort_unstable();
        let busiest = tasks.iter().rev().take(MAX_PIDS);
        TaskTime {
            name: name.to_owned(),
            kernel,
            cpu_ns: total(tasks.iter().map(|(cpu_ns, _)| *cpu_ns)),
            ns_by_pid: busiest.filter_map(|&(cpu_ns, pid)| Some((pid?, cpu_ns))).collect(),
        }
    };
    groups.into_iter().map(time).collect()
}

impl Snapshot {
    /// Whatever hides other people's tasks also hides the kernel's.
    pub fn all_visible(&self) -> bool {
        self.kernel_threads().next().is_some()
    }

    /// Returns their ids and names.
    pub fn kernel_threads(&self) -> impl Iterator<Item = (u32, &str)> {
        let threads = self.alive.iter().filter(|(_, task)| task.stat.is_kernel);
        threads.map(|(pid, task)| (*pid, &*task.stat.name))
    }

    /// Returns the time of each task. What exited unseen counts for the parent that reaped it.
    pub fn since(&self, before: &Self) -> Vec<TaskTime> {
        let mut gone = before.alive.without(&self.alive);
        gone.extend(self.exited.iter().cloned());
        gone.retain(|_, task| !task.stat.is_kernel);
        // A parent gains its child's whole life, of which only the unseen end is wanted.
        let mut seen_ns = HashMap::<u32, u64>::new();
        for (&pid, task) in gone.iter() {
            let sum = seen_ns.entry(gone.ancestor_outside(pid)).or_default();
            *sum = total([*sum, task.cpu_ns, task.stat.children.total_ns()]);
        }
        let own_ns = |pid, task: &Process| {
            task.cpu_ns.saturating_sub(before.alive.find(pid, task).map_or(0, |then| then.cpu_ns))
        };
        let alive = self.alive.iter().map(|(&pid, task)| {
            let earlier_ns = before.alive.find(pid, task).map(|then| then.stat.children.total_ns());
            let known_ns = total(earlier_ns.into_iter().chain(seen_ns.get(&pid).copied()));
            let reaped_ns = task.stat.children.total_ns().saturating_sub(known_ns);
            entry(pid, task, total([own_ns(pid, task), reaped_ns]))
        });
        let exited = self.exited.iter().map(|(pid, task)| entry(*pid, task, own_ns(*pid, task)));
        by_name(alive.chain(exited))
    }
}
