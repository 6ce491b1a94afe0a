//! The finding that a control group's limit, and not the storage, set the speed.

use serde_json::json;

use super::{Subject, finding, pace};
use crate::analysis::statistics::{per, total};
use crate::plan::Mode;
use crate::plan::format::percent;
use crate::record::{CgroupLimit, Finding, Layer, LimitKind, Target};

const MIN_STOPPED_SHARE: f64 = 0.05;
/// The kernel does not count the time for which an I/O limit holds requests, so the rate must tell.
const MIN_USED_SHARE: f64 = 0.85;
/// A load that keeps its own pace is held back only by a limit that is all used.
const MIN_USED_SHARE_AT_PACE: f64 = 0.98;
/// The kernel lets a slice's worth of I/O through at once, and no slice is shorter.
const SHORTEST_SLICE_SECONDS: f64 = 0.02;

/// A limit that held the load back.
struct Reached<'a> {
    limit: &'a CgroupLimit,
    /// Of the time that a CPU quota stopped threads, or of an I/O limit that was used.
    share: f64,
}

impl Reached<'_> {
    fn is_of_cpu(&self) -> bool {
        self.limit.kind == LimitKind::CpuQuotaCores
    }
}

pub fn throttled(subject: &Subject) -> Option<Finding> {
    let reached = reached(subject);
    let advice = if reached.first()?.is_of_cpu() {
        "Raise or lift the quota (`docker run --cpus=N`, systemd's CPUQuota=) to measure the storage."
    } else {
        "Raise or lift the limit to measure the storage."
    };
    let (mut sentences, mut limits) = (Vec::new(), Vec::new());
    for one in reached {
        let mut evidence = json!(one.limit);
        if one.is_of_cpu() {
            let share = percent(one.share);
            sentences.push(format!("The {} stopped the load for {share} of the time.", one.limit));
            evidence["stopped_share"] = json!(one.share);
        } else {
            sentences.push(format!("The {} was used up.", one.limit));
            evidence["used_share"] = json!(one.share);
        }
        limits.push(evidence);
    }
    sentences.push("These figures show that limit, not the storage.".to_owned());
    if pace::rate_not_reached(subject).is_some() {
        sentences.push("The rate that was asked for was not reached.".to_owned());
    }
    finding("throttled", json!({"limits": limits}), sentences.join(" "), advice)
}

pub fn is_throttled(subject: &Subject) -> bool {
    !reached(subject).is_empty()
}

/// An I/O limit can hold a request for any time, and a CPU quota no longer than it stopped threads.
pub fn explains_stall(subject: &Subject) -> bool {
    let stall_seconds = subject.summary.longest_stall_ns.unwrap_or(0) as f64 / 1e9;
    reached(subject).iter().any(|one| {
        !one.is_of_cpu() || stall_seconds <= 2.0 * one.share * subject.summary.wall_seconds
    })
}

fn reached<'a>(subject: &Subject<'a>) -> Vec<Reached<'a>> {
    let uses = || subject.cpu_counters().flat_map(|cpu| &cpu.own.limits);
    let mut limits = Vec::new();
    for used in uses() {
        if !limits.contains(&&used.limit) {
            limits.push(&used.limit);
        }
    }
    let wall_seconds = subject.summary.wall_seconds;
    let judge = |limit: &'a CgroupLimit| {
        let amount = total(uses().filter(|used| used.limit == *limit).map(|used| used.amount));
        if limit.kind == LimitKind::CpuQuotaCores {
            let share = per(amount as f64 / 1e9, wall_seconds)?.min(1.0);
            return (share >= MIN_STOPPED_SHARE).then_some(Reached { limit, share });
        }
        let share = per(amount as f64, limit.value? * wall_seconds)?;
        let least = if keeps_pace(subject) { MIN_USED_SHARE_AT_PACE } else { MIN_USED_SHARE };
        let is_long_enough = wall_seconds / subject.trials.len() as f64 >= SHORTEST_SLICE_SECONDS;
        (share >= least && is_long_enough && applies(limit, subject))
            .then_some(Reached { limit, share })
    };
    limits.into_iter().filter_map(judge).collect()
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
