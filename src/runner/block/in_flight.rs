//! The part of a worker's state that can be read from outside, for when it is stuck in the kernel.
//! The worker keeps these here and nowhere else, so showing them costs it nothing.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustix::thread::Pid;

use super::job::{Job, Outcome};
use super::offsets::Step;
use super::stats::relaxed_u64::Solo;
use super::stats::{Kind, Tally};
use crate::meter;
use crate::plan::{Bytes, Loop};
use crate::record::WorkloadCounters;
use crate::runner::io_timeout::Awaited;
use crate::sys::cpu::CpuTime;

/// The place of one request.
#[derive(Default)]
pub struct Slot {
    kind: Solo,
    pub file: Solo,
    pub offset: Solo,
    pub length: Solo,
    /// What short transfers have moved so far.
    pub moved_bytes: Solo,
    /// Zero unless the request is in flight.
    pub issued_ns: Solo,
    pub due_ns: Solo,
}

pub struct Desk {
    pub slots: Arc<[Slot]>,
    pub tally: Arc<Tally>,
    /// The thread, and the CPU time that it had used when the trial began.
    pub start: OnceLock<(Pid, CpuTime)>,
    /// As of the latest checkpoint.
    pub payload_ns: Solo,
    /// Of each stretch of a tour that was finished.
    stretch_seconds: Mutex<Vec<f64>>,
    /// For each file.
    names: Vec<String>,
    is_tape: bool,
    loops_in_kernel: bool,
}

impl Slot {
    #[inline(always)]
    pub fn kind(&self) -> Kind {
        Kind::ALL[self.kind.get() as usize % Kind::ALL.len()]
    }

    #[inline(always)]
    pub fn set(&self, kind: Kind, Step { offset, length, file, .. }: Step) {
        self.kind.set(kind as u64);
        self.file.set(file.into());
        self.offset.set(offset);
        self.length.set(length.into());
        self.moved_bytes.set(0);
    }

    pub fn step(&self) -> Step {
        let (file, length) = (self.file.get() as u32, self.length.get() as u32);
        Step { file, offset: self.offset.get(), length, is_milestone: false }
    }

    /// Shows a flush or a write-back, which take no slot, until it is dropped.
    pub fn show_flush(&self, file: u32, now_ns: u64) -> impl Drop {
        struct Shown<'a>(&'a Slot);
        impl Drop for Shown<'_> {
            fn drop(&mut self) {
                self.0.issued_ns.set(0);
            }
        }
        self.kind.set(Kind::Flush as u64);
        self.file.set(file.into());
        self.issued_ns.set(now_ns);
        Shown(self)
    }
}

impl Desk {
    pub fn new(job: &Job) -> Self {
        let stretches = job.tour.as_ref().map_or(0, |tour| tour.stretches.len());
        Self {
            slots: (0..job.workload.depth).map(|_| Slot::default()).collect(),
            tally: Arc::new(Tally::new()),
            start: OnceLock::new(),
            payload_ns: Solo::default(),
            stretch_seconds: Mutex::new(Vec::with_capacity(stretches)),
            names: job.files.iter().map(|file| file.name.clone()).collect(),
            is_tape: job.files.iter().flat_map(|file| &file.handle).any(|handle| handle.is_tape),
            loops_in_kernel: job.workload.looping == Some(Loop::Kernel),
        }
    }

    /// The request that has been in flight the longest. The kernel's own loop shows none, and is
    /// taken to have waited since `quiet_since`, when anything last moved.
    pub fn awaited(&self, now_ns: u64, quiet_since: Instant) -> Option<Awaited> {
        let issued = self.slots.iter().map(|slot| (slot.issued_ns.get(), slot));
        let oldest = issued
            .filter(|(issued_ns, _)| *issued_ns != 0)
            .min_by_key(|(issued_ns, slot)| (*issued_ns, slot.offset.get()));
        let Some((issued_ns, slot)) = oldest else {
            let mut awaited = Awaited::work(format!("the kernel's loop on {}", self.names[0]));
            awaited.since = quiet_since;
            return self.loops_in_kernel.then_some(awaited);
        };
        let (name, length) = (&self.names[slot.file.get() as usize], Bytes(slot.length.get()));
        let mut awaited = Awaited::request(slot.kind(), slot.offset.get(), length, name);
        awaited.since -= Duration::from_nanos(now_ns.saturating_sub(issued_ns));
        Some(if self.is_tape { awaited.on_tape() } else { awaited })
    }

    pub fn note_stretch(&self, seconds: f64) {
        self.stretch_seconds.lock().expect("nothing panics under it").push(seconds);
    }

    pub fn stretch_seconds(&self) -> Vec<f64> {
        self.stretch_seconds.lock().expect("nothing panics under it").clone()
    }

    /// What the worker would report if it could, `elapsed_ns` into the trial.
    pub fn abandon(&self, awaited: &Awaited, elapsed_ns: u64) -> Outcome {
        let used = |(thread, before): &(Pid, CpuTime)| meter::thread_time(*thread).since(*before);
        let (time, seconds) =
            (self.start.get().map(used).unwrap_or_default(), elapsed_ns as f64 / 1e9);
        self.tally.advance_to(elapsed_ns);
        Outcome {
            counters: WorkloadCounters {
                seconds,
                transfer_seconds: seconds,
                longest_gap_ns: awaited.age().as_nanos() as u64,
                busiest_thread_ns: time.total_ns(),
                ..self.tally.saved()
            },
            taken: Vec::new(),
            time,
            payload_ns: self.payload_ns.get(),
            unflushed: false,
            cut_short: true,
            stretch_seconds: self.stretch_seconds(),
            checked: Vec::new(),
            mishap: awaited.give_up(),
        }
    }
}
