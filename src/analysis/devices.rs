//! What the devices did during a case, and which of them lie under its targets.

use std::cmp::{Reverse, max_by_key};
use std::collections::{BTreeMap, BTreeSet};

use super::bill::{caused, cpu_of};
use super::statistics::{median, per, total};
use crate::record::{
    Case, DeviceCounters, DeviceSummary, Footprint, IdleDevices, Layer, Target, Trial, Workload,
};

/// The I/Os and bytes of a program whose targets are unknown. Stacked devices and partitions only
/// repeat what their disks did; so do loop devices, unless the page cache served them.
pub fn device_totals(devices: &[DeviceCounters]) -> (u64, u64) {
    let moved = |kinds: &[&str]| {
        let of_kind = || devices.iter().filter(|device| kinds.contains(&device.kind.as_str()));
        (total(of_kind().map(DeviceCounters::ios)), total(of_kind().map(DeviceCounters::bytes)))
    };
    let busier = |a, b| max_by_key(moved(a), moved(b), |(_, bytes)| *bytes);
    match busier(&["disk", "tape", "nfs"], &["loop"]) {
        // `--device` has left out the disks.
        (0, 0) => busier(&["partition"], &["stacked"]),
        totals => totals,
    }
}

/// The devices that a program was seen to write to, or all of them where that is not known.
pub fn written_devices(case: &Case, devices: &[DeviceCounters]) -> Vec<DeviceCounters> {
    let is_known = |footprint: &&Footprint| {
        !footprint.wrote_elsewhere && !footprint.written_devices.is_empty()
    };
    let footprint = case.footprint.as_ref().filter(is_known);
    let is_written = |device: &&DeviceCounters| {
        footprint.is_none_or(|known| known.written_devices.contains(&device.name))
    };
    devices.iter().filter(is_written).cloned().collect()
}

/// The flushes that a program's devices made before its clock stopped. It is `None` if none of them
/// was at work, as under NFS or FUSE, or if the kernel counts no flushes.
pub fn program_flushes(case: &Case, devices: &[DeviceCounters]) -> Option<u64> {
    // Only a whole disk counts flushes, and a loop device passes its own on to one.
    let is_whole = |device: &DeviceCounters| ["disk", "loop"].contains(&device.kind.as_str());
    let mut written = written_devices(case, devices);
    if !written.iter().all(is_whole) {
        let is_under =
            |device: &&DeviceCounters| case.layers().any(|layer| layer.name == device.name);
        written = devices.iter().filter(is_under).cloned().collect();
    }
    written.iter().find(|device| is_whole(device))?;
    let of_kind = |kind: &str| {
        let before_closing = |device: &DeviceCounters| {
            Some(device.flush_ios?.saturating_sub(device.closing_flush_ios.unwrap_or(0)))
        };
        let flushes = written.iter().filter(|device| device.kind == kind).map(before_closing);
        Some(total(flushes.collect::<Option<Vec<_>>>()?))
    };
    Some(of_kind("disk")?.max(of_kind("loop")?))
}

/// The devices under the case's targets, or all that worked if it has none; the busiest first.
pub fn summarise(case: &Case, trials: &[&Trial]) -> Vec<DeviceSummary> {
    let counted_seconds = |trial: &&Trial| {
        if case.load.is_live() { trial.wall_seconds } else { cpu_of(trial).seconds }
    };
    let seconds: f64 = trials.iter().map(counted_seconds).sum();
    let is_under = |name: &str| {
        case.targets().any(|target| target.stack.iter().any(|layer| layer.counter_name() == name))
    };
    let mut by_name = BTreeMap::<&str, Vec<&DeviceCounters>>::new();
    for device in in_trials(trials) {
        if !case.load.is_own() || is_under(&device.name) {
            by_name.entry(&device.name).or_default().push(device);
        }
    }
    let summary = |(name, counters): (&str, Vec<&DeviceCounters>)| {
        let sum =
            |count: fn(&DeviceCounters) -> u64| total(counters.iter().map(|device| count(device)));
        let sum_per = |count: fn(&DeviceCounters) -> Option<u64>, whole: f64| {
            let each = counters.iter().map(|device| Some(count(device)? as f64));
            per(each.sum::<Option<f64>>()?, whole)
        };
        let share = |ns| sum_per(ns, seconds * 1e9);
        DeviceSummary {
            name: name.to_owned(),
            kind: counters[0].kind.clone(),
            read_ios: sum(|device| device.read_ios),
            read_bytes: sum(|device| device.read_bytes),
            write_ios: sum(|device| device.write_ios),
            write_bytes: sum(|device| device.write_bytes),
            busy_share: share(|device| device.busy_ns).map(|share| share.min(1.0)),
            mean_queue: share(|device| device.queue_ns),
            read_wait_ns: sum_per(|device| device.read_ns, sum(|device| device.read_ios) as f64),
            write_wait_ns: sum_per(|device| device.write_ns, sum(|device| device.write_ios) as f64),
            flushes_per_second: sum_per(|device| device.flush_ios, seconds),
        }
    };
    let mut devices: Vec<_> = by_name.into_iter().map(summary).collect();
    devices.sort_by_key(|device| Reverse(device.read_bytes.saturating_add(device.write_bytes)));
    devices
}

/// The highest block device under a target, if one takes all of its I/O.
pub fn top_device(target: &Target) -> Option<&Layer> {
    let mut devices = target.stack.iter().filter(|layer| layer.filesystem().is_none());
    let first = devices.next()?;
    devices.all(|other| other.level > first.level).then_some(first)
}

pub fn in_trials<'a>(trials: &[&'a Trial]) -> impl Iterator<Item = &'a DeviceCounters> + Clone {
    trials.iter().flat_map(|trial| &trial.hosts).flat_map(|host| &host.devices)
}

/// The bytes that reached the lowest counters under the targets, over those that the case read and
/// wrote. `None` if some target has no counters under it.
pub fn share_reaching_devices(case: &Case, trials: &[&Trial]) -> Option<f64> {
    // Passthrough cannot be cached, and most kernels leave it out of their counters.
    if case.workloads.iter().any(Workload::is_passthrough) || case.targets().next().is_none() {
        return None;
    }
    let mut names = BTreeSet::new();
    for target in case.targets() {
        names.extend(counting_devices(target, trials)?);
    }
    let own = || trials.iter().flat_map(|trial| trial.workloads());
    let read_bytes = total(own().flat_map(|own| &own.read).map(|stream| stream.bytes));
    let write_bytes = total(own().flat_map(|own| &own.write).map(|stream| stream.bytes));
    let counted = |own_bytes: u64, bytes: u64| if own_bytes > 0 { bytes as f64 } else { 0.0 };
    let mut reached = 0.0;
    for device in in_trials(trials).filter(|device| names.contains(device.name.as_str())) {
        reached +=
            counted(read_bytes, device.read_bytes) + counted(write_bytes, device.write_bytes);
    }
    per(reached, read_bytes as f64 + write_bytes as f64)
}

/// Counts the writes of the highest devices under the targets, less what they write for others.
pub fn write_amplification(case: &Case, trials: &[&Trial], rests: &[IdleDevices]) -> Option<f64> {
    if case.load.is_program() {
        return program_amplification(case, trials);
    }
    let own = trials.iter().flat_map(|trial| trial.workloads()).flat_map(|own| &own.write);
    let names = case.targets().map(|target| {
        let nfs =
            target.stack.first().filter(|layer| matches!(layer.filesystem(), Some("nfs" | "nfs4")));
        let is_served = target.stack.first()?.is_fuse() && target.stack.len() == 1;
        let layer = nfs
            .or(top_device(target))
            .filter(|layer| layer.iostats != Some(false) && !is_served)?;
        Some(layer.counter_name())
    });
    let names = names
        .collect::<Option<BTreeSet<_>>>()
        .filter(|_| !case.workloads.iter().any(Workload::is_passthrough))?;
    let written = |devices: &mut dyn Iterator<Item = &DeviceCounters>| {
        total(
            devices
                .filter(|device| names.contains(device.name.as_str()))
                .map(|device| device.write_bytes),
        ) as f64
    };
    // The median is taken, since a rest may hold the tail of a trial's own writing.
    let rates =
        rests.iter().filter_map(|rest| per(written(&mut rest.devices.iter()), rest.seconds));
    let seconds: f64 = trials.iter().map(|trial| cpu_of(trial).seconds).sum();
    let reached = written(&mut in_trials(trials)) - median(rates).unwrap_or(0.0) * seconds;
    per(reached, total(own.map(|stream| stream.bytes)) as f64).filter(|ratio| *ratio > 0.0)
}

/// Holds a traced program's bytes at the device against those of its write calls. There is no figure
/// if those are not what it wrote to files: it may write to a pipe, or by `mmap`, a queue or a server.
fn program_amplification(case: &Case, trials: &[&Trial]) -> Option<f64> {
    const LARGEST_FOLIO_BYTES: u64 = 2 << 20;
    let caused = caused(case, trials)?;
    let io = trials.iter().map(|trial| cpu_of(trial).own.io).reduce(|a, b| Some(a?.plus(b?)))??;
    let most_by_calls =
        total([io.write_call_bytes, io.write_calls.saturating_mul(LARGEST_FOLIO_BYTES)]);
    let helpers = caused.iter().flat_map(|caused| &caused.tasks).filter(|task| !task.kernel);
    let own_ns = total(trials.iter().map(|trial| cpu_of(trial).own.whole_ns()));
    // Whoever reads its messages works for it too, but only a little.
    let has_server = total(helpers.map(|task| task.cpu_ns)) > own_ns / 4;
    let are_calls_to_files = case.layers().any(|layer| layer.is_fuse())
        || !has_server && io.write_bytes >= io.write_call_bytes / 10 * 9;
    let at_device = total(caused.iter().map(|caused| caused.io.written_bytes));
    per(at_device as f64, io.write_call_bytes as f64)
        .filter(|ratio| *ratio > 0.0 && are_calls_to_files && io.write_bytes <= most_by_calls)
}

/// The devices whose counters say whether a target's data left memory. `None` if some of the data
/// may have gone where nothing counts it.
fn counting_devices<'a>(target: &'a Target, trials: &[&'a Trial]) -> Option<Vec<&'a str>> {
    let mut names = Vec::new();
    for bottom in target.bottom().filter(|layer| !layer.is_memory()) {
        let layer = match bottom.filesystem() {
            None | Some("nfs" | "nfs4") => bottom,
            Some(_) if bottom.hides_devices() => bottom,
            Some(_) => device_above(target, bottom)?,
        };
        // Some drivers count whatever the setting says.
        let has_counted = || in_trials(trials).any(|device| device.name == layer.name);
        if layer.iostats == Some(false) && !has_counted() {
            return None;
        }
        if layer.hides_devices() {
            // It cannot have moved more than all disks together.
            let disks = in_trials(trials).filter(|device| device.kind == "disk");
            names.extend(disks.map(|device| device.name.as_str()));
        } else {
            names.push(layer.counter_name());
        }
    }
    (!target.stack.is_empty()).then_some(names)
}

/// The loop device that rests on `filesystem`, which is one of the target's own layers.
fn device_above<'a>(target: &'a Target, filesystem: &Layer) -> Option<&'a Layer> {
    let earlier = target.stack.iter().take_while(|layer| !std::ptr::eq(*layer, filesystem));
    earlier.filter(|layer| layer.filesystem().is_none()).last()
}

#[cfg(test)]
mod tests;
