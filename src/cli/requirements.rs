//! `--require`: whether a plan can answer a condition, and whether a record meets it.

use super::Status;
use crate::failure::{Failure, Kind, Result};
use crate::plan::{Flush, FlushWith, Op, Plan, Rate, Workload};
use crate::record::{Analysed, Metric, Requests, Requirement};

pub fn check_met(record: &Analysed) -> Result<Status> {
    for condition in &record.settings.require {
        let judged = || record.requirements.iter().filter(|one| one.condition == *condition);
        if judged().count() == 0 || judged().any(|judgement| !judgement.met) {
            return Err(Failure::without_cure(Kind::Unmet, format!("{condition} is not met")));
        }
    }
    Ok(0)
}

/// Refuses a condition on a stream that none of the records has.
pub fn check_named_in(requirements: &[Requirement], records: &[Analysed]) -> Result<()> {
    let workloads =
        || records.iter().flat_map(|record| &record.cases).flat_map(|case| &case.workloads);
    let is_known = |job: &String| {
        workloads().filter_map(|one| one.name.as_ref()).any(|name| name.to_lowercase() == *job)
    };
    let unknown = requirements
        .iter()
        .filter(|one| !one.names_call())
        .find_map(|one| Some(no_such_job(one.job.as_ref().filter(|job| !is_known(job))?, one)));
    unknown.map_or(Ok(()), Err)
}

fn no_such_job(job: &str, requirement: &Requirement) -> Failure {
    let cause = format!("no figure or stream is called '{job}', in {}", requirement.text);
    if requirement.names_call() {
        return Failure::usage(cause, "add --why, which times system calls");
    }
    Failure::usage(cause, "begin with a figure, or with the name of a job's section")
}

/// Refuses a condition that no case of the plan could have a figure for.
pub fn check_answerable(requirement: &Requirement, plan: &Plan) -> Result<()> {
    let is_meant = |workload: &&Workload| {
        requirement.job.is_none()
            || workload.name.as_deref().map(str::to_lowercase) == requirement.job
    };
    let workloads = || plan.runnable().flat_map(|(_, case)| &case.workloads).filter(is_meant);
    if requirement.names_call() && plan.schedule.why {
        return Ok(());
    } else if let (Some(job), None) = (&requirement.job, workloads().next()) {
        return Err(no_such_job(job, requirement));
    } else if plan.file_works().next().is_some() {
        return Ok(());
    }
    let any = |test: fn(Op) -> bool| workloads().any(|workload| test(workload.op));
    let (answerable, needs) = match requirement.requests {
        Some(Requests::Read) => (any(|op| matches!(op, Op::Read | Op::Mixed)), "--op read"),
        Some(Requests::Write) => (any(Op::writes_data), "--op write"),
        Some(Requests::Flush) => {
            let flushes = |w: &Workload| {
                w.op.writes_data() && w.flush != Flush::Never && w.flush_with != FlushWith::Dsync
            };
            let needs = "--op write --flush 1 (with dsync, the flush is in write.p99)";
            (workloads().any(flushes), needs)
        }
        Some(Requests::Trim) => (any(|op| op == Op::Trim), "--op trim"),
        Some(Requests::FromDue) => {
            let is_paced = plan.runnable().any(|(_, case)| case.rate != Rate::Unlimited);
            (is_paced || workloads().any(|workload| workload.pacing.iops.is_some()), "--rate")
        }
        None => (requirement.metric != Metric::Headroom || plan.schedule.headroom, "--headroom"),
    };
    if answerable {
        return Ok(());
    }
    let cause = format!("nothing in this run has the figure for {}", requirement.text);
    Err(Failure::usage(cause, format!("add {needs}, or change the condition")))
}
