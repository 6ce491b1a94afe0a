//! The answer to `--require`.

use crate::record::{Analysed, Judgement};
use crate::report::document::{Document, Tone};

/// Adds the requirements that are met. The others open the report.
pub fn add(document: &mut Document, record: &Analysed) {
    let met = record.requirements.iter().filter(|judgement| judgement.met);
    document.lines(Tone::Plain, met.map(|judgement| sentence(record, judgement)));
}

pub fn unmet(record: &Analysed) -> impl Iterator<Item = String> {
    let unmet = record.requirements.iter().filter(|judgement| !judgement.met);
    unmet.map(|judgement| sentence(record, judgement))
}

fn sentence(
    record: &Analysed,
    Judgement { condition, case, metric, value, met, close }: &Judgement,
) -> String {
    let value = value.map_or("no such figure".to_owned(), |value| metric.unit().show(value));
    let close = if *close { ", though the limit is inside its interval" } else { "" };
    let verdict = if *met { "met" } else { "not met" };
    format!("{condition} is {verdict}: {} has {value}{close}.", record.cases[*case].label)
}
