//! SCSI commands queued on the generic node, with no copy where the driver allows that.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::scsi::{command_for, result_of};
use super::{Completion, DeviceStatus, Engine, Request, Wait};
use crate::record::COPIED_TRANSFER;
use crate::sys::scsi::{
    self, Answer, Command, FLAG_AT_TAIL, FLAG_DIRECT_IO, Header, MAX_UNIT_ATTENTIONS,
};
use crate::target::PassthroughDevice;

#[derive(Clone, Copy)]
struct Slot {
    request: Request,
    command: Command,
    retries: u8,
}

pub struct Sg<'a> {
    device: &'a PassthroughDevice,
    node: File,
    /// The slots never move, since the kernel holds pointers into them.
    slots: Box<[Slot]>,
    queued: Vec<u32>,
    in_flight: usize,
    completed: Vec<(u32, Answer)>,
    device_status: Option<DeviceStatus>,
    has_copied: bool,
}

impl<'a> Sg<'a> {
    pub fn new(device: &'a PassthroughDevice, depth: usize, length: usize) -> io::Result<Self> {
        let node = device.open_generic()?;
        // Should the driver copy, this spares it making a buffer for each command.
        scsi::reserve(node.as_fd(), length as u32)?;
        let slot =
            Slot { request: Request::read(None, 0, 0), command: Command::default(), retries: 0 };
        Ok(Self {
            device,
            node,
            slots: vec![slot; depth].into(),
            queued: Vec::with_capacity(depth),
            in_flight: 0,
            completed: Vec::with_capacity(depth),
            device_status: None,
            has_copied: false,
        })
    }

    fn send(&mut self, number: u32) -> io::Result<()> {
        let Slot { request, command, .. } = &mut self.slots[number as usize];
        let mut header =
            command.header(request.buffer, request.length, FLAG_DIRECT_IO | FLAG_AT_TAIL);
        header.tag = number as i32;
        // SAFETY: the slot stays in place, and its buffer is lent to us until it is reaped.
        unsafe { header.send(self.node.as_fd()) }?;
        self.in_flight += 1;
        Ok(())
    }

    fn collect(&mut self) -> io::Result<()> {
        while self.in_flight > 0 {
            // SAFETY: every command in flight still has its slot and its buffer.
            let header = match unsafe { Header::collect(self.node.as_fd()) } {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                header => header?,
            };
            self.in_flight -= 1;
            self.has_copied |= !header.was_direct();
            let slot = &mut self.slots[header.tag as usize];
            match slot.command.answer(&header) {
                Answer::UnitAttention(_) if slot.retries < MAX_UNIT_ATTENTIONS => {
                    slot.retries += 1;
                    self.send(header.tag as u32)?;
                }
                answer => self.completed.push((header.tag as u32, answer)),
            }
        }
        Ok(())
    }
}

impl Engine for Sg<'_> {
    #[inline(always)]
    unsafe fn queue(&mut self, request: Request) {
        self.slots[request.slot as usize] =
            Slot { request, command: command_for(&request, self.device), retries: 0 };
        self.queued.push(request.slot);
    }

    fn submit_and_wait(&mut self, wait: Wait) -> io::Result<()> {
        (0..self.queued.len()).try_for_each(|index| self.send(self.queued[index]))?;
        self.queued.clear();
        if wait != Wait::No {
            let timeout = wait.timeout().and_then(|timeout| Timespec::try_from(timeout).ok());
            // A signal only ends the wait early.
            let _ = poll(&mut [PollFd::new(&self.node, PollFlags::IN)], timeout.as_ref());
        }
        self.collect()
    }

    #[inline(always)]
    fn reap(&mut self) -> Option<Completion> {
        let (slot, answer) = self.completed.pop()?;
        let outcome = result_of(answer, &self.slots[slot as usize].request, self.device);
        Some(Completion::of(slot, outcome, &mut self.device_status))
    }

    fn device_status(&mut self) -> Option<DeviceStatus> {
        self.device_status.take()
    }

    fn features(&self) -> Vec<&'static str> {
        vec![if self.has_copied { COPIED_TRANSFER } else { "direct-transfer" }]
    }
}
