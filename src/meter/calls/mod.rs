//! Traces the file system calls of the processes that this thread goes on to start, and their waits.

mod names;
mod timeline;

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use names::CallNames;
use perf_event::data::Record;
use perf_event::events::Tracepoint;
use perf_event::{Builder, Clock, SampleFlag};
use rustix::time::{ClockId, clock_gettime};
use timeline::{Event, Step, Timeline, Wait};

use super::profiler::refusal;
use super::rings::{Rings, u32_at, u64_at};
use super::source::{Measured, Source};
use super::symbols::Symbols;
use super::tracing::Tracepoints;
use super::{Load, proc_stat};
use crate::failure::Result;
use crate::record::CallTrace;
use crate::sys::perf;

const ENTER: &str = "raw_syscalls/sys_enter";
const EXIT: &str = "raw_syscalls/sys_exit";
const SWITCH: &str = "sched/sched_switch";

/// A thread can fill a ring at some 150 MB/s, and the meter may be kept from its CPU for a while.
const LARGEST_RING_BYTES: usize = 16 << 20;
const ALL_RINGS_BYTES: usize = 512 << 20;
const BUSY_PAUSE: Duration = Duration::from_millis(5);
const IDLE_PAUSE: Duration = Duration::from_millis(20);
/// Every sample begins with its process, its thread and its time. Raw data follows its own size.
const RAW_DATA_OFFSET: usize = 20;
/// The sample of an exit ends with the program's ABI and one register, without which there is no ABI.
const ABI_FROM_END: usize = 16;
const ABI_32_BIT: u64 = 1;

/// This many frames take in the scheduler's own, and those of whatever called it.
const WAIT_FRAMES: u16 = 8;
const UNINTERRUPTIBLE: u64 = 2;
/// In these functions a thread waits for storage, though in a sleep that a signal may end.
const INTERRUPTIBLE_WAITS: [&str; 7] = [
    "io_schedule",
    "request_wait_answer",
    "fuse_simple_request",
    "io_cqring_wait",
    "do_sys_io_uring_enter",
    "read_events",
    "do_io_getevents",
];
/// Mappings of these paths are of memory, devices, libraries and their tables.
const NOT_DATA: [&str; 7] = ["//", "/dev/", "/memfd:", "/SYSV", "/usr/", "/lib", "/etc/"];

pub struct CallTracer {
    enters: Rings,
    exits: Rings,
    switches: Rings,
    names: CallNames,
    symbols: Arc<Symbols>,
    number_offset: usize,
    result_offset: usize,
    state_offset: usize,
    /// These events wait, as one that is still to be read from another CPU may precede them.
    pending: Vec<Event>,
    drained: Instant,
    timeline: Timeline,
    mapped_bytes: u64,
}

/// The kernel starts the trace when the command is executed.
impl Source for CallTracer {
    fn poll(&mut self, _: &dyn Load) -> Option<Duration> {
        if self.pause().is_zero() {
            self.drain();
        }
        Some(self.pause())
    }

    fn finish(&mut self, measured: &mut Measured) {
        self.follow_until(u64::MAX);
        measured.host.calls = Some(CallTrace {
            mapped_bytes: self.mapped_bytes,
            lost_events: self.enters.lost + self.exits.lost + self.switches.lost,
            ..std::mem::take(&mut self.timeline).finish()
        });
    }
}

impl CallTracer {
    /// Fails as `open` would, and without the wait that closing a tracepoint takes.
    pub fn check() -> Result<()> {
        Tracepoints::open().and_then(|points| points.id(EXIT)).map(drop).map_err(refusal)
    }

    pub(super) fn open(symbols: Arc<Symbols>) -> Result<Self> {
        Self::try_open(symbols).map_err(refusal)
    }

    fn try_open(symbols: Arc<Symbols>) -> io::Result<Self> {
        let (tracepoints, names) = (Tracepoints::open()?, CallNames::new());
        // The filter stops at its first match, and reads and writes have the lowest numbers.
        let terms: Vec<_> = names.numbers().map(|number| format!("id == {number}")).collect();
        let is_traced = CString::new(terms.join(" || "))?;
        let ring_bytes =
            LARGEST_RING_BYTES.min(ALL_RINGS_BYTES / 4 / proc_stat::online_cpus().len());

        let rings = |name: &str, adjust: fn(&mut Builder)| {
            let mut builder = Builder::new(Tracepoint::with_id(tracepoints.id(name)?));
            builder.include_kernel().sample_period(1).inherit(true).enable_on_exec(true);
            adjust(builder.sample(SampleFlag::TID | SampleFlag::TIME).clockid(Clock::MONOTONIC));
            Rings::open(if name == EXIT { ring_bytes } else { ring_bytes / 2 }, |cpu| {
                let counter = builder.one_cpu(cpu).build()?;
                if name != SWITCH {
                    perf::set_filter(counter.as_raw_fd(), &is_traced)?;
                }
                Ok(counter)
            })
        };
        Ok(Self {
            enters: rings(ENTER, |_| ())?,
            exits: rings(EXIT, |builder| {
                builder.sample(SampleFlag::RAW | SampleFlag::REGS_USER).sample_regs_user(1);
            })?,
            switches: rings(SWITCH, |builder| {
                builder.sample(SampleFlag::CALLCHAIN | SampleFlag::RAW);
                builder.exclude_callchain_user(true).sample_max_stack(WAIT_FRAMES);
                builder.context_switch(true).sample_id_all(true).task(true);
                builder.mmap2(true).mmap_data(true);
            })?,
            names,
            symbols,
            number_offset: RAW_DATA_OFFSET + tracepoints.field_offset(EXIT, "id")?,
            result_offset: RAW_DATA_OFFSET + tracepoints.field_offset(EXIT, "ret")?,
            state_offset: tracepoints.field_offset(SWITCH, "prev_state")?,
            pending: Vec::new(),
            drained: Instant::now(),
            timeline: Timeline::default(),
            mapped_bytes: 0,
        })
    }

    /// Returns how long the rings may be left alone.
    fn pause(&self) -> Duration {
        let pause = if self.pending.is_empty() { IDLE_PAUSE } else { BUSY_PAUSE };
        pause.saturating_sub(self.drained.elapsed())
    }

    fn drain(&mut self) {
        self.drained = Instant::now();
        // An event is written a moment after its time is taken.
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        self.follow_until(now.saturating_sub(BUSY_PAUSE).as_nanos() as u64);
    }

    fn follow_until(&mut self, time_ns: u64) {
        self.read_calls();
        self.read_switches();
        self.pending.sort_by_key(|event| event.time_ns);
        let due = self.pending.partition_point(|event| event.time_ns < time_ns);
        self.pending.drain(..due).for_each(|event| self.timeline.add(event));
    }

    fn read_calls(&mut self) {
        self.enters.drain_samples(|_, bytes| self.pending.extend(event(bytes, Step::Enter)));
        self.exits.drain_samples(|_, bytes| {
            let is_32_bit = u64_at(bytes, bytes.len() - ABI_FROM_END) == Some(ABI_32_BIT);
            let name =
                u64_at(bytes, self.number_offset).and_then(|id| self.names.of(id, is_32_bit));
            let result = u64_at(bytes, self.result_offset).unwrap_or(0) as i64;
            self.pending.extend(event(bytes, Step::Exit { name, result }));
        });
    }

    fn read_switches(&mut self) {
        self.switches.drain(|_, record| {
            let step = match record.parse_record() {
                Ok(Record::Sample(sample)) => {
                    let state = u64_at(sample.raw().unwrap_or_default(), self.state_offset);
                    Step::Wait(wait(state, sample.callchain().unwrap_or_default(), &self.symbols))
                }
                Ok(Record::Switch) if record.misc() & perf::SWITCH_OUT == 0 => Step::Run,
                Ok(Record::Exit(_)) => Step::End,
                Ok(Record::Mmap2(mapping)) => {
                    let is_under = |path: &&str| mapping.filename.starts_with(path.as_bytes());
                    if mapping.flags & libc::MAP_SHARED as u32 != 0
                        && !NOT_DATA.iter().any(is_under)
                    {
                        self.mapped_bytes = self.mapped_bytes.saturating_add(mapping.len);
                    }
                    return;
                }
                _ => return,
            };
            // Other records than samples end in their process, thread and time.
            let bytes = record.to_contiguous();
            let start =
                if record.ty() == perf::SAMPLE { 0 } else { bytes.len().saturating_sub(16) };
            self.pending.extend(event(&bytes[start..], step));
        });
    }
}

/// `bytes` begin with a process, a thread and a time.
fn event(bytes: &[u8], step: Step) -> Option<Event> {
    Some(Event { time_ns: u64_at(bytes, 8)?, thread: u32_at(bytes, 4)?, step })
}

fn wait(state: Option<u64>, call_chain: &[u64], symbols: &Symbols) -> Wait {
    let is_for_storage = |frame| {
        let function = symbols.name(frame).trim_start_matches('_');
        INTERRUPTIBLE_WAITS.iter().any(|wait| function.starts_with(wait))
    };
    if state == Some(UNINTERRUPTIBLE) || symbols.frames(call_chain).into_iter().any(is_for_storage)
    {
        Wait::Storage
    } else {
        Wait::Other
    }
}
