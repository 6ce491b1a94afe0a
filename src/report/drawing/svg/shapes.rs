//! The elements that charts are drawn with.

use maud::{Markup, html};

use crate::report::drawing::Colour;

pub type Pixel = (i32, i32);

/// A series has a shape as well as a colour, so that colour is never its only sign.
const SHAPES: [&str; 5] = [
    "m-4 0a4 4 0 0 0 8 0a4 4 0 0 0-8 0",
    "m-4-4h8v8h-8z",
    "m0-5l5 9h-10z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 5l5-9h-10z",
];
pub const SQUARE: usize = 1;

/// The point of a label that lies at its position.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub fn symbol((x, y): Pixel, shape: usize, colour: Colour) -> Markup {
    html! { path d={"M" (x) " " (y) (SHAPES[shape % SHAPES.len()])} fill=(colour.hex()) {} }
}

pub fn line(pixels: &[Pixel], colour: Colour, width: u32) -> Markup {
    html! {
        polyline fill="none" stroke=(colour.hex()) stroke-width=(width)
            points={ @for (x, y) in pixels { (x) "," (y) " " } } {}
    }
}

/// The position's y is the middle of the line of text.
pub fn label((x, y): Pixel, text: &str, anchor: Anchor, colour: Colour) -> Markup {
    let anchor = match anchor {
        Anchor::Start => "start",
        Anchor::Middle => "middle",
        Anchor::End => "end",
    };
    html! { text x=(x) y=(y) dy="0.5ex" text-anchor=(anchor) fill=(colour.hex()) { (text) } }
}
