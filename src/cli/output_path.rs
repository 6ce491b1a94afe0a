//! Where one output goes. It is checked before anything is measured, and written all or nothing.

mod replace;

use std::fs::{self, File, FileType, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Access, OFlags, access};

pub use replace::OwnOutput;
use replace::{make_way, replace};

use super::console::{print_raw, warn};
use crate::failure::{Failure, Result};
use crate::plan::Bytes;
use crate::sys::signal;
use crate::target::{self, Contents, CreatedFiles, Target, note_contents};

#[derive(Debug, PartialEq, Eq)]
pub enum OutputPath {
    StandardOutput,
    /// A pipe, a terminal or an inherited descriptor, which is written to but never replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl OutputPath {
    pub fn check(path: &Path, is_json: bool, targets: &[Target]) -> Result<Self> {
        if ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&path) {
            return Ok(Self::StandardOutput);
        }
        let unusable = |error| Failure::unusable(format_args!("save to {}", path.display()), error);
        let file_type = fs::metadata(path).map(|metadata| metadata.file_type());
        let is = |test: fn(&FileType) -> bool| file_type.as_ref().is_ok_and(test);
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") || is(FileType::is_dir) {
            let cause = format!("the output {} is a directory", path.display());
            return Err(Failure::usage(cause, "name a file"));
        }
        if is(FileType::is_fifo) || is(FileType::is_char_device) {
            target::check_stream(path)?;
            return Ok(Self::Stream(path.to_owned()));
        }
        if ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|open| path.starts_with(open)) {
            file_type.map_err(unusable)?;
            target::check_replaceable(path, targets)?;
            return Ok(Self::Stream(path.to_owned()));
        }
        let resolved = match file_type {
            Ok(_) => path.canonicalize().map_err(unusable)?,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(unusable(error)),
            Err(_) => {
                let folder = folder_of(path);
                if let Ok(leads_to) = fs::read_link(path) {
                    return Self::check(&folder.join(leads_to), is_json, targets);
                }
                folder.canonicalize().map_err(unusable)?.join(path.file_name().unwrap_or_default())
            }
        };
        target::check_replaceable(&resolved, targets)?;
        check_not_data(&resolved, is_json)?;
        let may_write = |path| access(path, Access::WRITE_OK).map_err(|e| unusable(e.into()));
        may_write(folder_of(&resolved))?;
        if resolved.exists() {
            may_write(&resolved)?;
        } else if ["/proc", "/sys"].iter().any(|kernel| resolved.starts_with(kernel)) {
            return Err(unusable(io::ErrorKind::PermissionDenied.into())
                .with_cure("choose an ordinary directory"));
        }
        Ok(Self::File(resolved))
    }

    /// Opens outputs that are written bit by bit, and so cannot replace a file all at once.
    pub fn begin_all(outputs: &[Self]) -> Result<Vec<File>> {
        let noted = CreatedFiles::load();
        let begin = |output: &Self| {
            let (path, opened) = match output {
                Self::File(path) => {
                    (path.as_path(), make_way(path, &noted).and_then(|()| File::create_new(path)))
                }
                Self::Stream(path) => (path.as_path(), File::options().append(true).open(path)),
                Self::StandardOutput => unreachable!("it is open already"),
            };
            opened.map_err(|error| {
                Failure::unusable(format_args!("save to {}", path.display()), error)
            })
        };
        outputs.iter().map(begin).collect()
    }

    /// Lets the next run replace the files that [`Self::begin_all`] made, unless another program
    /// has changed their length. Without the note it makes backups, and no more.
    pub fn end_all(files: &[File]) {
        let untouched = files.iter().filter_map(|mut file| {
            // A stream is opened to append, and what it held before is the user's.
            let is_stream = rustix::fs::fcntl_getfl(file).ok()?.contains(OFlags::APPEND);
            let found = file.metadata().ok().filter(|_| !is_stream)?;
            (file.stream_position().ok()? == found.len()).then_some(found)
        });
        let untouched: Vec<_> = untouched.collect();
        if !untouched.is_empty() {
            let _ = note_contents(&untouched, Contents::Report);
        }
    }

    /// Adds to an output that was begun during the run.
    pub fn append(&self, text: &str) -> Result<()> {
        let Self::File(path) = self else {
            return self.write(text, Contents::Report, OwnOutput::Keep);
        };
        let is_own = fs::metadata(path)
            .is_ok_and(|file| CreatedFiles::load().is_untouched(&file, Contents::Report));
        Self::Stream(path.clone()).append(text)?;
        if is_own {
            let _ = fs::metadata(path).and_then(|file| note_contents(&[file], Contents::Report));
        }
        Ok(())
    }

    pub fn write(&self, text: &str, contents: Contents, own: OwnOutput) -> Result<()> {
        let (path, written) = match self {
            Self::StandardOutput => return print_raw(text).map(drop),
            Self::Stream(path) => (path, stream(path, text)),
            Self::File(path) => (path, replace(path, text, contents, own)),
        };
        written.map_err(|error| {
            let cure = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "free some space, or choose another path"
                }
                _ => "choose another path",
            };
            Failure::io(format_args!("save to {}", path.display()), error).with_cure(cure)
        })
    }
}

/// Many programs take `--json` without a path, so a target or a record easily lands in its place.
fn check_not_data(path: &Path, is_json: bool) -> Result<()> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(Bytes::PAGE.0).read_to_end(&mut start));
    // The last character may be cut in two.
    let is_text = !start.contains(&0)
        && !str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
    // Nothing smaller than a page is worth measuring.
    let holds = if !is_text && start.len() as u64 == Bytes::PAGE.0 {
        "data that is no report"
    } else if !is_json && start.starts_with(br#"{"format":"#) {
        "a record"
    } else {
        return Ok(());
    };
    let cause = format!("the output {} holds {holds}, and would be overwritten", path.display());
    let cure = "an output option takes the path to save to; choose another, or remove the file";
    Err(Failure::refused(cause, cure))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A reader that has gone is no error, and a signal ends the wait for one that has yet to come.
fn stream(path: &Path, text: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.append(true).custom_flags(libc::O_NONBLOCK);
    let is_pipe = fs::metadata(path)?.file_type().is_fifo();
    let mut has_warned = false;
    let mut stream = loop {
        match options.open(path) {
            Err(error) if !is_pipe || error.raw_os_error() != Some(libc::ENXIO) => {
                return Err(error);
            }
            Err(_) if signal::interrupted().is_some() => {
                return Err(io::Error::other("nothing is reading it"));
            }
            Err(_) if !std::mem::replace(&mut has_warned, true) => {
                warn(&format!("waiting for a program to read {}", path.display()));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
            Ok(stream) => break stream,
        }
    };
    rustix::fs::fcntl_setfl(&stream, OFlags::APPEND)?;
    match stream.write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
