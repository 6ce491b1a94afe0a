//! A report as blocks of plain text, which each format then renders.

use super::table::{Row, Table};

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Heading(String),
    /// Each sentence gets a line of its own.
    Lines(Tone, Vec<String>),
    Table(Table),
    /// These lines are never wrapped, so that a command can be pasted.
    Preformatted(Vec<String>),
    /// Each fact is a name and its value.
    Facts(Vec<(String, String)>),
    /// An alert is a finding, or something that went wrong.
    Alert {
        title: String,
        message: String,
        advice: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// The answer has this tone.
    Strong,
    /// An answer has this tone when it says that something failed.
    Failure,
    Plain,
    Quiet,
}

/// Each of these methods adds nothing when given nothing.
impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub fn lines(&mut self, tone: Tone, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.blocks.push(Block::Lines(tone, lines));
        }
    }

    pub fn table(&mut self, rows: impl IntoIterator<Item = Row>) {
        let Some(table) = Table::of(rows.into_iter().collect()) else { return };
        let note = table.rough_note();
        self.blocks.push(Block::Table(table));
        self.lines(Tone::Quiet, note);
    }

    /// Facts that follow one another share a block.
    pub fn fact(&mut self, name: &str, value: impl Into<Option<String>>) {
        let Some(value) = value.into().filter(|value| !value.is_empty()) else { return };
        match self.blocks.last_mut() {
            Some(Block::Facts(facts)) => facts.push((name.to_owned(), value)),
            _ => self.blocks.push(Block::Facts(vec![(name.to_owned(), value)])),
        }
    }

    pub fn facts<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        facts.into_iter().for_each(|(name, value)| self.fact(name, value));
    }

    pub fn alert(&mut self, title: String, message: String, advice: Option<String>) {
        self.blocks.push(Block::Alert { title, message, advice });
    }
}

/// Paths, labels and task names can hold anything. This spells out whatever would control a terminal,
/// break a line or reverse the text.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
