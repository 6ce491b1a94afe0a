//! The memory that a thread's requests read into and write from.

use std::io;

use rustix::mm::Advice;

use crate::plan::Pages;
use crate::sys::memory::{HUGE_PAGE_BYTES, Mapping};

/// Returns the memory that buffers of `length` bytes take up in such pages.
pub fn mapped_bytes(length: usize, pages: Pages) -> usize {
    match pages {
        Pages::Normal => length,
        Pages::Huge => length.next_multiple_of(HUGE_PAGE_BYTES),
    }
}

/// Returns the kind of pages that the kernel gave, unless it gave some of each.
pub fn pages_of(mapping: &Mapping) -> Option<Pages> {
    match mapping.huge_bytes() {
        0 => Some(Pages::Normal),
        bytes if bytes == mapping.length() => Some(Pages::Huge),
        _ => None,
    }
}

/// Uses `spare` again if it is what is wanted. This thread touches the pages first, so they are
/// local to it.
pub fn zeroed(spare: Option<Mapping>, length: usize, pages: Pages) -> io::Result<Mapping> {
    let room = mapped_bytes(length, pages);
    let fits = |spare: &Mapping| spare.length() == room && pages_of(spare) == Some(pages);
    let mapping = match (spare.filter(fits), pages) {
        (Some(spare), _) => spare,
        (None, Pages::Huge) => Mapping::in_huge_pages(room)?,
        (None, Pages::Normal) => Mapping::anonymous(room)?,
    };
    if pages_of(&mapping) == Some(Pages::Normal) {
        // The kernel might otherwise make huge pages of them later, and the record would be wrong.
        mapping.advise(Advice::LinuxNoHugepage);
    }
    // SAFETY: the mapping is at least that long, and ours alone.
    unsafe { mapping.start().write_bytes(0, length) };
    Ok(mapping)
}
