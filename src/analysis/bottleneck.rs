//! What held a case back: the depth that it reached, and the busiest resource.

use super::bill::{Bill, cpu_of};
use super::statistics::{Mean, per};
use crate::plan::Mode;
use crate::record::{Busiest, Case, CpuSummary, DeviceSummary, PartKind, Trial, Workload};

/// Whether the kernel serves each request inside the call that submits it, one after the other.
pub fn is_serialised(workload: &Workload) -> bool {
    let is_cached = workload.mode == Mode::Cached && workload.engine().does_io();
    is_cached
        || (!workload.engine().capabilities().queues_buffered && workload.mode != Mode::Direct)
}

/// By Little's law: the time that requests spent in flight, over the time that passed.
pub fn depth_reached(case: &Case, trials: &[&Trial]) -> Option<f64> {
    let (mut in_flight_ns, mut thread_ns) = (0.0, 0.0);
    for trial in trials {
        let rank_seconds = trial.ranks().map(|rank| rank.seconds).reduce(|a, b| a + b);
        let ranks_at_work = rank_seconds.and_then(|seconds| per(seconds, trial.wall_seconds));
        for (counters, workload) in trial.workloads().zip(&case.workloads) {
            in_flight_ns +=
                counters.transfers().map(|stream| stream.latency.sum_ns as f64).sum::<f64>();
            let seconds = counters.transfer_seconds - counters.delay_seconds.unwrap_or(0.0);
            thread_ns += seconds * 1e9 * f64::from(workload.threads) * ranks_at_work.unwrap_or(1.0);
        }
    }
    let most = if case.workloads.iter().all(is_serialised) { 1.0 } else { f64::INFINITY };
    per(in_flight_ns, thread_ns).map(|depth| depth.min(most))
}

/// Beyond this, steal says little of what one thread was denied.
const MAX_STOLEN_SHARE: f64 = 0.5;

/// The cores used by whichever of our threads, or of the kernel's, used the most for the load. A
/// core counts only for the time that the hypervisor let it run, as no thread can use more.
pub fn busiest_thread_cores(trials: &[&Trial], bill: &Bill) -> f64 {
    let kernel = bill.parts.iter().filter(|part| part.kind == PartKind::KernelThread);
    let billed_ns_per_second = kernel.map(|part| part.cores * 1e9).fold(0.0, f64::max);
    let cores = trials.iter().map(|trial| {
        let cpu = cpu_of(trial);
        let workers = trial.workloads().map(|counters| counters.busiest_thread_ns).max();
        let own_ns = workers.unwrap_or(cpu.own.user_ns.saturating_add(cpu.own.system_ns));
        let kernel = cpu.tasks.iter().filter(|task| task.kernel);
        let kernel =
            kernel.map(|task| (task.cpu_ns as f64 / cpu.seconds).min(billed_ns_per_second));
        let cores = kernel.fold(own_ns as f64 / trial.wall_seconds, f64::max) / 1e9;
        let steal_ns = cpu.cpus.iter().map(|ticks| ticks.steal_ns).max().unwrap_or(0);
        let stolen_share = (steal_ns as f64 / 1e9 / cpu.seconds).min(MAX_STOLEN_SHARE);
        (cores / (1.0 - stolen_share)).min(cores.max(1.0))
    });
    Mean::of(cores).value
}

pub fn busiest(
    trials: &[&Trial],
    bill: &Bill,
    devices: &[DeviceSummary],
    cpu: &CpuSummary,
) -> Option<Busiest> {
    // A watched program that uses more than one core has several threads, so no core limits it.
    let one_core = Some(busiest_thread_cores(trials, bill))
        .filter(|cores| *cores < 1.1)
        .map(|cores| cores.min(1.0));
    let cores = [("one core", one_core), ("all cores", cpu.idle_share.map(|idle| 1.0 - idle))];
    let devices = devices.iter().map(|device| (device.name.as_str(), device.busy_share));
    let shares =
        cores.into_iter().chain(devices).filter_map(|(resource, share)| Some((resource, share?)));
    let (resource, share) = shares.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(Busiest { resource: resource.to_owned(), share })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::trial;
    use crate::record::CpuTicks;

    #[test]
    fn a_thread_that_uses_all_that_the_hypervisor_leaves_fills_its_core() {
        let mut robbed = trial(1, 1000, 0.75);
        assert_eq!(busiest_thread_cores(&[&robbed], &Bill::default()), 0.75);
        let stolen = CpuTicks { steal_ns: 250_000_000, ..CpuTicks::default() };
        robbed.hosts[0].cpu.cpus = vec![CpuTicks::default(), stolen];
        assert_eq!(busiest_thread_cores(&[&robbed], &Bill::default()), 1.0);
    }
}
