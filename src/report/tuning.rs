//! What `tune` found.

use super::Document;
use crate::record::Record;

pub fn add(_: &mut Document, _: &Record) {}
