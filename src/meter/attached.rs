//! A program that was running already: some processes with their descendants, or a cgroup. It is
//! only ever read about, in `/proc` and `/sys`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustix::time::{ClockId, clock_gettime};

use super::proc_stat::ns_of_ticks;
use super::process_tree::{self, Process, Usage, folder};
use crate::failure::{Failure, Result};
use crate::record::TaskIo;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

/// Where a cgroup is looked for that is named as in `/proc/PID/cgroup`.
const HIERARCHIES: [&str; 3] =
    ["/sys/fs/cgroup", "/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup/unified"];

#[derive(Default)]
pub struct Attached {
    cgroup: Option<PathBuf>,
    /// By process id. One that is orphaned stays.
    members: BTreeMap<u32, Process>,
    /// Since the machine started. A newcomer that is older brings time that is not the program's.
    looked_at_ns: u64,
    /// What the members had used when the count began, or when they joined.
    before: Usage,
    /// Of those that have ended since, and left their account to no member.
    departed: Usage,
    cgroup_before: Option<CpuTime>,
}

impl Attached {
    /// With the first one's name.
    pub fn to_processes(pids: &[u32]) -> Result<(Self, String)> {
        check_ids()?;
        let mut members = BTreeMap::new();
        for &pid in pids {
            let process = Process::read(pid).filter(|process| !process.stat.has_ended);
            members.insert(pid, process.ok_or_else(|| no_such_process(pid))?);
        }
        let name = members[&pids[0]].stat.name.clone();
        Ok((Self { members, ..Self::default() }, name))
    }

    pub fn to_cgroup(path: &Path) -> Result<Self> {
        check_ids()?;
        let within = |top: &str| Path::new(top).join(path.strip_prefix("/").unwrap_or(path));
        let mut places = [path.to_owned()].into_iter().chain(HIERARCHIES.map(within));
        let cgroup =
            places.find(|place| place.join("cgroup.procs").is_file()).ok_or_else(|| {
                let cure =
                    "name its folder under /sys/fs/cgroup; /proc/PID/cgroup shows a program's";
                Failure::usage(format!("{} is no cgroup", path.display()), cure)
            })?;
        Ok(Self { cgroup: Some(cgroup), ..Self::default() })
    }

    pub fn pids(&self) -> Vec<u32> {
        self.members.keys().copied().collect()
    }

    /// A cgroup may be empty for a while, as when its service restarts.
    pub fn has_ended(&self) -> bool {
        match &self.cgroup {
            Some(cgroup) => !cgroup.exists(),
            None => self.members.values().all(|member| member.stat.has_ended),
        }
    }

    /// Finds who has come and gone.
    pub fn look(&mut self) {
        let now = clock_gettime(ClockId::Boottime);
        let pids = match &self.cgroup {
            Some(cgroup) => listed_in(cgroup),
            None => process_tree::with_descendants(
                self.pids().into_iter().filter(|&pid| self.is_still(pid)),
            ),
        };
        let others = pids.into_iter().filter(|&pid| pid != std::process::id());
        let members: BTreeMap<_, _> =
            others.filter_map(|pid| Some((pid, Process::read(pid)?))).collect();
        let is_in = |all: &BTreeMap<u32, Process>, pid: &u32, process: &Process| {
            all.get(pid).is_some_and(|known| known.stat.start_ticks == process.stat.start_ticks)
        };
        let gone = self.members.iter().filter(|(pid, process)| !is_in(&members, pid, process));
        let gone: BTreeSet<_> = gone.map(|(pid, _)| *pid).collect();
        let lost = gone.iter().filter(|&&pid| !self.has_heir(pid, &gone));
        self.departed = lost.fold(self.departed, |sum, pid| sum.plus(self.members[pid].usage));
        for (pid, process) in &members {
            // One that was born as the last look went by may have been missed.
            let is_older =
                ns_of_ticks(process.stat.start_ticks) + 1_000_000_000 < self.looked_at_ns;
            if is_older && !is_in(&self.members, pid, process) {
                self.before = self.before.plus(process.usage);
            }
        }
        self.members = members;
        self.looked_at_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
    }

    /// False once its id has passed to another.
    fn is_still(&self, pid: u32) -> bool {
        Process::read(pid)
            .is_some_and(|now| now.stat.start_ticks == self.members[&pid].stat.start_ticks)
    }

    /// Whether the account of a process that is gone has passed up to a member that is still there.
    fn has_heir(&self, pid: u32, gone: &BTreeSet<u32>) -> bool {
        let waiting_parent = |pid: &u32| {
            let parent = self.members[pid].stat.parent;
            self.members.get(&parent).filter(|one| !one.stat.ignores_children).map(|_| parent)
        };
        std::iter::successors(Some(pid), waiting_parent)
            .take(gone.len() + 1)
            .any(|pid| !gone.contains(&pid))
    }

    pub fn start_count(&mut self) {
        self.look();
        (self.before, self.departed) = (self.of_members(), Usage::default());
        self.cgroup_before = self.of_cgroup();
    }

    /// The I/O is unknown if the kernel hides some member's.
    pub fn count(&mut self) -> (CpuTime, Option<TaskIo>) {
        self.look();
        let used = self.of_members().plus(self.departed).since(self.before);
        let exact = self.of_cgroup().zip(self.cgroup_before).map(|(now, before)| now.since(before));
        let shows_io = self.members.values().all(|member| member.shows_io || member.stat.has_ended);
        (exact.unwrap_or(used.time), shows_io.then_some(used.io))
    }

    fn of_members(&self) -> Usage {
        self.members.values().fold(Usage::default(), |sum, member| sum.plus(member.usage))
    }

    /// Its own count, which misses no process however short, less iotoll if that is inside.
    fn of_cgroup(&self) -> Option<CpuTime> {
        let cgroup = self.cgroup.as_ref()?;
        let stat = |file: &str, key: &str| {
            let text = sysfs::text(cgroup.join(file))?;
            text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u64>().ok())
        };
        let (all_ns, system_ns) = match stat("cpu.stat", "usage_usec") {
            Some(usage_us) => (usage_us * 1000, stat("cpu.stat", "system_usec")? * 1000),
            None => (
                sysfs::number(cgroup.join("cpuacct.usage"))?,
                ns_of_ticks(stat("cpuacct.stat", "system")?),
            ),
        };
        let is_inside = listed_in(cgroup).contains(&std::process::id());
        let all_ns = all_ns.saturating_sub(if is_inside { cpu::this_process_ns() } else { 0 });
        let system_ns = system_ns.min(all_ns);
        Some(CpuTime { user_ns: all_ns - system_ns, system_ns })
    }
}

/// The processes of a cgroup and of those below it.
fn listed_in(cgroup: &Path) -> Vec<u32> {
    let own = sysfs::text(cgroup.join("cgroup.procs")).unwrap_or_default();
    let below = sysfs::entries(cgroup).into_iter().filter(|entry| entry.is_dir());
    // Those of another PID namespace are listed as 0.
    let pids = own.lines().filter_map(|pid| pid.parse().ok()).filter(|&pid| pid != 0);
    pids.chain(below.flat_map(|group| listed_in(&group))).collect()
}

fn check_ids() -> Result<()> {
    if process_tree::has_own_ids() {
        return Ok(());
    }
    Err(Failure::usage("/proc does not show this PID namespace", "mount proc on /proc"))
}

fn no_such_process(pid: u32) -> Failure {
    let status = sysfs::text(folder(pid).join("status")).unwrap_or_default();
    match sysfs::field(&status, "Tgid").filter(|process| *process != pid.to_string()) {
        Some(process) => Failure::usage(
            format!("{pid} is a thread"),
            format!("name its process: --pid {process}"),
        ),
        None => Failure::usage(
            format!("no process {pid} is running, or it is hidden from you"),
            "`ps -e` lists those that you can watch",
        ),
    }
}
