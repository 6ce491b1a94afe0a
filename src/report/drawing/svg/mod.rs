//! Draws a chart as SVG. Its parts are stacked from the top, and each is drawn from its own corner.

mod bars;
mod lines;
mod shapes;

use maud::{Markup, html};

use self::shapes::{Anchor, label, symbol};
use super::axis::Spacing;
use super::chart::{Chart, Kind, Mark, Panel, Point};
use super::colour::Colour;
use super::text::{self, FONT_PIXELS};
use crate::report::describe::with_interval;

const SLIDE_PIXELS: i32 = 960;
const LINE_PIXELS: i32 = 20;
/// Panels that would be narrower than this go one below the other.
const NARROWEST_PANEL_PIXELS: i32 = 270;

/// A part of a chart, with its height.
type Part = (Markup, i32);

/// Draws a file of its own, which carries the chart's title and notes.
pub fn standalone(chart: &Chart) -> String {
    const MARGIN: i32 = 32;
    let title =
        html! { text y="20" font-size="20" font-weight="bold" { (text::inert(&chart.title)) } };
    let notes = text::note_lines(&chart.notes).into_iter();
    let notes = notes.map(|line| (label((0, 8), &line, Anchor::Start, Colour::QUIET), 18));
    let heading = [(title, 30)].into_iter().chain(notes).chain([(html! {}, 12)]);
    picture(heading.chain(body(chart, SLIDE_PIXELS - 2 * MARGIN)), SLIDE_PIXELS, MARGIN)
}

/// Draws the chart for a page, which has the title and notes in its own text.
pub fn in_page(chart: &Chart, width: i32) -> String {
    const MARGIN: i32 = 4;
    picture(body(chart, width - 2 * MARGIN).into_iter(), width, MARGIN)
}

fn picture(parts: impl Iterator<Item = Part>, width: i32, margin: i32) -> String {
    let mut top = margin;
    let placed = parts.map(|(markup, height)| {
        top += height;
        moved((margin, top - height), markup)
    });
    let placed: Vec<_> = placed.collect();
    let height = top + margin / 2;
    let svg = html! {
        svg width=(width) height=(height) viewBox={"0 0 " (width) " " (height)} xmlns="http://www.w3.org/2000/svg"
            font-family="sans-serif" font-size=(FONT_PIXELS) fill=(Colour::INK.hex()) {
            rect width=(width) height=(height) fill=(Colour::PAPER.hex()) {}
            @for part in placed { (part) }
        }
    };
    svg.into_string() + "\n"
}

fn moved((x, y): (i32, i32), markup: Markup) -> Markup {
    html! { "\n" g transform={"translate(" (x) " " (y) ")"} { (markup) } }
}

fn body(chart: &Chart, width: i32) -> Vec<Part> {
    // Panels over time go one below the other, so that the eye can match their moments.
    let across = match &chart.kind {
        Kind::Lines(x) if matches!(x.spacing, Spacing::Linear) => 1,
        _ => ((width / NARROWEST_PANEL_PIXELS) as usize).min(chart.panels.len()).max(1),
    };
    let rows = chart.panels.chunks(across).map(|panels| match &chart.kind {
        Kind::Bars(rows) => bars::side_by_side(panels, rows, width),
        Kind::Lines(x) => lines::side_by_side(panels, &chart.panels, x, width),
    });
    [legend(chart, width)].into_iter().chain(rows).collect()
}

fn legend(chart: &Chart, width: i32) -> Part {
    let (mut entries, mut right, mut height) = (Vec::new(), width, 0);
    for series in chart.legend() {
        let name = text::truncated(&series.name, width - 32);
        let entry_width = text::width(&name) + 30;
        if right + entry_width > width {
            (right, height) = (0, height + LINE_PIXELS);
        }
        let at = (right + 5, height - LINE_PIXELS / 2);
        let has_shape = matches!(series.mark, Mark::Dots | Mark::LineAndDots);
        let shape = if has_shape { series.style } else { shapes::SQUARE };
        entries.push(symbol(at, shape, Colour::of_style(series.style)));
        entries.push(label((at.0 + 11, at.1), &name, Anchor::Start, Colour::INK));
        right += entry_width;
    }
    (html! { @for entry in entries { (entry) } }, height + 8)
}

fn panel_title(title: &str, width: i32) -> Markup {
    // Bold letters are wider than those that `text` measures.
    html! { text y="14" font-weight="bold" { (text::truncated(title, width * 7 / 8)) } }
}

/// Wraps a mark so that a hover shows its value.
fn with_tooltip(mark: Markup, panel: &Panel, point: &Point) -> Markup {
    let value = format!("{}: {}", panel.y.title, with_interval(point.y, panel.y.quantity));
    html! { g { title { (text::inert(&point.name)) "\n" (text::inert(&value)) } (mark) } }
}
