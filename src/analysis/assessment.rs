//! Judges a survey: what its storage performs like, whether it suits commits, and its CPU cost.

#[cfg(test)]
mod tests;

use super::device_kind::{is_hard_disk, is_provided, stack_agrees};
use super::findings::{Code, has_finding};
use super::statistics::per;
use crate::plan::{Mode, Op, Pages, Pattern};
use crate::record::{
    Analysed, AnalysedCase, Assessment, Case, CommitFitness, CommitSpeed, Estimate, Latency, Layer,
    Obstacle, Question, ReadCost, ReadSpeed, Status, StorageClass, Summary, Target, Workload,
};

/// Half a revolution at 15,000 rpm, which is the mean wait on the fastest spindles made.
const PLATTER_WAIT_NS: f64 = 2e6;
/// The random reads that the SD Association's class A1 guarantees, and no single spindle reaches.
const SD_A1_IOPS: f64 = 1500.0;
/// The UHS-I bus, which most cards and readers have.
const SD_BUS_BYTES_PER_SECOND: f64 = 104e6;
/// SATA's 6 Gb/s, less its 8b/10b coding.
const SATA_BYTES_PER_SECOND: f64 = 600e6;
/// Our own line between local flash, rated near 100 µs, and AWS's volumes, of which the fastest
/// promise 500 µs.
const NETWORK_WAIT_NS: f64 = 250e3;
/// A server works on many requests at once, where a card takes little more than one.
const NETWORK_QUEUE_GAIN: f64 = 4.0;
/// What etcd's documentation asks of the p99 of its log's `fdatasync`.
const COMMIT_P99_LIMIT_NS: f64 = 10e6;
/// In Mark Callaghan's "SSDs, power loss protection and fsync latency" (2026), drives without
/// that protection took about 450 µs or more to sync, and those with it tens of microseconds.
const FASTEST_FLASH_COMMIT_NS: f64 = 400e3;

/// Over more of a hard disk than this, seeks take nearly as long as over all of it.
const SHORT_SEEK_SHARE: f64 = 0.5;

const GIB_PER_GB: f64 = 1e9 / (1u64 << 30) as f64;

/// Findings which mean that a row measured something other than the storage.
const SPOILERS: [Code; 6] = [
    Code::IoErrors,
    Code::Cached,
    Code::Unwritten,
    Code::Throttled,
    Code::DirectFallback,
    Code::Suspended,
];

/// An answer, or the cause of there being none.
type Judged<T> = Result<T, &'static str>;

pub fn of(record: &Analysed) -> Option<Assessment> {
    let Workload { target, size_bytes, .. } = record.cases.first()?.workloads.first()?;
    if !record.is_survey() || target.tape.is_some() || target.kind == "tape" {
        return None;
    }
    let region_bytes = size_bytes.saturating_mul(record.ranks().into());
    let read_speed = read_speed(record, target);
    let is_hard_disk = is_hard_disk(target);
    let commits = commits(record, is_hard_disk);
    let is_far_larger = |disk: &&Layer| {
        disk.size_bytes.is_some_and(|bytes| (region_bytes as f64) < SHORT_SEEK_SHARE * bytes as f64)
    };
    let large_disk = target.bottom().find(is_far_larger).filter(|_| is_hard_disk);
    let cpu = read_cost(record);
    let causes = [
        (Question::PerformsLike, read_speed.err()),
        (Question::Commits, commits.err()),
        (Question::Cpu, cpu.err()),
    ];
    let obstacle = |(question, cause): (_, Option<&str>)| {
        Some(Obstacle { question, cause: cause?.to_owned() })
    };
    Some(Assessment {
        performs_like: read_speed.ok(),
        commits: commits.ok(),
        cpu: cpu.ok(),
        obstacles: causes.into_iter().filter_map(obstacle).collect(),
        virtual_disk: is_provided(target),
        region_bytes,
        short_seeks_on: large_disk.map(|disk| disk.name.clone()),
    })
}

/// The figures of the first such row that was planned to run, if they are the storage's own.
fn row<'a>(record: &'a Analysed, wanted: impl Fn(&Case, &Workload) -> bool) -> Judged<&'a Summary> {
    let is_wanted = |(_, case): &(usize, &AnalysedCase)| {
        case.status != Status::Skipped && case.workloads.iter().any(|one| wanted(case, one))
    };
    let (index, case) = record.cases.iter().enumerate().find(is_wanted).ok_or("not-run")?;
    if case.targets().any(|target| target.bottom().any(Layer::is_memory)) {
        return Err("memory");
    } else if case.status == Status::Failed {
        return Err("failed");
    }
    match SPOILERS.into_iter().find(|code| has_finding(record, index, &[*code])) {
        Some(code) => Err(code.rule().word),
        None => case.summary.as_ref().ok_or("not-run"),
    }
}

fn reads(workload: &Workload, pattern: Pattern) -> bool {
    workload.op == Op::Read && workload.pattern == pattern.to_string()
}

/// The row in normal pages comes first, since most programs have no huge ones.
fn sequential_row<'a>(record: &'a Analysed, mode: Mode) -> Judged<&'a Summary> {
    let is_wanted = |one: &Workload| reads(one, Pattern::Sequential) && one.mode == mode;
    let has_normal_pages = |case: &Case| case.pages() == Some(Pages::Normal.word());
    match row(record, |case, one| is_wanted(one) && has_normal_pages(case)) {
        // The kernel may give huge pages unasked, and some engines have no buffers of ours.
        Err("not-run") => row(record, |_, one| is_wanted(one)),
        judged => judged,
    }
}

fn single_row<'a>(record: &'a Analysed) -> Judged<&'a Summary> {
    row(record, |_, one| reads(one, Pattern::Random) && one.depth == 1)
}

fn queued_row<'a>(record: &'a Analysed) -> Judged<&'a Summary> {
    row(record, |_, one| reads(one, Pattern::Random) && one.depth > 1)
}

fn read_speed(record: &Analysed, target: &Target) -> Judged<ReadSpeed> {
    let single = single_row(record)?;
    let sequential = sequential_row(record, Mode::Direct).or_else(|cause| match cause {
        "not-run" => sequential_row(record, Mode::Buffered),
        _ => Err(cause),
    })?;
    let iops = queued_row(record)?.overall.iops;
    if record.ranks() > 1 {
        return Err("several-ranks");
    }
    let rate = sequential.overall.bytes_per_second;
    let wait = single.overall.latency_ns.ok_or("not-run")?.p50_estimate;
    let class = Some(classify(rate.mean, wait.mean, iops.mean))
        .filter(|class| stack_agrees(target, *class));
    let at_ends =
        [classify(low(rate), high(wait), low(iops)), classify(high(rate), low(wait), high(iops))];
    Ok(ReadSpeed {
        class,
        could_be: at_ends.into_iter().find(|other| class.is_some_and(|class| class != *other)),
        sequential_bytes_per_second: rate.mean,
        random_median_ns: wait.mean,
        queued_iops: iops.mean,
    })
}

fn low(estimate: Estimate) -> f64 {
    estimate.low.unwrap_or(estimate.mean)
}

fn high(estimate: Estimate) -> f64 {
    estimate.high.unwrap_or(estimate.mean)
}

fn classify(bytes_per_second: f64, wait_ns: f64, queued_iops: f64) -> StorageClass {
    let fits_card = bytes_per_second <= SD_BUS_BYTES_PER_SECOND;
    let queue_gain = queued_iops * wait_ns / 1e9;
    if wait_ns >= PLATTER_WAIT_NS && queued_iops < SD_A1_IOPS {
        StorageClass::HardDisk
    } else if wait_ns >= NETWORK_WAIT_NS && (!fits_card || queue_gain >= NETWORK_QUEUE_GAIN) {
        StorageClass::NetworkVolume
    } else if fits_card {
        StorageClass::SdCard
    } else if bytes_per_second <= SATA_BYTES_PER_SECOND {
        StorageClass::SataSsd
    } else {
        StorageClass::Nvme
    }
}

/// The write counts too: where there is no cache to flush, it is the write that waits.
fn commits(record: &Analysed, is_hard_disk: bool) -> Judged<CommitFitness> {
    if !record.cases.iter().any(|case| case.flushes_often()) {
        return Err("read-only");
    }
    let summary = row(record, |case, _| case.flushes_often())?;
    let Latency { p50, p99, p99_estimate, .. } = summary.commit_latency_ns.ok_or("not-run")?;
    let speed = if high(p99_estimate) < COMMIT_P99_LIMIT_NS {
        CommitSpeed::FastEnough
    } else if low(p99_estimate) >= COMMIT_P99_LIMIT_NS {
        CommitSpeed::TooSlow
    } else {
        CommitSpeed::Borderline
    };
    let fastest_durable_ns = if is_hard_disk { PLATTER_WAIT_NS } else { FASTEST_FLASH_COMMIT_NS };
    Ok(CommitFitness {
        speed,
        per_second: summary.overall.iops.mean / f64::from(record.ranks()),
        median_ns: p50,
        p99_ns: p99,
        p99_limit_ns: COMMIT_P99_LIMIT_NS,
        durability_in_doubt: p50 < fastest_durable_ns,
    })
}

fn read_cost(record: &Analysed) -> Judged<ReadCost> {
    let ns_per_random_read = queued_row(record)?.cpu.ns_per_io.ok_or("not-run")?.mean;
    let cores = |row: Judged<&Summary>| Some(row.ok()?.cpu.seconds_per_gib?.mean * GIB_PER_GB);
    Ok(ReadCost {
        ns_per_single_read: single_row(record).ok().and_then(|row| Some(row.cpu.ns_per_io?.mean)),
        ns_per_random_read,
        random_reads_per_core_second: per(1e9, ns_per_random_read).ok_or("not-run")?,
        direct_cores_per_gb_per_second: cores(sequential_row(record, Mode::Direct)),
        buffered_cores_per_gb_per_second: cores(sequential_row(record, Mode::Buffered)),
    })
}
