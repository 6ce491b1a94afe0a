//! Draws a chart as SVG.

use maud::{Markup, html};

use super::chart::{DataPoint, Dataset, Mark};
use super::geometry::{Pixel, Rect};
use super::layout::Layout;
use super::plot::Plot;
use super::style::{Colour, Shape, Style};
use super::text::{Align, Font, Label};

pub fn render(layout: &Layout) -> String {
    let Layout { width, height, .. } = *layout;
    let svg = html! {
        svg width=(width) height=(height) viewBox={"0 0 " (width) " " (height)} xmlns="http://www.w3.org/2000/svg" {
            "\n" (rect(Rect { left: 0, top: 0, right: width, bottom: height }, Colour::PAPER))
            @for plot in &layout.plots {
                (axes(plot))
                // These go underneath, so that no interval hides a dot.
                @for dataset in plot.panel.datasets.iter().filter(|set| set.mark != Mark::Bars) {
                    (intervals(plot, dataset, dataset.style.colour, Some(plot.interval_opacity())))
                }
                @for dataset in &plot.panel.datasets { (marks(plot, dataset)) }
            }
            @for &(at, style) in &layout.swatches { (symbol(at, style)) }
            @for label in &layout.labels { (text(label)) }
        }
    };
    svg.into_string() + "\n"
}

fn axes(plot: &Plot) -> Markup {
    let Rect { left, top, right, bottom } = plot.area;
    html! {
        @for (value, name) in &plot.x.ticks {
            @let (x, _) = plot.pixel(*value, 0.0);
            (line(&[(x, bottom), (x, top)], Colour::GRID, 1, None))
            (text(&Label::new((x, bottom + 15), name.clone(), Font::QUIET, Align::Centre)))
        }
        @for (value, name) in &plot.y.ticks {
            @let (_, y) = plot.pixel(0.0, *value);
            @if plot.has_horizontal_grid() { (line(&[(left, y), (right, y)], Colour::GRID, 1, None)) }
            (text(&Label::new((left - 8, y), name.clone(), plot.y_tick_font(), Align::Right)))
        }
    }
}

/// An end that lies beyond the plot gets no cap.
fn intervals(plot: &Plot, dataset: &Dataset, colour: Colour, opacity: Option<f64>) -> Markup {
    let whisker = |ends: [(f64, f64); 2], (dx, dy): Pixel| {
        let inside = ends.into_iter().filter(|&(x, y)| plot.x.contains(x) && plot.y.contains(y));
        html! {
            (line(&ends.map(|(x, y)| plot.pixel(x, y)), colour, 1, opacity))
            @for (x, y) in inside.map(|(x, y)| plot.pixel(x, y)) {
                (line(&[(x - dx, y - dy), (x + dx, y + dy)], colour, 1, opacity))
            }
        }
    };
    html! {
        @for DataPoint { x, y, .. } in &dataset.data {
            @if let Some((low, high)) = x.interval() { (whisker([(low, y.mean), (high, y.mean)], (0, 3))) }
            @if let Some((low, high)) = y.interval() { (whisker([(x.mean, low), (x.mean, high)], (3, 0))) }
        }
    }
}

fn marks(plot: &Plot, dataset: &Dataset) -> Markup {
    let Dataset { mark, style, data } = dataset;
    let pixels: Vec<_> = data.iter().map(|point| plot.pixel(point.x.mean, point.y.mean)).collect();
    let bar = |point: &DataPoint| {
        let bar = plot.bounds(Mark::Bars, point);
        // A gap separates a bar from the one that it is stacked on.
        let left = (bar.left + i32::from(point.start > 0.0)).min(bar.right);
        rect(Rect { left, ..bar }, style.colour)
    };
    html! {
        @if matches!(mark, Mark::Line | Mark::LineAndDots) { (line(&pixels, style.colour, 2, None)) }
        @match mark {
            Mark::Line => {},
            Mark::Dots | Mark::LineAndDots => @for at in pixels { (symbol(at, *style)) },
            Mark::FaintDots => @for (x, y) in pixels {
                circle cx=(x) cy=(y) r="2" opacity="0.5" fill=(hex(style.colour)) {}
            },
            Mark::Bars => {
                @for point in data { (bar(point)) }
                (intervals(plot, dataset, Colour::INK, None))
            },
        }
    }
}

fn symbol((x, y): Pixel, Style { colour, shape }: Style) -> Markup {
    let corners: &[Pixel] = match shape {
        Shape::Circle => return html! { circle cx=(x) cy=(y) r="4" fill=(hex(colour)) {} },
        Shape::Cross => {
            let stroke = |dy: i32| line(&[(x - 4, y - dy), (x + 4, y + dy)], colour, 2, None);
            return html! { (stroke(4)) (stroke(-4)) };
        }
        Shape::Square => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
        Shape::Triangle => &[(0, -5), (5, 4), (-5, 4)],
        Shape::Diamond => &[(0, -5), (5, 0), (0, 5), (-5, 0)],
        Shape::TriangleDown => &[(0, 5), (5, -4), (-5, -4)],
    };
    html! { polygon fill=(hex(colour)) points={ @for (dx, dy) in corners { (x + dx) "," (y + dy) " " } } {} }
}

fn line(pixels: &[Pixel], colour: Colour, width: u32, opacity: Option<f64>) -> Markup {
    html! {
        polyline fill="none" stroke=(hex(colour)) stroke-width=(width) opacity=[opacity]
            points={ @for (x, y) in pixels { (x) "," (y) " " } } {} "\n"
    }
}

fn rect(Rect { left, top, right, bottom }: Rect, colour: Colour) -> Markup {
    html! { rect x=(left) y=(top) width=(right - left) height=(bottom - top) fill=(hex(colour)) {} "\n" }
}

fn text(Label { at: (x, y), text, font, align }: &Label) -> Markup {
    let anchor = match align {
        Align::Left => "start",
        Align::Centre => "middle",
        Align::Right => "end",
    };
    html! {
        text x=(x) y=(y) dy="0.5ex" text-anchor=(anchor) font-family="sans-serif" font-size=(font.size)
            font-weight=[font.is_bold.then_some("bold")] fill=(hex(font.colour)) { (text) } "\n"
    }
}

/// In capitals, as the dark page's style sheet matches on it.
fn hex(colour: Colour) -> String {
    format!("#{:06X}", colour.light)
}
