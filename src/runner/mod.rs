//! Runs one trial: a case and a stop condition in, raw counters out. Each kind of load has a file
//! or folder of its own.

pub mod block;
mod command;
mod factory;
pub mod io_timeout;
mod request_kind;

pub use command::{CommandRunner, Program};
pub use factory::{LoadFactory, TrialLoad, TrialSpec};
use request_kind::RequestKind;
