//! How far a record's measurements reach: what they checked, and what they could not see.

use super::is_provided;
use crate::failure::FaultKind;
use crate::record::{Analysed, LoadKind, Role, Workload};

/// Returns the distinct bytes that were verified, unless that count would mislead.
pub fn verified_bytes(record: &Analysed) -> Option<u64> {
    // A later block can show that some which had passed were stale.
    let mut faults = record.cases.iter().filter_map(|case| case.failure.as_ref());
    let has_stale_data = faults.any(|fault| fault.kind == FaultKind::Stale.word());
    // The samples of `zones` are verified outside its trials, and its verdict has their count.
    let is_sampled =
        record.cases.iter().flat_map(|case| &case.map).any(|map| map.capacity.is_some());
    if has_stale_data || is_sampled {
        return None;
    }
    let summaries = || record.summarised().map(|(.., summary)| summary);
    let sum =
        summaries().filter_map(|summary| summary.verified_bytes).reduce(u64::saturating_add)?;
    // Cases may have checked the same bytes.
    let distinct = summaries().filter_map(|summary| summary.run_verified_bytes).max();
    Some(sum.min(distinct.unwrap_or(sum)))
}

/// Returns whether a cache may have served some case, with no device's counts to show it.
pub fn lacks_device_counts(record: &Analysed) -> bool {
    let may_be_cached = |one: &Workload| one.engine().does_io() && !one.is_passthrough();
    record.summarised().any(|(_, case, summary)| {
        let moves_data = summary.streams.trim.is_none() && case.workloads.iter().any(may_be_cached);
        moves_data && case.load == LoadKind::Block && summary.device_share.is_none()
    })
}

pub fn needs_root_for_interrupts(record: &Analysed) -> bool {
    record.summarised().any(|(.., summary)| !summary.cpu.includes_interrupts)
        && record.machines().iter().any(|machine| !machine.privileged)
}

/// Returns the longest trial on a cloud's volume that showed no cap. Its credit may last longer.
pub fn longest_hold_seconds(record: &Analysed) -> Option<f64> {
    let cases =
        record.cases.iter().filter(|case| case.load == LoadKind::Block && case.map.is_none());
    let trials = cases.filter(|case| case.targets().any(is_provided)).flat_map(|case| &case.trials);
    let times = trials.filter(|trial| trial.role != Role::Probe).map(|trial| trial.wall_seconds);
    times.reduce(f64::max).filter(|_| record.caps.is_empty())
}
