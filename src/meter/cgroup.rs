//! The limits that our control groups set, and how much of them was used.

mod hierarchy;

use std::path::Path;
use std::time::Duration;

use hierarchy::{Group, groups};

use super::source::{Measured, Source};
use crate::plan::Bytes;
use crate::record::{CgroupLimit, DeviceCounters, LimitKind, LimitUse, total};
use crate::sys::sysfs;

/// Each kind of I/O limit, with its file on v1 and its key in v2's `io.max`.
const IO_LIMITS: [(LimitKind, &str, &str); 4] = [
    (LimitKind::ReadBytesPerSecond, "blkio.throttle.read_bps_device", "rbps"),
    (LimitKind::WriteBytesPerSecond, "blkio.throttle.write_bps_device", "wbps"),
    (LimitKind::ReadIops, "blkio.throttle.read_iops_device", "riops"),
    (LimitKind::WriteIops, "blkio.throttle.write_iops_device", "wiops"),
];
/// v1 shows no memory limit as the largest number that it can hold.
const NO_MEMORY_LIMIT: u64 = 1 << 62;
/// A group that moved this share of a disk's bytes made the disk's requests.
const SOLE_USER_SHARE: f64 = 0.98;

/// The limits are read once, and their counters at each reading.
pub struct Cgroups {
    cpu: Vec<Group>,
    quotas: Vec<(CgroupLimit, Group)>,
    io_limits: Vec<IoLimit>,
    /// The counters when the load started, and when its clock stopped.
    snapshots: [Snapshot; 2],
}

struct IoLimit {
    limit: CgroupLimit,
    group: Group,
    /// The disk's major and minor number, as in `8:0`.
    device_number: String,
}

/// The counters at one moment, in the order of the limits.
#[derive(Default)]
struct Snapshot {
    throttled_ns: Vec<u64>,
    /// How long any quota stopped our own group. Linux says so from 6.6.
    own_throttled_ns: Option<u64>,
    /// The bytes and the requests that count against each I/O limit.
    io: Vec<(u64, u64)>,
}

impl Source for Cgroups {
    fn start(&mut self) {
        self.snapshots[0] = self.read();
    }

    fn stop(&mut self, _: Duration) {
        self.snapshots[1] = self.read();
    }

    fn finish(&mut self, Measured { host, .. }: &mut Measured) {
        host.cpu.own.limits = self.used_limits(&host.devices);
    }
}

impl Cgroups {
    pub fn under(root: &Path) -> Self {
        let cpu = groups(root, "cpu");
        let quotas = cpu.iter().filter_map(|group| Some((cpu_quota(group)?, group.clone())));
        Self {
            quotas: quotas.collect(),
            io_limits: io_limits(root),
            cpu,
            snapshots: Default::default(),
        }
    }

    fn read(&self) -> Snapshot {
        let throttled_ns = |group: &Group, file| match group.is_v2 {
            true => group.stat(file, "throttled_usec").map(|us| us.saturating_mul(1000)),
            false => group.stat(file, "throttled_time"),
        };
        let of_quotas = self.quotas.iter().map(|(_, group)| throttled_ns(group, "cpu.stat"));
        Snapshot {
            throttled_ns: of_quotas.map(Option::unwrap_or_default).collect(),
            own_throttled_ns: self
                .cpu
                .iter()
                .find_map(|group| throttled_ns(group, "cpu.stat.local")),
            io: self.io_limits.iter().map(IoLimit::counted).collect(),
        }
    }

    /// Returns the limits whose counters moved. `devices` must cover the same time.
    fn used_limits(&self, devices: &[DeviceCounters]) -> Vec<LimitUse> {
        let [before, after] = &self.snapshots;
        let own_ns = after.own_throttled_ns.zip(before.own_throttled_ns);
        let own_ns = own_ns.map(|(after, before)| after.saturating_sub(before));
        let mut uses = Vec::new();
        for (index, (limit, _)) in self.quotas.iter().enumerate() {
            // An ancestor's count includes the time for which it stopped only other groups.
            let ns = after.throttled_ns[index].saturating_sub(before.throttled_ns[index]);
            uses.push(LimitUse { limit: limit.clone(), amount: ns.min(own_ns.unwrap_or(ns)) });
        }
        if let Some(amount) = own_ns.filter(|_| uses.iter().all(|visible| visible.amount == 0)) {
            let file = quota_file(&self.cpu[0]).to_owned();
            let limit = CgroupLimit { kind: LimitKind::CpuQuotaCores, file, ..Default::default() };
            uses.push(LimitUse { limit, amount });
        }
        for (index, io) in self.io_limits.iter().enumerate() {
            let bytes = after.io[index].0.saturating_sub(before.io[index].0);
            let requests = after.io[index].1.saturating_sub(before.io[index].1);
            uses.push(LimitUse {
                limit: io.limit.clone(),
                amount: io.used(bytes, requests, devices),
            });
        }
        uses.retain(|used| used.amount > 0);
        uses
    }
}

impl IoLimit {
    fn is_on_reads(&self) -> bool {
        matches!(self.limit.kind, LimitKind::ReadBytesPerSecond | LimitKind::ReadIops)
    }

    /// Returns the group's bytes and requests so far, on this disk and in this direction.
    fn counted(&self) -> (u64, u64) {
        let (group, number) = (&self.group, &self.device_number);
        if group.is_v2 {
            let stat = group.text("io.stat").unwrap_or_default();
            let line = stat.lines().find(|line| line.split(' ').next() == Some(number));
            let count = |key| line.and_then(|line| assigned_number(line, key)).unwrap_or(0);
            let [bytes, requests] =
                if self.is_on_reads() { ["rbytes", "rios"] } else { ["wbytes", "wios"] };
            (count(bytes), count(requests))
        } else {
            let key = format!("{number} {}", if self.is_on_reads() { "Read" } else { "Write" });
            let count = |file| group.stat(file, &key).unwrap_or(0);
            (count("blkio.throttle.io_service_bytes"), count("blkio.throttle.io_serviced"))
        }
    }

    /// A request that the disk needs split counts once in the group's statistics, but once for each
    /// piece against its limit. Only the disk's counters show the pieces.
    fn used(&self, bytes: u64, requests: u64, devices: &[DeviceCounters]) -> u64 {
        if !matches!(self.limit.kind, LimitKind::ReadIops | LimitKind::WriteIops) {
            return bytes;
        }
        let disk = devices.iter().find(|disk| Some(&disk.name) == self.limit.device.as_ref());
        let (disk_bytes, pieces) = match disk {
            Some(disk) if self.is_on_reads() => (disk.read_bytes, disk.read_ios),
            Some(disk) => (disk.write_bytes, disk.write_ios),
            None => return requests,
        };
        let is_sole_user = bytes > 0 && bytes as f64 >= SOLE_USER_SHARE * disk_bytes as f64;
        if is_sole_user { requests.max(pieces) } else { requests }
    }
}

/// Returns every limit that bears on this process, on a machine of so many CPUs.
pub fn limits(root: &Path, online_cpus: usize) -> Vec<CgroupLimit> {
    let Cgroups { quotas, io_limits, .. } = Cgroups::under(root);
    let mut limits: Vec<_> = quotas.into_iter().map(|(limit, _)| limit).collect();
    limits.extend(cpuset(root, online_cpus));
    limits.extend(memory_limits(root).into_iter().map(|(limit, _)| limit));
    limits.extend(io_limits.into_iter().map(|io| io.limit));
    limits
}

/// Returns each limit on memory, with what it still leaves.
pub fn memory_limits(root: &Path) -> Vec<(CgroupLimit, Bytes)> {
    let groups = groups(root, "memory");
    let mut limits = Vec::new();
    for group in &groups {
        // Beyond memory.high nothing is killed, but memory that cannot be freed all but stops us.
        let files = if group.is_v2 {
            &["memory.max", "memory.high"][..]
        } else {
            &["memory.limit_in_bytes"]
        };
        for file in files {
            if let Some(bytes) = group.number(file).filter(|bytes| *bytes < NO_MEMORY_LIMIT) {
                let left = Bytes(bytes.saturating_sub(memory_in_use(group)));
                limits.push((limit(LimitKind::MemoryBytes, bytes as f64, group, file), left));
            }
        }
    }
    // v1 also gives the lowest limit of all ancestors, those out of sight included.
    if let Some(top) = groups.last()
        && let Some(bytes) = top.stat("memory.stat", "hierarchical_memory_limit")
        && bytes < top.number("memory.limit_in_bytes").unwrap_or(0)
    {
        let hidden = limit(LimitKind::MemoryBytes, bytes as f64, top, "memory.limit_in_bytes");
        let left = Bytes(bytes.saturating_sub(memory_in_use(top)));
        limits.push((CgroupLimit { cgroup: None, ..hidden }, left));
    }
    limits
}

/// Leaves out the caches, which the kernel frees before it kills anything.
fn memory_in_use(group: &Group) -> u64 {
    let stat = |key| group.stat("memory.stat", key);
    let (charged, caches) = if group.is_v2 {
        let caches = [stat("active_file"), stat("inactive_file"), stat("slab_reclaimable")];
        (group.number("memory.current"), caches)
    } else {
        // v1 does not divide the kernel's memory, most of which caches names and inodes.
        let kernel = group.number("memory.kmem.usage_in_bytes");
        let caches = [stat("total_active_file"), stat("total_inactive_file"), kernel];
        (group.number("memory.usage_in_bytes"), caches)
    };
    charged.unwrap_or(0).saturating_sub(total(caches.into_iter().flatten()))
}

fn limit(kind: LimitKind, value: f64, group: &Group, file: &str) -> CgroupLimit {
    let cgroup = Some(group.name.clone());
    CgroupLimit { kind, value: Some(value), device: None, cgroup, file: file.to_owned() }
}

fn quota_file(group: &Group) -> &'static str {
    if group.is_v2 { "cpu.max" } else { "cpu.cfs_quota_us" }
}

/// A group without a quota shows `max` on v2 and `-1` on v1, and neither parses.
fn cpu_quota(group: &Group) -> Option<CgroupLimit> {
    let text = group.text(quota_file(group))?;
    let (quota_us, period_us): (u64, u64) = match text.split_once(' ') {
        Some((quota, period)) => (quota.parse().ok()?, period.parse().ok()?),
        None => (text.parse().ok()?, group.number("cpu.cfs_period_us")?),
    };
    let cores = quota_us as f64 / period_us.max(1) as f64;
    Some(limit(LimitKind::CpuQuotaCores, cores, group, quota_file(group)))
}

/// Groups inherit their CPUs, so the limit is that of the highest one with as few as ours.
fn cpuset(root: &Path, online_cpus: usize) -> Option<CgroupLimit> {
    let size_of = |group: Group| {
        let file = if group.is_v2 { "cpuset.cpus.effective" } else { "cpuset.effective_cpus" };
        let list = group.text(file)?;
        let ranges = list.split(',').map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?).map(|more| more + 1)
        });
        Some((ranges.sum::<Option<usize>>()?, group))
    };
    let sizes = groups(root, "cpuset").into_iter().rev().filter_map(size_of);
    let (cpus, group) = sizes.min_by_key(|(cpus, _)| *cpus)?;
    (cpus < online_cpus).then(|| limit(LimitKind::CpusetCpus, cpus as f64, &group, "cpuset.cpus"))
}

fn io_limits(root: &Path) -> Vec<IoLimit> {
    let mut groups = groups(root, "blkio");
    // On v1 the kernel applies a group's I/O limits to its own tasks alone.
    if groups.first().is_some_and(|own| !own.is_v2) {
        groups.truncate(1);
    }
    let mut limits = Vec::new();
    for group in groups {
        for (kind, v1_file, v2_key) in IO_LIMITS {
            let file = if group.is_v2 { "io.max" } else { v1_file };
            for line in group.text(file).unwrap_or_default().lines() {
                let Some((number, rest)) = line.split_once(' ') else { continue };
                let most =
                    if group.is_v2 { assigned_number(rest, v2_key) } else { rest.parse().ok() };
                let Some(most) = most else { continue };
                let disk = std::fs::read_link(root.join("sys/dev/block").join(number));
                let device = Some(disk.map_or(number.to_owned(), |disk| sysfs::name(&disk)));
                limits.push(IoLimit {
                    limit: CgroupLimit { device, ..limit(kind, most as f64, &group, file) },
                    group: group.clone(),
                    device_number: number.to_owned(),
                });
            }
        }
    }
    limits
}

/// Reads a word such as `rbps=1048576`.
fn assigned_number(line: &str, key: &str) -> Option<u64> {
    line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
}

#[cfg(test)]
mod tests;
