//! A chart as data, with no sizes or positions yet.

use super::axis::Axis;
use super::style::Style;
use crate::record::Estimate;

#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub title: String,
    /// Paragraphs that say how to read it.
    pub notes: Vec<String>,
    pub legend: Vec<(String, Style)>,
    /// If there are any, they replace each panel's y axis, numbered from 0 at the top.
    pub rows: Vec<String>,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Debug)]
pub struct Panel {
    /// Names the quantity on the y axis, or the case that the panel shows.
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Later ones cover earlier ones.
    pub datasets: Vec<Dataset>,
}

#[derive(Clone, Debug)]
pub struct Dataset {
    pub mark: Mark,
    pub style: Style,
    pub data: Vec<DataPoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The style's shape, with any intervals.
    Dots,
    /// The same, joined by a line.
    LineAndDots,
    /// Faint dots, for thousands of samples.
    FaintDots,
    Line,
    /// Each fills its row from `start` to `x`.
    Bars,
}

#[derive(Clone, Debug, Default)]
pub struct DataPoint {
    pub x: Estimate,
    pub y: Estimate,
    /// Where a bar begins.
    pub start: f64,
    /// Written beside it, or at the end of its row.
    pub label: Option<String>,
    /// Shown on hover: a name, then values.
    pub tooltip: Vec<String>,
}

/// A value with no interval.
pub fn exactly(mean: f64) -> Estimate {
    Estimate { mean, low: None, high: None }
}

impl DataPoint {
    pub fn at(x: f64, y: f64, tooltip: Vec<String>) -> Self {
        Self { x: exactly(x), y: exactly(y), tooltip, ..Self::default() }
    }
}

impl Dataset {
    /// Points that are not finite are left out.
    pub fn new(mark: Mark, style: Style, data: impl IntoIterator<Item = DataPoint>) -> Self {
        let is_finite = |point: &DataPoint| (point.x.mean + point.y.mean + point.start).is_finite();
        Self { mark, style, data: data.into_iter().filter(is_finite).collect() }
    }
}

impl Panel {
    pub fn new(title: &str, x: Axis, y: Axis, datasets: Vec<Dataset>) -> Self {
        Self { title: title.to_owned(), x, y, datasets }
    }

    /// For a chart with rows, which needs no y axis.
    pub fn of_rows(title: &str, x: Axis, datasets: Vec<Dataset>) -> Self {
        Self::new(title, x, Axis::default(), datasets)
    }

    pub fn data(&self) -> impl Iterator<Item = &DataPoint> {
        self.datasets.iter().flat_map(|dataset| &dataset.data)
    }
}

impl Chart {
    pub fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self { title: title.into(), notes: vec![note.into()], ..Self::default() }
    }

    /// The chart with those of `panels` that have anything to show, if there are any.
    pub fn with_panels(self, panels: impl IntoIterator<Item = Panel>) -> Option<Self> {
        let panels: Vec<_> =
            panels.into_iter().filter(|panel| panel.data().next().is_some()).collect();
        if panels.is_empty() { None } else { Some(Self { panels, ..self }) }
    }
}
