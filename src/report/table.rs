//! Tables, built from rows whose cells each name their column.

use crate::record::{Estimate, LoadKind, Metric, Summary};

/// From this margin on, the interval reaches zero or twice the figure, and says nothing.
const ROUGH_MARGIN_SHARE: f64 = 0.995;
const ROUGH_MARK: &str = "~";

#[derive(Clone, Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
    /// This number goes where there is no room for it.
    MinorNumber(&'static str),
    /// This column holds the interval of the number before it.
    Margin,
    /// This margin is the first thing to go where there is no room.
    MinorMargin,
}

#[derive(Default)]
pub struct Row(Vec<(Column, String)>);

/// Each method adds a cell, which `None` leaves empty.
impl Row {
    pub fn new(title: &'static str, first_cell: &str) -> Self {
        Self::default().text(title, first_cell.to_owned())
    }

    pub fn text(self, title: &'static str, text: impl Into<Option<String>>) -> Self {
        self.cell(Column::Text(title), text.into())
    }

    pub fn number(self, title: &'static str, text: impl Into<Option<String>>) -> Self {
        self.cell(Column::Number(title), text.into())
    }

    pub fn minor_number(self, title: &'static str, text: impl Into<Option<String>>) -> Self {
        self.cell(Column::MinorNumber(title), text.into())
    }

    pub fn without_minor_margins(mut self) -> Self {
        let minor = self.0.iter_mut().filter(|(column, _)| *column == Column::MinorMargin);
        minor.for_each(|(_, text)| text.clear());
        self
    }

    /// Adds a figure under its metric's title. Only the main figures show their margins.
    pub fn metric(self, metric: Metric, load: LoadKind, estimate: Option<Estimate>) -> Self {
        use Metric::*;
        let is_main = matches!(metric, Commits | Cores | CpuNsPerIo)
            || load.judged_metrics()[..2].contains(&metric);
        let margin = match metric {
            LatencyP50Ns | LatencyP99Ns | UntilOnDisk => Some(Column::MinorMargin),
            _ => is_main.then_some(Column::Margin),
        };
        let share = margin.and(estimate).and_then(Estimate::relative_margin);
        let is_rough = share >= Some(ROUGH_MARGIN_SHARE);
        let mark = if is_rough { ROUGH_MARK } else { "" };
        let mean = estimate.map(|one| format!("{mark}{}", metric.unit().show(one.mean)));
        let is_minor = matches!(metric, CommitMeanNs | LatencyP50Ns | Iops) && !is_main;
        let column = if is_minor { Column::MinorNumber } else { Column::Number };
        self.cell(column(metric.title(load)), mean)
            .cell(margin.unwrap_or(Column::Margin), share.filter(|_| !is_rough).map(plus_or_minus))
    }

    pub fn metrics(self, metrics: &[Metric], load: LoadKind, summary: &Summary) -> Self {
        metrics.iter().fold(self, |row, &metric| row.metric(metric, load, metric.of(summary)))
    }

    pub fn cell(mut self, column: Column, text: Option<String>) -> Self {
        self.0.push((column, text.unwrap_or_default()));
        self
    }
}

/// Draws a share as a bar of characters.
pub fn bar(share: f64) -> String {
    const CELLS: f64 = 20.0;
    "█".repeat((share.min(1.0) * CELLS).round() as usize)
}

fn plus_or_minus(share: f64) -> String {
    match share * 100.0 {
        percent @ ..0.95 => format!("±{percent:.1}%"),
        percent => format!("±{percent:.0}%"),
    }
}

impl Column {
    pub fn title(self) -> &'static str {
        match self {
            Self::Text(title) | Self::Number(title) | Self::MinorNumber(title) => title,
            Self::Margin | Self::MinorMargin => "",
        }
    }

    pub fn is_margin(self) -> bool {
        matches!(self, Self::Margin | Self::MinorMargin)
    }
}

impl Table {
    /// The longest row gives the columns, less those that are empty in every row.
    pub fn of(rows: Vec<Row>) -> Option<Self> {
        let longest = rows.iter().max_by_key(|row| row.0.len())?;
        let columns = longest.0.iter().map(|(column, _)| *column).collect();
        let texts = |row: Row| row.0.into_iter().map(|(_, text)| text).collect();
        let table = Self { columns, rows: rows.into_iter().map(texts).collect() };
        Some(table.with_columns(|index, _| {
            table.rows.iter().any(|row| row.get(index).is_some_and(|cell| !cell.is_empty()))
        }))
    }

    /// Returns the note for under the table, if it has a rough figure.
    pub fn rough_note(&self) -> Option<String> {
        let mut cells = self.rows.iter().flat_map(|row| row.iter().zip(&self.columns));
        cells
            .any(|(cell, column)| {
                !matches!(column, Column::Text(_)) && cell.starts_with(ROUGH_MARK)
            })
            .then(|| format!("{ROUGH_MARK} marks a figure that varied too much for a range."))
    }

    /// Returns the table with only the columns for which `keep` holds, given the column and its index.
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

    /// Joins each margin to its number, for formats that have no narrow columns.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_that_varied_too_much_is_marked_and_has_no_margin() {
        let table = |high| {
            let estimate = Estimate { mean: 100.0, low: Some(90.0), high: Some(high) };
            let row =
                Row::new("", "~/a").metric(Metric::LatencyP99Ns, LoadKind::Block, Some(estimate));
            Table::of(vec![row]).unwrap()
        };
        assert_eq!(table(120.0).rows, [["~/a", "100 ns", "±20%"]]);
        assert_eq!(table(270.0).rows, [["~/a", "~100 ns"]]);
        assert!(table(120.0).rough_note().is_none() && table(270.0).rough_note().is_some());
    }
}
