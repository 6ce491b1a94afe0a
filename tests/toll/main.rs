//! The toll, its findings and its verdicts, through the binary.

#[path = "../support/mod.rs"]
pub mod support;

mod attach;
mod bystanders;
mod cache_evidence;
mod calls;
mod cgroups;
mod files;
mod findings;
mod fio_findings;
mod helpers;
mod misleading;
mod program_bytes;
mod questions;
mod servers;
mod watch;
mod why;
mod writers;
