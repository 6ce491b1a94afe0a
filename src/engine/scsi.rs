//! SCSI commands that are waited for: through the disk's node (`scsi`), or through the generic node
//! with the data in the driver's own mapped buffer (`sg-mmap`).

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use super::{Completion, DeviceStatus, Direction, Engine, Request, Wait};
use crate::sys::memory::Mapping;
use crate::sys::scsi::{self, Answer, Command, FLAG_AT_TAIL, FLAG_MMAP_IO};
use crate::target::PassthroughDevice;

pub struct Scsi<'a> {
    device: &'a PassthroughDevice,
    mapping: Option<Mapping>,
    node: File,
    queued: Option<Request>,
    done: Option<Completion>,
    device_status: Option<DeviceStatus>,
}

impl<'a> Scsi<'a> {
    fn new(device: &'a PassthroughDevice, node: File, mapping: Option<Mapping>) -> Self {
        Self { device, mapping, node, queued: None, done: None, device_status: None }
    }

    pub fn on_disk_node(device: &'a PassthroughDevice) -> io::Result<Self> {
        Ok(Self::new(device, device.open_disk()?, None))
    }

    pub fn mapped(device: &'a PassthroughDevice, length: usize) -> io::Result<Self> {
        let node = device.open_generic()?;
        let reserved = scsi::reserve(node.as_fd(), length as u32)?;
        if (reserved as usize) < length {
            let message = format!("sg reserves at most {reserved} bytes here; lower --bs");
            return Err(io::Error::other(message));
        }
        let mapping = Mapping::of_file(node.as_fd(), length, true)?;
        // SAFETY: the mapping is ours and this long. Touching it keeps faults out of the trial.
        unsafe { mapping.start().write_bytes(0, length) };
        Ok(Self::new(device, node, Some(mapping)))
    }
}

pub(super) fn command_for(request: &Request, device: &PassthroughDevice) -> Command {
    let (lba, sectors) = device.sectors(request.offset, request.length);
    Command::transfer(request.direction() == Direction::Write, lba, sectors, request.is_durable())
}

/// A part of a transfer is a failure: the rest might not be whole sectors, nor lie where sg's
/// buffer starts.
pub(super) fn result_of(
    answer: Answer,
    request: &Request,
    device: &PassthroughDevice,
) -> Result<i32, DeviceStatus> {
    let (message, lba) = match answer {
        Answer::Moved(bytes) if bytes == request.length => return Ok(bytes as i32),
        Answer::Moved(bytes) => (format!("the device moved only {bytes} bytes"), None),
        Answer::UnitAttention(sense) | Answer::Refused(sense) => (sense.to_string(), sense.lba),
        Answer::Lost(why) => (why, None),
    };
    Err(DeviceStatus::new(message, lba, request, device))
}

impl Engine for Scsi<'_> {
    const SYNCHRONOUS: bool = true;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.queued = Some(request);
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        let Some(request) = self.queued.take() else { return Ok(()) };
        let flags = if self.mapping.is_some() { FLAG_MMAP_IO | FLAG_AT_TAIL } else { 0 };
        let mut command = command_for(&request, self.device);
        // SAFETY: whoever queued the request lends us its buffer.
        let answer =
            unsafe { command.run(self.node.as_fd(), request.buffer, request.length, flags) }?;
        let outcome = result_of(answer, &request, self.device);
        self.done = Some(Completion::of(request.slot, outcome, &mut self.device_status));
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        self.done.take()
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.device_status.take()
    }

    fn own_buffer(&self) -> Option<*mut u8> {
        self.mapping.as_ref().map(Mapping::start)
    }
}
