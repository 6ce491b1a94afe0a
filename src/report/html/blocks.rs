//! Renders a document's blocks as HTML.

use maud::{Markup, html};

use crate::report::document::{Block, Tone, printable};
use crate::report::table::{Column, Table};

pub fn render<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Markup {
    html! { @for one in blocks { (block(one)) } }
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Heading(heading) => html! { h3 { (printable(heading)) } },
        Block::Lines(tone, lines) => html! {
            div .lines .strong[*tone == Tone::Strong] .failure[*tone == Tone::Failure] .quiet[*tone == Tone::Quiet] { @for line in lines { p { (printable(line)) } } }
        },
        Block::Table(cells) => table(cells),
        Block::Preformatted(lines) => {
            html! { pre { @for line in lines { (printable(line)) "\n" } } }
        }
        Block::Facts(facts) => html! {
            dl { @for (name, value) in facts { dt { (printable(name)) } dd { (printable(value)) } } }
        },
        Block::Alert { title, message, advice } => html! {
            p .alert {
                strong { (printable(title)) ": " }
                (printable(message))
                @if let Some(advice) = advice { " " span .quiet { (printable(advice)) } }
            }
        },
    }
}

fn table(table: &Table) -> Markup {
    let class = |column: &Column| match column {
        Column::Text(_) => None,
        Column::Number(_) | Column::MinorNumber(_) => Some("figure"),
        Column::Margin | Column::MinorMargin => Some("margin"),
    };
    html! {
        div .table tabindex="0" {
            table {
                thead { tr { @for column in &table.columns { th class=[class(column)] { (column.title()) } } } }
                tbody {
                    @for row in &table.rows {
                        tr {
                            @for (cell, column) in row.iter().zip(&table.columns) {
                                td class=[class(column).or(cell.starts_with('█').then_some("bar"))] { (printable(cell)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
