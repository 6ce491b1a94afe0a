//! Panels of lines and dots, with their axes.

use itertools::Itertools;
use maud::{Markup, html};

use super::shapes::{Anchor, Pixel, label, line, symbol};
use super::{Part, moved, panel_title, with_tooltip};
use crate::report::drawing::axis::{Range, top_of};
use crate::report::drawing::{Axis, Colour, Mark, Panel, Series, text};

/// The plot's edges are this many pixels from the panel's top and left.
const TOP: i32 = 32;
const BOTTOM: i32 = 300;
const LEFT: i32 = 72;
/// The last tick's label needs this much room on the right of the plot.
const RIGHT_MARGIN: i32 = 32;

/// A panel's ranges, which turn values into pixels.
struct Plot {
    x: Range,
    y: Range,
    right: i32,
}

/// `all` the chart's panels have the same range of `x`.
pub fn side_by_side(panels: &[Panel], all: &[Panel], x: &Axis, width: i32) -> Part {
    let panel_width = width / panels.len() as i32;
    let markup = html! {
        @for (panel, column) in panels.iter().zip(0..) {
            (moved((column * panel_width, 0), lines(panel, all, x, panel_width)))
        }
    };
    (markup, BOTTOM + 50)
}

fn lines(panel: &Panel, all: &[Panel], x: &Axis, width: i32) -> Markup {
    let plot = Plot {
        x: x.fit(all.iter().flat_map(Panel::points).map(|point| point.x)),
        y: panel.y.fit(panel.points().flat_map(|point| [point.y.mean, top_of(point.y)])),
        right: width - RIGHT_MARGIN,
    };
    let log = if plot.y.is_log { " (log scale)" } else { "" };
    html! {
        (panel_title(&format!("{}{log}", panel.y.title), width))
        (plot.axes())
        (label((LEFT.midpoint(plot.right), BOTTOM + 34), &x.title, Anchor::Middle, Colour::QUIET))
        @for series in &panel.series { (plot.marks(panel, series)) }
    }
}

impl Plot {
    fn pixel(&self, x: f64, y: f64) -> Pixel {
        let across = self.x.share(x) * f64::from(self.right - LEFT);
        let up = self.y.share(y) * f64::from(BOTTOM - TOP);
        (LEFT + across.round() as i32, BOTTOM - up.round() as i32)
    }

    fn axes(&self) -> Markup {
        let x_ticks = self.x.ticks.iter().map(|(value, name)| {
            (self.pixel(*value, 0.0).0, text::truncated(name, 2 * RIGHT_MARGIN))
        });
        let x_ticks = x_ticks.collect_vec();
        // Where labels would touch, only every second or third tick is drawn.
        let is_roomy = |step: &usize| {
            let mut pairs = x_ticks.iter().step_by(*step).tuple_windows();
            pairs.all(|(a, b)| b.0 - a.0 >= text::width(&a.1).midpoint(text::width(&b.1)) + 4)
        };
        let step = (1..x_ticks.len()).find(is_roomy).unwrap_or(x_ticks.len().max(1));
        html! {
            @for (x, name) in x_ticks.iter().step_by(step) {
                (line(&[(*x, TOP), (*x, BOTTOM)], Colour::GRID, 1))
                (label((*x, BOTTOM + 16), name, Anchor::Middle, Colour::QUIET))
            }
            @for (value, name) in &self.y.ticks {
                @let (_, y) = self.pixel(0.0, *value);
                (line(&[(LEFT, y), (self.right, y)], Colour::GRID, 1))
                (label((LEFT - 6, y), name, Anchor::End, Colour::QUIET))
            }
        }
    }

    fn marks(&self, panel: &Panel, Series { style, mark, points, .. }: &Series) -> Markup {
        let colour = Colour::of_style(*style);
        let pixels = points.iter().map(|point| self.pixel(point.x, point.y.mean)).collect_vec();
        html! {
            @if matches!(mark, Mark::Line | Mark::LineAndDots) { (line(&pixels, colour, 2)) }
            @for (point, &(x, y)) in points.iter().zip(&pixels) {
                @if let Some((low, high)) = point.y.interval() {
                    g opacity="0.5" { (line(&[low, high].map(|end| self.pixel(point.x, end)), colour, 1)) }
                }
                @if *mark == Mark::FaintDots {
                    circle cx=(x) cy=(y) r="2" opacity="0.5" fill=(colour.hex()) {}
                } @else if *mark != Mark::Line {
                    (with_tooltip(symbol((x, y), *style, colour), panel, point))
                }
            }
        }
    }
}
