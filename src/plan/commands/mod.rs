//! The cases that each command runs.

pub mod compare;
mod duplicates;
pub mod files;
pub mod fio;
pub mod layers;
pub mod matrix;
mod parameters;
mod program_name;
pub mod survey;
pub mod tune;
