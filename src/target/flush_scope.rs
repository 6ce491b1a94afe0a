//! The filesystems that are flushed after a load, so that it pays for its own writeback.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::sys::flush_filesystem;

/// A scope holds paths and no descriptors, which would keep a command from unmounting anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlushScope {
    /// The highest path on each filesystem that can be opened, as lower ones come and go.
    roots: BTreeSet<PathBuf>,
    /// This is set if a load wrote to a filesystem that could not be found.
    pub is_whole_machine: bool,
}

impl FlushScope {
    /// Covers the filesystems that hold `paths`, as far as those exist.
    pub fn of<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Self {
        let mut scope = Self::default();
        paths.into_iter().for_each(|path| scope.add(path.as_ref()));
        scope
    }

    pub fn add(&mut self, path: &Path) {
        let Ok(path) = path.canonicalize() else { return };
        let device = |path: &Path| Some(path.metadata().ok()?.dev());
        let own_device = device(&path);
        let on_it = path.ancestors().take_while(|above| device(above) == own_device);
        let openable = |path: &&Path| (path.is_dir() || path.is_file()) && open(path).is_some();
        self.roots
            .extend(Vec::from_iter(on_it).into_iter().rev().find(openable).map(Path::to_owned));
    }

    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && !self.is_whole_machine
    }

    /// An error here may be of another program's data, so it is left for that program to find.
    pub fn flush(&self) {
        self.roots.iter().filter_map(|root| open(root)).for_each(|root| _ = flush_filesystem(root));
        if self.is_whole_machine {
            rustix::fs::sync();
        }
    }
}

fn open(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
}
