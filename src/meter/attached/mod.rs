//! A program that was running already: some processes with their descendants, or a cgroup. It is
//! only ever read about, in `/proc` and `/sys`.

mod cgroup;
mod reapers;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::mem::{replace, take};
use std::path::Path;
use std::time::Duration;

use cgroup::Cgroup;
use reapers::Reapers;
use rustix::time::{ClockId, clock_gettime};

use super::proc_stat::ns_of_ticks;
use super::processes::{self, Process, ProcessSet, Usage, folder};
use super::task_stat::Stat;
use super::{LoadTime, task_io};
use crate::failure::{Failure, Result};
use crate::sys::sysfs;

/// A process that was born this long before a look may still have been missed by it.
const LOOK_MARGIN_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Attached {
    cgroup: Option<Cgroup>,
    /// A member that is orphaned stays a member.
    members: ProcessSet,
    /// The time of the latest look, since the machine started.
    looked_at_ns: u64,
    /// What the members had used when the count began, or when they joined.
    before: Usage,
    /// The usage of exited processes that no member reaped.
    exited: Usage,
    /// The number of exited processes whose usage after their last reading is unknown.
    unaccounted_exits: u64,
    reapers: Reapers,
    /// The `io` files of the named processes. Only root may open that of a process that has ended.
    io_files: BTreeMap<u32, File>,
}

impl Attached {
    /// How often `look` is to be called.
    pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

    /// Also returns the name of the first process.
    pub fn to_processes(pids: &[u32]) -> Result<(Self, String)> {
        check_ids()?;
        let members = ProcessSet::read(pids.iter().copied());
        if let Some(&pid) =
            pids.iter().find(|pid| members.get(pid).is_none_or(|one| one.stat.has_ended))
        {
            return Err(no_such_process(pid));
        }
        let name = members[&pids[0]].stat.name.clone();
        let io_file = |&pid: &u32| Some((pid, File::open(folder(pid).join("io")).ok()?));
        let io_files = pids.iter().filter_map(io_file).collect();
        Ok((Self { members, io_files, ..Self::default() }, name))
    }

    pub fn to_cgroup(path: &Path) -> Result<Self> {
        check_ids()?;
        Ok(Self { cgroup: Some(Cgroup::find("/sys/fs/cgroup".as_ref(), path)?), ..Self::default() })
    }

    pub fn pids(&self) -> Vec<u32> {
        self.members.keys().copied().collect()
    }

    /// A cgroup may be empty or missing for a while, as when its service restarts.
    pub fn has_ended(&self) -> bool {
        match &self.cgroup {
            Some(cgroup) => cgroup.is_gone(),
            None => self.members.values().all(|member| member.stat.has_ended),
        }
    }

    pub fn includes_this_process(&self) -> bool {
        self.present_pids().contains(&std::process::id())
    }

    fn present_pids(&self) -> Vec<u32> {
        let Some(cgroup) = &self.cgroup else {
            let alive = self.members.iter().filter(|(pid, member)| member.exists(**pid));
            return processes::with_descendants(alive.map(|(pid, _)| *pid));
        };
        // A cgroup stops listing a process as it ends, before its parent has reaped it.
        let is_zombie = |pid: &u32| Stat::read(&folder(*pid)).is_some_and(|stat| stat.has_ended);
        cgroup.pids().into_iter().chain(self.pids().into_iter().filter(is_zombie)).collect()
    }

    /// A process that has ended hides its I/O from its own user, and so keeps its last reading.
    fn read_member(&self, pid: u32) -> Option<(u32, Process)> {
        let mut process = Process::read(pid)?;
        if process.stat.has_ended && process.io.is_none() {
            let last = self.io_files.get(&pid).and_then(|mut file| {
                file.rewind().ok()?;
                task_io::parse(&io::read_to_string(file).ok()?)
            });
            let known = self.members.get(&pid).map_or(Some(Default::default()), |known| known.io);
            process.io = known.map(|known| last.unwrap_or(known));
        }
        Some((pid, process))
    }

    /// Finds the processes that have come and gone.
    pub fn look(&mut self) {
        let now = clock_gettime(ClockId::Boottime);
        self.cgroup.iter_mut().for_each(Cgroup::look);
        let pids = self.present_pids().into_iter().filter(|&pid| pid != std::process::id());
        let members: ProcessSet = pids.filter_map(|pid| self.read_member(pid)).collect();
        self.count_exited(&self.members.without(&members));
        // An old process that joins brings usage that is not the program's.
        let mut joined = members.without(&self.members);
        joined.retain(|_, one| {
            ns_of_ticks(one.stat.start_ticks) + LOOK_MARGIN_NS < self.looked_at_ns
        });
        self.before = self.before.plus(joined.usage());
        (self.reapers, self.members) = (Reapers::of(&members), members);
        self.looked_at_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
    }

    /// Adds up the members that are gone, unless their usage has passed to another member.
    fn count_exited(&mut self, gone: &ProcessSet) {
        // For each reaper outside the program, the known usage of the members and wrappers it reaped.
        let mut known_by_reaper = BTreeMap::<u32, Usage>::new();
        for (&pid, member) in gone.iter() {
            let parent = gone.ancestor_outside(pid);
            let ancestors = gone.lineage(pid).skip(1).map(|(_, ancestor)| ancestor);
            let is_lost =
                ancestors.chain(self.members.get(&parent)).any(|one| one.stat.ignores_children);
            if !is_lost && self.members.contains_key(&parent) {
                continue;
            }
            self.exited = self.exited.plus(member.usage());
            match self.reapers.nearest_alive(parent).filter(|_| !is_lost) {
                // The member has only moved to another cgroup.
                _ if member.exists(pid) => {}
                Some((reaper, wrappers)) => {
                    let known = known_by_reaper.entry(reaper).or_insert(wrappers);
                    *known = known.plus(member.usage());
                }
                None => self.unaccounted_exits += 1,
            }
        }
        for (reaper, known) in known_by_reaper {
            match self.reapers.gain(reaper, known) {
                Some(gain) => self.exited = self.exited.plus(gain.since(known)),
                None => self.unaccounted_exits += 1,
            }
        }
    }

    /// Returns the usage since the last count. The I/O is unknown if the kernel hides some member's.
    pub fn count(&mut self) -> LoadTime {
        self.look();
        // A child that was reaped during the look may be missing from its parent's reading.
        self.look();
        let (now, exact) = (self.members.usage(), self.cgroup.as_mut().and_then(Cgroup::take_time));
        let used = now.plus(take(&mut self.exited)).since(replace(&mut self.before, now));
        let exits = Some(take(&mut self.unaccounted_exits)).filter(|exits| *exits > 0);
        let ns_for_each = if exact.is_some() { 0 } else { Self::BETWEEN_LOOKS.as_nanos() as u64 };
        LoadTime {
            own: exact.unwrap_or(used.time),
            io: self.members.values().all(|member| member.io.is_some()).then_some(used.io),
            unaccounted_ns: exits.map(|exits| exits * ns_for_each),
            ..LoadTime::default()
        }
    }
}

fn check_ids() -> Result<()> {
    if processes::has_own_ids() {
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
        let cgroup = Some(Cgroup::find(mounts.path(), name).unwrap());
        let mut service = Attached { cgroup, ..Attached::default() };
        service.count();
        set(130);
        service.look();
        fs::rename(&group, mounts.path().join("gone")).unwrap();
        service.look();
        assert!(!service.has_ended());
        set(500);
        assert_eq!(service.count().own.total_ns(), 530_000);
    }
}
