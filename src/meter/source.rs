//! Where counters come from. A new source implements this in a file of its own, and joins the list
//! in `Meter::under`, or in `Meter::new` if it needs more than files.

use std::time::Duration;

use crate::record::HostCounters;

/// All calls are on the meter's own thread, whose time is never billed.
pub trait Source {
    /// Takes the first reading, just before the load starts.
    fn start(&mut self);

    /// Called whenever the meter wakes. Returns how soon it must be called again, if that matters.
    fn poll(&mut self) -> Option<Duration> {
        None
    }

    /// The load's clock has stopped. Its deferred work is still to come.
    fn stop(&mut self, _elapsed: Duration) {}

    /// Takes the last reading. `host` has the counters of the scheduler and of earlier sources.
    fn finish(&mut self, host: &mut HostCounters);
}

/// How far a counter moved. Some are 32 bits wide and wrap, and a device that comes back starts
/// again from zero.
pub fn advance(before: u64, after: u64) -> u64 {
    match after.checked_sub(before) {
        Some(moved) => moved,
        None if (after.wrapping_sub(before) as i32) >= 0 => {
            after.wrapping_sub(before) as u32 as u64
        }
        None => after,
    }
}
