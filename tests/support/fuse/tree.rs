//! A filesystem of directories and files in memory, which counts what it is asked.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    BackgroundSession, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation,
    INodeNo, LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyWrite, Request, WriteFlags,
};

use crate::support::burn_cpu;
use crate::support::files::Dir;

const VALID_FOR: Duration = Duration::from_secs(3600);
/// Larger files are uploaded as [`FuseTree::uploads`] says, and iotoll's own marks are smaller.
const LARGEST_PLAIN_FILE: usize = 1024;

#[derive(Default)]
struct State {
    /// By inode.
    directories: HashMap<u64, BTreeMap<OsString, u64>>,
    files: HashMap<u64, Vec<u8>>,
    latest_inode: u64,
    counts: HashMap<&'static str, u64>,
    is_write_once: bool,
    /// How long an upload takes, and how it ends.
    uploads: Option<(Duration, Result<(), Errno>)>,
    /// The files that were made or written since their last close or flush.
    unsent: HashSet<u64>,
}

struct TreeFilesystem {
    state: Arc<Mutex<State>>,
    create_burn: Duration,
}

/// It is served by a thread of this process.
pub struct FuseTree {
    _session: BackgroundSession,
    state: Arc<Mutex<State>>,
    point: Dir,
}

impl FuseTree {
    /// Each create takes `create_burn` of CPU.
    pub fn mount(create_burn: Duration) -> Self {
        let root = INodeNo::ROOT.0;
        let state = State {
            directories: [(root, BTreeMap::new())].into(),
            latest_inode: root,
            ..State::default()
        };
        let (state, point) = (Arc::new(Mutex::new(state)), Dir::public());
        Self {
            _session: super::mount(
                TreeFilesystem { state: state.clone(), create_burn },
                point.path(),
            ),
            state,
            point,
        }
    }

    /// As an object store: a file is written in order, until its first flush or close, and only
    /// then can be read. It cannot be renamed.
    pub fn write_once(self) -> Self {
        self.state.lock().unwrap().is_write_once = true;
        self
    }

    /// From now on, closing a written file takes so long, and fails with `errno` if there is one.
    pub fn uploads(&self, time: Duration, errno: Option<i32>) {
        let outcome = errno.map(Errno::from_i32).map_or(Ok(()), Err);
        self.state.lock().unwrap().uploads = Some((time, outcome));
    }

    pub fn path(&self) -> &str {
        self.point.path()
    }

    /// Of the requests, by FUSE's name for them.
    pub fn count(&self, request: &str) -> u64 {
        self.state.lock().unwrap().counts.get(request).copied().unwrap_or(0)
    }
}

impl State {
    fn attributes(&self, inode: u64) -> FileAttr {
        let size = self.files.get(&inode).map_or(0, Vec::len) as u64;
        let kind = if self.files.contains_key(&inode) {
            FileType::RegularFile
        } else {
            FileType::Directory
        };
        let [atime, mtime, ctime, crtime] = [UNIX_EPOCH; 4];
        FileAttr {
            ino: INodeNo(inode),
            size,
            blocks: 0,
            atime,
            mtime,
            ctime,
            crtime,
            kind,
            perm: 0o777,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: 4096,
            flags: 0,
        }
    }

    fn open_flags(&self) -> FopenFlags {
        // A dying test could not answer the flush that closing its own descriptors would send.
        let hears_closes = self.is_write_once || self.uploads.is_some();
        FopenFlags::FOPEN_DIRECT_IO
            | if hears_closes { FopenFlags::empty() } else { FopenFlags::FOPEN_NOFLUSH }
    }

    fn names(&mut self, directory: INodeNo) -> &mut BTreeMap<OsString, u64> {
        self.directories.entry(directory.0).or_default()
    }

    fn add(&mut self, parent: INodeNo, name: &OsStr) -> u64 {
        self.latest_inode += 1;
        let inode = self.latest_inode;
        self.names(parent).insert(name.to_owned(), inode);
        inode
    }
}

impl TreeFilesystem {
    fn serve(&self, request: &'static str) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        *state.counts.entry(request).or_default() += 1;
        state
    }
}

impl Filesystem for TreeFilesystem {
    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let mut state = self.serve("lookup");
        match state.names(parent).get(name).copied() {
            Some(inode) => reply.entry(&VALID_FOR, &state.attributes(inode), Generation(0)),
            None => reply.error(Errno::ENOENT),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&VALID_FOR, &self.serve("getattr").attributes(inode.0));
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let mut state = self.serve("mkdir");
        let inode = state.add(parent, name);
        reply.entry(&VALID_FOR, &state.attributes(inode), Generation(0));
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        _: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        burn_cpu(self.create_burn);
        let mut state = self.serve("create");
        let inode = state.add(parent, name);
        state.files.insert(inode, Vec::new());
        state.unsent.insert(inode);
        reply.created(
            &VALID_FOR,
            &state.attributes(inode),
            Generation(0),
            FileHandle(0),
            state.open_flags(),
        );
    }

    fn open(&self, _: &Request, inode: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let state = self.state.lock().unwrap();
        let writes = flags.0 & libc::O_ACCMODE != libc::O_RDONLY;
        if state.is_write_once && (writes || state.unsent.contains(&inode.0)) {
            return reply.error(Errno::EPERM);
        }
        reply.opened(FileHandle(0), state.open_flags());
    }

    fn flush(&self, _: &Request, inode: INodeNo, _: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        let mut state = self.state.lock().unwrap();
        let is_due =
            state.unsent.remove(&inode.0) && state.files[&inode.0].len() > LARGEST_PLAIN_FILE;
        let (time, outcome) = state.uploads.filter(|_| is_due).unwrap_or((Duration::ZERO, Ok(())));
        std::thread::sleep(time);
        match outcome {
            Ok(()) => reply.ok(),
            Err(errno) => reply.error(errno),
        }
    }

    fn read(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let state = self.serve("read");
        let rest = state.files[&inode.0].get(offset as usize..).unwrap_or_default();
        reply.data(&rest[..rest.len().min(size as usize)]);
    }

    fn write(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let (state, offset) = (&mut *self.serve("write"), offset as usize);
        let file = state.files.entry(inode.0).or_default();
        if state.is_write_once && (offset != file.len() || !state.unsent.contains(&inode.0)) {
            return reply.error(Errno::EPERM);
        }
        file.resize(file.len().max(offset + data.len()), 0);
        file[offset..offset + data.len()].copy_from_slice(data);
        state.unsent.insert(inode.0);
        reply.written(data.len() as u32);
    }

    fn fsync(&self, _: &Request, inode: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        let mut state = self.serve("fsync");
        if state.is_write_once {
            state.unsent.remove(&inode.0);
        }
        reply.ok();
    }

    fn fsyncdir(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        drop(self.serve("fsyncdir"));
        reply.ok();
    }

    fn readdir(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let mut state = self.serve("readdir");
        for (next, (name, inode)) in (1..).zip(state.names(inode).clone()).skip(offset as usize) {
            if reply.add(INodeNo(inode), next, state.attributes(inode).kind, name) {
                break;
            }
        }
        reply.ok();
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        _: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let mut state = self.serve("rename");
        if state.is_write_once {
            return reply.error(Errno::ENOSYS);
        }
        let inode = state.names(parent).remove(name).unwrap();
        state.names(new_parent).insert(new_name.to_owned(), inode);
        reply.ok();
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve("unlink").names(parent).remove(name);
        reply.ok();
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let mut state = self.state.lock().unwrap();
        let inode = state.names(parent)[name];
        if !state.names(INodeNo(inode)).is_empty() {
            return reply.error(Errno::ENOTEMPTY);
        }
        state.names(parent).remove(name);
        reply.ok();
    }
}
