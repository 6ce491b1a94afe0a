//! The toll, its findings and its verdicts, through the binary.

#[path = "../support/mod.rs"]
pub mod support;

mod bystanders;
mod findings;
mod questions;
mod watch;
