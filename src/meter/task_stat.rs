//! A task's `stat` file. It is parsed here because the usual crate panics on one that is cut short.

use std::path::Path;

use super::proc_stat::ns_of_ticks;
use crate::sys::cpu::CpuTime;
use crate::sys::sysfs;

const KERNEL_THREAD_FLAG: u64 = 0x0020_0000;

pub struct Stat {
    pub name: String,
    pub is_kernel: bool,
    pub parent: u32,
    /// Whether all that is left of it is its exit status.
    pub has_ended: bool,
    pub start_ticks: u64,
    /// The kernel gives this time in steps of a tick.
    pub time: CpuTime,
    /// The time of the children that it has reaped.
    pub children: CpuTime,
    /// Whether it ignores SIGCHLD, and so never waits for any.
    pub ignores_children: bool,
}

impl Stat {
    /// A task chooses its own name, so only the last parenthesis ends it.
    pub fn read(task: &Path) -> Option<Self> {
        let text = sysfs::text(task.join("stat"))?;
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let words: Vec<_> = rest.split_ascii_whitespace().take(31).collect();
        // The fields are numbered as in proc_pid_stat(5).
        let field = |number: usize| words.get(number - 3)?.parse::<u64>().ok();
        let ns = |number| field(number).map(ns_of_ticks);
        Some(Self {
            name: name.to_owned(),
            is_kernel: field(9)? & KERNEL_THREAD_FLAG != 0,
            parent: field(4)? as u32,
            has_ended: words.first() == Some(&"Z") && field(20)? <= 1,
            start_ticks: field(22)?,
            time: CpuTime { user_ns: ns(14)?, system_ns: ns(15)? },
            children: CpuTime { user_ns: ns(16)?, system_ns: ns(17)? },
            ignores_children: field(33).is_some_and(|mask| mask & 1 << (libc::SIGCHLD - 1) != 0),
        })
    }
}

/// Returns the time of another thread of this process.
pub fn thread_time(id: rustix::thread::Pid) -> CpuTime {
    let folder = Path::new("/proc/self/task").join(id.as_raw_nonzero().to_string());
    Stat::read(&folder).map(|stat| stat.time).unwrap_or_default()
}
