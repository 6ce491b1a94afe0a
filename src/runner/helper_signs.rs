//! The signs of who works for another program.

use std::time::Duration;

use crate::meter::{Meter, WakeUpTracer};
use crate::target::OpenFiles;

pub struct HelperSigns {
    pub open_files: OpenFiles,
    pub wake_ups: Option<WakeUpTracer>,
}

impl HelperSigns {
    pub fn new(meter: &Meter) -> Self {
        let wake_ups = meter.may_trace().then(WakeUpTracer::open).and_then(|tracer| tracer.ok());
        Self { open_files: OpenFiles::default(), wake_ups }
    }

    /// Returns how soon it must be called again. `pids` gives the program's processes.
    pub(super) fn poll(&mut self, pids: impl Fn() -> Vec<u32>) -> Duration {
        self.wake_ups.as_mut().map_or(Duration::MAX, |tracer| tracer.poll(pids))
    }

    pub(super) fn pause(&mut self, pids: impl Fn() -> Vec<u32>) {
        self.wake_ups.iter_mut().for_each(|tracer| tracer.close_window(&pids));
    }
}
