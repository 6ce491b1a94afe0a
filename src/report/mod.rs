//! Renders records. It computes nothing: every figure comes from `analysis`.
//!
//! What is to be said is first put into a [`Document`], which each text format then sets out.
//! What is to be drawn is first put into a `chart::Chart`, by `charts`.

mod alerts;
mod chart;
mod charts;
pub mod csv;
mod details;
pub mod diff;
mod document;
mod figures;
mod hosts;
pub mod html;
pub mod inspect;
mod layers;
pub mod live;
pub mod markdown;
mod overview;
mod pages;
pub mod plan;
mod questions;
pub mod slide;
pub mod terminal;
mod toll;
mod tuning;
mod verdicts;
mod zones;

pub use document::{Document, printable};
pub use overview::{Detail, of_record};
