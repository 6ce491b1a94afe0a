//! The test device's side of the FUSE protocol: one flat directory.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation,
    INodeNo, InitFlags, KernelConfig, LockOwner, OpenFlags, Owner, ReplyAttr, ReplyCreate,
    ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite,
    Request as Caller, TimeOrNow, WriteFlags,
};

use super::store::Store;
use super::timing::{Schedule, Timer};
use super::{Behaviour, FILE_NAME, Op, Request};

/// Nothing changes behind the kernel's back, so it need never ask twice.
const VALID_FOR: Duration = Duration::from_secs(3600);
const BLOCK_BYTES: u32 = 4096;

pub struct Held {
    pub op: Op,
    pub range: Range<u64>,
    pub answers: Vec<Box<dyn FnOnce() + Send>>,
}

pub struct State {
    pub held: Option<Held>,
    pub store: Store,
    pub log: Vec<Request>,
    behaviour: Behaviour,
    schedule: Schedule,
    first_request: Option<Instant>,
    written_bytes: u64,
    inodes: BTreeMap<OsString, u64>,
    sizes: HashMap<u64, u64>,
}

impl State {
    fn add_file(&mut self, name: &OsStr, size_bytes: u64) -> INodeNo {
        let inode = INodeNo::ROOT.0 + 1 + self.sizes.len() as u64;
        self.inodes.insert(name.to_owned(), inode);
        self.sizes.insert(inode, size_bytes);
        INodeNo(inode)
    }

    fn grow(&mut self, inode: INodeNo, end: u64) {
        self.sizes.entry(inode.0).and_modify(|size| *size = end.max(*size));
    }

    fn is_linked(&self, inode: INodeNo) -> bool {
        inode == INodeNo::ROOT || self.inodes.values().any(|&linked| linked == inode.0)
    }

    fn attributes(&self, ino: INodeNo) -> FileAttr {
        let (kind, perm, size) = match self.sizes.get(&ino.0) {
            Some(&size) => (FileType::RegularFile, 0o666, size),
            None => (FileType::Directory, 0o777, 0),
        };
        FileAttr {
            ino,
            size,
            blocks: size.div_ceil(512),
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind,
            perm,
            nlink: self.is_linked(ino).into(),
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: BLOCK_BYTES,
            flags: 0,
        }
    }

    fn open_flags(&self) -> FopenFlags {
        let caching = match self.behaviour.page_cached {
            true => FopenFlags::FOPEN_KEEP_CACHE,
            false => FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_PARALLEL_DIRECT_WRITES,
        };
        // A dying test could not answer the flush that closing its own descriptors would send.
        caching | FopenFlags::FOPEN_NOFLUSH
    }
}

pub struct TestFilesystem {
    state: Arc<Mutex<State>>,
    timer: Timer,
}

impl TestFilesystem {
    pub fn new(behaviour: Behaviour) -> Self {
        let mut state = State {
            held: None,
            store: Store::default(),
            log: Vec::new(),
            behaviour,
            schedule: Schedule::default(),
            first_request: None,
            written_bytes: 0,
            inodes: BTreeMap::new(),
            sizes: HashMap::new(),
        };
        state.add_file(FILE_NAME.as_ref(), state.behaviour.size_bytes);
        Self { state: Arc::new(Mutex::new(state)), timer: Timer::start() }
    }

    pub fn state(&self) -> Arc<Mutex<State>> {
        self.state.clone()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Logs a request, does its `work` now unless it is to fail, and sends the `answer` when due.
    fn serve<T: Send + 'static>(
        &self,
        (op, range, flags): (Op, Range<u64>, i32),
        work: impl FnOnce(&mut State, &Request) -> T,
        answer: impl FnOnce(Result<T, Errno>) + Send + 'static,
    ) {
        let state = &mut *self.lock();
        let origin = *state.first_request.get_or_insert_with(Instant::now);
        let elapsed = origin.elapsed();
        let request = Request {
            op,
            offset: range.start,
            length: range.end - range.start,
            flags,
            written_bytes: state.written_bytes,
            elapsed,
            in_flight: state.schedule.in_flight(elapsed),
        };
        let due = origin + state.schedule.admit(&state.behaviour, &request);
        (state.behaviour.on_request)();
        let result = match state.store.errno_for(&request) {
            Some(errno) => Err(Errno::from_i32(errno)),
            None => Ok(work(state, &request)),
        };
        match state.held.as_mut().filter(|held| request.is(held.op, &held.range)) {
            Some(held) => held.answers.push(Box::new(move || answer(result))),
            None => self.timer.at(due, move || answer(result)),
        }
        state.log.push(request);
    }
}

fn answer_empty(reply: ReplyEmpty) -> impl FnOnce(Result<(), Errno>) {
    |result| match result {
        Ok(()) => reply.ok(),
        Err(errno) => reply.error(errno),
    }
}

impl Filesystem for TestFilesystem {
    fn init(&mut self, _: &Caller, config: &mut KernelConfig) -> io::Result<()> {
        // Otherwise the kernel, not the device, would limit how many requests are in flight.
        config.add_capabilities(InitFlags::FUSE_ASYNC_DIO).unwrap();
        config.set_max_background(1024).unwrap();
        Ok(())
    }

    fn lookup(&self, _: &Caller, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let state = self.lock();
        match state.inodes.get(name) {
            Some(&inode) => {
                reply.entry(&VALID_FOR, &state.attributes(INodeNo(inode)), Generation(0))
            }
            None => reply.error(Errno::ENOENT),
        }
    }

    fn forget(&self, _: &Caller, inode: INodeNo, _: u64) {
        let mut state = self.lock();
        if !state.is_linked(inode) {
            state.store.zero(inode.0, 0..u64::MAX);
        }
    }

    fn getattr(&self, _: &Caller, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&VALID_FOR, &self.lock().attributes(inode));
    }

    fn setattr(
        &self,
        _: &Caller,
        inode: INodeNo,
        _mode: Option<u32>,
        _uid: Option<u32>,
        _gid: Option<u32>,
        size: Option<u64>,
        _atime: Option<TimeOrNow>,
        _mtime: Option<TimeOrNow>,
        _ctime: Option<SystemTime>,
        _: Option<FileHandle>,
        _crtime: Option<SystemTime>,
        _chgtime: Option<SystemTime>,
        _bkuptime: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _kill_suid_gid: bool,
        reply: ReplyAttr,
    ) {
        let mut state = self.lock();
        if let Some(size) = size {
            state.sizes.insert(inode.0, size);
            state.store.zero(inode.0, size..u64::MAX);
        }
        reply.attr(&VALID_FOR, &state.attributes(inode));
    }

    fn readdir(
        &self,
        _: &Caller,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        for (next, (name, &inode)) in (1..).zip(&self.lock().inodes).skip(offset as usize) {
            if reply.add(INodeNo(inode), next, FileType::RegularFile, name) {
                break;
            }
        }
        reply.ok();
    }

    fn statfs(&self, _: &Caller, _: INodeNo, reply: ReplyStatfs) {
        let blocks = self.lock().behaviour.size_bytes / u64::from(BLOCK_BYTES);
        reply.statfs(blocks, blocks, blocks, 1000, 1000, BLOCK_BYTES, 255, BLOCK_BYTES);
    }

    fn create(
        &self,
        _: &Caller,
        _: INodeNo,
        name: &OsStr,
        _mode: u32,
        _umask: u32,
        _flags: i32,
        _kill_suid_gid: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let mut state = self.lock();
        if !state.behaviour.scratch_files {
            return reply.error(Errno::EACCES);
        }
        let inode = state.add_file(name, 0);
        reply.created(
            &VALID_FOR,
            &state.attributes(inode),
            Generation(0),
            FileHandle(0),
            state.open_flags(),
        );
    }

    fn unlink(&self, _: &Caller, _: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer_empty(reply)(self.lock().inodes.remove(name).map(drop).ok_or(Errno::ENOENT));
    }

    fn open(&self, _: &Caller, _: INodeNo, _: OpenFlags, _kill_suid_gid: bool, reply: ReplyOpen) {
        reply.opened(FileHandle(0), self.lock().open_flags());
    }

    fn read(
        &self,
        _: &Caller,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let length = self.lock().store.granted(size.into());
        let end = self.lock().sizes[&inode.0].clamp(offset, offset + length);
        let work =
            |state: &mut State, request: &Request| state.store.read(inode.0, request.range());
        self.serve((Op::Read, offset..end, flags.0), work, |result| match result {
            Ok(data) => reply.data(&data),
            Err(errno) => reply.error(errno),
        });
    }

    fn write(
        &self,
        _: &Caller,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let data = &data[..self.lock().store.granted(data.len() as u64) as usize];
        let work = |state: &mut State, request: &Request| {
            state.store.write(inode.0, request, data);
            state.grow(inode, request.range().end);
            state.written_bytes += request.length;
            request.length as u32
        };
        self.serve((Op::Write, offset..offset + data.len() as u64, flags.0), work, |result| {
            match result {
                Ok(length) => reply.written(length),
                Err(errno) => reply.error(errno),
            }
        });
    }

    fn fsync(&self, _: &Caller, _: INodeNo, _: FileHandle, data_only: bool, reply: ReplyEmpty) {
        let op = if data_only { Op::Fdatasync } else { Op::Fsync };
        self.serve((op, 0..0, 0), |_, _| (), answer_empty(reply));
    }

    fn fallocate(
        &self,
        _: &Caller,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        length: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        if mode & libc::FALLOC_FL_KEEP_SIZE == 0 {
            self.lock().grow(inode, offset + length);
        }
        if mode & (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_ZERO_RANGE) == 0 {
            return reply.ok();
        }
        let work =
            |state: &mut State, request: &Request| state.store.zero(inode.0, request.range());
        self.serve((Op::Trim, offset..offset + length, 0), work, answer_empty(reply));
    }
}
