//! Who caused the devices' work: the trace's rows, added up and squared with the devices' counters.

pub mod blame;
pub mod over_time;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::bill::caused;
use super::statistics::{per, total};
use crate::record::{
    Case, CpuSummary, DeviceIo, LoadKind, OwnedIo, OwnerCounters, OwnerName, OwnerSummary, Owners,
    Settings, Trial,
};

/// More processes of one name than this share a row.
const MAX_NAMESAKES: usize = 8;
/// Lost events matter once this share of the bytes has no owner.
const TOLERATED_UNATTRIBUTED_SHARE: f64 = 0.01;

/// Returns no rows unless the case was traced.
pub fn of(case: &Case, cpu: &CpuSummary, settings: &Settings) -> Vec<OwnerSummary> {
    let trials = case.measured();
    if case.load == LoadKind::Machine {
        return of_machine(&trials, !settings.devices.is_empty());
    }
    let of_program = caused(case, &trials).filter(|_| case.load.is_program());
    Vec::from_iter(of_program.map(|all| OwnerSummary {
        name: case.label.clone(),
        io: DeviceIo::sum(all.iter().map(|one| one.io.into())),
        cores: cpu.cores.map(|cores| cores.mean),
        ..OwnerSummary::default()
    }))
}

fn traced<'a>(trials: &[&'a Trial]) -> Vec<&'a Owners> {
    trials.iter().flat_map(|trial| &trial.hosts).flat_map(|host| &host.owners).collect()
}

fn of_machine(trials: &[&Trial], is_narrowed: bool) -> Vec<OwnerSummary> {
    let intervals = traced(trials);
    if intervals.is_empty() {
        return Vec::new();
    }
    let (unowned, mut rows): (Vec<_>, Vec<_>) =
        added_up(&intervals, is_narrowed).into_iter().partition(|row| row.owner.is_none());
    rows.push(unowned.into_iter().next().unwrap_or_default());

    // A request is traced as it starts and counted as it ends, so single intervals need not agree.
    let mut totals = BTreeMap::<&str, OwnedIo>::new();
    for (device, io) in intervals.iter().flat_map(|owners| &owners.totals) {
        totals.entry(device).or_default().add(io);
    }
    let seconds: f64 = trials.iter().map(|trial| trial.wall_seconds).sum();
    let mut owners = Vec::from_iter(rows.iter().map(|row| without_io(row, seconds)));
    for (device, counted) in totals {
        let each = rows.iter().map(|row| row.devices.get(device).copied().unwrap_or_default());
        let shares = reconciled(&Vec::from_iter(each), counted);
        for (owner, io) in owners.iter_mut().zip(shares) {
            owner.io = DeviceIo::sum([owner.io, io]);
            owner.devices.extend((io != DeviceIo::default()).then(|| (device.to_owned(), io)));
        }
    }
    let unattributed = owners.pop();
    owners.sort_by(|a, b| {
        let bytes = |io: DeviceIo| (io.device_written_bytes, io.device_read_bytes);
        let cores = |owner: &OwnerSummary| owner.cores.unwrap_or(0.0);
        bytes(b.io).cmp(&bytes(a.io)).then(cores(b).total_cmp(&cores(a)))
    });
    owners.extend(unattributed);
    owners
}

/// Returns one row for each owner. If `is_narrowed`, those that used none of the devices have none.
fn added_up(intervals: &[&Owners], is_narrowed: bool) -> Vec<OwnerCounters> {
    let all = || intervals.iter().flat_map(|owners| &owners.rows);
    let users: BTreeSet<_> =
        all().filter(|row| !row.devices.is_empty()).map(|row| &row.owner).collect();
    let kept =
        || all().filter(|row| !is_narrowed || row.owner.is_none() || users.contains(&row.owner));
    let mut pids_by_name = HashMap::<&str, BTreeSet<Option<u32>>>::new();
    for owner in kept().flat_map(|row| &row.owner) {
        pids_by_name.entry(&owner.name).or_default().insert(owner.process_id);
    }
    let grouped = |owner: &OwnerName| {
        // A crowded interval keeps only the names of its smaller owners, and may hold any of these.
        let pids = &pids_by_name[owner.name.as_str()];
        let shares_row = pids.len() > MAX_NAMESAKES || pids.contains(&None);
        OwnerName { process_id: owner.process_id.filter(|_| !shares_row), ..owner.clone() }
    };
    let mut sum = Owners::default();
    sum.add_rows(
        kept().map(|row| OwnerCounters { owner: row.owner.as_ref().map(grouped), ..row.clone() }),
    );
    sum.rows
}

fn without_io(row: &OwnerCounters, seconds: f64) -> OwnerSummary {
    let OwnerName { name, process_id, cgroup, path } =
        row.owner.clone().unwrap_or_else(|| OwnerName::only(OwnerSummary::UNATTRIBUTED));
    let cores = per(row.cpu_ns as f64 / 1e9, seconds);
    OwnerSummary { name, pid: process_id, cgroup, path, cores, ..OwnerSummary::default() }
}

/// Makes one device's rows add up to what it `counted`. The last row takes any shortfall.
fn reconciled(rows: &[OwnedIo], counted: OwnedIo) -> Vec<DeviceIo> {
    let read = fitted(rows.iter().map(|io| io.read_bytes).collect(), counted.read_bytes);
    let written = fitted(rows.iter().map(|io| io.written_bytes).collect(), counted.written_bytes);
    let traced_flushes: f64 = rows.iter().map(|io| io.flushes).sum();
    // The kernel counts no flushes for a partition, device-mapper, md or a multipath NVMe drive.
    let all_flushes = if counted.flushes > 0.0 { counted.flushes } else { traced_flushes };
    let flush_scale = per(all_flushes, traced_flushes).map_or(1.0, |scale| scale.min(1.0));
    let share = |(index, io): (usize, &OwnedIo)| {
        let written_bytes = written[index].min(io.written_bytes);
        DeviceIo {
            device_read_bytes: read[index],
            device_written_bytes: written[index],
            metadata_bytes: scaled(io.metadata_bytes, written_bytes, io.written_bytes),
            flushes: io.flushes * flush_scale,
        }
    };
    let mut shares = Vec::from_iter(rows.iter().enumerate().map(share));
    if let Some(last) = shares.last_mut() {
        last.flushes += (all_flushes - traced_flushes).max(0.0);
    }
    shares
}

/// Scales the parts down if they exceed the `whole`, and otherwise gives the rest to the last.
fn fitted(mut parts: Vec<u64>, whole: u64) -> Vec<u64> {
    let sum = total(parts.iter().copied());
    // It is the running sum that is rounded, so that no byte is lost.
    let (mut so_far, mut given) = (0u64, 0);
    for part in &mut parts {
        so_far = so_far.saturating_add(*part);
        *part = scaled(so_far, whole.min(sum), sum) - given;
        given += *part;
    }
    if let Some(last) = parts.last_mut() {
        *last += whole - given;
    }
    parts
}

/// `numerator` must not exceed `denominator`.
fn scaled(bytes: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(bytes) * u128::from(numerator)).checked_div(denominator.into()).unwrap_or(0) as u64
}

/// Returns the machine's rows with at most `most` owners, the smaller ones sharing a further row.
pub fn worst(rows: &[OwnerSummary], most: usize) -> Vec<OwnerSummary> {
    let Some((unattributed, owners)) = rows.split_last().filter(|_| rows.len() > most + 2) else {
        return rows.to_vec();
    };
    let (mut kept, mut rest) = (Vec::new(), Vec::new());
    for owner in by_importance(owners) {
        if kept.len() < most && !is_others(owner) { kept.push(owner) } else { rest.push(owner) }
    }
    let others = OwnerSummary {
        name: OwnerName::OTHERS.to_owned(),
        io: DeviceIo::sum(rest.iter().map(|owner| owner.io)),
        cores: rest.iter().map(|owner| owner.cores).sum(),
        ..OwnerSummary::default()
    };
    let in_order = owners.iter().filter(|owner| kept.contains(owner));
    in_order.chain([&others, unattributed]).cloned().collect()
}

/// The worst writer comes first. Then reads count too, or small writers would hide a heavy reader.
fn by_importance(owners: &[OwnerSummary]) -> Vec<&OwnerSummary> {
    let mut all = Vec::from_iter(owners);
    if let Some((_, rest)) = all.split_first_mut() {
        rest.sort_by_key(|owner| std::cmp::Reverse(owner.io.bytes()));
    }
    all
}

fn is_others(owner: &OwnerSummary) -> bool {
    owner.name == OwnerName::OTHERS && !is_single(owner)
}

fn is_single(owner: &OwnerSummary) -> bool {
    owner.pid.is_some() || owner.cgroup.is_some() || owner.path.is_some()
}

/// Returns the number of events that the trace lost, if they may have left a gap worth knowing of.
pub fn lost_events(case: &Case, rows: &[OwnerSummary]) -> Option<u64> {
    let all_bytes = DeviceIo::sum(rows.iter().map(|row| row.io)).bytes();
    let share = per(rows.last()?.io.bytes() as f64, all_bytes as f64)?;
    let lost = total(traced(&case.measured()).iter().map(|owners| owners.lost_events));
    (lost > 0 && share > TOLERATED_UNATTRIBUTED_SHARE).then_some(lost)
}

#[cfg(test)]
mod tests;
