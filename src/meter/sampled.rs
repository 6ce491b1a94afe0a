//! A load with the profiler running beside it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::calls::CallTracer;
use super::profiler::{self, LONGEST_BETWEEN_DRAINS, Profiler};
use super::{Load, LoadTime, Processes};
use crate::failure::Result;
use crate::record::{CallTrace, Profile};

pub struct Sampled<'a> {
    load: &'a mut dyn Load,
    profiler: &'a mut Profiler,
    calls: Option<CallTracer>,
    drained: Instant,
}

impl<'a> Sampled<'a> {
    /// A load that starts processes has their system calls traced too.
    pub fn new(load: &'a mut dyn Load, profiler: &'a mut Profiler) -> Result<Self> {
        let calls = (load.processes() == Processes::Started).then(CallTracer::open).transpose()?;
        Ok(Self { load, profiler, calls, drained: Instant::now() })
    }

    pub fn finish(self) -> (Profile, Option<CallTrace>) {
        self.profiler.drain();
        (self.profiler.profile(), self.calls.map(|calls| calls.finish(&self.profiler.symbols)))
    }
}

impl Load for Sampled<'_> {
    fn arm(&mut self) -> Result<()> {
        self.load.arm()
    }

    fn start(&mut self) -> Result<()> {
        self.profiler.switch(true);
        self.load.start()
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let tracer_pause = self.calls.as_ref().map_or(at_most, CallTracer::pause);
        let is_done = self.load.wait(at_most.min(tracer_pause).min(LONGEST_BETWEEN_DRAINS / 2));
        self.calls.iter_mut().for_each(|calls| calls.drain(&self.profiler.symbols));
        if is_done || self.drained.elapsed() >= LONGEST_BETWEEN_DRAINS / 2 {
            self.drained = Instant::now();
            self.profiler.drain();
        }
        is_done
    }

    /// This thread is billed while it settles, and may block for long, so another one drains.
    fn settle(&mut self) {
        self.profiler.drain();
        self.profiler.meter_threads.remove(&profiler::this_thread());
        let (settling, settled) = mpsc::channel::<()>();
        let Self { load, profiler, .. } = self;
        std::thread::scope(|scope| {
            // Without the thread, samples are lost and counted as such.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                profiler.meter_threads.insert(profiler::this_thread());
                while settled.recv_timeout(LONGEST_BETWEEN_DRAINS) == Err(RecvTimeoutError::Timeout)
                {
                    profiler.drain();
                }
            });
            load.settle();
            drop(settling);
        });
        self.profiler.switch(false);
    }

    fn cut_short(&mut self) {
        self.load.cut_short();
    }

    fn is_cut_short(&self) -> bool {
        self.load.is_cut_short()
    }

    fn bytes_so_far(&self) -> u64 {
        self.load.bytes_so_far()
    }

    fn processes(&self) -> Processes {
        self.load.processes()
    }

    fn pids(&self) -> Vec<u32> {
        self.load.pids()
    }

    fn time(&mut self) -> LoadTime {
        self.load.time()
    }
}
