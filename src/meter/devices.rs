//! What each block device, tape drive and NFS mount has done.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs_core::process::{MountStat, MountStats};
use procfs_core::{DiskStat, FromRead};

use super::source::{Measured, Source, advance};
use crate::plan::Bytes;
use crate::record::{DeviceCounters, total};
use crate::sys::sysfs;
use crate::target::{multipath_head, nfs_aliases};

pub struct Devices {
    root: PathBuf,
    before: Snapshot,
    /// The block devices when the load's clock stopped.
    at_stop: BTreeMap<String, DiskStat>,
}

impl Devices {
    pub fn under(root: &Path) -> Self {
        Self { root: root.to_owned(), before: Snapshot::default(), at_stop: BTreeMap::new() }
    }
}

impl Source for Devices {
    fn start(&mut self) {
        self.before = read(&self.root);
    }

    fn resume(&mut self) {}

    fn stop(&mut self, _: Duration) {
        self.at_stop = block_devices(&self.root);
    }

    fn finish(&mut self, Measured { host, .. }: &mut Measured) {
        let after = read(&self.root);
        host.devices = since(&self.before, &after, &self.root);
        for device in &mut host.devices {
            let flushes = |all: &BTreeMap<_, DiskStat>| all.get(&device.name)?.flushes;
            let closing = flushes(&self.at_stop).zip(flushes(&after.block));
            let closing = closing.map(|(at_stop, at_end)| advance(at_stop, at_end));
            device.closing_flush_ios = closing.filter(|count| *count > 0);
        }
        self.before = after;
    }
}

/// The keys are names. Block devices are still in the kernel's own units, since that is how they wrap.
#[derive(Default)]
struct Snapshot {
    block: BTreeMap<String, DiskStat>,
    others: BTreeMap<String, DeviceCounters>,
}

fn block_devices(root: &Path) -> BTreeMap<String, DiskStat> {
    let table = sysfs::table(root.join("proc/diskstats"));
    let disks = table.lines().filter_map(|line| DiskStat::from_line(line).ok());
    disks.map(|disk| (disk.name.clone(), disk)).collect()
}

fn read(root: &Path) -> Snapshot {
    let text = |file: &str| sysfs::table(root.join(file));
    let mut nfs = nfs_mounts(&text("proc/self/mountstats"));
    if nfs.len() > 1 {
        let aliases = nfs_aliases(&text("proc/self/mountinfo"));
        nfs.retain(|(point, _)| !aliases.contains_key(point));
    }
    let others = tapes(root).chain(nfs.into_iter().map(|(_, mount)| mount));
    Snapshot {
        block: block_devices(root),
        others: others.map(|device| (device.name.clone(), device)).collect(),
    }
}

/// Returns the devices that did anything. One that appeared in between started from zero.
fn since(before: &Snapshot, after: &Snapshot, root: &Path) -> Vec<DeviceCounters> {
    let block = after.block.iter().map(|(name, now)| block_change(before.block.get(name), now));
    let others = after.others.iter().map(|(name, now)| other_change(before.others.get(name), now));
    let active = join_paths(block.collect(), root).into_iter().chain(others).filter(is_active);
    let classified = |device: DeviceCounters| match device.kind.as_str() {
        "" => DeviceCounters { kind: block_kind(root, &device.name).to_owned(), ..device },
        _ => device,
    };
    active.map(classified).collect()
}

/// A client that is its own NFS server moves bytes without requests.
fn is_active(device: &DeviceCounters) -> bool {
    device.ios() > 0 || device.bytes() > 0 || device.trim_ios > 0 || device.flush_ios > Some(0)
}

/// Leaves one device for each multipath NVMe namespace. Newer kernels count its I/O there and again
/// on its hidden paths; older ones only on the paths.
fn join_paths(devices: Vec<DeviceCounters>, root: &Path) -> Vec<DeviceCounters> {
    let (mut joined, mut paths_by_head) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for device in devices {
        match multipath_head(&device.name) {
            Some(head) => paths_by_head.entry(head).or_default().push(device),
            None => joined.push(device),
        }
    }
    let is_counted = |path: &DeviceCounters| {
        sysfs::number(root.join("sys/block").join(&path.name).join("queue/iostats")) != Some(0)
    };
    for head in joined.iter_mut().filter(|device| !is_active(device)) {
        if let Some(paths) = paths_by_head.get(&head.name)
            && paths.iter().all(is_counted)
        {
            *head = DeviceCounters { name: head.name.clone(), ..sum_of(paths) };
        }
    }
    joined
}

fn sum_of(paths: &[DeviceCounters]) -> DeviceCounters {
    let sum = |field: fn(&DeviceCounters) -> u64| total(paths.iter().map(field));
    let sum_ns = |field: fn(&DeviceCounters) -> Option<u64>| total(paths.iter().filter_map(field));
    // The times in which several paths were busy overlap by an unknown amount.
    let is_one_busy = paths.iter().filter(|path| is_active(path)).count() == 1;
    DeviceCounters {
        read_ios: sum(|path| path.read_ios),
        read_merges: sum(|path| path.read_merges),
        read_bytes: sum(|path| path.read_bytes),
        write_ios: sum(|path| path.write_ios),
        write_merges: sum(|path| path.write_merges),
        write_bytes: sum(|path| path.write_bytes),
        trim_ios: sum(|path| path.trim_ios),
        trim_bytes: sum(|path| path.trim_bytes),
        flush_ios: paths
            .iter()
            .map(|path| path.flush_ios)
            .reduce(|a, b| Some(a?.saturating_add(b?)))
            .flatten(),
        read_ns: Some(sum_ns(|path| path.read_ns)),
        write_ns: Some(sum_ns(|path| path.write_ns)),
        busy_ns: is_one_busy.then(|| sum_ns(|path| path.busy_ns)),
        queue_ns: Some(sum_ns(|path| path.queue_ns)),
        ..DeviceCounters::default()
    }
}

fn block_change(before: Option<&DiskStat>, after: &DiskStat) -> DeviceCounters {
    let moved = |field: fn(&DiskStat) -> u64| advance(before.map_or(0, field), field(after));
    let bytes = |sectors| moved(sectors).saturating_mul(Bytes::SECTOR.0);
    let ns = |milliseconds| Some(moved(milliseconds).saturating_mul(1_000_000));
    DeviceCounters {
        // This is how sysfs, and so a target's stack, spells the name.
        name: after.name.replace('/', "!"),
        kind: String::new(),
        read_ios: moved(|disk| disk.reads),
        read_merges: moved(|disk| disk.merged),
        read_bytes: bytes(|disk| disk.sectors_read),
        write_ios: moved(|disk| disk.writes),
        write_merges: moved(|disk| disk.writes_merged),
        write_bytes: bytes(|disk| disk.sectors_written),
        trim_ios: moved(|disk| disk.discards.unwrap_or(0)),
        trim_bytes: bytes(|disk| disk.sectors_discarded.unwrap_or(0)),
        flush_ios: after.flushes.map(|_| moved(|disk| disk.flushes.unwrap_or(0))),
        closing_flush_ios: None,
        read_ns: ns(|disk| disk.time_reading),
        write_ns: ns(|disk| disk.time_writing),
        busy_ns: ns(|disk| disk.time_in_progress),
        queue_ns: ns(|disk| disk.weighted_time_in_progress),
    }
}

fn other_change(before: Option<&DeviceCounters>, after: &DeviceCounters) -> DeviceCounters {
    let moved = |field: fn(&DeviceCounters) -> u64| advance(before.map_or(0, field), field(after));
    DeviceCounters {
        read_ios: moved(|device| device.read_ios),
        read_bytes: moved(|device| device.read_bytes),
        write_ios: moved(|device| device.write_ios),
        write_bytes: moved(|device| device.write_bytes),
        busy_ns: after.busy_ns.map(|_| moved(|device| device.busy_ns.unwrap_or(0))),
        ..after.clone()
    }
}

fn block_kind(root: &Path, name: &str) -> &'static str {
    let folder = root.join("sys/class/block").join(name);
    if folder.join("partition").exists() {
        return "partition";
    } else if !sysfs::entries(folder.join("slaves")).is_empty() {
        return "stacked";
    }
    if name.starts_with("loop") { "loop" } else { "disk" }
}

/// A drive has eight nodes that share one set of counters; `st0` stands for them all.
fn tapes(root: &Path) -> impl Iterator<Item = DeviceCounters> {
    sysfs::entries(root.join("sys/class/scsi_tape")).into_iter().filter_map(|node| {
        let name = sysfs::name(&node);
        name.strip_prefix("st")?.parse::<u32>().ok()?;
        let counter = |file: &str| sysfs::number(node.join("stats").join(file));
        Some(DeviceCounters {
            name,
            kind: "tape".to_owned(),
            read_ios: counter("read_cnt")?,
            read_bytes: counter("read_byte_cnt")?,
            write_ios: counter("write_cnt")?,
            write_bytes: counter("write_byte_cnt")?,
            busy_ns: counter("io_ns"),
            ..DeviceCounters::default()
        })
    })
}

/// Returns what went to and from the server, by mount point.
fn nfs_mounts(mountstats: &str) -> Vec<(PathBuf, DeviceCounters)> {
    let counters = |MountStat { mount_point, statistics, .. }| {
        let (point, nfs) = (sysfs::unescape(mount_point.to_str()?), statistics?);
        let calls = |name: &str| nfs.per_op_stats.get(name).map_or(0, |calls| calls.operations);
        let counters = DeviceCounters {
            name: point.display().to_string(),
            kind: "nfs".to_owned(),
            read_ios: total([calls("READ"), calls("READ_PLUS")]),
            read_bytes: nfs.bytes.server_read,
            write_ios: calls("WRITE"),
            write_bytes: nfs.bytes.server_write,
            ..DeviceCounters::default()
        };
        Some((point, counters))
    };
    MountStats::from_read(mountstats.as_bytes())
        .into_iter()
        .flatten()
        .filter_map(counters)
        .collect()
}
