//! Runs one trial: a case and a stop condition in, raw counters out. Each kind of load has a file
//! or folder of its own.

mod attached;
pub mod block;
mod command;
mod factory;
pub mod files;
pub mod io_timeout;
mod relaxed_u64;
mod request_kind;
mod stats;

pub use attached::AttachedLoad;
pub use command::{CommandRunner, Handling};
pub use factory::{LoadFactory, TrialLoad, TrialSpec};
pub use request_kind::RequestKind;
