//! A program that was running already: some processes with their descendants, or a cgroup. It is
//! only ever read about, in `/proc` and `/sys`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek};
use std::iter::successors;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::cgroup_count::CgroupCount;
use super::proc_stat::ns_of_ticks;
use super::process_tree::{self, Process, Usage, folder};
use super::reapers::Reapers;
use super::task_stat::Stat;
use super::{LoadTime, task_io};
use crate::failure::{Failure, Result};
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
    /// The usage of exited processes that no member reaped.
    departed: Usage,
    /// How many of those did something after their last reading that nothing accounts for.
    unaccounted_exits: u64,
    reapers: Reapers,
    /// The `io` files of the named processes. Only root may open that of a process that has ended.
    io_files: BTreeMap<u32, File>,
    cgroup_count: Option<CgroupCount>,
    cgroup_missing_since: Option<Instant>,
}

impl Attached {
    /// How often `look` is to be called.
    pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

    /// With the first one's name.
    pub fn to_processes(pids: &[u32]) -> Result<(Self, String)> {
        check_ids()?;
        let mut members = BTreeMap::new();
        for &pid in pids {
            let process = Process::read(pid).filter(|process| !process.stat.has_ended);
            members.insert(pid, process.ok_or_else(|| no_such_process(pid))?);
        }
        let name = members[&pids[0]].stat.name.clone();
        let io_file = |&pid: &u32| Some((pid, File::open(folder(pid).join("io")).ok()?));
        let io_files = pids.iter().filter_map(io_file).collect();
        Ok((Self { members, io_files, ..Self::default() }, name))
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

    /// Whether iotoll is one of its processes.
    pub fn includes_this_process(&self) -> bool {
        self.present_pids().contains(&std::process::id())
    }

    fn present_pids(&self) -> Vec<u32> {
        let still = self.members.iter().filter(|(pid, member)| member.is_still(**pid));
        match &self.cgroup {
            Some(cgroup) => listed_in(cgroup),
            None => process_tree::with_descendants(still.map(|(pid, _)| *pid)),
        }
    }

    /// A process that has ended hides its I/O from its own user, and so keeps its last reading.
    fn read_member(&self, pid: u32) -> Option<Process> {
        let mut process = Process::read(pid)?;
        if process.stat.has_ended && !process.shows_io {
            let last = self.io_files.get(&pid).and_then(|mut file| {
                file.rewind().ok()?;
                task_io::parse(&io::read_to_string(file).ok()?)
            });
            let known = self.members.get(&pid);
            process.usage.io = last.or(known.map(|known| known.usage.io)).unwrap_or_default();
            process.shows_io = known.is_none_or(|known| known.shows_io);
        }
        Some(process)
    }

    /// Finds who has come and gone.
    pub fn look(&mut self) {
        let now = clock_gettime(ClockId::Boottime);
        if let Some(cgroup) = &self.cgroup {
            let since = self.cgroup_missing_since.unwrap_or_else(Instant::now);
            self.cgroup_missing_since = (!cgroup.exists()).then_some(since);
            self.cgroup_count.iter_mut().for_each(|count| count.update(cgroup));
        }
        // A cgroup stops listing a process as it ends, before its parent has its account.
        let ending = self.members.keys().copied().filter(|&pid| {
            self.cgroup.is_some() && Stat::read(&folder(pid)).is_some_and(|stat| stat.has_ended)
        });
        let pids = self.present_pids().into_iter().chain(ending);
        let others = pids.filter(|&pid| pid != std::process::id());
        let members: BTreeMap<_, _> =
            others.filter_map(|pid| Some((pid, self.read_member(pid)?))).collect();
        let is_in = |all: &BTreeMap<u32, Process>, pid: &u32, process: &Process| {
            all.get(pid).is_some_and(|known| known.stat.start_ticks == process.stat.start_ticks)
        };
        let gone = self.members.iter().filter(|(pid, process)| !is_in(&members, pid, process));
        let gone = gone.map(|(pid, _)| *pid).collect();
        self.count_departed(&gone);
        for (pid, process) in &members {
            // One that was born as the last look went by may have been missed.
            let is_older =
                ns_of_ticks(process.stat.start_ticks) + 1_000_000_000 < self.looked_at_ns;
            if is_older && !is_in(&self.members, pid, process) {
                self.before = self.before.plus(process.usage);
            }
        }
        (self.reapers, self.members) = (Reapers::of(&members), members);
        self.looked_at_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
    }

    /// Adds up the processes that are gone, unless their accounts have passed to a member.
    fn count_departed(&mut self, gone: &BTreeSet<u32>) {
        // For each outsider that gained some: the usage of the members, and of wrappers above them.
        let mut by_reaper = BTreeMap::<u32, (Usage, Usage)>::new();
        for &pid in gone {
            let member = &self.members[&pid];
            let parents = successors(Some(member), |one| {
                self.members.get(&one.stat.parent).filter(|_| gone.contains(&one.stat.parent))
            });
            let line: Vec<_> = parents.take(gone.len()).collect();
            let parent = line[line.len() - 1].stat.parent;
            let mut above = line[1..].iter().copied().chain(self.members.get(&parent));
            let is_ignored = above.any(|one| one.stat.ignores_children);
            if !is_ignored && self.members.contains_key(&parent) {
                continue;
            }
            self.departed = self.departed.plus(member.usage);
            match self.reapers.survivor(parent).filter(|_| !is_ignored) {
                // It has only moved to another cgroup.
                _ if member.is_still(pid) => {}
                Some((reaper, wrappers)) => {
                    let (members, _) = by_reaper.get(&reaper).copied().unwrap_or_default();
                    by_reaper.insert(reaper, (members.plus(member.usage), wrappers));
                }
                None => self.unaccounted_exits += 1,
            }
        }
        for (reaper, (members, wrappers)) in by_reaper {
            let known = members.plus(wrappers);
            match self.reapers.gain(reaper, known) {
                Some(gain) => self.departed = self.departed.plus(gain.since(known)),
                None => self.unaccounted_exits += 1,
            }
        }
    }

    pub fn start_count(&mut self) {
        self.count();
    }

    /// The usage since the last count. The I/O is unknown if the kernel hides some member's.
    pub fn count(&mut self) -> LoadTime {
        self.look();
        // A child that was reaped during the look may be missing from its parent's reading.
        self.look();
        let (now, exact) = (self.of_members(), self.of_cgroup());
        let used = now.plus(take(&mut self.departed)).since(replace(&mut self.before, now));
        // A group that is missing may come back, and its count then goes on from this one.
        let fresh = self.cgroup.as_deref().and_then(CgroupCount::read);
        self.cgroup_count = fresh.or(self.cgroup_count.take().map(CgroupCount::restarted));
        let shows_io = self.members.values().all(|member| member.shows_io);
        let exits = Some(take(&mut self.unaccounted_exits)).filter(|exits| *exits > 0);
        let ns_for_each = if exact.is_some() { 0 } else { Self::BETWEEN_LOOKS.as_nanos() as u64 };
        LoadTime {
            own: exact.unwrap_or(used.time),
            io: shows_io.then_some(used.io),
            unaccounted_ns: exits.map(|exits| exits * ns_for_each),
            ..LoadTime::default()
        }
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
        assert_eq!(service.count().own.total_ns(), 530_000);
    }
}
