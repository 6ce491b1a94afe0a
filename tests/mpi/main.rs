//! Several ranks under Open MPI, all on this machine. It needs the `mpi` feature.

#[path = "../support/mod.rs"]
pub mod support;

mod caps;
mod endings;
mod files;
mod job;
mod refusals;
mod reports;
mod toll;
mod totals;
