//! The kernel's account of the I/O that each task caused, which no other program's I/O disturbs.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use super::source::{Source, before_and_after};
use crate::record::TaskIo;
use crate::sys::sysfs;

/// The kernel ends a worker that has idled this long, and its counts go with it.
const WORKER_IDLE_TIME: Duration = Duration::from_secs(300);

/// The I/O of each kernel worker, by process id.
pub type Workers = HashMap<u32, TaskIo>;

/// Returns the source for this process's own I/O.
pub fn source(root: &Path) -> Box<dyn Source> {
    let task = root.join("proc/self");
    before_and_after(
        move || read(&task),
        |before, after, cpu| cpu.own.io = Some(after.since(before)),
    )
}

/// `task` is a folder of `/proc`. Only root may read another user's.
pub fn read(task: &Path) -> Option<TaskIo> {
    parse(&sysfs::text(task.join("io"))?)
}

pub fn parse(text: &str) -> Option<TaskIo> {
    let count = |key| sysfs::field(text, key)?.parse().ok();
    Some(TaskIo {
        read_bytes: count("read_bytes")?,
        write_bytes: count("write_bytes")?,
        cancelled_write_bytes: count("cancelled_write_bytes").unwrap_or(0),
        write_calls: count("syscw").unwrap_or(0),
        write_call_bytes: count("wchar").unwrap_or(0),
    })
}

/// Returns the I/O of the children that a process has reaped, and of its threads that have ended.
pub fn of_reaped(process: &Path) -> Option<TaskIo> {
    let threads = sysfs::entries(process.join("task"));
    let own = threads.iter().filter_map(|thread| read(thread)).reduce(TaskIo::plus)?;
    Some(read(process)?.since(own))
}

/// Reads the kernel threads that may serve a loop device: any unbound worker or its rescuer,
/// and before Linux 5.14 a thread with the device's name.
pub fn read_loop_workers<'a>(
    proc: &Path,
    kernel_threads: impl Iterator<Item = (u32, &'a str)>,
) -> Option<Workers> {
    let workers =
        kernel_threads.filter(|(_, name)| name.starts_with("kworker/u") || name.contains("loop"));
    let workers = workers.map(|(pid, _)| Some((pid, read(&proc.join(pid.to_string()))?)));
    workers.collect::<Option<Workers>>().filter(|workers| !workers.is_empty())
}

pub fn workers_since(before: &Workers, after: &Workers, elapsed: Duration) -> Option<TaskIo> {
    let changes =
        after.iter().map(|(pid, now)| now.since(before.get(pid).copied().unwrap_or_default()));
    (elapsed < WORKER_IDLE_TIME).then(|| changes.fold(TaskIo::default(), TaskIo::plus))
}
