//! What differs between the two sides, other than their results.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::matching::{Group, Member};
use crate::advice::Command;
use crate::analysis::findings::{Code, finding, found};
use crate::plan::format;
use crate::record::{Analysed, Finding, Host, Layer, Record, Workload};

/// Each side has several values where its records, or their targets, differ among themselves.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub name: &'static str,
    pub old: BTreeSet<String>,
    pub new: BTreeSet<String>,
}

/// A condition's name, and how to read it.
type Condition<T> = (&'static str, fn(&T) -> Option<String>);
type OfCase = fn(&Member) -> Vec<String>;

const OF_MACHINE: [Condition<Host>; 7] = [
    ("kernel", |host| Some(host.kernel.clone())),
    ("architecture", |host| Some(host.architecture.clone())),
    ("CPU", |host| host.cpu_model.clone()),
    ("CPUs", |host| Some(host.cpus.to_string())),
    ("memory", |host| host.memory_bytes.map(format::size)),
    ("limits", |host| {
        let limits: Vec<_> = host.limits.iter().map(ToString::to_string).collect();
        (!limits.is_empty()).then(|| limits.join("; "))
    }),
    ("user", |host| Some(if host.privileged { "root" } else { "not root" }.to_owned())),
];

const OF_RECORD: [Condition<Record>; 5] = [
    ("ranks", |record| Some(record.ranks().to_string())),
    ("hosts", |record| Some(record.machines().len().to_string())),
    ("iotoll", |Record { tool, .. }| {
        Some(format!("{}{}", tool.version, if tool.optimised { "" } else { " unoptimised" }))
    }),
    ("--verify", |record| record.settings.verify.then(|| "on".to_owned())),
    ("--cpus", |Record { settings, .. }| {
        (!settings.cpus.is_empty()).then(|| format!("{:?}", settings.cpus))
    }),
];

const OF_LAYER: [Condition<Layer>; 6] = [
    ("filesystem", |layer| layer.filesystem().map(str::to_owned)),
    ("mount options", |layer| layer.filesystem().and(layer.options.clone())),
    ("device", |layer| {
        let words = [Some(&layer.name), layer.driver.as_ref(), layer.model.as_ref()];
        let words: Vec<_> = words.into_iter().flatten().map(String::as_str).collect();
        (layer.kind != Layer::FILESYSTEM).then(|| words.join(" "))
    }),
    ("device options", |layer| layer.options.clone().filter(|_| layer.kind != Layer::FILESYSTEM)),
    ("scheduler", |layer| layer.scheduler.clone()),
    ("write cache", |layer| layer.write_cache.clone()),
];

const OF_CASE: [(&str, OfCase); 5] = [
    ("target kind", |member| member.case.workloads.iter().map(|w| w.target.kind.clone()).collect()),
    ("region", |member| member.case.workloads.iter().map(|w| format::size(w.size_bytes)).collect()),
    ("trial length", |Member { case, .. }| {
        let time = case.trial_seconds.map(format::seconds);
        time.or(case.trial_bytes.map(format::size)).into_iter().collect()
    }),
    ("meter method", method),
    ("pages", pages),
];

fn pages(member: &Member) -> Vec<String> {
    let pages = |one: &Workload| one.pages.clone().or(one.requested_pages.clone());
    member.case.workloads.iter().filter_map(pages).collect()
}

fn method(member: &Member) -> Vec<String> {
    member.case.summary.iter().map(|summary| summary.cpu.method.clone()).collect()
}

/// Returns the values that the measured cases of `groups` have, on the old side and on the new.
fn values(groups: &[&Group], of: impl Fn(&Member) -> Vec<String>) -> [BTreeSet<String>; 2] {
    [0, 1].map(|side| {
        let members = groups.iter().flat_map(|group| std::mem::take(&mut group.measured()[side]));
        members.flat_map(|member| of(&member)).collect()
    })
}

pub fn differences(old: &[Analysed], new: &[Analysed], matched: &[&Group]) -> Vec<Difference> {
    let of_machines = OF_MACHINE.map(|(name, of)| {
        let of_side =
            |side: &[Analysed]| side.iter().flat_map(|one| one.machines()).filter_map(of).collect();
        (name, [old, new].map(of_side))
    });
    let of_records = OF_RECORD.map(|(name, of)| {
        (name, [old, new].map(|side| side.iter().filter_map(|one| of(one)).collect()))
    });
    let of_layers = OF_LAYER.map(|(name, of)| {
        let of_stack = |member: &Member| {
            let workloads = member.case.workloads.iter();
            workloads.flat_map(|workload| &workload.target.stack).filter_map(of).collect()
        };
        (name, values(matched, of_stack))
    });
    let of_cases = OF_CASE.map(|(name, of)| (name, values(matched, of)));
    let all = of_machines.into_iter().chain(of_records).chain(of_layers).chain(of_cases);
    all.filter(|(_, [old, new])| old != new)
        .map(|(name, [old, new])| Difference { name, old, new })
        .collect()
}

/// Tolls that count different things can differ when nothing else does.
pub fn cpu_method(matched: &[&Group]) -> Option<Finding> {
    let is_mixed = |&case: &usize| {
        let [old, new] = values(&matched[case..=case], method);
        old.union(&new).count() > 1
    };
    let cases: Vec<_> = (0..matched.len()).filter(is_mixed).collect();
    let [old, new] = values(matched, method);
    let methods: Vec<_> = old.union(&new).map(String::as_str).collect();
    if cases.is_empty() {
        return None;
    }
    let methods = methods.join(", ");
    let message = format!(
        "CPU was measured by different methods ({methods}), so the tolls count different things."
    );
    let advice = "measure both sides with the same privileges, or use --metrics rate,p99";
    let occurrence = found(json!({"old": old, "new": new}), message, advice);
    Some(finding(Code::CpuMethod, cases, occurrence, Command::Run))
}
