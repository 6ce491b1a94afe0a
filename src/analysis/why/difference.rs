//! Where one case spends the CPU time that another does not.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::calls::{self, trace_of};
use super::{Stack, grouped, sources, waits};
use crate::analysis::statistics::per;
use crate::plan::Bytes;
use crate::record::{
    Analysed, AnalysedCase, CallChange, Contrast, CostDifference, Explanation, Growth, LoadKind,
    Summary, WorkUnit,
};

/// In standard errors. Dozens of names are tested, so each is held to a risk of 0.1%.
const MIN_ERRORS: f64 = 3.3;
/// A difference below this share of the dearer side's cost explains nothing.
const MIN_SHARE: f64 = 0.01;
const MAX_FUNCTIONS: usize = 8;
/// Counts of calls are exact, but are worth a word only from this ratio and this many more calls.
const MIN_CALL_RATIO: f64 = 1.25;
const MIN_MORE_CALLS: f64 = 10.0;

/// Explains the difference between each pair of cases that is compared.
pub fn explain(record: &Analysed) -> Vec<Explanation> {
    let pairs = record.comparisons.iter().map(|one| (one.baseline, one.other)).unique();
    let explain = |(baseline, other): (usize, usize)| {
        let of_pair =
            record.comparisons.iter().filter(|one| (one.baseline, one.other) == (baseline, other));
        let of_cpu = of_pair.map(|one| one.contrast).find(|one| one.metric.is_cpu());
        let difference = between(&[&record.cases[baseline]], &[&record.cases[other]], of_cpu)?;
        Some(Explanation { baseline, other, difference })
    };
    pairs.filter_map(explain).collect()
}

/// Each side is the mean of those of its cases that were sampled. `of_cpu` compares their tolls.
/// Calls are counted exactly, so they are compared even where a side has no toll.
pub fn between(
    baseline: &[&AnalysedCase],
    other: &[&AnalysedCase],
    of_cpu: Option<Contrast>,
) -> Option<CostDifference> {
    let per = unit(baseline.first()?, other.first()?);
    let calls = call_changes([baseline, other]);
    let waits = waits::changes([baseline, other], per);
    let (Some(before), Some(after)) = (Side::of(baseline, per), Side::of(other, per)) else {
        let (activities, functions) = (Vec::new(), Vec::new());
        return (!calls.is_empty() || !waits.is_empty()).then_some(CostDifference {
            per,
            more_ns: None,
            activities,
            functions,
            calls,
            waits,
        });
    };
    let sides = [before, after];
    // A total that may have only drifted moves everything alike, and leaves the shares as they were.
    let is_sure = of_cpu.is_some_and(Contrast::is_clear);
    let mut functions =
        growth(&sides, |stack| stack.named_frames().last().unwrap_or_default(), is_sure);
    functions.truncate(MAX_FUNCTIONS);
    Some(CostDifference {
        per,
        more_ns: Some(sides[1].ns() - sides[0].ns()),
        activities: growth(&sides, |stack| stack.activity, is_sure),
        functions,
        calls,
        waits,
    })
}

fn unit(baseline: &AnalysedCase, other: &AnalysedCase) -> WorkUnit {
    let block_bytes =
        |case: &AnalysedCase| case.workloads.first().map(|workload| workload.block_bytes);
    match (block_bytes(baseline), block_bytes(other)) {
        (None, _) | (_, None) => WorkUnit::Run,
        _ if baseline.load == LoadKind::Files => WorkUnit::Io,
        (Some(a), Some(b)) if a == b && a < Bytes::mib(1).0 => WorkUnit::Io,
        _ => WorkUnit::Mib,
    }
}

/// Its cases, each with what one core of its toll adds to the side's cost of a unit, in nanoseconds.
struct Side<'a>(Vec<(&'a AnalysedCase<'a>, &'a Summary, f64)>);

impl<'a> Side<'a> {
    fn of(cases: &[&'a AnalysedCase], unit: WorkUnit) -> Option<Self> {
        let sampled = |&case: &&'a AnalysedCase| {
            let summary =
                case.summary.as_ref().filter(|summary| !summary.cpu.activities.is_empty())?;
            let cpu = &summary.cpu;
            let ns_per_core = match unit {
                WorkUnit::Io => per(cpu.ns_per_io?.mean, cpu.parts_cores())?,
                WorkUnit::Mib => per(cpu.seconds_per_gib?.mean * 1e9 / 1024.0, cpu.parts_cores())?,
                WorkUnit::Run => per(cpu.seconds_per_run?.mean * 1e9, cpu.parts_cores())?,
            };
            Some((case, summary, ns_per_core))
        };
        let mut cases: Vec<_> = cases.iter().filter_map(sampled).collect();
        let count = cases.len() as f64;
        cases.iter_mut().for_each(|(.., ns_per_core)| *ns_per_core /= count);
        (!cases.is_empty()).then_some(Self(cases))
    }

    fn ns(&self) -> f64 {
        self.0.iter().map(|(_, summary, ns_per_core)| summary.cpu.parts_cores() * ns_per_core).sum()
    }

    /// The nanoseconds of each group, and their variance.
    fn costs(&self, group: fn(&Stack<'a>) -> &'a str) -> BTreeMap<&'a str, (f64, f64)> {
        let mut costs = BTreeMap::<_, (f64, f64)>::new();
        for (case, summary, ns_per_core) in &self.0 {
            for (name, (cores, variance)) in grouped(&sources(case, &summary.cpu), group) {
                let sum = costs.entry(name).or_default();
                *sum = (sum.0 + cores * ns_per_core, sum.1 + variance * ns_per_core.powi(2));
            }
        }
        costs
    }
}

/// The groups whose cost changed by more than sampling explains, the largest change first.
fn growth<'a>(
    sides: &[Side<'a>; 2],
    group: fn(&Stack<'a>) -> &'a str,
    is_sure: bool,
) -> Vec<Growth> {
    let [before, after] = sides.each_ref().map(|side| side.costs(group));
    let [before_ns, after_ns] = sides.each_ref().map(Side::ns);
    let growth = |name: &str| {
        let [(old_ns, old_variance), (new_ns, new_variance)] =
            [&before, &after].map(|costs| costs.get(name).copied().unwrap_or_default());
        // How far it moved once the old side is scaled so, in standard errors.
        let errors = |scale: f64| {
            (new_ns - old_ns * scale) / (new_variance + old_variance * scale * scale).sqrt()
        };
        let more_ns = new_ns - old_ns;
        let is_clear = |scale| errors(scale) * more_ns.signum() >= MIN_ERRORS;
        let was_sampled = old_variance + new_variance > 0.0;
        let has_moved =
            is_clear(1.0) && (is_sure || (was_sampled && is_clear(after_ns / before_ns)));
        (has_moved && more_ns.abs() >= MIN_SHARE * before_ns.max(after_ns))
            .then(|| Growth { name: name.to_owned(), more_ns })
    };
    let names: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
    let mut all: Vec<_> = names.into_iter().filter_map(growth).collect();
    all.sort_by(|a, b| b.more_ns.abs().total_cmp(&a.more_ns.abs()));
    all
}

/// Returns the calls whose counts differ, with those that take the most time first.
fn call_changes(sides: [&[&AnalysedCase]; 2]) -> Vec<CallChange> {
    let traces = sides.map(|cases| {
        // Only a command makes a set number of calls.
        let cases = cases.iter().filter(|case| case.load == LoadKind::Command);
        Vec::from_iter(
            cases.filter_map(|case| trace_of(case)).map(|trace| calls::summarise(&trace)),
        )
    });
    let change = |name: &String| {
        let [baseline_count, other_count] = traces.each_ref().map(|traces| {
            let named = traces.iter().flatten().filter(|call| call.name == *name);
            per(named.fold(0.0, |sum, call| sum + call.count as f64), traces.len() as f64)
        });
        let (baseline_count, other_count) = (baseline_count?, other_count?);
        let (fewer, more) = (baseline_count.min(other_count), baseline_count.max(other_count));
        let matters = more >= MIN_CALL_RATIO * fewer && more - fewer >= MIN_MORE_CALLS;
        matters.then(|| CallChange { name: name.clone(), baseline_count, other_count })
    };
    let calls = traces.iter().flatten().flatten().sorted_by(|a, b| b.seconds.total_cmp(&a.seconds));
    calls.map(|call| &call.name).unique().filter_map(change).collect()
}
