//! The load of a rest, which does nothing.

use std::time::{Duration, Instant};

use super::{DirtyData, Load};
use crate::failure::Result;
use crate::sys::signal;

pub(super) struct IdleLoad<'a> {
    duration: Duration,
    until: Instant,
    /// The flush that ends a trial, which also writes out what other programs have left.
    flush: Option<&'a dyn Fn()>,
    before: Option<DirtyData>,
}

impl<'a> IdleLoad<'a> {
    pub(super) fn new(duration: Duration, flush: Option<&'a dyn Fn()>) -> Self {
        Self { duration, until: Instant::now(), flush, before: None }
    }
}

impl Load for IdleLoad<'_> {
    fn is_rest(&self) -> bool {
        true
    }

    fn start(&mut self) -> Result<()> {
        self.before = self.flush.and_then(|_| DirtyData::now());
        self.until = Instant::now() + self.duration;
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        std::thread::sleep(at_most.min(self.until.saturating_duration_since(Instant::now())));
        let is_over = Instant::now() >= self.until || signal::interrupted().is_some();
        // A flush with nothing to write still costs a little. A trial is longer than a rest, so that
        // cost would be taken out of it several times over.
        if is_over
            && let Some(before) = self.before
            && DirtyData::now().is_some_and(|now| now.dirtied_bytes == before.dirtied_bytes)
        {
            self.flush = None;
        }
        is_over
    }

    fn settle(&mut self) {
        self.flush.inspect(|flush| flush());
    }
}
