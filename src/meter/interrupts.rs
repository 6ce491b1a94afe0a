//! Times interrupts through the kernel's tracepoints, which do not depend on the tick.
//!
//! The scheduler already charges an interrupt to the task that it lands on, and to a task that it
//! wakes from the moment of waking. Only the rest, on an idle CPU, is missing from its account.

use std::collections::HashMap;
use std::ffi::CString;
use std::io;
use std::mem::take;
use std::os::fd::AsRawFd;
use std::time::Duration;

use perf_event::{Counter, SampleFlag};

use super::rings::{RING_BYTES, Rings};
use super::source::{Measured, Source};
use super::tracing::{self, Tracepoints, Windows};
use super::{Load, proc_stat};
use crate::record::InterruptTime;
use crate::sys::perf;

const LONGEST_WINDOW: Duration = Duration::from_millis(5);
/// Soft interrupts that begin this soon after a hard one are part of the same interruption.
const SAME_INTERRUPTION_NS: u64 = 2000;
/// An event takes 32 bytes, and the kernel keeps a little room to say that it lost some.
const FULL_RING_EVENTS: u64 = RING_BYTES as u64 / 32 - 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Enter,
    Leave,
    /// The idle CPU woke a task to run on itself.
    Wake,
}

/// Elsewhere than on x86, timers and calls between CPUs pass through the ordinary handler.
const EVERYWHERE: [&str; 2] = ["irq/irq_handler", "irq/softirq"];
const ON_X86: [&str; 2] = ["irq_vectors/local_timer", "irq_vectors/call_function_single"];

pub struct Tracer {
    /// On each CPU the tracepoints form one group, which has the ring of its leader.
    rings: Rings,
    _members: Vec<Counter>,
    /// What each event means, by the id that perf gave it.
    steps: HashMap<u64, Step>,
    windows: Windows,
    /// The sums of the windows since the load started, or since its clock stopped.
    traced: Traced,
    /// The window in which the load started, which is unlike the rest of its time.
    first: Option<Traced>,
    /// The estimate for the time until the clock stopped.
    while_running: Traced,
}

/// A length of time, and how much of it all CPUs together spent in interrupts.
#[derive(Clone, Copy, Default)]
struct Traced {
    seconds: f64,
    total_ns: f64,
    outside_tasks_ns: f64,
}

impl Source for Tracer {
    /// The first window opens at once, so that even the shortest load has one.
    fn start(&mut self) {
        (self.traced, self.first) = (Traced::default(), None);
        self.open_window();
    }

    fn poll(&mut self, _: &dyn Load) -> Option<Duration> {
        if self.windows.time_left().is_zero() {
            if self.windows.is_open() {
                self.close_window();
            } else {
                self.open_window();
            }
        }
        Some(self.windows.time_left())
    }

    /// Nothing polls while the load settles, so one window covers all of that.
    fn stop(&mut self, elapsed: Duration) {
        self.close_window();
        let (first, later) = (self.first.unwrap_or_default(), take(&mut self.traced));
        let sample = if later.seconds > 0.0 { later } else { first };
        let scale = (elapsed.as_secs_f64() - first.seconds).max(0.0) / sample.seconds;
        self.while_running = Traced {
            seconds: elapsed.as_secs_f64(),
            total_ns: first.total_ns + sample.total_ns * scale,
            outside_tasks_ns: first.outside_tasks_ns + sample.outside_tasks_ns * scale,
        };
        self.open_window();
    }

    fn finish(&mut self, Measured { host, .. }: &mut Measured) {
        self.add_window();
        let (running, settling) = (self.while_running, self.traced);
        host.cpu.interrupts = Some(InterruptTime {
            source: "tracepoints".to_owned(),
            total_ns: (running.total_ns + settling.total_ns) as u64,
            outside_tasks_ns: (running.outside_tasks_ns + settling.outside_tasks_ns) as u64,
        });
    }
}

impl Tracer {
    pub fn open() -> io::Result<Self> {
        let tracepoints = Tracepoints::open()?;
        let id = |name: String| tracepoints.id(&name);
        let pair = |name: &str| -> io::Result<_> {
            Ok([
                (id(format!("{name}_entry"))?, Step::Enter),
                (id(format!("{name}_exit"))?, Step::Leave),
            ])
        };
        let mut points = EVERYWHERE.into_iter().map(pair).collect::<io::Result<Vec<_>>>()?.concat();
        points.extend(ON_X86.into_iter().flat_map(pair).flatten());
        points.push((id("sched/sched_wakeup".to_owned())?, Step::Wake));

        let builder = |id: u64, cpu: usize| {
            let mut builder = tracing::builder(id, cpu);
            builder.sample(SampleFlag::IDENTIFIER | SampleFlag::TID | SampleFlag::TIME);
            builder
        };
        let mut rings = Rings::open(RING_BYTES, |cpu| builder(points[0].0, cpu).build())?;
        let (mut members, mut steps) = (Vec::new(), HashMap::new());
        for (leader, cpu) in rings.counters().zip(proc_stat::online_cpus()) {
            steps.insert(leader.id(), points[0].1);
            for &(id, step) in &points[1..] {
                let member = builder(id, cpu).enabled(true).build_with_group(&mut *leader)?;
                perf::share_ring(member.as_raw_fd(), leader.as_raw_fd())?;
                if step == Step::Wake {
                    let filter = CString::new(format!("common_pid == 0 && target_cpu == {cpu}"))?;
                    perf::set_filter(member.as_raw_fd(), &filter)?;
                }
                steps.insert(member.id(), step);
                members.push(member);
            }
        }
        Ok(Self {
            windows: Windows::new(LONGEST_WINDOW, rings.len()),
            rings,
            _members: members,
            steps,
            traced: Traced::default(),
            first: None,
            while_running: Traced::default(),
        })
    }

    fn open_window(&mut self) {
        self.rings.switch(true);
        self.windows.open();
    }

    fn close_window(&mut self) {
        if self.windows.is_open() {
            let (open_for, events) = self.add_window();
            self.windows.fit(open_for, events.into_iter());
            if self.first.is_none() {
                self.first = Some(take(&mut self.traced));
                self.windows.open_soon();
            }
        }
    }

    /// Ends the window. Returns how long it was open, and how many events each CPU had in it.
    fn add_window(&mut self) -> (Duration, Vec<u64>) {
        self.rings.switch(false);
        let open_for = self.windows.close();
        let mut timelines = vec![Timeline::default(); self.rings.len()];
        self.rings.drain_samples(|ring, bytes| {
            if let &[id, task, time] = bytes.as_chunks::<8>().0
                && let Some(&step) = self.steps.get(&u64::from_ne_bytes(id))
            {
                timelines[ring].add(step, u64::from_ne_bytes(time), task == [0; 8]);
            }
        });
        self.traced.seconds += open_for.as_secs_f64();
        for timeline in &timelines {
            let scale = timeline.scale_to(open_for);
            self.traced.total_ns += timeline.total_ns as f64 * scale;
            self.traced.outside_tasks_ns += timeline.outside_tasks_ns as f64 * scale;
        }
        (open_for, timelines.iter().map(|timeline| timeline.events).collect())
    }
}

/// Follows one CPU's events in order.
#[derive(Clone, Debug, Default)]
struct Timeline {
    events: u64,
    total_ns: u64,
    outside_tasks_ns: u64,
    nesting: u32,
    first_ns: Option<u64>,
    latest_ns: u64,
    /// Whether the scheduler is charging the present interruption to some task.
    charged: bool,
}

impl Timeline {
    fn add(&mut self, step: Step, time_ns: u64, cpu_was_idle: bool) {
        let since_ns = time_ns.saturating_sub(self.latest_ns);
        if self.nesting > 0 {
            self.total_ns += since_ns;
            self.outside_tasks_ns += if self.charged { 0 } else { since_ns };
        } else if since_ns > SAME_INTERRUPTION_NS {
            self.charged = false;
        }
        self.charged |= !cpu_was_idle || step == Step::Wake;
        match step {
            Step::Enter => self.nesting += 1,
            // A window may open in the middle of an interrupt.
            Step::Leave => self.nesting = self.nesting.saturating_sub(1),
            Step::Wake => {}
        }
        self.events += 1;
        self.first_ns.get_or_insert(time_ns);
        self.latest_ns = time_ns;
    }

    /// A ring that filled holds only the start of its window, which then stands for the whole.
    fn scale_to(&self, open_for: Duration) -> f64 {
        let covered_ns =
            self.first_ns.map_or(0, |first_ns| self.latest_ns.saturating_sub(first_ns));
        let has_filled = self.events >= FULL_RING_EVENTS && covered_ns > 0;
        if has_filled { open_for.as_nanos() as f64 / covered_ns as f64 } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Enter, Leave, Wake};
    use super::*;

    #[test]
    fn only_idle_time_before_a_wake_up_is_outside_tasks() {
        let mut timeline = Timeline::default();
        for (step, time_us, idle) in [
            (Leave, 5, true),
            // A hard interrupt, then its soft one, which wakes a task after 4 µs more.
            (Enter, 100, true),
            (Leave, 103, true),
            (Enter, 104, true),
            (Wake, 108, true),
            (Leave, 110, true),
            // A hard interrupt nested in a soft one, both on a running task.
            (Enter, 200, false),
            (Enter, 202, false),
            (Leave, 205, false),
            (Leave, 210, false),
            (Enter, 300, true),
            (Leave, 302, true),
        ] {
            timeline.add(step, time_us * 1000, idle);
        }
        assert_eq!((timeline.total_ns, timeline.outside_tasks_ns), (21_000, 9000));
        assert_eq!(timeline.scale_to(Duration::from_secs(1)), 1.0);
    }

    #[test]
    fn a_full_ring_stands_for_its_whole_window() {
        let mut timeline = Timeline::default();
        (0..=8190)
            .for_each(|event| timeline.add([Enter, Leave][event % 2], event as u64 * 1000, true));
        assert_eq!(timeline.scale_to(Duration::from_micros(3 * 8190)), 3.0);
    }
}
