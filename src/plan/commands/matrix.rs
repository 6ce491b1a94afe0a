//! Expands lists of settings into cases.

use std::str::FromStr;

use itertools::Itertools;

use super::duplicates;
use crate::failure::{Failure, Result};
use crate::plan::{
    Case, Flush, Limit, MachineFacts, Op, Plan, Schedule, Setting, TargetFacts, WorkloadSpec,
    check, ranks, resource_limits,
};

pub(super) const MAX_CASES: usize = 512;

/// A spec, and the lists of settings whose combinations each make a case of it.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub base: WorkloadSpec,
    pub lists: Vec<Vec<Setting>>,
}

pub struct Combination<S> {
    pub settings: Vec<S>,
    /// The settings from lists of several values, which set the case apart.
    pub variant: Vec<S>,
    pub chain: usize,
}

/// The `operations` vary fastest, so that each chain is a run of neighbours. Empty lists are left out.
pub fn combinations<S: Clone>(lists: &[Vec<S>], operations: &[S]) -> Result<Vec<Combination<S>>> {
    let lists = lists.iter().map(Vec::as_slice).chain([operations]);
    let lists = lists.filter(|list| !list.is_empty()).collect_vec();
    let count = lists.iter().fold(1usize, |count, list| count.saturating_mul(list.len()));
    require!(
        count <= MAX_CASES,
        "the lists make {count} cases, and the limit is {MAX_CASES}",
        "shorten them",
    );
    let combination = |(number, settings): (usize, Vec<S>)| {
        let varied = settings.iter().zip(&lists).filter(|(_, list)| list.len() > 1);
        let variant = varied.map(|(setting, _)| setting.clone()).collect();
        Combination { settings, variant, chain: number / operations.len().max(1) }
    };
    let all = lists.iter().map(|list| list.iter().cloned()).multi_cartesian_product();
    Ok(all.enumerate().map(combination).collect())
}

/// A case before its defaults are filled in.
pub struct CaseSpec {
    pub label: Option<String>,
    pub variant: Vec<Setting>,
    pub chain: usize,
    pub spec: WorkloadSpec,
}

impl CaseSpec {
    /// A short, flushed, sequential write that tells how slow the medium is.
    pub fn of_pilot(base: WorkloadSpec, target: &TargetFacts, limit: Limit) -> Self {
        // Without direct I/O the time limit would bound only the copying, not the writing.
        let flush = if target.direct.is_ok() { Flush::End } else { Flush::Every(1) };
        let spec = WorkloadSpec { op: Op::Write, flush, limit, ..base };
        Self { label: None, variant: Vec::new(), chain: 0, spec }
    }
}

impl Matrix {
    pub fn plan(
        &self,
        targets: Vec<TargetFacts>,
        machine: &MachineFacts,
        schedule: Schedule,
    ) -> Result<Plan> {
        assemble(self.cases()?, targets, machine, schedule)
    }

    /// Returns the values that were given for one option.
    pub fn values<T: FromStr>(&self, name: &str) -> Vec<T> {
        let settings = self.lists.iter().flatten().filter(|setting| setting.option.name == name);
        settings.map(Setting::value).collect()
    }

    fn cases(&self) -> Result<Vec<CaseSpec>> {
        let is_operations = |list: &Vec<Setting>| list.iter().any(|one| one.option.name == "op");
        let (operations, others): (Vec<_>, Vec<_>) =
            self.lists.iter().cloned().partition(is_operations);
        let must_queue = self.values::<u32>("depth").iter().any(|depth| *depth > 1);
        let case_spec = |Combination { settings, variant, chain }| {
            let base = WorkloadSpec { must_queue, ..self.base.clone() };
            let spec = settings.iter().fold(base, WorkloadSpec::with);
            CaseSpec { label: None, variant, chain, spec }
        };
        Ok(combinations(&others, &operations.concat())?.into_iter().map(case_spec).collect())
    }
}

/// Resolves and checks every case. An impossible one is skipped, unless none is possible.
pub fn assemble(
    mut cases: Vec<CaseSpec>,
    targets: Vec<TargetFacts>,
    machine: &MachineFacts,
    schedule: Schedule,
) -> Result<Plan> {
    check::schedule(&schedule, machine)?;
    let mut plan = Plan { targets, schedule, ..Plan::default() };
    shrink_default_block(&mut cases, &plan, machine);
    let is_matrix = cases.iter().all(|case_spec| case_spec.label.is_none());
    let mut first_failure = None;
    for case_spec in cases {
        let mut case = resolve(&case_spec, &mut plan, machine);
        if let Err(failure) = check::case(&case, &case_spec.spec, &plan, machine) {
            case.skipped = Some(failure.to_string());
            first_failure.get_or_insert(failure);
        }
        plan.cases.push(case);
    }
    if let (Some(failure), None) = (first_failure, plan.runnable().next()) {
        return Err(failure);
    }
    if is_matrix {
        duplicates::remove(&mut plan);
    }
    plan.fitted(machine)
}

impl Plan {
    /// Takes this rank's part of the cases, and fits that to the machine.
    pub(super) fn fitted(mut self, machine: &MachineFacts) -> Result<Self> {
        self.notes.sort();
        self.notes.dedup();
        ranks::take(&mut self)?;
        let rank_info = self.schedule.rank_info;
        resource_limits::fit(&mut self, machine).map_err(|why| rank_info.explain_share(why))?;
        Ok(self)
    }
}

/// The block shrinks for all the cases alike, or they would differ in more than was asked.
fn shrink_default_block(cases: &mut [CaseSpec], plan: &Plan, machine: &MachineFacts) {
    let limits = cases.iter().flat_map(|CaseSpec { spec, .. }| {
        spec.targets
            .iter()
            .filter_map(|&target| spec.engine_block_limit(&plan.targets[target], machine))
    });
    let Some(largest) = limits.min() else { return };
    for CaseSpec { spec, .. } in cases.iter_mut().filter(|case_spec| case_spec.spec.block.is_none())
    {
        spec.block = Some(spec.block().min(largest));
    }
}

fn resolve(case_spec: &CaseSpec, plan: &mut Plan, machine: &MachineFacts) -> Case {
    let CaseSpec { spec, variant, chain, .. } = case_spec;
    let resolve =
        |&index: &usize| spec.resolve(index, &plan.targets[index], machine, &mut plan.notes);
    let mut workloads: Vec<_> = spec.targets.iter().map(resolve).collect();

    let writer = plan.cases.last().filter(|previous| {
        let wrote = previous.skipped.is_none() && previous.workloads[0].op == Op::Write;
        previous.chain == *chain && wrote && spec.op == Op::Read
    });
    for (read, write) in workloads.iter_mut().zip(writer.iter().flat_map(|case| &case.workloads)) {
        read.allocation = write.allocation;
    }
    Case {
        label: case_spec.label.clone().unwrap_or_else(|| Case::label_of(variant, &workloads[0])),
        variant: variant.clone(),
        chain: *chain,
        reads_back: writer.map(|_| plan.cases.len() - 1),
        workloads,
        rate: spec.rate,
        limit: spec.limit,
        ..Case::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, directory, machine, schedule};
    use crate::plan::{Bytes, EngineKind, Mode};

    fn plan(target: TargetFacts, lists: Vec<Vec<Setting>>) -> Result<Plan> {
        Matrix { base: WorkloadSpec::default(), lists }.plan(vec![target], &machine(), schedule())
    }

    #[test]
    fn reads_follow_their_writes_in_a_chain() {
        let ops = vec![Setting::new("op", Op::Write), Setting::new("op", Op::Read)];
        let modes = vec![Setting::new("mode", Mode::Direct), Setting::new("mode", Mode::Buffered)];
        let plan = plan(directory(), vec![ops, modes]).unwrap();
        let labels: Vec<_> = plan.cases.iter().map(|case| &case.label).collect();
        assert_eq!(labels, ["direct write", "direct read", "buffered write", "buffered read"]);
        assert_eq!(plan.chains(), [[0, 1], [2, 3]]);
        assert_eq!(plan.cases[3].reads_back, Some(2));
        assert_eq!(plan.volumes().len(), 1, "nothing needs a filled file");
    }

    #[test]
    fn an_impossible_case_is_an_error_alone_and_a_skipped_row_in_a_list() {
        let (odd, even) = (Setting::new("bs", Bytes(1000).0), Setting::new("bs", Bytes(4096).0));
        let failure = plan(device(), vec![vec![odd.clone()]]).unwrap_err();
        assert!(failure.cause.contains("multiple of 512"), "{failure}");
        let plan = plan(device(), vec![vec![odd, even]]).unwrap();
        assert_eq!(plan.cases[0].skipped, Some(failure.to_string()));
        assert_eq!(plan.cases[1].skipped, None);
    }

    #[test]
    fn auto_keeps_one_engine_across_a_sweep_of_depths() {
        let engines = |depths: &[u32]| -> Vec<_> {
            let plan = plan(
                device(),
                vec![depths.iter().copied().map(|value| Setting::new("depth", value)).collect()],
            );
            plan.unwrap().cases.iter().map(|case| case.workloads[0].engine).collect()
        };
        assert_eq!(engines(&[1]), [EngineKind::Sync]);
        assert_eq!(engines(&[1, 8]), [EngineKind::Uring; 2]);
    }
}
