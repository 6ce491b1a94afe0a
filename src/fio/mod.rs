//! Turns fio jobs into a plan, and a record into fio's output.
//!
//! words and files -> `Input` (as typed) -> each `Job` (values parsed) -> `Translation` -> plan

pub mod command_line;
mod file_names;
pub mod in_scratch;
mod input;
mod job;
pub mod options;
pub mod output;
mod regions;
mod section;
mod targets;
mod to_plan;
pub mod to_run_command;
mod to_workload;
mod trace_scan;
mod variables;

pub use input::Input;
pub use job::Job;
#[cfg(test)]
pub use section::Support;
pub use to_plan::Translation;
pub use variables::Variables;

/// The release of fio whose options and output are followed, in a form that tools accept.
pub const VERSION: &str = concat!("fio-3.41+iotoll-", env!("CARGO_PKG_VERSION"));

#[cfg(test)]
mod tests;
