//! One page that needs no network: conclusions, then charts, then figures, then the machine.

mod blocks;
mod chart;
mod flame_graph;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts;
use super::document::{Block, Document, printable};
use super::lists::joined;
use super::names::record_names;
use super::sections::{Sections, case_details, key_figures, overview};
use crate::plan::format;
use crate::record::{Analysed, Record};

/// If some text were ever left unescaped, it still could neither load nor send anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      img-src data:; base-uri 'none'; form-action 'none'";

/// Renders the records' own report. `long` unfolds every case.
pub fn of_records(records: &[Analysed], long: bool) -> String {
    let sections: Vec<_> = records.iter().map(|record| Sections::of(record, false)).collect();
    let title = match records {
        [only] => overview::title(only),
        several => format!("iotoll: {}", format::plural(several.len() as u64, "record")),
    };
    let conclusions = each(records, |index| {
        let Sections { opening, conclusions, .. } = &sections[index];
        let key_figures = key_figures::of(&records[index]);
        let is_title = |block: &&Block| records.len() == 1 && matches!(block, Block::Heading(_));
        html! {
            @if !key_figures.is_empty() {
                div .key-figures {
                    @for (value, what) in &key_figures { p { strong { (value) } " " (printable(what)) } }
                }
            }
            (blocks::render(opening.blocks.iter().filter(|block| !is_title(block))))
            (blocks::render(&conclusions.blocks))
        }
    });
    let figures = each(records, |index| {
        let Sections { figures, details, conditions, notes, .. } = &sections[index];
        html! {
            (blocks::render(figures.blocks.iter().chain(&details.blocks)))
            (cases(&records[index], long))
            (blocks::render(conditions.blocks.iter().chain(&notes.blocks)))
        }
    });
    page(&title, conclusions, Some(figures), records)
}

/// Renders some other report, with the charts of the records that it is about.
pub fn of_document(document: &Document, records: &[Analysed]) -> String {
    let (title, rest) = match &document.blocks[..] {
        [Block::Heading(title), rest @ ..] => (title.as_str(), rest),
        all => ("iotoll", all),
    };
    page(title, blocks::render(rest), None, records)
}

fn page(title: &str, conclusions: Markup, figures: Option<Markup>, records: &[Analysed]) -> String {
    let title = printable(title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(chart::colours())) (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main {
                    h1 { (title) }
                    section #conclusions { (conclusions) }
                    @for chart in charts::of_records(records) { (chart::render(&chart)) }
                    (flame_graph::render(records))
                    @if let Some(figures) = figures {
                        section #figures { h2 { "Figures" } (figures) }
                    }
                    @if !records.is_empty() {
                        section #machine {
                            h2 { "Machine and command" }
                            (each(records, |index| invocation(&records[index])))
                        }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// With several records, each one's part has the name that the charts use.
fn each(records: &[Analysed], part: impl Fn(usize) -> Markup) -> Markup {
    html! {
        @for (index, name) in record_names(records).iter().enumerate() {
            @if records.len() > 1 { p .record { (printable(name)) } }
            (part(index))
        }
    }
}

fn cases(record: &Analysed, long: bool) -> Markup {
    let in_full = record.summarised().map(|(_, case, summary)| {
        let mut document = Document::default();
        case_details::add(&mut document, case, summary);
        (printable(&case.label), blocks::render(&document.blocks))
    });
    html! {
        div .cases {
            @for (label, body) in in_full { details open[long] { summary { (label) } (body) } }
        }
    }
}

/// The line of conditions has the kernel and the processor, and this has the rest.
fn invocation(record: &Analysed) -> Markup {
    let Record { host, tool, started, .. } = record.raw;
    let user = if host.privileged { "as root" } else { "without root" };
    let mut document = Document::default();
    document.fact("Architecture", host.architecture.clone());
    document.fact("Memory", host.memory_bytes.map(format::size));
    document.fact("Limits", joined(host.limits.iter().map(ToString::to_string), "; "));
    document.fact("Measured", format!("{started}, by {} {}, {user}", tool.name, tool.version));
    html! { (blocks::render(&document.blocks)) @if let Some(line) = record.repeat_command() { pre .command { (printable(&line)) } } }
}
