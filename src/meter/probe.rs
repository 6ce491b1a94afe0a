//! Reads every program's CPU clock after each slice of a probe.

use std::time::{Duration, Instant};

use super::{Load, LoadTime};
use crate::failure::Result;
use crate::plan::Switching;
use crate::record::{Probe, ProbedProcess, Slice};
use crate::sys::cpu;

/// A process that has not run in so many slices with the load on is not read again. Most have not,
/// and reading thousands would take longer than a slice.
const SLICES_TO_GIVE_UP: f64 = 4.0;

pub struct Clocks {
    /// Each with its latest reading.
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

/// A load that follows `switching` by itself, and the clocks that are read beside it.
pub struct Probed<'a> {
    load: &'a mut dyn Load,
    switching: Switching,
    pids: Vec<u32>,
    clocks: Clocks,
    started: Instant,
    /// From the start to the latest reading.
    read_after: Duration,
}

impl<'a> Probed<'a> {
    pub fn new(load: &'a mut dyn Load, switching: Switching, pids: Vec<u32>) -> Self {
        let (clocks, started) = (Clocks::start(&[]), Instant::now());
        Self { load, switching, pids, clocks, started, read_after: Duration::ZERO }
    }

    pub fn finish(self, targets: Vec<String>) -> Probe {
        self.clocks.finish(targets)
    }
}

impl Load for Probed<'_> {
    fn arm(&mut self) -> Result<()> {
        self.load.arm()
    }

    fn start(&mut self) -> Result<()> {
        (self.clocks, self.started) = (Clocks::start(&self.pids), Instant::now());
        self.load.start()
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let switching = self.switching;
        let slice = switching.slice_at(self.read_after);
        if slice >= Switching::SLICES {
            return self.load.wait(at_most);
        }
        let due = switching.slice * (slice + 1);
        let is_done = self.load.wait(at_most.min(due.saturating_sub(self.started.elapsed())));
        let elapsed = self.started.elapsed();
        if elapsed >= due {
            let before = std::mem::replace(&mut self.read_after, elapsed);
            let on = switching.time_on(elapsed) - switching.time_on(before);
            self.clocks.end_slice(on.div_duration_f64(elapsed - before));
        }
        is_done
    }

    fn settle(&mut self) {
        self.load.settle();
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

    fn time(&mut self) -> LoadTime {
        self.load.time()
    }
}
