//! Fits users' text into a chart. No font is loaded, so widths are estimates.

use unicode_width::UnicodeWidthChar;

use crate::report::document::printable;

pub const FONT_PIXELS: i32 = 12;

/// These are the widths of DejaVu Sans, which is about the widest font in common use.
fn pixels_of(c: char) -> i32 {
    match c {
        ' ' | '.' | ',' | ':' | ';' | '/' | '\'' | 'i' | 'j' | 'l' | 'I' => 4,
        'f' | 'r' | 't' | '(' | ')' | '-' => 5,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 12,
        'A'..='Z' | '#' | '&' | '+' | '<' | '=' | '>' | '^' | '~' => 10,
        _ => 8 * c.width().unwrap_or(1) as i32,
    }
}

pub fn width(text: &str) -> i32 {
    text.chars().map(pixels_of).sum()
}

/// Spells out control characters, and replaces the two others that XML forbids.
pub fn inert(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Cuts a long text in the middle, since labels tend to differ at their ends.
pub fn truncated(text: &str, pixels: i32) -> String {
    let text = inert(text);
    if width(&text) <= pixels {
        return text;
    }
    let fits = |used: &mut i32, c| {
        *used += pixels_of(c);
        (2 * *used + pixels_of('…') <= pixels).then_some(c)
    };
    let tail: Vec<_> = text.chars().rev().scan(0, fits).collect();
    text.chars().scan(0, fits).chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Breaks a chart's notes into lines that fit a slide.
pub fn note_lines(notes: &[String]) -> Vec<String> {
    const COLUMNS: usize = 130;
    let lines = |note: &String| {
        Vec::from_iter(textwrap::wrap(&inert(note), COLUMNS).into_iter().map(String::from))
    };
    notes.iter().flat_map(lines).collect()
}
