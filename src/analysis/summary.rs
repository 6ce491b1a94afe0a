//! The figures of one case.

use super::bill::{Bill, caused};
use super::bottleneck::{busiest, depth_reached};
use super::io_summary::{Scope, TRANSFERS, latency};
use super::machine::Machine;
use super::statistics::{Mean, estimate, per, total};
use super::why::{self, calls, waits};
use super::{cpu_summary, devices, owners, program_io, run_summary, steady_state, zones};
use crate::record::{
    Case, Commit, Counted, Figures, Headroom, Histogram, JobSummary, Latency, LeftOut,
    LeftOutFigure, LoadKind, Role, RunFigures, Streams, Summary, Trial, Workload, WorkloadCounters,
    WorkloadSummary,
};

pub fn of(case: &Case, bill: &Bill, machine: &Machine) -> Summary {
    let trials = case.measured();
    let counters = || trials.iter().flat_map(|trial| trial.workloads());
    let whole = Scope { trials: &trials, workloads: None };
    let mut overall = Figures {
        counted: Counted::Requests,
        ios: total(trials.iter().map(|trial| trial.ios)),
        bytes: total(trials.iter().map(|trial| trial.bytes)),
        iops: estimate(trials.iter().map(|trial| trial.iops())),
        bytes_per_second: estimate(trials.iter().map(|trial| trial.bytes_per_second())),
        latency_ns: whole.figures(TRANSFERS).latency_ns,
    };
    let of_some = |indexes: &[usize]| {
        let scope = Scope { trials: &trials, workloads: Some(indexes) };
        WorkloadSummary { overall: scope.figures(TRANSFERS), streams: scope.streams() }
    };
    let job = |(name, indexes): (&str, Vec<usize>)| {
        let figures = of_some(&indexes);
        let commit = commit(&figures.streams, &case.workloads[indexes[0]..=indexes[0]]);
        JobSummary { name: name.to_owned(), figures, commit }
    };
    let streams = whole.streams();
    let devices = devices::summarise(case, &trials);
    let mut left_out = Vec::from_iter(bill.left_out.clone());
    let mut bytes = Vec::from_iter(trials.iter().map(|trial| trial.bytes as f64));
    let mut run = RunFigures::default();
    if case.load.is_program() {
        let moved = program_io::of(case, machine);
        left_out
            .extend(moved.as_ref().err().map(|cause| LeftOut::new(LeftOutFigure::Bytes, *cause)));
        let moved = moved.ok();
        bytes = moved.iter().flatten().map(|moved| moved.bytes).collect();
        overall = program_figures(case, &trials, &bytes);
        if case.load == LoadKind::Command {
            let more;
            (run, more) = run_summary::of(case, moved.as_deref(), machine);
            left_out.extend(more);
        }
    }
    if case.load == LoadKind::Machine {
        // Intervals that were joined differ in length.
        let rate = |amount: fn(&Trial) -> u64| {
            let each = trials.iter().map(|trial| (amount(trial) as f64, trial.wall_seconds));
            Mean::per_unit(each).map(Mean::estimate).unwrap_or_default()
        };
        (overall.iops, overall.bytes_per_second) = (rate(|one| one.ios), rate(|one| one.bytes));
    }
    let mut cpu = cpu_summary::summarise(case, bill, &bytes, machine);
    cpu.activities = why::activities(case, &cpu);
    let trace = calls::trace_of(case);
    let trace = trace.as_ref();
    let stall_ns = |counters: &WorkloadCounters| match &counters.flush {
        Some(flush) if case.flushes_often() => counters.longest_gap_ns.max(flush.latency.max_ns),
        _ => counters.longest_gap_ns,
    };
    let mut summary = Summary {
        trials: trials.len() as u32,
        wall_seconds: trials.iter().map(|trial| trial.wall_seconds).sum(),
        latency_from_due_ns: latency_of(&trials, |counters| counters.latency_from_due.as_ref()),
        commit_latency_ns: latency_of(&trials, |counters| counters.commit_latency.as_ref()),
        commit: commit(&streams, &case.workloads),
        streams,
        jobs: case.jobs().into_iter().map(job).collect(),
        write_amplification: devices::write_amplification(case, &trials, machine.background_io),
        workloads: (0..case.workloads.len()).map(|index| of_some(&[index])).collect(),
        depth_reached: depth_reached(case, &trials),
        longest_stall_ns: counters().map(stall_ns).max(),
        verified_bytes: verified_bytes(case),
        run_verified_bytes: highest(case, |counters| counters.run_verified_bytes),
        positioning_seconds: counters()
            .filter_map(|counters| counters.positioning_seconds)
            .reduce(|a, b| a + b)
            .map(|seconds| seconds / trials.len() as f64),
        device_share: devices::share_reaching_devices(case, &trials),
        owners: owners::of(case, &cpu, machine.settings),
        busiest: busiest(&trials, bill, &devices, &cpu),
        calls: trace.map(calls::summarise).unwrap_or_default(),
        waits: waits::in_all(trace.iter().flat_map(|trace| &trace.calls)),
        slowest_waits: waits::in_slowest(trace.iter().flat_map(|trace| &trace.calls)),
        request_sizes: trace.map(calls::request_sizes).unwrap_or_default(),
        time_shares: trace.and_then(calls::time_shares),
        headroom: headroom(case, overall.bytes_per_second.mean),
        steady: machine.settings.steady.then(|| steady_state::settling(case)),
        cliff: steady_state::cliff(case).filter(|_| case.load.is_own()),
        hosts: Vec::new(),
        straggler: None,
        overall,
        run,
        devices,
        cpu,
        left_out,
    };
    case.map.iter().for_each(|map| zones::take_speed_from(map, &mut summary));
    summary
}

pub fn latency_of(
    trials: &[&Trial],
    pick: fn(&WorkloadCounters) -> Option<&Histogram>,
) -> Option<Latency> {
    let by_trial = trials.iter().map(|trial| Histogram::sum(trial.workloads().filter_map(pick)));
    latency(&by_trial.collect::<Vec<_>>())
}

/// `bytes` has those of each trial, or none where they are not known.
fn program_figures(case: &Case, trials: &[&Trial], bytes: &[f64]) -> Figures {
    let per_second = |amounts: &[f64]| {
        Mean::per_unit(amounts.iter().copied().zip(trials.iter().map(|trial| trial.wall_seconds)))
    };
    let caused = caused(case, trials).unwrap_or_default();
    let requests = Vec::from_iter(caused.iter().map(|caused| caused.io.requests as f64));
    let (rate, ios) = (per_second(bytes), requests.iter().sum::<f64>() as u64);
    Figures {
        counted: match rate {
            Some(_) if ios > 0 => Counted::Requests,
            Some(_) => Counted::Bytes,
            None => Counted::Nothing,
        },
        ios,
        bytes: bytes.iter().sum::<f64>().round() as u64,
        iops: per_second(&requests).map(Mean::estimate).unwrap_or_default(),
        bytes_per_second: rate.map(Mean::estimate).unwrap_or_default(),
        latency_ns: None,
    }
}

/// A trial may end between a write and its flush, so the two means are taken apart.
fn commit(streams: &Streams, workloads: &[Workload]) -> Option<Commit> {
    let write = streams.write.as_ref().filter(|_| workloads.iter().all(Workload::commits))?;
    let flush = streams.flush.as_ref().filter(|_| workloads.iter().any(Workload::flushes_each));
    let flush_ns = flush.and_then(|flush| flush.latency_ns).map_or(0.0, |latency| latency.mean);
    Some(Commit { per_second: write.iops, mean_ns: write.latency_ns?.mean + flush_ns })
}

fn verified_bytes(case: &Case) -> Option<u64> {
    let counters = case.trials.iter().flat_map(Trial::workloads);
    let checked_bytes = total(counters.filter_map(|counters| counters.verified_bytes));
    // On a huge device the count of distinct bytes is a sample, which may come out high.
    Some(highest(case, |counters| counters.case_verified_bytes)?.min(checked_bytes))
}

/// The last value of a count that runs on from trial to trial.
fn highest(case: &Case, count: fn(&WorkloadCounters) -> Option<u64>) -> Option<u64> {
    let of_trial = |trial: &Trial| trial.workloads().filter_map(count).reduce(u64::saturating_add);
    case.trials.iter().filter_map(of_trial).max()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_write_without_its_flush_does_not_shorten_the_commit() {
        let stream = |ios, mean| {
            let latency_ns = Some(crate::record::Latency { mean, ..Default::default() });
            Some(Figures { ios, latency_ns, ..Figures::default() })
        };
        let streams =
            Streams { write: stream(7, 10.0), flush: stream(6, 20.0), ..Streams::default() };
        let mean_ns = |flush: &str, call: &str| {
            let (flush, flush_with) = (Some(flush.to_owned()), Some(call.to_owned()));
            let workload = Workload { flush, flush_with, ..Workload::default() };
            commit(&streams, &[workload]).map(|commit| commit.mean_ns)
        };
        assert_eq!(mean_ns("1", "fdatasync"), Some(30.0));
        assert_eq!(mean_ns("end", "dsync"), Some(10.0));
        assert_eq!(mean_ns("end", "fdatasync"), None);
    }
}
