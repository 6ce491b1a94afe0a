//! Reads CPU and device counters around a load. It knows nothing of what the load does.

mod attached;
mod calls;
mod cgroup;
mod cgroup_count;
mod descendants;
mod devices;
mod hardware;
mod headroom;
pub mod host;
mod interrupts;
mod kernel_work;
mod load;
mod page_cache;
mod probe;
mod proc_stat;
mod process_tree;
mod profiler;
mod reapers;
mod sampled;
mod scheduler;
mod source;
mod symbols;
mod task_io;
mod task_stat;
mod tasks;
mod tracing;
mod wake_ups;

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

pub use attached::Attached;
pub use calls::CallTracer;
pub use descendants::Descendants;
pub use headroom::BesideSpinners;
use kernel_work::KernelWork;
pub use load::{Load, LoadTime, OnProgress, Processes};
pub use page_cache::DirtyData;
pub use probe::{Clocks, Probed};
pub use profiler::Profiler;
use rustix::process::{Resource, getrlimit};
use sampled::Sampled;
use scheduler::Scheduler;
use source::Source;
pub use task_stat::thread_time;
pub use wake_ups::WakeUpTracer;

use crate::failure::{Failure, Result};
use crate::record::{HostCounters, Profile, TaskTime, total};
use crate::sys::cpu;

/// How often the meter looks for new processes and reports progress.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// For the tracepoints and the hardware's counters.
const FILES_PER_CPU: u64 = 12;

pub struct Meter {
    scheduler: Scheduler,
    sources: Vec<Box<dyn Source>>,
    /// False where another process watches the machine.
    watches_machine: bool,
    may_trace: bool,
    /// Kept from its first use, as reading the symbols takes a while.
    profiler: Option<Profiler>,
    /// The server that the user named, with what to call it. It is counted apart from other tasks.
    pub server: Option<(Attached, String)>,
    /// Whether the loads may leave work to the kernel's threads that no flush waits for.
    pub waits_for_kernel: bool,
    kernel_work: KernelWork,
}

impl Meter {
    /// Uses the best sources that this kernel and our privileges allow.
    pub fn new() -> Self {
        let mut meter = Self::under(Path::new("/"));
        let stat = proc_stat::read(Path::new("/")).unwrap_or_default();
        let cpus = stat.online();
        // The work itself needs descriptors more than these refinements do.
        let most_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if FILES_PER_CPU * cpus.len() as u64 > most_files / 2 {
            return meter;
        }
        // A hidden task has the same id in a trace as the idle one.
        meter.may_trace = meter.scheduler.tasks.read(&[]).all_visible();
        if !stat.times_interrupts()
            && meter.may_trace
            && let Ok(tracer) = interrupts::Tracer::open(&cpus)
        {
            meter.sources.push(Box::new(tracer));
        }
        meter.sources.push(Box::new(hardware::Counters::open(&cpus)));
        meter
    }

    /// Uses only files, those of `proc` and `sys` under `root`.
    pub fn under(root: &Path) -> Self {
        let sources: Vec<Box<dyn Source>> = vec![
            Box::new(devices::Devices::under(root)),
            Box::new(proc_stat::ProcStat::under(root)),
            Box::new(page_cache::PageCache::under(root)),
            Box::new(task_io::OwnIo::under(root)),
            Box::new(cgroup::Cgroups::under(root)),
        ];
        Self {
            scheduler: Scheduler::under(root),
            sources,
            watches_machine: true,
            may_trace: false,
            profiler: None,
            server: None,
            waits_for_kernel: false,
            kernel_work: KernelWork::default(),
        }
    }

    /// Counts only what is this process's own, and so costs the machine nothing.
    pub fn of_own_process() -> Self {
        let root = Path::new("/");
        let sources: Vec<Box<dyn Source>> =
            vec![Box::new(task_io::OwnIo::under(root)), Box::new(cgroup::Cgroups::under(root))];
        Self { sources, watches_machine: false, ..Self::under(root) }
    }

    /// Leaves out processes that account for themselves.
    pub fn ignoring(mut self, pids: Vec<u32>) -> Self {
        self.scheduler.tasks.ignored = pids;
        self
    }

    /// The ids of the other processes, without the kernel's threads.
    pub fn programs(&mut self) -> Vec<u32> {
        self.scheduler.tasks.programs()
    }

    /// Whether a trace can tell the tasks apart, and there are descriptors to spare for one.
    pub fn may_trace(&self) -> bool {
        self.may_trace
    }

    /// Has `measure` run the load while its stacks are sampled, and a command's calls traced.
    pub fn sampling(
        &mut self,
        load: &mut dyn Load,
        measure: impl FnOnce(&mut Self, &mut dyn Load) -> Result<HostCounters>,
    ) -> Result<(HostCounters, Profile)> {
        let mut profiler = self.profiler.take().map_or_else(Profiler::open, Ok)?;
        let programs = self.programs();
        profiler.prepare(&self.scheduler.tasks.ignored, load.pids(), programs);
        let mut sampled = Sampled::new(load, &mut profiler)?;
        let host = measure(self, &mut sampled)?;
        let (profile, calls) = sampled.finish();
        self.profiler = Some(profiler);
        Ok((HostCounters { calls, ..host }, profile))
    }

    /// Watches the machine without any load of ours, or until a signal asks for an end. Where
    /// trials end with a `flush`, this must end with the same one.
    pub fn measure_background(
        &mut self,
        duration: Duration,
        flush: Option<&dyn Fn()>,
        progress: OnProgress,
    ) -> Result<HostCounters> {
        let mut host =
            self.measure_once(&mut load::IdleLoad::new(duration, flush), false, progress)?;
        self.kernel_work.note_rest(&host.cpu);
        // These say something only of a load.
        let own = &mut host.cpu.own;
        (own.loop_workers_io, own.limits) = (None, Vec::new());
        own.io = own.io.filter(|_| self.server.is_some());
        Ok(host)
    }

    /// Lets earlier work finish what it has left to do, such as freeing memory, which is no background.
    pub fn pause(&mut self, progress: OnProgress) {
        if self.waits_for_kernel && self.watches_machine {
            self.scheduler.tasks.read(&[]);
            self.kernel_work.wait(&self.scheduler.tasks, progress);
        } else {
            std::thread::sleep(kernel_work::SHORTEST_LOOK);
        }
    }

    /// Arms, runs and settles a prepared load.
    pub fn measure(&mut self, load: &mut dyn Load, progress: OnProgress) -> Result<HostCounters> {
        self.measure_once(load, self.waits_for_kernel && self.watches_machine, progress)
    }

    fn measure_once(
        &mut self,
        load: &mut dyn Load,
        waits_for_kernel: bool,
        progress: OnProgress,
    ) -> Result<HostCounters> {
        load.arm()?;
        check_spare_files()?;
        let entered_ns = cpu::this_thread_ns();
        self.server.iter_mut().for_each(|(server, _)| server.start_count());
        let counted_apart = self.counted_apart(load);
        let before = self.watches_machine.then(|| self.scheduler.read(&counted_apart));
        let ring_before = self.scheduler.tasks.ring_threads();
        self.sources.iter_mut().for_each(|source| source.start());
        let (meter_start_ns, process_start_ns) = (cpu::this_thread_ns(), cpu::this_process_ns());
        let started = Instant::now();

        self.run(load, progress)?;

        let ring = tasks::ring_since(&ring_before, &self.scheduler.tasks.ring_threads());
        let process_ns = cpu::this_process_ns() - process_start_ns;
        let meter_ns = cpu::this_thread_ns() - meter_start_ns;
        let elapsed = started.elapsed();
        self.sources.iter_mut().for_each(|source| source.stop(elapsed));
        let settle_start_ns = cpu::this_thread_ns();
        load.settle();
        let settle_ns = cpu::this_thread_ns() - settle_start_ns;
        load.wait_before_last_reading()?;
        let kernel_busy_for = waits_for_kernel
            .then(|| self.kernel_work.wait(&self.scheduler.tasks, progress))
            .flatten();
        let time = load.time();
        let served = self.server.as_mut().map(|(server, name)| (server.count(), name.clone()));
        let counted_apart = self.counted_apart(load);
        let cpu = before.map(|before| self.scheduler.since(&before, &counted_apart));
        let mut host = HostCounters { cpu: cpu.unwrap_or_default(), ..HostCounters::default() };
        self.sources.iter_mut().for_each(|source| source.finish(&mut host));

        host.cpu.kernel_busy_seconds = kernel_busy_for.map(|time| time.as_secs_f64());
        let server_ns = served.as_ref().map_or(0, |(used, _)| used.own.total_ns());
        let elsewhere_ns = time.own.total_ns().saturating_sub(time.threads_ns) + server_ns;
        host.cpu.cgroup_surplus_ns.iter_mut().for_each(|ns| *ns -= elsewhere_ns as i64);
        let own = &mut host.cpu.own;
        // A kernel that keeps no such account gives zeros for other processes.
        if load.processes() != Processes::ThisOne {
            own.io = own.io.and(time.io);
        }
        own.unaccounted_ns = time.unaccounted_ns;
        if let Some((used, name)) = served {
            // At rest, only the server's I/O is of interest.
            let of_load = own.io.filter(|_| load.processes() != Processes::ThisOne);
            own.io = used.io.map(|io| io.plus(of_load.unwrap_or_default()));
            own.unaccounted_ns = own.unaccounted_ns.max(used.unaccounted_ns);
            host.cpu.server = Some(TaskTime { name, cpu_ns: server_ns, ..TaskTime::default() });
        }
        own.user_ns = time.own.user_ns;
        own.system_ns = time.own.system_ns + settle_ns;
        own.payload_ns = time.payload_ns.min(time.own.total_ns());
        let ring = match time.library_threads {
            Some(name) if ring.is_empty() => {
                vec![TaskTime { name: name.to_owned(), cpu_ns: 1, ..TaskTime::default() }]
            }
            _ => ring,
        };
        own.ring = scaled_to(process_ns.saturating_sub(meter_ns + time.threads_ns), ring);
        own.meter_ns = meter_ns;
        own.scan_ns = cpu::this_thread_ns() - entered_ns - meter_ns - settle_ns;
        Ok(host)
    }

    /// The processes whose time is not among that of the machine's other tasks.
    fn counted_apart(&self, load: &dyn Load) -> Vec<u32> {
        let servers = self.server.iter().flat_map(|(server, _)| server.pids());
        load.pids().into_iter().chain(servers).collect()
    }

    fn run(&mut self, load: &mut dyn Load, progress: OnProgress) -> Result<()> {
        let mut reported = Instant::now();
        load.start()?;
        loop {
            let pause = self.sources.iter_mut().filter_map(|source| source.poll()).min();
            if load.wait(pause.unwrap_or(POLL_INTERVAL)) {
                return Ok(());
            }
            if reported.elapsed() >= POLL_INTERVAL {
                reported = Instant::now();
                if self.watches_machine {
                    self.scheduler.tasks.follow(load.processes() == Processes::ThisOne);
                }
                progress(load.bytes_so_far());
            }
        }
    }
}

/// A reading holds a folder and a file open at once. Without them, every counter would seem idle.
fn check_spare_files() -> Result<()> {
    let opened = [(); 2].map(|()| File::open("/")).into_iter().filter_map(|file| file.err());
    let mut lacks =
        opened.filter(|e| matches!(e.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)));
    lacks.next().map_or(Ok(()), |error| Err(Failure::io("read the kernel's counters", error)))
}

/// The process's clock gives the ring threads' total, since it keeps those that have exited; the
/// threads that remain say how to divide it.
fn scaled_to(total_ns: u64, mut threads: Vec<TaskTime>) -> Vec<TaskTime> {
    let seen_ns = total(threads.iter().map(|thread| thread.cpu_ns));
    for thread in &mut threads {
        thread.cpu_ns = (thread.cpu_ns as f64 / seen_ns as f64 * total_ns as f64) as u64;
    }
    threads
}

#[cfg(test)]
mod tests;
