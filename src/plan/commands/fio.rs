//! Makes a plan of cases that are spelt out workload by workload.

use crate::failure::Result;
use crate::plan::{
    Case, DataFile, MachineFacts, Plan, RunControl, Schedule, TargetFacts, WorkloadSpec, check,
    resource_limits,
};

/// Specs that run at the same time, each on the first of its targets. Each has its own
/// limit and rate.
#[derive(Clone, Debug)]
pub struct Group {
    pub label: String,
    /// Each with where it was written, for errors.
    pub specs: Vec<(String, WorkloadSpec)>,
    pub run_control: RunControl,
}

impl Plan {
    /// The groups run in their order, so none may be impossible.
    pub fn of_groups(
        groups: &[Group],
        (targets, data_files): (Vec<TargetFacts>, Vec<DataFile>),
        machine: &MachineFacts,
        schedule: Schedule,
    ) -> Result<Self> {
        check::schedule(&schedule, machine)?;
        let mut plan = Self { targets, data_files, schedule, ..Self::default() };
        for Group { label, specs, run_control } in groups {
            let mut workloads = Vec::new();
            for (origin, spec) in specs {
                let target = spec.targets[0];
                let workload =
                    spec.resolve(target, &plan.targets[target], machine, &mut plan.notes);
                check::workload(&workload, spec, &plan, machine)
                    .map_err(|why| why.within(origin))?;
                workloads.push(workload);
            }
            let case = Case {
                label: label.clone(),
                workloads,
                run_control: *run_control,
                ..Case::default()
            };
            check::together(&case, &plan, machine).map_err(|why| why.within(label))?;
            plan.cases.push(case);
        }
        plan.notes.sort();
        plan.notes.dedup();
        resource_limits::fit(&mut plan, machine)?;
        Ok(plan)
    }
}
