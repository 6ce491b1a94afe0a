//! When each request of a paced thread is due.

/// The requests over which the phase sweeps there and back. It is no ratio of small numbers, so the
/// sweep cannot lock on to the tick either.
const SWEEP_REQUESTS: f64 = 161.803_398_875;

/// An exactly even pace would meet the kernel's tick at the same point of every request, and
/// whatever is sampled at the tick would see only that point. So the phase drifts back and forth
/// by one interval, which changes no gap by more than 1.3%.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    interval_ns: f64,
    /// Staggers the threads of a case, as a share of the interval.
    stagger: f64,
}

impl Pace {
    /// For one of `threads` that share `iops` among them.
    pub fn new(iops: f64, thread: u64, threads: u64) -> Self {
        Self { interval_ns: 1e9 * threads as f64 / iops, stagger: thread as f64 / threads as f64 }
    }

    /// Since the start of the trial, for the request that follows `issued` others.
    #[inline]
    pub fn due_ns(self, issued: u64) -> u64 {
        let sweeps = issued as f64 / SWEEP_REQUESTS;
        let drift = 1.0 - (2.0 * (sweeps - sweeps as u64 as f64) - 1.0).abs();
        ((issued as f64 + self.stagger + drift) * self.interval_ns) as u64
    }

    /// The least time in which `issued` requests keep to the rate.
    pub fn span_ns(self, issued: u64) -> u64 {
        (issued as f64 * self.interval_ns) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_meet_every_phase_of_a_request_equally() {
        for (iops, tick_ns) in [(1000.0, 4_000_000), (10_000.0, 4_000_000), (10_000.0, 1_000_000)] {
            let pace = Pace::new(iops, 0, 1);
            let due: Vec<_> = (0..10 * iops as u64).map(|issued| pace.due_ns(issued)).collect();
            // A load that is busy for the first 30% of each interval, sampled at the tick.
            let ticks: Vec<_> = (1..9_000_000_000 / tick_ns).map(|tick| tick * tick_ns).collect();
            let busy = ticks.iter().filter(|&&tick| {
                let latest = due[due.partition_point(|&due| due <= tick) - 1];
                ((tick - latest) as f64) < 0.3e9 / iops
            });
            let share = busy.count() as f64 / ticks.len() as f64;
            assert!((share - 0.3).abs() < 0.02, "{share} at {iops} IOPS");
        }
    }

    #[test]
    fn gaps_stay_even() {
        let pace = Pace::new(1000.0, 0, 1);
        for issued in 0..1000 {
            assert!((pace.due_ns(issued + 1) - pace.due_ns(issued)).abs_diff(1_000_000) < 13_000);
        }
    }
}
