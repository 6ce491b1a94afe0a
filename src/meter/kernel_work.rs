//! Waits for the work that a load has left to the kernel's threads, such as freeing a deleted file.

use std::time::{Duration, Instant};

use super::{OnProgress, tasks};
use crate::record::{CpuCounters, total};
use crate::sys::signal;

/// A running thread's clock moves only at the tick, so a look must span at least one.
pub const SHORTEST_LOOK: Duration = Duration::from_millis(10);
const LONGEST_LOOK: Duration = Duration::from_millis(100);
/// The threads are busy if they use this many cores more than twice what they used at rest.
const BUSY_CORES: f64 = 0.2;
/// Before the first rest, threads that are always busy cannot be told from those that will finish.
const LONGEST_FIRST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct KernelWork {
    cores_at_rest: Option<f64>,
}

impl KernelWork {
    pub fn note_rest(&mut self, rest: &CpuCounters) {
        let threads = rest.tasks.iter().filter(|task| task.kernel);
        let cores = total(threads.map(|task| task.cpu_ns)) as f64 / 1e9 / rest.seconds;
        self.cores_at_rest = Some(cores).filter(|cores| cores.is_finite());
    }

    /// Returns for how long the kernel's threads were busy, if at all.
    pub fn wait(&self, tasks: &tasks::Reader, tick: OnProgress) -> Option<Duration> {
        let limit =
            self.cores_at_rest.map_or(LONGEST_FIRST_WAIT, |_| CpuCounters::LONGEST_KERNEL_WAIT);
        let busy_cores = BUSY_CORES + 2.0 * self.cores_at_rest.unwrap_or(0.0);
        let (began, mut busy_for) = (Instant::now(), None);
        while busy_for < Some(limit) {
            let (before, looked) = (tasks.kernel_clocks_ns(), Instant::now());
            // Long work may stop to wait for the disk, so the looks grow with it.
            std::thread::sleep((began.elapsed() / 4).clamp(SHORTEST_LOOK, LONGEST_LOOK));
            let after = tasks.kernel_clocks_ns();
            let gains = after.iter().filter_map(|(pid, ns)| ns.checked_sub(*before.get(pid)?));
            let cores = total(gains) as f64 / looked.elapsed().as_nanos() as f64;
            if cores < busy_cores || signal::interrupted().is_some() {
                break;
            }
            busy_for = Some(began.elapsed());
            tick(0);
        }
        busy_for
    }
}
