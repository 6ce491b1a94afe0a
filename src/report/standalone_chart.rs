//! The one chart that stands for a set of records, as a file of its own.

use super::drawing::layout::{Layout, Medium};
use super::{charts, drawing};
use crate::record::Record;

pub fn svg(records: &[Record]) -> String {
    drawing::svg::render(&Layout::of(&charts::standalone(records), Medium::Standalone))
}

pub fn gnuplot(records: &[Record]) -> String {
    drawing::gnuplot::render(&Layout::of(&charts::standalone(records), Medium::Standalone))
}
