//! Runs one trial: a case and a stop condition in, raw counters out. Each kind of load has a file
//! or folder of its own.

pub mod block;
mod command;
pub mod io_timeout;
mod trial_error;

pub use command::CommandLoad;
pub use trial_error::TrialError;
