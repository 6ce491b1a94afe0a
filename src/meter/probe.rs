//! Reads every program's CPU clock after each slice of a probe.

use std::time::{Duration, Instant};

use super::Load;
use super::source::{Measured, Source};
use crate::plan::Switching;
use crate::record::{Probe, ProbedProcess, Slice};
use crate::sys::cpu;

/// A process that has not run in so many slices with the load on is not read again. Most have not,
/// and reading thousands would take longer than a slice.
const SLICES_TO_GIVE_UP: f64 = 4.0;

pub struct Clocks {
    /// Each process is paired with the latest reading of its clock.
    processes: Vec<(ProbedProcess, u64)>,
    slices: Vec<Slice>,
    read_at: Instant,
}

impl Clocks {
    pub fn start(pids: &[u32]) -> Self {
        let process =
            |&pid| Some((ProbedProcess { pid, cpu_ns: Vec::new() }, cpu::process_ns(pid)?));
        let processes = pids.iter().filter_map(process).collect();
        Self { processes, slices: Vec::new(), read_at: Instant::now() }
    }

    pub fn end_slice(&mut self, on_share: f64) {
        let began = std::mem::replace(&mut self.read_at, Instant::now());
        self.slices.push(Slice { seconds: (self.read_at - began).as_secs_f64(), on_share });
        let slices_on: f64 = self.slices.iter().map(|slice| slice.on_share).sum();
        self.processes.retain_mut(|(process, latest_ns)| {
            let Some(now_ns) = cpu::process_ns(process.pid) else { return false };
            process.cpu_ns.push(now_ns.saturating_sub(std::mem::replace(latest_ns, now_ns)));
            slices_on < SLICES_TO_GIVE_UP || process.cpu_ns.iter().any(|&ns| ns > 0)
        });
    }

    pub fn finish(self, targets: Vec<String>) -> Probe {
        let ran_often = |process: &ProbedProcess| {
            4 * process.cpu_ns.iter().filter(|&&ns| ns > 0).count() >= self.slices.len()
        };
        let processes = self.processes.into_iter().map(|(process, _)| process).filter(ran_often);
        Probe { targets, processes: processes.collect(), slices: self.slices }
    }
}

/// Reads the clocks beside a load that follows `switching` by itself.
pub struct SliceReader {
    switching: Switching,
    pids: Vec<u32>,
    clocks: Option<Clocks>,
    started: Instant,
    /// The time from the start to the latest reading.
    read_after: Duration,
}

impl SliceReader {
    pub fn new(switching: Switching, pids: Vec<u32>) -> Self {
        Self { switching, pids, clocks: None, started: Instant::now(), read_after: Duration::ZERO }
    }

    /// Returns when the present slice ends, counted from the start, unless the last one is over.
    fn due(&self) -> Option<Duration> {
        let slice = self.switching.slice_at(self.read_after);
        (slice < Switching::SLICES).then(|| self.switching.slice * (slice + 1))
    }

    fn read_if_due(&mut self) {
        let elapsed = self.started.elapsed();
        if self.due().is_some_and(|due| elapsed >= due) {
            let before = std::mem::replace(&mut self.read_after, elapsed);
            let on = self.switching.time_on(elapsed) - self.switching.time_on(before);
            let on_share = on.div_duration_f64(elapsed - before);
            self.clocks.iter_mut().for_each(|clocks| clocks.end_slice(on_share));
        }
    }
}

impl Source for SliceReader {
    fn start(&mut self) {
        (self.clocks, self.started) = (Some(Clocks::start(&self.pids)), Instant::now());
    }

    fn poll(&mut self, _: &dyn Load) -> Option<Duration> {
        self.read_if_due();
        Some(self.due()?.saturating_sub(self.started.elapsed()))
    }

    fn stop(&mut self, _: Duration) {
        self.read_if_due();
    }

    fn finish(&mut self, measured: &mut Measured) {
        measured.probe = self.clocks.take().map(|clocks| clocks.finish(Vec::new()));
    }
}
