//! What went wrong in a record, and what may mislead.

use crate::analysis::{Cause, causes};
use crate::plan::format;
use crate::record::{Record, Status};
use crate::report::document::Document;
use crate::report::lists::grouped;

pub fn add(document: &mut Document, record: &Record) {
    failures(document, record);
    for (cases, message, advice) in super::left_out::by_cause(record) {
        document.alert(titled("left out", &cases, record), message, Some(advice.to_owned()));
    }
    findings(document, record);
}

/// Why cases were skipped or failed, once for each reason.
fn failures(document: &mut Document, record: &Record) {
    let cases = record.cases.iter().enumerate();
    let failed = cases.filter(|(_, case)| matches!(case.status, Status::Skipped | Status::Failed));
    let failed = failed.filter(|(_, case)| !super::failures::is_headline(case));
    for (reason, cases) in grouped(failed, |(_, case)| case.reason.as_deref()) {
        let indices: Vec<_> = cases.iter().map(|(index, _)| *index).collect();
        let title = titled(cases[0].1.status.word(), &indices, record);
        document.alert(title, format!("{}.", reason.unwrap_or("no reason was recorded")), None);
    }
}

fn findings(document: &mut Document, record: &Record) {
    for Cause { worst, mut cases, is_uniform } in causes(&record.findings) {
        let mut message = worst.message.clone();
        if !is_uniform {
            // The title has room for only the first few.
            cases.sort_by_key(|case| !worst.cases.contains(case));
            message += &format!(" (This is for {}.)", labels(&worst.cases, record));
        }
        document.alert(titled(&worst.code, &cases, record), message, Some(worst.advice.clone()));
    }
}

fn titled(word: &str, cases: &[usize], record: &Record) -> String {
    if cases.len() >= record.cases.len() {
        word.to_owned()
    } else {
        format!("{word} ({})", labels(cases, record))
    }
}

fn labels(cases: &[usize], record: &Record) -> String {
    format::first_few(&cases.iter().map(|&case| &*record.cases[case].label).collect::<Vec<_>>())
}
