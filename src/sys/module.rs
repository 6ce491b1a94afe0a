//! iotoll's own kernel module, as `kernel/iotoll.h` declares and explains it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rustix::ioctl::opcode;

use super::ioctl;
use super::memory::Mapping;

pub const NODE: &str = "/dev/iotoll";
pub const VERSION: u32 = 1;
pub const MAX_REQUEST_BYTES: u64 = 64 << 20;
pub const MAX_BUFFER_BYTES: u64 = 1 << 30;

pub const REQUEST_DURABLE: u8 = 1;
pub const ORDER_SHUFFLED: u64 = 1;
pub const ORDER_REPLAYS: u64 = 2;
pub const RUN_DURABLE: u16 = 1;
pub const RUN_STAMP: u16 = 2;
pub const ALL_READS: u64 = 1 << 32;

pub(super) const SLOT_ALIGN: usize = 4096;
pub(super) const BUCKET_BITS: usize = 7;
const BUCKETS: usize = 38 << BUCKET_BITS;
const MARKS: usize = 256;

const GROUP: u8 = 0xb9;
pub(super) const GET_VERSION: u32 = opcode::none(GROUP, 0xe0) as _;
pub(super) const ATTACH: u32 = opcode::write::<Attach>(GROUP, 0xe1) as _;
pub(super) const EXCHANGE: u32 = opcode::write::<Exchange>(GROUP, 0xe2) as _;
pub(super) const RUN: u32 = opcode::read_write::<Run>(GROUP, 0xe3) as _;
pub(super) const GET_TALLY: u32 = opcode::none(GROUP, 0xe4) as _;

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Entry {
    Bio,
    Scsi,
    Queue,
}

pub const READ: u8 = 0;
pub const WRITE: u8 = 1;
pub const FLUSH: u8 = 2;

#[repr(C)]
pub struct Attach {
    pub version: u32,
    pub entry: Entry,
    pub fd: i32,
    pub claim_fd: i32,
    pub write_start: u64,
    pub write_end: u64,
    pub slots: u32,
    pub max_request_bytes: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub offset: u64,
    pub length: u32,
    pub slot: u16,
    pub op: u8,
    pub flags: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Completion {
    pub request: Request,
    pub error: i32,
    pub scsi_result: u32,
    pub sense: [u8; 32],
}

#[repr(C)]
pub(super) struct Exchange {
    pub requests: u64,
    pub completions: u64,
    pub timeout_ns: i64,
    pub count: u32,
    reserved: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct Order {
    pub first_offset: u64,
    pub stride_bytes: u64,
    pub blocks: u64,
    pub pass_ios: u64,
    pub pass_start: u64,
    pub flags: u64,
    pub key: u64,
    pub cursor: u64,
    pub pass_issued: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct Run {
    pub order: Order,
    pub ios: u64,
    pub elapsed_ns: u64,
    pub deadline_ns: u64,
    pub read_share: u64,
    pub flush_after: u64,
    /// [`Channel::run`] fills in these two addresses.
    pub stop: u64,
    pub progress: u64,
    pub length: u32,
    pub depth: u16,
    pub flags: u16,
    pub dice: u64,
    pub issued: u64,
    pub unflushed: u64,
    pub failure: Completion,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Totals {
    pub ios: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Stream {
    pub totals: Totals,
    pub sum_ns: u64,
    pub max_ns: u64,
    pub(super) marks: [Totals; MARKS],
    pub(super) buckets: [u64; BUCKETS],
}

#[repr(C)]
pub struct Tally {
    pub(super) interval_ns: u64,
    pub(super) marks: u64,
    pub longest_gap_ns: u64,
    pub streams: [Stream; 3],
}

impl Completion {
    /// Returns what `read` would: the bytes moved, none past the end, or an error number negated.
    #[inline]
    pub fn result(&self) -> i32 {
        match -self.error {
            0 => self.request.length as i32,
            libc::ERANGE => 0,
            _ => self.error,
        }
    }
}

impl Stream {
    /// Returns the lowest latency and the count of each bucket that is in use.
    pub fn latencies(&self) -> impl Iterator<Item = (u64, u64)> {
        let used = self.buckets.iter().enumerate().filter(|(_, count)| **count > 0);
        used.map(|(index, count)| {
            let shift = (index >> BUCKET_BITS).saturating_sub(1);
            (((index - (shift << BUCKET_BITS)) as u64) << shift, *count)
        })
    }
}

impl Tally {
    /// Returns the totals of one of its streams at the end of an interval of the trial.
    pub fn totals_at(&self, stream: &Stream, elapsed_ns: u64) -> Totals {
        let intervals = (elapsed_ns / self.interval_ns).max(1);
        *stream.marks[..self.marks as usize].get(intervals as usize - 1).unwrap_or(&stream.totals)
    }
}

/// An open handle of the module.
pub struct Channel(File);

impl Channel {
    /// Opening the node never loads the module, which has no alias that could ask for it.
    pub fn open() -> io::Result<Self> {
        File::options().read(true).write(true).open(NODE).map(Self)
    }

    pub fn is_loaded() -> bool {
        Path::new("/sys/module/iotoll").exists()
    }

    pub fn version(&self) -> io::Result<u32> {
        // SAFETY: the call takes no argument.
        Ok(unsafe { ioctl(self.0.as_fd(), GET_VERSION, std::ptr::null::<u8>()) }? as u32)
    }

    /// Returns the buffers of all slots.
    pub fn attach(&self, mut attach: Attach) -> io::Result<Mapping> {
        // SAFETY: the kernel reads one such structure, which holds no addresses.
        unsafe { ioctl(self.0.as_fd(), ATTACH, &raw mut attach) }?;
        let slot_bytes = (attach.max_request_bytes as usize).next_multiple_of(SLOT_ALIGN);
        Mapping::of_file(self.0.as_fd(), slot_bytes * attach.slots as usize, true)
    }

    /// Returns how many of `completions` it filled.
    ///
    /// # Safety
    /// `completions` must have room for every slot. The buffer of each request's slot must be left
    /// alone until it completes.
    #[inline]
    pub unsafe fn submit_and_wait(
        &self,
        requests: &[Request],
        completions: &mut [Completion],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let mut exchange = Exchange {
            requests: requests.as_ptr() as u64,
            completions: completions.as_mut_ptr() as u64,
            timeout_ns: timeout.map_or(-1, |timeout| timeout.as_nanos() as i64),
            count: requests.len() as u32,
            reserved: 0,
        };
        // SAFETY: the requests are borrowed, and the caller vouches for the rest.
        unsafe { ioctl(self.0.as_fd(), EXCHANGE, &raw mut exchange) }
    }

    /// # Safety
    /// All the buffers must be left alone until it returns.
    pub unsafe fn run(
        &self,
        run: &mut Run,
        stop: &AtomicBool,
        progress_bytes: &AtomicU64,
    ) -> io::Result<()> {
        run.stop = stop.as_ptr() as u64;
        run.progress = progress_bytes.as_ptr() as u64;
        // SAFETY: both addresses are borrowed, and the kernel reaches each in one access.
        unsafe { ioctl(self.0.as_fd(), RUN, &raw mut *run) }.map(drop)
    }

    pub fn tally(&self) -> io::Result<Box<Tally>> {
        let mut tally = Box::<Tally>::new_uninit();
        // SAFETY: the kernel fills one whole tally, which holds only numbers.
        unsafe { ioctl(self.0.as_fd(), GET_TALLY, tally.as_mut_ptr()).map(|_| tally.assume_init()) }
    }
}
