//! iotoll measures how fast Linux storage is, and what that speed costs the whole machine in CPU.
//!
//! Its interfaces are the command line and the saved record. This library exports only the entry
//! point; `docs/contributing.md` maps the rest.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("iotoll measures the Linux kernel's I/O paths, and needs a 64-bit Linux target");

mod advice;
mod analysis;
mod cli;
mod cluster;
mod engine;
mod failure;
mod fio;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod meter;
mod plan;
mod record;
mod report;
mod runner;
mod study;
mod sys;
mod target;

/// Runs the `iotoll` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
