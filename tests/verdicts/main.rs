//! `iotoll diff` and `iotoll tune`, from outside.

#[path = "../support/mod.rs"]
pub mod support;

mod compare;
mod diff;
mod gate;
mod hyperfine;
mod tune;
