//! Reads CPU and device counters around a load. It knows nothing of what the load does.

mod attached;
mod cgroup;
mod descendants;
mod devices;
mod hardware;
pub mod host;
mod idle;
mod interrupts;
mod kernel_work;
mod load;
mod page_cache;
mod probe;
mod proc_stat;
mod processes;
mod profiler;
mod rings;
mod scheduler;
mod source;
mod spinners;
mod symbols;
mod task_io;
mod task_stat;
mod tasks;
mod trace;
mod tracing;

use std::fs::File;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use attached::Attached;
pub use descendants::Descendants;
use kernel_work::KernelWork;
pub use load::{Load, LoadTime, OnProgress, Processes};
pub use page_cache::DirtyData;
pub use probe::Clocks;
pub use profiler::Profiler;
use rustix::process::{Resource, getrlimit};
use rustix::thread::CapabilitySet;
use scheduler::Scheduler;
use source::Source;
pub use source::{Measured, Observer};
use symbols::Symbols;
pub use task_stat::thread_time;
pub use trace::Subject;
use trace::Tracer;

use crate::failure::{Failure, Result};
use crate::record::{CpuCounters, HostCounters, NoTrace, TaskTime, total};
use crate::sys::cpu;

/// How often the meter looks for new processes and reports progress.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The tracepoints and the hardware's counters need this many descriptors for each CPU.
const FILES_PER_CPU: u64 = 12;

pub struct Meter {
    scheduler: Scheduler,
    /// The sources that observe every trial and every rest.
    sources: Vec<Box<dyn Source>>,
    /// This is false where another rank's process watches the machine.
    watches_machine: bool,
    /// Whether the first load is to open the sampler of interrupts, which the trace does without.
    may_sample_interrupts: bool,
    tracer: Option<Tracer>,
    /// Whether each reading goes on from the end of the last, so that nothing falls between them.
    pub is_continuous: bool,
    /// The symbols are kept from their first use, as reading them is slow.
    symbols: Option<Arc<Symbols>>,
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
        let cpus = proc_stat::online_cpus();
        // The work itself needs descriptors more than these refinements do.
        let most_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if FILES_PER_CPU * cpus.len() as u64 > most_files / 2 {
            return meter;
        }
        meter.sources.extend(hardware::sources(&cpus));
        let may_sample_interrupts =
            meter.sees_all_tasks() && !proc_stat::times_interrupts(Path::new("/"));
        Self { may_sample_interrupts, ..meter }
    }

    /// A trace has the ids that tasks have outside any namespace, and none for those that are hidden.
    fn sees_all_tasks(&mut self) -> bool {
        self.scheduler.tasks.read(&[]).all_visible()
    }

    /// Follows work back to its cause from now on, or says why it cannot.
    pub fn trace(
        &mut self,
        subject: Subject,
        may_follow_calls: bool,
    ) -> std::result::Result<(), NoTrace> {
        let capabilities = rustix::thread::capabilities(None).map(|all| all.effective);
        let may = |needed| capabilities.is_ok_and(|ours| ours.contains(needed));
        if !may(CapabilitySet::SYS_ADMIN) && !may(CapabilitySet::BPF | CapabilitySet::PERFMON) {
            return Err(NoTrace::Unprivileged);
        } else if !self.sees_all_tasks() {
            return Err(NoTrace::InContainer);
        }
        let tracer = Tracer::attach(subject, may_follow_calls).map_err(|_| NoTrace::Refused)?;
        self.tracer = Some(tracer);
        self.may_sample_interrupts = false;
        Ok(())
    }

    /// Uses only files, those of `proc` and `sys` under `root`.
    pub fn under(root: &Path) -> Self {
        let sources: Vec<Box<dyn Source>> = vec![
            Box::new(devices::Devices::under(root)),
            proc_stat::source(root.to_owned()),
            page_cache::source(root.to_owned()),
            task_io::source(root),
            Box::new(cgroup::Cgroups::under(root)),
        ];
        Self {
            scheduler: Scheduler::under(root),
            sources,
            watches_machine: true,
            may_sample_interrupts: false,
            tracer: None,
            is_continuous: false,
            symbols: None,
            server: None,
            waits_for_kernel: false,
            kernel_work: KernelWork::default(),
        }
    }

    /// Counts only what is this process's own, and runs no observer.
    pub fn of_own_process() -> Self {
        let root = Path::new("/");
        let sources = vec![task_io::source(root), Box::new(cgroup::Cgroups::under(root))];
        Self { sources, watches_machine: false, ..Self::under(root) }
    }

    /// Leaves out processes that account for themselves.
    pub fn ignoring(mut self, pids: Vec<u32>) -> Self {
        self.scheduler.tasks.ignored = pids;
        self
    }

    /// Returns the ids of the other processes, without the kernel's threads.
    pub fn programs(&mut self) -> Vec<u32> {
        self.scheduler.tasks.programs()
    }

    /// Watches the machine without any load of ours, or until a signal asks for an end. Where
    /// trials end with a `flush`, this must end with the same one.
    pub fn measure_background(
        &mut self,
        duration: Duration,
        flush: Option<&dyn Fn()>,
        progress: OnProgress,
    ) -> Result<HostCounters> {
        let mut rest = idle::IdleLoad::new(duration, flush);
        let mut host = self.measure_with(&mut rest, Vec::new(), false, progress)?.host;
        self.kernel_work.note_rest(&host.cpu);
        // These counters describe a load, so a rest saves none but the I/O of a named server.
        let own = &mut host.cpu.own;
        (own.loop_workers_io, own.limits) = (None, Vec::new());
        own.io = own.io.filter(|_| self.server.is_some());
        Ok(host)
    }

    /// Lets the kernel finish earlier work, such as freeing memory, which is no background.
    pub fn pause(&mut self, progress: OnProgress) {
        if self.waits_for_kernel && self.watches_machine {
            self.scheduler.tasks.read(&[]);
            self.kernel_work.wait(&self.scheduler.tasks, progress);
        } else {
            std::thread::sleep(kernel_work::SHORTEST_LOOK);
        }
    }

    /// Arms, runs and settles a prepared load.
    pub fn measure(
        &mut self,
        load: &mut dyn Load,
        observer: Option<Observer>,
        progress: OnProgress,
    ) -> Result<Measured> {
        let observer = observer.filter(|_| self.watches_machine);
        // The trace would slow our own workloads, so it lasts only for the trial that is sampled.
        let may_sample_interrupts = self.may_sample_interrupts;
        let is_traced_once = matches!(observer, Some(Observer::Profiler))
            && load.processes() == Processes::ThisOne
            && self.tracer.is_none()
            && self.trace(Subject::Workloads, true).is_ok();
        let observers = match observer {
            None => Vec::new(),
            Some(observer) => self.open(observer, load.processes())?,
        };
        let waits_for_kernel = self.waits_for_kernel && self.watches_machine;
        let measured = self.measure_with(load, observers, waits_for_kernel, progress);
        if is_traced_once {
            (self.tracer, self.may_sample_interrupts) = (None, may_sample_interrupts);
        }
        measured
    }

    fn open(&mut self, observer: Observer, processes: Processes) -> Result<Vec<Box<dyn Source>>> {
        Ok(match observer {
            Observer::Spinners => vec![Box::new(spinners::Spinners::spawn()?)],
            Observer::Probe(switching) => {
                vec![Box::new(probe::SliceReader::new(switching, self.programs()))]
            }
            Observer::Profiler => {
                let symbols =
                    Arc::clone(self.symbols.get_or_insert_with(|| Symbols::read().into()));
                self.tracer.iter_mut().for_each(|tracer| tracer.follow_calls(&symbols));
                let (programs, ranks) = (self.programs(), &self.scheduler.tasks.ignored);
                vec![Box::new(Profiler::open(symbols, ranks, processes.pids(), programs)?)]
            }
        })
    }

    fn measure_with(
        &mut self,
        load: &mut dyn Load,
        mut observers: Vec<Box<dyn Source>>,
        waits_for_kernel: bool,
        progress: OnProgress,
    ) -> Result<Measured> {
        let is_in_this_process = load.processes() == Processes::ThisOne;
        if take(&mut self.may_sample_interrupts)
            && let Ok(sampler) = interrupts::Tracer::open()
        {
            self.sources.push(Box::new(sampler));
        }
        let Self { scheduler, server, watches_machine, is_continuous, tracer, .. } = self;

        load.arm()?;
        check_spare_files()?;
        let entered_ns = cpu::this_thread_ns();
        let servers = server.iter().flat_map(|(server, _)| server.pids());
        tracer
            .iter_mut()
            .filter(|_| !load.is_rest())
            .for_each(|tracer| tracer.expect(load.processes(), servers.clone().collect()));
        let mut sources = Vec::from_iter(self.sources.iter_mut().map(|one| &mut **one));
        sources.extend(tracer.iter_mut().map(|tracer| tracer as &mut dyn Source));
        let always = sources.len();
        sources.extend(observers.iter_mut().map(|one| &mut **one));
        server.iter_mut().for_each(|(server, _)| _ = server.count());
        let before = watches_machine.then(|| scheduler.read(&counted_apart(load, server)));
        let ring_before = scheduler.tasks.ring_threads();
        for source in &mut sources[..always] {
            if *is_continuous { source.resume() } else { source.start() }
        }
        let (meter_start_ns, process_start_ns) = (cpu::this_thread_ns(), cpu::this_process_ns());
        let started = Instant::now();
        // An observer keeps time with the load, so it starts only when every rank is ready.
        load.wait_for_ranks()?;
        sources[always..].iter_mut().for_each(|source| source.start());

        run(load, &mut sources, &mut |bytes| {
            if *watches_machine {
                scheduler.tasks.follow(is_in_this_process, Instant::now());
            }
            progress(bytes);
        })?;

        let ring = tasks::ring_since(&ring_before, &scheduler.tasks.ring_threads());
        let process_ns = cpu::this_process_ns() - process_start_ns;
        let meter_ns = cpu::this_thread_ns() - meter_start_ns;
        let elapsed = started.elapsed();
        sources.iter_mut().for_each(|source| source.stop(elapsed));
        let settle_start_ns = cpu::this_thread_ns();
        load.settle();
        let settle_ns = cpu::this_thread_ns() - settle_start_ns;
        sources.iter_mut().for_each(|source| source.settled());
        // The work that this host's other ranks have deferred belongs in the last reading.
        load.wait_for_ranks()?;
        let kernel_busy_for =
            waits_for_kernel.then(|| self.kernel_work.wait(&scheduler.tasks, progress)).flatten();

        let time = load.time();
        let served = server.as_mut().map(|(server, name)| (server.count(), name.clone()));
        let mut measured = Measured::default();
        if let Some(before) = before {
            measured.host.cpu = scheduler.since(&before, &counted_apart(load, server));
        }
        sources.iter_mut().for_each(|source| source.finish(&mut measured));

        let HostCounters { cpu: counters, spinners, .. } = &mut measured.host;
        counters.kernel_busy_seconds = kernel_busy_for.map(|time| time.as_secs_f64());
        add_load(counters, time, is_in_this_process);
        if let Some((used, name)) = served {
            add_server(counters, used, name, is_in_this_process);
        }
        let spun_ns = spinners.as_ref().map_or(0, |spinners| spinners.kept_ns);
        let ring_ns = process_ns.saturating_sub(meter_ns + time.threads_ns + spun_ns);
        counters.own.ring = divide_among(ring_ns, ring, time.library_threads);
        counters.own.system_ns += settle_ns;
        counters.own.meter_ns = meter_ns;
        counters.own.scan_ns = cpu::this_thread_ns() - entered_ns - meter_ns - settle_ns;
        Ok(measured)
    }
}

/// Starts the load, and polls the sources until it stops.
fn run(
    load: &mut dyn Load,
    sources: &mut [&mut (dyn Source + 'static)],
    progress: OnProgress,
) -> Result<()> {
    let mut reported = Instant::now();
    load.start()?;
    loop {
        let pause = sources.iter_mut().filter_map(|source| source.poll(load)).min();
        if load.wait(pause.unwrap_or(POLL_INTERVAL)) {
            return Ok(());
        }
        if reported.elapsed() >= POLL_INTERVAL {
            reported = Instant::now();
            progress(load.bytes_so_far());
        }
    }
}

/// Returns the processes whose time is not among that of the machine's other tasks.
fn counted_apart(load: &dyn Load, server: &Option<(Attached, String)>) -> Vec<u32> {
    let servers = server.iter().flat_map(|(server, _)| server.pids());
    load.processes().pids().into_iter().chain(servers).collect()
}

fn add_load(cpu: &mut CpuCounters, time: LoadTime, is_in_this_process: bool) {
    let elsewhere_ns = time.own.total_ns().saturating_sub(time.threads_ns) + time.untimed_ns;
    cpu.cgroup_surplus_ns.iter_mut().for_each(|ns| *ns -= elsewhere_ns as i64);
    // A kernel that keeps no account of our own I/O gives zeros for that of other processes.
    if !is_in_this_process {
        cpu.own.io = cpu.own.io.and(time.io);
    }
    cpu.own.unaccounted_ns = time.unaccounted_ns;
    cpu.own.user_ns = time.own.user_ns;
    cpu.own.system_ns = time.own.system_ns;
    cpu.own.payload_ns = time.payload_ns.min(time.own.total_ns());
}

fn add_server(cpu: &mut CpuCounters, used: LoadTime, name: String, is_rest: bool) {
    let cpu_ns = used.own.total_ns();
    cpu.cgroup_surplus_ns.iter_mut().for_each(|ns| *ns -= cpu_ns as i64);
    let of_command = cpu.own.io.filter(|_| !is_rest).unwrap_or_default();
    cpu.own.io = used.io.map(|io| io.plus(of_command));
    cpu.own.unaccounted_ns = cpu.own.unaccounted_ns.max(used.unaccounted_ns);
    cpu.server = Some(TaskTime { name, cpu_ns, ..TaskTime::default() });
}

/// A reading needs two spare descriptors. Without them, every counter would seem idle.
fn check_spare_files() -> Result<()> {
    let opened = [(); 2].map(|()| File::open("/")).into_iter().filter_map(|file| file.err());
    let mut lacks =
        opened.filter(|e| matches!(e.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)));
    lacks.next().map_or(Ok(()), |error| Err(Failure::io("read the kernel's counters", error)))
}

/// The process's clock gives the ring threads' total, since it keeps those that have exited; the
/// threads that remain say how to divide it.
fn divide_among(total_ns: u64, mut threads: Vec<TaskTime>, library: Option<&str>) -> Vec<TaskTime> {
    if let Some(name) = library.filter(|_| threads.is_empty()) {
        return vec![TaskTime { name: name.to_owned(), cpu_ns: total_ns, ..TaskTime::default() }];
    }
    let seen_ns = total(threads.iter().map(|thread| thread.cpu_ns));
    for thread in &mut threads {
        thread.cpu_ns = (thread.cpu_ns as f64 / seen_ns as f64 * total_ns as f64) as u64;
    }
    threads
}

#[cfg(test)]
mod tests;
