//! What the process is waiting for, so that a device that never answers can be named and given up on.
//!
//! The main thread posts its own waits here, and the oldest request of the workers. All of this is
//! off the hot path.

use std::fmt;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Mishap;
use super::block::stats::Kind;
use crate::failure::{self, Failure};
use crate::plan::{Bytes, format};
use crate::record::Fault;
use crate::sys::signal;

/// Once an end is asked for, a wait may go on for this long without a sign of life.
const GRACE: Duration = Duration::from_secs(3);

/// How long something may take on a device that works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// One read, write or trim.
    Transfer,
    /// A flush, or other work whose size has no bound.
    Bulk,
    /// A tape may have to wind first, and its filemark must not be cut off.
    Tape,
}

#[derive(Clone, Debug)]
pub struct Awaited {
    words: String,
    offset_bytes: Option<u64>,
    nature: Nature,
    pub since: Instant,
}

/// Restores the wait that it took the place of, when dropped.
#[must_use]
pub struct Posted(Option<Awaited>);

#[derive(Default)]
struct Notices {
    own: Option<Awaited>,
    crew: Option<Awaited>,
    timeout: Option<Duration>,
    has_given_up: bool,
    latest_look: Option<Instant>,
    /// When the process last came back from being suspended, which makes any wait look long.
    woke: Option<Instant>,
}

fn notices() -> MutexGuard<'static, Notices> {
    static NOTICES: LazyLock<Mutex<Notices>> = LazyLock::new(Mutex::default);
    NOTICES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Nature {
    fn overdue_after(self) -> Duration {
        Duration::from_secs(match self {
            Self::Transfer => 5,
            Self::Bulk => 60,
            Self::Tape => 300,
        })
    }

    /// Well past the kernel's own timeouts and retries, and a file server's failover.
    fn usual_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::Transfer { 10 * 60 } else { 4 * 3600 })
    }
}

impl Awaited {
    /// `words` are the subject of "has gone unanswered".
    pub fn work(words: String) -> Self {
        Self { words, offset_bytes: None, nature: Nature::Bulk, since: Instant::now() }
    }

    pub fn flush(name: &str) -> Self {
        Self::work(format!("a flush of {name}"))
    }

    pub fn request(kind: Kind, offset: u64, length: Bytes, name: &str) -> Self {
        let noun = match kind {
            Kind::Read => "read",
            Kind::Write => "write",
            Kind::Trim => "trim",
            Kind::Flush => return Self::flush(name),
        };
        let words = format!("a {noun} of {length} at offset {offset} of {name}");
        Self { offset_bytes: Some(offset), nature: Nature::Transfer, ..Self::work(words) }
    }

    pub fn on_tape(self) -> Self {
        Self { nature: Nature::Tape, ..self }
    }

    /// Says that the main thread waits for this.
    pub fn post(self) -> Posted {
        Posted(notices().own.replace(self))
    }

    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }

    pub fn is_overdue(&self) -> bool {
        self.age() >= self.nature.overdue_after() && notices().has_watched()
    }

    /// Whether to stop waiting, when nothing at all has completed for `quiet`.
    pub fn is_hopeless(&self, quiet: Duration) -> bool {
        let mut notices = notices();
        let is_ending = signal::interrupted().is_some() || notices.has_given_up;
        let grace = if self.nature == Nature::Tape { self.nature.overdue_after() } else { GRACE };
        let is_too_long =
            self.age() >= notices.timeout_of(self) || (is_ending && quiet.min(self.age()) >= grace);
        notices.has_watched() && is_too_long
    }

    /// The fault, unless a signal merely cut off work that was in its rights to take so long.
    pub fn give_up(&self) -> Option<Mishap> {
        let mut notices = notices();
        notices.has_given_up = true;
        let in_time = self.age() < self.nature.overdue_after().min(notices.timeout_of(self));
        if in_time && self.nature != Nature::Transfer && signal::interrupted().is_some() {
            return None;
        }
        let cure = "check the device or its server, and `dmesg`; the kernel may keep this process \
                    until it answers";
        Some(Mishap {
            fault: Fault { kind: "stuck".to_owned(), offset_bytes: self.offset_bytes },
            ..Failure::new(failure::Kind::Io, self.to_string(), cure).into()
        })
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = format::seconds(self.age().as_secs_f64());
        write!(f, "{} has gone unanswered for {time}", self.words)
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        notices().own = self.0.take();
        renew();
    }
}

impl Notices {
    fn timeout_of(&self, awaited: &Awaited) -> Duration {
        self.timeout.unwrap_or(awaited.nature.usual_timeout())
    }

    /// False for a while after a gap between looks, as Ctrl-Z makes.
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
    notices().timeout = timeout;
}

/// A sign of life from the main thread.
pub fn renew() {
    notices().own.iter_mut().for_each(|awaited| awaited.since = Instant::now());
}

pub fn post_for_crew(oldest: Option<Awaited>) {
    notices().crew = oldest;
}

/// What the main thread waits for, and what the workers do. Ask more than once a second.
pub fn look() -> (Option<Awaited>, Option<Awaited>) {
    let mut notices = notices();
    notices.has_watched();
    (notices.own.clone(), notices.crew.clone())
}

/// Whether some thread was left waiting in the kernel.
pub fn has_given_up() -> bool {
    notices().has_given_up
}
