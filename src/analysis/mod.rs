//! Pure functions from a record's settings and raw counters to its figures and verdicts.

mod bill;
mod compare;
mod devices;
pub mod diff;
mod findings;
mod highlights;
mod layers;
mod machine;
mod projection;
mod requirement;
mod roles;
mod statistics;
mod steadiness;
mod summary;
pub mod tuning;
pub mod zones;

#[cfg(test)]
pub mod testing;

pub use compare::widest_margin;
pub use devices::moved_by;
pub use statistics::median;
pub use steadiness::{Stretch, settling, stretches};

use crate::record::Record;

/// Fills in, or replaces, everything that is derived.
pub fn analyse(record: &mut Record) {
    let bills: Vec<_> =
        record.cases.iter().map(|case| bill::Bill::of(case, &record.background)).collect();
    for (case, bill) in record.cases.iter_mut().zip(&bills) {
        case.summary = bill
            .as_ref()
            .map(|bill| summary::summarise(case, bill, &record.host, &record.settings));
    }
    record.comparisons = compare::compare(record, &bills);
    record.findings = findings::find(record, &bills);
    record.requirements = requirement::judge(record);
    record.projections = projection::project(record);
    record.cost_models = projection::fit_costs(record);
    zones::analyse(record);
    tuning::analyse(record);
    record.layers = layers::of(record);
    record.highlights = highlights::of(record);
}
