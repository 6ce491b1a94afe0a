//! Chooses the next trial from the results so far.

mod bench;
mod deposit;
mod holes;
pub mod rounds;
pub mod sequence;
mod session;
pub mod survey;
pub mod tune;
pub mod watch;
pub mod zones;

pub use bench::{Bench, Progress, blank_record};
pub use deposit::Deposit;
pub use session::Session;

use crate::failure::Failure;

/// Why a study ends before its time.
#[derive(Clone, Debug)]
pub enum Stop {
    Failed(Failure),
    Interrupted,
    /// Another trial would write more than `--max-write` allows.
    WriteCap,
}

impl Stop {
    /// Why a case that has not failed itself was left unfinished.
    fn reason(&self) -> &'static str {
        match self {
            Self::Failed(_) => "another case failed",
            Self::Interrupted => "interrupted",
            Self::WriteCap => "--max-write was reached",
        }
    }
}
