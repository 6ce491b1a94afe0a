//! A record in fio's output formats.

mod figures;
mod json;
mod terse;

use std::str::FromStr;

use super::Translation;
use crate::record::Record;

/// What `--output-format` asks for. Several come out one after the other, as from fio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Terse,
    /// With every bucket of the histograms.
    JsonPlus,
    Json,
    /// iotoll's own report.
    Normal,
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "terse" | "minimal" | "csv" => Ok(Self::Terse),
            "json+" => Ok(Self::JsonPlus),
            "json" => Ok(Self::Json),
            "normal" => Ok(Self::Normal),
            _ => Err("expected normal, json, json+ or terse".to_owned()),
        }
    }
}

/// `report` is the text for [`Shape::Normal`].
pub fn render(
    shapes: &[Shape],
    translation: &Translation,
    record: &Record,
    report: &str,
) -> String {
    let mut shapes = shapes.to_vec();
    shapes.sort();
    shapes.dedup_by(|next, kept| next == kept || (*kept, *next) == (Shape::JsonPlus, Shape::Json));
    let render = |shape| match shape {
        Shape::Terse => terse::render(translation, record),
        Shape::JsonPlus => json::render(translation, record, true),
        Shape::Json => json::render(translation, record, false),
        Shape::Normal => report.to_owned(),
    };
    shapes.into_iter().map(render).collect()
}
