//! Measures what an application would keep of the machine, by being one.
//!
//! A spinner at idle priority reads the clock without pause. Short steps between readings are time
//! that it really had; long ones went to other tasks, to interrupts or to the hypervisor. That
//! needs no calibration, and holds whatever the CPU's frequency does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Load, LoadTime, OnProgress};
use crate::failure::{Failure, Result};
use crate::record::SpinnerCounters;
use crate::sys::clock::{Clock, MachineClock};
use crate::sys::cpu;

/// No interrupt is handled in less.
const LONGEST_OWN_STEP_NS: u64 = 500;

pub struct BesideSpinners<'a> {
    load: &'a mut dyn Load,
    spinners: Vec<(Arc<Spinner>, JoinHandle<()>)>,
    /// When the load started, and what had been kept by then.
    start: (Instant, u64),
    counters: SpinnerCounters,
}

/// On a cache line of its own, since its thread writes to it all the time.
#[derive(Default)]
#[repr(align(128))]
struct Spinner {
    kept_ns: AtomicU64,
    stop: AtomicBool,
}

impl<'a> BesideSpinners<'a> {
    pub fn new(load: &'a mut dyn Load) -> Self {
        Self {
            load,
            spinners: Vec::new(),
            start: (Instant::now(), 0),
            counters: SpinnerCounters::default(),
        }
    }

    pub fn counters(&self) -> SpinnerCounters {
        self.counters.clone()
    }

    fn kept_ns(&self) -> u64 {
        self.spinners.iter().map(|(spinner, _)| spinner.kept_ns.load(Relaxed)).sum()
    }

    fn stop(&self) {
        self.spinners.iter().for_each(|(spinner, _)| spinner.stop.store(true, Relaxed));
    }
}

impl Load for BesideSpinners<'_> {
    fn prepare(&mut self, progress: OnProgress) -> Result<()> {
        self.load.prepare(progress)
    }

    fn arm(&mut self) -> Result<()> {
        self.load.arm()?;
        let failed = |error| Failure::io("start an idle-priority spinner", error);
        let (ready, readiness) = std::sync::mpsc::channel();
        for cpu in cpu::allowed_cpus() {
            let spinner = Arc::new(Spinner::default());
            let (own, ready) = (Arc::clone(&spinner), ready.clone());
            let thread =
                thread::Builder::new().name("iotoll-spinner".to_owned()).spawn(move || {
                    let placed =
                        cpu::pin_this_thread(&[cpu]).and_then(|()| cpu::become_idle_priority());
                    let may_spin = placed.is_ok();
                    if ready.send(placed).is_ok() && may_spin {
                        own.spin(&MachineClock::get());
                    }
                });
            self.spinners.push((spinner, thread.map_err(failed)?));
        }
        readiness.iter().take(self.spinners.len()).try_for_each(|placed| placed.map_err(failed))
    }

    fn start(&mut self) -> Result<()> {
        self.start = (Instant::now(), self.kept_ns());
        self.load.start()
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        self.load.wait(at_most)
    }

    fn settle(&mut self) {
        let (started, kept_before_ns) = self.start;
        self.counters = SpinnerCounters {
            offered_ns: started.elapsed().as_nanos() as u64 * self.spinners.len() as u64,
            kept_ns: self.kept_ns() - kept_before_ns,
        };
        self.stop();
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
        let time = self.load.time();
        LoadTime { threads_ns: time.threads_ns + self.counters.kept_ns, ..time }
    }
}

impl Drop for BesideSpinners<'_> {
    fn drop(&mut self) {
        self.stop();
        self.spinners.drain(..).for_each(|(_, thread)| drop(thread.join()));
    }
}

impl Spinner {
    fn spin(&self, clock: &impl Clock) {
        let (mut latest_ns, mut kept_ns) = (clock.now_ns(), 0);
        // Where reading the clock is itself slow, as under emulation, the limit must be higher.
        let mut shortest_ns = u64::MAX;
        while !self.stop.load(Relaxed) {
            let now_ns = clock.now_ns();
            let step_ns = now_ns.saturating_sub(latest_ns);
            shortest_ns = shortest_ns.min(step_ns);
            if step_ns <= LONGEST_OWN_STEP_NS.max(4 * shortest_ns) {
                kept_ns += step_ns;
                self.kept_ns.store(kept_ns, Relaxed);
            }
            latest_ns = now_ns;
        }
    }
}
