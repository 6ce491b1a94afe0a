//! What went wrong in a trial, for the user and for the record.

use std::{fmt, io};

use super::tally::Kind;
use crate::failure::{self, Failure};
use crate::record::Fault;

#[derive(Clone, Debug)]
pub struct Mishap {
    pub failure: Failure,
    pub fault: Fault,
    /// Whether the place may be to blame, so that others may still work.
    pub is_local: bool,
}

impl From<Failure> for Mishap {
    fn from(failure: Failure) -> Self {
        let fault = Fault { kind: "io".to_owned(), offset_bytes: None };
        Self { failure, fault, is_local: false }
    }
}

/// What the block layer, checksumming filesystems and a mapping say of a bad sector.
fn blames_medium(error_number: i32) -> bool {
    use libc::{EBADMSG, EFAULT, EILSEQ, EIO, ENODATA, EREMOTEIO, ETIMEDOUT};
    matches!(error_number, EIO | ENODATA | EILSEQ | EREMOTEIO | ETIMEDOUT | EBADMSG | EFAULT)
}

impl Mishap {
    pub(super) fn io(action: impl fmt::Display, error: io::Error) -> Self {
        let is_local = error.raw_os_error().is_some_and(blames_medium);
        Self { is_local, ..Failure::io(action, error).into() }
    }

    /// A request ended with `result`: nothing moved, or an error number negated.
    pub(super) fn transfer(kind: Kind, offset: u64, result: i32, name: &str) -> Self {
        let verb = match kind {
            Kind::Read => "read",
            Kind::Write | Kind::Flush => "write",
            Kind::Trim => "trim",
        };
        let action = format!("{verb} {name} at offset {offset}");
        let failed =
            |why, cure| Failure::new(failure::Kind::Io, format!("cannot {action}: {why}"), cure);
        let failure = match -result {
            0 => failed(
                "it ends there",
                "something else has shrunk it; run again once it is left alone",
            ),
            libc::EFAULT => failed(
                "no space, an I/O error or a truncated file left the mapping without a page",
                "--engine sync names the exact error",
            ),
            number => Failure::io(&action, io::Error::from_raw_os_error(number)),
        };
        let fault = Fault { kind: "io".to_owned(), offset_bytes: Some(offset) };
        Self { failure, fault, is_local: blames_medium(-result) }
    }

    /// Of several mishaps the one nearest the start is reported, whichever thread met it first.
    pub(super) fn rank(&self) -> u64 {
        self.fault.offset_bytes.unwrap_or(u64::MAX)
    }
}
