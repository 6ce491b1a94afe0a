//! The binary events of blktrace, as `<linux/blktrace_api.h>` lays them out. Only the event that
//! queues a request is replayed.

use std::io::{self, BufRead, Read};

use super::{Parsed, Step};
use crate::plan::{Bytes, FlushWith};
use crate::runner::RequestKind;
use crate::sys::sysfs;

const EVENT_BYTES: usize = 48;
/// The last byte is the version, 7.
const MAGIC: u32 = 0x6561_7407;
const QUEUE: u64 = 1;
const ACTION_MASK: u64 = 0xff;
/// The categories are in the upper half of the action.
const WRITE: u64 = 1 << 17;
const FLUSH: u64 = 1 << 18;
const PASSTHROUGH: u64 = 1 << 25;
const NOTIFY: u64 = 1 << 26;
const DISCARD: u64 = 1 << 29;

pub struct Parser {
    is_big_endian: bool,
    pub entry_offset: u64,
    next_offset: u64,
    first_ns: Option<u64>,
    /// The latest device's number, and its path here.
    device: (Option<u64>, String),
}

impl Parser {
    /// Returns `None` unless `start` begins with an event.
    pub fn of(start: &[u8]) -> Option<Self> {
        let is_big_endian = start.starts_with(&MAGIC.to_be_bytes());
        let parser = Self {
            is_big_endian,
            entry_offset: 0,
            next_offset: 0,
            first_ns: None,
            device: (None, String::new()),
        };
        (is_big_endian || start.starts_with(&MAGIC.to_le_bytes())).then_some(parser)
    }

    pub(super) fn next(&mut self, source: &mut impl BufRead) -> Result<Option<Parsed<'_>>, String> {
        let cut_short = || "the trace ends in the middle of an event".to_owned();
        loop {
            self.entry_offset = self.next_offset;
            if source.fill_buf().map_err(|error| error.to_string())?.is_empty() {
                return Ok(None);
            }
            let mut event = [0; EVENT_BYTES];
            source.read_exact(&mut event).map_err(|_| cut_short())?;
            let field = |start: usize, length: usize| {
                let (bytes, append) = (event[start..start + length].iter(), |number, byte: &u8| {
                    number << 8 | u64::from(*byte)
                });
                if self.is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) }
            };
            let [magic, time_ns, sector, length, action, device, payload_bytes] =
                [(0, 4), (8, 8), (16, 8), (24, 4), (28, 4), (36, 4), (46, 2)]
                    .map(|(start, length)| field(start, length));
            if magic != u64::from(MAGIC) {
                return Err("no event begins here".to_owned());
            } else if io::copy(&mut source.take(payload_bytes), &mut io::sink()).ok()
                != Some(payload_bytes)
            {
                return Err(cut_short());
            }
            self.next_offset += EVENT_BYTES as u64 + payload_bytes;
            let step = match action {
                _ if action & ACTION_MASK != QUEUE || action & (NOTIFY | PASSTHROUGH) != 0 => {
                    continue;
                }
                // As in fio, any data that comes with a flush is left out.
                _ if action & FLUSH != 0 => Step::Flush(FlushWith::Fsync),
                _ if length == 0 => continue,
                _ if action & DISCARD != 0 => Step::Request(RequestKind::Trim),
                _ if action & WRITE != 0 => Step::Request(RequestKind::Write),
                _ => Step::Request(RequestKind::Read),
            };
            if self.device.0 != Some(device) {
                self.device = (Some(device), path_of(device));
            }
            let at_ns = time_ns.saturating_sub(*self.first_ns.get_or_insert(time_ns));
            let offset = sector.saturating_mul(Bytes::SECTOR.0);
            return Ok(Some(Parsed { at_ns, name: &self.device.1, step, offset, length }));
        }
    }
}

fn path_of(device: u64) -> String {
    let number = format!("{}:{}", device >> 20, device & 0xf_ffff);
    let facts = sysfs::text(format!("/sys/dev/block/{number}/uevent")).unwrap_or_default();
    let name = facts.lines().find_map(|line| line.strip_prefix("DEVNAME="));
    name.map_or(format!("/dev/block/{number}"), |name| format!("/dev/{name}"))
}
