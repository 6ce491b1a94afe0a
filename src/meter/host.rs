//! Describes the machine.

use std::path::Path;

use super::ticks;
use crate::plan::Bytes;
use crate::record::Host;
use crate::sys::{cpu, sysfs};

pub fn describe() -> Host {
    let names = rustix::system::uname();
    let cpuinfo = sysfs::text("/proc/cpuinfo").unwrap_or_default();
    let online = ticks::read(Path::new("/")).map_or_else(cpu::allowed_cpus, |ticks| ticks.online());
    Host {
        kernel: names.release().to_string_lossy().into_owned(),
        architecture: names.machine().to_string_lossy().into_owned(),
        cpu_model: sysfs::field(&cpuinfo, "model name").map(str::to_owned),
        cpus: online.len() as u32,
        memory_bytes: memory("MemTotal"),
        privileged: rustix::process::geteuid().is_root(),
    }
}

/// The least of what the machine has to spare and what our control groups allow.
pub fn available_memory() -> Bytes {
    let groups = sysfs::text("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| {
        let (hierarchy, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return Vec::new(),
        };
        let limit = |group: &Path| sysfs::number(format!("{hierarchy}{}/{file}", group.display()));
        Path::new(group).ancestors().filter_map(limit).collect()
    });
    Bytes(limits.chain(memory("MemAvailable")).min().unwrap_or(u64::MAX))
}

fn memory(key: &str) -> Option<u64> {
    let meminfo = sysfs::text("/proc/meminfo")?;
    sysfs::field(&meminfo, key)?.parse().ok().map(|Bytes(bytes)| bytes)
}
