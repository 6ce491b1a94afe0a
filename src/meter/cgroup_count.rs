//! The CPU time of a cgroup that the user named.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::proc_stat::ns_of_ticks;
use crate::sys::cpu::{self, CpuTime};
use crate::sys::sysfs;

/// A cgroup's own count of CPU time, carried over each time that it starts again.
pub struct CgroupCount {
    inode: u64,
    first: CpuTime,
    latest: CpuTime,
    /// The time of the groups that had this name before.
    earlier: CpuTime,
    pub iotoll_before_ns: u64,
}

impl CgroupCount {
    pub fn read(cgroup: &Path) -> Option<Self> {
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

    pub fn update(&mut self, cgroup: &Path) {
        let Some(Self { inode, latest, .. }) = Self::read(cgroup) else { return };
        if inode != self.inode || latest.total_ns() < self.latest.total_ns() {
            (self.earlier, self.first) = (self.used(), CpuTime::default());
        }
        (self.inode, self.latest) = (inode, latest);
    }

    pub fn restarted(self) -> Self {
        let (earlier, iotoll_before_ns) = (CpuTime::default(), cpu::this_process_ns());
        Self { first: self.latest, earlier, iotoll_before_ns, ..self }
    }

    pub fn used(&self) -> CpuTime {
        let CpuTime { user_ns, system_ns } = self.latest.since(self.first);
        CpuTime {
            user_ns: self.earlier.user_ns + user_ns,
            system_ns: self.earlier.system_ns + system_ns,
        }
    }
}
