//! What went wrong in a trial, for the user and for the record.

use std::{fmt, io};

use super::block::stats::Kind;
use crate::engine::DeviceStatus;
use crate::failure::{self, Failure};
use crate::record::{Case, Fault, Status};

#[derive(Clone, Debug)]
pub struct TrialError {
    pub failure: Failure,
    pub fault: Fault,
    /// What a request failed with.
    pub error_number: Option<i32>,
    /// Whether the place may be to blame, so that others may still work.
    pub is_local: bool,
}

impl From<Failure> for TrialError {
    fn from(failure: Failure) -> Self {
        let fault = Fault { kind: "io".to_owned(), offset_bytes: None };
        Self { failure, fault, is_local: false, error_number: None }
    }
}

/// What the block layer, checksumming filesystems and a mapping say of a bad sector.
fn blames_medium(error_number: i32) -> bool {
    use libc::{EBADMSG, EFAULT, EILSEQ, EIO, ENODATA, EREMOTEIO, ETIMEDOUT};
    matches!(error_number, EIO | ENODATA | EILSEQ | EREMOTEIO | ETIMEDOUT | EBADMSG | EFAULT)
}

impl TrialError {
    /// Says in the record that `case` failed of this.
    pub fn mark(&self, case: &mut Case) {
        (case.status, case.reason) = (Status::Failed, Some(self.failure.to_string()));
        case.failure = Some(self.fault.clone());
    }

    pub fn io(action: impl fmt::Display, error: io::Error) -> Self {
        let is_local = error.raw_os_error().is_some_and(blames_medium);
        Self { is_local, ..Failure::io(action, error).into() }
    }

    /// The device itself said why a request failed.
    pub fn device_status(kind: Kind, device_status: DeviceStatus, name: &str) -> Self {
        let DeviceStatus { words, offset } = device_status;
        let cause = format!("cannot {}: {words}", action(kind, offset, name));
        let cure =
            "check the drive's health with smartctl; `iotoll zones` lists all its bad sectors";
        Self {
            failure: Failure::new(failure::Kind::Io, cause, cure),
            ..Self::transfer(kind, offset, -libc::EIO, name)
        }
    }

    /// A request ended with `result`: nothing moved, or an error number negated.
    pub fn transfer(kind: Kind, offset: u64, result: i32, name: &str) -> Self {
        let action = action(kind, offset, name);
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
        Self { failure, fault, is_local: blames_medium(-result), error_number: Some(-result) }
    }

    /// Of several errors the one nearest the start is reported, whichever thread met it first.
    pub fn rank(&self) -> u64 {
        self.fault.offset_bytes.unwrap_or(u64::MAX)
    }
}

fn action(kind: Kind, offset: u64, name: &str) -> String {
    let verb = match kind {
        Kind::Read => "read",
        Kind::Write | Kind::Flush => "write",
        Kind::Trim => "trim",
    };
    format!("{verb} {name} at offset {offset}")
}
