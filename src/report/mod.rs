//! Renders records. It computes nothing: every figure comes from `analysis`.
//!
//! What is to be said is first put into a [`Document`], which each text format then sets out.
//! What is to be drawn is first put into a `chart::Chart`, by `charts`.

mod charts;
pub mod csv;
mod describe;
pub mod diff;
mod document;
mod drawing;
pub mod html;
pub mod inspect;
mod lists;
pub mod live;
pub mod markdown;
pub mod plan;
mod sections;
pub mod standalone_chart;
pub mod terminal;

pub use document::{Document, printable};
pub use sections::overview::{Detail, of_record};
use sections::{hosts, overview};
pub use standalone_chart as slide;
