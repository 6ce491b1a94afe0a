//! SCSI commands through `SG_IO`, as `<scsi/sg.h>` declares it.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, ptr};

use super::sense::Sense;
use super::{checked, ioctl};

pub(super) const SG_IO: u32 = 0x2285;
pub(super) const SG_SET_RESERVED_SIZE: u32 = 0x2275;
pub(super) const SG_GET_RESERVED_SIZE: u32 = 0x2272;
pub(super) const TO_DEVICE: i32 = -2;
pub(super) const FROM_DEVICE: i32 = -3;

pub const FLAG_DIRECT_IO: u32 = 0x1;
pub const FLAG_MMAP_IO: u32 = 0x4;
/// Without this flag, sg puts each command at the head of the queue.
pub const FLAG_AT_TAIL: u32 = 0x10;

/// A reset or a changed setting is reported once, in place of carrying out a command.
pub const MAX_UNIT_ATTENTIONS: u8 = 10;
const TIMEOUT_MS: u32 = 120_000;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    interface: i32,
    direction: i32,
    command_length: u8,
    sense_room: u8,
    vector_count: u16,
    pub(super) length: u32,
    data: *mut u8,
    command: *const u8,
    pub(super) sense: *mut u8,
    timeout_ms: u32,
    pub(super) flags: u32,
    /// The tag comes back with the answer.
    pub tag: i32,
    user: *mut u8,
    pub(super) status: u8,
    masked_status: u8,
    message_status: u8,
    sense_length: u8,
    pub(super) host_status: u16,
    driver_status: u16,
    pub(super) residue: i32,
    duration_ms: u32,
    pub(super) info: u32,
}

/// A command, and room for what the device has to say about it.
#[derive(Clone, Copy, Default)]
pub struct Command {
    bytes: [u8; 16],
    length: u8,
    writes: bool,
    sense: [u8; 32],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Moved(u32),
    UnitAttention(Sense),
    Refused(Sense),
    /// The command failed without sense data, for this reason.
    Lost(String),
}

impl Command {
    fn new(bytes: &[u8], writes: bool) -> Self {
        let mut command = Self { length: bytes.len() as u8, writes, ..Self::default() };
        command.bytes[..bytes.len()].copy_from_slice(bytes);
        command
    }

    /// Uses the 10-byte form where that reaches, as some USB bridges know no other. `durable` is
    /// FUA.
    #[inline]
    pub fn transfer(writes: bool, lba: u64, sectors: u32, durable: bool) -> Self {
        let mut command = Self { writes, ..Self::default() };
        let (bytes, write_bit) = (&mut command.bytes, if writes { 0x02 } else { 0 });
        bytes[1] = if durable { 0x08 } else { 0 };
        if let (Ok(_), Ok(sectors)) =
            (u32::try_from(lba + u64::from(sectors)), u16::try_from(sectors))
        {
            (bytes[0], command.length) = (0x28 | write_bit, 10);
            bytes[2..6].copy_from_slice(&(lba as u32).to_be_bytes());
            bytes[7..9].copy_from_slice(&sectors.to_be_bytes());
        } else {
            (bytes[0], command.length) = (0x88 | write_bit, 16);
            bytes[2..10].copy_from_slice(&lba.to_be_bytes());
            bytes[10..14].copy_from_slice(&sectors.to_be_bytes());
        }
        command
    }

    /// The header points into this command, which must stay where it is until it is answered.
    #[inline]
    pub fn header(&mut self, data: *mut u8, length: u32, flags: u32) -> Header {
        Header {
            direction: if self.writes { TO_DEVICE } else { FROM_DEVICE },
            command_length: self.length,
            sense_room: self.sense.len() as u8,
            length,
            data,
            command: self.bytes.as_ptr(),
            sense: self.sense.as_mut_ptr(),
            timeout_ms: TIMEOUT_MS,
            flags,
            ..Header::BLANK
        }
    }

    /// That the call succeeded says nothing of the command.
    #[inline]
    pub fn answer(&self, header: &Header) -> Answer {
        const SENSE_IS_THERE: u16 = 0x08;
        let moved = Answer::Moved(header.length.saturating_sub(header.residue.max(0) as u32));
        if header.status == 0
            && header.host_status == 0
            && header.driver_status & !SENSE_IS_THERE == 0
        {
            return moved;
        }
        match Sense::parse(&self.sense[..usize::from(header.sense_length).min(self.sense.len())]) {
            Some(sense) if sense.is_recovered() => moved,
            Some(sense) if sense.is_unit_attention() => Answer::UnitAttention(sense),
            Some(sense) => Answer::Refused(sense),
            None => Answer::Lost(super::sense::without_sense(header.status, header.host_status)),
        }
    }

    /// Runs the command and waits for it, again if the device only wanted attention.
    ///
    /// # Safety
    /// `data` must hold `length` bytes that are lent to this call, unless `flags` map the data.
    #[inline]
    pub unsafe fn run(
        &mut self,
        node: BorrowedFd<'_>,
        data: *mut u8,
        length: u32,
        flags: u32,
    ) -> io::Result<Answer> {
        let mut attentions = 0;
        loop {
            let mut header = self.header(data, length, flags);
            // SAFETY: the header points at this command and at the caller's data.
            unsafe { ioctl(node, SG_IO, &raw mut header) }?;
            match self.answer(&header) {
                Answer::UnitAttention(_) if attentions < MAX_UNIT_ATTENTIONS => attentions += 1,
                answer => return Ok(answer),
            }
        }
    }

    fn run_checked(mut self, node: BorrowedFd<'_>, data: &mut [u8]) -> io::Result<()> {
        // SAFETY: `data` is borrowed for the length of the call.
        match unsafe { self.run(node, data.as_mut_ptr(), data.len() as u32, 0) }? {
            Answer::Moved(_) => Ok(()),
            Answer::UnitAttention(sense) | Answer::Refused(sense) => {
                Err(io::Error::other(sense.to_string()))
            }
            Answer::Lost(why) => Err(io::Error::other(why)),
        }
    }
}

impl Header {
    // SAFETY: it holds only integers and raw pointers, for which zero is valid.
    pub const BLANK: Self = Self { interface: b'S' as i32, ..unsafe { std::mem::zeroed() } };

    /// Whether sg moved the data without copying it.
    pub fn was_direct(&self) -> bool {
        self.info & 0x6 == 0x2
    }

    /// Queues the command on a generic node.
    ///
    /// # Safety
    /// All that the header points at must stay in place until its answer is collected.
    #[inline]
    pub unsafe fn send(&self, node: BorrowedFd<'_>) -> io::Result<()> {
        let start = ptr::from_ref(self).cast();
        // SAFETY: the kernel reads one header, and the caller vouches for its pointers.
        checked(unsafe { libc::write(node.as_raw_fd(), start, size_of::<Self>()) }).map(drop)
    }

    /// Returns the header of a command that has ended.
    ///
    /// # Safety
    /// The kernel fills in the data and sense of that command, which must still be in place.
    #[inline]
    pub unsafe fn collect(node: BorrowedFd<'_>) -> io::Result<Self> {
        let mut header = Self::BLANK;
        let start = (&raw mut header).cast();
        // SAFETY: the kernel writes one header, and the caller vouches for the rest.
        checked(unsafe { libc::read(node.as_raw_fd(), start, size_of::<Self>()) })?;
        Ok(header)
    }
}

/// Sets the size of sg's own buffer, and returns what it was cut down to.
pub fn reserve(node: BorrowedFd<'_>, bytes: u32) -> io::Result<u32> {
    let mut size = bytes as libc::c_int;
    for request in [SG_SET_RESERVED_SIZE, SG_GET_RESERVED_SIZE] {
        // SAFETY: each call reads or writes one integer.
        unsafe { ioctl(node, request, &raw mut size) }?;
    }
    Ok(size as u32)
}

#[derive(Clone, Copy)]
pub struct ModeBit {
    page: u8,
    byte: usize,
    mask: u8,
}

impl ModeBit {
    pub const WRITE_CACHE: Self = Self { page: 0x08, byte: 2, mask: 0x04 };
    pub const CAN_COMPRESS: Self = Self { page: 0x0f, byte: 2, mask: 0x40 };
    pub const COMPRESSES: Self = Self { page: 0x0f, byte: 2, mask: 0x80 };

    pub fn get(self, node: BorrowedFd<'_>) -> io::Result<bool> {
        Ok(self.page(node)?[self.byte] & self.mask != 0)
    }

    /// Changes the current value only. The saved one, which outlasts a power cycle, stays as it is.
    pub fn set(self, node: BorrowedFd<'_>, on: bool) -> io::Result<()> {
        const STANDARD_PAGES_UNSAVED: u8 = 0x10;
        let mut page = self.page(node)?;
        page[0] &= 0x3f;
        page[self.byte] =
            if on { page[self.byte] | self.mask } else { page[self.byte] & !self.mask };
        let mut data = [&[0; 4][..], &page].concat();
        Command::new(&[0x15, STANDARD_PAGES_UNSAVED, 0, 0, data.len() as u8, 0], true)
            .run_checked(node, &mut data)
    }

    fn page(self, node: BorrowedFd<'_>) -> io::Result<Vec<u8>> {
        const NO_BLOCK_DESCRIPTORS: u8 = 0x08;
        let mut data = [0; 192];
        Command::new(&[0x1a, NO_BLOCK_DESCRIPTORS, self.page, 0, data.len() as u8, 0], false)
            .run_checked(node, &mut data)?;
        let rest = data.get(4 + usize::from(data[3])..).unwrap_or_default();
        let page = rest.get(1).and_then(|&length| rest.get(..2 + usize::from(length)));
        let page = page.filter(|page| page[0] & 0x3f == self.page && page.len() > self.byte);
        page.map(<[u8]>::to_vec).ok_or_else(|| io::Error::other("the device has no such setting"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_switch_to_the_long_form_where_the_short_one_ends() {
        let bytes = |command: Command| command.bytes[..command.length.into()].to_vec();
        assert_eq!(
            bytes(Command::transfer(false, 0x0102_0304, 0x0506, false)),
            [0x28, 0, 1, 2, 3, 4, 0, 5, 6, 0]
        );
        let far = bytes(Command::transfer(true, 0x01_0000_0002, 8, true));
        assert_eq!(far, [0x8a, 0x08, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 8, 0, 0]);
        assert_eq!(Command::transfer(false, u32::MAX.into(), 2, false).length, 16);
        assert_eq!(Command::transfer(false, 0, 0x1_0000, false).length, 16);
    }
}
