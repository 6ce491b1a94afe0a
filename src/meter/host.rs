//! Describes the machine.

use std::path::Path;

use super::{cgroup, proc_stat};
use crate::plan::Bytes;
use crate::record::{CgroupLimit, Host};
use crate::sys::{cpu, sysfs};

pub fn describe() -> Host {
    let names = rustix::system::uname();
    let cpuinfo = sysfs::text("/proc/cpuinfo").unwrap_or_default();
    let online =
        proc_stat::read(Path::new("/")).map_or_else(cpu::allowed_cpus, |ticks| ticks.online());
    Host {
        kernel: names.release().to_string_lossy().into_owned(),
        architecture: names.machine().to_string_lossy().into_owned(),
        cpu_model: sysfs::field(&cpuinfo, "model name").map(str::to_owned),
        cpus: online.len() as u32,
        memory_bytes: memory("MemTotal"),
        privileged: rustix::process::geteuid().is_root(),
        clocks_count_steal: sysfs::text(format!(
            "/boot/config-{}",
            names.release().to_string_lossy()
        ))
        .is_some_and(|config| config.contains("# CONFIG_PARAVIRT_TIME_ACCOUNTING is not set")),
        allowed_cpus: Some(cpu::allowed_cpus())
            .filter(|allowed| (1..online.len()).contains(&allowed.len())),
        limits: cgroup::limits(Path::new("/"), online.len()),
    }
}

/// The least of what the machine has to spare and what our control groups leave, with the limit
/// that sets it if one does.
pub fn available_memory() -> (Bytes, Option<CgroupLimit>) {
    let spare = (Bytes(memory("MemAvailable").unwrap_or(u64::MAX)), None);
    let limits = cgroup::memory_limits(Path::new("/")).into_iter();
    let left = limits.map(|(limit, left)| (left, Some(limit)));
    left.fold(spare, |least, next| if next.0 < least.0 { next } else { least })
}

/// Whether the kernel gives transparent huge pages to a program that asks.
pub fn has_huge_pages() -> bool {
    let setting = sysfs::text("/sys/kernel/mm/transparent_hugepage/enabled");
    setting.is_some_and(|choices| !choices.contains("[never]"))
}

fn memory(key: &str) -> Option<u64> {
    let meminfo = sysfs::text("/proc/meminfo")?;
    sysfs::field(&meminfo, key)?.parse().ok().map(|Bytes(bytes)| bytes)
}
