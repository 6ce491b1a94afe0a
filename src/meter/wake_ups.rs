//! Traces who wakes whom, to find the processes that work for a command. It needs root.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use perf_event::{SampleFlag, Sampler};

use super::proc_stat;
use super::tracing::{self, RING_BYTES, Tracepoints, Windows};
use crate::record::WakeUps;
use crate::sys::{perf, sysfs};

const TRACEPOINT: &str = "sched/sched_waking";
/// An interrupt, hard or soft, wakes on behalf of no task, whichever it has landed on.
const IN_A_TASK: &std::ffi::CStr = c"!(common_flags & 24)";
const LONGEST_WINDOW: Duration = Duration::from_millis(60);
/// A sample has the waker's process and thread, the size of the raw data, and then that data.
const RAW_DATA_OFFSET: usize = 12;

pub struct WakeUpTracer {
    cpus: Vec<Sampler>,
    woken_offset: usize,
    windows: Windows,
    /// The command's processes when the window opened.
    command: HashSet<u32>,
    /// By process id.
    counts: BTreeMap<u32, WakeUps>,
}

impl WakeUpTracer {
    pub fn open() -> io::Result<Self> {
        let tracepoints = Tracepoints::open()?;
        let id = tracepoints.id(TRACEPOINT)?;
        let open = |cpu| {
            let mut builder = tracing::builder(id, cpu);
            let counter = builder.sample(SampleFlag::TID | SampleFlag::RAW).build()?;
            perf::set_filter(counter.as_raw_fd(), IN_A_TASK)?;
            counter.sampled(RING_BYTES)
        };
        let online = proc_stat::read("/".as_ref()).unwrap_or_default().online();
        Ok(Self {
            windows: Windows::new(LONGEST_WINDOW, online.len()),
            cpus: online.into_iter().map(open).collect::<io::Result<_>>()?,
            woken_offset: RAW_DATA_OFFSET + tracepoints.field_offset(TRACEPOINT, "pid")?,
            command: HashSet::new(),
            counts: BTreeMap::new(),
        })
    }

    /// Opens or closes a window if it is time, and returns how soon it must be called again. `pids`
    /// gives the command's processes.
    pub fn poll(&mut self, pids: impl Fn() -> Vec<u32>) -> Duration {
        if self.windows.time_left().is_zero() {
            if self.windows.is_open() {
                self.close_window(pids);
            } else {
                self.command = pids().into_iter().collect();
                self.cpus.iter_mut().for_each(|cpu| drop(cpu.as_counter_mut().enable()));
                self.windows.open();
            }
        }
        self.windows.time_left()
    }

    pub fn close_window(&mut self, pids: impl Fn() -> Vec<u32>) {
        self.cpus.iter_mut().for_each(|cpu| drop(cpu.as_counter_mut().disable()));
        let open_for = self.windows.close();
        self.command.extend(pids());
        let events: Vec<_> =
            self.cpus.iter_mut().map(|cpu| drain(cpu, self.woken_offset)).collect();
        self.windows.fit(open_for, events.iter().map(|events| events.len() as u64));
        let mut processes = HashMap::new();
        for (waker, thread) in events.into_iter().flatten() {
            let woken = *processes.entry(thread).or_insert_with(|| program_of(thread));
            let is_other = |pid: &u32| *pid != waker && !self.command.contains(pid);
            let Some(pid) = woken.filter(is_other) else { continue };
            let count = self.counts.entry(pid).or_insert(WakeUps { pid, ..WakeUps::default() });
            count.by_command += u64::from(self.command.contains(&waker));
            count.in_all += 1;
        }
    }

    /// The counts since the last call, for the processes that the command woke at all.
    pub fn take_counts(&mut self) -> Vec<WakeUps> {
        std::mem::take(&mut self.counts)
            .into_values()
            .filter(|count| count.by_command > 0)
            .collect()
    }
}

/// Each waker's process, and the thread that it woke.
fn drain(cpu: &mut Sampler, woken_offset: usize) -> Vec<(u32, u32)> {
    let mut events = Vec::new();
    while let Some(record) = cpu.next_record() {
        let bytes = record.to_contiguous();
        let id = |offset: usize| Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?));
        events.extend(id(0).zip(id(woken_offset)).filter(|_| record.ty() == perf::SAMPLE));
    }
    events
}

/// The process of a thread, unless that is the kernel's, which has no memory, or iotoll.
fn program_of(thread: u32) -> Option<u32> {
    let status = sysfs::text(format!("/proc/{thread}/status"))?;
    sysfs::field(&status, "VmSize")?;
    sysfs::field(&status, "Tgid")?.parse().ok().filter(|&pid| pid != std::process::id())
}
