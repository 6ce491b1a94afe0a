//! NVMe commands through the driver's passthrough, as `<linux/nvme_ioctl.h>` declares it.

use std::io;
use std::os::fd::BorrowedFd;

use super::ioctl;

pub(super) const IOCTL_ID: u32 = 0x4e40;
pub(super) const IOCTL_ADMIN64: u32 = 0xc050_4e47;
pub(super) const IOCTL_IO64: u32 = 0xc050_4e48;
pub const URING_IO: u32 = 0xc048_4e80;

/// A command's count of sectors is 16 bits wide, and starts at one.
pub const MAX_SECTORS: u64 = 1 << 16;
const IDENTIFY: u8 = 0x06;
const SET_FEATURES: u8 = 0x09;
const GET_FEATURES: u8 = 0x0a;
const WRITE_CACHE_FEATURE: u32 = 0x06;

/// `nvme_passthru_cmd64`. io_uring takes the same, without the result.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Command {
    opcode: u8,
    flags: u8,
    reserved: u16,
    pub(super) namespace: u32,
    early_words: [u32; 2],
    metadata: u64,
    pub(super) data: u64,
    metadata_length: u32,
    pub(super) length: u32,
    /// These are the command's words 10 to 15.
    pub(super) words: [u32; 6],
    timeout_ms: u32,
    padding: u32,
    pub(super) result: u64,
}

impl Command {
    /// `durable` is FUA. The kernel does not hold `length` against `sectors`.
    #[inline]
    pub fn transfer(
        writes: bool,
        namespace: u32,
        (lba, sectors): (u64, u32),
        durable: bool,
        data: *mut u8,
        length: u32,
    ) -> Self {
        let words =
            [lba as u32, (lba >> 32) as u32, (sectors - 1) | u32::from(durable) << 30, 0, 0, 0];
        let opcode = if writes { 0x01 } else { 0x02 };
        Self { opcode, namespace, data: data as u64, length, words, ..Self::default() }
    }

    #[inline]
    pub fn bytes(self) -> [u8; 80] {
        // SAFETY: the structure is integers only, with no padding.
        unsafe { std::mem::transmute(self) }
    }

    /// Returns the controller's status, which is zero for success.
    ///
    /// # Safety
    /// The command's data must be lent to this call.
    #[inline]
    pub unsafe fn run(mut self, node: BorrowedFd<'_>) -> io::Result<u32> {
        // SAFETY: the kernel reads and writes one command, and the caller vouches for its data.
        Ok(unsafe { ioctl(node, IOCTL_IO64, &raw mut self) }? as u32)
    }

    /// # Safety
    /// The command's data must be lent to this call.
    unsafe fn run_admin(mut self, node: BorrowedFd<'_>) -> io::Result<u64> {
        // SAFETY: the kernel reads and writes one command, and the caller vouches for its data.
        match unsafe { ioctl(node, IOCTL_ADMIN64, &raw mut self) }? {
            0 => Ok(self.result),
            status => Err(io::Error::other(describe(status as u32))),
        }
    }
}

fn write_cache_feature(node: BorrowedFd<'_>, opcode: u8, value: u32) -> io::Result<u64> {
    let words = [WRITE_CACHE_FEATURE, value, 0, 0, 0, 0];
    // SAFETY: the command has no data.
    unsafe { Command { opcode, words, ..Command::default() }.run_admin(node) }
}

pub fn namespace(node: BorrowedFd<'_>) -> io::Result<u32> {
    // SAFETY: the call takes no pointers.
    Ok(unsafe { ioctl(node, IOCTL_ID, std::ptr::null::<u8>()) }? as u32)
}

/// Returns the bytes of data, and of metadata, in each sector of the namespace's present format.
pub fn format(node: BorrowedFd<'_>, namespace: u32) -> io::Result<(u64, u16)> {
    let mut identity = [0; 4096];
    let (data, length) = (identity.as_mut_ptr() as u64, identity.len() as u32);
    let identify = Command { opcode: IDENTIFY, namespace, data, length, ..Command::default() };
    // SAFETY: `identity` is that long, and outlives the call.
    unsafe { identify.run_admin(node) }?;
    let index = usize::from(identity[26] & 0x0f | (identity[26] & 0x60) >> 1);
    let entry = &identity[128 + 4 * index..];
    Ok((1 << entry[2].min(63), u16::from_le_bytes([entry[0], entry[1]])))
}

pub fn write_cache(node: BorrowedFd<'_>) -> io::Result<bool> {
    write_cache_feature(node, GET_FEATURES, 0).map(|value| value & 1 == 1)
}

/// Changes the current value only. The saved one, which outlasts a power cycle, stays as it is.
pub fn set_write_cache(node: BorrowedFd<'_>, on: bool) -> io::Result<()> {
    write_cache_feature(node, SET_FEATURES, on.into()).map(drop)
}

pub fn describe(status: u32) -> String {
    // The higher bits only advise on retrying.
    let code = status & 0x7ff;
    let words = match code {
        0x001 => "Invalid Command Opcode",
        0x002 => "Invalid Field in Command",
        0x004 => "Data Transfer Error",
        0x006 => "Internal Error",
        0x007 | 0x008 | 0x371 => "Command Aborted",
        0x00b => "Invalid Namespace or Format",
        0x020 => "Namespace Is Write Protected",
        0x080 => "LBA Out of Range",
        0x081 => "Capacity Exceeded",
        0x082 => "Namespace Not Ready",
        0x083 => "Reservation Conflict",
        0x10e => "Feature Not Changeable",
        0x182 => "Write to a Read-Only Range",
        0x1b8..=0x1bf => "Zone Error",
        0x280 => "Medium Error, write fault",
        0x281 => "Medium Error, unrecovered read error",
        0x282..=0x284 => "Protection Check Failed",
        0x286 => "Access Denied",
        0x287 => "Deallocated or Unwritten Block",
        0x300..=0x3ff => "Path Error",
        _ => "Command Failed",
    };
    format!("{words} (NVMe status {code:#05x})")
}
