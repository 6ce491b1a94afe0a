//! Where each part of a chart goes, in pixels from the top left.

use plotters::coord::ranged1d::Ranged;

use super::axis::Scale;
use super::text::Font;
use super::{Chart, DataPoint, Mark, Panel, Style, labels};
use crate::record::Estimate;

const GAP: i32 = 24;
/// Below a plot: its ticks' labels, then its axis's title.
const FOOT: i32 = 46;
/// Panels that would be narrower than this go one below the other.
const NARROWEST_PANEL: i32 = 270;

/// What a chart is drawn for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// It stands alone, so it carries its own title and notes.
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
    /// The symbols of the key.
    pub swatches: Vec<(Pixel, Style)>,
}

/// A panel in its place.
pub struct Plot<'a> {
    pub panel: &'a Panel,
    pub area: Rect,
    pub x: Scale,
    pub y: Scale,
    pub has_rows: bool,
}

pub type Pixel = (i32, i32);

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

pub struct Label {
    /// Level with the middle of the text.
    pub at: Pixel,
    pub text: String,
    pub font: Font,
    pub align: Align,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Centre,
    Right,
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
                (x, self.height) = (left, self.height + LINE);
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
        let names =
            row_names(chart, (right - left) * if medium == Medium::Phone { 46 } else { 30 } / 100);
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
            (0, Medium::Standalone) => (540 - self.height - FOOT - 44).max(240),
            (0, Medium::Desktop) => {
                if across == 1 {
                    320
                } else {
                    240
                }
            }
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
            self.height = top + plot_height + if line[0].x.title.is_empty() { 30 } else { FOOT };
        }
    }

    fn add_plot(&mut self, plot: Plot<'a>, cell: Rect) {
        let Plot { panel, area, .. } = plot;
        let mut add = |at, title: &str, is_log, font: Font, align, width| {
            let text = if is_log { format!("{title} (log scale)") } else { title.to_owned() };
            let label = Label::new(at, font.truncated(&text, width), font, align);
            self.labels.extend((!title.is_empty()).then_some(label));
        };
        let (above, width) = ((cell.left, cell.top - 18), cell.right - cell.left);
        let is_x_log = plot.x.is_log && panel.x.fixed_ticks.is_empty();
        let is_log = if plot.has_rows { is_x_log } else { plot.y.is_log };
        add(above, &panel.title, is_log, Font::STRONG, Align::Left, width - 8);
        let below = (area.left.midpoint(area.right), area.bottom + 34);
        add(below, &panel.x.title, is_x_log, Font::QUIET, Align::Centre, width);
        let label = if plot.has_rows { labels::at_row_ends } else { labels::beside_dots };
        self.labels.extend(label(&plot));
        self.plots.push(plot);
    }
}

fn row_names(chart: &Chart, widest: i32) -> Vec<String> {
    chart.rows.iter().map(|name| Font::PLAIN.truncated(name, widest)).collect()
}

impl<'a> Plot<'a> {
    fn new(panel: &'a Panel, cell: Rect, rows: Vec<String>) -> Self {
        let values = |pick: fn(&DataPoint) -> Estimate| panel.data().map(pick).collect::<Vec<_>>();
        let room_for = |texts: &mut dyn Iterator<Item = &String>| {
            let widest = texts.map(|text| Font::PLAIN.width(text)).max().unwrap_or(0);
            (widest + 8).clamp(22, (cell.right - cell.left) / 2)
        };
        let (has_rows, mut area) = (!rows.is_empty(), cell);
        let y = if has_rows {
            area.right -= room_for(&mut panel.data().filter_map(|point| point.label.as_ref()));
            Scale::of_rows(rows)
        } else {
            let height = f64::from(cell.bottom - cell.top);
            let y = panel.y.fit(&values(|point| point.y), |_| (height / 8.0).max(24.0) / height);
            // With some least room, plots line up with those above and below.
            area.left += room_for(&mut y.ticks.iter().map(|(_, label)| label)).max(64);
            area.right -= 20;
            y
        };
        let width = f64::from(area.right - area.left);
        let room = |label: &str| f64::from(Font::QUIET.width(label) + 8) / width;
        let mut plot =
            Self { panel, area, x: panel.x.fit(&values(|point| point.x), room), y, has_rows };
        let fits = |(value, label): &(f64, String)| {
            plot.pixel(*value, 0.0).0 + Font::QUIET.width(label) / 2 <= cell.right + 4
        };
        plot.x.ticks = plot.x.ticks.iter().filter(|tick| fits(tick)).cloned().collect();
        plot
    }

    pub fn pixel(&self, x: f64, y: f64) -> Pixel {
        let Rect { left, top, right, bottom } = self.area;
        (Ranged::map(&&self.x, &x, (left, right)), Ranged::map(&&self.y, &y, (bottom, top)))
    }

    /// In rows, as bars are never thicker than a line of text is high.
    pub fn half_bar(&self) -> f64 {
        let row_height = f64::from(self.area.bottom - self.area.top) / (self.y.from - self.y.to);
        (9.0 / row_height).min(0.33)
    }

    /// Bars need no line to lead the eye along their row.
    pub fn has_horizontal_grid(&self) -> bool {
        self.panel.datasets.iter().all(|dataset| dataset.mark != Mark::Bars)
    }

    /// In a crowd, intervals fade so that the values stay in front.
    pub fn interval_opacity(&self) -> f64 {
        if self.has_rows || self.panel.data().nth(12).is_none() { 0.6 } else { 0.3 }
    }

    /// The part of the plot that stands for a datum.
    pub fn bounds(&self, mark: Mark, point: &DataPoint) -> Rect {
        let (start, half) =
            if mark == Mark::Bars { (point.start, self.half_bar()) } else { (point.x.mean, 0.0) };
        let (left, top) = self.pixel(start, point.y.mean - half);
        let (right, bottom) = self.pixel(point.x.mean, point.y.mean + half);
        Rect { left, top, right, bottom }
    }
}

impl Label {
    pub fn new(at: Pixel, text: String, font: Font, align: Align) -> Self {
        Self { at, text, font, align }
    }
}

impl Rect {
    pub fn around((x, y): Pixel, half_width: i32, half_height: i32) -> Self {
        let (left, right) = (x - half_width, x + half_width);
        Self { left, right, top: y - half_height, bottom: y + half_height }
    }

    pub fn contains(self, other: Self) -> bool {
        let across = self.left <= other.left && other.right <= self.right;
        across && self.top <= other.top && other.bottom <= self.bottom
    }

    pub fn overlaps(self, other: Self) -> bool {
        let across = self.left < other.right && other.left < self.right;
        across && self.top < other.bottom && other.top < self.bottom
    }
}
