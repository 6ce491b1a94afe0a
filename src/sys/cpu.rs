//! The scheduler's exact CPU clocks, and where and how a thread runs.

use std::io;
use std::os::fd::RawFd;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::checked;

/// CPU time, split by mode. The sum is exact; the kernel estimates the split from ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    pub user_ns: u64,
    pub system_ns: u64,
}

impl CpuTime {
    pub fn total_ns(self) -> u64 {
        self.user_ns.saturating_add(self.system_ns)
    }

    pub fn plus(self, other: Self) -> Self {
        Self { user_ns: self.user_ns + other.user_ns, system_ns: self.system_ns + other.system_ns }
    }

    /// The sum stays exact even if the estimate of the split has gone back.
    pub fn since(self, earlier: Self) -> Self {
        let total_ns = self.total_ns().saturating_sub(earlier.total_ns());
        let system_ns = self.system_ns.saturating_sub(earlier.system_ns).min(total_ns);
        Self { user_ns: total_ns - system_ns, system_ns }
    }
}

fn read_clock_ns(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    let returned = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (returned == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn this_thread_ns() -> u64 {
    read_clock_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0)
}

pub fn this_process_ns() -> u64 {
    read_clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// These bits are part of the id that `clock_getcpuclockid` would give. Making the id here saves a
/// system call.
const SCHEDULER_CLOCK: libc::clockid_t = 2;

/// Reads the clock of a thread of this process. Unlike any other reading, this brings a running
/// thread's time up to date, which on a `nohz_full` CPU is otherwise done only once a second.
pub fn thread_ns(id: u32) -> Option<u64> {
    const OF_THREAD: libc::clockid_t = 4;
    read_clock_ns((!(id as libc::clockid_t) << 3) | OF_THREAD | SCHEDULER_CLOCK)
}

/// Returns all the time that a process has run, its exited threads included. This needs no
/// privilege.
pub fn process_ns(pid: u32) -> Option<u64> {
    read_clock_ns((!(pid as libc::clockid_t) << 3) | SCHEDULER_CLOCK)
}

fn rusage(whose: libc::c_int) -> libc::rusage {
    // SAFETY: the call writes one `rusage`, and all zeros are a valid one should it fail.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &raw mut usage);
        usage
    }
}

fn usage(whose: libc::c_int) -> CpuTime {
    let usage = rusage(whose);
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    CpuTime { user_ns: ns(usage.ru_utime), system_ns: ns(usage.ru_stime) }
}

pub fn this_thread_time() -> CpuTime {
    // Reading the clock brings the thread's total up to date; alone, `getrusage` can lag a tick.
    this_thread_ns();
    usage(libc::RUSAGE_THREAD)
}

/// Returns the thread's context switches, and its major and minor page faults.
pub fn this_thread_events() -> [u64; 3] {
    let usage = rusage(libc::RUSAGE_THREAD);
    [usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_majflt, usage.ru_minflt].map(|count| count as u64)
}

pub fn reaped_children_time() -> CpuTime {
    usage(libc::RUSAGE_CHILDREN)
}

pub fn allowed_cpus() -> Vec<usize> {
    let allowed = |set: CpuSet| (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect();
    sched_getaffinity(None).map(allowed).unwrap_or_default()
}

/// An empty list leaves the thread as it is.
pub fn pin_this_thread(cpus: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    if cpus.is_empty() { Ok(()) } else { Ok(sched_setaffinity(None, &set)?) }
}

/// Gives this thread a table of descriptors of its own, so that its system calls need not count
/// references. It copies them only up to the highest that is `needed`.
///
/// # Safety
/// The thread must use no other descriptor afterwards, nor close or hand on any.
pub unsafe fn unshare_descriptors(needed: impl Iterator<Item = RawFd>) {
    // Every thread gets a copy, so this bounds the memory. The meter of 1,024 CPUs takes 12,288.
    const MAX_COPIED: RawFd = 16_384;
    let copied = needed.max().unwrap_or(0) + 1;
    if copied <= MAX_COPIED {
        // SAFETY: it closes nothing in the table of the other threads. Old kernels refuse it.
        unsafe {
            libc::syscall(libc::SYS_close_range, copied, u32::MAX, libc::CLOSE_RANGE_UNSHARE)
        };
    }
}

/// Sets this thread's own nice value and I/O priority, where they are given.
pub fn set_priorities(nice: Option<i32>, io_priority: Option<u16>) -> io::Result<()> {
    const OF_PROCESS: libc::c_int = 1;
    if let Some(priority) = io_priority.map(libc::c_int::from) {
        // SAFETY: the call takes only numbers.
        checked(unsafe { libc::syscall(libc::SYS_ioprio_set, OF_PROCESS, 0, priority) })?;
    }
    nice.map_or(Ok(()), |steps| Ok(rustix::process::nice(steps).map(drop)?))
}

/// Lets this thread run only when nothing else wants its CPU.
pub fn become_idle_priority() -> io::Result<()> {
    let priority: libc::c_int = 0;
    // SAFETY: the kernel reads a `sched_param`, which is one integer.
    checked(unsafe {
        libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_IDLE, &raw const priority)
    })
    .map(drop)
}
