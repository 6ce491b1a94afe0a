//! Traces who wakes whom, to find the processes that work for a command. It needs root.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use perf_event::SampleFlag;

use super::Load;
use super::rings::{RING_BYTES, Rings, u32_at};
use super::source::{Measured, Source};
use super::tracing::{self, Tracepoints, Windows};
use crate::record::WakeUps;
use crate::sys::{perf, sysfs};

const TRACEPOINT: &str = "sched/sched_waking";
/// An interrupt, hard or soft, wakes on behalf of no task, whichever it has landed on.
const IN_A_TASK: &std::ffi::CStr = c"!(common_flags & 24)";
const LONGEST_WINDOW: Duration = Duration::from_millis(60);
/// A sample has the waker's process and thread, the size of the raw data, and then that data.
const RAW_DATA_OFFSET: usize = 12;

pub struct WakeUpTracer {
    rings: Rings,
    woken_offset: usize,
    windows: Windows,
    /// The command's processes at either end of the window.
    command: HashSet<u32>,
    counts_by_pid: BTreeMap<u32, WakeUps>,
}

impl Source for WakeUpTracer {
    fn poll(&mut self, load: &dyn Load) -> Option<Duration> {
        if self.windows.time_left().is_zero() {
            if self.windows.is_open() {
                self.command.extend(load.processes().pids());
                self.close_window();
            } else {
                self.command = load.processes().pids().into_iter().collect();
                self.rings.switch(true);
                self.windows.open();
            }
        }
        Some(self.windows.time_left())
    }

    fn stop(&mut self, _: Duration) {
        self.close_window();
    }

    fn finish(&mut self, measured: &mut Measured) {
        let counts = std::mem::take(&mut self.counts_by_pid).into_values();
        measured.host.wake_ups = Some(counts.filter(|count| count.by_command > 0).collect());
    }
}

impl WakeUpTracer {
    pub fn open() -> io::Result<Self> {
        let tracepoints = Tracepoints::open()?;
        let id = tracepoints.id(TRACEPOINT)?;
        let rings = Rings::open(RING_BYTES, |cpu| {
            let mut builder = tracing::builder(id, cpu);
            let counter = builder.sample(SampleFlag::TID | SampleFlag::RAW).build()?;
            perf::set_filter(counter.as_raw_fd(), IN_A_TASK).map(|()| counter)
        })?;
        Ok(Self {
            windows: Windows::new(LONGEST_WINDOW, rings.len()),
            rings,
            woken_offset: RAW_DATA_OFFSET + tracepoints.field_offset(TRACEPOINT, "pid")?,
            command: HashSet::new(),
            counts_by_pid: BTreeMap::new(),
        })
    }

    fn close_window(&mut self) {
        self.rings.switch(false);
        let open_for = self.windows.close();
        let (mut events, mut programs) = (vec![0; self.rings.len()], HashMap::new());
        self.rings.drain_samples(|ring, bytes| {
            events[ring] += 1;
            let Some((waker, thread)) = u32_at(bytes, 0).zip(u32_at(bytes, self.woken_offset))
            else {
                return;
            };
            let woken = *programs.entry(thread).or_insert_with(|| program_of(thread));
            if let Some(pid) = woken.filter(|pid| *pid != waker && !self.command.contains(pid)) {
                let count = self.counts_by_pid.entry(pid).or_default();
                count.pid = pid;
                count.by_command += u64::from(self.command.contains(&waker));
                count.in_all += 1;
            }
        });
        self.windows.fit(open_for, events.into_iter());
    }
}

/// Returns the process of a thread, unless that is iotoll or the kernel, which has no memory.
fn program_of(thread: u32) -> Option<u32> {
    let status = sysfs::text(format!("/proc/{thread}/status"))?;
    sysfs::field(&status, "VmSize")?;
    sysfs::field(&status, "Tgid")?.parse().ok().filter(|&pid| pid != std::process::id())
}
