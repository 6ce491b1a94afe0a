//! The figures of one case.

use super::bill::Bill;
use super::statistics::{Mean, estimate, per, total};
use super::{devices, machine, steadiness};
use crate::plan::{EngineKind, Mode};
use crate::record::{
    Busiest, Case, CpuSummary, DeviceSummary, Figures, Headroom, Histogram, Host, Latency, Role,
    Settings, Stream, Streams, Summary, Trial, Workload, WorkloadCounters, WorkloadSummary,
};

/// As a share of the trial. Workloads that end later differ only by their last requests.
const LATEST_EARLY_END: f64 = 0.8;

/// Chooses some of a workload's streams.
pub type Pick = fn(&WorkloadCounters) -> Vec<&Stream>;

pub const TRANSFERS: Pick = |counters| counters.transfers().collect();
pub const FLUSHES: Pick = |counters| counters.flush.iter().collect();

pub fn summarise(case: &Case, bill: &Bill, host: &Host, settings: &Settings) -> Summary {
    let trials = case.measured();
    let counters = || trials.iter().flat_map(|trial| trial.workloads());
    let whole = Scope { trials: &trials, workload: None };
    let overall = Figures {
        ios: total(trials.iter().map(|trial| trial.ios)),
        bytes: total(trials.iter().map(|trial| trial.bytes)),
        iops: estimate(trials.iter().map(|trial| trial.iops())),
        bytes_per_second: estimate(trials.iter().map(|trial| trial.bytes_per_second())),
        latency_ns: whole.figures(TRANSFERS).latency_ns,
    };
    let from_due = |trial: &&Trial| {
        Histogram::sum(trial.workloads().flat_map(|counters| &counters.latency_from_due))
    };
    let workload = |index| {
        let scope = Scope { trials: &trials, workload: Some(index) };
        WorkloadSummary { overall: scope.figures(TRANSFERS), streams: scope.streams() }
    };
    let (devices, cpu) = (devices::summarise(case, &trials), machine::summarise(case, bill, host));
    Summary {
        trials: trials.len() as u32,
        wall_seconds: trials.iter().map(|trial| trial.wall_seconds).sum(),
        latency_from_due_ns: latency(&trials.iter().map(from_due).collect::<Vec<_>>()),
        streams: whole.streams(),
        workloads: (0..case.workloads.len()).map(workload).collect(),
        depth_reached: depth_reached(case, &trials),
        longest_stall_ns: counters()
            .map(|counters| {
                let flush = counters.flush.as_ref().filter(|_| case.flushes_often());
                counters.longest_gap_ns.max(flush.map_or(0, |flush| flush.latency.max_ns))
            })
            .max(),
        verified_bytes: counters()
            .filter_map(|counters| counters.verified_bytes)
            .reduce(u64::saturating_add),
        positioning_seconds: counters()
            .filter_map(|counters| counters.positioning_seconds)
            .reduce(|a, b| a + b)
            .map(|seconds| seconds / trials.len() as f64),
        device_share: devices::share_reaching_devices(case, &trials),
        busiest: busiest(&trials, &devices, &cpu),
        headroom: headroom(case, overall.bytes_per_second.mean),
        steady: settings.steady.then(|| steadiness::settling(case)),
        cliff: steadiness::cliff(case),
        hosts: Vec::new(),
        straggler: None,
        overall,
        devices,
        cpu,
    }
}

/// The trials of a case, seen through one of its workloads or through all.
struct Scope<'a> {
    trials: &'a [&'a Trial],
    workload: Option<usize>,
}

impl Scope<'_> {
    fn streams(&self) -> Streams {
        let present = |pick: Pick| Some(self.figures(pick)).filter(|figures| figures.ios > 0);
        Streams {
            read: present(|counters| counters.read.iter().collect()),
            write: present(|counters| counters.write.iter().collect()),
            trim: present(|counters| counters.trim.iter().collect()),
            flush: present(FLUSHES),
        }
    }

    fn figures(&self, pick: Pick) -> Figures {
        let streams_of = |trial| {
            let workloads = Trial::workloads(trial).enumerate();
            let chosen =
                workloads.filter(|(index, _)| self.workload.is_none_or(|only| only == *index));
            chosen.flat_map(|(_, counters)| pick(counters)).collect::<Vec<_>>()
        };
        let by_trial: Vec<_> = self.trials.iter().copied().map(streams_of).collect();
        let counts = |count: fn(&Stream) -> u64| {
            by_trial.iter().map(move |streams| total(streams.iter().copied().map(count)))
        };
        // A workload that ends early has only its own time to answer for.
        let seconds = |trial: &Trial| {
            let own = self.workload.and_then(|index| trial.workloads().nth(index));
            let end = own
                .map(|counters| counters.seconds)
                .filter(|&seconds| 0.0 < seconds && seconds < LATEST_EARLY_END * trial.wall_seconds)
                .unwrap_or(trial.wall_seconds);
            let delay = own.and_then(|counters| counters.delay_seconds);
            end - delay.filter(|&delay| delay < end).unwrap_or(0.0)
        };
        let rate = |count| {
            estimate(
                counts(count).zip(self.trials).map(|(count, trial)| count as f64 / seconds(trial)),
            )
        };
        let histograms = by_trial
            .iter()
            .map(|streams| Histogram::sum(streams.iter().map(|stream| &stream.latency)));
        Figures {
            ios: total(counts(|stream| stream.ios)),
            bytes: total(counts(|stream| stream.bytes)),
            iops: rate(|stream| stream.ios),
            bytes_per_second: rate(|stream| stream.bytes),
            latency_ns: latency(&histograms.collect::<Vec<_>>()),
        }
    }
}

pub fn p99_ns(trial: &Trial, pick: Pick) -> Option<f64> {
    Histogram::sum(trial.workloads().flat_map(pick).map(|stream| &stream.latency)).quantile_ns(0.99)
}

fn latency(by_trial: &[Histogram]) -> Option<Latency> {
    let all = Histogram::sum(by_trial);
    let with_interval = |share: f64| {
        let value = all.quantile_ns(share)?;
        let trials = Mean::of(by_trial.iter().filter_map(|histogram| histogram.quantile_ns(share)));
        Some(Mean { value, ..trials }.estimate())
    };
    Some(Latency {
        mean: per(all.sum_ns as f64, all.count() as f64)?,
        p50: all.quantile_ns(0.5)?,
        p90: all.quantile_ns(0.9)?,
        p99: all.quantile_ns(0.99)?,
        p999: all.quantile_ns(0.999)?,
        max: all.max_ns as f64,
        p50_estimate: with_interval(0.5)?,
        p99_estimate: with_interval(0.99)?,
    })
}

/// Whether the kernel serves each request inside the call that submits it, one after the other.
pub fn is_served_in_turn(workload: &Workload) -> bool {
    let is_cached = workload.mode == Mode::Cached && workload.engine != EngineKind::Null;
    is_cached || (workload.engine == EngineKind::Aio && workload.mode != Mode::Direct)
}

/// By Little's law: the time that requests spent in flight, over the time that passed.
fn depth_reached(case: &Case, trials: &[&Trial]) -> Option<f64> {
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
    let most = if case.workloads.iter().all(is_served_in_turn) { 1.0 } else { f64::INFINITY };
    per(in_flight_ns, thread_ns).map(|depth| depth.min(most))
}

/// The cores used by whichever of our threads, or of the kernel's, used the most.
pub fn busiest_thread_cores(trials: &[&Trial]) -> f64 {
    let cores = trials.iter().map(|trial| {
        let cpu = super::bill::cpu_of(trial);
        let workers = trial.workloads().map(|counters| counters.busiest_thread_ns).max();
        let own_ns = workers.unwrap_or(cpu.own.user_ns.saturating_add(cpu.own.system_ns));
        let kernel = cpu
            .tasks
            .iter()
            .filter(|task| task.kernel)
            .map(|task| task.cpu_ns as f64 / cpu.seconds);
        kernel.fold(own_ns as f64 / trial.wall_seconds, f64::max) / 1e9
    });
    Mean::of(cores).value
}

fn busiest(trials: &[&Trial], devices: &[DeviceSummary], cpu: &CpuSummary) -> Option<Busiest> {
    // A watched program that uses more than one core has several threads, and no one core limits it.
    let one_core =
        Some(busiest_thread_cores(trials)).filter(|cores| *cores < 1.1).map(|cores| cores.min(1.0));
    let cores = [("one core", one_core), ("all cores", cpu.idle_share.map(|idle| 1.0 - idle))];
    let devices = devices.iter().map(|device| (device.name.as_str(), device.busy_share));
    let shares =
        cores.into_iter().chain(devices).filter_map(|(resource, share)| Some((resource, share?)));
    let (resource, share) = shares.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(Busiest { resource: resource.to_owned(), share })
}

fn headroom(case: &Case, usual_bytes_per_second: f64) -> Option<Headroom> {
    let trials = Some(case.trials_in(Role::Headroom)).filter(|trials| !trials.is_empty())?;
    let kept = trials.iter().map(|trial| {
        let spinners = trial.hosts.first()?.spinners.as_ref()?;
        per(spinners.kept_ns as f64, spinners.offered_ns as f64)
    });
    let bytes_per_second = estimate(trials.iter().map(|trial| trial.bytes_per_second()));
    Some(Headroom {
        kept_share: estimate(kept.collect::<Option<Vec<_>>>()?),
        bytes_per_second,
        rate_ratio: per(bytes_per_second.mean, usual_bytes_per_second),
    })
}
