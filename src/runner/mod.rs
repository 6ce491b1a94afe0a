//! Runs one trial: a case and a stop condition in, raw counters out. Each kind of load has a file
//! or folder of its own.

pub mod block;
mod command;
pub mod io_timeout;
mod request_kind;

pub use command::CommandLoad;
use request_kind::RequestKind;
