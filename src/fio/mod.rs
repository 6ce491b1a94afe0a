//! Turns fio jobs into a plan, and a record into fio's output.
//!
//! words and files -> `Script` (as typed) -> each `Job` (values parsed) -> `Translation` -> plan

pub mod command_line;
pub mod explain;
mod files;
mod job;
pub mod job_file;
pub mod options;
pub mod output;
mod script;
mod section;
mod stream;
mod translation;
mod variables;

pub use script::Script;
pub use translation::{Translation, in_fio_wording};
pub use variables::Surroundings;

/// The release of fio whose options and output are followed, in a form that its users' tools accept.
pub const VERSION: &str = concat!("fio-3.41+iotoll-", env!("CARGO_PKG_VERSION"));

#[cfg(test)]
mod tests;
