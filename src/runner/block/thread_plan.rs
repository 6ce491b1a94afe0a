//! What one thread is to do in one trial, and what it reports back.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::data::generation_map::{Checked, GenerationMap};
use super::extent_scan::ExtentScan;
use super::listener::Event;
use super::offsets::OffsetGenerator;
use super::pace::Pace;
use super::replay::Replay;
use crate::failure::Failure;
use crate::plan::{Switching, Workload};
use crate::record::WorkloadCounters;
use crate::runner::stats::Totals;
use crate::sys::cpu::CpuTime;
use crate::target::{Handle, NamedFiles};

pub struct ThreadPlan {
    pub workload: Workload,
    /// In the order of the workload's parts.
    pub files: Vec<ThreadFile>,
    pub offsets: OffsetGenerator,
    pub time: Option<Duration>,
    pub pace: Option<Pace>,
    /// For a probe. The pace stands still while the load is off.
    pub switching: Option<Switching>,
    /// Different for every thread of every trial, so that no data repeats.
    pub key: u64,
    /// Empty for a thread that is not pinned.
    pub cpus: Vec<usize>,
    /// Takes the place of the offset generator and the limits.
    pub scan: Option<ExtentScan>,
    pub replay: Option<Box<Replay>>,
    pub named_files: Option<Arc<NamedFiles>>,
    /// To the listener, if there is one.
    pub events: Option<SyncSender<Event>>,
}

#[derive(Default)]
pub struct ThreadFile {
    /// None for the null engine.
    pub handle: Option<Handle>,
    pub name: String,
    pub generation_map: Option<Arc<GenerationMap>>,
    pub checked: Checked,
}

/// All that the threads of a trial share. Each looks at it a thousand times a second at most.
#[derive(Default)]
pub struct TrialControl {
    /// Set by whichever thread starts first.
    pub start_ns: OnceLock<u64>,
    pub abort: AtomicBool,
    /// Ends the trial as a limit would.
    pub finish: AtomicBool,
    pub ios: AtomicU64,
    pub bytes: AtomicU64,
    /// The kernel can only store a thread's bytes, not add them to those of others.
    kernel_counters: Mutex<Vec<Arc<AtomicU64>>>,
}

impl TrialControl {
    /// For a thread whose loop runs in the kernel. It is asked for before the trial.
    pub fn kernel_counter(&self) -> Arc<AtomicU64> {
        let kernel_counter = Arc::default();
        self.kernel_counters
            .lock()
            .expect("nothing panics under it")
            .push(Arc::clone(&kernel_counter));
        kernel_counter
    }

    /// Adds what one thread has done since it last `published`.
    pub fn publish(&self, published: &mut Totals, done: Totals) {
        let before = std::mem::replace(published, done);
        self.ios.fetch_add(done.ios - before.ios, Relaxed);
        self.bytes.fetch_add(done.bytes - before.bytes, Relaxed);
    }

    /// Of all threads, as of their latest checkpoints.
    pub fn totals(&self) -> Totals {
        let kernel_counters = self.kernel_counters.lock().expect("nothing panics under it");
        let in_kernel: u64 = kernel_counters.iter().map(|bytes| bytes.load(Relaxed)).sum();
        Totals { ios: self.ios.load(Relaxed), bytes: self.bytes.load(Relaxed) + in_kernel }
    }
}

#[derive(Default)]
pub struct ThreadResult {
    pub counters: WorkloadCounters,
    /// As [`OffsetGenerator::issued`] gives it.
    pub issued: Vec<u64>,
    pub time: CpuTime,
    pub payload_ns: u64,
    /// Whether it wrote since it last flushed.
    pub unflushed: bool,
    pub cut_short: bool,
    /// Whether the engine failed with requests in flight, which may yet use their buffers.
    pub left_in_flight: bool,
    /// Of each extent of an extent scan that was finished.
    pub extent_seconds: Vec<f64>,
    /// For each file.
    pub checked: Vec<Checked>,
    pub failure: Option<Failure>,
}
