//! Every command under faults. Each ends in a correct result or a clear error, and never in a
//! panic, a hang or a leftover.

#[path = "../support/mod.rs"]
pub mod support;

mod caps;
mod commands;
mod concurrent;
mod devices;
mod filesystems;
mod names;
mod pipes;
mod resources;
mod sizes;
mod stuck;
