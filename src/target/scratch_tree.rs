//! A directory of iotoll's own, for many files. All is reached through descriptors and single names,
//! so that no link leads out of it.

use std::ffi::CStr;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Dir, DirEntry, Mode, OFlags, mkdirat, openat, unlinkat};
use rustix::io::Errno;
use rustix::path::Arg;

use super::GuardedTarget;
use crate::failure::{Failure, Result};
use crate::sys;

const PREFIX: &str = ".iotoll-files-";
/// A run holds a lock on this file for as long as it lives. Its text is only for people to read.
const MARK: &CStr = c"mark";
const MARK_TEXT: &[u8] =
    b"iotoll made this tree. If no run is using it, `iotoll restore` removes it.\n";
const CHECK_WRITES: &str = "check that it has space and inodes left, and takes writes";
/// A tree has two levels. Whatever lies much deeper is not iotoll's.
const MAX_DEPTH: u32 = 8;

pub struct ScratchTree {
    pub path: PathBuf,
    parent: OwnedFd,
    root: OwnedFd,
    /// A tree may have been left without its mark.
    mark: Option<File>,
}

pub fn open_directory(parent: BorrowedFd, name: impl Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}

fn open_mark(root: &OwnedFd, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(openat(root, MARK, flags, Mode::RUSR | Mode::WUSR)?.into())
}

/// A FUSE daemon hears of a close only afterwards, and until then may refuse to open or delete the
/// file. This tries again for about a second.
pub fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let may_pass = [Errno::PERM, Errno::NOSYS, Errno::OPNOTSUPP, Errno::NOTEMPTY];
    for pause_ms in [2, 8, 32, 128, 256, 512] {
        match attempt() {
            Err(error) if Errno::from_io_error(&error).is_some_and(|e| may_pass.contains(&e)) => {
                std::thread::sleep(Duration::from_millis(pause_ms));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

fn make_mark(root: &OwnedFd) -> io::Result<File> {
    let mut writer = open_mark(root, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
    // Where there are no locks, `restore` cannot take one either.
    let _ = writer.lock_shared();
    writer.write_all(MARK_TEXT)?;
    // An object store lets no one read the file before a close, and the lock must stay meanwhile.
    sys::close(writer.try_clone()?)?;
    // The mark is held only for reading, so that the filesystem can still be made read-only.
    let mark = open_mark(root, OFlags::RDONLY).or_else(|_| {
        drop(writer);
        patiently(|| open_mark(root, OFlags::RDONLY))
    })?;
    let _ = mark.lock_shared();
    Ok(mark)
}

impl ScratchTree {
    /// `id` is new to the directory.
    pub fn create(guarded: &GuardedTarget, id: u64) -> Result<Self> {
        assert!(guarded.allows_writing(), "the guard must allow a tree");
        let directory = &guarded.target.facts.path;
        let failure = |error| {
            Failure::io(format_args!("make a tree in {}", guarded.target.facts.name), error)
                .with_cure(CHECK_WRITES)
        };
        Self::unmarked(directory, id).map_err(failure)?.marked()
    }

    /// Makes a tree for a scratch file, or returns `None` where no folder can be made.
    pub(super) fn for_one_file(directory: &Path) -> Result<Option<Self>> {
        let tree = Self::unmarked(directory, RandomState::new().hash_one(()));
        tree.ok().map(Self::marked).transpose()
    }

    fn unmarked(directory: &Path, id: u64) -> io::Result<Self> {
        let (parent, name) = (open_directory(CWD, directory)?, Self::name(id));
        mkdirat(&parent, &name, Mode::RWXU)?;
        let root = open_directory(parent.as_fd(), &name)?;
        Ok(Self { path: directory.join(name), parent, root, mark: None })
    }

    fn marked(self) -> Result<Self> {
        match make_mark(&self.root) {
            Ok(mark) => Ok(Self { mark: Some(mark), ..self }),
            Err(error) => {
                let failure = small_file_failure(self.path.parent().unwrap_or(&self.path), error);
                let _ = self.remove(&mut |_| ());
                Err(failure)
            }
        }
    }

    pub fn name(id: u64) -> String {
        format!("{PREFIX}{id:016x}")
    }

    pub fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// Returns the root of another rank's tree in the same directory.
    pub fn sibling(&self, id: u64) -> io::Result<OwnedFd> {
        open_directory(self.parent.as_fd(), Self::name(id))
    }

    /// Returns the trees in `directory` that no run holds, or the reasons why that cannot be told.
    pub fn leftovers(directory: &Path) -> Result<Vec<Result<Self>>> {
        let unreadable =
            |error| Failure::unusable(format_args!("read {}", directory.display()), error);
        let entries = fs::read_dir(directory).map_err(unreadable)?.flatten();
        let ids = entries.filter_map(|entry| Self::id_in(entry.file_name().to_str()?));
        Ok(ids.filter_map(|id| Self::if_left_over(directory, id).transpose()).collect())
    }

    fn id_in(name: &str) -> Option<u64> {
        u64::from_str_radix(name.strip_prefix(PREFIX)?, 16)
            .ok()
            .filter(|id| Self::name(*id) == name)
    }

    /// A tree has the very name of one, and either its mark or nothing at all. A run leaves an
    /// empty one if it fails before the mark is made, or after it is deleted.
    fn if_left_over(directory: &Path, id: u64) -> Result<Option<Self>> {
        let path = directory.join(Self::name(id));
        let opened = || -> io::Result<_> {
            let parent = OwnedFd::from(File::open(directory)?);
            let root = open_directory(parent.as_fd(), Self::name(id))?;
            let is_dot = |entry: DirEntry| [c".", c".."].contains(&entry.file_name());
            let is_empty = Dir::read_from(&root)?.all(|entry| entry.is_ok_and(is_dot));
            let mark = if is_empty { None } else { Some(open_mark(&root, OFlags::RDONLY)?) };
            Ok(Self { path: path.clone(), parent, root, mark })
        };
        let unknown = |error| {
            Failure::io(format_args!("tell whether {} is in use", path.display()), error)
                .with_cure("if no run is using it, remove it yourself")
        };
        let mut tree = match opened() {
            Ok(tree) => tree,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(unknown(error));
            }
            // Without the mark, what it holds is someone else's, whatever its name.
            Err(_) => return Ok(None),
        };
        let mut locked = tree.mark.as_ref().map_or(Ok(()), File::try_lock);
        // NFS gives an exclusive lock only to a writer, and a write-once mount allows none.
        if let Err(TryLockError::Error(_)) = locked {
            locked =
                tree.mark.insert(open_mark(&tree.root, OFlags::RDWR).map_err(unknown)?).try_lock();
        }
        match locked {
            Ok(()) => Ok(Some(tree)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(unknown(error)),
        }
    }

    /// Leaves only the mark.
    pub fn clear(&self, tick: &mut dyn FnMut(u64)) -> Result<()> {
        patiently(|| clear(self.root.as_fd(), 0, tick))
            .map_err(|error| removal_failure(&self.path, error))
    }

    pub fn remove(self, tick: &mut dyn FnMut(u64)) -> Result<()> {
        self.clear(tick)?;
        let Self { path, parent, root, mark } = self;
        // NFS keeps a file that is open under another name.
        drop(mark);
        let name = path.file_name().unwrap_or_default();
        let unless_gone = |outcome| if outcome == Err(Errno::NOENT) { Ok(()) } else { outcome };
        let removed = patiently(|| {
            // An upload that was still under way brings its file back.
            clear(root.as_fd(), 0, tick)?;
            unless_gone(unlinkat(&root, MARK, AtFlags::empty()))?;
            Ok(unless_gone(unlinkat(&parent, name, AtFlags::REMOVEDIR))?)
        });
        removed.map_err(|error| removal_failure(&path, error))
    }
}

pub(super) fn small_file_failure(directory: &Path, error: io::Error) -> Failure {
    Failure::io(format_args!("write and close a file in {}", directory.display()), error)
        .with_cure(CHECK_WRITES)
}

fn removal_failure(tree: &Path, error: io::Error) -> Failure {
    let cure = format!(
        "once that is mended, run `iotoll restore {}`",
        crate::plan::format::shell_word(&tree.parent().unwrap_or(tree).to_string_lossy())
    );
    Failure::io(format_args!("remove {}", tree.display()), error).with_cure(cure)
}

fn clear(directory: BorrowedFd, depth: u32, tick: &mut dyn FnMut(u64)) -> io::Result<()> {
    // Some filesystems skip names when others vanish during a listing.
    let mut has_removed = true;
    while std::mem::take(&mut has_removed) {
        for (count, entry) in Dir::read_from(directory)?.enumerate() {
            let entry = entry?;
            let name = entry.file_name();
            if name == c"." || name == c".." || (depth == 0 && name == MARK) {
                continue;
            }
            has_removed |= remove_entry(directory, name, depth, tick)?;
            if count % 1024 == 0 {
                tick(0);
            }
        }
    }
    Ok(())
}

/// Returns false if the entry was gone already.
fn remove_entry(
    directory: BorrowedFd,
    name: &CStr,
    depth: u32,
    tick: &mut dyn FnMut(u64),
) -> io::Result<bool> {
    let removed = match unlinkat(directory, name, AtFlags::empty()) {
        // A mount point fails here as busy, and so is never entered.
        Err(Errno::ISDIR) => unlinkat(directory, name, AtFlags::REMOVEDIR),
        outcome => outcome,
    };
    match removed {
        Err(Errno::NOTEMPTY | Errno::EXIST) if depth < MAX_DEPTH => {
            clear(open_directory(directory, name)?.as_fd(), depth + 1, tick)?;
            unlinkat(directory, name, AtFlags::REMOVEDIR)?;
        }
        Err(Errno::NOENT) => return Ok(false),
        outcome => outcome?,
    }
    Ok(true)
}
