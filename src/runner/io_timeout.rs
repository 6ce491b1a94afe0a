//! What the process waits for, so that a device that never answers can be named and given up on.
//!
//! The main thread posts its own waits here, and the oldest request of the workers. All of this is
//! off the hot path.

use std::fmt;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::failure::{self, Failure, FaultKind};
use crate::plan::{Bytes, format};
use crate::runner::RequestKind;
use crate::sys::signal;

/// Once an end is asked for, a wait may go on for this long without a sign of life.
const GRACE: Duration = Duration::from_secs(3);

/// The kind of a wait decides how long it may take on a device that works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    Transfer,
    /// A flush, or other work whose size has no bound.
    Bulk,
    /// A tape may have to wind first, and its filemark must not be cut off.
    Tape,
}

#[derive(Clone, Debug)]
pub struct PendingIo {
    message: String,
    offset_bytes: Option<u64>,
    wait_kind: WaitKind,
    pub since: Instant,
}

/// Restores the wait that it took the place of, when dropped.
#[must_use]
pub struct PendingGuard(Option<PendingIo>);

#[derive(Default)]
struct TimeoutState {
    own: Option<PendingIo>,
    pool: Option<PendingIo>,
    timeout: Option<Duration>,
    has_given_up: bool,
    latest_look: Option<Instant>,
    /// The process last came back from being suspended at this time. That makes any wait look long.
    woke: Option<Instant>,
}

fn state() -> MutexGuard<'static, TimeoutState> {
    static STATE: LazyLock<Mutex<TimeoutState>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WaitKind {
    fn overdue_after(self) -> Duration {
        Duration::from_secs(match self {
            Self::Transfer => 5,
            Self::Bulk => 60,
            Self::Tape => 300,
        })
    }

    /// The timeouts are well past the kernel's own and its retries, and a file server's failover.
    fn usual_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::Transfer { 10 * 60 } else { 4 * 3600 })
    }
}

impl PendingIo {
    /// `message` are the subject of "has gone unanswered".
    pub fn work(message: String) -> Self {
        Self { message, offset_bytes: None, wait_kind: WaitKind::Bulk, since: Instant::now() }
    }

    pub fn flush(name: &str) -> Self {
        Self::work(format!("a flush of {name}"))
    }

    pub fn request(kind: RequestKind, offset: u64, length: Bytes, name: &str) -> Self {
        if kind == RequestKind::Flush {
            return Self::flush(name);
        }
        let message = format!("a {} of {length} at offset {offset} of {name}", kind.verb());
        Self { offset_bytes: Some(offset), wait_kind: WaitKind::Transfer, ..Self::work(message) }
    }

    pub fn on_tape(self) -> Self {
        Self { wait_kind: WaitKind::Tape, ..self }
    }

    /// Says that the main thread waits for this.
    pub fn track(self) -> PendingGuard {
        PendingGuard(state().own.replace(self))
    }

    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }

    pub fn is_overdue(&self) -> bool {
        self.age() >= self.wait_kind.overdue_after() && state().has_watched()
    }

    /// Whether to stop waiting, when nothing at all has completed for `quiet`.
    pub fn is_timed_out(&self, quiet: Duration) -> bool {
        let mut state = state();
        let is_ending = signal::interrupted().is_some() || state.has_given_up;
        let grace =
            if self.wait_kind == WaitKind::Tape { self.wait_kind.overdue_after() } else { GRACE };
        let is_too_long =
            self.age() >= state.timeout_of(self) || (is_ending && quiet.min(self.age()) >= grace);
        state.has_watched() && is_too_long
    }

    /// Returns the fault, unless a signal merely cut off work that may rightly take so long.
    pub fn give_up(&self) -> Option<Failure> {
        let mut state = state();
        state.has_given_up = true;
        let in_time = self.age() < self.wait_kind.overdue_after().min(state.timeout_of(self));
        if in_time && self.wait_kind != WaitKind::Transfer && signal::interrupted().is_some() {
            return None;
        }
        let cure = "check the device or its server, and `dmesg`; the kernel may keep this process \
                    until it answers";
        let failure = Failure::new(failure::Kind::Io, self.to_string(), cure);
        Some(Failure { fault: FaultKind::Stuck, offset_bytes: self.offset_bytes, ..failure })
    }
}

impl fmt::Display for PendingIo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = format::seconds(self.age().as_secs_f64());
        write!(f, "{} has gone unanswered for {time}", self.message)
    }
}

impl Drop for PendingGuard {
    fn drop(&mut self) {
        state().own = self.0.take();
        renew();
    }
}

impl TimeoutState {
    fn timeout_of(&self, pending: &PendingIo) -> Duration {
        self.timeout.unwrap_or(pending.wait_kind.usual_timeout())
    }

    /// Returns false for a while after a gap between looks, as Ctrl-Z makes.
    fn has_watched(&mut self) -> bool {
        let now = Instant::now();
        if self.latest_look.replace(now).is_some_and(|look| now - look > GRACE) {
            self.woke = Some(now);
        }
        self.woke.is_none_or(|woke| now - woke >= GRACE)
    }
}

/// Replaces the usual timeouts.
pub fn set_timeout(timeout: Option<Duration>) {
    state().timeout = timeout;
}

/// Notes a sign of life from the main thread.
pub fn renew() {
    state().own.iter_mut().for_each(|pending| pending.since = Instant::now());
}

pub fn set_workers_pending(oldest: Option<PendingIo>) {
    state().pool = oldest;
}

/// Returns what the main thread waits for, and what the workers do. Ask more than once a second.
pub fn pending() -> (Option<PendingIo>, Option<PendingIo>) {
    let mut state = state();
    state.has_watched();
    (state.own.clone(), state.pool.clone())
}

/// Whether some thread was left waiting in the kernel.
pub fn has_given_up() -> bool {
    state().has_given_up
}
