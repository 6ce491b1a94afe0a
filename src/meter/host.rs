//! Describes the machine.

use std::path::Path;

use super::{cgroup, proc_stat};
use crate::plan::Bytes;
use crate::record::{CgroupLimit, Host};
use crate::sys::{cpu, sysfs};

pub fn describe() -> Host {
    let names = rustix::system::uname();
    let cpuinfo = sysfs::text("/proc/cpuinfo").unwrap_or_default();
    let online = proc_stat::online_cpus();
    Host {
        kernel: names.release().to_string_lossy().into_owned(),
        architecture: names.machine().to_string_lossy().into_owned(),
        cpu_model: sysfs::field(&cpuinfo, "model name").map(str::to_owned),
        cpus: online.len() as u32,
        memory_bytes: memory("MemTotal"),
        privileged: rustix::process::geteuid().is_root(),
        clocks_count_steal: clocks_count_steal(Path::new("/"), &names.release().to_string_lossy()),
        no_trace: None,
        allowed_cpus: Some(cpu::allowed_cpus())
            .filter(|allowed| (1..online.len()).contains(&allowed.len())),
        limits: cgroup::limits(Path::new("/"), online.len()),
    }
}

/// A container has no `/boot`, but it sees the kernel's types, where the option adds a field to each
/// run queue.
fn clocks_count_steal(root: &Path, release: &str) -> bool {
    if let Some(config) = sysfs::text(root.join(format!("boot/config-{release}"))) {
        return config.contains("# CONFIG_PARAVIRT_TIME_ACCOUNTING is not set");
    }
    let fields = ["prev_steal_time", "prev_steal_time_rq"];
    sysfs::btf_has_names(root.join("sys/kernel/btf/vmlinux"), fields) == Some([true, false])
}

/// Returns the least of what the machine has to spare and what our control groups leave, with the limit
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_config_the_kernels_types_say_whether_clocks_count_steal() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("sys/kernel/btf");
        std::fs::create_dir_all(&folder).unwrap();
        assert!(!clocks_count_steal(root.path(), "6.1"));
        for (strings, expected) in [
            ("\0rq\0prev_steal_time\0calc_load_update\0", true),
            ("\0rq\0prev_steal_time\0prev_steal_time_rq\0", false),
            ("\0rq\0calc_load_update\0", false),
        ] {
            let header = [0x1_eb9f, 24, 0, 8, 8, strings.len() as u32].map(u32::to_ne_bytes);
            let btf = [header.as_flattened(), &[1; 8], strings.as_bytes()].concat();
            std::fs::write(folder.join("vmlinux"), btf).unwrap();
            assert_eq!(clocks_count_steal(root.path(), "6.1"), expected, "{strings:?}");
        }
    }
}
