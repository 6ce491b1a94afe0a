//! Rates and latencies, of all a case's requests or of some.

use super::statistics::{Mean, estimate, per, total};
use crate::record::{
    Counted, Figures, Histogram, Latency, Stream, Streams, Trial, WorkloadCounters,
};

/// A workload ended early if it ran for less than this share of the trial. Those that end later
/// differ only by their last requests.
const LATEST_EARLY_END: f64 = 0.8;

/// Chooses some of a workload's streams.
pub type Pick = fn(&WorkloadCounters) -> Vec<&Stream>;

pub const TRANSFERS: Pick = |counters| counters.transfers().collect();

pub const FLUSHES: Pick = |counters| counters.flush.iter().collect();

/// The trials of a case, seen through some of its workloads or through all.
pub struct Scope<'a> {
    pub trials: &'a [&'a Trial],
    pub workloads: Option<&'a [usize]>,
}

impl Scope<'_> {
    pub fn streams(&self) -> Streams {
        let present = |pick: Pick| Some(self.figures(pick)).filter(|figures| figures.ios > 0);
        Streams {
            read: present(|counters| counters.read.iter().collect()),
            write: present(|counters| counters.write.iter().collect()),
            trim: present(|counters| counters.trim.iter().collect()),
            flush: present(FLUSHES),
        }
    }

    /// Returns the counters of the chosen workloads, on every host.
    fn counters<'t>(&self, trial: &'t Trial) -> impl Iterator<Item = &'t WorkloadCounters> {
        let all = trial.hosts.iter().flat_map(|host| host.workloads.iter().enumerate());
        let chosen =
            all.filter(|(index, _)| self.workloads.is_none_or(|only| only.contains(index)));
        chosen.map(|(_, counters)| counters)
    }

    pub fn figures(&self, pick: Pick) -> Figures {
        let streams_of = |trial| self.counters(trial).flat_map(pick).collect::<Vec<_>>();
        let by_trial: Vec<_> = self.trials.iter().copied().map(streams_of).collect();
        let counts = |count: fn(&Stream) -> u64| {
            by_trial.iter().map(move |streams| total(streams.iter().copied().map(count)))
        };
        // A workload that ends early has only its own time to answer for.
        let seconds = |trial: &Trial| {
            let chosen = self.counters(trial).filter(|_| self.workloads.is_some());
            let own = chosen.max_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let end = own
                .map(|counters| counters.seconds)
                .filter(|&seconds| 0.0 < seconds && seconds < LATEST_EARLY_END * trial.wall_seconds)
                .unwrap_or(trial.wall_seconds);
            let delay = own.and_then(|counters| counters.delay_seconds);
            end - delay.filter(|&delay| delay < end).unwrap_or(0.0)
        };
        let rate = |count| {
            let trials = counts(count).zip(self.trials);
            estimate(trials.map(|(count, trial)| count as f64 / seconds(trial)))
        };
        let histograms = by_trial
            .iter()
            .map(|streams| Histogram::sum(streams.iter().map(|stream| &stream.latency)));
        Figures {
            counted: Counted::Requests,
            ios: total(counts(|stream| stream.ios)),
            bytes: total(counts(|stream| stream.bytes)),
            iops: rate(|stream| stream.ios),
            bytes_per_second: rate(|stream| stream.bytes),
            latency_ns: latency(&histograms.collect::<Vec<_>>()),
        }
    }
}

pub fn latency(by_trial: &[Histogram]) -> Option<Latency> {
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
