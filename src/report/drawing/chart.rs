//! A chart as data, with no sizes or positions.

use itertools::Itertools;

use super::axis::Axis;
use crate::record::Estimate;

pub struct Chart {
    pub title: String,
    /// These paragraphs say how to read the chart.
    pub notes: Vec<String>,
    pub kind: Kind,
    pub panels: Vec<Panel>,
}

pub enum Kind {
    /// Each name has a row, and a point's `x` is the index of its row. Bars in one row are stacked.
    Bars(Vec<String>),
    /// All panels share this x axis.
    Lines(Axis),
}

/// A panel shows one quantity.
pub struct Panel {
    pub y: Axis,
    /// Later series cover earlier ones.
    pub series: Vec<Series>,
}

pub struct Series {
    /// A series with an empty name is left out of the legend.
    pub name: String,
    /// This number chooses the colour and the shape.
    pub style: usize,
    pub mark: Mark,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Bars,
    Dots,
    /// Small, faint dots suit thousands of samples.
    FaintDots,
    Line,
    LineAndDots,
}

pub struct Point {
    pub x: f64,
    pub y: Estimate,
    /// A hover shows this name above the value.
    pub name: String,
}

impl Point {
    /// Makes a point that has no interval.
    pub fn at(x: f64, y: f64, name: String) -> Self {
        Self { x, y: Estimate { mean: y, low: None, high: None }, name }
    }
}

impl Series {
    /// Leaves out the points that are not finite.
    pub fn new(
        name: impl Into<String>,
        style: usize,
        mark: Mark,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        let points = points.into_iter().filter(|point| (point.x + point.y.mean).is_finite());
        Self { name: name.into(), style, mark, points: points.collect() }
    }
}

impl Panel {
    pub fn new(y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        Self { y, series: series.into_iter().filter(|series| !series.points.is_empty()).collect() }
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        points_of(&self.series)
    }

    /// Returns the length of the bars that the first `count` series stack in `row`.
    pub fn stacked(&self, count: usize, row: f64) -> f64 {
        let in_row = points_of(&self.series[..count]).filter(|point| point.x == row);
        in_row.fold(0.0, |length, point| length + point.y.mean)
    }
}

fn points_of(series: &[Series]) -> impl Iterator<Item = &Point> {
    series.iter().flat_map(|series| &series.points)
}

impl Chart {
    /// Leaves out the empty panels, and returns no chart if all are empty.
    pub fn new(
        title: impl Into<String>,
        note: impl Into<String>,
        kind: Kind,
        panels: impl IntoIterator<Item = Panel>,
    ) -> Option<Self> {
        let panels = panels.into_iter().filter(|panel| !panel.series.is_empty()).collect_vec();
        let chart = Self { title: title.into(), notes: vec![note.into()], kind, panels };
        (!chart.panels.is_empty()).then_some(chart)
    }

    pub fn legend(&self) -> impl Iterator<Item = &Series> {
        let all = self.panels.iter().flat_map(|panel| &panel.series);
        all.filter(|series| !series.name.is_empty()).unique_by(|series| &series.name)
    }
}
