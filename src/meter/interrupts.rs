//! Times interrupts through the kernel's tracepoints, which do not depend on the tick.
//!
//! The scheduler already charges an interrupt to the task that it lands on, and to a task that it
//! wakes from the moment of waking. Only the rest, on an idle CPU, is missing from its account.

use std::collections::HashMap;
use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use perf_event::{Counter, SampleFlag, Sampler};

use super::source::Source;
use super::tracing::{self, RING_BYTES, Tracepoints, Windows};
use crate::record::{HostCounters, InterruptTime};
use crate::sys::perf;

const LONGEST_WINDOW: Duration = Duration::from_millis(5);
/// Soft interrupts that begin this soon after a hard one are part of the same interruption.
const SAME_INTERRUPTION_NS: u64 = 2000;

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
    cpus: Vec<CpuTrace>,
    windows: Windows,
    /// For each window so far: the cores spent in interrupts, in all and outside tasks.
    cores: Vec<(f64, f64)>,
    result: Option<InterruptTime>,
}

struct CpuTrace {
    leader: Sampler,
    _members: Vec<Counter>,
    steps: HashMap<u64, Step>,
}

impl Source for Tracer {
    fn start(&mut self) {
        self.cores.clear();
        self.windows.start();
    }

    fn poll(&mut self) -> Option<Duration> {
        if self.windows.time_left().is_zero() {
            if self.windows.is_open() {
                self.close_window();
            } else {
                self.switch(Counter::enable);
                self.windows.open();
            }
        }
        Some(self.windows.time_left())
    }

    /// It has no result if the load was too short for a single window.
    fn stop(&mut self, elapsed: Duration) {
        let whole_windows = self.cores.len();
        self.close_window();
        self.cores.truncate(whole_windows);
        let ns_per_core = elapsed.as_nanos() as f64 / whole_windows as f64;
        let ns = |part: fn(&(f64, f64)) -> f64| {
            (self.cores.iter().map(part).sum::<f64>() * ns_per_core) as u64
        };
        self.result = (whole_windows > 0).then(|| InterruptTime {
            source: "tracepoints".to_owned(),
            total_ns: ns(|cores| cores.0),
            outside_tasks_ns: ns(|cores| cores.1),
        });
    }

    fn finish(&mut self, host: &mut HostCounters) {
        host.cpu.interrupts = self.result.take();
    }
}

impl Tracer {
    pub fn open(cpus: &[usize]) -> io::Result<Self> {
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
        Ok(Self {
            cpus: cpus
                .iter()
                .map(|&cpu| CpuTrace::open(cpu, &points))
                .collect::<io::Result<_>>()?,
            windows: Windows::new(LONGEST_WINDOW, cpus.len()),
            cores: Vec::new(),
            result: None,
        })
    }

    /// A CPU that has gone offline refuses, and has nothing to tell.
    fn switch(&mut self, how: fn(&mut Counter) -> io::Result<()>) {
        self.cpus.iter_mut().for_each(|cpu| drop(how(cpu.leader.as_counter_mut())));
    }

    fn close_window(&mut self) {
        if !self.windows.is_open() {
            return;
        }
        self.switch(Counter::disable);
        let open_for = self.windows.close();
        let timelines: Vec<_> = self.cpus.iter_mut().map(CpuTrace::drain).collect();
        let sum = |part: fn(&Timeline) -> u64| timelines.iter().map(part).sum::<u64>() as f64;
        let open_ns = open_for.as_nanos() as f64;
        self.cores
            .push((sum(|cpu| cpu.total_ns) / open_ns, sum(|cpu| cpu.outside_tasks_ns) / open_ns));
        self.windows.fit(open_for, timelines.iter().map(|cpu| cpu.events));
    }
}

impl CpuTrace {
    /// The tracepoints form one group, switched by its leader, and share one ring.
    fn open(cpu: usize, points: &[(u64, Step)]) -> io::Result<Self> {
        let builder = |id: u64| {
            let mut builder = tracing::builder(id, cpu);
            builder.sample(SampleFlag::IDENTIFIER | SampleFlag::TID | SampleFlag::TIME);
            builder
        };
        let mut leader = builder(points[0].0).build()?.sampled(RING_BYTES)?;
        let mut steps = HashMap::from([(leader.as_counter().id(), points[0].1)]);
        let mut members = Vec::new();
        for &(id, step) in &points[1..] {
            let member = builder(id).enabled(true).build_with_group(leader.as_counter_mut())?;
            perf::share_ring(member.as_raw_fd(), leader.as_counter().as_raw_fd())?;
            if step == Step::Wake {
                let filter = CString::new(format!("common_pid == 0 && target_cpu == {cpu}"))?;
                perf::set_filter(member.as_raw_fd(), &filter)?;
            }
            steps.insert(member.id(), step);
            members.push(member);
        }
        Ok(Self { leader, _members: members, steps })
    }

    fn drain(&mut self) -> Timeline {
        let mut timeline = Timeline::default();
        while let Some(record) = self.leader.next_record() {
            let bytes = record.to_contiguous();
            let &[id, task, time] = bytes.as_chunks::<8>().0 else { continue };
            if let Some(&step) =
                self.steps.get(&u64::from_ne_bytes(id)).filter(|_| record.ty() == perf::SAMPLE)
            {
                timeline.add(step, u64::from_ne_bytes(time), task == [0; 8]);
            }
        }
        timeline
    }
}

/// Follows one CPU's events in order.
#[derive(Debug, Default)]
struct Timeline {
    events: u64,
    total_ns: u64,
    outside_tasks_ns: u64,
    nesting: u32,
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
        self.latest_ns = time_ns;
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
    }
}
