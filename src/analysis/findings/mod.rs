//! Whatever may make a figure mislead. `docs/findings.md` lists the codes and their thresholds.

mod cache;
mod cpu;
mod device_share;
mod pace;
mod pages;
mod suspended;
mod tape;
mod throttled;

use super::bill::Bill;
use super::zones::Fit;
use crate::record::{Case, Finding, Record, Summary, Trial, Workload, Zone};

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
    tape::end_of_medium,
    suspended::suspended,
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
    |subject| unless_explained(pace::rate_not_reached, subject),
    |subject| unless_explained(pace::depth_not_reached, subject),
    |subject| unless_explained(cpu::cpu_bound, subject),
    cpu::noisy,
    cpu::steal,
    cpu::unregistered_buffers,
    pages::no_huge_pages,
    cpu::partial_cpu,
];

/// For findings that would blame the storage or the options for what a cgroup's limit or a
/// suspension did.
fn unless_explained(check: Check, subject: &Subject) -> Option<Finding> {
    check(subject)
        .filter(|_| !throttled::is_throttled(subject) && !suspended::is_in_figures(subject))
}

pub fn find(record: &Record, bills: &[Option<Bill>]) -> Vec<Finding> {
    let subjects = record.summarised().filter_map(|(index, case, summary)| {
        Some((
            index,
            Subject {
                record,
                case,
                summary,
                bill: bills[index].as_ref()?,
                trials: case.measured(),
            },
        ))
    });
    let subjects: Vec<_> = subjects.collect();
    let mut findings: Vec<Finding> = Vec::new();
    for check in CHECKS {
        for (index, finding) in
            subjects.iter().filter_map(|(index, subject)| Some((*index, check(subject)?)))
        {
            let is_alike = |known: &&mut Finding| {
                (&known.code, &known.message) == (&finding.code, &finding.message)
            };
            match findings.iter_mut().find(is_alike) {
                Some(known) => known.cases.push(index),
                None => findings.push(Finding { cases: vec![index], ..finding }),
            }
        }
    }
    findings.extend(pace::imprecise(record));
    for finding in findings.iter_mut().filter(|_| record.settings.subcommand == "fio") {
        finding.advice = crate::plan::fio_wording::in_fio_wording(&finding.advice);
    }
    findings
}

impl Subject<'_> {
    /// Whether the longest wait was just a request in a slow zone, give or take a seek.
    fn map_explains_stall(&self) -> bool {
        let (Some(map), Some(workload)) = (&self.case.map, self.case.workloads.first()) else {
            return false;
        };
        let request_ns = |zone: &Zone| workload.block_bytes as f64 / zone.bytes_per_second * 1e9;
        let stall_ns = self.summary.longest_stall_ns.unwrap_or(0) as f64;
        Fit::of(&map.points).zones.iter().any(|zone| stall_ns < 2.0 * request_ns(zone))
    }

    /// The first workload that touches its target and satisfies `test`.
    fn workload(&self, test: impl Fn(&Workload) -> bool) -> Option<&Workload> {
        self.case.workloads.iter().find(|workload| workload.engine().does_io() && test(workload))
    }
}

/// `evidence` is a JSON object.
pub(super) fn finding(
    code: &str,
    evidence: serde_json::Value,
    message: String,
    advice: &str,
) -> Option<Finding> {
    let serde_json::Value::Object(evidence) = evidence else { return None };
    let (code, advice) = (code.to_owned(), advice.to_owned());
    Some(Finding {
        code,
        cases: Vec::new(),
        evidence: evidence.into_iter().collect(),
        message,
        advice,
    })
}
