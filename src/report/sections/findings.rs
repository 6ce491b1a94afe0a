//! What went wrong in a record, and what may mislead.

use crate::plan::format;
use crate::record::{Record, Status};
use crate::report::document::Document;
use crate::report::lists::{grouped, joined};

pub fn add(document: &mut Document, record: &Record) {
    failures(document, record);
    findings(document, record);
}

/// Why cases were skipped or failed, once for each reason.
fn failures(document: &mut Document, record: &Record) {
    let cases = record.cases.iter().enumerate();
    let failed = cases.filter(|(_, case)| matches!(case.status, Status::Skipped | Status::Failed));
    for (reason, cases) in grouped(failed, |(_, case)| case.reason.as_deref()) {
        let indices: Vec<_> = cases.iter().map(|(index, _)| *index).collect();
        let title = titled(cases[0].1.status.word(), &indices, record);
        document.alert(title, format!("{}.", reason.unwrap_or("no reason was recorded")), None);
    }
}

/// Findings of one code share their advice, so it is given once.
fn findings(document: &mut Document, record: &Record) {
    /// Beyond this many findings of one code, the rest are only named.
    const MAX_IN_FULL: usize = 3;
    for alike in record.findings.chunk_by(|a, b| a.code == b.code) {
        let (shown, rest) =
            alike.split_at(alike.len().min(if record.is_survey() { 1 } else { MAX_IN_FULL }));
        let others: Vec<_> =
            rest.iter().flat_map(|finding| finding.cases.iter().copied()).collect();
        for (place, finding) in shown.iter().enumerate() {
            let next = shown.get(place + 1);
            let likewise = (next.is_none() && !others.is_empty())
                .then(|| format!("Likewise {}.", labels(&others, record)));
            let advice = next
                .is_none_or(|next| next.advice != finding.advice)
                .then(|| finding.advice.clone());
            let message = joined([Some(finding.message.clone()), likewise], " ");
            document.alert(titled(&finding.code, &finding.cases, record), message, advice);
        }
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
