//! The first release saved neither its exact start nor how many distinct bytes it had verified.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::{Object, objects_in};

pub fn add_start(record: &mut Object) {
    let text = record.get("started").and_then(Value::as_str).unwrap_or_default();
    let start = humantime::parse_rfc3339(text).unwrap_or(UNIX_EPOCH);
    let seconds = start.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    record.entry("started_unix_seconds").or_insert(json!(seconds));
}

/// Each check in a measured trial counts, as it did in that release's reports.
pub fn add_verified_bytes(record: &mut Object) {
    for case in objects_in(record, "cases") {
        let mut earlier_bytes = 0u64;
        let trials = objects_in(case, "trials");
        for trial in trials.filter(|trial| trial.get("role") == Some(&json!("measure"))) {
            for counters in
                objects_in(trial, "hosts").flat_map(|host| objects_in(host, "workloads"))
            {
                let Some(bytes) = counters.get("verified_bytes").and_then(Value::as_u64) else {
                    continue;
                };
                earlier_bytes = earlier_bytes.saturating_add(bytes);
                counters.entry("case_verified_bytes").or_insert(json!(earlier_bytes));
            }
        }
    }
}
