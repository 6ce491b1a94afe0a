//! Measures what an application would keep of the machine, by being one.
//!
//! A spinner at idle priority reads the clock without pause. Short steps between readings are time
//! that it really had; long ones went to other tasks, to interrupts or to the hypervisor. That
//! needs no calibration, and holds whatever the CPU's frequency does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::source::{Measured, Source};
use crate::failure::{Failure, Result};
use crate::record::SpinnerCounters;
use crate::sys::clock::{Clock, MachineClock};
use crate::sys::cpu;

/// No interrupt is handled in less time than this.
const LONGEST_OWN_STEP_NS: u64 = 500;
/// The first steps only show how short a step can be, since any one of them may be interrupted.
const UNCOUNTED_STEPS: u64 = 16;

pub struct Spinners {
    threads: Vec<(Arc<Spinner>, JoinHandle<()>)>,
    started: Instant,
    kept_at_start_ns: u64,
    counters: Option<SpinnerCounters>,
}

/// Each spinner has a cache line of its own, since its thread writes to it all the time.
#[derive(Default)]
#[repr(align(128))]
struct Spinner {
    kept_ns: AtomicU64,
    stop: AtomicBool,
}

impl Spinners {
    /// Starts one on each CPU that this process may use.
    pub fn spawn() -> Result<Self> {
        let mut spinners = Self {
            threads: Vec::new(),
            started: Instant::now(),
            kept_at_start_ns: 0,
            counters: None,
        };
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
            spinners.threads.push((spinner, thread.map_err(failed)?));
        }
        readiness
            .iter()
            .take(spinners.threads.len())
            .collect::<std::io::Result<()>>()
            .map_err(failed)?;
        Ok(spinners)
    }

    fn kept_ns(&self) -> u64 {
        self.threads.iter().map(|(spinner, _)| spinner.kept_ns.load(Relaxed)).sum()
    }

    fn ask_to_end(&self) {
        self.threads.iter().for_each(|(spinner, _)| spinner.stop.store(true, Relaxed));
    }
}

impl Source for Spinners {
    fn start(&mut self) {
        (self.started, self.kept_at_start_ns) = (Instant::now(), self.kept_ns());
    }

    fn stop(&mut self, _: Duration) {
        // The time is read last, so that it spans all that was kept even if this thread is delayed.
        let kept_ns = self.kept_ns() - self.kept_at_start_ns;
        let offered_ns = self.started.elapsed().as_nanos() as u64 * self.threads.len() as u64;
        self.counters = Some(SpinnerCounters { offered_ns, kept_ns });
        self.ask_to_end();
    }

    fn finish(&mut self, measured: &mut Measured) {
        measured.host.spinners = self.counters.take();
    }
}

impl Drop for Spinners {
    fn drop(&mut self) {
        self.ask_to_end();
        self.threads.drain(..).for_each(|(_, thread)| drop(thread.join()));
    }
}

impl Spinner {
    fn spin(&self, clock: &impl Clock) {
        let (mut latest_ns, mut kept_ns) = (clock.now_ns(), 0);
        // Where reading the clock is itself slow, as under emulation, the limit must be higher.
        let (mut shortest_ns, mut steps) = (u64::MAX, 0);
        while !self.stop.load(Relaxed) {
            let now_ns = clock.now_ns();
            let step_ns = now_ns.saturating_sub(latest_ns);
            shortest_ns = shortest_ns.min(step_ns);
            steps += 1;
            if steps > UNCOUNTED_STEPS && step_ns <= LONGEST_OWN_STEP_NS.max(4 * shortest_ns) {
                kept_ns += step_ns;
                self.kept_ns.store(kept_ns, Relaxed);
            }
            latest_ns = now_ns;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// It gives these readings, and stops the spinner at the last.
    struct Readings<'a> {
        times_ns: Vec<u64>,
        next: Cell<usize>,
        stop: &'a AtomicBool,
    }

    impl Clock for Readings<'_> {
        fn now_ns(&self) -> u64 {
            let index = self.next.replace(self.next.get() + 1);
            self.stop.store(index + 1 == self.times_ns.len(), Relaxed);
            self.times_ns[index]
        }

        fn sleep(&self, _: Duration) {}
    }

    #[test]
    fn a_pause_is_not_kept_time_even_as_the_first_step() {
        for pause_at in [1, 2, 500] {
            let pause_ns = |index| if index >= pause_at { 50_000_000 } else { 0 };
            let times_ns = (0..=1000).map(|index| 100 * index + pause_ns(index)).collect();
            let spinner = Spinner::default();
            spinner.spin(&Readings { times_ns, next: Cell::new(0), stop: &spinner.stop });
            let kept_ns = spinner.kept_ns.load(Relaxed);
            assert!((98_000..100_000).contains(&kept_ns), "{kept_ns} with a pause at {pause_at}");
        }
    }
}
