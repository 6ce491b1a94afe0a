//! Labels and their fonts. No font is loaded: widths are those of DejaVu Sans, about the widest in common use.

use unicode_width::UnicodeWidthChar;

use super::geometry::Pixel;
use super::style::Colour;
use crate::report::document::printable;

pub struct Label {
    /// Its y is the middle of the line.
    pub at: Pixel,
    pub text: String,
    pub font: Font,
    pub align: Align,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

impl Label {
    pub fn new(at: Pixel, text: String, font: Font, align: Align) -> Self {
        Self { at, text, font, align }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Font {
    pub size: i32,
    pub is_bold: bool,
    pub colour: Colour,
}

impl Font {
    pub const TITLE: Self = Self { size: 20, is_bold: true, colour: Colour::INK };
    pub const STRONG: Self = Self { size: 12, is_bold: true, colour: Colour::INK };
    pub const PLAIN: Self = Self { size: 12, is_bold: false, colour: Colour::INK };
    pub const QUIET: Self = Self { size: 12, is_bold: false, colour: Colour::QUIET };

    pub fn line_height(self) -> i32 {
        self.size * 3 / 2
    }

    pub fn width(self, text: &str) -> i32 {
        text.chars().map(|c| self.advance(c)).sum::<f64>().ceil() as i32
    }

    fn advance(self, c: char) -> f64 {
        let ems = match c {
            ' ' | '.' | ',' | ':' | ';' | '/' | '\'' | 'i' | 'j' | 'l' | 'I' => 0.32,
            'f' | 'r' | 't' | '(' | ')' | '-' => 0.4,
            'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 0.98,
            'A'..='Z' | '#' | '&' | '+' | '<' | '=' | '>' | '^' | '~' | '±' => 0.78,
            _ => 0.63 * c.width().unwrap_or(1) as f64,
        };
        ems * f64::from(self.size) * if self.is_bold { 1.13 } else { 1.0 }
    }

    /// Printable, and cut in the middle if need be, since labels tend to differ at their ends.
    pub fn truncated(self, text: &str, width: i32) -> String {
        // Besides control characters, XML forbids these two.
        let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        if self.width(&text) <= width {
            return text;
        }
        let half = f64::from(width - self.width("…")) / 2.0;
        let within_half = |chars: &mut dyn Iterator<Item = char>| -> Vec<char> {
            let fits = |used: &mut f64, c| {
                *used += self.advance(c);
                (*used <= half).then_some(c)
            };
            chars.scan(0.0, fits).collect()
        };
        let head = within_half(&mut text.chars());
        let tail = within_half(&mut text.chars().rev());
        head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
    }

    pub fn wrapped(self, text: &str, width: i32) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').map(|word| self.truncated(word, width)) {
            match lines.last_mut() {
                Some(line) if self.width(&format!("{line} {word}")) <= width => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word),
            }
        }
        lines
    }
}
