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
    pub files: Vec<ThreadFile>,
    pub offsets: OffsetGenerator,
    pub time: Option<Duration>,
    pub pace: Option<Pace>,
    /// A probe switches the load on and off. The pace stands still while the load is off.
    pub switching: Option<Switching>,
    /// The key differs for every thread of every trial, so that no data repeats.
    pub key: u64,
    /// A thread that is not pinned has no CPUs here.
    pub cpus: Vec<usize>,
    /// A scan takes the place of the offset generator and the limits.
    pub scan: Option<ExtentScan>,
    pub replay: Option<Box<Replay>>,
    pub named_files: Option<Arc<NamedFiles>>,
    pub events: Option<SyncSender<Event>>,
}

#[derive(Default)]
pub struct ThreadFile {
    /// The null engine has no handle.
    pub handle: Option<Handle>,
    pub name: String,
    pub generation_map: Option<Arc<GenerationMap>>,
    pub checked: Checked,
}

/// The state that the threads of a trial share. Each looks at it a thousand times a second at most.
#[derive(Default)]
pub struct TrialControl {
    /// The thread that starts first sets this.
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
    /// Makes a counter for a thread whose loop runs in the kernel. The thread asks before the
    /// trial.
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

    /// Returns the totals of all threads, as of their latest checkpoints.
    pub fn totals(&self) -> Totals {
        let kernel_counters = self.kernel_counters.lock().expect("nothing panics under it");
        let in_kernel: u64 = kernel_counters.iter().map(|bytes| bytes.load(Relaxed)).sum();
        Totals { ios: self.ios.load(Relaxed), bytes: self.bytes.load(Relaxed) + in_kernel }
    }
}

#[derive(Default)]
pub struct ThreadResult {
    pub counters: WorkloadCounters,
    pub issued: Vec<u64>,
    pub time: CpuTime,
    pub payload_ns: u64,
    /// Whether the thread wrote since it last flushed.
    pub unflushed: bool,
    pub cut_short: bool,
    /// Whether the engine failed with requests in flight, which may yet use their buffers.
    pub left_in_flight: bool,
    /// Each finished extent of a scan took this long.
    pub extent_seconds: Vec<f64>,
    pub checked: Vec<Checked>,
    pub failure: Option<Failure>,
}
