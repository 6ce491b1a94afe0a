//! A chart as data. [`layout`] decides where everything goes, and [`svg`] and [`gnuplot`] draw that.

mod axis;
pub mod gnuplot;
mod labels;
pub mod layout;
mod look;
pub mod svg;
mod text;

pub use axis::{Axis, Unit};
pub use look::{Colour, Look};

use crate::record::Estimate;

#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub title: String,
    /// Paragraphs that say how to read it.
    pub notes: Vec<String>,
    pub key: Vec<(String, Look)>,
    /// If there are any, they stand in for each panel's y axis, numbered from 0 at the top.
    pub rows: Vec<String>,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    /// Names the quantity on the y axis, or the case that the panel shows.
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Later ones cover earlier ones.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub mark: Mark,
    pub look: Look,
    pub data: Vec<Datum>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The look's shape, with any intervals.
    Dots,
    /// The same, joined by a line.
    Trace,
    /// Faint dots, for thousands of samples.
    Specks,
    Line,
    /// Each fills its row from `start` to `x`.
    Bars,
}

#[derive(Clone, Debug, Default)]
pub struct Datum {
    pub x: Estimate,
    pub y: Estimate,
    pub start: f64,
    /// Written beside it, or at the end of its row.
    pub label: Option<String>,
    /// Shown on hover: a name, then values.
    pub tip: Vec<String>,
}

/// A value with no interval.
pub fn exactly(mean: f64) -> Estimate {
    Estimate { mean, low: None, high: None }
}

impl Datum {
    pub fn at(x: f64, y: f64, tip: Vec<String>) -> Self {
        Self { x: exactly(x), y: exactly(y), tip, ..Self::default() }
    }
}

impl Layer {
    /// What has no place on any axis is left out.
    pub fn new(mark: Mark, look: Look, data: impl IntoIterator<Item = Datum>) -> Self {
        let is_finite = |datum: &Datum| (datum.x.mean + datum.y.mean + datum.start).is_finite();
        Self { mark, look, data: data.into_iter().filter(is_finite).collect() }
    }
}

impl Panel {
    pub fn data(&self) -> impl Iterator<Item = &Datum> {
        self.layers.iter().flat_map(|layer| &layer.data)
    }
}

impl Chart {
    pub fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self { title: title.into(), notes: vec![note.into()], ..Self::default() }
    }

    /// The chart with those of `panels` that have anything to show, if there are any.
    pub fn with(self, panels: impl IntoIterator<Item = Panel>) -> Option<Self> {
        let panels: Vec<_> =
            panels.into_iter().filter(|panel| panel.data().next().is_some()).collect();
        (!panels.is_empty()).then_some(Self { panels, ..self })
    }
}
