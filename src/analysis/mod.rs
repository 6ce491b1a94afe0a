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
mod paired;
mod precision;
mod program_io;
mod projection;
mod ranking;
mod requirement;
mod run_summary;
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
pub use findings::{command_of, more_trials};
pub use precision::widest_margin;
pub use statistics::median;
pub use steady_state::{rate_over_time, settling};
pub use stopping::last_round_needed;
pub use unevicted::skip_unevicted_reads;
pub use why::drop_bystanders_samples;

use crate::record::Record;
use bill::Bill;

/// Fills in, or replaces, everything that is derived.
pub fn analyse(record: &mut Record) {
    if let Some(hosts) = record.cluster.clone() {
        return cluster::analyse(record, &hosts);
    }
    let bills = summarise(record);
    let subjects = findings::Subject::all(record, &bills, None);
    record.findings = findings::find(&subjects, &subjects);
    conclude(record);
}

/// For a record of one machine. Returns each case's bill.
fn summarise(record: &mut Record) -> Vec<Option<Bill>> {
    let bills: Vec<_> = record.cases.iter().map(|case| Bill::of(case, record)).collect();
    summarise_with(record, &bills);
    bills
}

fn summarise_with(record: &mut Record, bills: &[Option<Bill>]) {
    for (index, bill) in bills.iter().enumerate() {
        let summary = bill.as_ref().map(|bill| summary::of(&record.cases[index], bill, record));
        record.cases[index].summary = summary;
    }
    record.gate_checks = gate::checks(record, bills);
    record.gate = gate::outcome(record).map(|outcome| outcome.gate());
    record.comparisons = compare::compare(record, bills);
}

/// All that follows from the summaries and the findings.
fn conclude(record: &mut Record) {
    record.explanations = why::explain(record);
    record.requirements = requirement::judge(record);
    record.projections = projection::project(record);
    record.cost_models = projection::fit_costs(record);
    record.load_curves = load_curve::of(record);
    zones::analyse(record);
    record.acceptance = acceptance::of(record);
    record.tuning = tuning::of(record);
    record.layers = layers::of(record);
    record.assessment = assessment::of(record);
    record.rankings = ranking::of(record);
    record.compression = compression::of(record);
}
