//! The cases that each command runs.

mod duplicates;
pub mod fio;
pub mod layers;
pub mod matrix;
pub mod survey;
pub mod tune;
