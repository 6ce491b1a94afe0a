//! Tests of the `iotoll` binary from outside, one module per topic. One executable keeps linking short.
//!
//! Those that need root, FUSE or a tool are ignored by default: add `-- --include-ignored`.

#[path = "../support/mod.rs"]
pub mod support;

mod cases;
mod clean_start;
mod counters;
mod engines;
mod failures;
mod findings;
mod fixtures;
mod flushing;
mod guards;
mod inspect;
mod launchers;
mod layers;
mod layout;
mod limits;
mod memory_limits;
mod misleading;
mod outputs;
mod owners;
mod pages;
mod questions;
mod scratch;
mod survey;
mod suspension;
mod terminal;
mod test_device;
mod timing;
mod trace;
mod variety;
mod verify;
mod watch;
mod workloads;
