//! A record in fio's output formats.

mod fields;
mod json;
mod live;
pub mod logs;
mod stats;
mod terse;
mod text;
mod trailer;
mod units;

use std::str::FromStr;

pub use live::{Live, PrintStatus};
pub use trailer::finding_line;

use super::Translation;
use crate::record::Analysed;

/// A value of `--output-format`. Several come out one after the other, as from fio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputFormat {
    Terse,
    JsonPlus,
    Json,
    Normal,
    /// This is iotoll's own report, which fio lacks.
    Report,
}

impl FromStr for OutputFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "terse" | "minimal" | "csv" => Ok(Self::Terse),
            "json+" => Ok(Self::JsonPlus),
            "json" => Ok(Self::Json),
            "normal" => Ok(Self::Normal),
            _ => Err("expected normal, json, json+ or terse".to_owned()),
        }
    }
}

#[derive(Clone)]
pub struct Output {
    formats: Vec<OutputFormat>,
    terse_version: u8,
}

impl Output {
    pub fn new(mut formats: Vec<OutputFormat>, terse_version: u8) -> Self {
        formats.sort();
        formats.dedup_by(|next, previous| {
            next == previous || (*previous, *next) == (OutputFormat::JsonPlus, OutputFormat::Json)
        });
        Self { formats, terse_version }
    }

    pub fn is_only(&self, format: OutputFormat) -> bool {
        self.formats == [format]
    }

    pub fn heading(&self, translation: &Translation) -> String {
        if self.formats.contains(&OutputFormat::Normal) {
            text::heading(translation)
        } else {
            String::new()
        }
    }

    /// `report` is iotoll's own, which a run that is still going has yet to get.
    pub fn results(
        &self,
        translation: &Translation,
        record: &Analysed,
        report: Option<&str>,
    ) -> String {
        let render = |format: &OutputFormat| match (format, report) {
            (OutputFormat::Terse, _) => terse::render(translation, record, self.terse_version),
            (OutputFormat::JsonPlus, _) => json::render(translation, record, true),
            (OutputFormat::Json, _) => json::render(translation, record, false),
            (OutputFormat::Normal | OutputFormat::Report, None) => {
                text::results(translation, record)
            }
            (OutputFormat::Normal, Some(_)) => {
                text::results(translation, record) + &trailer::render(record)
            }
            (OutputFormat::Report, Some(report)) => report.to_owned(),
        };
        self.formats.iter().map(render).collect()
    }
}
