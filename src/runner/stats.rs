//! One thread's counters. All their memory is taken before the trial, however long it runs.

use std::sync::{Mutex, MutexGuard};

use super::relaxed_u64::RelaxedU64;
use crate::record::{Histogram, Series, Stream, WorkloadCounters};
use crate::runner::RequestKind;
use crate::sys::module;

const FIRST_INTERVAL_NS: u64 = 10_000_000;
/// When a series has this many intervals, neighbours are joined.
const MAX_INTERVALS: usize = 256;
/// 2⁴⁴ ns is nearly five hours.
const BUCKETS: usize = Histogram::bucket_of(1 << 44);

pub struct Latencies {
    /// [`Histogram::bucket_of`] numbers the buckets.
    buckets: Box<[RelaxedU64; BUCKETS]>,
    sum_ns: RelaxedU64,
    max_ns: RelaxedU64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub ios: u64,
    pub bytes: u64,
}

/// One thread counts here, but another can save the counts at any time. The struct is aligned to
/// two cache lines, which processors fetch together, so that threads share none.
#[repr(align(128))]
pub struct ThreadStats {
    /// The arrays are indexed by [`RequestKind`].
    ios: [RelaxedU64; 4],
    bytes: [RelaxedU64; 4],
    latencies: [Latencies; 4],
    pub from_due: Latencies,
    /// The lock is taken at checkpoints, never for a request.
    intervals: Mutex<Intervals>,
}

struct Intervals {
    /// A mark holds the totals at the end of one interval.
    marks: Vec<[Totals; 4]>,
    length_ns: u64,
}

impl Latencies {
    pub fn new() -> Self {
        let buckets: Box<[RelaxedU64]> = (0..BUCKETS).map(|_| RelaxedU64::default()).collect();
        // Touching the pages now keeps their faults out of the trial.
        buckets.iter().for_each(|bucket| bucket.set(0));
        let buckets = buckets.try_into().expect("there are that many");
        Self { buckets, sum_ns: RelaxedU64::default(), max_ns: RelaxedU64::default() }
    }

    #[inline(always)]
    pub fn add(&self, latency_ns: u64) {
        self.bucket(latency_ns).add(1);
        self.sum_ns.add(latency_ns);
        self.max_ns.raise_to(latency_ns);
    }

    #[inline(always)]
    fn bucket(&self, latency_ns: u64) -> &RelaxedU64 {
        &self.buckets[Histogram::bucket_of(latency_ns).min(BUCKETS - 1)]
    }

    pub fn histogram(&self) -> Option<Histogram> {
        let counts = self.buckets.iter().map(RelaxedU64::get).enumerate();
        let used = counts.filter(|(_, count)| *count > 0);
        let buckets: Vec<_> =
            used.map(|(bucket, count)| (Histogram::lower_ns_of(bucket), count)).collect();
        let (sum_ns, max_ns) = (self.sum_ns.get(), self.max_ns.get());
        (!buckets.is_empty()).then_some(Histogram { sum_ns, max_ns, buckets })
    }
}

impl Default for ThreadStats {
    fn default() -> Self {
        let marks = Vec::with_capacity(MAX_INTERVALS);
        Self {
            ios: Default::default(),
            bytes: Default::default(),
            latencies: std::array::from_fn(|_| Latencies::new()),
            from_due: Latencies::new(),
            intervals: Mutex::new(Intervals { marks, length_ns: FIRST_INTERVAL_NS }),
        }
    }
}

impl ThreadStats {
    #[inline(always)]
    pub fn add(&self, kind: RequestKind, bytes: u64, latency_ns: u64) {
        self.ios[kind as usize].add(1);
        self.bytes[kind as usize].add(bytes);
        self.latencies[kind as usize].add(latency_ns);
    }

    /// Counts requests that took `all_ns` together, and cannot be timed apart.
    #[inline(always)]
    pub fn add_alike(&self, kind: RequestKind, count: u64, bytes: u64, all_ns: u64) {
        if count == 1 {
            return self.add(kind, bytes, all_ns);
        }
        let (latencies, Some(each_ns)) =
            (&self.latencies[kind as usize], all_ns.checked_div(count))
        else {
            return;
        };
        self.ios[kind as usize].add(count);
        self.bytes[kind as usize].add(bytes);
        latencies.bucket(each_ns).add(count);
        latencies.sum_ns.add(all_ns);
        latencies.max_ns.raise_to(each_ns);
    }

    pub fn latency_sum_ns(&self, kind: RequestKind) -> u64 {
        self.latencies[kind as usize].sum_ns.get()
    }

    /// Returns the totals without the flushes.
    pub fn transferred(&self) -> Totals {
        let kinds = [RequestKind::Read, RequestKind::Write, RequestKind::Trim];
        let ios = kinds.iter().map(|&kind| self.totals(kind).ios).sum();
        Totals { ios, bytes: self.bytes.iter().map(RelaxedU64::get).sum() }
    }

    pub fn totals(&self, kind: RequestKind) -> Totals {
        Totals { ios: self.ios[kind as usize].get(), bytes: self.bytes[kind as usize].get() }
    }

    fn intervals(&self) -> MutexGuard<'_, Intervals> {
        self.intervals.lock().expect("nothing panics under it")
    }

    /// Closes the intervals that have ended by `elapsed_ns`, and returns when the next one ends.
    pub fn advance_to(&self, elapsed_ns: u64) -> u64 {
        let Intervals { marks, length_ns } = &mut *self.intervals();
        loop {
            let end_ns = (marks.len() as u64 + 1) * *length_ns;
            if elapsed_ns < end_ns {
                return end_ns;
            }
            marks.push(RequestKind::ALL.map(|kind| self.totals(kind)));
            if marks.len() == MAX_INTERVALS {
                let mut keep = true;
                marks.retain(|_| {
                    keep = !keep;
                    keep
                });
                *length_ns *= 2;
            }
        }
    }

    /// Adds the counters of the kernel module's loop, `elapsed_ns` into the trial. Both count their
    /// intervals from its start.
    pub fn add_from_kernel(&self, kernel: &module::Tally, elapsed_ns: u64) {
        self.advance_to(elapsed_ns);
        let Intervals { marks, length_ns } = &mut *self.intervals();
        let kinds = [RequestKind::Read, RequestKind::Write, RequestKind::Flush];
        for (kind, stream) in kinds.into_iter().zip(&kernel.streams) {
            self.ios[kind as usize].add(stream.totals.ios);
            self.bytes[kind as usize].add(stream.totals.bytes);
            for (mark, intervals) in marks.iter_mut().zip(1..) {
                let more = kernel.totals_at(stream, intervals * *length_ns);
                mark[kind as usize].ios += more.ios;
                mark[kind as usize].bytes += more.bytes;
            }
            let latencies = &self.latencies[kind as usize];
            for (lowest_ns, count) in stream.latencies() {
                latencies.bucket(lowest_ns).add(count);
            }
            latencies.sum_ns.add(stream.sum_ns);
            latencies.max_ns.raise_to(stream.max_ns);
        }
    }

    pub fn to_counters(&self) -> WorkloadCounters {
        WorkloadCounters {
            read: self.stream(RequestKind::Read),
            write: self.stream(RequestKind::Write),
            trim: self.stream(RequestKind::Trim),
            flush: self.stream(RequestKind::Flush),
            latency_from_due: self.from_due.histogram(),
            ..WorkloadCounters::default()
        }
    }

    fn stream(&self, kind: RequestKind) -> Option<Stream> {
        let intervals = self.intervals();
        let latest @ Totals { ios, bytes } = self.totals(kind);
        let steps = |count: fn(Totals) -> u64| {
            let marks = intervals.marks.iter().map(|totals| totals[kind as usize]);
            let counts = marks.chain([latest]).map(count);
            counts.scan(0, |earlier, mark| Some(mark - std::mem::replace(earlier, mark))).collect()
        };
        let series = Series {
            interval_seconds: intervals.length_ns as f64 / 1e9,
            ios: steps(|totals| totals.ios),
            bytes: steps(|totals| totals.bytes),
        };
        Some(Stream {
            ios,
            bytes,
            latency: self.latencies[kind as usize].histogram()?,
            series,
            ..Stream::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_is_kept_within_one_percent_up_to_an_hour() {
        let latencies = (0..=80).map(|step| (3.6e12f64.powf(f64::from(step) / 80.0)) as u64);
        for latency_ns in latencies {
            let stats = ThreadStats::default();
            stats.add(RequestKind::Read, 1, latency_ns);
            stats.add(RequestKind::Read, 1, 4_000_000_000_000);
            let median_ns = stats.to_counters().read.unwrap().latency.quantile_ns(0.5).unwrap();
            assert!(
                (median_ns / latency_ns as f64 - 1.0).abs() < 0.004,
                "{latency_ns} read as {median_ns}"
            );
        }
    }

    #[test]
    fn a_long_series_stays_short_and_keeps_its_empty_intervals() {
        let stats = ThreadStats::default();
        for second in (0..1000).filter(|second| !(512..768).contains(second)) {
            stats.advance_to(second * 1_000_000_000);
            stats.add(RequestKind::Write, 10, 1);
        }
        let series = stats.to_counters().write.unwrap().series;
        assert_eq!((series.interval_seconds, series.ios.len()), (5.12, 196));
        assert_eq!(series.ios[99..151], [&[5][..], &[0; 50], &[6]].concat());
        assert_eq!(series.bytes.iter().sum::<u64>(), 7440);
    }
}
