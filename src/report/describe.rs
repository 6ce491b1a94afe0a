//! How estimates, ratios, targets and workloads are put into words.

use super::lists::{joined, non_empty};
use crate::plan::format::{Quantity, count, digits, percent, plural, seconds, size};
use crate::plan::{Op, TargetKind};
use crate::record::{Estimate, Layer, Part, PartKind, Target, Workload};

/// A range that lies either side of 1, and is wider than this, says nothing.
const WIDEST_OPEN_FACTOR: f64 = 10.0;

/// `412 MB/s (398 to 426)`.
pub fn with_interval(estimate: Estimate, quantity: Quantity) -> String {
    let scale = quantity.scale_for(estimate.mean);
    let in_scale = |value: f64| digits(value / scale.factor);
    let prefix = if scale.unit.starts_with(' ') { "" } else { scale.unit };
    let interval = estimate
        .interval()
        .map(|(low, high)| format!(" ({}{prefix} to {}{prefix})", in_scale(low), in_scale(high)));
    format!("{}{}", quantity.show(estimate.mean), interval.unwrap_or_default())
}

/// `4.1`, or `1.07` where a tenth would hide the point.
pub fn factor(ratio: f64) -> String {
    match ratio {
        ..2.0 => format!("{ratio:.2}"),
        ..20.0 => format!("{ratio:.1}"),
        _ => format!("{ratio:.0}"),
    }
}

/// ` (3.8 to 4.4)`.
pub fn factor_interval(ratio: Estimate) -> String {
    let Some((low, high)) = ratio.interval() else { return String::new() };
    if low < 1.0 && high > 1.0 && high > WIDEST_OPEN_FACTOR * low {
        return " (too noisy to tell)".to_owned();
    }
    format!(" ({} to {})", factor(low), factor(high))
}

pub fn part_name(part: &Part) -> String {
    match part.kind {
        PartKind::Ring if !part.name.starts_with("iou-") => format!("{} threads", part.name),
        PartKind::Ring => format!("io_uring {}", part.name),
        PartKind::Process => format!("process {}", part.name),
        PartKind::Unattributed => "unattributed".to_owned(),
        _ => part.name.clone(),
    }
}

/// Each run of workloads that differ only in file or offset, and what to call it.
pub fn clone_groups(
    workloads: &[Workload],
) -> impl Iterator<Item = (std::ops::Range<usize>, String)> {
    let placeless = |workload: &Workload| Workload {
        target: Target { stack: workload.target.stack.clone(), ..Target::default() },
        offset_bytes: 0,
        unwritten_bytes: None,
        ..workload.clone()
    };
    // Only a job's clones have a name, and may be hundreds.
    let runs = workloads.chunk_by(move |a, b| a.name.is_some() && placeless(a) == placeless(b));
    runs.scan(0, |start, run| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let more = (first.target.path != last.target.path).then(|| " and others".to_owned());
        let apart =
            (first.offset_bytes != last.offset_bytes).then(|| " at different offsets".to_owned());
        let clones = (run.len() > 1).then(|| format!(" × {}", run.len()));
        let name =
            first.name.as_ref().map(|name| format!("{name}{} on ", clones.unwrap_or_default()));
        let range = *start..*start + run.len();
        *start = range.end;
        Some((range, joined([name, Some(first.target.path.clone()), more, apart], "")))
    })
}

/// `/mnt/data (ext4 on sda1 on sda)`.
pub fn target(target: &Target) -> String {
    let name = |layer: &Layer| layer.filesystem().map_or_else(|| layer.name.clone(), str::to_owned);
    // Only the first branch of the tree, or an array of many disks would fill the screen.
    let branch = target.stack.iter().zip(0..).take_while(|(layer, level)| layer.level == *level);
    let mut stack = branch.map(|(layer, _)| name(layer)).collect::<Vec<_>>().join(" on ");
    stack.extend(target.bottom().find_map(|layer| Some(format!(", {}", layer.model.as_ref()?))));
    if target.kind == TargetKind::Null {
        "no target".to_owned()
    } else if stack.is_empty() {
        target.path.clone()
    } else {
        format!("{} ({stack})", target.path)
    }
}

/// Every setting that bears on the result, with its default filled in.
pub fn workload(workload: &Workload) -> String {
    if let Some(count) = workload.file_count {
        let settings = [
            Some(format!("{} {}", workload.op, plural(count, "file"))),
            workload.file_sizes.as_ref().map(|sizes| format!("size {sizes}")),
            workload.files_per_directory.map(|files| format!("{files} in each directory")),
            Some(plural(workload.threads, "thread")),
            workload.directories.as_ref().map(|sharing| format!("{sharing} directories")),
            workload.flush.as_ref().map(|flush| format!("flush {flush}")),
            workload.drops_caches.then(|| "caches dropped".to_owned()),
        ];
        return joined(settings, ", ");
    }
    let Workload { op, pattern, mode, engine, depth, .. } = workload;
    let reads = workload.read_share.map(|share| format!(" ({} reads)", percent(share)));
    let offset = workload.offset_bytes;
    let region = [
        Some(format!("over {}", size(workload.size_bytes))),
        (offset > 0).then(|| format!("from {}", size(offset))),
        workload.files.map(|files| format!("in {files} files")),
    ];
    let length = [workload.trial_seconds.map(seconds), workload.trial_bytes.map(size)];
    let flush =
        workload.flush.as_deref().zip(workload.flush_with.as_deref()).map(|flush| match flush {
            _ if workload.target.tape.is_some() => "a filemark at the end".to_owned(),
            (_, "dsync") => "dsync".to_owned(),
            ("never", _) => "no flush".to_owned(),
            ("end", call) => format!("{call} at the end"),
            ("1", call) => format!("{call} after each write"),
            (writes, call) => format!("{call} every {writes} writes"),
        });
    let words = [
        Some(format!(
            "{pattern} {op}{} in blocks of {}",
            reads.unwrap_or_default(),
            block_sizes(workload)
        )),
        Some(format!("{mode}, {engine} engine")),
        workload.looping.as_ref().map(|place| format!("{place} loop")),
        Some(format!("depth {depth}, {}", plural(workload.threads, "thread"))),
        (workload.buffer_offset_bytes > 0)
            .then(|| format!("buffers offset by {}", plural(workload.buffer_offset_bytes, "byte"))),
        workload.pages.as_deref().map(pages),
        (*op != Op::Read && *op != Op::Trim).then(|| format!("{} data", workload.data)),
        workload.allocation.as_ref().map(|allocation| format!("allocation {allocation}")),
        flush,
        workload.write_cache.as_ref().map(|switch| format!("write cache {switch}")),
        workload.tape_compresses().map(|on| format!("compression {}", on_or_off(on))),
        Some(workload.tape_block_bytes.map_or_else(|| joined(region, " "), tape_blocks)),
        workload.think_seconds.zip(workload.think_after_ios).map(|(pause, ios)| match ios {
            1 => format!("a pause of {} after each request", seconds(pause)),
            _ => format!("a pause of {} every {ios} requests", seconds(pause)),
        }),
        workload.paced_iops.map(|iops| format!("paced at {} IOPS", count(iops))),
        workload.delay_seconds.map(|delay| format!("starting after {}", seconds(delay))),
        non_empty(joined(length, " or ")).map(|length| format!("for {length}")),
    ];
    joined(words.into_iter().chain(workload.other_labels().map(Some)), ", ")
}

fn block_sizes(workload: &Workload) -> String {
    match (&workload.read_block_mix, &workload.write_block_mix) {
        (Some(read), Some(write)) if read != write => {
            format!("{read} to read and {write} to write")
        }
        (Some(mix), _) | (_, Some(mix)) => mix.clone(),
        (None, None) => size(workload.block_bytes),
    }
}

pub fn tape_blocks(bytes: u64) -> String {
    if bytes == 0 {
        "variable block mode".to_owned()
    } else {
        format!("fixed blocks of {}", size(bytes))
    }
}

/// `huge pages`.
pub fn pages(pages: &str) -> String {
    format!("{} pages", if pages == Workload::MIXED_PAGES { "partly huge" } else { pages })
}

pub fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}
