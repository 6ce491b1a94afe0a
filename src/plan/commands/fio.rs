//! Makes a plan of cases that are spelt out workload by workload.

use crate::failure::{Failure, Result};
use crate::plan::{
    Case, Conduct, KeptFile, Limit, MachineFacts, Plan, Rate, Schedule, TargetFacts, Wish, budget,
    check,
};

/// Wishes that run at the same time, each on the first of its targets. Their limits and rates are
/// those of their manners.
#[derive(Clone, Debug)]
pub struct Group {
    pub label: String,
    pub wishes: Vec<Wish>,
    pub conduct: Conduct,
}

impl Plan {
    /// The groups run in their order, so none may be impossible.
    pub fn of_groups(
        groups: &[Group],
        (targets, kept): (Vec<TargetFacts>, Vec<KeptFile>),
        machine: &MachineFacts,
        schedule: Schedule,
    ) -> Result<Self> {
        check::schedule(&schedule, machine)?;
        let mut plan = Self { targets, kept, cases: Vec::new(), schedule, notes: Vec::new() };
        for Group { label, wishes, conduct } in groups {
            let mut workloads = Vec::new();
            for wish in wishes {
                let target = wish.targets[0];
                let workload =
                    wish.resolve(target, &plan.targets[target], machine, &mut plan.notes);
                let name = wish.manner.name.as_ref().unwrap_or(label);
                check::workload(&workload, wish, &plan, machine).map_err(|why| named(name, why))?;
                workloads.push(workload);
            }
            let case = Case {
                label: label.clone(),
                variant: Vec::new(),
                chain: 0,
                reads_back: None,
                workloads,
                rate: Rate::Unlimited,
                limit: Limit::default(),
                conduct: *conduct,
                skipped: None,
            };
            check::together(&case, &plan, machine).map_err(|why| named(label, why))?;
            plan.cases.push(case);
        }
        plan.notes.sort();
        plan.notes.dedup();
        budget::fit(&mut plan, machine)?;
        Ok(plan)
    }
}

fn named(name: &str, failure: Failure) -> Failure {
    Failure { cause: format!("{name}: {}", failure.cause), ..failure }
}
