//! How much the whole machine has made dirty in the page cache, and written out of it.

use std::path::{Path, PathBuf};

use super::source::{Source, before_and_after};
use crate::sys::sysfs;

#[derive(Clone, Copy, Default)]
pub struct DirtyData {
    /// What is dirty now.
    pub bytes: u64,
    /// What has been made dirty since the machine started.
    pub dirtied_bytes: u64,
    /// What has been written back since the machine started.
    pub written_back_bytes: u64,
}

impl DirtyData {
    pub fn now() -> Option<Self> {
        Self::under(Path::new("/"))
    }

    fn under(root: &Path) -> Option<Self> {
        let text = sysfs::text(root.join("proc/vmstat"))?;
        let page_bytes = rustix::param::page_size() as u64;
        let bytes = |key| sysfs::keyed_number(&text, key)?.checked_mul(page_bytes);
        Some(Self {
            bytes: bytes("nr_dirty")?,
            dirtied_bytes: bytes("nr_dirtied")?,
            written_back_bytes: bytes("nr_written")?,
        })
    }
}

pub fn source(root: PathBuf) -> Box<dyn Source> {
    before_and_after(
        move || DirtyData::under(&root),
        |before, after, cpu| {
            cpu.dirtied_bytes = after.dirtied_bytes.checked_sub(before.dirtied_bytes);
            cpu.written_back_bytes =
                after.written_back_bytes.checked_sub(before.written_back_bytes);
        },
    )
}
