//! Traces the file system calls of the processes that this thread goes on to start, and their waits.

mod names;
mod timeline;

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use names::CallNames;
use perf_event::data::Record;
use perf_event::events::Tracepoint;
use perf_event::{Builder, Clock, SampleFlag, Sampler};
use rustix::time::{ClockId, clock_gettime};
use timeline::{Event, Step, Timeline, Wait};

use super::profiler::{online, refusal};
use super::symbols::Symbols;
use super::tracing::Tracepoints;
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

/// The scheduler's own frames, and those of whatever called it.
const WAIT_FRAMES: u16 = 8;
const UNINTERRUPTIBLE: u64 = 2;
/// Where a thread waits for storage in a sleep that a signal may end, as it would for a pipe.
const INTERRUPTIBLE_WAITS: [&str; 7] = [
    "io_schedule",
    "request_wait_answer",
    "fuse_simple_request",
    "io_cqring_wait",
    "do_sys_io_uring_enter",
    "read_events",
    "do_io_getevents",
];
/// Mappings here are of memory, devices, libraries and their tables.
const NOT_DATA: [&str; 7] = ["//", "/dev/", "/memfd:", "/SYSV", "/usr/", "/lib", "/etc/"];

pub struct CallTracer {
    /// A ring for each CPU, in each of these.
    enters: Vec<Sampler>,
    exits: Vec<Sampler>,
    switches: Vec<Sampler>,
    names: CallNames,
    /// In the raw data of their tracepoints.
    number_offset: usize,
    result_offset: usize,
    state_offset: usize,
    /// Those that an event still to be read from another CPU may precede.
    pending: Vec<Event>,
    drained: Instant,
    timeline: Timeline,
    mapped_bytes: u64,
    lost_events: u64,
}

impl CallTracer {
    /// Fails as `open` would, and without the wait that closing a tracepoint takes.
    pub fn check() -> Result<()> {
        Tracepoints::open().and_then(|points| points.id(EXIT)).map(drop).map_err(refusal)
    }

    pub(super) fn open() -> Result<Self> {
        Self::try_open().map_err(refusal)
    }

    fn try_open() -> io::Result<Self> {
        let (tracepoints, cpus) = (Tracepoints::open()?, online());
        let names = CallNames::new();
        // The filter stops at its first match, and reads and writes have the lowest numbers.
        let terms: Vec<_> = names.numbers().map(|number| format!("id == {number}")).collect();
        let is_traced = CString::new(terms.join(" || "))?;
        let ring_bytes = LARGEST_RING_BYTES.min(ALL_RINGS_BYTES / 4 / cpus.len());

        let rings = |name: &str, adjust: fn(&mut Builder)| -> io::Result<Vec<Sampler>> {
            let mut builder = Builder::new(Tracepoint::with_id(tracepoints.id(name)?));
            builder.include_kernel().sample_period(1).inherit(true).enable_on_exec(true);
            adjust(builder.sample(SampleFlag::TID | SampleFlag::TIME).clockid(Clock::MONOTONIC));
            let ring = |&cpu: &usize| {
                let counter = builder.one_cpu(cpu).build()?;
                if name != SWITCH {
                    perf::set_filter(counter.as_raw_fd(), &is_traced)?;
                }
                counter.sampled(if name == EXIT { ring_bytes } else { ring_bytes / 2 })
            };
            cpus.iter().map(ring).collect()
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
            number_offset: RAW_DATA_OFFSET + tracepoints.field_offset(EXIT, "id")?,
            result_offset: RAW_DATA_OFFSET + tracepoints.field_offset(EXIT, "ret")?,
            state_offset: tracepoints.field_offset(SWITCH, "prev_state")?,
            pending: Vec::new(),
            drained: Instant::now(),
            timeline: Timeline::default(),
            mapped_bytes: 0,
            lost_events: 0,
        })
    }

    /// How long the rings may be left alone.
    pub(super) fn pause(&self) -> Duration {
        let pause = if self.pending.is_empty() { IDLE_PAUSE } else { BUSY_PAUSE };
        pause.saturating_sub(self.drained.elapsed())
    }

    pub(super) fn drain(&mut self, symbols: &Symbols) {
        if !self.pause().is_zero() {
            return;
        }
        self.drained = Instant::now();
        // An event is written a moment after its time is taken.
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        self.follow_until(now.saturating_sub(BUSY_PAUSE).as_nanos() as u64, symbols);
    }

    pub(super) fn finish(mut self, symbols: &Symbols) -> CallTrace {
        self.follow_until(u64::MAX, symbols);
        let Self { mapped_bytes, lost_events, .. } = self;
        CallTrace { mapped_bytes, lost_events, ..self.timeline.finish() }
    }

    fn follow_until(&mut self, time_ns: u64, symbols: &Symbols) {
        self.read_calls();
        self.read_switches(symbols);
        self.pending.sort_by_key(|event| event.time_ns);
        let due = self.pending.partition_point(|event| event.time_ns < time_ns);
        self.pending.drain(..due).for_each(|event| self.timeline.add(event));
    }

    /// There can be millions a second, which is too many for the crate's parser.
    fn read_calls(&mut self) {
        for ring in self.enters.iter_mut().chain(&mut self.exits) {
            while let Some(record) = ring.next_record() {
                if record.ty() != perf::SAMPLE {
                    if let Ok(Record::Lost(lost)) = record.parse_record() {
                        self.lost_events += lost.lost;
                    }
                    continue;
                }
                let bytes = record.to_contiguous();
                let exit = word(&bytes, self.number_offset).zip(word(&bytes, self.result_offset));
                let step = exit.map_or(Step::Enter, |(number, result)| {
                    let abi = word(&bytes, bytes.len() - ABI_FROM_END);
                    let name = self.names.of(number, abi == Some(ABI_32_BIT));
                    Step::Exit { name, result: result as i64 }
                });
                self.pending.extend(event(&bytes, step));
            }
        }
    }

    fn read_switches(&mut self, symbols: &Symbols) {
        for ring in &mut self.switches {
            while let Some(record) = ring.next_record() {
                let step = match record.parse_record() {
                    Ok(Record::Sample(sample)) => {
                        let state = word(sample.raw().unwrap_or_default(), self.state_offset);
                        Some(Step::Wait(wait(
                            state,
                            sample.callchain().unwrap_or_default(),
                            symbols,
                        )))
                    }
                    Ok(Record::Switch) if record.misc() & perf::SWITCH_OUT == 0 => Some(Step::Run),
                    Ok(Record::Exit(_)) => Some(Step::End),
                    Ok(Record::Mmap2(mapping)) => {
                        let is_data = !NOT_DATA
                            .iter()
                            .any(|path| mapping.filename.starts_with(path.as_bytes()));
                        if is_data && mapping.flags & libc::MAP_SHARED as u32 != 0 {
                            self.mapped_bytes = self.mapped_bytes.saturating_add(mapping.len);
                        }
                        None
                    }
                    Ok(Record::Lost(lost)) => {
                        self.lost_events += lost.lost;
                        None
                    }
                    _ => None,
                };
                // Other records than samples end in their process, thread and time.
                let bytes = record.to_contiguous();
                let start =
                    if record.ty() == perf::SAMPLE { 0 } else { bytes.len().saturating_sub(16) };
                self.pending.extend(step.and_then(|step| event(&bytes[start..], step)));
            }
        }
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// `bytes` begin with a process, a thread and a time.
fn event(bytes: &[u8], step: Step) -> Option<Event> {
    let thread = u32::from_ne_bytes(*bytes.get(4..)?.first_chunk()?);
    Some(Event { time_ns: word(bytes, 8)?, thread, step })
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
