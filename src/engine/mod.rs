//! The ways into the kernel. An engine queues requests, hands them over and reaps completions;
//! it keeps no time and makes no choices.

mod aio;
mod kernel;
mod mmap;
mod null;
mod nvme;
mod request;
mod scsi;
mod sg;
mod sync;
mod tape;
mod uring;

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

pub use kernel::Module;
pub use request::{Action, Complaint, Completion, Request};
pub use tape::perform as perform_on_tape;
pub use uring::rings_lock_memory;

use crate::plan::{EngineKind, FlushWith, Hint, Ring};
use crate::target::Handle;

/// How long [`Engine::exchange`] may wait for a completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    No,
    AtMost(Duration),
    Forever,
}

impl Wait {
    fn timeout(self) -> Option<Duration> {
        match self {
            Self::No => Some(Duration::ZERO),
            Self::AtMost(timeout) => Some(timeout),
            Self::Forever => None,
        }
    }
}

pub trait Engine {
    /// True when only one request can be in flight, which lets the compiler drop all bookkeeping.
    const SYNCHRONOUS: bool = false;
    /// True for a tape, where a short transfer is a whole record and an empty one is the end.
    const MOVES_RECORDS: bool = false;

    /// # Safety
    /// The request's buffer must lie in the setup's buffers, and be left alone until the request
    /// is reaped. Its slot must be below the depth, and not in flight.
    unsafe fn queue(&mut self, request: Request);

    /// Hands the queued requests to the kernel and collects completions. It may return with none.
    fn exchange(&mut self, wait: Wait) -> io::Result<()>;

    /// An exchange that waits for `count` completions, where the engine can. So many are in flight.
    fn exchange_several(&mut self, _count: u32) -> io::Result<()> {
        self.exchange(Wait::Forever)
    }

    /// One of the completions that the last exchange collected.
    fn reap(&mut self) -> Option<Completion>;

    /// Makes completed writes durable. Nothing is in flight, so a plain call serves every engine.
    fn flush(&mut self, file: BorrowedFd<'_>, with: FlushWith) -> io::Result<()> {
        let call = if with == FlushWith::Fsync { rustix::fs::fsync } else { rustix::fs::fdatasync };
        Ok(call(file)?)
    }

    /// More on the completion that was reaped last, if it failed and the device said why.
    fn complaint(&mut self) -> Option<Complaint> {
        None
    }

    /// The one buffer that requests must use instead of the setup's, if the engine has its own.
    fn own_buffer(&self) -> Option<*mut u8> {
        None
    }

    /// The kernel module, if the engine is one of its own.
    #[inline(always)]
    fn module(&self) -> Option<&Module<'_>> {
        None
    }

    /// Lets go of any cached pages of a file that the engine holds, so that they can be evicted.
    fn release_pages(&mut self, _file: BorrowedFd<'_>) {}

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
    pub hint: Hint,
    pub ring: Ring,
    pub depth: usize,
    /// The most completions that an exchange of AIO or io_uring collects.
    pub most_reaped: usize,
    /// How many buffers the kernel module must make, if it is used.
    pub module_slots: usize,
    /// No request is longer.
    pub block_bytes: usize,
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
    let passage = || {
        setup.files.first().and_then(|file| file.passage.as_ref()).ok_or(io::ErrorKind::Unsupported)
    };
    Ok(match kind {
        EngineKind::Sync if setup.files.iter().any(|file| file.is_tape) => {
            driver.drive(&mut tape::Tape::default())
        }
        EngineKind::Auto | EngineKind::Sync => driver.drive(&mut sync::Sync::default()),
        EngineKind::Mmap => driver.drive(&mut mmap::Mmap::new(setup)?),
        EngineKind::Aio => driver.drive(&mut aio::Aio::new(setup)?),
        EngineKind::Null if setup.depth == 1 => driver.drive(&mut null::Null::<true>::new(1)),
        EngineKind::Null => driver.drive(&mut null::Null::<false>::new(setup.depth)),
        EngineKind::Uring | EngineKind::UringSqpoll | EngineKind::UringIopoll => {
            uring::run(kind, setup, uring::Transfers(setup.files), driver)?
        }
        EngineKind::Scsi => driver.drive(&mut scsi::Scsi::on_disk_node(passage()?)?),
        EngineKind::SgMmap => driver.drive(&mut scsi::Scsi::mapped(passage()?, setup.block_bytes)?),
        EngineKind::Sg => {
            driver.drive(&mut sg::Sg::new(passage()?, setup.depth, setup.block_bytes)?)
        }
        EngineKind::KernelBio | EngineKind::KernelScsi | EngineKind::KernelQueue => {
            match setup.depth {
                1 => driver.drive(&mut kernel::Kernel::<true>::new(kind, setup)?),
                _ => driver.drive(&mut kernel::Kernel::<false>::new(kind, setup)?),
            }
        }
        EngineKind::Nvme => driver.drive(&mut nvme::Ioctl::new(passage()?)?),
        EngineKind::NvmeUring => {
            uring::run(kind, setup, nvme::Commands::new(passage()?, setup.depth)?, driver)?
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
        EngineKind::NvmeUring => uring::why_missing::<nvme::Commands>(kind),
        kind if kind.is_uring() => uring::why_missing::<uring::Transfers>(kind),
        kind if kind.uses_module() => kernel::why_missing(),
        _ => None,
    };
    EngineKind::ALL.iter().filter_map(|&kind| Some((kind, why(kind)?))).collect()
}
