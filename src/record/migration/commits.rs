//! A survey of format 1 timed each write and its flush apart, and added their percentiles.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::{Object, objects_in};
use crate::record::Histogram;

pub fn add_latency(record: &mut Object) {
    if record.get("settings").is_none_or(|settings| settings["subcommand"] != "survey") {
        return;
    }
    for case in objects_in(record, "cases") {
        if !objects_in(case, "workloads").any(|one| one.get("flush") == Some(&json!("1"))) {
            continue;
        }
        let hosts = objects_in(case, "trials").flat_map(|trial| objects_in(trial, "hosts"));
        for counters in hosts.flat_map(|host| objects_in(host, "workloads")) {
            let latency = |stream| Histogram::deserialize(&counters.get(stream)?["latency"]).ok();
            if let Some((write, flush)) = latency("write").zip(latency("flush")) {
                counters.entry("commit_latency").or_insert(json!(added_by_rank(&write, &flush)));
            }
        }
    }
}

/// Each percentile of the result is the sum of that percentile of the two.
fn added_by_rank(write: &Histogram, flush: &Histogram) -> Histogram {
    const STEPS: u64 = 10_000;
    let steps = write.count().min(flush.count()).min(STEPS);
    let lower_ns = (1..=steps).filter_map(|step| {
        let share = step as f64 / steps as f64;
        let ns = write.quantile_ns(share)? + flush.quantile_ns(share)?;
        Some(Histogram::lower_ns_of(Histogram::bucket_of(ns as u64)))
    });
    let buckets = lower_ns.dedup_with_count().map(|(count, ns)| (ns, count as u64)).collect_vec();
    let mean_ns = |one: &Histogram| one.sum_ns.checked_div(one.count()).unwrap_or(0);
    let sum_ns = mean_ns(write).saturating_add(mean_ns(flush)).saturating_mul(steps);
    Histogram { sum_ns, max_ns: write.max_ns.saturating_add(flush.max_ns), buckets }
}
