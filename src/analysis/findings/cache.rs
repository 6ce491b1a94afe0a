//! Findings that the device did less, or other, work than the figures suggest.

use serde_json::json;

use super::{Subject, finding};
use crate::analysis::bill::cpu_of;
use crate::analysis::devices::top_device;
use crate::analysis::statistics::per;
use crate::plan::format::{digits, percent, rate, size};
use crate::plan::{Allocation, Data, Flush, FlushWith, Mode, Op};
use crate::record::{Finding, Layer, Workload};

const LEAST_DEVICE_SHARE: f64 = 0.5;
const MOST_UNWRITTEN_SHARE: f64 = 0.01;
const MOST_CACHED_SHARE: f64 = 0.1;
const MOST_READ_SHARE: f64 = 0.25;
const MOST_PASSES: f64 = 1.5;

fn unwritten_share(workload: &Workload) -> f64 {
    per(workload.unwritten_bytes.unwrap_or(0) as f64, workload.size_bytes as f64).unwrap_or(0.0)
}

pub fn unwritten(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| unwritten_share(workload) > MOST_UNWRITTEN_SHARE)?;
    let (share, path) = (unwritten_share(workload), &workload.target.path);
    finding(
        "unwritten",
        json!({"unwritten_bytes": workload.unwritten_bytes, "size_bytes": workload.size_bytes}),
        format!(
            "{} of the region in {path} is holes or unwritten extents, which read as zeros without touching the device.",
            percent(share)
        ),
        "Write the file first, or name a directory and iotoll fills a scratch file.",
    )
}

pub fn cached(subject: &Subject) -> Option<Finding> {
    let share = subject.summary.device_share.filter(|share| *share < LEAST_DEVICE_SHARE)?;
    // Holes have a finding of their own, which explains the shortfall.
    let workload = subject.workload(|workload| {
        workload.mode != Mode::Cached && share < LEAST_DEVICE_SHARE - unwritten_share(workload)
    })?;
    let evidence = json!({"device_share": share, "bytes": subject.summary.overall.bytes});
    if let Some(memory) = workload.target.bottom().find(|layer| layer.is_memory()) {
        let message = format!(
            "The data lives in memory ({} at {}), so no device was measured.",
            memory.filesystem()?,
            memory.name
        );
        return finding(
            "cached",
            evidence,
            message,
            "Name a directory on the storage that you mean to measure.",
        );
    }
    let cached_loop =
        |layer: &&Layer| layer.kind == "loop" && layer.options.as_deref() == Some("buffered");
    let (culprit, advice) = match workload.target.stack.iter().find(cached_loop) {
        Some(layer) => (
            format!("the page cache behind {}", layer.name),
            "Switch that cache off with losetup --direct-io=on.",
        ),
        None if workload.mode == Mode::Direct => (
            "a cache".to_owned(),
            "Use a --size well above the machine's memory, or switch the filesystem's cache off.",
        ),
        None => (
            "the page cache".to_owned(),
            "Use --mode direct, or --mode cached to measure the cache on purpose.",
        ),
    };
    finding(
        "cached",
        evidence,
        format!(
            "Only {} of the bytes reached a device; {culprit} served the rest.",
            percent(share)
        ),
        advice,
    )
}

pub fn direct_fallback(subject: &Subject) -> Option<Finding> {
    let workload =
        subject.workload(|workload| workload.mode == Mode::Direct && workload.op != Op::Trim)?;
    let top = workload.target.stack.first();
    let pretends = workload.target.alignment_bytes == Some(0) || top.is_some_and(Layer::is_memory);
    let trial = subject.trials.first()?;
    let cached_bytes: Option<u64> =
        trial.workloads().filter_map(|counters| counters.newly_cached_bytes).max();
    let touched_bytes = trial.bytes.min(workload.size_bytes) as f64;
    (pretends || cached_bytes? as f64 > MOST_CACHED_SHARE * touched_bytes).then_some(())?;
    let filesystem = top.and_then(Layer::filesystem).unwrap_or("the filesystem");
    finding(
        "direct-fallback",
        json!({"filesystem": filesystem, "newly_cached_bytes": cached_bytes}),
        format!("Direct I/O was accepted, but {filesystem} passed it through the page cache."),
        "Read these figures as buffered ones. The usual causes are tmpfs, data=journal, compression and misalignment.",
    )
}

pub fn unflushed(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| {
        let skips = workload.flush == Some(Flush::Never.to_string());
        skips
            && workload.mode != Mode::Direct
            && workload.flush_with.as_deref() != Some(FlushWith::Dsync.word())
    })?;
    let seconds: f64 = subject.trials.iter().map(|trial| cpu_of(trial).seconds).sum();
    let true_rate = per(subject.summary.overall.bytes as f64, seconds)?;
    finding(
        "unflushed",
        json!({"bytes_per_second_with_writeback": true_rate, "mode": workload.mode}),
        format!(
            "The clock stopped with data still in the page cache; counting its writeback, the rate is {}.",
            rate(true_rate)
        ),
        "Use --flush end to time the storage. The toll includes the writeback either way.",
    )
}

pub fn compressible(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| workload.data != Data::Random.to_string())?;
    let compresses = |layer: &&Layer| {
        layer.filesystem() == Some("zfs")
            || layer.options.as_deref().is_some_and(|options| options.contains("compress"))
    };
    let filesystem = workload.target.stack.iter().find(compresses).and_then(Layer::filesystem);
    // A survey of a tape writes zeros for the very purpose of seeing that.
    let is_compared = subject.case.variant.contains_key("data");
    let compressor = filesystem
        .or((workload.tape_compresses() == Some(true) && !is_compared).then_some("the drive"))?;
    finding(
        "compressible",
        json!({"data": workload.data, "compressor": compressor, "device_share": subject.summary.device_share}),
        format!(
            "The data is {} and {compressor} may compress it, so the medium takes less than the rate suggests.",
            workload.data
        ),
        "Compare with --data random.",
    )
}

pub fn read_for_write(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| workload.op == Op::Write)?;
    let name = &top_device(&workload.target)?.name;
    let read_bytes = subject.summary.devices.iter().find(|device| device.name == *name)?.read_bytes;
    let written_bytes = subject.summary.overall.bytes;
    per(read_bytes as f64, written_bytes as f64).filter(|share| *share > MOST_READ_SHARE)?;
    finding(
        "read-for-write",
        json!({"device": name, "device_read_bytes": read_bytes, "written_bytes": written_bytes}),
        format!(
            "Writing {} made {name} read {}: the kernel fetches a page before changing part of it.",
            size(written_bytes),
            size(read_bytes)
        ),
        "Write whole pages (--bs 4k or more, not through mmap), or use --mode direct or --allocation new.",
    )
}

pub fn rewritten(subject: &Subject) -> Option<Finding> {
    subject
        .case
        .variant
        .get("allocation")
        .filter(|allocation| **allocation != Allocation::Overwrite)?;
    let workload = subject.workload(|workload| workload.op == Op::Write)?;
    let room =
        workload.size_bytes as f64 * (subject.trials.len() * subject.case.workloads.len()) as f64;
    let passes =
        per(subject.summary.overall.bytes as f64, room).filter(|passes| *passes > MOST_PASSES)?;
    finding(
        "rewritten",
        json!({"passes": passes}),
        format!(
            "Each trial wrote the file {} times, and only the first pass allocated anything.",
            digits(passes)
        ),
        "Raise --size, or end each trial after one pass with --bytes.",
    )
}
