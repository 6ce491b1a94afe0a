//! What is asked of an engine, and what it answers.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use crate::target::{PassthroughDevice, WritePermit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// Discards a range of a device.
    Discard,
    /// Punches a hole in a file.
    Punch,
}

/// The actions that move data, which are all that most engines have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// The fields are private, so that only a read can be built without a permit.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub(super) action: Action,
    pub(super) fd: RawFd,
    pub(super) offset: u64,
    pub(super) length: u32,
    pub(super) buffer: *mut u8,
    pub(super) flags: u32,
    pub(super) slot: u32,
    /// The priority is packed as the kernel takes it. Zero means the thread's own.
    pub(super) priority: u16,
    /// Whether io_uring is to hand it to a worker thread without trying it first.
    pub(super) is_async: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub slot: u32,
    /// The result is the bytes moved, or an error number negated.
    pub result: i32,
}

/// What a device said of a request that failed, beyond an error number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceStatus {
    pub message: String,
    pub offset: u64,
}

impl DeviceStatus {
    /// `lba` is the sector that the device blames, if it names one.
    #[cold]
    pub(super) fn new(
        message: String,
        lba: Option<u64>,
        request: &Request,
        device: &PassthroughDevice,
    ) -> Self {
        let (first, count) = device.sectors(request.offset, request.length);
        let last = first + u64::from(count) - 1;
        let Some(lba) =
            lba.filter(|lba| (first..=last).contains(lba)).or((count == 1).then_some(first))
        else {
            let message = format!("{message} from LBA {first} to LBA {last}");
            return Self { message, offset: request.offset };
        };
        let offset = device.offset_of(lba).unwrap_or(request.offset);
        Self { message: format!("{message} at LBA {lba}"), offset }
    }
}

impl Completion {
    /// A device's status goes to `status_out`, and stands in the completion as an I/O error.
    #[inline(always)]
    pub(super) fn of(
        slot: u32,
        outcome: Result<i32, DeviceStatus>,
        status_out: &mut Option<DeviceStatus>,
    ) -> Self {
        let result = outcome.unwrap_or_else(|device_status| {
            *status_out = Some(device_status);
            -libc::EIO
        });
        Self { slot, result }
    }
}

impl Request {
    #[inline(always)]
    pub(super) fn direction(&self) -> Direction {
        match self.action {
            Action::Read => Direction::Read,
            Action::Write => Direction::Write,
            Action::Discard | Action::Punch => unreachable!("`engine::run` refuses such trims"),
        }
    }

    /// Whether a write must be on the medium before it completes.
    #[inline]
    pub(super) fn is_durable(&self) -> bool {
        self.flags & libc::RWF_DSYNC as u32 != 0
    }

    /// A read of no file is for the null engine.
    #[inline]
    pub fn read(file: Option<BorrowedFd<'_>>, offset: u64, length: u32) -> Self {
        let fd = file.map_or(-1, |file| file.as_raw_fd());
        let buffer = std::ptr::null_mut();
        Self {
            action: Action::Read,
            fd,
            offset,
            length,
            buffer,
            flags: 0,
            slot: 0,
            priority: 0,
            is_async: false,
        }
    }

    #[inline]
    pub fn permitted(action: Action, permit: &WritePermit, offset: u64, length: u32) -> Self {
        Self { action, ..Self::read(permit.file_for(offset, length.into()), offset, length) }
    }

    /// Says where the data lies, and by which number the completion will be known.
    #[inline]
    pub fn with_buffer(self, slot: u32, buffer: *mut u8, flags: u32) -> Self {
        Self { slot, buffer, flags, ..self }
    }

    #[inline]
    pub fn with_handling(self, priority: u16, is_async: bool) -> Self {
        Self { priority, is_async, ..self }
    }

    #[cfg(test)]
    pub fn place(&self) -> (u64, u32, u32) {
        (self.offset, self.length, self.slot)
    }
}
