//! Notes in the record how much of what a workload reads has never been written.

use std::collections::HashMap;
use std::ops::Range;

use crate::plan::{self, Op, Plan, TargetKind};
use crate::record::Case;
use crate::target::Target;

/// Answers are kept by target and range, as each walks a file's extents and many cases share one.
type Known = HashMap<(usize, Range<u64>), Option<u64>>;

fn find(workload: &plan::Workload, targets: &[Target], known: &mut Known) -> Option<u64> {
    let in_part = |part: plan::Workload| {
        let entry = known.entry((part.target, part.region.range()));
        *entry.or_insert_with_key(|(target, range)| targets[*target].unwritten_bytes(range))
    };
    workload.parts().map(in_part).sum()
}

/// Notes the holes that are there before any trial. `cases` restate those of `plan`.
pub fn note_found(plan: &Plan, targets: &[Target], cases: &mut [Case]) {
    let mut known = Known::new();
    for (index, case) in plan.runnable().filter(|(_, case)| case.reads_back.is_none()) {
        for (saved, workload) in cases[index].workloads.iter_mut().zip(&case.workloads) {
            if matches!(workload.op, Op::Read | Op::Mixed) {
                saved.unwritten_bytes = find(workload, targets, &mut known);
            }
        }
    }
}

/// Looks again for a case whose holes the cases before it may have filled.
pub fn note_again(planned: &plan::Case, targets: &[Target], case: &mut Case) {
    let mut known = Known::new();
    for (saved, workload) in case.workloads.iter_mut().zip(&planned.workloads) {
        if saved.unwritten_bytes > Some(0) {
            saved.unwritten_bytes = find(workload, targets, &mut known);
        }
    }
}

/// Only a scratch file is filled again after a trim. Elsewhere, later trials meet the holes.
pub fn note_trimmed(cases: &mut [Case], ranks: u32) {
    let mut trimmed = HashMap::<String, u64>::new();
    for case in cases.iter() {
        let hosts = case.trials.iter().flat_map(|trial| &trial.hosts);
        for (counters, workload) in
            hosts.flat_map(|host| host.workloads.iter().zip(&case.workloads))
        {
            *trimmed.entry(workload.target.path.clone()).or_default() +=
                counters.trim.as_ref().map_or(0, |trim| trim.bytes / u64::from(ranks));
        }
    }
    let cases = cases.iter_mut().filter(|case| case.reads_back.is_none());
    for workload in cases.flat_map(|case| &mut case.workloads) {
        if workload.op == Op::Write || workload.target.kind == TargetKind::Directory {
            continue;
        }
        let first_pass = if workload.op == Op::Trim { workload.size_bytes } else { 0 };
        let bytes =
            trimmed.get(&workload.target.path).map_or(0, |bytes| bytes.saturating_sub(first_pass));
        workload.unwritten_bytes =
            workload.unwritten_bytes.max((bytes > 0).then_some(bytes.min(workload.size_bytes)));
    }
}
