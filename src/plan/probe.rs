//! Probes: short trials whose load is switched on and off at random, to see which processes follow.

use std::time::Duration;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Bytes, Case, Limit, Loop, Mode, Plan};

/// A slice must be long beside a request and beside the kernel's tick.
const LONGEST_SLICE: Duration = Duration::from_millis(20);
const SHORTEST_SLICE: Duration = Duration::from_millis(6);
/// Probes take at most this share of the time that the trials are planned to take.
const MAX_TIME_SHARE: f64 = 0.075;
const MAX_WRITTEN: Bytes = Bytes::mib(64);

/// Equal slices of time, a random half of which have the load on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switching {
    pub slice: Duration,
    on_mask: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probe {
    /// The case whose load is used. It stands for all that use the same targets in the same way.
    pub case: usize,
    pub switching: Switching,
    pub limit: Limit,
    /// The pace while the load is on, on all ranks together.
    pub iops: Option<f64>,
}

impl Switching {
    pub const SLICES: u32 = 40;

    pub fn new(slice: Duration, seed: u64) -> Self {
        let mut slices: Vec<_> = (0..Self::SLICES).collect();
        slices.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let on_mask = slices[..slices.len() / 2].iter().map(|slice| 1u64 << slice).sum();
        Self { slice, on_mask }
    }

    pub fn is_on(self, slice: u32) -> bool {
        slice < Self::SLICES && self.on_mask & (1 << slice) != 0
    }

    pub fn slice_at(self, elapsed: Duration) -> u32 {
        elapsed.div_duration_f64(self.slice) as u32
    }

    /// Returns what is left of the present slice, if the load is off in it.
    pub fn off_for(self, elapsed: Duration) -> Option<Duration> {
        let slice = self.slice_at(elapsed);
        (!self.is_on(slice)).then(|| (self.slice * (slice + 1)).saturating_sub(elapsed))
    }

    /// Returns for how long the load has been on.
    pub fn time_on(self, elapsed: Duration) -> Duration {
        let on = (0..Self::SLICES).filter(|&slice| self.is_on(slice));
        on.map(|slice| elapsed.saturating_sub(self.slice * slice).min(self.slice)).sum()
    }
}

impl Plan {
    /// Plans a probe for the reads and one for the writes of each target, as far as time allows.
    /// `pace` returns `None` for a case that must not be probed, and otherwise the case's pace if
    /// it has one. A study that will run more trials than the plan shows `has_time` for the
    /// shortest probes.
    pub fn probes(
        &self,
        pace: impl Fn(usize) -> Option<Option<f64>>,
        has_time: bool,
    ) -> Vec<Probe> {
        let time = self.probing_time();
        let mut chosen: Vec<(_, usize, Option<f64>)> = Vec::new();
        for (index, case) in self
            .runnable()
            .filter(|(_, case)| case.can_be_switched() && (has_time || case.limit.time.is_some()))
        {
            let Some(iops) = pace(index) else { continue };
            let targets: Vec<_> = case.workloads.iter().map(|workload| workload.target).collect();
            let kind = (targets, case.writes_data());
            let rank = |index: usize, iops: Option<f64>| {
                let is_direct = self.cases[index].workloads[0].mode == Mode::Direct;
                (is_direct, iops.unwrap_or(f64::INFINITY))
            };
            match chosen.iter_mut().find(|(known, ..)| *known == kind) {
                Some(best) if rank(index, iops) > rank(best.1, best.2) => {
                    *best = (kind, index, iops)
                }
                Some(_) => {}
                None => chosen.push((kind, index, iops)),
            }
        }
        let slice = (time / Switching::SLICES / chosen.len().max(1) as u32).min(LONGEST_SLICE);
        let slice = if has_time { slice.max(SHORTEST_SLICE) } else { slice };
        let probe = |(_, case, iops)| {
            let switching = Switching::new(slice, self.schedule.seed ^ case as u64);
            self.probe(case, switching, iops).filter(|_| slice >= SHORTEST_SLICE)
        };
        chosen.into_iter().filter_map(probe).collect()
    }

    /// Without a warm-up, the user wants no I/O but the trials'.
    fn probing_time(&self) -> Duration {
        let rounds = self.schedule.rounds;
        let times = self.runnable().filter_map(|(_, case)| case.limit.time?.checked_mul(rounds));
        let trials = times.fold(Duration::ZERO, Duration::saturating_add);
        let planned = trials.saturating_add(self.schedule.warmup);
        if self.schedule.warmup.is_zero() {
            Duration::ZERO
        } else {
            planned.mul_f64(MAX_TIME_SHARE)
        }
    }

    /// A writer is paced to spread its bytes over the probe. Those bytes come out of the warm-up's.
    fn probe(&self, index: usize, switching: Switching, mut iops: Option<f64>) -> Option<Probe> {
        let (case, time) = (&self.cases[index], switching.slice * Switching::SLICES);
        let mut limit = Limit::of_time(time);
        let ranks = f64::from(self.schedule.rank_info.ranks);
        if case.writes_data() {
            let half = case.limit.bytes.map(|bytes| Bytes(bytes.0 / 2));
            let bytes = half.map_or(MAX_WRITTEN, |half| half.min(MAX_WRITTEN));
            let requests = (bytes.0 / case.block().0) as f64;
            let most_iops = ranks * requests / switching.time_on(time).as_secs_f64();
            iops = Some(iops.map_or(most_iops, |iops| iops.min(most_iops)));
            limit = limit.at_most(bytes);
        }
        let fills_slices = iops.is_none_or(|iops| iops * switching.slice.as_secs_f64() >= ranks);
        fills_slices.then_some(Probe { case: index, switching, limit, iops })
    }
}

impl Case {
    fn can_be_switched(&self) -> bool {
        let reaches_target = self.workloads.iter().all(|workload| {
            workload.engine.does_io()
                && workload.mode != Mode::Cached
                && workload.looping != Some(Loop::Kernel)
                && workload.pacing.think.is_none()
        });
        reaches_target
            && self.reads_back.is_none()
            && !self.workloads.is_empty()
            && self.file_work.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_load_is_on_for_half_of_the_time_in_an_order_that_the_seed_sets() {
        let slice = Duration::from_millis(20);
        let switching = Switching::new(slice, 7);
        assert_eq!(switching.time_on(slice * 40), slice * 20);
        assert_ne!(switching, Switching::new(slice, 8));
        for index in 0..40 {
            let (start, quarter) = (slice * index, slice / 4);
            let on = switching.time_on(start + quarter) - switching.time_on(start);
            let expected = if switching.is_on(index) {
                (quarter, None)
            } else {
                (Duration::ZERO, Some(quarter * 3))
            };
            assert_eq!((on, switching.off_for(start + quarter)), expected);
        }
    }
}
