//! What observes a load. A new source implements [`Source`] in a file of its own. If it costs next
//! to nothing it joins the list in `Meter::new`, and if it disturbs the load it gets an [`Observer`].

use std::time::Duration;

use super::Load;
use crate::plan::Switching;
use crate::record::{CpuCounters, HostCounters, Probe, Profile};

/// The meter calls these in order on its own thread, and never bills their time.
pub trait Source {
    /// Takes the first reading, just before the load starts.
    fn start(&mut self) {}

    /// Starts again, just after `finish`. A source may then count from its last reading.
    fn resume(&mut self) {
        self.start();
    }

    /// Runs whenever the meter wakes. Returns how soon it must run again, if that matters.
    fn poll(&mut self, _load: &dyn Load) -> Option<Duration> {
        None
    }

    /// Notes that the load's clock has stopped. Nothing is polled while the load settles.
    fn stop(&mut self, _elapsed: Duration) {}

    /// Notes that the load has settled.
    fn settled(&mut self) {}

    /// Takes the last reading. `measured` has the counters of the scheduler and of earlier sources.
    fn finish(&mut self, measured: &mut Measured);
}

/// A source that runs only in the trials that ask for it.
#[derive(Clone, Copy, Debug)]
pub enum Observer {
    /// Idle-priority threads measure what is left of the machine.
    Spinners,
    /// Every program's clock is read after each slice of a load that follows this switching.
    Probe(Switching),
    /// The kernel's stacks are sampled, and the load's system calls and waits are traced.
    Profiler,
}

/// What the sources saw of one load.
#[derive(Default)]
pub struct Measured {
    pub host: HostCounters,
    /// The meter knows no targets, so the caller fills them in.
    pub probe: Option<Probe>,
    pub profile: Option<Profile>,
}

/// Returns the source for counters that are only read before and after a load. If both readings
/// succeed, `save` gets them in that order.
pub fn before_and_after<T: 'static>(
    read: impl FnMut() -> Option<T> + 'static,
    save: impl Fn(T, T, &mut CpuCounters) + 'static,
) -> Box<dyn Source> {
    Box::new(BeforeAndAfter { read, save, before: None })
}

struct BeforeAndAfter<T, Read, Save> {
    read: Read,
    save: Save,
    before: Option<T>,
}

impl<T, Read, Save> Source for BeforeAndAfter<T, Read, Save>
where
    Read: FnMut() -> Option<T>,
    Save: Fn(T, T, &mut CpuCounters),
{
    fn start(&mut self) {
        self.before = (self.read)();
    }

    fn finish(&mut self, measured: &mut Measured) {
        if let Some((before, after)) = self.before.take().zip((self.read)()) {
            (self.save)(before, after, &mut measured.host.cpu);
        }
    }
}

/// Returns how far a counter moved. Some are 32 bits wide and wrap, and those of a device that
/// comes back start again from zero.
pub fn advance(before: u64, after: u64) -> u64 {
    match after.checked_sub(before) {
        Some(moved) => moved,
        None if (after.wrapping_sub(before) as i32) >= 0 => {
            after.wrapping_sub(before) as u32 as u64
        }
        None => after,
    }
}
