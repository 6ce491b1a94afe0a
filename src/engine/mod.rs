//! The ways into the kernel. An engine queues requests, hands them over and reaps completions;
//! it keeps no time and makes no choices.

mod aio;
mod file_calls;
mod kernel;
mod mmap;
mod null;
mod nvme;
mod posix_aio;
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
pub use request::{Action, Completion, DeviceStatus, Direction, Request};
pub use sync::perform;
pub use tape::perform as perform_on_tape;
pub use uring::rings_lock_memory;

use crate::plan::{EngineKind, FlushWith, Hint, Ring};
use crate::target::{Handle, NamedFiles};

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
    /// This is true if only one request can be in flight, which lets the compiler drop all
    /// bookkeeping.
    const SYNCHRONOUS: bool = false;
    /// This is true for a tape, where a short transfer is a whole record and an empty one is the
    /// end.
    const MOVES_RECORDS: bool = false;

    /// # Safety
    /// The request's buffer must lie in the config's buffers, and be left alone until the request
    /// is reaped. Its slot must be below the depth, and not in flight.
    unsafe fn queue(&mut self, request: Request);

    /// Hands the queued requests over without waiting, where the engine can.
    fn submit(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Hands the queued requests to the kernel and collects completions. It may return with none.
    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()>;

    /// Submits, and waits for `count` of the requests in flight where the engine can.
    fn submit_and_wait_for(&mut self, _count: u32) -> io::Result<()> {
        self.submit_and_wait(Wait::Forever)
    }

    /// Returns one of the completions that the last `submit_and_wait` collected.
    fn reap(&mut self) -> Option<Completion>;

    /// Makes completed writes durable. Nothing is in flight, so a plain call serves every engine.
    fn flush(&mut self, file: BorrowedFd<'_>, with: FlushWith) -> io::Result<()> {
        let call = if with == FlushWith::Fsync { rustix::fs::fsync } else { rustix::fs::fdatasync };
        Ok(call(file)?)
    }

    /// Says more of the completion that was reaped last, if it failed and the device said why.
    fn device_status(&mut self) -> Option<DeviceStatus> {
        None
    }

    /// Returns the one buffer that requests must use instead of the config's, if the engine has its
    /// own.
    fn own_buffer(&self) -> Option<*mut u8> {
        None
    }

    /// Returns the kernel module, if the engine is one of its own.
    #[inline(always)]
    fn module(&self) -> Option<&Module<'_>> {
        None
    }

    /// Lets go of any cached pages of a file that the engine holds, so that they can be evicted.
    fn release_pages(&mut self, _file: BorrowedFd<'_>) {}

    /// Returns the optional speed-ups that are in use.
    fn features(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

pub struct EngineConfig<'a> {
    pub files: &'a [Handle],
    /// If these are given, each request is a call on one of their names, whatever the engine.
    pub named_files: Option<&'a NamedFiles>,
    pub write_flags: u32,
    /// No request reaches past this offset.
    pub end_offset: u64,
    pub trims: bool,
    pub hint: Hint,
    pub ring: Ring,
    pub depth: usize,
    /// The most completions that AIO or io_uring collects in one call.
    pub max_reaped: usize,
    /// How many buffers the kernel module must make, if it is used.
    pub module_slots: usize,
    /// No request is longer than this.
    pub block_bytes: usize,
    /// Every request's buffer lies in this memory, which must outlive the engine.
    pub buffers: *mut [u8],
}

/// Work to do with an engine. It is compiled once for each, so no request pays for dispatch.
pub trait EngineUser {
    fn run_with<E: Engine>(self, engine: &mut E) -> io::Result<()>;
}

/// Sets an engine up on this thread, lends it to `user`, and takes it down again.
pub fn run(kind: EngineKind, config: &EngineConfig, user: impl EngineUser) -> io::Result<()> {
    if config.trims && !kind.capabilities().trims {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let &EngineConfig { files, depth, block_bytes, .. } = config;
    if let Some(files) = config.named_files {
        return user.run_with(&mut file_calls::FileCalls::new(files, block_bytes as u64));
    }
    let device = files.first().and_then(|file| file.passthrough.as_ref());
    let device = device.ok_or(io::ErrorKind::Unsupported);
    match kind {
        EngineKind::Sync if files.iter().any(|file| file.is_tape) => {
            user.run_with(&mut tape::Tape::default())
        }
        EngineKind::Auto | EngineKind::Sync => user.run_with(&mut sync::Sync::default()),
        EngineKind::Mmap => user.run_with(&mut mmap::Mmap::new(config)?),
        EngineKind::Aio => user.run_with(&mut aio::Aio::new(config)?),
        EngineKind::PosixAio => user.run_with(&mut posix_aio::PosixAio::new(config)?),
        EngineKind::Null if depth == 1 => user.run_with(&mut null::Null::<true>::new(1)),
        EngineKind::Null => user.run_with(&mut null::Null::<false>::new(depth)),
        EngineKind::Uring | EngineKind::UringSqpoll | EngineKind::UringIopoll => {
            uring::run(kind, config, uring::ReadWrite(files), user)
        }
        EngineKind::Scsi => user.run_with(&mut scsi::Scsi::on_disk_node(device?)?),
        EngineKind::SgMmap => user.run_with(&mut scsi::Scsi::mapped(device?, block_bytes)?),
        EngineKind::Sg => user.run_with(&mut sg::Sg::new(device?, depth, block_bytes)?),
        EngineKind::KernelBio | EngineKind::KernelScsi | EngineKind::KernelQueue => match depth {
            1 => user.run_with(&mut kernel::Kernel::<true>::new(kind, config)?),
            _ => user.run_with(&mut kernel::Kernel::<false>::new(kind, config)?),
        },
        EngineKind::Nvme => user.run_with(&mut nvme::Ioctl::new(device?)?),
        EngineKind::NvmeUring => {
            uring::run(kind, config, nvme::Commands::new(device?, depth)?, user)
        }
    }
}

/// Returns the engines that cannot work on this machine at all, each with the reason.
pub fn missing() -> Vec<(EngineKind, String)> {
    let why = |kind: EngineKind| match kind {
        EngineKind::Aio => aio::why_missing(),
        EngineKind::NvmeUring => uring::why_missing::<nvme::Commands>(kind),
        kind if kind.uses_ring() => uring::why_missing::<uring::ReadWrite>(kind),
        kind if kind.uses_module() => kernel::why_missing(),
        _ => None,
    };
    EngineKind::ALL.iter().filter_map(|&kind| Some((kind, why(kind)?))).collect()
}
