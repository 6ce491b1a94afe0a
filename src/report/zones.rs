//! The zone map, in words and as a chart of characters.

use super::Document;
use crate::record::Record;

pub fn add(_: &mut Document, _: &Record) {}
