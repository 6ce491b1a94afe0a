//! The toll, its findings and its verdicts, through the binary.

#[path = "../support/mod.rs"]
pub mod support;

mod bystanders;
mod cache_evidence;
mod cgroups;
mod findings;
mod fio_findings;
mod helpers;
mod misleading;
mod questions;
mod watch;
