//! The engines of iotoll's kernel module, which has its own buffers. As an [`Engine`] it returns to
//! user space after each submission; its [`Channel`] can also run a whole trial.

use std::io;
use std::os::fd::AsRawFd;

use super::{Completion, DeviceStatus, Direction, Engine, EngineConfig, Request, Wait};
use crate::failure::describe;
use crate::plan::EngineKind;
use crate::sys::memory::Mapping;
use crate::sys::module::{self, Attach, Channel, Entry};
use crate::sys::sense::{self, Sense};
use crate::target::{Handle, PassthroughDevice};

/// With `DEPTH_ONE`, there is only ever one request in flight.
pub struct Kernel<'a, const DEPTH_ONE: bool> {
    module: Module<'a>,
    buffers: Mapping,
    queued: Vec<module::Request>,
    completions: Box<[module::Completion]>,
    unreaped: std::ops::Range<usize>,
}

/// The module, attached to one target.
pub struct Module<'a> {
    pub channel: Channel,
    device: Option<&'a PassthroughDevice>,
}

impl<'a, const DEPTH_ONE: bool> Kernel<'a, DEPTH_ONE> {
    pub fn new(kind: EngineKind, config: &EngineConfig<'a>) -> io::Result<Self> {
        let [target] = config.files else { return Err(io::ErrorKind::Unsupported.into()) };
        let channel = Channel::open()?;
        let buffers = channel.attach(attachment(kind, config, target)).map_err(explain_error)?;
        Ok(Self {
            module: Module { channel, device: target.passthrough.as_ref() },
            buffers,
            queued: Vec::with_capacity(config.depth),
            completions: vec![module::Completion::default(); config.module_slots].into(),
            unreaped: 0..0,
        })
    }
}

fn attachment(kind: EngineKind, config: &EngineConfig, target: &Handle) -> Attach {
    let writable = target.permit.as_ref().and_then(|permit| permit.claimed_range());
    let (claim_fd, range) = writable.map_or((-1, 0..0), |(fd, range)| (fd.as_raw_fd(), range));
    Attach {
        version: module::VERSION,
        entry: match kind {
            EngineKind::KernelScsi => Entry::Scsi,
            EngineKind::KernelQueue => Entry::Queue,
            _ => Entry::Bio,
        },
        fd: target.fd().as_raw_fd(),
        claim_fd,
        write_start: range.start,
        write_end: range.end,
        slots: config.module_slots as u32,
        max_request_bytes: config.block_bytes as u32,
    }
}

/// The module gives some error numbers a meaning of its own.
fn explain_error(error: io::Error) -> io::Error {
    io::Error::other(match error.raw_os_error() {
        Some(libc::ENOBUFS) => {
            "other programs hold too much of the module's 1 GiB of buffers; lower --bs or --depth"
        }
        Some(libc::E2BIG) => {
            "memory is too fragmented for the device to take such a block at once; lower --bs"
        }
        Some(libc::EMSGSIZE) => "the device no longer takes such a block at once; lower --bs",
        Some(libc::EOPNOTSUPP) => {
            "this kernel does not offer that entry to this device, or the device is zoned"
        }
        _ => return error,
    })
}

impl Module<'_> {
    /// Returns what a SCSI device said of a request that failed.
    #[cold]
    pub fn device_status(&self, failed: &module::Completion) -> Option<DeviceStatus> {
        let [status, _, host_status, _] = failed.scsi_result.to_le_bytes();
        let (message, lba) = match Sense::parse(&failed.sense) {
            Some(sense) => (sense.to_string(), sense.lba),
            None if failed.scsi_result == 0 => return None,
            None => (sense::without_sense(status, host_status.into()), None),
        };
        let request = Request::read(None, failed.request.offset, failed.request.length);
        Some(DeviceStatus::new(message, lba, &request, self.device?))
    }
}

impl<const DEPTH_ONE: bool> Engine for Kernel<'_, DEPTH_ONE> {
    const SYNCHRONOUS: bool = DEPTH_ONE;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.queued.push(module::Request {
            offset: request.offset,
            length: request.length,
            slot: request.slot as u16,
            op: match request.direction() {
                Direction::Read => module::READ,
                Direction::Write => module::WRITE,
            },
            flags: if request.is_durable() { module::REQUEST_DURABLE } else { 0 },
        });
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        let channel = &self.module.channel;
        // SAFETY: each slot has a completion, and whoever queued a request lends us its buffer.
        let count =
            unsafe { channel.submit_and_wait(&self.queued, &mut self.completions, wait.timeout()) };
        self.queued.clear();
        self.unreaped = 0..count?;
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        let done = &self.completions[self.unreaped.next()?];
        Some(Completion { slot: done.request.slot.into(), result: done.result() })
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.module.device_status(&self.completions[self.unreaped.start.checked_sub(1)?])
    }

    fn own_buffer(&self) -> Option<*mut u8> {
        Some(self.buffers.start())
    }

    #[inline(always)]
    fn module(&self) -> Option<&Module<'_>> {
        Some(&self.module)
    }
}

pub fn why_missing() -> Option<String> {
    const HOW: &str = "build kernel/ of iotoll's source with make or DKMS, then `modprobe iotoll`";
    Some(match Channel::open().and_then(|channel| channel.version()) {
        Ok(module::VERSION) => return None,
        Ok(other) => format!(
            "the loaded iotoll module has interface {other}, not {} (`rmmod iotoll`, {HOW})",
            module::VERSION
        ),
        Err(_) if !Channel::is_loaded() => format!("the iotoll module is not loaded ({HOW})"),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            "the iotoll module serves only root with CAP_SYS_RAWIO".to_owned()
        }
        Err(error) => format!("{} cannot be used: {}", module::NODE, describe(&error)),
    })
}
