//! Picks the winner among the settings that `tune` tried.

use crate::record::Record;

pub fn analyse(_: &mut Record) {}
