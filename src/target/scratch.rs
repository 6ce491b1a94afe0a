//! Temporary files in a directory, which leave nothing behind.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

use super::paths::is_under_dev;
use super::scratch_tree::{ScratchTree, patiently, small_file_failure};
use crate::failure::Result;
use crate::sys;

/// Learning what a directory allows takes a file in it. This says whether that file may have a
/// name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SampleFile {
    /// A file is made only where it can be without ever having a name.
    Nameless,
    MayHaveName,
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

/// A scratch file on FUSE. A daemon knows a file by its name: without one, gocryptfs cannot flush it,
/// and an object store never uploads it. It lies in a tree, so that `restore` can find it.
pub struct NamedScratch {
    tree: Option<ScratchTree>,
}

impl NamedScratch {
    const NAME: &CStr = c"data";

    /// Returns `None` where no folder can be made. The file holds one byte, as an empty one may not
    /// be stored.
    pub fn create(directory: &Path) -> Result<Option<Self>> {
        let Some(tree) = ScratchTree::for_one_file(directory)? else { return Ok(None) };
        let scratch = Self { tree: Some(tree) };
        let written = scratch.start_anew(OFlags::empty()).and_then(write_byte_and_close);
        written.map_err(|error| small_file_failure(directory, error))?;
        Ok(Some(scratch))
    }

    pub fn open(&self, flags: OFlags) -> io::Result<File> {
        let (flags, mode) = (flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
        Ok(openat(self.tree().root(), Self::NAME, flags, mode)?.into())
    }

    /// Replaces the file by an empty one, which is open only for writing.
    pub fn start_anew(&self, flags: OFlags) -> io::Result<File> {
        patiently(|| match unlinkat(self.tree().root(), Self::NAME, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            outcome => Ok(outcome?),
        })?;
        self.open(flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    /// Whether the filesystem refuses to change a file once it is closed, as object stores do.
    pub fn is_write_once(&self) -> bool {
        use Errno as E;
        let refusals = [E::PERM, E::ACCESS, E::SPIPE, E::OPNOTSUPP, E::NOSYS, E::INVAL, E::ROFS];
        let overwritten = self.open(OFlags::RDWR).and_then(write_byte_and_close);
        overwritten
            .is_err_and(|error| E::from_io_error(&error).is_some_and(|e| refusals.contains(&e)))
    }

    pub fn remove(mut self) -> Result<()> {
        self.tree.take().map_or(Ok(()), |tree| tree.remove(&mut |_| ()))
    }

    fn tree(&self) -> &ScratchTree {
        self.tree.as_ref().expect("only removal takes it")
    }
}

/// What cannot be removed is named by the next run.
impl Drop for NamedScratch {
    fn drop(&mut self) {
        let _ = self.tree.take().map(|tree| tree.remove(&mut |_| ()));
    }
}

fn write_byte_and_close(mut file: File) -> io::Result<()> {
    file.write_all(&[1])?;
    sys::close(file)
}

pub fn empty_file(directory: &Path, sample_file: SampleFile) -> Option<File> {
    let may_name = sample_file == SampleFile::MayHaveName && !is_under_dev(directory);
    let scratch = if may_name { Scratch::create(directory) } else { Scratch::nameless(directory) };
    Some(scratch.ok()?.file)
}
