//! Draws any [`Chart`]: `layout` decides where everything goes, and [`svg`] or [`gnuplot`] writes it.

mod axis;
mod chart;
mod geometry;
pub mod gnuplot;
mod layout;
mod plot;
mod point_labels;
mod style;
pub mod svg;
mod text;

pub use axis::{Axis, Unit};
pub use chart::{Chart, DataPoint, Dataset, Mark, Panel, exactly};
pub use layout::{Layout, Medium};
pub use style::{Colour, Style};
