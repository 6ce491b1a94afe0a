//! A record in fio's output formats.

mod json;
mod stats;
mod terse;

use std::str::FromStr;

use super::Translation;
use crate::record::Record;

/// What `--output-format` asks for. Several come out one after the other, as from fio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputFormat {
    Terse,
    /// With every bucket of the histograms.
    JsonPlus,
    Json,
    /// iotoll's own report.
    Normal,
}

impl FromStr for OutputFormat {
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

/// `report` is the text for [`OutputFormat::Normal`].
pub fn render(
    formats: &[OutputFormat],
    translation: &Translation,
    record: &Record,
    report: &str,
) -> String {
    let mut formats = formats.to_vec();
    formats.sort();
    formats.dedup_by(|next, previous| {
        next == previous || (*previous, *next) == (OutputFormat::JsonPlus, OutputFormat::Json)
    });
    let render = |format| match format {
        OutputFormat::Terse => terse::render(translation, record),
        OutputFormat::JsonPlus => json::render(translation, record, true),
        OutputFormat::Json => json::render(translation, record, false),
        OutputFormat::Normal => report.to_owned(),
    };
    formats.into_iter().map(render).collect()
}
