//! Makes a plan of cases that are spelt out workload by workload.

use crate::failure::{Failure, Result};
use crate::plan::{
    Case, DataFile, FileRegion, Limit, MachineFacts, Plan, RunControl, Schedule, Setting,
    TargetFacts, TargetKind, WorkloadSpec, check,
};

/// This setting names a case's group, where a job file has several.
pub const JOB_SETTING: &str = "job";

/// Specs that run at the same time, each on the first of its targets. Each has its own
/// limit and rate.
#[derive(Clone, Debug)]
pub struct Group {
    pub label: String,
    /// Each spec comes with the place where it was written, for errors.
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
        for group in groups {
            let case = plan.case_of(group, machine)?;
            plan.cases.push(case);
        }
        plan.fitted(machine)
    }

    /// Runs the groups, which are written for target 0, on each of the targets in turn.
    pub fn of_groups_on_each(
        groups: &[Group],
        (targets, each_target): (Vec<TargetFacts>, Vec<Setting>),
        limit: Limit,
        machine: &MachineFacts,
        schedule: Schedule,
    ) -> Result<Self> {
        check::schedule(&schedule, machine)?;
        if let Some(other) = targets.iter().find(|target| target.kind != TargetKind::Directory) {
            let cause = format!("a job runs in scratch files, and {} is no directory", other.name);
            return Err(Failure::usage(
                cause,
                "name a directory, or run the job with `iotoll fio`",
            ));
        }
        let mut plan = Self { targets, schedule, ..Self::default() };
        for (target, setting) in each_target.iter().enumerate() {
            for group in groups {
                let case = plan.case_of(&group.on(target), machine)?;
                let variant = Vec::from_iter((each_target.len() > 1).then(|| setting.clone()));
                let job = (groups.len() > 1).then(|| (JOB_SETTING, group.label.clone()));
                let labels: Vec<_> = variant
                    .iter()
                    .map(Setting::label)
                    .chain((variant.is_empty() || job.is_some()).then(|| group.label.clone()))
                    .collect();
                plan.cases.push(Case {
                    label: labels.join(" "),
                    variant,
                    other_variant: Vec::from_iter(job),
                    chain: target,
                    limit,
                    ..case
                });
            }
        }
        plan.fitted(machine)
    }

    fn case_of(
        &mut self,
        Group { label, specs, run_control }: &Group,
        machine: &MachineFacts,
    ) -> Result<Case> {
        let mut workloads = Vec::new();
        for (origin, spec) in specs {
            let target = spec.targets[0];
            let workload = spec.resolve(target, &self.targets[target], machine, &mut self.notes);
            check::workload(&workload, spec, self, machine).map_err(|why| why.within(origin))?;
            workloads.push(workload);
        }
        let case =
            Case { label: label.clone(), workloads, run_control: *run_control, ..Case::default() };
        check::together(&case, self, machine).map_err(|why| why.within(label))?;
        Ok(case)
    }
}

impl Group {
    fn on(&self, target: usize) -> Self {
        let mut group = self.clone();
        for (_, spec) in &mut group.specs {
            spec.targets = vec![target];
            if let Some(files) = &mut spec.access.files {
                files.parts =
                    files.parts.iter().map(|&part| FileRegion { target, ..part }).collect();
            }
        }
        group
    }
}
