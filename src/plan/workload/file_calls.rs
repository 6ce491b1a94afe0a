//! A workload whose every request is one call on a file's name.

use std::ffi::CString;
use std::sync::Arc;

use crate::plan::Bytes;
use crate::plan::values::words;

words!(Phase {
    Create = "create",
    Stat = "stat",
    Read = "read",
    List = "list",
    Rename = "rename",
    Delete = "delete",
});

/// Block `n` of the workload's region stands for path `n`. Its target is their directory.
#[derive(Clone, Debug, PartialEq)]
pub struct FileCalls {
    /// `Create`, `Stat` or `Delete`.
    pub phase: Phase,
    pub paths: Arc<[CString]>,
    /// The size of each file that has to be made beforehand.
    pub file_size: Bytes,
    /// Whether the files that it makes are removed after the run.
    pub removes_files: bool,
}

impl FileCalls {
    /// The most that is written to make the files for one trial.
    pub fn made_bytes(&self) -> Bytes {
        let files = if self.phase == Phase::Create { 0 } else { self.paths.len() as u64 };
        Bytes(self.file_size.0.saturating_mul(files))
    }
}
