//! One directory's tree, and the untimed work that puts it in the state that a phase needs.

use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags, mkdirat, openat, renameat};
use rustix::io::Errno;

use super::contents::Contents;
use super::names::Name;
use super::worker::{self, PhasePlan};
use crate::failure::{Failure, Result};
use crate::meter::OnProgress;
use crate::plan::{FileFlush, FileWork, Phase, TreeShape};
use crate::sys::{self, signal};
use crate::target::ScratchTree;

pub const DROP_CACHES: &str = "/proc/sys/vm/drop_caches";

pub struct Tree {
    pub scratch: ScratchTree,
    /// The id keys the files' contents too.
    id: u64,
    /// Phases that only look use another rank's tree, whose root and id are here.
    peer: Option<(OwnedFd, u64)>,
    contents: Contents,
    /// The shape is known while all the files are there.
    shape: Option<TreeShape>,
    is_renamed: bool,
}

impl Tree {
    pub fn new(scratch: ScratchTree, id: u64, contents: Contents) -> Self {
        Self { scratch, id, peer: None, contents, shape: None, is_renamed: false }
    }

    /// Returns false if that rank's tree cannot be seen from here.
    pub fn look_at_peer(&mut self, id: u64) -> bool {
        self.peer = self.scratch.sibling(id).ok().map(|root| (root, id));
        self.peer.is_some()
    }

    /// Whether the filesystem declines to rename a file. Any other error is left for the phase to meet.
    pub fn lacks_rename(&self) -> bool {
        let (root, flags) =
            (self.scratch.root(), OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC);
        let made = openat(root, c"old", flags | OFlags::EXCL, Mode::RUSR | Mode::WUSR);
        // An object store may not have the file until some data is written.
        let is_made = made
            .is_ok_and(|file| rustix::io::write(&file, &[1]).is_ok() && sys::close(file).is_ok());
        let refusals = [Errno::NOSYS, Errno::OPNOTSUPP, Errno::PERM, Errno::ACCESS, Errno::XDEV];
        is_made
            && renameat(root, c"old", root, c"new").is_err_and(|error| refusals.contains(&error))
    }

    /// Returns the bytes that it wrote, also after a failure.
    pub fn prepare(&mut self, work: &FileWork, tick: OnProgress) -> (u64, Result<()>) {
        let mut written_bytes = 0;
        let outcome =
            self.build(work, &mut written_bytes, tick).and_then(|()| self.cool(work, tick));
        (written_bytes, outcome)
    }

    fn build(&mut self, work: &FileWork, written_bytes: &mut u64, tick: OnProgress) -> Result<()> {
        if work.phase != Phase::Create && self.shape.as_ref() == Some(&work.shape) {
            return Ok(());
        }
        (self.shape, self.is_renamed) = (None, false);
        self.scratch.clear(tick)?;
        for number in (0..work.shape.directories()).take_while(|_| signal::interrupted().is_none())
        {
            let made =
                mkdirat(self.scratch.root(), Name::of_directory(number).as_c_str(), Mode::RWXU);
            made.map_err(|error| {
                self.failure("make a directory in", error.into())
                    .with_cure("check its space and inodes, or raise --per-dir")
            })?;
            tick(0);
        }
        if work.phase != Phase::Create {
            let create = FileWork { phase: Phase::Create, flush: FileFlush::Never, ..work.clone() };
            let mut pool = worker::spawn(self.own_plan(&create)?)?;
            pool.run_unbilled(tick);
            *written_bytes = pool.control.totals().bytes;
            self.note(&create, !pool.is_cut_short());
            pool.take_failure().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Without root only the files' data can be evicted, not their names or inodes.
    fn cool(&self, work: &FileWork, tick: OnProgress) -> Result<()> {
        self.sync()?;
        if signal::interrupted().is_some() {
            Ok(())
        } else if work.drops_caches {
            std::fs::write(DROP_CACHES, "3").map_err(|error| Failure::io("drop the caches", error))
        } else if work.phase == Phase::Read && work.shape.sizes.0.is_some() {
            let mut pool = worker::spawn(PhasePlan { only_evicts: true, ..self.own_plan(work)? })?;
            pool.run_unbilled(tick);
            pool.take_failure().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }

    pub fn sync(&self) -> Result<()> {
        sys::flush_filesystem(self.scratch.root()).map_err(|error| self.failure("flush", error))
    }

    pub fn plan(&self, work: &FileWork, verifies: bool) -> Result<PhasePlan> {
        let own = PhasePlan { verifies, ..self.own_plan(work)? };
        let Some((root, id)) = self.peer.as_ref().filter(|_| !work.phase.changes_tree()) else {
            return Ok(own);
        };
        let root = root.try_clone().map_err(|error| self.failure("open", error))?;
        let path = self.scratch.path.with_file_name(ScratchTree::name(*id));
        Ok(PhasePlan { root, key: *id, path, ..own })
    }

    fn own_plan(&self, work: &FileWork) -> Result<PhasePlan> {
        let root = self.scratch.root().try_clone_to_owned();
        Ok(PhasePlan {
            work: work.clone(),
            root: root.map_err(|error| self.failure("open", error))?,
            path: self.scratch.path.clone(),
            key: self.id,
            is_renamed: self.is_renamed,
            contents: self.contents.clone(),
            verifies: false,
            only_evicts: false,
            running_threads: work.shape.threads.into(),
        })
    }

    /// Keeps track of what a phase has done to the tree.
    pub fn note(&mut self, work: &FileWork, is_whole: bool) {
        match work.phase {
            Phase::Create if is_whole => self.shape = Some(work.shape.clone()),
            Phase::Rename if is_whole => self.is_renamed = !self.is_renamed,
            Phase::Create | Phase::Rename | Phase::Delete => self.shape = None,
            Phase::Stat | Phase::Read | Phase::List => {}
        }
    }

    fn failure(&self, action: &str, error: std::io::Error) -> Failure {
        Failure::io(format_args!("{action} {}", self.scratch.path.display()), error)
    }
}
