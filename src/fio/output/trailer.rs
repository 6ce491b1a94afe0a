//! The toll and the findings after fio's text, in words that no pattern for that text matches.

use crate::plan::format::{digits, nanoseconds};
use crate::record::{Analysed, Finding};
use crate::report::{left_out, printable};

/// Each pair has a word that scripts search for, and what stands in its place.
const REWORDED: [(&str, &str); 5] = [
    ("IOPS", "requests a second"),
    ("B/s", "B a second"),
    ("=", " set to "),
    (": ", "; "),
    ("msec", "ms"),
];

pub fn render(record: &Analysed) -> String {
    let tolls = record.summarised().map(|(index, _, summary)| {
        let Some(cores) = summary.cpu.cores else {
            let (reason, advice) = left_out::explain(&Vec::from_iter(&summary.left_out), record);
            return format!("{}. {reason} {advice}", case_in_words(record, index));
        };
        let each = summary
            .cpu
            .ns_per_io
            .map(|ns| format!(", or {} for each request", nanoseconds(ns.mean)));
        format!(
            "{} cost the whole machine {} cores{}.",
            case_in_words(record, index),
            digits(cores.mean),
            each.unwrap_or_default()
        )
    });
    let findings = record.findings.iter().map(|finding| finding_line(record, finding));
    let line = |text: String| {
        let text = REWORDED
            .iter()
            .fold(printable(&text), |text, (searched, plain)| text.replace(searched, plain));
        format!("# iotoll - {text}\n")
    };
    tolls
        .chain(findings)
        .chain(record.notes.iter().cloned())
        .map(line)
        .fold("\n".to_owned(), |all, one| all + &one)
}

pub fn finding_line(record: &Analysed, finding: &Finding) -> String {
    let place = match finding.cases[..] {
        [only] if record.cases.len() > 1 => format!(" {}.", case_in_words(record, only)),
        _ => String::new(),
    };
    format!("[{}]{place} {} {}", finding.code, finding.message, finding.advice)
}

/// Names a case by its number, since jobs have names such as `read` that scripts search for.
fn case_in_words(record: &Analysed, index: usize) -> String {
    if record.cases.len() == 1 {
        "The I/O".to_owned()
    } else {
        format!("Part {} of {}", index + 1, record.cases.len())
    }
}
