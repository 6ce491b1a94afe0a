//! Files that have names and outlast the run, as a fio job's do.

use super::{BufferPattern, Bytes, Data, Plan};

#[derive(Clone, Debug)]
pub struct DataFile {
    pub target: usize,
    pub layout: Option<Layout>,
    pub is_removed: bool,
}

/// How a file is made anew before the first trial. All that it held is lost.
#[derive(Clone, Debug)]
pub struct Layout {
    pub length: Bytes,
    /// This much of the file's start is written.
    pub filled: Bytes,
    pub reserve: Reserve,
    pub data: Data,
    pub buffer_pattern: Option<BufferPattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserve {
    Nothing,
    Hole,
    Allocate,
    /// This takes the space, and leaves the file empty.
    AllocateBeyondEnd,
}

impl Plan {
    pub fn data_file(&self, target: usize) -> Option<&DataFile> {
        self.data_files.get(self.data_files.binary_search_by_key(&target, |file| file.target).ok()?)
    }

    pub fn layout_of(&self, target: usize) -> Option<&Layout> {
        self.data_file(target)?.layout.as_ref()
    }
}

impl DataFile {
    pub fn as_found(target: usize) -> Self {
        Self { target, layout: None, is_removed: false }
    }

    /// Whether the file loses what it holds, whatever the workloads do.
    pub fn is_changed(&self) -> bool {
        self.layout.is_some() || self.is_removed
    }
}

impl Layout {
    /// Returns the file's length once it is laid out.
    pub fn present_length(&self) -> Bytes {
        match self.reserve {
            Reserve::Hole | Reserve::Allocate => self.length,
            Reserve::Nothing | Reserve::AllocateBeyondEnd => self.filled,
        }
    }

    /// Returns the space that it takes by then.
    pub fn space(&self) -> Bytes {
        match self.reserve {
            Reserve::Allocate | Reserve::AllocateBeyondEnd => self.length,
            Reserve::Nothing | Reserve::Hole => self.filled,
        }
    }
}
