//! Works out fio's statistics from a record. Several trials count as one run.

use std::collections::BTreeMap;

use super::fields::{Direction, Disk, Flushes, JobStats, Latency, OrderedMap};
use crate::fio::job::{Directions, Job};
use crate::fio::to_plan::{Row, Translation};
use crate::plan::Op;
use crate::record::{
    Analysed, AnalysedCase, Case, DepthCounts, Histogram, RateSamples, Stream, Trial,
    WorkloadCounters,
};

/// Classes of latency end here, in each of nanoseconds, microseconds and milliseconds.
const CLASS_ENDS: [u64; 10] = [2, 4, 10, 20, 50, 100, 250, 500, 750, 1000];
const DEPTH_CLASSES: [&str; 7] = ["1", "2", "4", "8", "16", "32", ">=64"];
const BATCH_CLASSES: [&str; 7] = ["0", "4", "8", "16", "32", "64", ">=64"];

type StreamOf = fn(&WorkloadCounters) -> &Option<Stream>;

/// The counters of one row, trial by trial.
struct RowCounters<'a> {
    trials: Vec<(&'a Trial, Vec<&'a WorkloadCounters>)>,
    job: &'a Job,
    with_bins: bool,
}

/// Returns the figures of each row.
pub fn of_rows(translation: &Translation, record: &Analysed, with_bins: bool) -> Vec<JobStats> {
    let stats = |row: &Row| {
        let case = case_of(row, record);
        let trials = case.map(|case| case.measured()).unwrap_or_default().into_iter();
        let trials = trials.map(|trial| (trial, own_counters(row, trial).collect())).collect();
        let depth = case.and_then(|case| Some(case.workloads.get(row.workloads[0])?.depth));
        let failure_number = case.and_then(|case| failure_number(row, case));
        RowCounters { trials, job: &translation.jobs[row.job], with_bins }.stats(
            record,
            failure_number,
            depth,
        )
    };
    let mut all: Vec<_> = translation.rows.iter().map(stats).collect();
    let mut rest = all.as_mut_slice();
    for group in translation.rows.chunk_by(|a, b| a.group == b.group) {
        set_bw_agg(rest.split_off_mut(..group.len()).unwrap_or_default());
    }
    all
}

pub fn case_of<'a>(row: &Row, record: &'a Analysed) -> Option<&'a AnalysedCase<'a>> {
    if row.workloads.is_empty() { None } else { record.cases.get(row.case) }
}

fn own_counters<'a>(row: &Row, trial: &'a Trial) -> impl Iterator<Item = &'a WorkloadCounters> {
    row.workloads.iter().filter_map(|&index| trial.hosts.first()?.workloads.get(index))
}

/// A failure that no job met in its own requests belongs to all that ran together.
fn failure_number(row: &Row, case: &Case) -> Option<i32> {
    let mut all = case.trials.iter().flat_map(Trial::workloads);
    if all.all(|counters| counters.failure_number.is_none()) {
        return case.failure_number;
    }
    case.trials.iter().flat_map(|trial| own_counters(row, trial)).find_map(|own| own.failure_number)
}

fn set_bw_agg(group: &mut [JobStats]) {
    let directions: [fn(&mut JobStats) -> &mut Direction; 3] =
        [|job| &mut job.read, |job| &mut job.write, |job| &mut job.trim];
    for direction in directions {
        let total: u64 = group.iter_mut().map(|job| direction(job).bw_bytes).sum();
        for own in group.iter_mut().map(direction) {
            own.bw_agg = 100.0 * ratio(own.bw_bytes as f64, total as f64);
        }
    }
}

impl RowCounters<'_> {
    fn stats(
        &self,
        record: &Analysed,
        failure_number: Option<i32>,
        depth: Option<u32>,
    ) -> JobStats {
        let streams: [StreamOf; 3] = [|all| &all.read, |all| &all.write, |all| &all.trim];
        let [read, write, trim] = streams.map(|stream_of| self.direction(&[stream_of]));
        let start_seconds = self.trials.first().and_then(|(trial, own)| {
            let delay_seconds = own.first()?.delay_seconds.unwrap_or(0.0);
            Some(record.started_unix_seconds + trial.start_seconds + delay_seconds)
        });
        let wall_seconds: f64 = self.trials.iter().map(|(trial, _)| trial.wall_seconds).sum();
        let flushes = self.latencies(|all| &all.flush);
        let thread_seconds: f64 = self.counters().map(working_seconds).sum();
        let with_depths = |own: &WorkloadCounters| WorkloadCounters {
            depths: Some(depths_of(own)),
            ..own.clone()
        };
        let all = WorkloadCounters::sum(&Vec::from_iter(self.counters().map(with_depths)));
        let (usage, errors) = (all.usage.unwrap_or_default(), all.errors.unwrap_or_default());
        let depths = all.depths.unwrap_or_default();
        let [latency_ns, latency_us, latency_ms] =
            classes(&Histogram::sum(&streams.map(|stream_of| self.latencies(stream_of))));
        JobStats {
            job_start: start_seconds.map_or(0, milliseconds),
            error: failure_number.unwrap_or(errors.first_number),
            elapsed: wall_seconds.ceil() as u64,
            read,
            write,
            trim,
            mixed: (self.job.unified_rw_reporting != Directions::Apart)
                .then(|| Direction { bw_agg: 100.0, ..self.direction(&streams) }),
            sync: Flushes { total_ios: flushes.count(), lat_ns: self.latency(&flushes) },
            job_runtime: milliseconds(thread_seconds),
            usr_cpu: 100.0 * ratio(usage.user_ns as f64 / 1e9, thread_seconds),
            sys_cpu: 100.0 * ratio(usage.system_ns as f64 / 1e9, thread_seconds),
            ctx: usage.context_switches,
            majf: usage.major_faults,
            minf: usage.minor_faults,
            iodepth_level: percentages(DEPTH_CLASSES, depths.in_flight),
            iodepth_submit: percentages(BATCH_CLASSES, depths.submitted),
            iodepth_complete: percentages(BATCH_CLASSES, depths.reaped),
            latency_ns,
            latency_us,
            latency_ms,
            total_err: self.job.tolerates_errors().then_some(errors.count),
            first_error: self.job.tolerates_errors().then_some(errors.first_number),
            latency_depth: depth.unwrap_or(self.job.iodepth),
            latency_target: self.job.latency_target.as_micros() as u64,
            latency_percentile: self.job.latency_percentile,
            latency_window: self.job.latency_window.as_micros() as u64,
        }
    }

    fn counters(&self) -> impl Iterator<Item = &WorkloadCounters> {
        self.trials.iter().flat_map(|(_, own)| own).copied()
    }

    fn latencies(&self, stream_of: StreamOf) -> Histogram {
        Histogram::sum(self.counters().filter_map(|own| Some(&stream_of(own).as_ref()?.latency)))
    }

    /// Returns the figures of the `streams` taken together.
    fn direction(&self, streams: &[StreamOf]) -> Direction {
        let (mut total, mut seconds) = (Stream::default(), 0.0);
        for (_, all) in &self.trials {
            let active = || {
                all.iter()
                    .copied()
                    .filter(|own| streams.iter().any(|stream_of| stream_of(own).is_some()))
            };
            active()
                .flat_map(|own| streams.iter().filter_map(|stream_of| stream_of(own).as_ref()))
                .for_each(|stream| total.add(stream));
            seconds += active().map(|own| self.seconds_of(streams, own)).fold(0.0, f64::max);
        }
        total.bytes = self.bytes_of(&total);
        if total.ios == 0 {
            return Direction::default();
        }
        let (iops, bytes) = (ratio(total.ios as f64, seconds), ratio(total.bytes as f64, seconds));
        let [of_bytes, of_ios] = [0, 1].map(|figure| self.samples(streams, figure));
        let deviation = |all: RateSamples| ratio(all.squares, all.count as f64 - 1.0).sqrt();
        let latency = self.latency(&total.latency);
        Direction {
            io_bytes: total.bytes,
            io_kbytes: total.bytes >> 10,
            bw_bytes: bytes as u64,
            bw: bytes as u64 >> 10,
            iops,
            runtime: milliseconds(seconds).max(1),
            total_ios: total.ios,
            slat_ns: Latency {
                bins: OrderedMap::default(),
                ..total.submission_latency.map(|part| self.latency(&part)).unwrap_or_default()
            },
            clat_ns: total
                .completion_latency
                .map_or_else(|| latency.clone(), |part| self.latency(&part)),
            lat_ns: Latency { bins: OrderedMap::default(), ..latency },
            bw_min: of_bytes.min as u64 >> 10,
            bw_max: of_bytes.max as u64 >> 10,
            bw_mean: of_bytes.mean / 1024.0,
            bw_dev: deviation(of_bytes) / 1024.0,
            bw_samples: of_bytes.count as usize,
            iops_min: of_ios.min as u64,
            iops_max: of_ios.max as u64,
            iops_mean: of_ios.mean,
            iops_stddev: deviation(of_ios),
            iops_samples: of_ios.count as usize,
            ..Direction::default()
        }
    }

    /// `figure` is 0 for bytes and 1 for requests. As in fio, the statistics of several threads or
    /// directions are simply added up.
    fn samples(&self, streams: &[StreamOf], figure: usize) -> RateSamples {
        let mut each = BTreeMap::<_, RateSamples>::new();
        for (thread, own) in self.trials.iter().flat_map(|(_, all)| all.iter().enumerate()) {
            for (direction, stream_of) in streams.iter().enumerate() {
                let Some(stream) = stream_of(own) else { continue };
                let amount = [self.bytes_of(stream), stream.ios][figure];
                // A run shorter than one window is its own only sample.
                let whole = RateSamples::only(ratio(amount as f64, self.seconds_of(streams, own)));
                let samples = stream.rate_samples.map(|both| both[figure]);
                let samples = samples.filter(|samples| samples.count > 0).unwrap_or(whole);
                each.entry((thread, direction)).or_default().add(&samples);
            }
        }
        each.into_values().fold(RateSamples::default(), |sum, one| RateSamples {
            count: sum.count + one.count,
            min: sum.min + one.min,
            max: sum.max + one.max,
            mean: sum.mean + one.mean,
            squares: sum.squares + one.squares,
        })
    }

    /// fio counts a block for each call on a name, though none moves.
    fn bytes_of(&self, stream: &Stream) -> u64 {
        self.job.ioengine.phase.map_or(stream.bytes, |_| stream.ios * self.job.smallest_block().0)
    }

    /// Returns the time in which a workload made the requests of `streams`. While it reads a pass back, it
    /// makes no other.
    fn seconds_of(&self, streams: &[StreamOf], own: &WorkloadCounters) -> f64 {
        let (whole, reading_back) = (working_seconds(own), own.read_back_seconds.unwrap_or(0.0));
        let is_read = |stream_of: &StreamOf| std::ptr::eq(stream_of(own), &own.read);
        let only_reads_back = self.job.directions() == [Op::Write] && self.job.verify_backlog == 0;
        match streams {
            [only] if !is_read(only) => whole - reading_back,
            [_] if only_reads_back && reading_back > 0.0 => reading_back,
            _ => whole,
        }
    }

    fn latency(&self, histogram: &Histogram) -> Latency {
        let Some(&(min, _)) = histogram.buckets.first() else { return Latency::default() };
        let (count, buckets) = (histogram.count(), histogram.buckets.iter());
        let mean = histogram.sum_ns as f64 / count as f64;
        let middles = buckets.map(|&(lower_ns, count)| (Histogram::middle_ns(lower_ns), count));
        let squares = middles.clone().map(|(ns, count)| (ns - mean).powi(2) * count as f64).sum();
        let percentile = |percent: &f64| {
            Some((format!("{percent:.6}"), histogram.quantile_ns(percent / 100.0)? as u64))
        };
        let bins = middles.map(|(ns, count)| (ns as u64, count));
        Latency {
            min,
            max: histogram.max_ns,
            mean,
            stddev: ratio(squares, (count - 1) as f64).sqrt(),
            count,
            percentile: OrderedMap(
                self.job.percentile_list.iter().filter_map(percentile).collect(),
            ),
            bins: OrderedMap(if self.with_bins { bins.collect() } else { Vec::new() }),
        }
    }
}

fn percentages(classes: [&'static str; 7], counts: [u64; 7]) -> OrderedMap<&'static str, f64> {
    let total: u64 = counts.iter().sum();
    OrderedMap(
        classes
            .into_iter()
            .zip(counts.map(|count| 100.0 * ratio(count as f64, total as f64)))
            .collect(),
    )
}

fn classes(histogram: &Histogram) -> [OrderedMap<String, f64>; 3] {
    let mut below_ns = 0;
    let mut class = |name: String, end_ns: u64| {
        let range = std::mem::replace(&mut below_ns, end_ns)..end_ns;
        let inside = histogram.buckets.iter().filter(|(lower_ns, _)| range.contains(lower_ns));
        let count: u64 = inside.map(|(_, count)| count).sum();
        (name, 100.0 * ratio(count as f64, histogram.count() as f64))
    };
    let mut classes = [1, 1000, 1_000_000].map(|unit_ns| {
        OrderedMap(CLASS_ENDS.map(|end| class(end.to_string(), end * unit_ns)).into())
    });
    classes[2].0.push(class("2000".to_owned(), 2_000_000_000));
    classes[2].0.push(class(">=2000".to_owned(), u64::MAX));
    classes
}

/// Returns the counters of the devices under the targets.
pub fn disks(translation: &Translation, record: &Analysed) -> Vec<Disk> {
    if !translation.jobs.iter().any(|job| job.disk_util) {
        return Vec::new();
    }
    let (mut disks, mut seconds) = (BTreeMap::<&str, Disk>::new(), 0.0);
    for (_, case, summary) in record.summarised() {
        for host in case.measured().into_iter().flat_map(|trial| &trial.hosts) {
            seconds += host.cpu.seconds;
            let is_under = |name: &str| summary.devices.iter().any(|device| device.name == name);
            for device in host.devices.iter().filter(|device| is_under(&device.name)) {
                let in_ms = |ns: Option<u64>| ns.unwrap_or(0) / 1_000_000;
                let disk = disks.entry(&device.name).or_default();
                disk.name.clone_from(&device.name);
                disk.read_ios += device.read_ios;
                disk.write_ios += device.write_ios;
                disk.read_sectors += device.read_bytes / 512;
                disk.write_sectors += device.write_bytes / 512;
                disk.read_merges += device.read_merges;
                disk.write_merges += device.write_merges;
                disk.read_ticks += in_ms(device.read_ns);
                disk.write_ticks += in_ms(device.write_ns);
                disk.in_queue += in_ms(device.queue_ns);
                disk.util += in_ms(device.busy_ns) as f64 / 1e3;
            }
        }
    }
    let finished = |disk: Disk| Disk { util: 100.0 * ratio(disk.util, seconds).min(1.0), ..disk };
    disks.into_values().map(finished).collect()
}

/// The percentage of the machine that was idle, over all cases.
pub fn idleness(record: &Analysed) -> Option<f64> {
    let weighed = record.summarised().filter_map(|(.., summary)| {
        Some((summary.cpu.idle_share? * summary.wall_seconds, summary.wall_seconds))
    });
    weighed.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(idle, all)| 100.0 * ratio(idle, all))
}

/// Where nothing counted them, the requests went one at a time.
fn depths_of(counters: &WorkloadCounters) -> DepthCounts {
    let ios = counters.transfers().map(|stream| stream.ios).sum();
    let singly = [0, ios, 0, 0, 0, 0, 0];
    counters.depths.unwrap_or(DepthCounts {
        in_flight: [ios, 0, 0, 0, 0, 0, 0],
        submitted: singly,
        reaped: singly,
    })
}

fn working_seconds(counters: &WorkloadCounters) -> f64 {
    (counters.seconds - counters.delay_seconds.unwrap_or(0.0)).max(0.0)
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1e3).round() as u64
}

/// fio's output has zero where there is nothing to divide by.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
