//! Where each part of a chart goes, in pixels from the top left.

use super::chart::Chart;
use super::geometry::{Pixel, Rect};
use super::plot::Plot;
use super::point_labels;
use super::style::Style;
use super::text::{Align, Font, Label};

const GAP: i32 = 24;
/// Below a plot: its ticks' labels, then its axis's title.
const X_AXIS_HEIGHT: i32 = 46;
/// Panels that would be narrower than this go one below the other.
const NARROWEST_PANEL: i32 = 270;

/// What a chart is drawn for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// A file of its own, which carries its own title and notes.
    Standalone,
    Desktop,
    Phone,
}

pub struct Layout<'a> {
    pub width: i32,
    pub height: i32,
    pub plots: Vec<Plot<'a>>,
    /// All text but the labels of ticks.
    pub labels: Vec<Label>,
    /// The symbols of the legend.
    pub swatches: Vec<(Pixel, Style)>,
}

impl<'a> Layout<'a> {
    pub fn of(chart: &'a Chart, medium: Medium) -> Self {
        let (width, margin) = match medium {
            Medium::Standalone => (960, 32),
            Medium::Desktop => (960, 4),
            Medium::Phone => (360, 4),
        };
        let (plots, labels, swatches) = Default::default();
        let mut layout = Self { width, height: margin, plots, labels, swatches };
        let (left, right) = (margin, width - margin);
        if medium == Medium::Standalone {
            layout.write(&chart.title, Font::TITLE, left, right);
            chart.notes.iter().for_each(|note| layout.write(note, Font::QUIET, left, right));
            layout.height += 12;
        }
        layout.add_legend(chart, left, right);
        layout.add_panels(chart, medium, left, right);
        layout.height += margin / 2;
        layout
    }

    fn write(&mut self, text: &str, font: Font, left: i32, right: i32) {
        for line in font.wrapped(text, right - left) {
            let at = (left, self.height + font.line_height() / 2);
            self.labels.push(Label::new(at, line, font, Align::Left));
            self.height += font.line_height();
        }
    }

    fn add_legend(&mut self, chart: &Chart, left: i32, right: i32) {
        const LINE: i32 = 20;
        let mut x = left;
        for (name, style) in &chart.legend {
            let name = Font::PLAIN.truncated(name, 320);
            let width = 16 + Font::PLAIN.width(&name);
            if x + width > right {
                x = left;
                self.height += LINE;
            }
            let y = self.height + LINE / 2;
            self.swatches.push(((x + 5, y), *style));
            self.labels.push(Label::new((x + 16, y), name, Font::PLAIN, Align::Left));
            x += width + 14;
        }
        self.height += if chart.legend.is_empty() { 0 } else { LINE + 8 };
    }

    fn add_panels(&mut self, chart: &'a Chart, medium: Medium, left: i32, right: i32) {
        let is_grid = chart.panels.len() > 3;
        let names_percent = if medium == Medium::Phone { 46 } else { 30 };
        let widest_name = (right - left) * names_percent / 100;
        let names: Vec<_> =
            chart.rows.iter().map(|name| Font::PLAIN.truncated(name, widest_name)).collect();
        let names_width = names.iter().map(|name| Font::PLAIN.width(name) + 10).max().unwrap_or(0);
        let most_across = match medium {
            Medium::Phone if is_grid => 2,
            _ if is_grid => 4,
            _ => (right - left) / NARROWEST_PANEL,
        };
        let across = most_across.min(chart.panels.len() as i32).max(1);
        let gap = if is_grid { 0 } else { GAP };
        let cell_width = (right - left - names_width + gap) / across;
        let plot_height = match (names.len() as i32, medium) {
            (0, _) if is_grid => 72,
            (0, Medium::Standalone) => (540 - self.height - X_AXIS_HEIGHT - 44).max(240),
            (0, Medium::Desktop) if across == 1 => 320,
            (0, Medium::Desktop) => 240,
            (0, Medium::Phone) => 210,
            (rows, Medium::Standalone) => rows * (330 / rows).clamp(18, 48),
            (rows, _) => rows * (200 / rows).clamp(18, 28),
        };
        for line in chart.panels.chunks(across as usize) {
            let top = self.height + if line[0].title.is_empty() { 4 } else { 28 };
            for (panel, column) in line.iter().zip(0..) {
                let left = left + names_width + column * cell_width;
                let cell =
                    Rect { left, top, right: left + cell_width - gap, bottom: top + plot_height };
                // Only the first of the panels that share rows names them.
                let name = |name: &String| if column == 0 { name.clone() } else { String::new() };
                self.add_plot(Plot::new(panel, cell, names.iter().map(name).collect()), cell);
            }
            self.height =
                top + plot_height + if line[0].x.title.is_empty() { 30 } else { X_AXIS_HEIGHT };
        }
    }

    fn add_plot(&mut self, plot: Plot<'a>, cell: Rect) {
        let Plot { panel, area, .. } = plot;
        let mut add = |at, title: &str, is_log, font: Font, align, width| {
            if !title.is_empty() {
                let text = format!("{title}{}", if is_log { " (log scale)" } else { "" });
                self.labels.push(Label::new(at, font.truncated(&text, width), font, align));
            }
        };
        let above = (cell.left, cell.top - 18);
        let width = cell.right - cell.left;
        let is_x_log = plot.x.is_log && panel.x.fixed_ticks.is_empty();
        let is_log = if plot.has_rows { is_x_log } else { plot.y.is_log };
        add(above, &panel.title, is_log, Font::STRONG, Align::Left, width - 8);
        let below = (area.left.midpoint(area.right), area.bottom + 34);
        add(below, &panel.x.title, is_x_log, Font::QUIET, Align::Centre, width);
        let label =
            if plot.has_rows { point_labels::at_row_ends } else { point_labels::beside_dots };
        self.labels.extend(label(&plot));
        self.plots.push(plot);
    }
}
