//! The cases that failed, which a report says before anything else.

use crate::failure::FaultKind;
use crate::plan::format::first_few;
use crate::record::{Case, Record, Status};
use crate::report::lists::grouped;

/// A zone map that failed is left to its own verdict.
pub fn is_headline(case: &Case) -> bool {
    case.status == Status::Failed && case.map.is_none()
}

/// Returns one line for each reason.
pub fn lines(record: &Record) -> Vec<String> {
    let failed = record.cases.iter().filter(|case| is_headline(case));
    let line = |(reason, cases): (Option<&str>, Vec<&Case>)| {
        let labels = first_few(&Vec::from_iter(cases.iter().map(|case| case.label.as_str())));
        let wrong_data = [FaultKind::Corrupt, FaultKind::Misplaced, FaultKind::Stale];
        let is_wrong_data = (cases[0].failure.as_ref())
            .is_some_and(|fault| wrong_data.iter().any(|kind| kind.word() == fault.kind));
        let what = if is_wrong_data { "failed verification" } else { "failed" };
        format!("{labels} {what}: {}.", reason.unwrap_or("no reason was recorded"))
    };
    grouped(failed, |case| case.reason.as_deref()).into_iter().map(line).collect()
}
