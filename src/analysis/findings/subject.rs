//! What a rule's check is given, and what it returns.

use serde_json::Value;

use crate::advice::Advice;
use crate::analysis::Billed;
use crate::analysis::bill::{Bill, cpu_of};
use crate::analysis::machine::Machine;
use crate::record::{Analysed, Case, CpuCounters, Summary, Trial, Workload, WorkloadCounters};

/// One case under examination.
pub struct Subject<'a> {
    pub record: &'a Analysed<'a>,
    /// Under MPI, `case` is only this machine's part of the record's case.
    pub machine: &'a Machine<'a>,
    pub index: usize,
    pub case: &'a Case,
    pub summary: &'a Summary,
    pub bill: &'a Bill,
    pub trials: Vec<&'a Trial>,
}

/// What a check found in one case.
pub struct Occurrence {
    /// A JSON object of the figures behind the message.
    pub evidence: Value,
    pub message: String,
    pub advice: Advice,
    /// Occurrences of one check become one finding, unless this key tells them apart.
    pub cause: String,
    /// The finding quotes the occurrence with the largest extent.
    pub extent: f64,
}

pub fn found(evidence: Value, message: impl Into<String>, advice: impl Into<Advice>) -> Occurrence {
    Occurrence {
        evidence,
        message: message.into(),
        advice: advice.into(),
        cause: String::new(),
        extent: 0.0,
    }
}

impl Occurrence {
    pub fn cause(self, cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), ..self }
    }

    pub fn extent(self, extent: f64) -> Self {
        Self { extent, ..self }
    }
}

impl<'a> Subject<'a> {
    /// Returns each case that has figures.
    pub(in crate::analysis) fn all(record: &'a Analysed, billed: &'a Billed) -> Vec<Self> {
        let Billed { machine, cases, bills, summaries } = billed;
        let subject = |(index, case): (usize, &'a Case)| {
            let (bill, summary) = (bills[index].as_ref()?, summaries[index].as_ref()?);
            Some(Self { record, machine, index, case, summary, bill, trials: case.measured() })
        };
        cases.iter().enumerate().filter_map(subject).collect()
    }

    /// Returns the counters of every workload in every trial.
    pub fn counters(&self) -> impl Iterator<Item = &WorkloadCounters> {
        self.trials.iter().flat_map(|trial| trial.workloads())
    }

    pub fn cpu_counters(&self) -> impl Iterator<Item = &'a CpuCounters> {
        self.trials.iter().map(|trial| cpu_of(trial))
    }

    /// Returns the first workload that touches its target and satisfies `test`.
    pub fn workload(&self, test: impl Fn(&Workload) -> bool) -> Option<&Workload> {
        self.case.workloads.iter().find(|workload| workload.engine().does_io() && test(workload))
    }

    pub fn tape_workload(&self) -> Option<&Workload> {
        self.workload(|workload| workload.target.tape.is_some())
    }

    pub fn trial_seconds(&self) -> f64 {
        self.summary.wall_seconds / f64::from(self.summary.trials)
    }
}
