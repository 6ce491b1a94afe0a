//! Draws a chart as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::layout::{Align, Frame, Layout, Pixel, Rect};
use super::look::Shape;
use super::text::Font;
use super::{Colour, Datum, Layer, Look, Mark};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// plotters divides a font's size by this.
const FONT_FACTOR: f64 = 1.24;

pub fn render(layout: &Layout) -> String {
    let mut text = String::new();
    let size = (layout.width as u32, layout.height as u32);
    draw(&SVGBackend::with_string(&mut text, size).into_drawing_area(), layout)
        .expect("drawing in memory cannot fail");
    // These defaults would be a third of the file. In text, plotters escapes the quotes.
    text.replace(" opacity=\"1\"", "").replace(" stroke=\"none\"", "")
}

fn draw(area: &Area, layout: &Layout) -> Drawn {
    area.fill(&rgb(Colour::PAPER))?;
    for frame in &layout.frames {
        axes(area, frame)?;
        frame.panel.layers.iter().try_for_each(|layer| intervals(area, frame, layer))?;
        frame.panel.layers.iter().try_for_each(|layer| marks(area, frame, layer))?;
    }
    layout.swatches.iter().try_for_each(|&(at, look)| symbol(area, at, look))?;
    for caption in &layout.captions {
        let across = match caption.align {
            Align::Left => HPos::Left,
            Align::Centre => HPos::Center,
            Align::Right => HPos::Right,
        };
        let style = style(caption.font).pos(Pos::new(across, VPos::Center));
        area.draw_text(&caption.text, &style, caption.at)?;
    }
    area.present()
}

fn axes(area: &Area, frame: &Frame) -> Drawn {
    const LABELS_HEIGHT: i32 = 24;
    let Rect { left, top, right, bottom } = frame.plot;
    let around = area.clone().shrink((0, top), (right + 1, bottom - top + 1 + LABELS_HEIGHT));
    let mut chart = ChartBuilder::on(&around)
        .y_label_area_size(left)
        .x_label_area_size(LABELS_HEIGHT)
        .build_cartesian_2d(&frame.x, &frame.y)?;
    let (x_label, y_label) = (|x: &f64| frame.x.label(*x), |y: &f64| frame.y.label(*y));
    let mut mesh = chart.configure_mesh();
    if !frame.has_level_grid() {
        mesh.disable_y_mesh();
    }
    mesh.bold_line_style(rgb(Colour::GRID))
        .light_line_style(TRANSPARENT)
        .axis_style(TRANSPARENT)
        .set_all_tick_mark_size(4)
        .x_label_style(style(Font::QUIET))
        .y_label_style(style(if frame.has_rows { Font::PLAIN } else { Font::QUIET }))
        .x_label_formatter(&x_label)
        .y_label_formatter(&y_label)
        .draw()
}

/// Those of dots go under everything, so that no interval hides a value.
fn intervals(area: &Area, frame: &Frame, layer: &Layer) -> Drawn {
    if layer.mark == Mark::Bars {
        return Ok(());
    }
    whiskers(area, frame, layer, rgb(layer.look.colour).mix(frame.interval_opacity()).into())
}

fn whiskers(area: &Area, frame: &Frame, layer: &Layer, style: ShapeStyle) -> Drawn {
    let whisker = |ends: [(f64, f64); 2], (across, down): Pixel| {
        area.draw(&PathElement::new(ends.map(|(x, y)| frame.pixel(x, y)), style))?;
        let inside = ends.into_iter().filter(|&(x, y)| frame.x.holds(x) && frame.y.holds(y));
        inside.map(|(x, y)| frame.pixel(x, y)).try_for_each(|(x, y)| {
            area.draw(&PathElement::new([(x - across, y - down), (x + across, y + down)], style))
        })
    };
    layer.data.iter().try_for_each(|Datum { x, y, .. }| {
        x.interval()
            .map_or(Ok(()), |(low, high)| whisker([(low, y.mean), (high, y.mean)], (0, 3)))?;
        y.interval().map_or(Ok(()), |(low, high)| whisker([(x.mean, low), (x.mean, high)], (3, 0)))
    })
}

fn marks(area: &Area, frame: &Frame, layer: &Layer) -> Drawn {
    let colour = rgb(layer.look.colour);
    let mut pixels = layer.data.iter().map(|datum| frame.pixel(datum.x.mean, datum.y.mean));
    if matches!(layer.mark, Mark::Line | Mark::Trace) {
        area.draw(&PathElement::new(pixels.clone().collect::<Vec<_>>(), colour.stroke_width(2)))?;
    }
    match layer.mark {
        Mark::Line => Ok(()),
        Mark::Dots | Mark::Trace => pixels.try_for_each(|at| symbol(area, at, layer.look)),
        Mark::Specks => {
            pixels.try_for_each(|at| area.draw(&Circle::new(at, 2, colour.mix(0.5).filled())))
        }
        Mark::Bars => {
            for datum in &layer.data {
                let Rect { left, top, right, bottom } = frame.extent(layer.mark, datum);
                // The gap parts a bar from the one that it is stacked on.
                let left = (left + i32::from(datum.start > 0.0)).min(right);
                area.draw(&Rectangle::new([(left, top), (right, bottom)], colour.filled()))?;
            }
            whiskers(area, frame, layer, rgb(Colour::INK).into())
        }
    }
}

fn symbol(area: &Area, (x, y): Pixel, look: Look) -> Drawn {
    let colour = rgb(look.colour);
    let corners: &[Pixel] = match look.shape {
        Shape::Circle => return area.draw(&Circle::new((x, y), 4, colour.filled())),
        Shape::Cross => return area.draw(&Cross::new((x, y), 4, colour.stroke_width(2))),
        Shape::Square => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
        Shape::Triangle => &[(0, -5), (5, 4), (-5, 4)],
        Shape::Diamond => &[(0, -5), (5, 0), (0, 5), (-5, 0)],
        Shape::Wedge => &[(0, 5), (5, -4), (-5, -4)],
    };
    let corners: Vec<_> = corners.iter().map(|(across, down)| (x + across, y + down)).collect();
    area.draw(&Polygon::new(corners, colour.filled()))
}

fn rgb(colour: Colour) -> RGBColor {
    let [_, red, green, blue] = colour.light.to_be_bytes();
    RGBColor(red, green, blue)
}

fn style(font: Font) -> TextStyle<'static> {
    let weight = if font.is_bold { FontStyle::Bold } else { FontStyle::Normal };
    FontDesc::new(FontFamily::SansSerif, f64::from(font.size) * FONT_FACTOR, weight)
        .color(&rgb(font.colour))
}
