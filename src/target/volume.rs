//! An open file or device that workloads run on, and the state of its pages in the cache.

use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use rustix::fs::{Advice, FallocateFlags, OFlags, fadvise, fallocate, fcntl_getfl, fcntl_setfl};

use super::scratch::{NamedScratch, Scratch};
use super::scratch_tree::patiently;
use super::{GuardedTarget, Identity, PassthroughDevice, TapeDrive, WritePermit, tape};
use crate::failure::{Failure, Result};
use crate::plan::{Alignment, Bytes, Hint, TargetKind};
use crate::sys::{self, block};

/// Each thread has descriptors of its own, so that threads share no reference count and no
/// readahead state.
pub struct Volume {
    pub name: String,
    buffered: Vec<Handle>,
    /// A target without direct I/O has none of these.
    direct: Vec<Handle>,
    direct_unit_bytes: Option<u64>,
    pub drive: Option<TapeDrive>,
    /// This field comes after the handles, which must be closed before the file is removed.
    named: Option<Named>,
}

/// A scratch file that keeps its name, with what it takes to open it again.
struct Named {
    scratch: NamedScratch,
    guarded: GuardedTarget,
    threads: u32,
    /// On a write-once mount, nothing can read a file while it is being written.
    is_being_written: bool,
}

#[derive(Clone)]
pub struct Handle {
    file: Arc<File>,
    pub permit: Option<WritePermit>,
    pub is_device: bool,
    pub is_tape: bool,
    pub is_write_once: bool,
    /// Whether a close may send what was written to a server or a daemon.
    pub is_served: bool,
    /// Whether the file may be written and is on ZFS, which leaves most of the work for after a
    /// flush.
    pub defers_past_flush: bool,
    /// A named file that the guard allows to be made anew counts as scratch too.
    is_scratch: bool,
    pub passthrough: Option<PassthroughDevice>,
    /// Whether writing the dirty pages out is all the deferred work that there is.
    defers_only_pages: bool,
}

impl Volume {
    /// Opens the target, or in a directory a new scratch file, which has no name unless on FUSE.
    pub fn open(guarded: &GuardedTarget, threads: u32) -> Result<Self> {
        let target = &guarded.target;
        let facts = &target.facts;
        if facts.kind == TargetKind::Tape {
            return Self::of_tape(guarded);
        }
        let in_directory = facts.kind == TargetKind::Directory;
        let prefix = if in_directory { "the scratch file in " } else { "" };
        let name = format!("{prefix}{}", facts.name);
        let unusable = |error| Failure::unusable(format_args!("open {name}"), error);
        let needs_name = in_directory && target.filesystem().is_some_and(|f| f.starts_with("fuse"));
        let named = if needs_name { NamedScratch::create(&facts.path)? } else { None };
        let nameless = (in_directory && named.is_none()).then(|| Scratch::create(&facts.path));
        let nameless = nameless.transpose().map_err(unusable)?;
        let path = nameless.as_ref().map_or(&facts.path, |scratch| &scratch.path);
        let writes = guarded.allows_writing() && !facts.is_write_once;
        let (buffered, direct) = Handle::for_threads(guarded, threads, |flags| {
            let file = match &named {
                Some(named) => {
                    let access = if writes { OFlags::RDWR } else { OFlags::RDONLY };
                    patiently(|| named.open(access | flags))
                }
                None => {
                    let mut options = File::options();
                    options.read(true).write(writes).custom_flags(flags.bits() as i32).open(path)
                }
            };
            let file = file.map_err(unusable)?;
            if !in_directory && Identity::of(&file.metadata().map_err(unusable)?) != target.identity
            {
                let cause = format!("{name} was replaced a moment ago");
                return Err(Failure::refused(cause, "run again"));
            }
            Ok(file)
        })?;
        // Where the kernel states no alignment, a page is the safe guess.
        let unit =
            |rule: &Alignment| if *rule == Alignment::ANY { Bytes::PAGE } else { rule.block };
        let direct_unit_bytes = facts.direct.as_ref().ok().map(|rule| unit(rule).0);
        let named = named.map(|scratch| Named {
            scratch,
            guarded: guarded.clone(),
            threads,
            is_being_written: false,
        });
        Ok(Self { name, buffered, direct, direct_unit_bytes, drive: None, named })
    }

    /// On a write-once mount, replaces the file by a new one that has a single descriptor, for
    /// writing. Elsewhere it does nothing.
    pub fn start_writing(&mut self, is_direct: bool) -> Result<()> {
        let named = self.named.as_mut().filter(|named| named.guarded.target.facts.is_write_once);
        let Some(named) = named else { return Ok(()) };
        (self.buffered, self.direct, named.is_being_written) = (Vec::new(), Vec::new(), true);
        let made =
            named.scratch.start_anew(if is_direct { OFlags::DIRECT } else { OFlags::empty() });
        let file = made.map_err(|error| Failure::io(format_args!("make {}", self.name), error))?;
        self.buffered = vec![Handle::new(&named.guarded, Arc::new(file))];
        self.direct = self.buffered.clone();
        Ok(())
    }

    /// Closes the file of [`Self::start_writing`], if there is one, and opens it for reading.
    pub fn start_reading(&mut self) -> Result<()> {
        let named = self.named.as_mut().filter(|named| named.is_being_written);
        let Some(named) = named else { return Ok(()) };
        (self.buffered, self.direct) = (Vec::new(), Vec::new());
        (self.buffered, self.direct) =
            Handle::for_threads(&named.guarded, named.threads, |flags| {
                patiently(|| named.scratch.open(OFlags::RDONLY | flags))
                    .map_err(|error| Failure::io(format_args!("open {}", self.name), error))
            })?;
        named.is_being_written = false;
        Ok(())
    }

    fn of_tape(guarded: &GuardedTarget) -> Result<Self> {
        let (target, name) = (&guarded.target, guarded.target.facts.name.clone());
        let file = Arc::new(tape::open(&target.facts.path, &name, guarded.allows_writing())?);
        let drive = Some(TapeDrive::new(Arc::clone(&file), target, guarded.appends)?);
        let only = vec![Handle::new(guarded, file)];
        Ok(Self {
            name,
            buffered: only.clone(),
            direct: only,
            direct_unit_bytes: None,
            drive,
            named: None,
        })
    }

    pub fn handle(&self, thread: usize, direct: bool) -> &Handle {
        if direct { &self.direct[thread] } else { &self.buffered[thread] }
    }

    /// Whether `range` can be moved past the page cache.
    pub fn takes_direct(&self, range: &Range<u64>) -> bool {
        let aligned =
            |unit: u64| range.start.is_multiple_of(unit) && range.end.is_multiple_of(unit);
        self.direct_unit_bytes.is_some_and(aligned)
    }
}

impl Handle {
    /// Returns the buffered ones, and the direct ones where the target has that mode.
    fn for_threads(
        guarded: &GuardedTarget,
        threads: u32,
        open: impl Fn(OFlags) -> Result<File>,
    ) -> Result<(Vec<Self>, Vec<Self>)> {
        let handle = |flags| {
            let file = Arc::new(open(flags)?);
            // Access times are a write that no one asked for. Only the owner may turn them off.
            let _ = fcntl_getfl(&file).and_then(|old| fcntl_setfl(&file, old | OFlags::NOATIME));
            Ok(Self::new(guarded, file))
        };
        let all = |count, flags| (0..count).map(|_| handle(flags)).collect::<Result<Vec<_>>>();
        let direct_threads = if guarded.target.facts.direct.is_ok() { threads } else { 0 };
        Ok((all(threads, OFlags::empty())?, all(direct_threads, OFlags::DIRECT)?))
    }

    fn new(guarded: &GuardedTarget, file: Arc<File>) -> Self {
        let (target, kind) = (&guarded.target, guarded.target.facts.kind);
        let is_tape = kind == TargetKind::Tape;
        let is_device = is_tape || kind == TargetKind::Block;
        let is_served = !is_device && target.description.may_have_a_server();
        Self {
            permit: guarded.permit(&file),
            defers_past_flush: guarded.allows_writing() && !is_served && sys::is_on_zfs(&file),
            file,
            is_device,
            is_tape,
            is_write_once: target.facts.is_write_once,
            is_served,
            is_scratch: kind == TargetKind::Directory || (guarded.may_resize && !is_tape),
            passthrough: target.passthrough.clone(),
            defers_only_pages: is_device
                || target.filesystem().is_some_and(|f| f.starts_with("fuse")),
        }
    }

    #[inline]
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn advise(&self, hint: Hint) {
        let advice = match hint {
            Hint::Normal => Advice::Normal,
            Hint::Sequential => Advice::Sequential,
            Hint::Random => Advice::Random,
            Hint::NoReuse => Advice::NoReuse,
        };
        let _ = fadvise(self.fd(), 0, None, advice);
    }

    /// Finishes the work that earlier writes left for later.
    pub fn write_back(&self, range: &Range<u64>) -> io::Result<()> {
        if self.defers_only_pages {
            return block::write_back(self.fd(), range.start, range.end - range.start);
        }
        match self.file.sync_data() {
            // Filesystems that cannot be written have nothing to sync, and say so this way.
            Err(e) if matches!(e.raw_os_error(), Some(libc::EINVAL | libc::EROFS)) => Ok(()),
            result => result,
        }
    }

    /// Does all that closing the file would, and keeps it open: the kernel tells a filesystem of
    /// the close of every copy of a descriptor.
    pub fn close_copy(&self) -> io::Result<()> {
        if self.is_served { sys::close(self.file.try_clone()?) } else { Ok(()) }
    }

    /// Returns `None` for a device, whose direct I/O never falls back, or where the kernel will not
    /// say.
    pub fn cached_bytes(&self) -> Option<u64> {
        let pages = block::cached_pages(self.fd()).ok()?;
        (!self.is_device).then(|| pages * rustix::param::page_size() as u64)
    }

    /// Drops clean pages from the cache.
    pub fn evict(&self, range: &Range<u64>) -> io::Result<()> {
        // The kernel keeps a folio that is only partly in the range, and folios can be this large.
        let folio_bytes = largest_folio_bytes();
        let start = range.start - range.start % folio_bytes;
        let length = range.end.next_multiple_of(folio_bytes) - start;
        Ok(fadvise(self.fd(), start, NonZeroU64::new(length), Advice::DontNeed)?)
    }

    /// Finishes everyone's deferred writes to this filesystem, so that no trial pays for them.
    pub fn sync_filesystem(&self) {
        if !self.is_device {
            let _ = sys::flush_filesystem(self.fd());
        }
    }

    /// Empties a scratch file, and gives it the length `length` as a hole.
    pub fn empty(&self, length: u64) -> io::Result<()> {
        self.scratch()?.set_len(0)?;
        if length > 0 { self.file.set_len(length) } else { Ok(()) }
    }

    pub fn preallocate(&self, range: &Range<u64>) -> io::Result<()> {
        let length = range.end - range.start;
        Ok(fallocate(self.scratch()?, FallocateFlags::empty(), range.start, length)?)
    }

    pub fn preallocate_beyond_end(&self, length: u64) -> io::Result<()> {
        Ok(fallocate(self.scratch()?, FallocateFlags::KEEP_SIZE, 0, length)?)
    }

    /// A permit covers a range, so not even one allows changing the length of a user's file.
    fn scratch(&self) -> io::Result<&File> {
        if self.is_scratch {
            Ok(&self.file)
        } else {
            Err(io::Error::other("it is no scratch file"))
        }
    }
}

/// Returns what one page of page table maps, up to the page cache's own limit: 2 MiB with pages of
/// 4 KiB.
fn largest_folio_bytes() -> u64 {
    const MAX_PAGES: u64 = 1 << 11;
    let page_bytes = rustix::param::page_size() as u64;
    page_bytes * (page_bytes / size_of::<u64>() as u64).min(MAX_PAGES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scratch_file_can_be_emptied_or_extended() {
        let file = Arc::new(tempfile::tempfile().unwrap());
        file.set_len(4096).unwrap();
        let users = Handle {
            file: Arc::clone(&file),
            permit: None,
            is_device: false,
            is_tape: false,
            is_write_once: false,
            is_served: false,
            defers_past_flush: false,
            is_scratch: false,
            passthrough: None,
            defers_only_pages: false,
        };
        assert!(users.empty(0).is_err() && users.preallocate(&(0..8192)).is_err());
        assert_eq!(file.metadata().unwrap().len(), 4096);
        Handle { is_scratch: true, ..users }.empty(0).unwrap();
        assert_eq!(file.metadata().unwrap().len(), 0);
    }
}
