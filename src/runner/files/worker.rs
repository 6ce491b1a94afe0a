//! One thread's part of a phase.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use itertools::Itertools;
use rustix::fs::{
    Advice, AtFlags, FileType, Mode, OFlags, RawDir, fadvise, fsync, openat, renameat, statat,
    syncfs, unlinkat,
};
use rustix::io::Errno;

use super::contents::{Contents, PIECE_BYTES};
use super::names::Name;
use crate::failure::{Failure, FaultKind, Kind, Result};
use crate::plan::{BlockMix, Bytes, FileFlush, FileWork, Phase};
use crate::record::WorkloadCounters;
use crate::runner::RequestKind;
use crate::runner::block::{
    InFlightTable, PoolThread, ThreadResult, TrialControl, WorkerPool, thread_usage,
};
use crate::runner::stats::{ThreadStats, Totals};
use crate::sys::clock::{Clock, MachineClock};
use crate::sys::{self, cpu};
use crate::target::{open_directory, patiently};

/// A thread publishes its totals this often.
const CHECKPOINT_NS: u64 = 1_000_000;
const LISTING_BYTES: usize = 32 << 10;
const TAMPERED: &str =
    "something else is changing iotoll's tree, or the filesystem is at fault; see `dmesg`";

pub struct PhasePlan {
    pub work: FileWork,
    /// The root of the tree to work on, which may be another rank's.
    pub root: OwnedFd,
    pub path: PathBuf,
    /// The key decides the contents of that tree's files.
    pub key: u64,
    pub is_renamed: bool,
    pub contents: Contents,
    pub verifies: bool,
    /// With this, a read phase evicts each file's data instead.
    pub only_evicts: bool,
    pub running_threads: AtomicU32,
}

struct Worker<'a> {
    plan: &'a PhasePlan,
    control: &'a TrialControl,
    stats: Arc<ThreadStats>,
    thread: u64,
    clock: MachineClock,
    sizes: [u64; BlockMix::CYCLE_REQUESTS],
    buffer: &'a mut [u8],
    start_ns: u64,
    latest_ns: u64,
    checkpoint_ns: u64,
    published: Totals,
    checking_ns: u64,
}

enum Problem {
    Call(io::Error),
    Wrong(FaultKind, String),
}

type Step<T = ()> = std::result::Result<T, Problem>;

impl<E: Into<io::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::Call(error.into())
    }
}

/// Sets up the threads of a phase.
pub fn spawn(plan: PhasePlan) -> Result<WorkerPool> {
    let plan = Arc::new(plan);
    WorkerPool::spawn((0..plan.work.shape.threads).map(|thread| {
        let plan = Arc::clone(&plan);
        move |own: &PoolThread| {
            let (sizes, phase) = (&plan.work.shape.sizes, plan.work.phase);
            let description = format!("a {phase} in {}", plan.path.display());
            let table = Arc::new(InFlightTable::of_untracked_work(description));
            // One byte more shows a file that has grown. The kernel copies fastest to a page's start.
            let (length, page) =
                (PIECE_BYTES.min(sizes.largest().0 as usize + 1), Bytes::PAGE.0 as usize);
            let mut memory = vec![1; length + page];
            let start = memory.as_ptr().align_offset(page);
            let worker = Worker {
                plan: &plan,
                control: &own.control,
                stats: Arc::clone(&table.stats),
                thread: thread.into(),
                clock: MachineClock::get(),
                sizes: sizes.cycle(),
                buffer: &mut memory[start..][..length],
                start_ns: 0,
                latest_ns: 0,
                checkpoint_ns: 0,
                published: Totals::default(),
                checking_ns: 0,
            };
            own.take_part(Arc::clone(&table), || worker.run(&table));
            Ok(None)
        }
    }))
}

impl Worker<'_> {
    fn run(mut self, table: &InFlightTable) -> ThreadResult {
        let (time_before, events_before) = (table.begin(), cpu::this_thread_events());
        self.start_ns = *self.control.start_ns.get_or_init(|| self.clock.now_ns());
        self.latest_ns = self.clock.now_ns();
        let mut outcome = self.run_phase();
        let transfer_seconds = self.elapsed_seconds();
        self.publish();
        if self.plan.running_threads.fetch_sub(1, Ordering::SeqCst) == 1 {
            outcome = outcome.and_then(|()| self.flush_at_end());
        }
        let (seconds, time) = (self.elapsed_seconds(), cpu::this_thread_time().since(time_before));
        self.control.abort.fetch_or(outcome.is_err(), Ordering::Relaxed);
        ThreadResult {
            counters: WorkloadCounters {
                seconds,
                transfer_seconds,
                busiest_thread_ns: time.total_ns(),
                usage: Some(thread_usage(time, events_before)),
                ..table.counters()
            },
            time,
            payload_ns: self.checking_ns,
            cut_short: self.is_stopped(),
            failure: outcome.err(),
            ..ThreadResult::default()
        }
    }

    fn elapsed_seconds(&self) -> f64 {
        self.clock.now_ns().saturating_sub(self.start_ns) as f64 / 1e9
    }

    fn publish(&mut self) {
        self.control.publish(&mut self.published, self.stats.transferred());
    }

    fn run_phase(&mut self) -> Result<()> {
        match self.plan.work.phase {
            Phase::Create => self.each_file(Self::create),
            Phase::Stat => self.each_file(Self::stat),
            Phase::Read if self.plan.only_evicts => self.each_file(Self::evict),
            Phase::Read => self.each_file(Self::read),
            Phase::List => self.each_directory(),
            Phase::Rename => self.each_file(Self::rename),
            Phase::Delete => self.each_file(Self::delete),
        }
    }

    /// The thread that ends last flushes. The clock stops once the files are durable, and what
    /// ZFS does after that is left to the phase's settling.
    fn flush_at_end(&mut self) -> Result<()> {
        let PhasePlan { work, root, path, .. } = self.plan;
        if work.phase.changes_tree() && work.flush == FileFlush::End && !self.is_stopped() {
            let began_ns = self.clock.now_ns();
            syncfs(root)
                .map_err(|error| Failure::io(format_args!("flush {}", path.display()), error))?;
            if sys::is_on_fuse(root) {
                self.fsync_tree()?;
            }
            self.stats.add(RequestKind::Flush, 0, self.clock.now_ns() - began_ns);
        }
        Ok(())
    }

    /// The kernel does not pass `syncfs` on to a FUSE daemon. Only `fsync` makes the daemon finish
    /// what it has put off.
    fn fsync_tree(&self) -> Result<()> {
        let FileWork { shape, phase, .. } = &self.plan.work;
        let new_files = if *phase == Phase::Create { shape.files } else { 0 };
        let threads = shape.threads as usize;
        let by_thread = (0..threads as u64).flat_map(|first| (first..new_files).step_by(threads));
        let by_thread = by_thread.take_while(|_| !self.is_stopped());
        for (number, files) in &by_thread.chunk_by(|file| shape.directory_of(*file).0) {
            let directory = self.enter(number)?;
            for file in files {
                patiently(|| self.open(&directory, file))
                    .and_then(|opened| Ok(fsync(opened)?))
                    .map_err(|error| self.failure(error.into(), number, Some(file)))?;
            }
        }
        (0..shape.directories()).take_while(|_| !self.is_stopped()).try_for_each(|number| {
            fsync(self.enter(number)?).map_err(|error| self.failure(error.into(), number, None))
        })
    }

    fn is_stopped(&self) -> bool {
        self.control.abort.load(Ordering::Relaxed)
    }

    /// `act` returns the bytes that it moved.
    fn each_file(&mut self, act: impl Fn(&mut Self, &OwnedFd, u64) -> Step<u64>) -> Result<()> {
        let (shape, mut file) = (&self.plan.work.shape, self.thread);
        while file < shape.files && !self.is_stopped() {
            let (number, beyond) = shape.directory_of(file);
            let directory = self.enter(number)?;
            while file < beyond.min(shape.files) && !self.is_stopped() {
                let bytes = act(self, &directory, file)
                    .map_err(|problem| self.failure(problem, number, Some(file)))?;
                self.count(1, bytes);
                file += u64::from(shape.threads);
            }
        }
        Ok(())
    }

    fn each_directory(&mut self) -> Result<()> {
        let shape = &self.plan.work.shape;
        for number in (self.thread..shape.directories()).step_by(shape.threads as usize) {
            if self.is_stopped() {
                break;
            }
            let files = self
                .list(&self.enter(number)?, number)
                .map_err(|problem| self.failure(problem, number, None))?;
            self.count(files, 0);
        }
        Ok(())
    }

    fn enter(&self, number: u64) -> Result<OwnedFd> {
        let opened = open_directory(self.plan.root.as_fd(), Name::of_directory(number).as_c_str());
        opened.map_err(|error| self.failure(error.into(), number, None))
    }

    /// The time since the last count is shared among `files`.
    #[inline(always)]
    fn count(&mut self, files: u64, bytes: u64) {
        let now_ns = self.clock.now_ns();
        if now_ns >= self.checkpoint_ns {
            let interval_end_ns = self.stats.advance_to(now_ns.saturating_sub(self.start_ns));
            self.checkpoint_ns = (self.start_ns + interval_end_ns).min(now_ns + CHECKPOINT_NS);
            self.publish();
        }
        let kind = if self.plan.work.phase.changes_tree() {
            RequestKind::Write
        } else {
            RequestKind::Read
        };
        self.stats.add_alike(kind, files, bytes, now_ns.saturating_sub(self.latest_ns));
        self.latest_ns = now_ns;
    }

    #[inline(always)]
    fn name(&self, file: u64) -> Name {
        Name::of_file(file, self.plan.is_renamed)
    }

    #[inline(always)]
    fn size(&self, file: u64) -> u64 {
        self.sizes[file as usize % self.sizes.len()]
    }

    fn create(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let made = openat(directory, self.name(file).as_c_str(), flags, Mode::RUSR | Mode::WUSR)?;
        let (size, mut offset) = (self.size(file), 0);
        while offset < size {
            match rustix::io::write(
                &made,
                self.plan.contents.piece(self.plan.key, (file, size), offset),
            )? {
                0 => return Err(Errno::NOSPC.into()),
                written => offset += written as u64,
            }
        }
        self.flush_each(&[&made, directory])?;
        sys::close(made)?;
        Ok(size)
    }

    fn stat(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        let found = statat(directory, self.name(file).as_c_str(), AtFlags::SYMLINK_NOFOLLOW)?;
        if FileType::from_raw_mode(found.st_mode) != FileType::RegularFile {
            return Err(Errno::LOOP.into());
        }
        self.check_size(file, found.st_size as u64).map(|()| 0)
    }

    fn open(&self, directory: &OwnedFd, file: u64) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(directory, self.name(file).as_c_str(), flags, Mode::empty())?)
    }

    fn read(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        let (opened, size, mut offset) = (self.open(directory, file)?, self.size(file), 0);
        loop {
            let room = self.buffer.len().min(PIECE_BYTES - offset as usize % PIECE_BYTES);
            let length = rustix::io::read(&opened, &mut self.buffer[..room])?;
            if self.plan.verifies && offset + length as u64 <= size {
                let began_ns = self.clock.now_ns();
                if self.buffer[..length]
                    != self.plan.contents.piece(self.plan.key, (file, size), offset)[..length]
                {
                    return Err(Problem::Wrong(
                        FaultKind::Corrupt,
                        "does not hold what was written".to_owned(),
                    ));
                }
                self.checking_ns += self.clock.now_ns() - began_ns;
            }
            offset += length as u64;
            if length == 0 || offset >= size {
                return self.check_size(file, offset).map(|()| size);
            }
        }
    }

    fn evict(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        let _ = fadvise(self.open(directory, file)?, 0, None, Advice::DontNeed);
        Ok(0)
    }

    fn list(&mut self, directory: &OwnedFd, number: u64) -> Step<u64> {
        let (shape, mut buffer, mut files) =
            (&self.plan.work.shape, [MaybeUninit::uninit(); LISTING_BYTES], 0);
        let mut entries = RawDir::new(directory, &mut buffer);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            let belongs = |file: u64| file < shape.files && shape.directory_of(file).0 == number;
            if self.plan.verifies
                && !Name::file_number(name, self.plan.is_renamed).is_some_and(belongs)
            {
                return Err(Problem::Wrong(
                    FaultKind::Misplaced,
                    "holds a name that was never made there".to_owned(),
                ));
            }
            files += 1;
        }
        match shape.files_in(number) {
            made if made == files => Ok(files),
            made => Err(Problem::Wrong(
                FaultKind::Io,
                format!("holds {files} names, and not the {made} that were made"),
            )),
        }
    }

    fn rename(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        let new = Name::of_file(file, !self.plan.is_renamed);
        renameat(directory, self.name(file).as_c_str(), directory, new.as_c_str())?;
        self.flush_each(&[directory]).map(|()| 0)
    }

    fn delete(&mut self, directory: &OwnedFd, file: u64) -> Step<u64> {
        unlinkat(directory, self.name(file).as_c_str(), AtFlags::empty())?;
        self.flush_each(&[directory]).map(|()| 0)
    }

    /// The calls count as one flush, and are in the file's own latency too.
    #[inline(always)]
    fn flush_each(&self, all: &[&OwnedFd]) -> Step {
        if self.plan.work.flush == FileFlush::Each {
            let began_ns = self.clock.now_ns();
            all.iter().try_for_each(fsync)?;
            self.stats.add(RequestKind::Flush, 0, self.clock.now_ns() - began_ns);
        }
        Ok(())
    }

    fn check_size(&self, file: u64, found: u64) -> Step {
        match self.size(file) {
            size if size == found => Ok(()),
            size => Err(Problem::Wrong(
                FaultKind::Corrupt,
                format!("no longer has the {size} bytes that were written"),
            )),
        }
    }

    #[cold]
    fn failure(&self, problem: Problem, directory: u64, file: Option<u64>) -> Failure {
        let names = [Some(Name::of_directory(directory)), file.map(|file| self.name(file))];
        let path = names.iter().flatten().fold(self.plan.path.clone(), |path, name| {
            path.join(&*name.as_c_str().to_string_lossy())
        });
        let (path, phase) = (path.display(), self.plan.work.phase);
        let tampered = |cause| Failure::new(Kind::Io, cause, TAMPERED);
        let error = match problem {
            Problem::Wrong(fault, how) => {
                return Failure { fault, ..tampered(format!("{path} {how}")) };
            }
            Problem::Call(error) => error,
        };
        let cure = match Errno::from_io_error(&error) {
            Some(Errno::LOOP | Errno::NOTDIR) => {
                return tampered(format!("a link or something else has taken the place of {path}"));
            }
            Some(Errno::NOENT | Errno::EXIST) => Some(TAMPERED),
            Some(Errno::NOSPC | Errno::DQUOT) => Some(
                "the filesystem is out of space or of inodes (`df -i`): free some, or lower --count",
            ),
            Some(Errno::ROFS) => Some("the filesystem has become read-only; `dmesg` may say why"),
            _ => None,
        };
        let failure = Failure::io(format_args!("{phase} {path}"), error);
        Failure { cure: cure.map_or(failure.cure.clone(), Into::into), ..failure }
    }
}
