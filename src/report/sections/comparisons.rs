//! The table of comparisons or of a gate's checks, and the sentences that explain them.

use itertools::Itertools;

use super::{huge_pages, why};
use crate::analysis;
use crate::plan::format::{self, digits, first_few, percent};
use crate::record::{Analysed, Compression, Contrast, CostModel, Verdict};
use crate::report::describe::{factor, factor_interval};
use crate::report::document::{Document, Tone};
use crate::report::gate;
use crate::report::table::{Column, Row};

pub fn add(document: &mut Document, record: &Analysed) {
    if let Some(outcome) = analysis::gate::outcome(record) {
        gate::table(document, &outcome.contrasts);
    }
    let explanations = record.explanations.iter().flat_map(|one| {
        let labels = [one.baseline, one.other].map(|case| record.cases[case].label.as_str());
        why::sentences(&one.difference, labels)
    });
    document.lines(Tone::Plain, explanations.chain(record.compression.map(compression)));
}

/// Adds every comparison, though the answer has the ones that were asked for.
pub fn details(document: &mut Document, record: &Analysed) {
    // A gate has its checks, and the layers have their steps.
    if record.gate.is_none() && record.layers.is_none() {
        table(document, record);
    }
    document.lines(Tone::Plain, record.cost_models.iter().map(|model| cost(model, record)));
}

fn table(document: &mut Document, record: &Analysed) {
    let all = &record.comparisons;
    let pairs = all.chunk_by(|a, b| (a.baseline, a.other, &a.job) == (b.baseline, b.other, &b.job));
    document.table(pairs.map(|pair| {
        let row = Row::new("case", &record.cases[pair[0].other].label)
            .text("stream", pair[0].job.clone())
            .text("against", record.cases[pair[0].baseline].label.clone());
        record.load().judged_metrics().iter().fold(row, |row, &metric| {
            let contrast = pair.iter().map(|one| one.contrast).find(|one| one.metric == metric);
            let (verdict, interval) = contrast.map(cells).unzip();
            row.text(metric.title(record.load()), verdict).cell(Column::MinorMargin, interval)
        })
    }));
    let has = |verdict| all.iter().any(|one| one.contrast.verdict == verdict);
    let same = format!("\"same\" means within {}.", percent(record.settings.margin()));
    let unclear =
        "\"unclear\" means that the trials vary too much to judge so many figures at once."
            .to_owned();
    let notes = [has(Verdict::Same).then_some(same), has(Verdict::Unsure).then_some(unclear)];
    let notes = notes.into_iter().flatten().join(" ");
    document.lines(Tone::Quiet, (!notes.is_empty()).then_some(notes));
}

/// Returns the verdict, and the interval of a clear one.
fn cells(Contrast { ratio, verdict, .. }: Contrast) -> (String, String) {
    let (ratio, way) = match verdict {
        Verdict::Same => return ("same".to_owned(), String::new()),
        Verdict::Unsure => return ("unclear".to_owned(), String::new()),
        Verdict::Higher => (ratio, "higher"),
        Verdict::Lower => (ratio.inverse(), "lower"),
    };
    (format!("{}x {way}", factor(ratio.mean)), factor_interval(ratio).trim_start().to_owned())
}

fn compression(Compression { ratio, compresses }: Compression) -> String {
    let meaning =
        if compresses { "compresses" } else { "does not compress, or the tape is not the limit" };
    format!("Zeros were written {}x as fast as random data: the drive {meaning}.", digits(ratio))
}

fn cost(model: &CostModel, record: &Analysed) -> String {
    let fit = match model.worst_error_share {
        Some(share) => format!("within {}", percent(share)),
        None => "from only two block sizes, so unchecked".to_owned(),
    };
    let [per_io, per_kib] = [model.ns_per_io, model.ns_per_byte * 1024.0].map(format::nanoseconds);
    let cases = || model.cases.iter().map(|&case| &record.cases[case]);
    let labels = first_few(&cases().map(|case| case.label.as_str()).collect_vec());
    let pages = huge_pages::caveat(cases());
    format!("For {labels}, the CPU cost is {per_io} per I/O plus {per_kib} per KiB ({fit}){pages}.")
}
