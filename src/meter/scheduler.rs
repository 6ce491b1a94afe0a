//! Reads every task's exact time, and checks it against the sum that cgroup v1 keeps.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{task_io, tasks};
use crate::record::{CpuCounters, total};
use crate::sys::{cpu, sysfs};

pub struct Scheduler {
    proc: PathBuf,
    pub tasks: tasks::Reader,
    /// The root of cgroup v1's `cpuacct`, which counts every task exactly, even those that exit.
    cgroup_usage: Option<PathBuf>,
}

pub struct Reading {
    at: Instant,
    tasks: tasks::Snapshot,
    /// The time of all tasks but this process and the ignored ones.
    cgroup_others_ns: Option<i64>,
    loop_workers: Option<task_io::Workers>,
}

impl Scheduler {
    pub fn under(root: &Path) -> Self {
        let groups = ["cpuacct", "cpu,cpuacct"].map(|name| root.join("sys/fs/cgroup").join(name));
        // Only the true root has a release agent; a container sees its own group in that place.
        let group = groups.into_iter().find(|group| group.join("release_agent").exists());
        let cgroup_usage = group.map(|group| group.join("cpuacct.usage"));
        Self { proc: root.join("proc"), tasks: tasks::Reader::new(root.join("proc")), cgroup_usage }
    }

    /// Reading every task takes a while, so the sums are read on both sides of that and averaged.
    pub fn read(&mut self, counted_apart: &[u32]) -> Reading {
        let (early, early_others_ns) = (Instant::now(), self.cgroup_others_ns());
        let tasks = self.tasks.read(counted_apart);
        let others_ns = early_others_ns.zip(self.cgroup_others_ns());
        Reading {
            at: early + early.elapsed() / 2,
            loop_workers: task_io::read_loop_workers(&self.proc, tasks.kernel_threads()),
            tasks,
            cgroup_others_ns: others_ns.map(|(early, late)| early.midpoint(late)),
        }
    }

    fn cgroup_others_ns(&self) -> Option<i64> {
        let path = self.cgroup_usage.as_ref()?;
        let own_ns = cpu::this_process_ns();
        let ignored_ns: u64 =
            self.tasks.ignored.iter().filter_map(|&pid| cpu::process_ns(pid)).sum();
        Some(sysfs::number::<i64>(path)? - (own_ns + ignored_ns) as i64)
    }

    pub fn since(&mut self, before: &Reading, counted_apart: &[u32]) -> CpuCounters {
        let after = self.read(counted_apart);
        let tasks = after.tasks.since(&before.tasks);
        let named_ns = total(tasks.iter().map(|task| task.cpu_ns));
        let cgroup_ns = after.cgroup_others_ns.zip(before.cgroup_others_ns);
        let mut cpu = CpuCounters {
            seconds: (after.at - before.at).as_secs_f64(),
            all_tasks_visible: after.tasks.all_visible(),
            cgroup_surplus_ns: cgroup_ns.map(|(after, before)| after - before - named_ns as i64),
            tasks,
            ..CpuCounters::default()
        };
        if let (Some(first), Some(last)) = (&before.loop_workers, &after.loop_workers) {
            cpu.own.loop_workers_io = task_io::workers_since(first, last, after.at - before.at);
        }
        cpu
    }
}
