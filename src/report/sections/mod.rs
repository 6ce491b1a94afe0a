//! The report of a record: what ran, one row for each case, then what it all means.

mod acceptance;
mod answer;
mod assessment;
mod caps;
pub mod case_details;
pub mod cases;
mod comparisons;
mod crystaldiskmark;
mod failures;
mod findings;
pub mod hosts;
mod huge_pages;
pub mod key_figures;
mod layers;
pub mod left_out;
mod load_curves;
pub mod overview;
pub mod owners;
mod projections;
mod requirements;
pub mod toll;
mod tune;
mod waits;
pub mod why;
mod winner;
mod zones;

use super::document::{Block, Document, Tone};
use crate::record::{Analysed, LoadKind};

/// How much a report says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// This leaves out the conditions and the notes.
    Brief,
    /// The answer, its table and the findings.
    Usual,
    /// This adds everything about each case, and every comparison.
    Long,
}

/// A report in parts, for formats that choose their own order.
#[derive(Clone, Debug, Default)]
pub struct Sections {
    pub opening: Document,
    pub conditions: Document,
    pub figures: Document,
    /// Only the long format and the page have these.
    pub details: Document,
    pub conclusions: Document,
    pub notes: Document,
}

pub fn of_record(record: &Analysed, detail: Detail) -> Document {
    let Sections { opening, conditions, figures, details, conclusions, mut notes } =
        Sections::of(record, detail == Detail::Long);
    let parts = match detail {
        Detail::Brief => vec![opening, figures, conclusions],
        Detail::Usual => vec![opening, figures, conclusions, conditions, notes],
        Detail::Long => {
            let command = record.repeat_command().map(|line| format!("Command: {line}"));
            notes.blocks.extend(command.map(|line| Block::Preformatted(vec![line])));
            vec![opening, figures, details, conclusions, conditions, notes]
        }
    };
    Document { blocks: parts.into_iter().flat_map(|part| part.blocks).collect() }
}

impl Sections {
    pub fn of(record: &Analysed, long: bool) -> Self {
        let mut sections = Self::default();
        let Self { opening, conditions, figures, details, conclusions, notes } = &mut sections;
        opening.heading(overview::title(record));
        answer::add(opening, record);
        opening.lines(Tone::Strong, caps::lines(record));
        assessment::add(opening, record);
        acceptance::add(opening, record);
        conditions.lines(Tone::Quiet, [overview::conditions(record)]);

        zones::add(figures, record);
        main_table(figures, record, long);
        hosts::table(figures, record, long);
        for (_, case, summary) in record.summarised().filter(|_| long) {
            details.heading(&case.label);
            case_details::add(details, case, summary);
        }
        comparisons::details(details, record);

        comparisons::add(conclusions, record);
        projections::add(conclusions, record);
        requirements::add(conclusions, record);
        findings::add(conclusions, record);
        conclusions
            .lines(Tone::Plain, waits::notes(record).into_iter().chain(winner::advice(record)));
        let meanings = why::meanings(record)
            .into_iter()
            .chain(record.assessment.iter().map(|_| assessment::GLOSSARY.to_owned()));
        details.lines(Tone::Quiet, meanings);
        notes.lines(
            Tone::Quiet,
            why::note(record)
                .into_iter()
                .chain(record.notes.iter().cloned())
                .chain(overview::footnote(record)),
        );
        sections
    }
}

/// Adds the table that goes with the command's question.
fn main_table(document: &mut Document, record: &Analysed, long: bool) {
    if let Some((case, summary)) = owners::traced_machine(record) {
        let most = if long { summary.owners.len() } else { owners::MAX_OWNERS_IN_BRIEF };
        return owners::table(document, case, summary, most);
    } else if let Some(tuning) = &record.tuning {
        tune::add(document, record, tuning);
    } else if let Some(found) = &record.layers {
        layers::table(document, record, found);
    } else if crystaldiskmark::is_imitated(record) {
        crystaldiskmark::table(document, record);
    } else {
        cases::table(document, record, long);
    }
    // The long format has the rest under each case.
    if long {
        return;
    }
    why::table(document, record);
    let ([_], Some((_, case, summary))) = (&record.cases[..], record.summarised().next()) else {
        return;
    };
    let has_written = summary.owners.iter().any(|owner| owner.io.device_written_bytes > 0);
    let caused = owners::of_program(case, summary).filter(|_| has_written);
    document.lines(Tone::Plain, caused.map(|caused| format!("At the device: {caused}.")));
    why::call_tables(document, summary, why::MAX_CALLS_IN_BRIEF);
    // Only the drive counts a tape's bytes.
    let has_tape = summary.devices.iter().any(|device| device.kind == "tape");
    if case.load == LoadKind::Machine || has_tape || !record.settings.devices.is_empty() {
        case_details::devices(document, case, summary);
    }
    if case.load == LoadKind::Machine {
        toll::bill(document, &summary.cpu);
    }
}
