//! Samples the kernel's stack on every CPU, by a timer.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::time::Duration;

use perf_event::data::{Fork, Record};
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag, Sampler};

use super::symbols::{Frame, Symbols};
use super::task_stat::Stat;
use super::{proc_stat, tracing};
use crate::failure::{Failure, Result};
use crate::record::{Owner, Profile};

/// A prime, so that the samples keep step with neither the tick nor a paced load.
const PERIOD_NS: u64 = 887_017;
const IDLE_TASK: u32 = 0;
const SOFT_INTERRUPT_ENTRIES: [&str; 2] = ["__do_softirq", "handle_softirqs"];
/// The rings hold this much of even the deepest stacks.
pub const LONGEST_BETWEEN_DRAINS: Duration = Duration::from_millis(100);

pub struct Profiler {
    cpus: Vec<Sampler>,
    pub(super) symbols: Symbols,
    /// This process, the other ranks of its host, and all that they have started.
    own: HashSet<u32>,
    /// Their threads that are not billed.
    pub(super) meter_threads: HashSet<u32>,
    /// The other programs that were there at the start. One that comes later is no helper.
    programs: HashSet<u32>,
    samples: HashMap<Owner, HashMap<Vec<Frame>, u64>>,
    counters: Profile,
}

impl Profiler {
    /// Fails as `open` would, at next to no cost.
    pub fn check() -> Result<()> {
        builder(online()[0]).build().map(drop).map_err(refusal)
    }

    pub(super) fn open() -> Result<Self> {
        let open = |cpu| builder(cpu).build()?.sampled(tracing::RING_BYTES);
        Ok(Self {
            cpus: online().into_iter().map(open).collect::<io::Result<_>>().map_err(refusal)?,
            symbols: Symbols::read(),
            own: HashSet::new(),
            meter_threads: HashSet::new(),
            programs: HashSet::new(),
            samples: HashMap::new(),
            counters: Profile::default(),
        })
    }

    /// A rank's meter is its main thread.
    pub(super) fn prepare(&mut self, ranks: &[u32], load: Vec<u32>, programs: Vec<u32>) {
        self.own = ranks.iter().copied().chain([std::process::id()]).collect();
        self.meter_threads = self.own.iter().copied().chain([this_thread()]).collect();
        self.own.extend(load);
        self.programs = programs.into_iter().collect();
        self.samples.clear();
        self.counters = Profile { period_ns: PERIOD_NS, ..Profile::default() };
    }

    /// A CPU that has gone offline refuses, and has nothing to tell.
    pub(super) fn switch(&mut self, is_on: bool) {
        for counter in self.cpus.iter_mut().map(Sampler::as_counter_mut) {
            let _ = if is_on { counter.enable() } else { counter.disable() };
        }
    }

    pub(super) fn drain(&mut self) {
        let (mut forks, mut samples) = (Vec::new(), Vec::new());
        for cpu in &mut self.cpus {
            while let Some(record) = cpu.next_record() {
                match record.parse_record() {
                    Ok(Record::Sample(sample)) => {
                        let is_billed =
                            sample.tid().is_some_and(|id| !self.meter_threads.contains(&id));
                        let frames = self.symbols.frames(sample.callchain().unwrap_or_default());
                        samples.extend(sample.pid().filter(|_| is_billed).map(|pid| (pid, frames)));
                    }
                    Ok(Record::Fork(fork)) if fork.pid != fork.ppid => forks.push(fork),
                    Ok(Record::Lost(lost)) => self.counters.lost_samples += lost.lost,
                    Ok(Record::Throttle(_)) => self.counters.throttles += 1,
                    _ => {}
                }
            }
        }
        forks.sort_by_key(|fork| fork.time);
        for Fork { pid, ppid, .. } in forks {
            self.programs.remove(&pid);
            if self.own.contains(&ppid) {
                self.own.insert(pid);
            } else {
                self.own.remove(&pid);
            }
        }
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
        let Stat { name, is_kernel, .. } = Stat::read(&Path::new("/proc").join(pid.to_string()))?;
        if is_kernel {
            Some(Owner::KernelThread { name })
        } else {
            self.programs.contains(&pid).then_some(Owner::Process { name, pid })
        }
    }

    pub(super) fn profile(&self) -> Profile {
        let names =
            |frames: &[Frame]| frames.iter().map(|&frame| self.symbols.name(frame)).collect();
        let stacks = self.samples.iter().flat_map(|(owner, stacks)| {
            stacks.iter().map(move |(frames, samples)| (owner, names(frames), *samples))
        });
        self.counters.with_stacks(stacks)
    }
}

pub(super) fn this_thread() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

pub(super) fn online() -> Vec<usize> {
    let cpus = proc_stat::read(Path::new("/")).unwrap_or_default().online();
    if cpus.is_empty() { crate::sys::cpu::allowed_cpus() } else { cpus }
}

fn builder(cpu: usize) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    builder.any_pid().one_cpu(cpu).include_kernel().sample_period(PERIOD_NS);
    // The parser fails on a record that ends with an empty chain, as one from user space would.
    let fields = SampleFlag::TID | SampleFlag::CALLCHAIN | SampleFlag::WEIGHT;
    builder.sample(fields).exclude_callchain_user(true);
    builder.task(true).clockid(Clock::MONOTONIC);
    builder
}

pub(super) fn refusal(error: io::Error) -> Failure {
    let cure = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "run as root; a container also needs --privileged and --pid=host"
        }
        _ => "leave out --why, which needs a kernel with perf events and tracepoints",
    };
    Failure::usage(format!("--why cannot look into the kernel: {error}"), cure)
}
