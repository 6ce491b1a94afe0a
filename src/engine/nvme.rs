//! NVMe commands: waited for through the disk's node (`nvme`), or queued on a ring through the
//! generic node (`nvme-uring`).

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};

use io_uring::types::{Fd, Fixed};
use io_uring::{cqueue, opcode, squeue};

use super::uring::{CommandSet, Registered};
use super::{Completion, DeviceStatus, Direction, Engine, Request, Wait};
use crate::sys::nvme::{self, Command};
use crate::target::PassthroughDevice;

struct Namespace<'a> {
    device: &'a PassthroughDevice,
    node: File,
    id: u32,
    device_status: Option<DeviceStatus>,
}

impl<'a> Namespace<'a> {
    fn new(device: &'a PassthroughDevice, node: File) -> io::Result<Self> {
        Ok(Self { device, id: nvme::namespace(node.as_fd())?, node, device_status: None })
    }

    #[inline(always)]
    fn command(&self, request: &Request) -> Command {
        let Request { offset, length, buffer, .. } = *request;
        let writes = request.direction() == Direction::Write;
        let sectors = self.device.sectors(offset, length);
        Command::transfer(writes, self.id, sectors, request.is_durable(), buffer, length)
    }

    /// The controller answers with a status, not with a count of bytes.
    #[inline(always)]
    fn completion(&mut self, request: &Request, status: i32) -> Completion {
        let outcome = match status {
            0 => Ok(request.length as i32),
            ..0 => Ok(status),
            _ => Err(DeviceStatus::new(nvme::describe(status as u32), None, request, self.device)),
        };
        Completion::of(request.slot, outcome, &mut self.device_status)
    }
}

pub struct Ioctl<'a> {
    namespace: Namespace<'a>,
    queued: Option<Request>,
    done: Option<Completion>,
}

impl<'a> Ioctl<'a> {
    pub fn new(device: &'a PassthroughDevice) -> io::Result<Self> {
        let namespace = Namespace::new(device, device.open_disk()?)?;
        Ok(Self { namespace, queued: None, done: None })
    }
}

impl Engine for Ioctl<'_> {
    const SYNCHRONOUS: bool = true;

    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.queued = Some(request);
    }

    #[inline(always)]
    fn submit_and_wait(&mut self, _: Wait) -> io::Result<()> {
        let Some(request) = self.queued.take() else { return Ok(()) };
        // SAFETY: whoever queued the request lends us its buffer.
        let status = unsafe { self.namespace.command(&request).run(self.namespace.node.as_fd()) }?;
        self.done = Some(self.namespace.completion(&request, status as i32));
        Ok(())
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        self.done.take()
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.namespace.device_status.take()
    }
}

pub struct Commands<'a> {
    namespace: Namespace<'a>,
    requests: Box<[Request]>,
}

impl<'a> Commands<'a> {
    pub fn new(device: &'a PassthroughDevice, depth: usize) -> io::Result<Self> {
        let requests = vec![Request::read(None, 0, 0); depth].into();
        Ok(Self { namespace: Namespace::new(device, device.open_generic()?)?, requests })
    }
}

impl CommandSet for Commands<'_> {
    type Submission = squeue::Entry128;
    type Completion = cqueue::Entry32;

    fn files(&self) -> Vec<RawFd> {
        vec![self.namespace.node.as_raw_fd()]
    }

    #[inline(always)]
    fn submission(&mut self, request: Request, registered: Registered) -> squeue::Entry128 {
        self.requests[request.slot as usize] = request;
        let fd = self.namespace.node.as_raw_fd();
        let entry = if registered.files {
            opcode::UringCmd80::new(Fixed(fd as u32), nvme::URING_IO)
        } else {
            opcode::UringCmd80::new(Fd(fd), nvme::URING_IO)
        };
        let command = self.namespace.command(&request);
        let entry = entry.cmd(command.bytes()).buf_index(registered.buffers.then_some(0));
        entry.build().user_data(request.slot.into())
    }

    #[inline(always)]
    fn completion(&mut self, entry: cqueue::Entry32) -> Completion {
        self.namespace.completion(&self.requests[entry.user_data() as usize], entry.result())
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.namespace.device_status.take()
    }
}
