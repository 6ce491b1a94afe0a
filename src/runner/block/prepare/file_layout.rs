//! Makes a named file anew, off the clock.

use super::untimed_io::write_range;
use crate::failure::Result;
use crate::meter::OnProgress;
use crate::plan::{Layout, Reserve};
use crate::runner::block::data::pattern::PatternData;
use crate::runner::block::{data::payload, request_error, splitmix64};
use crate::sys::signal;
use crate::target::Volume;

/// A file that is cut short by an error or a signal is left empty, or a later run would take its
/// holes for data.
pub fn lay_out(volume: &Volume, layout: &Layout, key: u64, progress: OnProgress) -> Result<()> {
    let outcome = reserve(volume, layout).and_then(|()| fill(volume, layout, key, progress));
    if outcome.is_err() || signal::interrupted().is_some() {
        let _ = volume.handle(0, false).empty(0);
    }
    outcome
}

fn reserve(volume: &Volume, layout: &Layout) -> Result<()> {
    let (handle, length) = (volume.handle(0, false), layout.length.0);
    let initial_length = if layout.reserve == Reserve::Hole { length } else { 0 };
    let reserved = handle.empty(initial_length).and_then(|()| match layout.reserve {
        Reserve::Allocate => handle.preallocate(&(0..length)),
        Reserve::AllocateBeyondEnd => handle.preallocate_beyond_end(length),
        Reserve::Nothing | Reserve::Hole => Ok(()),
    });
    // As in fio, a filesystem that cannot reserve space is no obstacle.
    let reserved = reserved.or_else(|error| match error.raw_os_error() {
        Some(libc::EOPNOTSUPP) => handle.empty(layout.present_length().0),
        _ => Err(error),
    });
    reserved.map_err(|error| request_error::of_call(format_args!("lay out {}", volume.name), error))
}

fn fill(volume: &Volume, layout: &Layout, key: u64, progress: OnProgress) -> Result<()> {
    if layout.filled.0 == 0 {
        return Ok(());
    }
    let pattern =
        layout.buffer_pattern.as_ref().map(|pattern| PatternData::new(pattern, layout.data));
    let make = |data: &mut [u8], offset| match &pattern {
        Some(pattern) => pattern.fill(data, offset, splitmix64(key)),
        None => payload::fill(data, offset, splitmix64(key), layout.data.into()),
    };
    write_range(volume, 0..layout.filled.0, make, |chunk| progress(chunk.end))
}
