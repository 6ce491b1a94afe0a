//! A storage device whose speed, cost and faults are known, served through FUSE. It needs root.
//!
//! It is a directory holding one file, `device`, which any user can open and a loop device can sit on.

mod counterfeit;
mod daemon;
mod filesystem;
mod store;
mod timing;
mod tree;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use counterfeit::{Cache, Counterfeit};
pub use daemon::BurningDaemon;
pub(super) use daemon::Role;
use filesystem::{Held, State, TestFilesystem};
use fuser::{BackgroundSession, Config, MountOption, Session, SessionACL};

pub use tree::FuseTree;

use super::files::Dir;
use super::{MIB, burn_cpu};

const FILE_NAME: &str = "device";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Read,
    Write,
    Fsync,
    Fdatasync,
    Trim,
}

/// A request as the device saw it. The kernel splits those above 1 MiB.
#[derive(Clone, Debug)]
pub struct Request {
    pub op: Op,
    pub offset: u64,
    pub length: u64,
    /// The `O_` flags that a read or write came with.
    pub flags: i32,
    /// By all earlier requests.
    pub written_bytes: u64,
    /// Since the first request.
    pub elapsed: Duration,
    /// The bytes of the earlier requests that were still unanswered.
    pub in_flight: Vec<Range<u64>>,
}

impl Request {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.length
    }

    pub fn touches(&self, range: &Range<u64>) -> bool {
        self.offset < range.end && range.start < self.range().end
    }

    /// A flush counts as touching everything.
    fn is(&self, op: Op, range: &Range<u64>) -> bool {
        self.op == op && (matches!(op, Op::Fsync | Op::Fdatasync) || self.touches(range))
    }
}

/// Something wrong with the device, in every file on it.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Requests of this kind that touch the range fail. A flush counts as touching everything.
    Error { op: Op, range: Range<u64>, errno: i32 },
    /// The byte at this offset reads back inverted.
    CorruptByte(u64),
    /// Each of two blocks reads back as the other. All three numbers are multiples of 512.
    Swap { first: u64, second: u64, length: u64 },
    /// After `kept` writes to the range, later ones succeed but leave it as it was. In multiples of 512.
    DropWrites { range: Range<u64>, kept: u32 },
    /// Addresses wrap at this multiple of 512, as on a counterfeit flash drive.
    WrapAt(u64),
    /// A fake with a cache, in sectors of 512 bytes.
    Counterfeit(Counterfeit),
    /// No read or write moves more than this.
    Short { most_bytes: u64 },
}

type ServiceTime = Box<dyn Fn(&Request) -> Duration + Send>;

/// How a device is to behave. Unless told otherwise it is flawless, and answers as fast as it can.
pub struct Behaviour {
    size_bytes: u64,
    scratch_files: bool,
    page_cached: bool,
    service_time: ServiceTime,
    buckets: Vec<timing::Bucket>,
    served_at_once: Option<usize>,
    on_request: Box<dyn Fn() + Send>,
}

impl Behaviour {
    /// Lets other files be made beside the device, though not with `O_TMPFILE`. Its size is the free space.
    pub fn scratch_files(self) -> Self {
        Self { scratch_files: true, ..self }
    }

    /// Goes through the page cache unless opened with `O_DIRECT`. Otherwise every request reaches the device.
    pub fn page_cached(self) -> Self {
        Self { page_cached: true, ..self }
    }

    /// Every request takes this long.
    pub fn latency(self, latency: Duration) -> Self {
        self.service_time(move |_| latency)
    }

    /// Each request takes as long as the function says: for zones, cliffs and stalls.
    pub fn service_time(self, time: impl Fn(&Request) -> Duration + Send + 'static) -> Self {
        Self { service_time: Box::new(time), ..self }
    }

    /// Requests beyond this many wait their turn, which puts a knee in speed against depth.
    pub fn served_at_once(self, requests: usize) -> Self {
        Self { served_at_once: Some(requests), ..self }
    }

    /// CPU time spent on each request. To have it billed to a known name, use [`BurningDaemon`].
    pub fn burn(self, burn: Duration) -> Self {
        self.on_request(move || burn_cpu(burn))
    }

    fn on_request(self, action: impl Fn() + Send + 'static) -> Self {
        Self { on_request: Box::new(action), ..self }
    }

    pub fn mount(self) -> FuseDevice {
        let point = Dir::public();
        let (session, state) = self.serve(point.path());
        FuseDevice { _session: session, state, file: point.join(FILE_NAME), point }
    }

    fn serve(self, point: &str) -> (BackgroundSession, Arc<Mutex<State>>) {
        let filesystem = TestFilesystem::new(self);
        let state = filesystem.state();
        (mount(filesystem, point), state)
    }
}

fn mount(filesystem: impl fuser::Filesystem, point: &str) -> BackgroundSession {
    let mut config = Config::default();
    config.acl = SessionACL::All;
    config.mount_options = vec![MountOption::FSName("iotoll-test".into()), MountOption::NoAtime];
    Session::new(filesystem, point, &config).and_then(Session::spawn).expect("cannot mount FUSE")
}

pub struct Hold(Arc<Mutex<State>>);

impl Hold {
    pub fn is_holding(&self) -> bool {
        self.0.lock().unwrap().held.as_ref().is_some_and(|held| !held.answers.is_empty())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let held = self.0.lock().unwrap().held.take();
        held.into_iter().flat_map(|held| held.answers).for_each(|answer| answer());
    }
}

/// A mounted device, served by threads of this process.
pub struct FuseDevice {
    _session: BackgroundSession,
    state: Arc<Mutex<State>>,
    file: String,
    point: Dir,
}

impl FuseDevice {
    /// The first step to a device, which reads as zeros: `FuseDevice::sized(MIB).latency(...).mount()`.
    pub fn sized(size_bytes: u64) -> Behaviour {
        Behaviour {
            size_bytes,
            scratch_files: false,
            page_cached: false,
            service_time: Box::new(|_| Duration::ZERO),
            buckets: Vec::new(),
            served_at_once: None,
            on_request: Box::new(|| ()),
        }
    }

    /// Takes a request in 5 ms until 24 MiB have been written, and in 25 ms after that.
    pub fn with_a_write_cache() -> Self {
        let ms = |request: &Request| if request.written_bytes < 24 * MIB { 5 } else { 25 };
        Self::sized(8 * MIB).service_time(move |request| Duration::from_millis(ms(request))).mount()
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn directory(&self) -> &str {
        self.point.path()
    }

    /// Takes effect from the next request.
    pub fn inject(&self, fault: Fault) {
        self.state.lock().unwrap().store.inject(fault);
    }

    /// Leaves unanswered the requests of this kind that touch the range, as [`Fault::Error`] picks
    /// them. Their process cannot end until the hold is dropped.
    pub fn hold(&self, op: Op, range: Range<u64>) -> Hold {
        self.state.lock().unwrap().held = Some(Held { op, range, answers: Vec::new() });
        Hold(Arc::clone(&self.state))
    }

    /// Every request so far, in order of arrival.
    pub fn log(&self) -> Vec<Request> {
        self.state.lock().unwrap().log.clone()
    }

    /// Those of one kind.
    pub fn requests(&self, op: Op) -> Vec<Request> {
        self.state.lock().unwrap().log.iter().filter(|request| request.op == op).cloned().collect()
    }
}
