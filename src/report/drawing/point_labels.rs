//! Labels beside the data: at the end of a row, or wherever there is room around a dot.

use super::geometry::Rect;
use super::plot::Plot;
use super::text::{Align, Font, Label};

/// Half the side of the square that a dot keeps clear.
const CLEARANCE: i32 = 7;
const WIDEST: i32 = 220;

pub fn at_row_ends(plot: &Plot) -> Vec<Label> {
    let labels = plot.panel.data().filter_map(|point| {
        let at = (plot.area.right + 8, plot.pixel(0.0, point.y.mean).1);
        let text = Font::PLAIN.truncated(point.label.as_ref()?, WIDEST);
        Some(Label::new(at, text, Font::PLAIN, Align::Left))
    });
    labels.collect()
}

/// A label that would cover a dot or another label is left out; the tooltip still has it.
pub fn beside_dots(plot: &Plot) -> Vec<Label> {
    let dots = || plot.panel.data().map(|point| (plot.pixel(point.x.mean, point.y.mean), point));
    let mut taken: Vec<_> = dots().map(|(at, _)| Rect::around(at, CLEARANCE, CLEARANCE)).collect();
    let mut labels = Vec::new();
    for ((x, y), label) in dots().filter_map(|(at, point)| Some((at, point.label.as_ref()?))) {
        let text = Font::PLAIN.truncated(label, WIDEST);
        let half_width = Font::PLAIN.width(&text) / 2 + 1;
        // Corners come first, since the intervals run horizontally and vertically.
        let places = [(1, -11), (-1, -11), (1, 11), (-1, 11), (1, 0), (-1, 0), (0, -17), (0, 17)];
        let free = places.into_iter().find_map(|(side, down)| {
            let middle = (x + side * (half_width + CLEARANCE), y + down);
            let space = Rect::around(middle, half_width, 8);
            let is_free =
                plot.area.contains(space) && !taken.iter().any(|rect| rect.overlaps(space));
            is_free.then_some((side, space, middle))
        });
        if let Some((side, space, (middle, y))) = free {
            let (x, align) = match side {
                1 => (space.left, Align::Left),
                -1 => (space.right, Align::Right),
                _ => (middle, Align::Centre),
            };
            taken.push(space);
            labels.push(Label::new((x, y), text, Font::PLAIN, align));
        }
    }
    labels
}
