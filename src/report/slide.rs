//! The one chart that stands for a set of records, as a file of its own.

use super::chart::layout::{Layout, Medium};
use super::{chart, charts};
use crate::record::Record;

pub fn svg(records: &[Record]) -> String {
    chart::svg::render(&Layout::of(&charts::for_slide(records), Medium::Slide))
}

pub fn gnuplot(records: &[Record]) -> String {
    chart::gnuplot::render(&Layout::of(&charts::for_slide(records), Medium::Slide))
}
