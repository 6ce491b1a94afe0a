//! The system calls of a load, and how its time divides.

use std::collections::BTreeMap;

use super::waits::{self, traced_trials};
use crate::analysis::io_summary::latency;
use crate::analysis::statistics::{per, total};
use crate::record::{Call, CallKind, CallTrace, Case, RequestSize, TimeShares};

/// Returns the traces of those trials as one.
pub fn trace_of(case: &Case) -> Option<CallTrace> {
    let (traced, mut sum) = (traced_trials(case), CallTrace::default());
    traced.iter().for_each(|(_, trace)| sum.add(trace));
    (!traced.is_empty()).then_some(sum)
}

/// Returns the calls that took longest first.
pub fn summarise(trace: &CallTrace) -> Vec<Call> {
    let calls = trace.calls.iter().filter_map(|call| {
        let (name, kind) = (call.name.clone(), CallKind::of(&call.name)?);
        Some(Call {
            name,
            kind,
            count: call.count,
            bytes: call.bytes,
            seconds: call.ns as f64 / 1e9,
            latency_ns: latency(std::slice::from_ref(&call.latency)),
            waits: waits::in_all([call]),
            slowest_waits: waits::in_slowest([call]),
        })
    });
    let mut calls: Vec<_> = calls.collect();
    calls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    calls
}

pub fn request_sizes(trace: &CallTrace) -> Vec<RequestSize> {
    let mut sizes = BTreeMap::new();
    for call in &trace.calls {
        for (&up_to_bytes, &count) in &call.count_by_size {
            let size = sizes.entry(up_to_bytes).or_insert(RequestSize {
                up_to_bytes,
                reads: 0,
                writes: 0,
            });
            match CallKind::of(&call.name) {
                Some(CallKind::Read) => size.reads = total([size.reads, count]),
                _ => size.writes = total([size.writes, count]),
            }
        }
    }
    sizes.into_values().collect()
}

pub fn time_shares(trace: &CallTrace) -> Option<TimeShares> {
    let times = [trace.on_cpu_ns, trace.storage_wait_ns, trace.other_wait_ns];
    let [on_cpu, storage_wait, other_wait] = times.map(|ns| per(ns as f64, total(times) as f64));
    Some(TimeShares { on_cpu: on_cpu?, storage_wait: storage_wait?, other_wait: other_wait? })
}
