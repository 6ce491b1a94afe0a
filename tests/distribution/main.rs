//! Tests of what ships beside the program: the manual, the help, man pages, completions and packages.

#[path = "../support/mod.rs"]
pub mod support;

mod completions;
mod examples;
mod help;
mod links;
mod packages;
mod pages;
mod retries;
mod stand_ins;
mod trace_object;

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
