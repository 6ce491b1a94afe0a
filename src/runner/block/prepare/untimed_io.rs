//! Reads and writes off the clock, a chunk at a time.

use std::ops::Range;

use crate::engine::{self, Action, Direction, Request};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Pages};
use crate::runner::block::{buffers, request_error};
use crate::runner::{RequestKind, io_timeout::PendingIo};
use crate::sys::{memory::Mapping, signal};
use crate::target::{Handle, Volume};

const CHUNK: Bytes = Bytes::mib(1);

pub struct ChunkBuffer(Mapping);

impl ChunkBuffer {
    pub fn new(range: &Range<u64>) -> Result<Self> {
        let length = CHUNK.min(Bytes(range.end - range.start));
        let mapping = buffers::zeroed(None, length.0 as usize, Pages::cheapest_for(length));
        mapping.map(Self).map_err(|error| Failure::io("allocate a buffer", error))
    }

    pub fn sized_for(&mut self, chunk: &Range<u64>) -> &mut [u8] {
        // SAFETY: the mapping is ours, and only this method reaches it.
        let buffer = unsafe { std::slice::from_raw_parts_mut(self.0.start(), self.0.length()) };
        &mut buffer[..(chunk.end - chunk.start) as usize]
    }
}

/// Ends early on a signal.
pub fn chunks(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts =
        range.clone().step_by(CHUNK.0 as usize).take_while(|_| signal::interrupted().is_none());
    starts.map(move |start| start..range.end.min(start + CHUNK.0))
}

/// Writes `range` with what `make` puts in each chunk, given its offset. `done` hears of each.
pub fn write_range(
    volume: &Volume,
    range: Range<u64>,
    make: impl Fn(&mut [u8], u64),
    mut done: impl FnMut(Range<u64>),
) -> Result<()> {
    let mut buffer = ChunkBuffer::new(&range)?;
    for chunk in chunks(range.clone()) {
        let data = buffer.sized_for(&chunk);
        make(data, chunk.start);
        transfer_direct(Direction::Write, volume, data, chunk.start)?;
        done(chunk);
    }
    write_back(volume, &range)?;
    let _pending = PendingIo::flush(&volume.name).track();
    let closed = volume.handle(0, false).close_copy();
    closed.map_err(|error| request_error::of_call(format_args!("close {}", volume.name), error))
}

pub fn write_back(volume: &Volume, range: &Range<u64>) -> Result<()> {
    let (handle, name) = (volume.handle(0, false), &volume.name);
    let _pending = PendingIo::flush(name).track();
    let written = handle.write_back(range);
    if handle.defers_past_flush {
        handle.sync_filesystem();
    }
    written.map_err(|error| request_error::of_call(format_args!("write out {name}"), error))
}

/// Goes past the page cache, if the range is aligned for that.
pub fn transfer_direct(
    direction: Direction,
    volume: &Volume,
    data: &mut [u8],
    start: u64,
) -> Result<()> {
    let handle = volume.handle(0, volume.takes_direct(&(start..start + data.len() as u64)));
    transfer(direction, handle, data, start, &volume.name)
}

pub fn transfer(
    direction: Direction,
    handle: &Handle,
    data: &mut [u8],
    start: u64,
    name: &str,
) -> Result<()> {
    let mut moved = 0;
    while moved < data.len() {
        let (offset, rest) = (start + moved as u64, &mut data[moved..]);
        let length = rest.len() as u32;
        let (kind, request) = if direction == Direction::Read {
            (RequestKind::Read, Request::read(Some(handle.fd()), offset, length))
        } else if let Some(permit) = &handle.permit {
            (RequestKind::Write, Request::permitted(Action::Write, permit, offset, length))
        } else {
            return Err(Failure::refused(format!("{name} may not be written"), "see --destroy"));
        };
        let _pending = PendingIo::request(kind, offset, Bytes(length.into()), name).track();
        // SAFETY: `rest` is borrowed for the length of the call.
        match unsafe { engine::perform(request.with_buffer(0, rest.as_mut_ptr(), 0)) }.result {
            result @ 1.. => moved += result as usize,
            // A new file ends where its writes did, or earlier if the last was lost.
            0 if kind == RequestKind::Read => {
                rest.fill(0);
                break;
            }
            result => return Err(request_error::of_result(kind, offset, result, name)),
        }
    }
    Ok(())
}
