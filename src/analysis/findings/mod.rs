//! Whatever may make a figure mislead. `docs/findings.md` lists the codes and their thresholds.

pub mod advice;
mod cache;
mod causes;
mod commands;
mod cpu;
pub mod device_kind;
mod device_share;
mod errors;
mod files;
mod huge_pages;
mod noisy;
mod pace;
pub mod revolution;
mod suspended;
mod tape;
mod throttled;
mod why;

use serde_json::Value;

pub use causes::{Cause, causes};

use super::bill::{Bill, cpu_of};
use super::zones::Fit;
use crate::record::{
    Case, CpuCounters, Finding, LoadKind, Record, Summary, Trial, Workload, WorkloadCounters,
};

/// One case under examination.
struct Subject<'a> {
    record: &'a Record,
    case: &'a Case,
    summary: &'a Summary,
    bill: &'a Bill,
    trials: Vec<&'a Trial>,
}

type Check = fn(&Subject) -> Option<Finding>;

/// The gravest first.
const CHECKS: &[Check] = &[
    errors::io_errors,
    tape::end_of_medium,
    suspended::suspended,
    commands::failed_runs,
    commands::not_cold,
    cache::unwritten,
    cache::cached,
    throttled::throttled,
    cache::cache_unknown,
    cache::direct_fallback,
    tape::copied_by_sg,
    tape::path,
    cache::through_zfs_cache,
    cache::unflushed,
    cache::compressible,
    cache::read_for_write,
    cache::rewritten,
    cache::reread,
    cache::unverified,
    pace::too_short,
    pace::not_together,
    |subject| unless_explained(tape::not_streaming, subject),
    |subject| {
        let is_explained = subject.map_explains_stall()
            || throttled::explains_stall(subject)
            || suspended::is_in_figures(subject);
        if is_explained { None } else { pace::stall(subject) }
    },
    // A sweep's rate is meant to vary, and its map shows how.
    |subject| unless_explained(pace::unsteady, subject).filter(|_| subject.case.map.is_none()),
    commands::slow_start,
    |subject| unless_explained(pace::rate_not_reached, subject),
    |subject| unless_explained(pace::depth_not_reached, subject),
    |subject| unless_explained(cpu::cpu_bound, subject),
    cpu::steal,
    cpu::unregistered_buffers,
    huge_pages::no_huge_pages,
    cpu::partial_cpu,
    why::hidden_symbols,
    why::sampling_throttled,
    why::lost_samples,
    why::hidden_requests,
];

/// The others speak of blocks and queues.
const CHECKS_OF_FILES: &[Check] = &[
    errors::io_errors,
    suspended::suspended,
    files::from_memory,
    throttled::throttled,
    pace::too_short,
    cpu::steal,
    cpu::partial_cpu,
    why::hidden_symbols,
    why::sampling_throttled,
    why::lost_samples,
];

/// For findings that would blame the storage or the options for what a cgroup's limit or a
/// suspension did.
fn unless_explained(check: Check, subject: &Subject) -> Option<Finding> {
    let is_explained = throttled::is_throttled(subject) || suspended::is_in_figures(subject);
    if is_explained { None } else { check(subject) }
}

pub fn find(record: &Record, bills: &[Option<Bill>]) -> Vec<Finding> {
    let mut subjects = Vec::new();
    for (index, case, summary) in record.summarised() {
        let Some(bill) = &bills[index] else { continue };
        subjects.push((index, Subject { record, case, summary, bill, trials: case.measured() }));
    }
    let mut findings: Vec<Finding> = Vec::new();
    let checks = CHECKS.iter().map(|check| (check, false));
    for (check, of_files) in checks.chain(CHECKS_OF_FILES.iter().map(|check| (check, true))) {
        for (index, subject) in
            subjects.iter().filter(|(_, one)| (one.case.load == LoadKind::Files) == of_files)
        {
            let Some(new) = check(subject) else { continue };
            let is_alike = |old: &&mut Finding| old.code == new.code && old.message == new.message;
            match findings.iter_mut().find(is_alike) {
                Some(old) => old.cases.push(*index),
                None => findings.push(Finding { cases: vec![*index], ..new }),
            }
        }
    }
    findings.extend(noisy::noisy(&subjects));
    findings.extend(pace::imprecise(record));
    findings
}

impl<'a> Subject<'a> {
    /// Of every workload in every trial.
    fn counters(&self) -> impl Iterator<Item = &WorkloadCounters> {
        self.trials.iter().flat_map(|trial| trial.workloads())
    }

    fn cpu_counters(&self) -> impl Iterator<Item = &'a CpuCounters> {
        self.trials.iter().map(|trial| cpu_of(trial))
    }

    /// Whether the longest wait was just a request in a slow zone, give or take a seek.
    fn map_explains_stall(&self) -> bool {
        let (Some(map), Some(workload)) = (&self.case.map, self.case.workloads.first()) else {
            return false;
        };
        let request_ns = |rate: f64| workload.block_bytes as f64 / rate * 1e9;
        let stall_ns = self.summary.longest_stall_ns.unwrap_or(0) as f64;
        let zones = Fit::of(&map.points).zones;
        zones.iter().any(|zone| stall_ns < 2.0 * request_ns(zone.bytes_per_second))
    }

    /// The first workload that touches its target and satisfies `test`.
    fn workload(&self, test: impl Fn(&Workload) -> bool) -> Option<&Workload> {
        self.case.workloads.iter().find(|workload| workload.engine().does_io() && test(workload))
    }
}

/// `evidence` is a JSON object.
pub fn finding(code: &str, evidence: Value, message: String, advice: &str) -> Option<Finding> {
    let Value::Object(evidence) = evidence else { return None };
    let evidence = evidence.into_iter().collect();
    Some(Finding { code: code.into(), cases: Vec::new(), evidence, message, advice: advice.into() })
}
