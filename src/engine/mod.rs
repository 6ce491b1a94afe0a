//! The ways into the kernel. An engine queues requests, hands them over and reaps completions;
//! it keeps no time and makes no choices.

mod aio;
mod mmap;
mod null;
mod request;
mod sync;
mod uring;

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

pub use request::{Action, Completion, Request};

use crate::plan::{EngineKind, FlushWith};
use crate::target::Handle;

/// How long [`Engine::exchange`] may wait for a completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    No,
    AtMost(Duration),
    Forever,
}

pub trait Engine {
    /// True when only one request can be in flight, which lets the compiler drop all bookkeeping.
    const SYNCHRONOUS: bool = false;

    /// # Safety
    /// The request's buffer must lie in the setup's buffers, and be left alone until the request
    /// is reaped. Its slot must be below the depth, and not in flight.
    unsafe fn queue(&mut self, request: Request);

    /// Hands the queued requests to the kernel and collects completions. It may return with none.
    fn exchange(&mut self, wait: Wait) -> io::Result<()>;

    /// One of the completions that the last exchange collected.
    fn reap(&mut self) -> Option<Completion>;

    /// Makes completed writes durable. Nothing is in flight, so a plain call serves every engine.
    fn flush(&mut self, file: BorrowedFd<'_>, with: FlushWith) -> io::Result<()> {
        let call = if with == FlushWith::Fsync { rustix::fs::fsync } else { rustix::fs::fdatasync };
        Ok(call(file)?)
    }

    /// Lets go of any cached pages that the engine holds, so that they can be evicted.
    fn release_pages(&mut self) {}

    /// The optional speed-ups that are in use.
    fn features(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// What an engine must know before its first request.
pub struct Setup<'a> {
    /// Every file that a request may name.
    pub files: &'a [Handle],
    /// No request reaches past this offset.
    pub end_offset: u64,
    pub sequential: bool,
    pub depth: usize,
    /// The memory that every request's buffer lies in. It must outlive the engine.
    pub buffers: *mut [u8],
}

/// Work to do with an engine. It is compiled once for each, so no request pays for dispatch.
pub trait Driver {
    type Outcome;

    fn drive<E: Engine>(self, engine: &mut E) -> Self::Outcome;
}

/// Sets an engine up on this thread, lends it to `driver`, and takes it down again.
pub fn run<D: Driver>(kind: EngineKind, setup: &Setup, driver: D) -> io::Result<D::Outcome> {
    Ok(match kind {
        EngineKind::Auto | EngineKind::Sync => driver.drive(&mut sync::Sync::default()),
        EngineKind::Mmap => driver.drive(&mut mmap::Mmap::new(setup)?),
        EngineKind::Aio => driver.drive(&mut aio::Aio::new(setup.depth)?),
        EngineKind::Null if setup.depth == 1 => driver.drive(&mut null::Null::<true>::new(1)),
        EngineKind::Null => driver.drive(&mut null::Null::<false>::new(setup.depth)),
        EngineKind::Uring | EngineKind::UringSqpoll | EngineKind::UringIopoll => {
            let (mut ring, features) = uring::best_ring(kind, setup.depth)?;
            driver.drive(&mut uring::Uring::new(&mut ring, features, setup))
        }
    })
}

/// Carries out one request on this thread, for the untimed work around trials.
///
/// # Safety
/// The request's buffer must hold its length, and be lent to this call alone.
pub unsafe fn perform(request: Request) -> Completion {
    // SAFETY: the caller vouches for the buffer.
    unsafe { sync::perform(request) }
}

/// The engines that cannot work on this machine at all, each with the reason.
pub fn missing() -> Vec<(EngineKind, String)> {
    let why = |kind: EngineKind| match kind {
        EngineKind::Aio => aio::why_missing(),
        kind if kind.is_uring() => uring::why_missing(kind),
        _ => None,
    };
    EngineKind::ALL.iter().filter_map(|&kind| Some((kind, why(kind)?))).collect()
}
