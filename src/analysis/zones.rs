//! Fits zones to the points of a map.

use crate::record::Record;

pub fn analyse(_: &mut Record) {}
