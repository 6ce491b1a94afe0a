//! Finishes the work that a filesystem has put off.

use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, SeekFrom, fstatfs, open, openat, seek, syncfs};

const ZFS_SUPER_MAGIC: u32 = 0x2fc1_2fc1;
const FUSE_SUPER_MAGIC: u32 = 0x6573_5546;

/// Writes out all that the filesystem of `fd` has left for later, whoever caused it. On ZFS that
/// takes a directory that we may write, or a file in one; otherwise only its log is committed.
pub fn flush_filesystem(fd: impl AsFd) -> io::Result<()> {
    syncfs(&fd)?;
    if is_on_zfs(&fd) {
        let _ = sync_transaction_group(fd.as_fd());
    }
    Ok(())
}

pub fn is_on_fuse(fd: impl AsFd) -> bool {
    fstatfs(fd).is_ok_and(|found| found.f_type as u32 == FUSE_SUPER_MAGIC)
}

pub fn is_on_zfs(fd: impl AsFd) -> bool {
    fstatfs(fd).is_ok_and(|found| found.f_type as u32 == ZFS_SUPER_MAGIC)
}

/// ZFS answers a flush from its intent log, and does the compression, checksums and parity up to
/// five seconds later. To find the holes of a dirty file it must do all that first, for the whole
/// pool, and asking for them needs neither root nor `/dev/zfs`.
fn sync_transaction_group(fd: BorrowedFd) -> io::Result<()> {
    let (flags, mode) = (OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::WUSR);
    let dirty = openat(fd, ".", flags, mode).or_else(|_| -> io::Result<_> {
        let file = fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd()))?;
        Ok(open(file.parent().unwrap_or(Path::new("/")), flags, mode)?)
    })?;
    rustix::io::write(&dirty, &[1])?;
    seek(&dirty, SeekFrom::Hole(0))?;
    Ok(())
}

/// A filesystem with a server may only now send what was written, and so only now fail.
pub fn close(fd: impl Into<OwnedFd>) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is given up here whatever the call returns.
    super::checked(unsafe { libc::close(fd.into().into_raw_fd()) }).map(drop)
}
