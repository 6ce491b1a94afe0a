//! The tests that need the machine to themselves, as they bill all of it. They run one at a time, so
//! any test that can do without belongs in another suite.

#[path = "../support/mod.rs"]
pub mod support;

mod attach;
mod bystanders;
mod cache_evidence;
mod calls;
mod cgroups;
mod files;
mod findings;
mod helpers;
mod parts;
mod program_bytes;
mod questions;
mod reports;
mod servers;
mod waits;
mod watch;
mod why;
mod writers;
mod zfs;
