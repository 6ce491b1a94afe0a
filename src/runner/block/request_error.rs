//! Puts into words why a request failed.

use std::{fmt, io};

use crate::advice::{Advice, Flag, set};
use crate::engine::DeviceStatus;
use crate::failure::{Failure, Kind};
use crate::runner::RequestKind;

/// A call that has no offset failed, such as a flush.
pub fn of_call(action: impl fmt::Display, error: io::Error) -> Failure {
    Failure { error_number: error.raw_os_error(), ..Failure::io(action, error) }
}

/// Describes a failed request, in the device's own words if it gave a `status`.
pub fn of_request(
    kind: RequestKind,
    offset: u64,
    result: i32,
    status: Option<DeviceStatus>,
    name: &str,
) -> Failure {
    let Some(status) = status else { return of_result(kind, offset, result, name) };
    let cause = format!("cannot {}: {}", action(kind, status.offset, name), status.message);
    let cure = "check the drive's health with smartctl; `iotoll zones` lists all its bad sectors";
    Failure { cause, ..of_result(kind, status.offset, -libc::EIO, name).with_cure(cure) }
}

/// A request ended with `result`: nothing moved, or an error number negated.
pub fn of_result(kind: RequestKind, offset: u64, result: i32, name: &str) -> Failure {
    let action = action(kind, offset, name);
    let failed =
        |why, cure: Advice| Failure::new(Kind::Io, format!("cannot {action}: {why}"), cure);
    let failure = match -result {
        0 => failed(
            "it ends there",
            "something else has shrunk it; run again once it is left alone".into(),
        ),
        libc::EFAULT => failed(
            "no space, an I/O error or a truncated file left the mapping without a page",
            [set(Flag::Engine, "sync").words("to see the exact error")].into(),
        ),
        number => Failure::io(&action, io::Error::from_raw_os_error(number)),
    };
    Failure { offset_bytes: Some(offset), error_number: Some(-result), ..failure }
}

fn action(kind: RequestKind, offset: u64, name: &str) -> String {
    format!("{} {name} at offset {offset}", kind.verb())
}
