//! `iotoll files`, jobs of several streams, and mounts that allow little, from outside.

#[path = "../support/mod.rs"]
pub mod support;

mod faults;
mod jobs;
mod mounts;
mod phases;
