//! The check for a control group's limit that set the speed in the storage's place.

use itertools::Itertools;
use serde_json::json;

use super::pace;
use super::subject::{Occurrence, Subject, found};
use crate::analysis::statistics::{per, total};
use crate::plan::Mode;
use crate::record::{CgroupLimit, Layer, LimitKind, Target};

const MIN_STOPPED_SHARE: f64 = 0.05;
/// The kernel does not count the time for which an I/O limit holds requests, so the rate must tell.
const MIN_USED_SHARE: f64 = 0.85;
/// A load that keeps its own pace is held back only by a limit that is all used.
const MIN_USED_SHARE_AT_PACE: f64 = 0.98;
/// The kernel lets a slice's worth of I/O through at once, and no slice is shorter.
const SHORTEST_SLICE_SECONDS: f64 = 0.02;

pub fn throttled(subject: &Subject) -> Option<Occurrence> {
    let uses = subject.cpu_counters().flat_map(|cpu| &cpu.own.limits);
    let mut limits: Vec<&CgroupLimit> = Vec::new();
    for used in uses {
        if !limits.contains(&&used.limit) && is_reached(&used.limit, subject) {
            limits.push(&used.limit);
        }
    }
    limits.first()?;
    let message = format!(
        "The {} held the load back, so these figures show that and not the storage.",
        limits.iter().join(" and the ")
    );
    let advice = "raise or lift that limit to measure the storage";
    Some(found(json!({"limits": limits}), message, advice).cause(json!(limits)))
}

/// Whether a limit or a suspension held the load up, which is no fault of the storage's.
pub fn is_held_up(subject: &Subject) -> bool {
    subject.trials.iter().any(|trial| trial.suspended) || throttled(subject).is_some()
}

fn is_reached(limit: &CgroupLimit, subject: &Subject) -> bool {
    let uses = subject.cpu_counters().flat_map(|cpu| &cpu.own.limits);
    let amount = total(uses.filter(|used| used.limit == *limit).map(|used| used.amount));
    let per_second = per(amount as f64, subject.summary.wall_seconds).unwrap_or(0.0);
    if limit.kind == LimitKind::CpuQuotaCores {
        return per_second / 1e9 >= MIN_STOPPED_SHARE;
    }
    let least_share = if keeps_pace(subject) { MIN_USED_SHARE_AT_PACE } else { MIN_USED_SHARE };
    limit.value.and_then(|value| per(per_second, value)) >= Some(least_share)
        && subject.trial_seconds() >= SHORTEST_SLICE_SECONDS
        && applies(limit, subject)
}

fn keeps_pace(subject: &Subject) -> bool {
    let case = subject.case;
    let is_paced = case.paced_iops.is_some()
        || (case.load.is_own() && case.workloads.iter().all(|one| one.is_held_back()));
    is_paced && pace::rate_not_reached(subject).is_none()
}

/// Whether the load's requests pass through an I/O limit, which its whole group shares.
fn applies(limit: &CgroupLimit, subject: &Subject) -> bool {
    let own_io = || subject.cpu_counters().filter_map(|cpu| cpu.own.io);
    let streams = &subject.summary.streams;
    let has_direction = match limit.kind {
        LimitKind::ReadBytesPerSecond | LimitKind::ReadIops => {
            let misses_cache = subject.workload(|workload| workload.mode != Mode::Cached).is_some();
            (streams.read.is_some() && misses_cache) || own_io().any(|io| io.read_bytes > 0)
        }
        LimitKind::WriteBytesPerSecond | LimitKind::WriteIops => {
            streams.write.is_some()
                || streams.trim.is_some()
                || own_io().any(|io| io.write_bytes > 0)
        }
        _ => false,
    };
    let may_hide_device = |layer: &Layer| {
        layer.filesystem().is_some_and(|name| !layer.is_memory() && !name.starts_with("nfs"))
    };
    let may_rest_on_device = |target: &Target| {
        target.stack.is_empty()
            || target.bottom().any(may_hide_device)
            || target.stack.iter().any(|layer| Some(&layer.name) == limit.device.as_ref())
    };
    // A watched command's targets are unknown, and passthrough goes round the limits.
    let reaches_device = !subject.case.load.is_own()
        || (subject.workload(|workload| !workload.is_passthrough()).is_some()
            && subject.case.targets().any(may_rest_on_device));
    has_direction && reaches_device
}
