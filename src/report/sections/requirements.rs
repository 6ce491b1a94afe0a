//! The answers to `--project` and `--require`.

use crate::plan::Requirement;
use crate::plan::format::{PLAIN, digits};
use crate::record::{Judgement, Record};
use crate::report::describe::{cells, with_interval};
use crate::report::document::Column::{Margin, Number, Text};
use crate::report::document::{Document, Tone};
use crate::report::lists::joined;

pub fn add(document: &mut Document, record: &Record) {
    projections(document, record);
    requirements(document, record);
}

fn projections(document: &mut Document, record: &Record) {
    let rows = record.projections.iter().map(|projection| {
        let differences = projection.differences.iter().map(|difference| {
            let more = difference.more_cores;
            let sign = if more.mean >= 0.0 { "+" } else { "" };
            Some(format!(
                "{sign}{} against {}",
                with_interval(more, PLAIN),
                record.cases[difference.baseline].label
            ))
        });
        let mut row = vec![projection.rate.clone(), record.cases[projection.case].label.clone()];
        row.extend(cells(Some(projection.cores), PLAIN));
        row.extend([
            format!("{}%", digits(projection.cores.mean * 100.0)),
            joined(differences, "; "),
        ]);
        row
    });
    if !record.projections.is_empty() {
        document.heading("Projection (an extrapolation from the cost at the measured speed)");
    }
    document.table(
        &[
            Text("at"),
            Text("case"),
            Number("cores"),
            Margin,
            Number("of a core"),
            Text("difference"),
        ],
        rows,
    );
}

fn requirements(document: &mut Document, record: &Record) {
    let told = |judgement: &Judgement| {
        let unit = judgement.condition.parse::<Requirement>().ok()?.unit;
        let value = judgement.value.map_or("no such figure".to_owned(), |value| unit.show(value));
        let close = if judgement.close { ", though the limit is inside its interval" } else { "" };
        Some(format!("{} has {value}{close}.", record.cases[judgement.case].label))
    };
    let (met, unmet): (Vec<_>, Vec<_>) =
        record.requirements.iter().partition(|judgement| judgement.met);
    document.lines(
        Tone::Plain,
        met.iter().filter_map(|judgement| {
            Some(format!("{} is met: {}", judgement.condition, told(judgement)?))
        }),
    );
    for judgement in unmet {
        document.alert(
            format!("{} is not met", judgement.condition),
            told(judgement).unwrap_or_default(),
            None,
        );
    }
}
