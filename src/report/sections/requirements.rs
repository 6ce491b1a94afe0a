//! The answer to `--require`.

use crate::plan::Requirement;
use crate::record::{Judgement, Record};
use crate::report::document::{Document, Tone};

pub fn add(document: &mut Document, record: &Record) {
    let evidence = |judgement: &Judgement| {
        let unit = judgement.condition.parse::<Requirement>().ok()?.unit;
        let value = judgement.value.map_or("no such figure".to_owned(), |value| unit.show(value));
        let close = if judgement.close { ", though the limit is inside its interval" } else { "" };
        Some(format!("{} has {value}{close}.", record.cases[judgement.case].label))
    };
    let (met, unmet): (Vec<_>, Vec<_>) =
        record.requirements.iter().partition(|judgement| judgement.met);
    let met =
        met.iter().filter_map(|one| Some(format!("{} is met: {}", one.condition, evidence(one)?)));
    document.lines(Tone::Plain, met);
    for judgement in unmet {
        let title = format!("{} is not met", judgement.condition);
        document.alert(title, evidence(judgement).unwrap_or_default(), None);
    }
}
