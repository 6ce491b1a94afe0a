//! Renders records. It computes nothing: every figure comes from `analysis`.
//!
//! Text goes into a [`Document`] (`sections` fills one for a record), which `terminal`, `markdown`
//! or `html` renders. `charts` chooses the charts of a record, and `drawing` draws them.

mod charts;
pub mod csv;
mod describe;
mod devices;
pub mod diff;
mod document;
mod drawing;
pub mod dry_run;
pub mod folded;
mod gate;
pub mod html;
pub mod hyperfine;
pub mod inspect;
mod lists;
pub mod live;
pub mod markdown;
mod names;
mod sections;
pub mod standalone_chart;
mod table;
pub mod terminal;

pub use document::{Document, printable};
pub use sections::left_out;
pub use sections::{Detail, of_record};
