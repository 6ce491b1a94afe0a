//! A report as blocks of plain text, before any format has had its say.

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Heading(String),
    /// Sentences, each on a line of its own.
    Lines(Tone, Vec<String>),
    Table(Table),
    /// A chart of characters, whose lines must stay as they are.
    Preformatted(Vec<String>),
    /// Names with their values.
    Facts(Vec<(String, String)>),
    /// A finding, or something that went wrong.
    Alert {
        title: String,
        message: String,
        advice: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Quiet,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
    /// The interval of the figure before it.
    Margin,
    /// The same, but the first thing to go where there is no room.
    MinorMargin,
}

impl Column {
    pub fn title(self) -> &'static str {
        match self {
            Self::Text(title) | Self::Number(title) => title,
            Self::Margin | Self::MinorMargin => "",
        }
    }

    pub fn is_margin(self) -> bool {
        matches!(self, Self::Margin | Self::MinorMargin)
    }
}

impl Table {
    /// The table with only the columns for which `keep` holds, given the column and its index.
    pub fn with_columns(&self, keep: impl Fn(usize, Column) -> bool) -> Self {
        let kept: Vec<_> =
            (0..self.columns.len()).filter(|&index| keep(index, self.columns[index])).collect();
        let row = |row: &Vec<String>| {
            kept.iter().map(|&index| row.get(index).cloned().unwrap_or_default()).collect()
        };
        Self {
            columns: kept.iter().map(|&index| self.columns[index]).collect(),
            rows: self.rows.iter().map(row).collect(),
        }
    }

    /// For formats that have no narrow columns: each margin joins its figure.
    pub fn with_margins_joined(&self) -> Self {
        let mut joined = self.clone();
        for row in &mut joined.rows {
            for index in (1..row.len()).filter(|&index| self.columns[index].is_margin()) {
                row[index - 1] = format!("{} {}", row[index - 1], row[index]).trim_end().to_owned();
            }
        }
        joined.with_columns(|_, column| !column.is_margin())
    }
}

/// Each of these adds nothing when given nothing.
impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub fn lines(&mut self, tone: Tone, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().collect();
        self.blocks.extend((!lines.is_empty()).then_some(Block::Lines(tone, lines)));
    }

    /// Columns that are empty in every row are left out, and short rows are padded.
    pub fn table(&mut self, columns: &[Column], rows: impl IntoIterator<Item = Vec<String>>) {
        let table = Table { columns: columns.to_vec(), rows: rows.into_iter().collect() };
        let is_used = |index: usize, _| {
            table.rows.iter().any(|row| row.get(index).is_some_and(|cell| !cell.is_empty()))
        };
        self.blocks
            .extend((!table.rows.is_empty()).then(|| Block::Table(table.with_columns(is_used))));
    }

    /// Those without a value are left out.
    pub fn facts<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        let known = facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let facts: Vec<_> = known.filter(|(_, value)| !value.is_empty()).collect();
        self.blocks.extend((!facts.is_empty()).then_some(Block::Facts(facts)));
    }

    pub fn alert(&mut self, title: String, message: String, advice: Option<String>) {
        self.blocks.push(Block::Alert { title, message, advice });
    }
}

/// Paths, labels and task names can hold anything. This spells out whatever would steer a terminal,
/// break a line or reverse the text.
pub fn printable(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
