//! The scheduler's exact time for every process and kernel thread.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::task_stat::Stat;
use crate::record::{TaskTime, total};
use crate::sys::{cpu, sysfs};

#[derive(Clone)]
struct Task {
    /// With the process id, this identifies a task even when ids are reused.
    start_ticks: u64,
    name: Rc<str>,
    kernel: bool,
    parent: u32,
    cpu_ns: u64,
    /// Of the children that it has waited for.
    children_ns: u64,
}

#[derive(Clone, Default)]
pub struct Snapshot {
    alive: Rc<HashMap<u32, Task>>,
    /// Those that were followed and have gone since the snapshot before, as they were last seen.
    passers_by: Vec<(u32, Task)>,
}

/// By thread id: the kind of helper, and its time.
pub type RingThreads = HashMap<u32, (String, u64)>;

pub struct Reader {
    proc: PathBuf,
    own_pid: Option<u32>,
    /// Processes to leave out, by their ids in our own namespace.
    pub ignored: Vec<u32>,
    /// Whether the ids under `proc` are those of our own namespace, and so name CPU clocks.
    has_clocks: bool,
    latest: Snapshot,
    newest_pid: Option<u32>,
    /// The tasks that may well exit before the next snapshot, as they last were.
    followed: HashMap<u32, Task>,
    /// Those of them that have.
    departed: Vec<(u32, Task)>,
}

/// These bound the cost of one look, on a machine that forks without pause or has many CPUs.
const MAX_NEW_IDS: u32 = 1024;
const MAX_FOLLOWED: usize = 512;
const MAX_DEPARTED: usize = 1 << 16;
/// Of one name. It bounds the record on a server with a process for each client.
const MAX_PIDS: usize = 32;

impl Reader {
    pub fn new(proc: PathBuf) -> Self {
        let own_pid =
            fs::read_link(proc.join("self")).ok().and_then(|own| own.to_str()?.parse().ok());
        let has_clocks = own_pid == Some(std::process::id());
        Self {
            proc,
            own_pid,
            ignored: Vec::new(),
            has_clocks,
            latest: Snapshot::default(),
            newest_pid: None,
            followed: HashMap::new(),
            departed: Vec::new(),
        }
    }

    /// Every visible process but this one and `descendants`.
    pub fn read(&mut self, descendants: &[u32]) -> Snapshot {
        self.newest_pid = self.read_newest_pid();
        let own: HashSet<_> = descendants.iter().copied().chain(self.own_pid).collect();
        let others = ids_in(&self.proc).filter(|pid| !own.contains(pid));
        let alive: HashMap<_, _> = others.filter_map(|pid| Some((pid, self.task(pid)?))).collect();
        let gone = self.followed.drain().filter(|(pid, _)| !alive.contains_key(pid));
        let passers_by = self.departed.drain(..).chain(gone).collect();
        // No parent keeps the account of a kernel thread. Those that come and go are the youngest.
        let mut threads = Vec::from_iter(alive.iter().filter(|(_, task)| task.kernel));
        threads.sort_unstable_by_key(|(_, task)| Reverse(task.start_ticks));
        let youngest = threads.into_iter().take(MAX_FOLLOWED / 2);
        self.followed.extend(youngest.map(|(pid, task)| (*pid, task.clone())));
        self.latest = Snapshot { alive: Rc::new(alive), passers_by };
        self.latest.clone()
    }

    /// The processes other than the kernel's whose clocks can be read.
    pub fn programs(&mut self) -> Vec<u32> {
        let alive = self.read(&[]).alive;
        let programs = alive.iter().filter(|(_, task)| self.has_clocks && !task.kernel);
        programs.map(|(pid, _)| *pid).collect()
    }

    /// The clocks of the kernel's threads in the latest snapshot, by process id.
    pub fn kernel_clocks_ns(&self) -> HashMap<u32, u64> {
        let threads = self.latest.kernel_threads().filter(|_| self.has_clocks);
        threads.filter_map(|(pid, _)| Some((pid, cpu::process_ns(pid)?))).collect()
    }

    /// Looks at the tasks that may exit before the next snapshot, and so lose their name or their
    /// time. New programs are left out where they may be the load's own.
    pub fn follow(&mut self, follows_programs: bool) {
        for pid in Vec::from_iter(self.followed.keys().copied()) {
            match self.task(pid).filter(|now| now.start_ticks == self.followed[&pid].start_ticks) {
                Some(now) => _ = self.followed.insert(pid, now),
                None => self.departed.extend(self.followed.remove_entry(&pid)),
            }
        }
        self.departed.truncate(MAX_DEPARTED);
        let newest_pid = self.read_newest_pid();
        let Some((known, newest)) =
            std::mem::replace(&mut self.newest_pid, newest_pid).zip(newest_pid)
        else {
            return;
        };
        for pid in (known + 1).max(newest.saturating_sub(MAX_NEW_IDS))..=newest {
            if self.followed.len() < MAX_FOLLOWED
                && !self.latest.alive.contains_key(&pid)
                && let Some(task) = self.task(pid).filter(|task| follows_programs || task.kernel)
            {
                self.followed.insert(pid, task);
            }
        }
    }

    /// Without clocks, a thread's id would pass for a process's.
    fn read_newest_pid(&self) -> Option<u32> {
        let loadavg = self.has_clocks.then(|| sysfs::text(self.proc.join("loadavg")))??;
        loadavg.rsplit(' ').next()?.parse().ok()
    }

    fn task(&self, pid: u32) -> Option<Task> {
        if self.has_clocks && self.ignored.contains(&pid) {
            return None;
        }
        let folder = || self.proc.join(pid.to_string());
        let cpu_ns = if self.has_clocks { cpu::process_ns(pid)? } else { threads_ns(&folder()) };
        // A task that has not run has not changed, and most have not: that spares a file each.
        let known = self.followed.get(&pid).or(self.latest.alive.get(&pid));
        if let Some(known) = known.filter(|known| known.cpu_ns == cpu_ns) {
            return Some(known.clone());
        }
        let stat = Stat::read(&folder())?;
        Some(Task {
            start_ticks: stat.start_ticks,
            name: stat.name.into(),
            kernel: stat.is_kernel,
            parent: stat.parent,
            cpu_ns,
            children_ns: total([stat.children.user_ns, stat.children.system_ns]),
        })
    }

    /// io_uring's helpers, which are threads of this process named like `iou-wrk-1234`.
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

impl Task {
    fn entry(&self, pid: u32, earlier_ns: u64) -> Entry<'_> {
        let cpu_ns = self.cpu_ns.saturating_sub(earlier_ns);
        (&self.name, self.kernel, (!self.kernel).then_some(pid), cpu_ns)
    }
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
        self.alive.values().any(|task| task.kernel)
    }

    /// Their ids and names.
    pub fn kernel_threads(&self) -> impl Iterator<Item = (u32, &str)> {
        self.alive.iter().filter(|(_, task)| task.kernel).map(|(pid, task)| (*pid, &*task.name))
    }

    /// The time of each task. What exited unseen counts for the parent that waited for it.
    pub fn since(&self, before: &Self) -> Vec<TaskTime> {
        let same_in = |other: &Self, pid: &u32, task: &Task| {
            other.alive.get(pid).filter(|known| known.start_ticks == task.start_ticks).cloned()
        };
        let gone = before.alive.iter().filter(|(pid, task)| same_in(self, pid, task).is_none());
        let passers_by = self.passers_by.iter().map(|(pid, task)| (pid, task));
        let gone: HashMap<_, _> = gone.chain(passers_by).filter(|(_, task)| !task.kernel).collect();
        // A parent is credited with its child's whole life, of which only the unseen end is wanted.
        let mut seen_ns = HashMap::<u32, u64>::new();
        for task in gone.values() {
            let ancestors = successors(Some(task.parent), |pid| Some(gone.get(pid)?.parent));
            let survivor = ancestors.take(gone.len() + 1).last().unwrap_or_default();
            let sum = seen_ns.entry(survivor).or_default();
            *sum = total([*sum, task.cpu_ns, task.children_ns]);
        }
        let alive = self.alive.iter().map(|(pid, task)| {
            let (cpu_ns, children_ns) = same_in(before, pid, task)
                .map_or((0, 0), |known| (known.cpu_ns, known.children_ns));
            let known_ns = total([children_ns, seen_ns.get(pid).copied().unwrap_or(0)]);
            let (name, kernel, pid, own_ns) = task.entry(*pid, cpu_ns);
            (name, kernel, pid, total([own_ns, task.children_ns.saturating_sub(known_ns)]))
        });
        let passers_by = self.passers_by.iter().map(|(pid, task)| {
            task.entry(*pid, same_in(before, pid, task).map_or(0, |known| known.cpu_ns))
        });
        by_name(alive.chain(passers_by))
    }
}
