//! How much the whole machine has made dirty in the page cache, and written out of it.

use std::path::{Path, PathBuf};

use super::source::{Measured, Source};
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

pub struct PageCache {
    root: PathBuf,
    before: Option<DirtyData>,
}

impl PageCache {
    pub fn under(root: &Path) -> Self {
        Self { root: root.to_owned(), before: None }
    }
}

impl Source for PageCache {
    fn start(&mut self) {
        self.before = DirtyData::under(&self.root);
    }

    fn finish(&mut self, measured: &mut Measured) {
        let cpu = &mut measured.host.cpu;
        let Some((before, after)) = self.before.zip(DirtyData::under(&self.root)) else { return };
        cpu.dirtied_bytes = after.dirtied_bytes.checked_sub(before.dirtied_bytes);
        cpu.written_back_bytes = after.written_back_bytes.checked_sub(before.written_back_bytes);
    }
}
