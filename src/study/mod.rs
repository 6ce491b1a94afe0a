//! Chooses the next trial from the results so far.
//!
//! A study is a function that opens a [`Session`] and asks it for trials. The session runs each
//! through the [`Recorder`], which holds the meter and the record.

mod cap_readers;
mod caps;
pub mod commands;
pub mod files;
pub mod fio;
mod latency_target;
pub mod layers;
mod recorder;
pub mod rounds;
mod servers;
mod session;
mod shared_record;
pub mod survey;
pub mod tune;
mod unwritten;
pub mod watch;
pub mod zones;

pub use recorder::{Progress, Recorder, blank_record};
pub use session::{Session, Storage};
pub use shared_record::SharedRecord;

use crate::failure::Failure;

/// The reason why a study ends early.
#[derive(Clone, Debug)]
pub enum Stop {
    Failed(Failure),
    Interrupted,
    /// Another trial would write more than `--max-write` allows.
    WriteCap,
}

pub type StudyResult<T = ()> = Result<T, Stop>;

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Stop {
    /// Says why a case that has not failed itself was left unfinished.
    fn reason(&self) -> &'static str {
        match self {
            Self::Failed(_) => "another case failed",
            Self::Interrupted => "interrupted",
            Self::WriteCap => "--max-write was reached",
        }
    }
}
