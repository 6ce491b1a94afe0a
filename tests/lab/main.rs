//! Tests on real drivers, in the guest that `lab/run` boots. Emulated timings prove nothing, so none
//! asserts speed.
//!
//! A boot takes seconds, so each test is a list of checks that share one guest for each kernel.

#[path = "../support/mod.rs"]
pub mod support;

#[macro_use]
mod guest;

mod disks;
mod experiments;
mod guards;
mod passthrough;
mod runner;
mod stacks;
mod tape;
mod write_cache;
