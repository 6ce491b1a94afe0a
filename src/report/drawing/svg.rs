//! Draws a chart as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::layout::{Align, Layout, Pixel, Plot, Rect};
use super::style::Shape;
use super::text::Font;
use super::{Colour, DataPoint, Dataset, Mark, Style};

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
    for plot in &layout.plots {
        axes(area, plot)?;
        plot.panel.datasets.iter().try_for_each(|dataset| intervals(area, plot, dataset))?;
        plot.panel.datasets.iter().try_for_each(|dataset| marks(area, plot, dataset))?;
    }
    layout.swatches.iter().try_for_each(|&(at, style)| symbol(area, at, style))?;
    for label in &layout.labels {
        let across = match label.align {
            Align::Left => HPos::Left,
            Align::Centre => HPos::Center,
            Align::Right => HPos::Right,
        };
        let style = style(label.font).pos(Pos::new(across, VPos::Center));
        area.draw_text(&label.text, &style, label.at)?;
    }
    area.present()
}

fn axes(area: &Area, plot: &Plot) -> Drawn {
    const LABELS_HEIGHT: i32 = 24;
    let Rect { left, top, right, bottom } = plot.area;
    let around = area.clone().shrink((0, top), (right + 1, bottom - top + 1 + LABELS_HEIGHT));
    let mut chart = ChartBuilder::on(&around)
        .y_label_area_size(left)
        .x_label_area_size(LABELS_HEIGHT)
        .build_cartesian_2d(&plot.x, &plot.y)?;
    let (x_label, y_label) = (|x: &f64| plot.x.label(*x), |y: &f64| plot.y.label(*y));
    let mut mesh = chart.configure_mesh();
    if !plot.has_horizontal_grid() {
        mesh.disable_y_mesh();
    }
    mesh.bold_line_style(rgb(Colour::GRID))
        .light_line_style(TRANSPARENT)
        .axis_style(TRANSPARENT)
        .set_all_tick_mark_size(4)
        .x_label_style(style(Font::QUIET))
        .y_label_style(style(if plot.has_rows { Font::PLAIN } else { Font::QUIET }))
        .x_label_formatter(&x_label)
        .y_label_formatter(&y_label)
        .draw()
}

/// Those of dots go under everything, so that no interval hides a value.
fn intervals(area: &Area, plot: &Plot, dataset: &Dataset) -> Drawn {
    if dataset.mark == Mark::Bars {
        return Ok(());
    }
    whiskers(area, plot, dataset, rgb(dataset.style.colour).mix(plot.interval_opacity()).into())
}

fn whiskers(area: &Area, plot: &Plot, dataset: &Dataset, style: ShapeStyle) -> Drawn {
    let whisker = |ends: [(f64, f64); 2], (across, down): Pixel| {
        area.draw(&PathElement::new(ends.map(|(x, y)| plot.pixel(x, y)), style))?;
        let inside = ends.into_iter().filter(|&(x, y)| plot.x.contains(x) && plot.y.contains(y));
        inside.map(|(x, y)| plot.pixel(x, y)).try_for_each(|(x, y)| {
            area.draw(&PathElement::new([(x - across, y - down), (x + across, y + down)], style))
        })
    };
    dataset.data.iter().try_for_each(|DataPoint { x, y, .. }| {
        x.interval()
            .map_or(Ok(()), |(low, high)| whisker([(low, y.mean), (high, y.mean)], (0, 3)))?;
        y.interval().map_or(Ok(()), |(low, high)| whisker([(x.mean, low), (x.mean, high)], (3, 0)))
    })
}

fn marks(area: &Area, plot: &Plot, dataset: &Dataset) -> Drawn {
    let colour = rgb(dataset.style.colour);
    let mut pixels = dataset.data.iter().map(|point| plot.pixel(point.x.mean, point.y.mean));
    if matches!(dataset.mark, Mark::Line | Mark::LineAndDots) {
        area.draw(&PathElement::new(pixels.clone().collect::<Vec<_>>(), colour.stroke_width(2)))?;
    }
    match dataset.mark {
        Mark::Line => Ok(()),
        Mark::Dots | Mark::LineAndDots => pixels.try_for_each(|at| symbol(area, at, dataset.style)),
        Mark::FaintDots => {
            pixels.try_for_each(|at| area.draw(&Circle::new(at, 2, colour.mix(0.5).filled())))
        }
        Mark::Bars => {
            for point in &dataset.data {
                let Rect { left, top, right, bottom } = plot.bounds(dataset.mark, point);
                // The gap parts a bar from the one that it is stacked on.
                let left = (left + i32::from(point.start > 0.0)).min(right);
                area.draw(&Rectangle::new([(left, top), (right, bottom)], colour.filled()))?;
            }
            whiskers(area, plot, dataset, rgb(Colour::INK).into())
        }
    }
}

fn symbol(area: &Area, (x, y): Pixel, style: Style) -> Drawn {
    let colour = rgb(style.colour);
    let corners: &[Pixel] = match style.shape {
        Shape::Circle => return area.draw(&Circle::new((x, y), 4, colour.filled())),
        Shape::Cross => return area.draw(&Cross::new((x, y), 4, colour.stroke_width(2))),
        Shape::Square => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
        Shape::Triangle => &[(0, -5), (5, 4), (-5, 4)],
        Shape::Diamond => &[(0, -5), (5, 0), (0, 5), (-5, 0)],
        Shape::TriangleDown => &[(0, 5), (5, -4), (-5, -4)],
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
