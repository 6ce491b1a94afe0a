//! A panel with its area and scales, which turn values into pixels.

use super::axis::Scale;
use super::chart::{DataPoint, Mark, Panel};
use super::geometry::{Pixel, Rect};
use super::text::Font;
use crate::record::Estimate;

pub struct Plot<'a> {
    pub panel: &'a Panel,
    pub area: Rect,
    pub x: Scale,
    pub y: Scale,
    pub has_rows: bool,
}

impl<'a> Plot<'a> {
    pub fn new(panel: &'a Panel, cell: Rect, rows: Vec<String>) -> Self {
        let values = |pick: fn(&DataPoint) -> Estimate| panel.data().map(pick).collect::<Vec<_>>();
        let room_for = |texts: &mut dyn Iterator<Item = &String>| {
            let widest = texts.map(|text| Font::PLAIN.width(text)).max().unwrap_or(0);
            (widest + 8).clamp(22, (cell.right - cell.left) / 2)
        };
        let has_rows = !rows.is_empty();
        let mut area = cell;
        let y = if has_rows {
            area.right -= room_for(&mut panel.data().filter_map(|point| point.label.as_ref()));
            Scale::of_rows(rows)
        } else {
            let height = f64::from(cell.bottom - cell.top);
            let y = panel.y.fit(&values(|point| point.y), |_| (height / 8.0).max(24.0) / height);
            // A minimum width lines plots up with those above and below.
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
        let across = self.x.share(x) * f64::from(right - left);
        let up = self.y.share(y) * f64::from(bottom - top);
        (left + across.round() as i32, bottom - up.round() as i32)
    }

    pub fn y_tick_font(&self) -> Font {
        if self.has_rows { Font::PLAIN } else { Font::QUIET }
    }

    /// Half a bar's thickness, in rows. A bar is never thicker than a line of text.
    pub fn half_bar(&self) -> f64 {
        let row_height = f64::from(self.area.bottom - self.area.top) / (self.y.from - self.y.to);
        (9.0 / row_height).min(0.33)
    }

    /// Bars need no line to lead the eye along their row.
    pub fn has_horizontal_grid(&self) -> bool {
        self.panel.datasets.iter().all(|dataset| dataset.mark != Mark::Bars)
    }

    /// With many points, intervals fade so that the values stand out.
    pub fn interval_opacity(&self) -> f64 {
        if self.has_rows || self.panel.data().count() <= 12 { 0.6 } else { 0.3 }
    }

    /// The rectangle of a bar, or the one pixel of any other point.
    pub fn bounds(&self, mark: Mark, point: &DataPoint) -> Rect {
        let (start, half) =
            if mark == Mark::Bars { (point.start, self.half_bar()) } else { (point.x.mean, 0.0) };
        let (left, top) = self.pixel(start, point.y.mean - half);
        let (right, bottom) = self.pixel(point.x.mean, point.y.mean + half);
        Rect { left, top, right, bottom }
    }
}
