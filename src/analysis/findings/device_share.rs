//! Estimates how much of a case's own data left the page cache. A device's counters cannot tell once another
//! program uses the device too.

use super::subject::Subject;
use crate::analysis::bill::cpu_of;
use crate::analysis::devices::{in_trials, share_reaching_devices};
use crate::analysis::statistics::{per, total};
use crate::plan::Mode;
use crate::record::{DeviceCounters, HostCounters, Layer, OwnTime, Target, TaskIo, Trial};

/// These filesystems charge all I/O to the task that asked for it.
const ACCOUNTING_FILESYSTEMS: [&str; 8] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat"];

/// Workers and devices are not read at one moment, so a busy neighbour's bytes never cancel exactly.
const OTHERS_MARGIN: f64 = 1.25;

pub fn buffered_loop(target: &Target) -> Option<&Layer> {
    let mut loops = target.stack.iter().filter(|layer| layer.kind == "loop");
    loops.find(|layer| layer.options.as_deref() == Some("buffered"))
}

/// Returns the largest share of the case's bytes that can have reached the lowest devices.
pub fn most_share(subject: &Subject) -> Option<f64> {
    let bounds = [process_share(subject), loop_workers_share(subject)];
    Some(bounds.into_iter().flatten().fold(subject.summary.device_share?, f64::min))
}

/// Whether the kernel's account of tasks shows that at least `share` of the bytes passed every cache.
pub fn is_known_to_reach(share: f64, subject: &Subject) -> bool {
    let has_own_cache = |layer: &Layer| {
        layer.filesystem().is_some_and(|name| name == "zfs" || name.starts_with("fuse"))
    };
    let is_direct = subject.workload(|workload| workload.mode != Mode::Direct).is_none()
        && !subject.case.targets().flat_map(|target| &target.stack).any(has_own_cache);
    if !is_direct && process_share(subject).is_none_or(|own| own < share) {
        return false;
    }
    let loops: Vec<_> = subject.case.targets().filter_map(buffered_loop).collect();
    // The same workers serve every loop device.
    let others = in_trials(&subject.trials)
        .filter(|device| device.kind == "loop" && loops.iter().all(|own| own.name != device.name));
    let others = TaskIo {
        read_bytes: total(others.clone().map(|device| device.read_bytes)),
        write_bytes: total(others.map(|device| device.write_bytes)),
        ..TaskIo::default()
    };
    let workers = loop_workers_share(subject).zip(share_of(others, subject));
    loops.is_empty() || workers.is_some_and(|(all, others)| all - OTHERS_MARGIN * others >= share)
}

/// Returns the share of the case's bytes that other programs would explain, if they used the lowest
/// devices during its trials as they did between them.
pub fn background_share(subject: &Subject) -> Option<f64> {
    let first = *subject.trials.first()?;
    let in_first = |devices: &[DeviceCounters]| {
        let workloads = first.workloads().cloned().collect();
        let host = HostCounters { devices: devices.to_vec(), workloads, ..HostCounters::default() };
        share_reaching_devices(subject.case, &[&Trial { hosts: vec![host], ..Trial::default() }])
    };
    let windows = subject.machine.background_io.iter();
    let shares = windows.filter_map(|window| {
        per(in_first(&window.devices).unwrap_or(0.0) * cpu_of(first).seconds, window.seconds)
    });
    let mut shares: Vec<_> = shares.collect();
    shares.sort_by(f64::total_cmp);
    // The lower median is taken because one window may hold the tail of our own I/O.
    shares.get(shares.len().checked_sub(1)? / 2).copied()
}

fn process_share(subject: &Subject) -> Option<f64> {
    let uses_module = subject.workload(|workload| workload.engine().uses_module());
    if uses_module.is_some() { None } else { accounted_share(subject, |own| own.io) }
}

/// Where all data passes through a buffered loop device, its workers fetch what the cache lacks.
fn loop_workers_share(subject: &Subject) -> Option<f64> {
    let is_behind_loop =
        |target: &Target| buffered_loop(target).is_some() && target.bottom().count() == 1;
    let applies = subject.case.targets().all(is_behind_loop);
    if applies { accounted_share(subject, |own| own.loop_workers_io) } else { None }
}

fn accounted_share(subject: &Subject, io: fn(&OwnTime) -> Option<TaskIo>) -> Option<f64> {
    if !subject.case.targets().all(accounts_io) {
        return None;
    }
    let each = subject.trials.iter().map(|trial| io(&cpu_of(trial).own));
    share_of(each.collect::<Option<Vec<_>>>()?.into_iter().reduce(TaskIo::plus)?, subject)
}

fn accounts_io(target: &Target) -> bool {
    let ends_in_devices = target.bottom().all(|layer| layer.filesystem().is_none());
    let accounts = |layer: &Layer| {
        let journals_data =
            layer.options.as_deref().is_some_and(|options| options.contains("data=journal"));
        let is_known = |name| name == "overlay" || ACCOUNTING_FILESYSTEMS.contains(&name);
        !journals_data && layer.filesystem().is_none_or(is_known)
    };
    ends_in_devices && target.tape.is_none() && target.stack.iter().all(accounts)
}

/// Only the directions that the case has are counted.
fn share_of(io: TaskIo, subject: &Subject) -> Option<f64> {
    let streams = &subject.summary.streams;
    let (mut counted_bytes, mut own_bytes) = (0.0, 0.0);
    for (own, bytes) in [(&streams.read, io.read_bytes), (&streams.write, io.write_bytes)] {
        if let Some(own) = own {
            counted_bytes += bytes as f64;
            own_bytes += own.bytes as f64;
        }
    }
    per(counted_bytes, own_bytes)
}
