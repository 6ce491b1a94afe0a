//! Memory mappings, and surviving the faults that a mapped file can raise.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::BorrowedFd;
use std::ptr::{self, null_mut};
use std::sync::Once;
use std::sync::atomic::{Ordering, compiler_fence};

use rustix::mm::{self, Advice, MapFlags, ProtFlags, mmap_anonymous};

pub const HUGE_PAGE_BYTES: usize = 2 << 20;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct Mapping {
    start: *mut u8,
    length: usize,
    /// The kernel put this much of the mapping in huge pages.
    huge_bytes: usize,
}

// SAFETY: a mapping belongs to the process, and this value is its only owner.
unsafe impl Send for Mapping {}

/// Returns how much of a file is in the page cache. Looking brings nothing in.
pub fn cached_bytes(file: BorrowedFd, length: u64) -> io::Result<u64> {
    const WINDOW_BYTES: u64 = 1 << 30;
    let (page_bytes, mut cached_pages) = (rustix::param::page_size(), 0);
    for offset in (0..length).step_by(WINDOW_BYTES as usize) {
        let length = WINDOW_BYTES.min(length - offset) as usize;
        // SAFETY: the kernel picks an unused address.
        let start = unsafe {
            mm::mmap(null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, file, offset)
        }?;
        let _mapping = Mapping { start: start.cast(), length, huge_bytes: 0 };
        let mut pages = vec![0u8; length.div_ceil(page_bytes)];
        // SAFETY: the call writes one byte for each page of the mapping.
        super::checked(unsafe { libc::mincore(start, length, pages.as_mut_ptr()) })?;
        cached_pages += pages.iter().filter(|page| *page & 1 == 1).count() as u64;
    }
    Ok(length.min(cached_pages * page_bytes as u64))
}

impl Mapping {
    pub fn anonymous(length: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mmap_anonymous(null_mut(), length, READ_WRITE, MapFlags::PRIVATE) }?;
        Ok(Self { start: start.cast(), length, huge_bytes: 0 })
    }

    /// Asks for huge pages, and finds out how many it got. `length` is a multiple of their size.
    pub fn in_huge_pages(length: usize) -> io::Result<Self> {
        let padded = ManuallyDrop::new(Self::anonymous(length + HUGE_PAGE_BYTES)?);
        let before = padded.start.align_offset(HUGE_PAGE_BYTES);
        let start = padded.start.wrapping_add(before);
        let piece = |start, length| Self { start, length, huge_bytes: 0 };
        drop(piece(padded.start, before));
        drop(piece(start.wrapping_add(length), HUGE_PAGE_BYTES - before));
        let mut mapping = piece(start, length);
        mapping.advise(Advice::LinuxHugepage);
        let page_bytes = rustix::param::page_size();
        for offset in (0..length).step_by(HUGE_PAGE_BYTES) {
            let mut is_resident = 0;
            // SAFETY: both addresses lie in the new mapping, and `mincore` writes one byte.
            unsafe {
                // Touching its first byte brings in its last only if it is one page.
                start.add(offset).write_volatile(0);
                let last = start.add(offset + HUGE_PAGE_BYTES - page_bytes);
                libc::mincore(last.cast(), page_bytes, &raw mut is_resident);
            }
            mapping.huge_bytes += usize::from(is_resident & 1) * HUGE_PAGE_BYTES;
        }
        Ok(mapping)
    }

    pub fn huge_bytes(&self) -> usize {
        self.huge_bytes
    }

    /// Maps the first `length` bytes of a file. Where a page might fail, use [`copy_mapped`].
    pub fn of_file(file: BorrowedFd<'_>, length: usize, writable: bool) -> io::Result<Self> {
        catch_bus_errors();
        let access = if writable { READ_WRITE } else { ProtFlags::READ };
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mm::mmap(null_mut(), length, access, MapFlags::SHARED, file, 0) }?;
        Ok(Self { start: start.cast(), length, huge_bytes: 0 })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length
    }

    /// Advice is a hint, so a refusal is no error.
    pub fn advise(&self, advice: Advice) {
        // SAFETY: the range is ours, and no reference into it is ever kept.
        let _ = unsafe { mm::madvise(self.start.cast(), self.length, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours and is not used again.
        let _ = unsafe { mm::munmap(self.start.cast(), self.length) };
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Copying {
    No,
    Yes,
    Faulted,
}

thread_local! {
    static COPYING: Cell<Copying> = const { Cell::new(Copying::No) };
}

/// Copies to or from a mapped file. False means that the kernel could not supply a page (a full
/// disk, an I/O error, a truncated file), and that the mapping is now useless.
///
/// # Safety
/// Both ranges must be mapped, must not overlap, and `to` must be writable.
#[inline]
pub unsafe fn copy_mapped(from: *const u8, to: *mut u8, length: usize) -> bool {
    COPYING.set(Copying::Yes);
    compiler_fence(Ordering::SeqCst);
    // SAFETY: the caller vouches for both ranges.
    unsafe { ptr::copy_nonoverlapping(from, to, length) };
    compiler_fence(Ordering::SeqCst);
    COPYING.replace(Copying::No) == Copying::Yes
}

fn catch_bus_errors() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // The first call may allocate, which the handler must not.
        rustix::param::page_size();
        // SAFETY: the handler makes only system calls.
        unsafe { super::signal::handle(libc::SIGBUS, on_bus_error) };
    });
}

/// Puts a blank page where the file's should be, so that the copy can end and report the fault.
extern "C" fn on_bus_error(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let page_bytes = rustix::param::page_size();
    let flags = MapFlags::PRIVATE | MapFlags::FIXED;
    // SAFETY: during a copy the faulting page lies in one of our file mappings, so replacing it
    // harms nothing else. At any other time the default action is put back, and the fault recurs.
    unsafe {
        let page = (*info).si_addr().map_addr(|address| address & !(page_bytes - 1));
        if COPYING.get() != Copying::No
            && mmap_anonymous(page, page_bytes, READ_WRITE, flags).is_ok()
        {
            COPYING.set(Copying::Faulted);
        } else {
            libc::signal(libc::SIGBUS, libc::SIG_DFL);
        }
    }
}
