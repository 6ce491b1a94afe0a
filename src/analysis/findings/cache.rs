//! Checks for a cache, or a hole, that answered in the device's place.

use serde_json::json;

use super::device_share;
use super::subject::{Occurrence, Subject, found};
use crate::advice::{Advice, Flag, change, raise, set, step};
use crate::analysis::statistics::{per, total};
use crate::plan::format::{digits, percent, size};
use crate::plan::{Bytes, Mode, Op};
use crate::record::{Layer, LoadKind, Workload};

const MIN_DEVICE_SHARE: f64 = 0.5;
const MAX_UNWRITTEN_SHARE: f64 = 0.01;
const MAX_CACHED_SHARE: f64 = 0.1;
const MAX_REREADS: f64 = 4.0;
const LARGEST_DRIVE_CACHE: Bytes = Bytes::mib(256);

fn unwritten_share(workload: &Workload) -> f64 {
    per(workload.unwritten_bytes.unwrap_or(0) as f64, workload.size_bytes as f64).unwrap_or(0.0)
}

pub fn unwritten(subject: &Subject) -> Option<Occurrence> {
    let workload = subject.workload(|workload| unwritten_share(workload) > MAX_UNWRITTEN_SHARE)?;
    let (share, path) = (unwritten_share(workload), &workload.target.path);
    let evidence =
        json!({"unwritten_bytes": workload.unwritten_bytes, "size_bytes": workload.size_bytes});
    let message = format!(
        "{} of the tested part of {path} holds no data (never written, or trimmed), so it looks faster than the device is.",
        percent(share)
    );
    let advice = "write the file first, or name a directory and iotoll fills a scratch file";
    Some(found(evidence, message, advice).extent(share))
}

pub fn in_memory(subject: &Subject) -> Option<Occurrence> {
    let uncached = subject
        .case
        .workloads
        .iter()
        .filter(|one| one.engine().does_io() && one.mode != Mode::Cached);
    let memory = uncached.flat_map(|one| one.target.bottom()).find(|layer| layer.is_memory())?;
    let (filesystem, mount) = (memory.filesystem()?, &memory.name);
    let message =
        format!("The data lives in memory ({filesystem} at {mount}), so no device was measured.");
    let advice = "name a directory on the storage that you mean to measure";
    Some(found(json!({"device_share": subject.summary.device_share}), message, advice))
}

pub fn cached(subject: &Subject) -> Option<Occurrence> {
    if subject.case.load != LoadKind::Block || in_memory(subject).is_some() {
        return None;
    }
    let share = device_share::most_share(subject)?;
    // Holes have a finding of their own, which explains the shortfall.
    let workload = subject.workload(|workload| {
        workload.mode != Mode::Cached && share < MIN_DEVICE_SHARE - unwritten_share(workload)
    })?;
    let (cause, cache, advice) = match loop_cache_off(workload) {
        Some(advice) => ("loop", "the page cache behind the loop device", advice),
        None if workload.mode == Mode::Direct => {
            let larger = raise(Flag::Size).words("well above the machine's memory");
            ("filesystem", "a cache", [larger, step("switch the filesystem's cache off")].into())
        }
        None => (
            "pages",
            "the page cache (memory)",
            [set(Flag::Mode, "direct").words("to bypass it")].into(),
        ),
    };
    let evidence = json!({"device_share": share, "bytes": subject.summary.overall.bytes});
    let message =
        format!("Only {} of the bytes reached a device; {cache} served the rest.", percent(share));
    Some(found(evidence, message, advice).cause(cause).extent(-share))
}

pub fn cache_unknown(subject: &Subject) -> Option<Occurrence> {
    let device_share = subject.summary.device_share?;
    let workload = subject.workload(|workload| workload.mode != Mode::Cached)?;
    let least_share = MIN_DEVICE_SHARE - unwritten_share(workload);
    if least_share <= 0.0
        || in_memory(subject).or_else(|| cached(subject)).is_some()
        || device_share::is_known_to_reach(least_share, subject)
    {
        return None;
    }
    // Other programs' rate varies, so the excess over our own bytes proves nothing.
    let background_share = device_share::background_share(subject)
        .filter(|background| device_share.min(1.0) - background < least_share)?;
    let evidence = json!({"device_share": device_share, "background_share": background_share});
    let message = "Other programs were using the device too, so iotoll cannot tell whether its own data came from the device or from a cache.";
    let advice = loop_cache_off(workload)
        .unwrap_or("measure again while nothing else uses the device".into());
    Some(found(evidence, message, advice))
}

fn loop_cache_off(workload: &Workload) -> Option<Advice> {
    let name = &device_share::buffered_loop(&workload.target)?.name;
    Some(
        format!("switch the loop device's cache off with `losetup --direct-io=on /dev/{name}`")
            .into(),
    )
}

pub fn direct_fallback(subject: &Subject) -> Option<Occurrence> {
    let mut workloads = subject.case.workloads.iter().zip(subject.trials.first()?.workloads());
    let (workload, counters) = workloads.find(|(workload, counters)| {
        let target = &workload.target;
        let pretends =
            target.alignment_bytes == Some(0) || target.stack.first().is_some_and(Layer::is_memory);
        let touched_bytes =
            total(counters.transfers().map(|stream| stream.bytes)).min(workload.size_bytes);
        let left_pages = counters
            .newly_cached_bytes
            .is_some_and(|bytes| bytes as f64 > MAX_CACHED_SHARE * touched_bytes as f64);
        let moves_data = workload.op != Op::Trim && workload.engine().does_io();
        workload.mode == Mode::Direct && moves_data && (pretends || left_pages)
    })?;
    let (top, cached_bytes) = (workload.target.stack.first(), counters.newly_cached_bytes);
    let filesystem = top.and_then(Layer::filesystem).unwrap_or("the filesystem");
    let evidence = json!({"filesystem": filesystem, "newly_cached_bytes": cached_bytes});
    let message =
        format!("Direct I/O should bypass the page cache, but {filesystem} used the cache anyway.");
    Some(found(evidence, message, "look for tmpfs, data=journal, compression or misalignment"))
}

/// ZFS has a cache of its own, so the page cache shows nothing of this. It reads any whole pages
/// directly, but writes only whole records so. A commit reaches the disks by either way.
pub fn through_zfs_cache(subject: &Subject) -> Option<Occurrence> {
    let workload = subject.workload(|workload| {
        let target = &workload.target;
        let may_be_cached = match target.zfs_record_bytes {
            Some(_) if workload.op == Op::Read => false,
            Some(record) => !(workload.block_bytes | workload.offset_bytes).is_multiple_of(record),
            None => target.stack.first().and_then(Layer::filesystem) == Some("zfs"),
        };
        workload.mode == Mode::Direct
            && workload.op != Op::Trim
            && !workload.commits()
            && may_be_cached
    })?;
    let record_bytes = workload.target.zfs_record_bytes;
    let (reason, advice) = match record_bytes.map(size) {
        Some(record) => (
            format!("the writes are not multiples of its record size, {record}"),
            change(Flag::Bs).words("to a multiple of that"),
        ),
        None => (
            "this ZFS seems to be older than 2.3 or to have direct=disabled".to_owned(),
            step("use a dataset whose direct property is standard or always"),
        ),
    };
    let evidence = json!({"filesystem": "zfs", "zfs_record_bytes": record_bytes});
    Some(found(evidence, format!("Direct I/O may go through ZFS's cache, as {reason}."), [advice]))
}

pub fn reread(subject: &Subject) -> Option<Occurrence> {
    let writer = subject.record.cases.get(subject.case.reads_back?)?.summary.as_ref()?;
    let workload = subject.workload(|workload| workload.mode != Mode::Cached)?;
    let written_bytes = writer.overall.bytes / u64::from(writer.trials);
    let passes = per(subject.summary.overall.bytes as f64, writer.overall.bytes as f64)?;
    let fits_cache = written_bytes < LARGEST_DRIVE_CACHE.0.min(workload.size_bytes / 2);
    // A map reads more samples than it writes, and each of them once.
    if passes <= MAX_REREADS || !fits_cache || subject.case.map.is_some() {
        return None;
    }
    let message = format!(
        "The write covered only {}, which was read {} times, so the reads may have come from the drive's own cache.",
        size(written_bytes),
        digits(passes)
    );
    let advice =
        [raise(Flag::Time).words("so that the write covers more"), step("measure the read alone")];
    Some(
        found(json!({"passes": passes, "written_bytes": written_bytes}), message, advice)
            .extent(passes),
    )
}
