//! The report of a record: what ran, one row for each case, then what it all means.

mod acceptance;
mod answer;
mod assessment;
mod caps;
pub mod case_details;
mod commands;
mod comparisons;
mod failures;
mod files;
mod findings;
mod gate;
pub mod hosts;
mod huge_pages;
mod layers;
pub mod left_out;
mod load_curves;
pub mod overview;
mod projections;
mod requirements;
mod rivals;
mod subject;
pub mod toll;
mod tune;
pub mod why;
mod zones;

use super::document::{Block, Document, Tone};
use crate::record::{LoadKind, Record, Subcommand};

/// With more cases than this, the long format must be asked for.
const MAX_CASES_IN_FULL: usize = 4;

/// Whether each case gets a section of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Brief,
    Automatic,
    Long,
}

/// A report in parts, for formats that choose their own order.
#[derive(Clone, Debug, Default)]
pub struct Sections {
    pub opening: Document,
    pub figures: Document,
    pub conclusions: Document,
    pub notes: Document,
}

pub fn of_record(record: &Record, detail: Detail) -> Document {
    let cases = record.summarised().count();
    let is_plain = record.tuning.is_none()
        && record.layers.is_none()
        && record.cases.iter().all(|case| case.map.is_none());
    // These ask one question, and a pull request has no room for more.
    let has_streams = record.settings.subcommand == Subcommand::Run
        && record.cases.iter().any(|case| !case.jobs().is_empty());
    let has_one_answer = record.gate.is_some()
        || has_streams
        || !record.load_curves.is_empty()
        || [Subcommand::Compare, Subcommand::Files].contains(&record.settings.subcommand);
    let is_plain = is_plain && (!has_one_answer || (record.settings.why && cases == 1));
    let long = match detail {
        Detail::Automatic => is_plain && !record.is_survey() && cases <= MAX_CASES_IN_FULL,
        _ => detail == Detail::Long,
    };
    let Sections { opening, figures, conclusions, mut notes } = Sections::of(record, long);
    if long {
        let command = format!("Command: {}", record.repeat_command());
        notes.blocks.push(Block::Preformatted(vec![command]));
    }
    Document { blocks: [opening.blocks, figures.blocks, conclusions.blocks, notes.blocks].concat() }
}

impl Sections {
    pub fn of(record: &Record, long: bool) -> Self {
        let mut sections = Self::default();
        let Self { opening, figures, conclusions, notes } = &mut sections;
        opening.heading(overview::title(record));
        answer::add(opening, record);
        opening.lines(Tone::Strong, caps::lines(record));
        assessment::add(opening, record);
        acceptance::add(opening, record);
        let glossary = assessment::glossary(record).into_iter();
        opening.lines(Tone::Quiet, glossary.chain([overview::conditions(record)]));
        if long {
            record
                .summarised()
                .for_each(|(_, case, summary)| case_details::add(figures, case, summary));
        }
        zones::add(figures, record);
        if let Some(tuning) = &record.tuning {
            tune::add(conclusions, record, tuning);
        } else if let Some(found) = &record.layers {
            layers::table(figures, record, found);
        } else if record.load() == LoadKind::Command && (!long || record.cases.len() > 1) {
            commands::table(figures, record);
        } else if record.load() == LoadKind::Files {
            files::table(figures, record);
        } else if !long
            || record.cases.len() > 1
            || record.cases.iter().any(|case| case.jobs().len() > 1)
        {
            overview::table(figures, record);
        }
        if !long {
            hosts::table(figures, record);
            why::table(figures, record);
        }
        figures.lines(Tone::Quiet, load_curves::note(record));
        gate::table(conclusions, record);
        comparisons::add(conclusions, record);
        projections::add(conclusions, record);
        requirements::add(conclusions, record);
        findings::add(conclusions, record);
        notes.lines(Tone::Quiet, why::notes(record));
        notes.lines(Tone::Quiet, record.notes.iter().cloned().chain(overview::footnotes(record)));
        sections
    }
}
