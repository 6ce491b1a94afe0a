//! The report of a record: what ran, one row for each case, then what it all means.

mod acceptance;
mod answer;
mod assessment;
mod caps;
pub mod case_details;
pub mod cases;
mod comparisons;
mod failures;
mod findings;
pub mod hosts;
mod huge_pages;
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
mod zones;

use super::devices::{self, Bytes};
use super::document::{Block, Document, Tone};
use crate::record::{Analysed, Subcommand};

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

pub fn of_record(record: &Analysed, detail: Detail) -> Document {
    let long = match detail {
        Detail::Automatic => is_long_by_default(record),
        _ => detail == Detail::Long,
    };
    let Sections { opening, figures, conclusions, mut notes } = Sections::of(record, long);
    if long {
        let command = format!("Command: {}", record.repeat_command());
        notes.blocks.push(Block::Preformatted(vec![command]));
    }
    Document { blocks: [opening.blocks, figures.blocks, conclusions.blocks, notes.blocks].concat() }
}

/// A few plain cases get their details unasked. A command with a question of its own does not.
fn is_long_by_default(record: &Analysed) -> bool {
    let cases = record.summarised().count();
    let is_plain = match record.settings.subcommand {
        Subcommand::Survey | Subcommand::Tune | Subcommand::Layers | Subcommand::Zones => {
            return false;
        }
        Subcommand::Compare | Subcommand::Files => false,
        Subcommand::Run => record.cases.iter().all(|case| case.jobs().is_empty()),
        _ => owners::traced_machine(record).is_none(),
    };
    let is_plain = is_plain && record.gate.is_none() && record.load_curves.is_empty();
    (is_plain && cases <= MAX_CASES_IN_FULL) || (record.settings.why && cases == 1)
}

impl Sections {
    pub fn of(record: &Analysed, long: bool) -> Self {
        let mut sections = Self::default();
        let Self { opening, figures, conclusions, notes } = &mut sections;
        opening.heading(overview::title(record));
        answer::add(opening, record);
        opening.lines(Tone::Strong, caps::lines(record));
        assessment::add(opening, record);
        acceptance::add(opening, record);
        let glossary = record.assessment.iter().map(|_| assessment::GLOSSARY.to_owned());
        opening.lines(Tone::Quiet, glossary.chain([overview::conditions(record)]));
        let traced_machine = owners::traced_machine(record);
        if let Some((case, summary)) = traced_machine {
            let most = if long { summary.owners.len() } else { owners::MAX_OWNERS_IN_BRIEF };
            owners::table(figures, case, summary, most);
        }
        for (_, case, summary) in record.summarised().filter(|_| long) {
            figures.heading(&case.label);
            case_details::add(figures, case, summary);
        }
        zones::add(figures, record);
        if let Some(tuning) = &record.tuning {
            tune::add(conclusions, record, tuning);
        } else if let Some(found) = &record.layers {
            layers::table(figures, record, found);
        } else if let Some((_, summary)) = traced_machine.filter(|_| !long) {
            figures.table(devices::rows(summary, "", Bytes::PerSecond));
        } else if !long
            || record.cases.len() > 1
            || record.cases.iter().any(|case| case.jobs().len() > 1)
        {
            cases::table(figures, record);
        }
        hosts::table(figures, record, long);
        if !long {
            why::table(figures, record);
        }
        comparisons::add(conclusions, record);
        projections::add(conclusions, record);
        requirements::add(conclusions, record);
        findings::add(conclusions, record);
        notes.lines(Tone::Quiet, waits::notes(record).into_iter().chain(why::notes(record)));
        notes.lines(Tone::Quiet, record.notes.iter().cloned().chain(overview::footnote(record)));
        sections
    }
}
