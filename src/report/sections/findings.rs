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
        let worst =
            finding.worst_case.map(|case| format!(" (This is for {}.)", record.cases[case].label));
        let message = finding.message.clone() + &worst.unwrap_or_default();
        document.alert(
            titled(finding.code, &finding.cases, record),
            message,
            Some(finding.advice.clone()),
        );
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
