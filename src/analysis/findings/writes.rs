//! Checks for writes that gave the device less work, or other work, than the figures suggest.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Flag, lower, raise, set};
use crate::analysis::devices::top_device;
use crate::analysis::statistics::per;
use crate::plan::format::{digits, rate, size};
use crate::plan::{Allocation, Bytes, Data, Flush, FlushWith, Mode, Op};
use crate::record::{Layer, Subcommand, Workload};

const MAX_READ_SHARE: f64 = 0.25;
const MAX_PASSES: f64 = 1.5;

pub fn unflushed(subject: &Subject) -> Option<Occurrence> {
    // A fio job may end before its first flush is due.
    let never_flushed = subject.record.settings.subcommand == Subcommand::Fio
        && subject.summary.streams.flush.is_none();
    subject.workload(|workload| {
        workload.flush.as_ref().is_some_and(|flush| {
            *flush == Flush::Never.to_string()
                || (never_flushed && *flush != Flush::End.to_string())
        }) && !workload.is_on("flush-on-close")
            && workload.mode != Mode::Direct
            && workload.flush_with.as_deref() != Some(FlushWith::Dsync.word())
    })?;
    let seconds = subject.cpu_counters().map(|cpu| cpu.seconds).sum();
    let speed = per(subject.summary.overall.bytes as f64, seconds)?;
    let message = format!(
        "Timing stopped while data was still in memory. Counting the wait for it to reach the disk, the speed is {}.",
        rate(speed)
    );
    let advice = [set(Flag::Flush, "end").words("to include that wait in the speed")];
    Some(found(json!({"bytes_per_second_with_writeback": speed}), message, advice).extent(-speed))
}

pub fn compressible(subject: &Subject) -> Option<Occurrence> {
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
    let evidence = json!({"data": workload.data, "compressor": compressor});
    let message = format!(
        "The data is not random and {compressor} may compress it, so real data may be slower."
    );
    Some(found(evidence, message, [set(Flag::Data, "random").words("to compare")]))
}

pub fn read_for_write(subject: &Subject) -> Option<Occurrence> {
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
    let share =
        per(read_bytes as f64, written_bytes as f64).filter(|share| *share > MAX_READ_SHARE)?;
    let evidence =
        json!({"device": name, "device_read_bytes": read_bytes, "written_bytes": written_bytes});
    let message = format!(
        "Writing {} made {name} read {}: to change part of a page, or a mapped page, the kernel must first read it.",
        size(written_bytes),
        size(read_bytes)
    );
    let cure =
        if workload.engine().maps_file() { set(Flag::Engine, "sync") } else { set(Flag::Bs, "4k") };
    Some(found(evidence, message, [cure]).extent(share))
}

pub fn rewritten(subject: &Subject) -> Option<Occurrence> {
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
    let advice = [raise(Flag::Size), lower(Flag::Bytes).words("to one pass")];
    Some(found(json!({"passes": passes}), message, advice).extent(passes))
}
