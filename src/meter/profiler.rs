//! Samples the kernel's stack on every CPU, by a timer.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use perf_event::data::{Fork, Record};
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag};

use super::processes::folder;
use super::rings::{RING_BYTES, Rings};
use super::source::{Measured, Source};
use super::symbols::{Frame, Symbols};
use super::task_stat::Stat;
use super::{Load, proc_stat};
use crate::failure::{Failure, Result};
use crate::record::{Owner, Profile, total};

/// The period is a prime, so that the samples keep step with neither the tick nor a paced load.
const PERIOD_NS: u64 = 887_017;
const IDLE_TASK: u32 = 0;
const SOFT_INTERRUPT_ENTRIES: [&str; 2] = ["__do_softirq", "handle_softirqs"];
/// The rings hold twice this much of even the deepest stacks.
const BETWEEN_DRAINS: Duration = Duration::from_millis(50);
/// Mappings of these paths are of memory, devices, libraries and their tables.
const NOT_DATA: [&str; 7] = ["//", "/dev/", "/memfd:", "/SYSV", "/usr/", "/lib", "/etc/"];

pub struct Profiler {
    stacks: Arc<Mutex<Stacks>>,
    drained: Instant,
    /// The thread that drains the rings while the load settles. It ends when the sender is dropped.
    drainer: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Stacks {
    rings: Rings,
    symbols: Arc<Symbols>,
    /// This process, the other ranks of its host, the load, and all that they have started.
    own: HashSet<u32>,
    /// The threads of those processes that are not billed.
    meter_threads: HashSet<u32>,
    /// The other programs that were there at the start. Only the trace can make a later one a helper.
    programs: HashSet<u32>,
    samples: HashMap<Owner, HashMap<Vec<Frame>, u64>>,
    throttles: u64,
    /// The size of the load's shared mappings of data files, whose I/O shows in no call.
    mapped_bytes: u64,
}

impl Profiler {
    /// Fails as `open` would, at next to no cost.
    pub fn check() -> Result<()> {
        builder(proc_stat::online_cpus()[0]).build().map(drop).map_err(refusal)
    }

    pub(super) fn open(
        symbols: Arc<Symbols>,
        ranks: &[u32],
        load: Vec<u32>,
        programs: Vec<u32>,
    ) -> Result<Self> {
        let ranks = ranks.iter().copied().chain([std::process::id()]);
        let stacks = Stacks {
            rings: Rings::open(RING_BYTES, |cpu| builder(cpu).build()).map_err(refusal)?,
            symbols,
            own: ranks.clone().chain(load).collect(),
            // The meter of another rank is its main thread.
            meter_threads: ranks.chain([this_thread()]).collect(),
            programs: programs.into_iter().collect(),
            samples: HashMap::new(),
            throttles: 0,
            mapped_bytes: 0,
        };
        Ok(Self { stacks: Arc::new(stacks.into()), drained: Instant::now(), drainer: None })
    }
}

impl Source for Profiler {
    fn start(&mut self) {
        lock(&self.stacks).rings.switch(true);
    }

    fn poll(&mut self, _: &dyn Load) -> Option<Duration> {
        if self.drained.elapsed() >= BETWEEN_DRAINS {
            self.drained = Instant::now();
            lock(&self.stacks).drain();
        }
        Some(BETWEEN_DRAINS.saturating_sub(self.drained.elapsed()))
    }

    /// This thread is billed while the load settles, and may block for long, so another one drains.
    fn stop(&mut self, _: Duration) {
        lock(&self.stacks).drain();
        lock(&self.stacks).meter_threads.remove(&this_thread());
        let ((sender, receiver), stacks) = (mpsc::channel(), Arc::clone(&self.stacks));
        let thread = thread::Builder::new().spawn(move || {
            lock(&stacks).meter_threads.insert(this_thread());
            while receiver.recv_timeout(2 * BETWEEN_DRAINS) == Err(RecvTimeoutError::Timeout) {
                lock(&stacks).drain();
            }
        });
        // Without the thread, samples are lost and counted as such.
        self.drainer = thread.ok().map(|thread| (sender, thread));
    }

    fn settled(&mut self) {
        lock(&self.stacks).rings.switch(false);
        if let Some((sender, thread)) = self.drainer.take() {
            drop(sender);
            let _ = thread.join();
        }
    }

    fn finish(&mut self, measured: &mut Measured) {
        let mut stacks = lock(&self.stacks);
        stacks.drain();
        let traced = measured.host.cpu.caused.iter().flat_map(|caused| &caused.tasks);
        stacks.programs.extend(traced.flat_map(|task| task.ns_by_pid.keys()));
        measured.profile = Some(stacks.profile());
        measured.host.calls.iter_mut().for_each(|calls| calls.mapped_bytes = stacks.mapped_bytes);
    }
}

fn lock(stacks: &Mutex<Stacks>) -> MutexGuard<'_, Stacks> {
    stacks.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stacks {
    fn drain(&mut self) {
        let (mut forks, mut samples, mut mappings) = (Vec::new(), Vec::new(), Vec::new());
        self.rings.drain(|_, record| match record.parse_record() {
            Ok(Record::Sample(sample)) => {
                let is_billed = sample.tid().is_some_and(|id| !self.meter_threads.contains(&id));
                let frames = self.symbols.frames(sample.callchain().unwrap_or_default());
                samples.extend(sample.pid().filter(|_| is_billed).map(|pid| (pid, frames)));
            }
            Ok(Record::Fork(fork)) if fork.pid != fork.ppid => forks.push(fork),
            Ok(Record::Mmap2(mapping)) if mapping.flags & libc::MAP_SHARED as u32 != 0 => {
                let is_under = |path: &&str| mapping.filename.starts_with(path.as_bytes());
                if !NOT_DATA.iter().any(is_under) {
                    mappings.push((mapping.pid, mapping.len));
                }
            }
            Ok(Record::Throttle(_)) => self.throttles += 1,
            _ => {}
        });
        forks.sort_by_key(|fork| fork.time);
        for Fork { pid, ppid, .. } in forks {
            self.programs.remove(&pid);
            if self.own.contains(&ppid) {
                self.own.insert(pid);
            } else {
                self.own.remove(&pid);
            }
        }
        let own = mappings.into_iter().filter(|(pid, _)| self.own.contains(pid));
        self.mapped_bytes = total(own.map(|(_, bytes)| bytes).chain([self.mapped_bytes]));
        let mut owners = HashMap::new();
        for (pid, mut frames) in samples {
            if pid == IDLE_TASK {
                let is_entry =
                    |&frame: &Frame| SOFT_INTERRUPT_ENTRIES.contains(&self.symbols.name(frame));
                let Some(entry) = frames.iter().position(is_entry) else { continue };
                frames.drain(..entry);
            }
            if let Some(owner) = owners.entry(pid).or_insert_with(|| self.owner(pid)) {
                *self.samples.entry(owner.clone()).or_default().entry(frames).or_default() += 1;
            }
        }
    }

    /// A kernel worker's name says what it has just been working on, so it is read at every drain.
    fn owner(&self, pid: u32) -> Option<Owner> {
        if pid == IDLE_TASK {
            return Some(Owner::Interrupt);
        } else if self.own.contains(&pid) {
            return Some(Owner::Own);
        }
        let Stat { name, is_kernel, .. } = Stat::read(&folder(pid))?;
        Some(if is_kernel { Owner::KernelThread { name } } else { Owner::Process { name, pid } })
    }

    fn profile(&self) -> Profile {
        let names =
            |frames: &[Frame]| frames.iter().map(|&frame| self.symbols.name(frame)).collect();
        let may_help = |owner: &Owner| match owner {
            Owner::Process { pid, .. } => self.programs.contains(pid),
            _ => true,
        };
        let kept = self.samples.iter().filter(|(owner, _)| may_help(owner));
        let stacks = kept.flat_map(|(owner, stacks)| {
            stacks.iter().map(move |(frames, samples)| (owner, names(frames), *samples))
        });
        let (lost_samples, throttles) = (self.rings.lost, self.throttles);
        Profile { period_ns: PERIOD_NS, lost_samples, throttles, ..Profile::default() }
            .with_stacks(stacks)
    }
}

fn this_thread() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

fn builder(cpu: usize) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    builder.any_pid().one_cpu(cpu).include_kernel().sample_period(PERIOD_NS);
    // The parser fails on a record that ends with an empty chain, as one from user space would.
    let fields = SampleFlag::TID | SampleFlag::CALLCHAIN | SampleFlag::WEIGHT;
    builder.sample(fields).exclude_callchain_user(true);
    builder.task(true).mmap2(true).mmap_data(true).clockid(Clock::MONOTONIC);
    builder
}

fn refusal(error: io::Error) -> Failure {
    let cure = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "run as root; a container also needs --privileged and --pid=host"
        }
        _ => "leave out --why, which needs a kernel with perf events",
    };
    Failure::usage(format!("--why cannot look into the kernel: {error}"), cure)
}
