//! A program that was running already: some processes with their descendants, or a cgroup. It is
//! only ever read about, in `/proc` and `/sys`.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::proc_stat::ns_of_ticks;
use super::process_tree::{self, Process, Usage, folder};
use crate::failure::{Failure, Result};
use crate::record::TaskIo;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

/// Where a cgroup is looked for that is named as in `/proc/PID/cgroup`. On v1, systemd makes a
/// service's group in its own hierarchy alone, unless the service has CPU accounting.
const HIERARCHIES: [&str; 4] = ["", "cpuacct", "unified", "systemd"];
/// A service's group is removed and made anew when it restarts.
const RESTART_TIME: Duration = Duration::from_secs(1);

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
    cgroup_count: Option<CgroupCount>,
    cgroup_missing_since: Option<Instant>,
}

/// A cgroup's own count of CPU time, carried over each time that it starts again.
struct CgroupCount {
    inode: u64,
    first: CpuTime,
    latest: CpuTime,
    /// Of the groups that had this name before.
    earlier: CpuTime,
    iotoll_before_ns: u64,
}

impl CgroupCount {
    fn read(cgroup: &Path) -> Option<Self> {
        let inode = cgroup.metadata().ok()?.ino();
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
        let system_ns = system_ns.min(all_ns);
        let first = CpuTime { user_ns: all_ns - system_ns, system_ns };
        let (earlier, iotoll_before_ns) = (CpuTime::default(), cpu::this_process_ns());
        Some(Self { inode, first, latest: first, earlier, iotoll_before_ns })
    }

    fn update(&mut self, cgroup: &Path) {
        let Some(Self { inode, latest, .. }) = Self::read(cgroup) else { return };
        if inode != self.inode || latest.total_ns() < self.latest.total_ns() {
            (self.earlier, self.first) = (self.used(), CpuTime::default());
        }
        (self.inode, self.latest) = (inode, latest);
    }

    fn used(&self) -> CpuTime {
        let CpuTime { user_ns, system_ns } = self.latest.since(self.first);
        CpuTime {
            user_ns: self.earlier.user_ns + user_ns,
            system_ns: self.earlier.system_ns + system_ns,
        }
    }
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
        Self::to_cgroup_under(Path::new("/sys/fs/cgroup"), path)
    }

    fn to_cgroup_under(mounts: &Path, path: &Path) -> Result<Self> {
        check_ids()?;
        let within = |top: &str| mounts.join(top).join(path.strip_prefix("/").unwrap_or(path));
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

    /// A cgroup may be empty or missing for a while, as when its service restarts.
    pub fn has_ended(&self) -> bool {
        match &self.cgroup {
            Some(_) => {
                self.cgroup_missing_since.is_some_and(|since| since.elapsed() > RESTART_TIME)
            }
            None => self.members.values().all(|member| member.stat.has_ended),
        }
    }

    /// Finds who has come and gone.
    pub fn look(&mut self) {
        let now = clock_gettime(ClockId::Boottime);
        let pids = match &self.cgroup {
            Some(cgroup) => {
                let since = self.cgroup_missing_since.unwrap_or_else(Instant::now);
                self.cgroup_missing_since = (!cgroup.exists()).then_some(since);
                self.cgroup_count.iter_mut().for_each(|count| count.update(cgroup));
                listed_in(cgroup)
            }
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
        self.cgroup_count = self.cgroup.as_deref().and_then(CgroupCount::read);
    }

    /// The I/O is unknown if the kernel hides some member's.
    pub fn count(&mut self) -> (CpuTime, Option<TaskIo>) {
        self.look();
        let used = self.of_members().plus(self.departed).since(self.before);
        let shows_io = self.members.values().all(|member| member.shows_io || member.stat.has_ended);
        (self.of_cgroup().unwrap_or(used.time), shows_io.then_some(used.io))
    }

    fn of_members(&self) -> Usage {
        self.members.values().fold(Usage::default(), |sum, member| sum.plus(member.usage))
    }

    /// Its own count, which misses no process however short, less iotoll if that is inside.
    fn of_cgroup(&self) -> Option<CpuTime> {
        let (cgroup, count) = (self.cgroup.as_ref()?, self.cgroup_count.as_ref()?);
        let is_inside = listed_in(cgroup).contains(&std::process::id());
        let user_ns = if is_inside { cpu::this_process_ns() - count.iotoll_before_ns } else { 0 };
        Some(count.used().since(CpuTime { user_ns, system_ns: 0 }))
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_service_is_found_under_systemd_and_counted_across_a_restart() {
        let mounts = tempfile::tempdir().unwrap();
        let group = mounts.path().join("systemd/system.slice/db.service");
        let set = |usage_us: u64| {
            fs::create_dir_all(&group).unwrap();
            fs::write(group.join("cgroup.procs"), "").unwrap();
            fs::write(group.join("cpu.stat"), format!("usage_usec {usage_us}\nsystem_usec 0"))
                .unwrap();
        };
        set(100);
        let name = Path::new("/system.slice/db.service");
        let mut service = Attached::to_cgroup_under(mounts.path(), name).unwrap();
        service.start_count();
        set(130);
        service.look();
        fs::rename(&group, mounts.path().join("gone")).unwrap();
        service.look();
        assert!(!service.has_ended());
        set(500);
        assert_eq!(service.count().0.total_ns(), 530_000);
    }
}
