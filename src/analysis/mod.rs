//! Pure functions from a record's settings and raw counters to its figures and verdicts.

mod acceptance;
mod assessment;
mod bill;
mod bottleneck;
mod burst;
mod cluster;
mod compare;
mod compression;
mod contrast;
pub mod coverage;
mod cpu_summary;
mod device_kind;
mod devices;
pub mod diff;
mod disturbance;
mod families;
mod findings;
pub mod gate;
mod io_summary;
mod layers;
mod load_curve;
mod machine;
mod neighbours;
pub mod owners;
mod paired;
mod precision;
mod program_io;
mod projection;
mod ranking;
mod requirement;
mod run_summary;
mod run_times;
mod sequential;
mod statistics;
mod steady_state;
mod stopping;
mod summary;
pub mod tuning;
mod unevicted;
pub mod why;
pub mod zones;

#[cfg(test)]
pub mod testing;

pub use bill::followers;
pub use burst::{Burst, burst, final_bytes_per_second};
pub use device_kind::is_provided;
pub use devices::device_totals;
pub use disturbance::spoilt_trials;
pub use families::RATE_SETTING;
pub use findings::more_trials;
pub use neighbours::needs_trace;
pub use precision::widest_margin;
pub use run_times::{RunTimes, run_times};
pub use statistics::median;
pub use steady_state::{rate_over_time, settling};
pub use stopping::last_round_needed;
pub use unevicted::skip_unevicted_reads;
pub use why::drop_bystanders_samples;

use std::borrow::Cow;

use crate::record::{Analysed, Case, Record, Summary};
use bill::Bill;
use findings::Subject;
use machine::Machine;

/// The cases as one machine ran them. Each has a bill and a summary, if it was measured.
struct Billed<'a> {
    machine: Machine<'a>,
    cases: Cow<'a, [Case]>,
    bills: Vec<Option<Bill>>,
    summaries: Vec<Option<Summary>>,
}

impl<'a> Billed<'a> {
    fn of(machine: Machine<'a>, cases: Cow<'a, [Case]>) -> Self {
        let bills = cases.iter().map(|case| Bill::of(case, &machine)).collect();
        Self::with(machine, cases, bills)
    }

    fn with(machine: Machine<'a>, cases: Cow<'a, [Case]>, bills: Vec<Option<Bill>>) -> Self {
        let summary =
            |(case, bill): (_, &Option<_>)| Some(summary::of(case, bill.as_ref()?, &machine));
        let summaries = cases.iter().zip(&bills).map(summary).collect();
        Self { machine, cases, bills, summaries }
    }
}

/// Derives everything from a record. Each step may use the results of those before it.
pub fn analyse(raw: &Record) -> Analysed<'_> {
    let (whole, hosts) = match &raw.cluster {
        Some(cluster) => cluster::billed(raw, cluster),
        None => (Billed::of(Machine::of(raw), Cow::from(&raw.cases)), Vec::new()),
    };
    let mut record = Analysed::blank(raw);
    for (case, summary) in record.cases.iter_mut().zip(&whole.summaries) {
        case.summary.clone_from(summary);
    }
    record.gate_checks = gate::checks(&record, &whole.bills);
    record.gate = gate::outcome(&record).map(|outcome| outcome.gate());
    record.comparisons = compare::compare(&record, &whole.bills);
    let subjects = Subject::all(&record, &whole);
    let by_host = Vec::from_iter(hosts.iter().flat_map(|host| Subject::all(&record, host)));
    record.findings =
        findings::find(&subjects, if hosts.is_empty() { &subjects } else { &by_host });
    record.explanations = why::explain(&record);
    record.requirements = requirement::judge(&record);
    record.projections = projection::project(&record);
    record.cost_models = projection::fit_costs(&record);
    record.load_curves = load_curve::of(&record);
    zones::fit_maps(&mut record);
    record.acceptance = acceptance::of(&record);
    record.tuning = tuning::of(raw);
    record.layers = layers::of(&record);
    record.assessment = assessment::of(&record);
    record.rankings = ranking::of(&record, &whole.bills);
    record.compression = compression::of(&record);
    record
}

/// Returns the figures of one case on the record's machine. The case need not be among its own.
pub fn summarise(case: &Case, record: &Record) -> Option<Summary> {
    let machine = Machine::of(record);
    Some(summary::of(case, &Bill::of(case, &machine)?, &machine))
}
