//! Panels of bars. Each row ends with its value, so the bars need no axis.

use itertools::Itertools;
use maud::{Markup, html};

use super::shapes::{Anchor, label, line};
use super::{Part, moved, panel_title, with_tooltip};
use crate::report::drawing::axis::top_of;
use crate::report::drawing::{Colour, Panel, text};

const TITLE_PIXELS: i32 = 24;
const ROW_PIXELS: i32 = 24;
const BAR_PIXELS: i32 = 16;
const VALUE_PIXELS: i32 = 88;

pub fn side_by_side(panels: &[Panel], rows: &[String], width: i32) -> Part {
    let names = rows.iter().map(|name| text::truncated(name, (width / 3).max(160))).collect_vec();
    let names_width = names.iter().map(|name| text::width(name)).max().unwrap_or(0) + 10;
    let panel_width = (width - names_width) / panels.len() as i32;
    let markup = html! {
        @for (name, row) in names.iter().zip(0..) {
            (label((names_width - 10, middle_of(row)), name, Anchor::End, Colour::INK))
        }
        @for (panel, column) in panels.iter().zip(0..) {
            (moved((names_width + column * panel_width, 0), bars(panel, panel_width)))
        }
    };
    (markup, middle_of(rows.len() as i32))
}

fn middle_of(row: i32) -> i32 {
    TITLE_PIXELS + row * ROW_PIXELS + ROW_PIXELS / 2
}

fn bars(panel: &Panel, width: i32) -> Markup {
    let total = |row: f64| panel.stacked(panel.series.len(), row);
    let range = panel.y.fit(panel.points().map(|point| total(point.x).max(top_of(point.y))));
    let room = width - VALUE_PIXELS;
    let pixel = |value: f64| (range.share(value) * f64::from(room)).round() as i32;
    html! {
        (panel_title(&panel.y.title, width))
        @for (index, series) in panel.series.iter().enumerate() {
            @for point in &series.points {
                @let (start, y) = (panel.stacked(index, point.x), middle_of(point.x as i32));
                @let (left, right) = (pixel(start), pixel(start + point.y.mean.max(0.0)));
                @let bar = html! {
                    rect x=(left) y=(y - BAR_PIXELS / 2) width=(right - left) height=(BAR_PIXELS)
                        fill=(Colour::of_style(series.style).hex()) {}
                };
                (with_tooltip(bar, panel, point))
                @if let Some((low, high)) = point.y.interval() {
                    (line(&[(pixel(low), y), (pixel(high), y)], Colour::INK, 1))
                }
            }
        }
        @for row in panel.points().map(|point| point.x as i32).unique() {
            @let value = panel.y.quantity.show(total(row.into()));
            (label((room + 6, middle_of(row)), &value, Anchor::Start, Colour::INK))
        }
    }
}
