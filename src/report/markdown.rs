//! Renders a document as GitHub's Markdown, for a pull request.

use super::document::{Block, Document, Tone, printable};
use super::table::{Column, Table};

pub fn render(document: &Document) -> String {
    let list = |items: Vec<String>| items.iter().map(|item| format!("- {item}\n")).collect();
    let block = |block: &Block| match block {
        Block::Heading(heading) => format!("### {}\n", escape(heading)),
        Block::Lines(Tone::Strong | Tone::Failure, lines) => {
            Vec::from_iter(lines.iter().map(|line| format!("**{}**\n", escape(line)))).join("\n")
        }
        Block::Lines(_, lines) if lines.len() == 1 => format!("{}\n", escape(&lines[0])),
        Block::Lines(_, lines) => list(lines.iter().map(|line| escape(line)).collect()),
        Block::Table(cells) => table(&cells.with_margins_joined()),
        Block::Preformatted(lines) => {
            let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
            format!("~~~text\n{}~~~\n", text.replace("~~~", "~ ~ ~"))
        }
        Block::Facts(facts) => facts.iter().map(|(name, value)| fact(name, value)).collect(),
        Block::Alert { title, message, advice } => {
            let advice =
                advice.as_deref().map(|advice| format!(" {}", escape(advice))).unwrap_or_default();
            format!("> **{}:** {}{advice}\n", escape(title), escape(message))
        }
    };
    document.blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

/// A fact without a name continues the one before.
fn fact(name: &str, value: &str) -> String {
    match name {
        "" => format!("  - {}\n", escape(value)),
        _ => format!("- **{}:** {}\n", escape(name), escape(value)),
    }
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule =
        |column: &Column| if matches!(column, Column::Text(_)) { ":--" } else { "--:" }.to_owned();
    let titles = table.columns.iter().map(|column| column.title().to_owned()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| escape(cell)).collect());
    [titles, table.columns.iter().map(rule).collect()].into_iter().chain(rows).map(line).collect()
}

/// Leaves no markup, HTML, link, formula or mention alive in the text.
fn escape(text: &str) -> String {
    let text = printable(text);
    let text = text.trim_start();
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let starts_list = text.starts_with(['-', '+', '='])
        || after_number.starts_with(". ")
        || after_number.starts_with(") ");
    let list_marker = starts_list.then_some(text.len() - after_number.len());
    let mut escaped = String::new();
    for (index, c) in text.char_indices() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // A backslash does not stop GitHub from notifying @someone, or from linking an address.
            '@' => escaped += "@&#8203;",
            ':' if text[index..].starts_with("://") => escaped += ":&#8203;",
            _ if r"\`*_[]|#~$".contains(c) || list_marker == Some(index) => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fact_without_a_name_goes_under_the_one_before() {
        let mut document = super::Document::default();
        document.facts([("Latency", Some("read".to_owned())), ("", Some("write".to_owned()))]);
        assert_eq!(super::render(&document), "- **Latency:** read\n  - write\n");
    }

    #[test]
    fn markup_in_text_stays_text() {
        for (text, escaped) in [
            ("a|b `c` <img src=x> [d](e)", r"a\|b \`c\` &lt;img src=x&gt; \[d\](e)"),
            ("- item\n# title", r"\- item\\n\# title"),
            ("1. first", r"1\. first"),
            ("1.5 ms @all", "1.5 ms @&#8203;all"),
        ] {
            assert_eq!(super::escape(text), escaped);
        }
    }
}
