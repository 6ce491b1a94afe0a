//! Where a file's data is on the device, and how much of it has none, through FIEMAP or `SEEK_HOLE`.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;

use rustix::fs::{SeekFrom, seek};

use super::ioctl;

pub(super) const FS_IOC_FIEMAP: u32 = 0xc020_660b;
pub(super) const EXTENT_UNWRITTEN: u32 = 0x800;
const EXTENT_LAST: u32 = 0x1;
const FLAG_SYNC: u32 = 0x1;
const EXTENTS_PER_CALL: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub logical: u64,
    physical: u64,
    pub length: u64,
    reserved64: [u64; 2],
    pub flags: u32,
    reserved: [u32; 3],
}

#[repr(C)]
pub(super) struct Query {
    start: u64,
    length: u64,
    flags: u32,
    pub mapped: u32,
    room: u32,
    reserved: u32,
    pub extents: [Extent; EXTENTS_PER_CALL],
}

/// Returns the bytes of `range` that lie in holes, or in extents that were allocated and never
/// written.
pub fn unwritten_bytes(file: BorrowedFd<'_>, range: &Range<u64>) -> io::Result<u64> {
    let written = written_by_map(file, range).or_else(|_| written_by_seeking(file, range))?;
    Ok((range.end - range.start).saturating_sub(written))
}

/// Returns the longest stretch of the filesystem's device that holds data of the file and nothing
/// else.
pub fn longest(file: BorrowedFd<'_>) -> Option<Range<u64>> {
    let (mut longest, mut latest) = (0..0, 0..0);
    let note = |extent: &Extent| {
        let start = if extent.physical == latest.end { latest.start } else { extent.physical };
        latest = start..extent.physical + extent.length;
        if latest.end - latest.start > longest.end - longest.start {
            longest = latest.clone();
        }
    };
    for_each_written(file, &(0..i64::MAX as u64), note).ok()?;
    Some(longest).filter(|longest| !longest.is_empty())
}

fn written_by_map(file: BorrowedFd<'_>, range: &Range<u64>) -> io::Result<u64> {
    let mut written = 0;
    for_each_written(file, range, |extent| {
        let end = (extent.logical + extent.length).min(range.end);
        written += end.saturating_sub(extent.logical.max(range.start));
    })?;
    Ok(written)
}

fn for_each_written(
    file: BorrowedFd<'_>,
    range: &Range<u64>,
    mut visit: impl FnMut(&Extent),
) -> io::Result<()> {
    let mut position = range.start;
    while position < range.end {
        let mut query = Query {
            start: position,
            length: range.end - position,
            flags: FLAG_SYNC,
            mapped: 0,
            room: EXTENTS_PER_CALL as u32,
            reserved: 0,
            extents: [Extent::default(); EXTENTS_PER_CALL],
        };
        // SAFETY: the kernel writes the header and at most `room` extents after it.
        unsafe { ioctl(file, FS_IOC_FIEMAP, &raw mut query) }?;
        let extents = &query.extents[..query.mapped as usize];
        extents.iter().filter(|extent| extent.flags & EXTENT_UNWRITTEN == 0).for_each(&mut visit);
        match extents.last() {
            Some(last) if last.flags & EXTENT_LAST == 0 => position = last.logical + last.length,
            _ => break,
        }
    }
    Ok(())
}

fn written_by_seeking(file: BorrowedFd<'_>, range: &Range<u64>) -> io::Result<u64> {
    let (mut position, mut written) = (range.start, 0);
    while position < range.end {
        let data = match seek(file, SeekFrom::Data(position)) {
            Err(rustix::io::Errno::NXIO) => break,
            data => data?,
        };
        position = seek(file, SeekFrom::Hole(data))?.max(data + 1);
        written += position.min(range.end).saturating_sub(data);
    }
    Ok(written)
}
