//! One thread's counters. All their memory is taken before the trial, however long it runs.

mod in_kernel;

use crate::record::{self, Series, Stream, WorkloadCounters};

const FIRST_INTERVAL_NS: u64 = 10_000_000;
/// When a series has this many intervals, neighbours are joined.
const MOST_INTERVALS: usize = 256;
/// 2⁴⁴ ns is nearly five hours.
const LONGEST_LATENCY_POWER: u8 = 44;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Read,
    Write,
    Trim,
    Flush,
}

pub struct Latencies {
    buckets: histogram::Histogram,
    sum_ns: u64,
    max_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    ios: u64,
    bytes: u64,
}

pub struct Tally {
    /// Indexed by [`Kind`].
    totals: [Totals; 4],
    latencies: [Latencies; 4],
    pub from_due: Latencies,
    /// The totals at the end of each interval so far.
    marks: Vec<[Totals; 4]>,
    interval_ns: u64,
}

impl Latencies {
    fn new() -> Self {
        let buckets =
            histogram::Histogram::new(record::Histogram::GROUPING_POWER, LONGEST_LATENCY_POWER);
        let mut buckets = buckets.expect("the powers are constants in range");
        // Touching the pages now keeps their faults out of the trial.
        std::hint::black_box(buckets.as_mut_slice()).fill(0);
        Self { buckets, sum_ns: 0, max_ns: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, latency_ns: u64) {
        let _ = self.buckets.increment(latency_ns.min((1 << LONGEST_LATENCY_POWER) - 1));
        self.sum_ns += latency_ns;
        self.max_ns = self.max_ns.max(latency_ns);
    }

    fn saved(&self) -> Option<record::Histogram> {
        let used = self.buckets.iter().filter(|bucket| bucket.count() > 0);
        let buckets: Vec<_> = used.map(|bucket| (bucket.start(), bucket.count())).collect();
        (!buckets.is_empty()).then_some(record::Histogram {
            sum_ns: self.sum_ns,
            max_ns: self.max_ns,
            buckets,
        })
    }
}

impl Tally {
    pub fn new() -> Self {
        Self {
            totals: Default::default(),
            latencies: std::array::from_fn(|_| Latencies::new()),
            from_due: Latencies::new(),
            marks: Vec::with_capacity(MOST_INTERVALS),
            interval_ns: FIRST_INTERVAL_NS,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, kind: Kind, bytes: u64, latency_ns: u64) {
        self.totals[kind as usize].ios += 1;
        self.totals[kind as usize].bytes += bytes;
        self.latencies[kind as usize].add(latency_ns);
    }

    pub fn bytes(&self) -> u64 {
        self.totals.iter().map(|totals| totals.bytes).sum()
    }

    /// Closes the intervals that have ended by `elapsed_ns`, and returns when the next one ends.
    pub fn advance_to(&mut self, elapsed_ns: u64) -> u64 {
        loop {
            let end_ns = (self.marks.len() as u64 + 1) * self.interval_ns;
            if elapsed_ns < end_ns {
                return end_ns;
            }
            self.marks.push(self.totals);
            if self.marks.len() == MOST_INTERVALS {
                let mut keep = true;
                self.marks.retain(|_| {
                    keep = !keep;
                    keep
                });
                self.interval_ns *= 2;
            }
        }
    }

    pub fn saved(&self) -> WorkloadCounters {
        WorkloadCounters {
            read: self.stream(Kind::Read),
            write: self.stream(Kind::Write),
            trim: self.stream(Kind::Trim),
            flush: self.stream(Kind::Flush),
            latency_from_due: self.from_due.saved(),
            ..WorkloadCounters::default()
        }
    }

    fn stream(&self, kind: Kind) -> Option<Stream> {
        let Totals { ios, bytes } = self.totals[kind as usize];
        let steps = |count: fn(&Totals) -> u64| {
            let marks =
                self.marks.iter().chain([&self.totals]).map(|totals| count(&totals[kind as usize]));
            marks.scan(0, |earlier, mark| Some(mark - std::mem::replace(earlier, mark))).collect()
        };
        let series = Series {
            interval_seconds: self.interval_ns as f64 / 1e9,
            ios: steps(|totals| totals.ios),
            bytes: steps(|totals| totals.bytes),
        };
        Some(Stream { ios, bytes, latency: self.latencies[kind as usize].saved()?, series })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_is_kept_within_one_percent_up_to_an_hour() {
        let latencies = (0..=80).map(|step| (3.6e12f64.powf(f64::from(step) / 80.0)) as u64);
        for latency_ns in latencies {
            let mut tally = Tally::new();
            tally.add(Kind::Read, 1, latency_ns);
            tally.add(Kind::Read, 1, 4_000_000_000_000);
            let median_ns = tally.saved().read.unwrap().latency.quantile_ns(0.5).unwrap();
            assert!(
                (median_ns / latency_ns as f64 - 1.0).abs() < 0.004,
                "{latency_ns} read as {median_ns}"
            );
        }
    }

    #[test]
    fn a_long_series_stays_short_and_keeps_its_empty_intervals() {
        let mut tally = Tally::new();
        for second in (0..1000).filter(|second| !(512..768).contains(second)) {
            tally.advance_to(second * 1_000_000_000);
            tally.add(Kind::Write, 10, 1);
        }
        let series = tally.saved().write.unwrap().series;
        assert_eq!((series.interval_seconds, series.ios.len()), (5.12, 196));
        assert_eq!(series.ios[99..151], [&[5][..], &[0; 50], &[6]].concat());
        assert_eq!(series.bytes.iter().sum::<u64>(), 7440);
    }
}
