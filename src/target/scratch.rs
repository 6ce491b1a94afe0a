//! Temporary files in a directory, which leave nothing behind.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::paths::is_under_dev;

/// How far to go in learning what a directory allows, which takes an empty file in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// Only where that file can be made without ever having a name.
    Traceless,
    Thorough,
}

/// A new file that can be opened by `path` until this is dropped, and then has no name.
pub struct Scratch {
    pub path: PathBuf,
    file: File,
    _name: Option<tempfile::TempPath>,
}

impl Scratch {
    pub fn create(directory: &Path) -> io::Result<Self> {
        Self::nameless(directory).or_else(|_| {
            let named = tempfile::Builder::new().prefix(".iotoll-").tempfile_in(directory)?;
            let (file, name) = named.into_parts();
            Ok(Self { path: name.to_path_buf(), file, _name: Some(name) })
        })
    }

    fn nameless(directory: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE);
        let file = options.open(directory)?;
        let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        fs::metadata(&path)?;
        Ok(Self { path, file, _name: None })
    }
}

/// An empty file in `directory`, to try things on.
pub fn empty_file(directory: &Path, probing: Probing) -> Option<File> {
    let may_name = probing == Probing::Thorough && !is_under_dev(directory);
    let scratch = if may_name { Scratch::create(directory) } else { Scratch::nameless(directory) };
    Some(scratch.ok()?.file)
}
