//! What went wrong in a record, and what may mislead.

use crate::plan::format;
use crate::record::{Analysed, Status};
use crate::report::document::Document;
use crate::report::lists::grouped;

pub fn add(document: &mut Document, record: &Analysed) {
    failures(document, record);
    for (cases, message, advice) in super::left_out::by_cause(record) {
        document.alert(titled("left out", &cases, record), message, Some(advice.to_owned()));
    }
    for finding in &record.findings {
        // The message has the figures of the worst case, so that is the one to name.
        let title = match finding.worst_case {
            Some(worst) => {
                let others = format::plural(finding.cases.len().saturating_sub(1) as u64, "other");
                format!("{} ({}, and {others})", finding.code, record.cases[worst].label)
            }
            None => titled(finding.code, &finding.cases, record),
        };
        document.alert(title, finding.message.clone(), Some(finding.advice.clone()));
    }
}

/// Says why cases were skipped or failed, once for each reason.
fn failures(document: &mut Document, record: &Analysed) {
    let cases = record.cases.iter().enumerate();
    let failed = cases.filter(|(_, case)| matches!(case.status, Status::Skipped | Status::Failed));
    let failed = failed.filter(|(_, case)| !super::failures::is_headline(case));
    for (reason, cases) in grouped(failed, |(_, case)| case.reason.as_deref()) {
        let indices: Vec<_> = cases.iter().map(|(index, _)| *index).collect();
        let title = titled(cases[0].1.status.word(), &indices, record);
        document.alert(title, format!("{}.", reason.unwrap_or("no reason was recorded")), None);
    }
}

fn titled(word: &str, cases: &[usize], record: &Analysed) -> String {
    if cases.len() >= record.cases.len() {
        return word.to_owned();
    }
    let labels: Vec<_> = cases.iter().map(|&case| &*record.cases[case].label).collect();
    format!("{word} ({})", format::first_few(&labels))
}
