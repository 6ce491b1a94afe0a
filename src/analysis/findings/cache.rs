//! Findings that the device did less, or other, work than the figures suggest.

use serde_json::json;

use super::{Subject, advice, device_share, finding};
use crate::analysis::devices::top_device;
use crate::analysis::statistics::{per, total};
use crate::plan::format::{digits, percent, rate, size};
use crate::plan::{Allocation, Bytes, Data, Flush, FlushWith, Mode, Op};
use crate::record::{Finding, Layer, Subcommand, Workload};

const MIN_DEVICE_SHARE: f64 = 0.5;
const MAX_UNWRITTEN_SHARE: f64 = 0.01;
const MAX_CACHED_SHARE: f64 = 0.1;
const MAX_READ_SHARE: f64 = 0.25;
const MAX_WRITEBACK_SHARE: f64 = 0.2;
const MAX_PASSES: f64 = 1.5;
const MAX_REREADS: f64 = 4.0;
const LARGEST_DRIVE_CACHE: Bytes = Bytes::mib(256);

fn unwritten_share(workload: &Workload) -> f64 {
    per(workload.unwritten_bytes.unwrap_or(0) as f64, workload.size_bytes as f64).unwrap_or(0.0)
}

pub fn unwritten(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| unwritten_share(workload) > MAX_UNWRITTEN_SHARE)?;
    let (share, path) = (unwritten_share(workload), &workload.target.path);
    let evidence =
        json!({"unwritten_bytes": workload.unwritten_bytes, "size_bytes": workload.size_bytes});
    let message = format!(
        "{} of the tested part of {path} holds no data (never written, or trimmed), so it looks faster than the device is.",
        percent(share)
    );
    let advice = "Write the file first, or name a directory and iotoll fills a scratch file.";
    finding("unwritten", evidence, message, advice)
}

pub fn cached(subject: &Subject) -> Option<Finding> {
    let share = device_share::most_share(subject);
    let evidence = json!({"device_share": share, "bytes": subject.summary.overall.bytes});
    fn memory_of(workload: &Workload) -> Option<&Layer> {
        workload.target.bottom().find(|layer| layer.is_memory() && workload.mode != Mode::Cached)
    }
    if let Some(workload) = subject.workload(|workload| memory_of(workload).is_some()) {
        let memory = memory_of(workload)?;
        let message = format!(
            "The data lives in memory ({} at {}), so no device was measured.",
            memory.filesystem()?,
            memory.name
        );
        let advice = "Name a directory on the storage that you mean to measure.";
        return finding("cached", evidence, message, advice);
    }
    let share = share?;
    // Holes have a finding of their own, which explains the shortfall.
    let workload = subject.workload(|workload| {
        workload.mode != Mode::Cached && share < MIN_DEVICE_SHARE - unwritten_share(workload)
    })?;
    let (culprit, advice) = match device_share::buffered_loop(&workload.target) {
        Some(layer) => (
            format!("the page cache behind {}", layer.name),
            format!("Switch that cache off with `losetup --direct-io=on /dev/{}`.", layer.name),
        ),
        None if workload.mode == Mode::Direct => {
            ("a cache".to_owned(), advice::FILESYSTEM_CACHE.given(subject.record))
        }
        None => ("the page cache (memory)".to_owned(), advice::PAGE_CACHE.given(subject.record)),
    };
    let message = format!(
        "Only {} of the bytes reached a device; {culprit} served the rest.",
        percent(share)
    );
    finding("cached", evidence, message, &advice)
}

pub fn cache_unknown(subject: &Subject) -> Option<Finding> {
    let device_share = subject.summary.device_share?;
    let workload = subject.workload(|workload| workload.mode != Mode::Cached)?;
    let least_share = MIN_DEVICE_SHARE - unwritten_share(workload);
    if least_share <= 0.0
        || cached(subject).is_some()
        || device_share::is_known_to_reach(least_share, subject)
    {
        return None;
    }
    // Other programs' rate varies, so the excess over our own bytes proves nothing.
    let background_share = device_share::background_share(subject)
        .filter(|background| device_share.min(1.0) - background < least_share)?;
    let advice = match device_share::buffered_loop(&workload.target) {
        Some(layer) => &format!(
            "Switch the loop device's cache off with `losetup --direct-io=on /dev/{}`.",
            layer.name
        ),
        None => "Measure again while nothing else uses the device.",
    };
    let evidence = json!({"device_share": device_share, "background_share": background_share});
    let message = "Other programs were using the device too, so iotoll cannot tell whether its own data came from the device or from a cache.".to_owned();
    finding("cache-unknown", evidence, message, advice)
}

pub fn direct_fallback(subject: &Subject) -> Option<Finding> {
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
    let advice = "Treat these as figures for buffered I/O. The usual causes are tmpfs, data=journal, compression and misalignment.";
    finding("direct-fallback", evidence, message, advice)
}

pub fn unflushed(subject: &Subject) -> Option<Finding> {
    // Its table has the time until the data is on disk.
    if subject.record.settings.subcommand == Subcommand::Compare {
        return None;
    }
    // A fio job may end before its first flush is due.
    let never_flushed = subject.record.settings.subcommand == Subcommand::Fio
        && subject.summary.streams.flush.is_none();
    let skips_flush = subject.workload(|workload| {
        workload.flush.as_ref().is_some_and(|flush| {
            *flush == Flush::Never.to_string()
                || (never_flushed && *flush != Flush::End.to_string())
        }) && !workload.is_on("flush-on-close")
            && workload.mode != Mode::Direct
            && workload.flush_with.as_deref() != Some(FlushWith::Dsync.word())
    });
    let seconds: f64 = match !subject.case.load.is_own() {
        true => subject.summary.run.seconds_until_on_disk?.mean * f64::from(subject.summary.trials),
        false => subject.cpu_counters().map(|cpu| cpu.seconds).sum(),
    };
    let (bytes, wall_seconds) = (subject.summary.overall.bytes, subject.summary.wall_seconds);
    let left_much =
        seconds > wall_seconds * (1.0 + MAX_WRITEBACK_SHARE) && bytes >= Bytes::mib(8).0;
    let advice = match skips_flush {
        Some(_) => &advice::UNFLUSHED.given(subject.record),
        None if !subject.case.load.is_own() && left_much => {
            "Have the command sync its files to include that wait in its time."
        }
        None => return None,
    };
    let true_rate = per(bytes as f64, seconds)?;
    let message = format!(
        "Timing stopped while data was still in memory. Counting the wait for it to reach the disk, the speed is {}.",
        rate(true_rate)
    );
    finding("unflushed", json!({"bytes_per_second_with_writeback": true_rate}), message, advice)
}

/// ZFS has a cache of its own, so the page cache shows nothing of this. It reads any whole pages
/// directly, but writes only whole records so. A commit reaches the disks by either way.
pub fn through_zfs_cache(subject: &Subject) -> Option<Finding> {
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
    let (message, advice) = match record_bytes {
        Some(bytes) => (
            format!(
                "Direct I/O may go through ZFS's cache, as the writes are not multiples of its record size, {}.",
                size(bytes)
            ),
            advice::ZFS_RECORDS.given(subject.record),
        ),
        None => (
            "Direct I/O may go through ZFS's cache, as this ZFS seems to be older than 2.3 or to have direct=disabled.".to_owned(),
            "Treat these as figures for buffered I/O, unless the dataset's direct property is standard or always.".to_owned(),
        ),
    };
    let evidence = json!({"filesystem": "zfs", "zfs_record_bytes": record_bytes});
    finding("direct-fallback", evidence, message, &advice)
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
    let evidence = json!({"data": workload.data, "compressor": compressor, "device_share": subject.summary.device_share});
    let message = format!(
        "The data is {} and {compressor} may compress it, so real data may be slower.",
        workload.data
    );
    let advice = &advice::COMPRESSIBLE.given(subject.record);
    finding("compressible", evidence, message, advice)
}

pub fn read_for_write(subject: &Subject) -> Option<Finding> {
    // Where a write cannot need a read, the reads are another program's.
    let workload = subject.workload(|workload| {
        let is_partial =
            !(workload.block_bytes | workload.offset_bytes).is_multiple_of(Bytes::PAGE.0);
        let fetches_pages =
            workload.mode != Mode::Direct && (is_partial || workload.engine().maps_file());
        let has_old_data =
            workload.allocation.as_ref().is_none_or(|how| *how == Allocation::Overwrite);
        workload.op == Op::Write && fetches_pages && has_old_data
    })?;
    let name = &top_device(&workload.target)?.name;
    let read_bytes = subject.summary.devices.iter().find(|device| device.name == *name)?.read_bytes;
    let written_bytes = subject.summary.overall.bytes;
    per(read_bytes as f64, written_bytes as f64).filter(|share| *share > MAX_READ_SHARE)?;
    let evidence =
        json!({"device": name, "device_read_bytes": read_bytes, "written_bytes": written_bytes});
    let message = format!(
        "Writing {} made {name} read {}: to change part of a page, the kernel must first read it.",
        size(written_bytes),
        size(read_bytes)
    );
    let advice = &advice::READ_FOR_WRITE.given(subject.record);
    finding("read-for-write", evidence, message, advice)
}

pub fn rewritten(subject: &Subject) -> Option<Finding> {
    // By default a write is only meant to be sequential, whichever pass it is in.
    let preallocates = |one: &Workload| one.allocation == Some(Allocation::Prealloc.to_string());
    let was_asked = subject.record.settings.given("allocation").is_some()
        || subject.case.variant.contains_key("allocation")
        || subject.workload(preallocates).is_some();
    let workload = subject.workload(|workload| {
        was_asked && workload.allocation.as_ref().is_some_and(|how| *how != Allocation::Overwrite)
    })?;
    let room =
        workload.size_bytes as f64 * (subject.trials.len() * subject.case.workloads.len()) as f64;
    let passes =
        per(subject.summary.overall.bytes as f64, room).filter(|passes| *passes > MAX_PASSES)?;
    let message = format!(
        "Each trial wrote the file {} times, and only the first time measured writing to new space.",
        digits(passes)
    );
    let advice = &advice::REWRITTEN.given(subject.record);
    finding("rewritten", json!({"passes": passes}), message, advice)
}

pub fn reread(subject: &Subject) -> Option<Finding> {
    let writer = subject.record.cases.get(subject.case.reads_back?)?.summary.as_ref()?;
    // A map reads more samples than it writes, and each of them once.
    let workload = subject
        .workload(|workload| workload.mode != Mode::Cached)
        .filter(|_| subject.case.map.is_none())?;
    let written_bytes = writer.overall.bytes / u64::from(writer.trials);
    let passes = per(subject.summary.overall.bytes as f64, writer.overall.bytes as f64)?;
    let fits_cache = written_bytes < LARGEST_DRIVE_CACHE.0.min(workload.size_bytes / 2);
    if passes <= MAX_REREADS || !fits_cache {
        return None;
    }
    let message = format!(
        "The write covered only {}, which was read {} times, so the reads may have come from the drive's own cache.",
        size(written_bytes),
        digits(passes)
    );
    let advice = &advice::REREAD.given(subject.record);
    finding("reread", json!({"passes": passes, "written_bytes": written_bytes}), message, advice)
}

pub fn unverified(subject: &Subject) -> Option<Finding> {
    let bytes = total(subject.counters().map(|counters| counters.unverified_bytes));
    if bytes == 0 {
        return None;
    }
    let message = format!(
        "{} of the reads went unchecked, as this run had not yet written those blocks.",
        size(bytes)
    );
    let advice = &advice::UNVERIFIED.given(subject.record);
    finding("unverified", json!({"unverified_bytes": bytes}), message, advice)
}
