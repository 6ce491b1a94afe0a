//! Reads CPU and device counters around a load. It knows nothing of what the load does.

mod cgroup;
mod devices;
mod hardware;
pub mod host;
mod interrupts;
mod load;
mod spinners;
mod stat;
mod task_io;
mod tasks;
mod ticks;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use load::{Load, LoadTime, Tick};
use rustix::process::{Resource, getrlimit};
pub use spinners::BesideSpinners;
pub use stat::thread_time;

use crate::failure::{Failure, Result};
use crate::record::{CpuCounters, HostCounters, InterruptTime, OwnTime, TaskTime, total};
use crate::sys::{cpu, sysfs};

/// How often the meter looks for new processes and reports progress.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For the tracepoints and the hardware's counters.
const FILES_PER_CPU: u64 = 11;

pub struct Meter {
    root: PathBuf,
    tasks: tasks::Reader,
    /// The root of cgroup v1's `cpuacct`, which counts every task exactly, even those that exit.
    cgroup_usage: Option<PathBuf>,
    cgroups: cgroup::Cgroups,
    kernel_times_interrupts: bool,
    tracer: Option<interrupts::Tracer>,
    hardware: hardware::Counters,
    /// False where another process watches the machine.
    watches_machine: bool,
}

/// The counters at one moment.
struct Reading {
    at: Instant,
    tasks: tasks::Snapshot,
    /// All tasks but ours.
    cgroup_others_ns: Option<i64>,
    ticks: Option<ticks::Snapshot>,
    hardware: hardware::Counts,
    loop_workers: Option<task_io::Workers>,
}

impl Meter {
    /// Uses the best sources that this kernel and our privileges allow.
    pub fn new() -> Self {
        let mut meter = Self::under(Path::new("/"));
        let cpus = ticks::read(&meter.root).map(|ticks| ticks.online()).unwrap_or_default();
        // The work itself needs descriptors more than these refinements do.
        let most_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if FILES_PER_CPU * cpus.len() as u64 > most_files / 2 {
            return meter;
        }
        // A hidden task has the same id in a trace as the idle one.
        if !meter.kernel_times_interrupts && meter.tasks.read().all_visible() {
            meter.tracer = interrupts::Tracer::open(&cpus).ok();
        }
        meter.hardware = hardware::Counters::open(&cpus);
        meter
    }

    /// Leaves out processes that account for themselves.
    pub fn ignoring(mut self, pids: Vec<u32>) -> Self {
        self.tasks.ignored = pids;
        self
    }

    /// Counts only this process's own time, and so costs the machine nothing.
    pub fn of_own_process() -> Self {
        Self { watches_machine: false, ..Self::under(Path::new("/")) }
    }

    /// Uses only files, those of `proc` and `sys` under `root`.
    pub fn under(root: &Path) -> Self {
        let groups = ["cpuacct", "cpu,cpuacct"].map(|name| root.join("sys/fs/cgroup").join(name));
        // Only the true root has a release agent; a container sees its own group in that place.
        let group = groups.into_iter().find(|group| group.join("release_agent").exists());
        Self {
            tasks: tasks::Reader::new(root.join("proc")),
            cgroup_usage: group.map(|group| group.join("cpuacct.usage")),
            cgroups: cgroup::Cgroups::under(root),
            kernel_times_interrupts: ticks::read(root)
                .is_some_and(|ticks| ticks.times_interrupts()),
            tracer: None,
            hardware: hardware::Counters::default(),
            watches_machine: true,
            root: root.to_owned(),
        }
    }

    /// Watches the machine without any load of ours, or until a signal asks for an end.
    pub fn measure_background(&mut self, duration: Duration, tick: Tick) -> Result<HostCounters> {
        let mut host = self.measure(&mut load::IdleLoad::lasting(duration), tick)?;
        // These say something only of a load.
        host.cpu.own =
            OwnTime { io: None, loop_workers_io: None, limits: Vec::new(), ..host.cpu.own };
        Ok(host)
    }

    /// Arms, runs and settles a prepared load.
    pub fn measure(&mut self, load: &mut dyn Load, tick: Tick) -> Result<HostCounters> {
        load.arm()?;
        check_spare_files()?;
        let entered_ns = cpu::this_thread_ns();
        let before = self.watches_machine.then(|| (devices::read(&self.root), self.read()));
        let ring_before = self.tasks.ring_threads();
        let own_task = self.root.join("proc/self");
        let (io_before, cgroups_before) = (task_io::read(&own_task), self.cgroups.read());
        let (meter_start_ns, process_start_ns) = (cpu::this_thread_ns(), cpu::this_process_ns());
        let started = Instant::now();

        load.start()?;
        let mut pause = self.tracer.as_mut().map_or(LOOK_EVERY, interrupts::Tracer::begin);
        let mut looked = started;
        while !load.wait(pause) {
            pause = self.tracer.as_mut().map_or(LOOK_EVERY, interrupts::Tracer::step);
            if looked.elapsed() >= LOOK_EVERY {
                looked = Instant::now();
                if self.watches_machine && !load.has_children() {
                    self.tasks.follow_newcomers();
                }
                tick(load.bytes_so_far());
            }
        }

        let process_ns = cpu::this_process_ns() - process_start_ns;
        let meter_ns = cpu::this_thread_ns() - meter_start_ns;
        let traced = self.tracer.as_mut().and_then(|tracer| tracer.end(started.elapsed()));
        let cgroups_after = self.cgroups.read();
        let ring = tasks::ring_since(&ring_before, &self.tasks.ring_threads());
        let settle_start_ns = cpu::this_thread_ns();
        load.settle();
        let settle_ns = cpu::this_thread_ns() - settle_start_ns;
        load.linger()?;
        let machine = before.map(|(devices_before, before)| {
            let after = self.read();
            let devices = devices::since(&devices_before, &devices::read(&self.root), &self.root);
            (self.between(&before, &after), devices)
        });
        let (machine, devices) = machine.unwrap_or_default();

        let io = io_before.zip(task_io::read(&own_task));
        let time = load.time();
        let own = OwnTime {
            user_ns: time.own.user_ns,
            system_ns: time.own.system_ns + settle_ns,
            payload_ns: time.payload_ns.min(time.own.total_ns()),
            ring: scaled_to(process_ns.saturating_sub(meter_ns + time.threads_ns), ring),
            meter_ns,
            scan_ns: cpu::this_thread_ns() - entered_ns - meter_ns - settle_ns,
            io: io.map(|(before, after)| task_io::since(before, after)),
            loop_workers_io: machine.own.loop_workers_io,
            limits: self.cgroups.between(&cgroups_before, &cgroups_after, &devices),
        };
        let mut cpu = CpuCounters { own, ..machine };
        cpu.interrupts = cpu.interrupts.or(traced);
        Ok(HostCounters { cpu, devices, ..HostCounters::default() })
    }

    /// Reading every task takes a while, so the sums are read on both sides of that and averaged.
    fn read(&mut self) -> Reading {
        let (early, early_others_ns) = (Instant::now(), self.cgroup_others_ns());
        let tasks = self.tasks.read();
        let others_ns = early_others_ns.zip(self.cgroup_others_ns());
        Reading {
            at: early + early.elapsed() / 2,
            loop_workers: task_io::read_loop_workers(
                &self.root.join("proc"),
                tasks.kernel_threads(),
            ),
            tasks,
            cgroup_others_ns: others_ns.map(|(early, late)| early.midpoint(late)),
            ticks: ticks::read(&self.root),
            hardware: self.hardware.read(),
        }
    }

    fn cgroup_others_ns(&self) -> Option<i64> {
        let path = self.cgroup_usage.as_ref()?;
        let own_ns = cpu::this_process_ns() + cpu::reaped_children_time().total_ns();
        let ignored_ns: u64 =
            self.tasks.ignored.iter().filter_map(|&pid| cpu::process_ns(pid)).sum();
        Some(sysfs::number::<i64>(path)? - (own_ns + ignored_ns) as i64)
    }

    fn between(&self, before: &Reading, after: &Reading) -> CpuCounters {
        let (tasks, exited_ns) = after.tasks.since(&before.tasks);
        let named_ns = total(tasks.iter().map(|task| task.cpu_ns));
        let cgroup_ns = after.cgroup_others_ns.zip(before.cgroup_others_ns);
        let ticks = after.ticks.as_ref().zip(before.ticks.as_ref());
        let ticks = ticks.map(|(after, before)| after.since(before)).unwrap_or_default();
        let hardware = after.hardware.since(&before.hardware);
        let workers = before.loop_workers.as_ref().zip(after.loop_workers.as_ref());
        let loop_workers_io = workers
            .and_then(|(first, last)| task_io::workers_since(first, last, after.at - before.at));
        CpuCounters {
            seconds: (after.at - before.at).as_secs_f64(),
            own: OwnTime { loop_workers_io, ..OwnTime::default() },
            all_tasks_visible: after.tasks.all_visible(),
            exited_ns,
            cgroup_surplus_ns: cgroup_ns.map(|(after, before)| after - before - named_ns as i64),
            interrupts: self.kernel_times_interrupts.then(|| accounted_interrupts(&ticks, &tasks)),
            tasks,
            cpus: ticks.cpus,
            interrupt_count: ticks.interrupt_count,
            context_switches: ticks.context_switches,
            cycles: hardware.cycles,
            instructions: hardware.instructions,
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

/// Such a kernel charges no interrupt to a task, but `ksoftirqd` stands in both accounts.
fn accounted_interrupts(ticks: &ticks::Change, tasks: &[TaskTime]) -> InterruptTime {
    let total_ns = total(ticks.cpus.iter().flat_map(|cpu| [cpu.irq_ns, cpu.softirq_ns]));
    let deferred = tasks.iter().filter(|task| task.kernel && task.name.starts_with("ksoftirqd/"));
    let outside_tasks_ns = total_ns.saturating_sub(total(deferred.map(|task| task.cpu_ns)));
    InterruptTime { source: "irq-accounting".to_owned(), total_ns, outside_tasks_ns }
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

/// How far a counter moved. Some are 32 bits wide and wrap, and a device that comes back starts
/// again from zero.
fn advance(before: u64, after: u64) -> u64 {
    match after.checked_sub(before) {
        Some(moved) => moved,
        None if (after.wrapping_sub(before) as i32) >= 0 => {
            after.wrapping_sub(before) as u32 as u64
        }
        None => after,
    }
}

#[cfg(test)]
mod tests;
