//! Draws any [`Chart`], as a picture ([`svg`]) or as a script ([`gnuplot`]).

mod axis;
mod chart;
mod colour;
pub mod gnuplot;
pub mod svg;
mod text;

pub use axis::{Axis, Spacing};
pub use chart::{Chart, Kind, Mark, Panel, Point, Series};
pub use colour::Colour;
