//! The only source of permission to create and delete the files that a job names.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::paths::is_under_dev;
use super::{CreatedFiles, GuardedTarget, Identity, note_created};
use crate::failure::{Failure, Result};
use crate::plan::{FileCalls, Phase, Plan};
use crate::sys::{self, signal};

/// Dropping the guard notes the files that it saw made as iotoll's, or removes them.
pub struct NamedFileGuard {
    /// The guard of the targets has consent to remove these files.
    may_delete: HashSet<Identity>,
    /// This run filled these files, and left each with this change time.
    filled: HashMap<Identity, (i64, i64)>,
    /// The names that were free before the run, and whether each is to be free again after it.
    made: HashMap<CString, bool>,
}

/// Calls that have been checked against what their paths lead to.
pub struct NamedFiles {
    calls: FileCalls,
    directory: File,
}

impl NamedFileGuard {
    pub fn new(plan: &Plan, guarded: &[GuardedTarget]) -> Self {
        let removed = plan.data_files.iter().filter(|file| file.is_removed);
        let may_delete = removed.map(|file| guarded[file.target].target.identity).collect();
        Self { may_delete, filled: HashMap::new(), made: HashMap::new() }
    }

    fn is_as_filled(&self, file: &Metadata) -> bool {
        self.filled.get(&Identity::of(file)) == Some(&(file.ctime(), file.ctime_nsec()))
    }

    /// Makes the files that must be there first, and adds what it writes to `written_bytes`.
    pub fn prepare(
        &mut self,
        calls: &FileCalls,
        written_bytes: &mut u64,
        tick: &mut dyn FnMut(u64),
    ) -> Result<NamedFiles> {
        let (noted, mut directory) = (CreatedFiles::load(), None);
        for name in calls.paths.iter() {
            let path = path_of(name);
            if signal::interrupted().is_some() && directory.is_some() {
                break;
            } else if directory.as_ref().is_none_or(|(known, _)| *known != path.parent()) {
                directory = Some((path.parent(), make_parent(path)?));
            }
            let failed = |error| Failure::io(format_args!("prepare {}", path.display()), error);
            match path.symlink_metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.made.insert(name.clone(), calls.removes_files);
                    if calls.phase != Phase::Create {
                        let file = make(path, calls.file_size.0).map_err(failed)?;
                        self.filled.insert(Identity::of(&file), (file.ctime(), file.ctime_nsec()));
                        *written_bytes += calls.file_size.0;
                    }
                }
                Err(error) => return Err(failed(error)),
                Ok(found) if !found.is_file() => {
                    return Err(Failure::refused(
                        format!("{} is no regular file", path.display()),
                        "choose other names",
                    ));
                }
                // An earlier trial made it, and this one would only open it.
                Ok(found)
                    if calls.phase == Phase::Create
                        && found.len() == 0
                        && self.made.contains_key(name) =>
                {
                    fs::remove_file(path).map_err(failed)?;
                }
                Ok(found)
                    if calls.phase == Phase::Delete
                        && noted.is_of_worth(&found)
                        && !self.is_as_filled(&found)
                        && !self.may_delete.contains(&Identity::of(&found)) =>
                {
                    let cause =
                        format!("{} has been given data since the run began", path.display());
                    return Err(Failure::refused(cause, "run again, and it will ask for consent"));
                }
                Ok(_) => {}
            }
            tick(0);
        }
        let (_, directory) = directory.expect("a job has a file");
        let files = NamedFiles { calls: calls.clone(), directory };
        files.sync().map(|()| files)
    }
}

impl Drop for NamedFileGuard {
    fn drop(&mut self) {
        let mut kept = Vec::new();
        for (name, is_removed) in &self.made {
            let Ok(found) = path_of(name).symlink_metadata() else { continue };
            let is_filled = found.len() > 0 && self.is_as_filled(&found);
            if *is_removed && (is_filled || found.len() == 0) {
                let _ = fs::remove_file(path_of(name));
            } else if is_filled {
                kept.push(found);
            }
        }
        if !kept.is_empty() {
            // Without the note, deleting them needs consent, and no more.
            let _ = note_created(&kept);
        }
    }
}

impl NamedFiles {
    pub fn call(&self, index: usize) -> rustix::io::Result<()> {
        // After a signal, some of the paths may not have been checked.
        if signal::interrupted().is_some() {
            return Ok(());
        }
        let path = self.calls.paths[index].as_c_str();
        match self.calls.phase {
            Phase::Create => {
                let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                let made = rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?;
                sys::close(made).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
            }
            Phase::Delete => rustix::fs::unlink(path),
            _ => rustix::fs::stat(path).map(drop),
        }
    }

    pub fn failure(&self, index: usize, error: io::Error) -> Failure {
        let path = path_of(&self.calls.paths[index]).display();
        Failure::io(format_args!("{} {path}", self.calls.phase), error)
    }

    /// Finishes what the calls left for later.
    pub fn sync(&self) -> Result<()> {
        sys::flush_filesystem(&self.directory)
            .map_err(|error| Failure::io("flush the files", error))
    }
}

fn path_of(name: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(name.to_bytes()))
}

/// Opens the directory of `path`, and makes it if need be.
fn make_parent(path: &Path) -> Result<File> {
    let parent = Path::new(".").join(path.parent().unwrap_or(path));
    let there = parent.ancestors().find_map(|above| above.canonicalize().ok());
    if there.is_some_and(|there| is_under_dev(&there)) {
        return Err(Failure::refused(
            format!("{} would be in /dev", path.display()),
            "name a directory on a disk",
        ));
    }
    let opened = fs::create_dir_all(&parent).and_then(|()| File::open(&parent));
    opened.map_err(|error| Failure::unusable(format_args!("make {}", parent.display()), error))
}

fn make(path: &Path, size_bytes: u64) -> io::Result<Metadata> {
    let mut file = File::create_new(path)?;
    io::copy(&mut io::repeat(0xa5).take(size_bytes), &mut file)?;
    sys::close(file)?;
    path.symlink_metadata()
}
