//! Notices when another program on this machine writes to a file that a job is using.
//!
//! The kernel reports each last close of a file that was open for writing. The job's descriptors
//! stay open for as long as it runs, so such a close is someone else's, and no request pays for it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::descriptors;

#[derive(Default)]
pub struct OtherWriters {
    inotify: Option<OwnedFd>,
    /// The target of each watch.
    watched: HashMap<i32, usize>,
    by_path: HashMap<PathBuf, usize>,
    /// The targets that someone else opened for writing.
    pub written: HashSet<usize>,
    /// Other programs' writes to these targets cannot be seen.
    pub unwatched: HashSet<usize>,
}

impl OtherWriters {
    pub fn watch<'a>(files: impl Iterator<Item = (usize, &'a Path)>) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let (mut watched, mut by_path, mut unwatched) =
            (HashMap::new(), HashMap::new(), HashSet::new());
        for (target, path) in files {
            let add = |inotify| inotify::add_watch(inotify, path, WatchFlags::CLOSE_WRITE).ok();
            match inotify.as_ref().and_then(add) {
                Some(watch) => _ = watched.insert(watch, target),
                None => _ = unwatched.insert(target),
            }
            by_path.extend(path.canonicalize().map(|path| (path, target)));
        }
        Self { inotify, watched, by_path, unwatched, written: HashSet::new() }
    }

    /// Closes the job's own descriptors of `target`.
    pub fn close_own<T>(&mut self, target: usize, descriptors: T) {
        self.take_closes(None);
        drop(descriptors);
        self.take_closes(Some(target));
    }

    /// Call this after the job's last write, and before it closes its files.
    pub fn stop(&mut self) {
        if !self.by_path.is_empty() {
            self.written.extend(open_for_writing().filter_map(|path| self.by_path.get(&path)));
        }
        self.take_closes(None);
        self.inotify = None;
    }

    fn take_closes(&mut self, own: Option<usize>) {
        let Some(inotify) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                self.unwatched.extend(self.watched.values());
            } else if event.events().contains(ReadFlags::CLOSE_WRITE) {
                let target = self.watched.get(&event.wd());
                self.written.extend(target.filter(|target| Some(**target) != own));
            }
        }
    }
}

/// Lists the files that other processes have open for writing. The link to such a file is itself
/// marked as writable.
fn open_for_writing() -> impl Iterator<Item = PathBuf> {
    let own = descriptors::own_pid();
    let is_writable = |link: fs::Metadata| link.mode() & libc::S_IWUSR != 0;
    let others = descriptors::all().filter(move |one| Some(one.pid) != own);
    others.filter(move |one| one.link.symlink_metadata().is_ok_and(is_writable)).map(|one| one.path)
}
