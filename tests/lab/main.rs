//! Tests on real drivers, in the guest that `lab/run` boots. Emulated timings prove nothing, so none
//! asserts speed.
//!
//! A boot takes seconds, so each test is a list of checks that share one guest for each kernel.
//! Guests often wait, so two tests at a time are quicker even on two cores.

#[path = "../support/mod.rs"]
pub mod support;

#[macro_use]
mod guest;

mod cgroups;
mod disks;
mod experiments;
mod faults;
mod guards;
mod module;
mod passthrough;
mod runner;
mod stacks;
mod tape;
mod trace;
mod write_cache;
