//! What each block device, tape drive and NFS mount has done.

use std::collections::BTreeMap;
use std::path::Path;

use procfs_core::DiskStat;

use super::advance;
use crate::plan::Bytes;
use crate::record::DeviceCounters;
use crate::sys::sysfs;

/// By name. Block devices are still in the kernel's own units, since that is how they wrap.
pub struct Snapshot {
    block: BTreeMap<String, DiskStat>,
    others: BTreeMap<String, DeviceCounters>,
}

pub fn read(root: &Path) -> Snapshot {
    let text = |file: &str| sysfs::table(root.join(file));
    let disks = text("proc/diskstats");
    let disks = disks.lines().filter_map(|line| DiskStat::from_line(line).ok());
    let others = tapes(root).chain(nfs_mounts(&text("proc/self/mountstats")));
    Snapshot {
        block: disks.map(|disk| (disk.name.clone(), disk)).collect(),
        others: others.map(|device| (device.name.clone(), device)).collect(),
    }
}

/// The devices that did anything. One that appeared in between started from zero.
pub fn since(before: &Snapshot, after: &Snapshot, root: &Path) -> Vec<DeviceCounters> {
    let block = after.block.iter().map(|(name, now)| block_change(before.block.get(name), now));
    let others = after.others.iter().map(|(name, now)| other_change(before.others.get(name), now));
    let active = block.chain(others).filter(|device| device.ios() > 0 || device.trim_ios > 0);
    let classified = |device: DeviceCounters| match device.kind.as_str() {
        "" => DeviceCounters { kind: block_kind(root, &device.name).to_owned(), ..device },
        _ => device,
    };
    active.map(classified).collect()
}

fn block_change(before: Option<&DiskStat>, after: &DiskStat) -> DeviceCounters {
    let moved = |field: fn(&DiskStat) -> u64| advance(before.map_or(0, field), field(after));
    let bytes = |sectors| moved(sectors).saturating_mul(Bytes::SECTOR.0);
    let ns = |milliseconds| Some(moved(milliseconds).saturating_mul(1_000_000));
    DeviceCounters {
        name: after.name.clone(),
        kind: String::new(),
        read_ios: moved(|disk| disk.reads),
        read_merges: moved(|disk| disk.merged),
        read_bytes: bytes(|disk| disk.sectors_read),
        write_ios: moved(|disk| disk.writes),
        write_merges: moved(|disk| disk.writes_merged),
        write_bytes: bytes(|disk| disk.sectors_written),
        trim_ios: moved(|disk| disk.discards.unwrap_or(0)),
        trim_bytes: bytes(|disk| disk.sectors_discarded.unwrap_or(0)),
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
    let folder = root.join("sys/class/block").join(name.replace('/', "!"));
    match () {
        () if folder.join("partition").exists() => "partition",
        () if !sysfs::entries(folder.join("slaves")).is_empty() => "stacked",
        () if name.starts_with("loop") => "loop",
        () => "disk",
    }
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

/// What went to and from the server. An export mounted twice has one set of counters, kept once.
fn nfs_mounts(mountstats: &str) -> Vec<DeviceCounters> {
    let mut exports = BTreeMap::new();
    for section in format!("\n{mountstats}").split("\ndevice ") {
        let words: Vec<_> = section.lines().next().unwrap_or_default().split(' ').collect();
        let [export, "mounted", "on", point, "with", "fstype", "nfs" | "nfs4", ..] = words[..]
        else {
            continue;
        };
        let number = |key: &str, column: usize| {
            let line = section.lines().find_map(|line| line.trim_start().strip_prefix(key));
            line.and_then(|line| line.split_whitespace().nth(column)?.parse().ok()).unwrap_or(0)
        };
        exports.entry(export.to_owned()).or_insert_with(|| DeviceCounters {
            name: sysfs::unescape(point).display().to_string(),
            kind: "nfs".to_owned(),
            read_ios: number("READ:", 0),
            read_bytes: number("bytes:", 4),
            write_ios: number("WRITE:", 0),
            write_bytes: number("bytes:", 5),
            ..DeviceCounters::default()
        });
    }
    exports.into_values().collect()
}
