//! The answer to `--project`.

use crate::plan::format::PLAIN;
use crate::record::{Analysed, Metric};
use crate::report::describe::with_interval;
use crate::report::document::Document;
use crate::report::lists::joined;
use crate::report::table::Row;

pub fn add(document: &mut Document, record: &Analysed) {
    if !record.projections.is_empty() {
        document.heading("Projection (an extrapolation from the cost at the measured speed)");
    }
    document.table(record.projections.iter().map(|projection| {
        let differences = projection.differences.iter().map(|difference| {
            let sign = if difference.more_cores.mean >= 0.0 { "+" } else { "" };
            let baseline = &record.cases[difference.baseline].label;
            format!("{sign}{} against {baseline}", with_interval(difference.more_cores, PLAIN))
        });
        Row::new("at", &projection.rate)
            .text("case", record.cases[projection.case].label.clone())
            .metric(Metric::Cores, record.load(), Some(projection.cores))
            .text("difference", joined(differences, "; "))
    }));
}
