//! The toll, its findings and its verdicts, through the binary.

#[path = "../support/mod.rs"]
pub mod support;

mod bystanders;
mod findings;
mod misleading;
mod questions;
mod watch;
