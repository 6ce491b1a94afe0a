//! A cgroup that the user named: its processes, and its own count of CPU time.

use std::mem::{replace, take};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::failure::{Failure, Result};
use crate::meter::proc_stat::ns_of_ticks;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

/// A cgroup that is named as in `/proc/PID/cgroup` is looked for in these hierarchies. On v1,
/// systemd makes a service's group in its own alone, unless the service has CPU accounting.
const HIERARCHIES: [&str; 4] = ["", "cpuacct", "unified", "systemd"];
/// A service's group is removed and made anew when it restarts.
const RESTART_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Cgroup {
    folder: PathBuf,
    missing_since: Option<Instant>,
    /// The folder's inode and the group's count of CPU time, at the latest look that found them.
    latest: Option<(u64, CpuTime)>,
    /// The count at the latest `take_time`, or zero if the group has restarted since.
    counted_from: CpuTime,
    /// The time that the group used since then, before it restarted.
    before_restarts: CpuTime,
    iotoll_before_ns: u64,
}

impl Cgroup {
    pub fn find(mounts: &Path, path: &Path) -> Result<Self> {
        let within = |top: &str| mounts.join(top).join(path.strip_prefix("/").unwrap_or(path));
        let mut places = [path.to_owned()].into_iter().chain(HIERARCHIES.map(within));
        let folder =
            places.find(|place| place.join("cgroup.procs").is_file()).ok_or_else(|| {
                let cure =
                    "name its folder under /sys/fs/cgroup; /proc/PID/cgroup shows a program's";
                Failure::usage(format!("{} is no cgroup", path.display()), cure)
            })?;
        Ok(Self { folder, ..Self::default() })
    }

    pub fn pids(&self) -> Vec<u32> {
        listed_in(&self.folder)
    }

    pub fn is_gone(&self) -> bool {
        self.missing_since.is_some_and(|since| since.elapsed() > RESTART_TIME)
    }

    pub fn look(&mut self) {
        let since = self.missing_since.unwrap_or_else(Instant::now);
        self.missing_since = (!self.folder.exists()).then_some(since);
        let Some((inode, now)) = self.read_count() else { return };
        if let Some((earlier_inode, earlier)) = self.latest.replace((inode, now))
            && (inode != earlier_inode || now.total_ns() < earlier.total_ns())
        {
            let used = earlier.since(take(&mut self.counted_from));
            self.before_restarts = self.before_restarts.plus(used);
        }
    }

    /// Returns the time since the last call, less iotoll's if that runs inside. It misses no
    /// process however short, and is absent if the group keeps no count.
    pub fn take_time(&mut self) -> Option<CpuTime> {
        let ((_, now), iotoll_ns) = (self.latest?, cpu::this_process_ns());
        let used =
            now.since(replace(&mut self.counted_from, now)).plus(take(&mut self.before_restarts));
        let spent_ns = iotoll_ns - replace(&mut self.iotoll_before_ns, iotoll_ns);
        let user_ns = if self.pids().contains(&std::process::id()) { spent_ns } else { 0 };
        Some(used.since(CpuTime { user_ns, system_ns: 0 }))
    }

    fn read_count(&self) -> Option<(u64, CpuTime)> {
        let inode = self.folder.metadata().ok()?.ino();
        let stat =
            |file: &str, key| sysfs::keyed_number(&sysfs::text(self.folder.join(file))?, key);
        let (all_ns, system_ns) = match stat("cpu.stat", "usage_usec") {
            Some(usage_us) => (usage_us * 1000, stat("cpu.stat", "system_usec")? * 1000),
            None => (
                sysfs::number(self.folder.join("cpuacct.usage"))?,
                ns_of_ticks(stat("cpuacct.stat", "system")?),
            ),
        };
        let system_ns = system_ns.min(all_ns);
        Some((inode, CpuTime { user_ns: all_ns - system_ns, system_ns }))
    }
}

/// Returns the processes of a cgroup and of those below it.
fn listed_in(cgroup: &Path) -> Vec<u32> {
    let own = sysfs::text(cgroup.join("cgroup.procs")).unwrap_or_default();
    let below = sysfs::entries(cgroup).into_iter().filter(|entry| entry.is_dir());
    // The processes of another PID namespace are listed as 0.
    let pids = own.lines().filter_map(|pid| pid.parse().ok()).filter(|&pid| pid != 0);
    pids.chain(below.flat_map(|group| listed_in(&group))).collect()
}
