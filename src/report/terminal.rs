//! Renders a document for a terminal. The stream that it is written to strips the styles if need be.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::document::{Block, Document, Tone, printable};
use super::table::{Column, Table};

/// Prose gets no longer lines than this.
const PROSE_WIDTH: usize = 100;
/// Tables in a pipe get this much room.
pub const DEFAULT_WIDTH: usize = 100;

const BOLD: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();
const FAILURE: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub fn render(document: &Document, width: usize) -> String {
    let prose_width = width.clamp(40, PROSE_WIDTH);
    let mut text = String::new();
    let mut previous = None;
    for block in &document.blocks {
        let follows_closely = matches!(
            (previous, block),
            (None | Some(&Block::Heading(_)), _) | (Some(Block::Alert { .. }), Block::Alert { .. })
        );
        if !follows_closely {
            text.push('\n');
        }
        match block {
            Block::Heading(heading) => wrap(&mut text, ("", ""), heading, BOLD, prose_width),
            Block::Lines(tone, lines) => {
                let style = match tone {
                    Tone::Strong => BOLD,
                    Tone::Failure => FAILURE,
                    Tone::Plain => Style::new(),
                    Tone::Quiet => QUIET,
                };
                lines.iter().for_each(|line| wrap(&mut text, ("", "  "), line, style, prose_width));
            }
            Block::Table(table) => text += &table_within(table, width),
            Block::Preformatted(lines) => {
                text.extend(lines.iter().map(|line| printable(line) + "\n"))
            }
            Block::Facts(facts) => {
                let name_width =
                    facts.iter().map(|(name, _)| printable(name).width()).max().unwrap_or(0);
                for (name, value) in facts {
                    let lead = format!("  {QUIET}{:name_width$}{QUIET:#}  ", printable(name));
                    let indent = " ".repeat(name_width + 4);
                    wrap(&mut text, (&lead, &indent), value, Style::new(), prose_width);
                }
            }
            Block::Alert { title, message, advice } => {
                let lead = format!("{WARNING}{}:{WARNING:#} ", printable(title));
                let sentences = format!("{message} {}", advice.as_deref().unwrap_or_default());
                wrap(&mut text, (&lead, "  "), &sentences, Style::new(), prose_width);
            }
        }
        previous = Some(block);
    }
    text
}

/// Breaks only at spaces, so that paths and options can be copied whole.
fn wrap(text: &mut String, (first, later): (&str, &str), words: &str, style: Style, width: usize) {
    let options = textwrap::Options::new(width)
        .initial_indent(first)
        .subsequent_indent(later)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    for line in textwrap::wrap(&printable(words), options) {
        let _ = writeln!(text, "{style}{line}{style:#}");
    }
}

/// Gives up the minor margins, then the minor numbers, and then the middle of long labels.
fn table_within(table: &Table, width: usize) -> String {
    const SHORTEST_LABEL_CHARS: usize = 24;
    let excess = |text: &str| {
        text.lines().map(textwrap::core::display_width).max().unwrap_or(0).saturating_sub(width)
    };
    let mut text = aligned(table, "  ");
    let gap = if width < PROSE_WIDTH { " " } else { "  " };
    let mut table = table.with_columns(|_, column| column != Column::MinorMargin);
    if excess(&text) > 0 {
        text = aligned(&table, gap);
    }
    while excess(&text) > 0
        && let Some(minor) =
            table.columns.iter().position(|one| matches!(one, Column::MinorNumber(_)))
    {
        table = table.with_columns(|index, _| index != minor);
        text = aligned(&table, gap);
    }
    if excess(&text) == 0 {
        return text;
    }
    let longest = table.rows.iter().map(|row| row[0].chars().count()).max().unwrap_or(0);
    let most = longest.saturating_sub(excess(&text)).max(SHORTEST_LABEL_CHARS);
    for row in &mut table.rows {
        let mut chars = Vec::from_iter(row[0].chars());
        if chars.len() > most {
            chars.splice(most / 2..chars.len() - (most - 1) / 2, ['…']);
            row[0] = chars.into_iter().collect();
        }
    }
    aligned(&table, gap)
}

fn aligned(table: &Table, gap: &str) -> String {
    let titles = table.columns.iter().map(|column| column.title().to_owned()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
    let rows: Vec<Vec<String>> = [titles].into_iter().chain(rows).collect();
    let column_width = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..table.columns.len()).map(column_width).collect();

    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let mut line = String::new();
        for (index, (cell, column)) in row.iter().zip(&table.columns).enumerate() {
            let style = match number {
                _ if cell.is_empty() => Style::new(),
                0 => BOLD,
                _ if column.is_margin() => QUIET,
                _ => Style::new(),
            };
            let padding = " ".repeat(widths[index] - cell.width());
            let cell = format!("{style}{cell}{style:#}");
            let gap = if index == 0 { "" } else { gap };
            let _ = match column {
                Column::Text(_) => write!(line, "{gap}{cell}{padding}"),
                Column::Number(_) | Column::MinorNumber(_) => write!(line, "{gap}{padding}{cell}"),
                Column::Margin | Column::MinorMargin => write!(line, " {cell}{padding}"),
            };
        }
        let _ = writeln!(text, "{}", line.trim_end());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Estimate, LoadKind, Metric};
    use crate::report::table::Row;

    fn plain(document: &Document, width: usize) -> String {
        anstream::adapter::strip_str(&render(document, width)).to_string()
    }

    #[test]
    fn a_table_aligns_wide_characters_and_sheds_minor_margins_when_narrow() {
        let mut document = Document::default();
        document.table([("磁盘", 1e6, 0.02), ("b", 12e3, 0.1)].map(|(case, mean, share)| {
            let (low, high) = (Some(mean * (1.0 - share)), Some(mean * (1.0 + share)));
            let p99 = Estimate { mean, low, high };
            Row::new("case", case).metric(Metric::LatencyP99Ns, LoadKind::Block, Some(p99))
        }));
        assert_eq!(plain(&document, 80), "case      p99\n磁盘  1.00 ms ±2%\nb     12.0 µs ±10%\n");
        assert_eq!(plain(&document, 15), "case     p99\n磁盘 1.00 ms\nb    12.0 µs\n");
    }

    #[test]
    fn escape_sequences_in_text_are_spelled_out() {
        let mut document = Document::default();
        document.heading("a\x1b]0;title\x07\nb");
        assert_eq!(plain(&document, 80), "a\\u{1b}]0;title\\u{7}\\nb\n");
    }
}
