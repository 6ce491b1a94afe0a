//! Who caused the devices' work: the answer and the table of a traced machine, and a program's line.

use crate::analysis::owners::blame::{self, Blame, Direction};
use crate::analysis::owners::{lost_events, worst};
use crate::plan::format::{BYTES, DECIMAL_BYTES, FACTOR, count, percent, plural};
use crate::record::{Analysed, Case, DeviceIo, LoadKind, OwnerSummary, Settings, Summary};
use crate::report::document::{Document, Tone};
use crate::report::lists::joined;
use crate::report::table::Row;

/// The table names this many owners, unless the long format is asked for.
pub const MAX_OWNERS_IN_BRIEF: usize = 12;
/// A smaller share of metadata is not worth a place in a sentence.
const NOTABLE_METADATA_SHARE: f64 = 0.01;

/// Returns the record's case and its figures, if that is the whole machine with its owners.
pub fn traced_machine<'a>(record: &'a Analysed) -> Option<(&'a Case, &'a Summary)> {
    let (_, case, summary) = record.summarised().next()?;
    (case.load == LoadKind::Machine && !summary.owners.is_empty()).then_some((case.raw, summary))
}

pub fn answer(summary: &Summary, settings: &Settings) -> Vec<String> {
    match &blame::of(summary)[..] {
        [] if settings.devices.is_empty() => vec!["No data went to or from any disk.".to_owned()],
        [] => vec![format!("No data went to or from {}.", settings.devices.join(" or "))],
        blames => blames.iter().map(sentence).collect(),
    }
}

fn sentence(blame: &Blame) -> String {
    let flow = match blame.direction {
        Direction::Writes => format!("the writes to {}", blame.device),
        Direction::Reads => format!("the reads from {}", blame.device),
    };
    let rate = format!("{} a day", DECIMAL_BYTES.show(blame.bytes_per_day));
    let Some(owner) = blame.owner else { return format!("No owner was found for {flow}: {rate}.") };
    let subject = match (&owner.path, &owner.cgroup) {
        (Some(path), _) => format!("{path} accounts for"),
        (_, Some(cgroup)) if cgroup == "/" => "The root cgroup causes".to_owned(),
        _ => format!("{} causes", owner.name),
    };
    let metadata = blame.metadata_share.filter(|share| *share >= NOTABLE_METADATA_SHARE);
    let metadata = metadata.map(|share| format!("{} of it journal and metadata", percent(share)));
    format!(
        "{subject} {} of {flow}: {}.",
        percent(blame.share),
        joined([Some(rate), metadata], ", ")
    )
}

/// Names at most `most` owners. The figures are totals over the time that was watched.
pub fn table(document: &mut Document, case: &Case, summary: &Summary, most: usize) {
    let all = DeviceIo::sum(summary.owners.iter().map(|owner| owner.io));
    document.table(worst(&summary.owners, most).into_iter().map(|owner| {
        let (io, has_writes) = (owner.io, owner.io.device_written_bytes > 0);
        let share = io.device_written_bytes as f64 / all.device_written_bytes as f64;
        // The devices' counters do not say how much of a shortfall was metadata.
        let is_unknown = owner.name == OwnerSummary::UNATTRIBUTED && io.metadata_bytes == 0;
        Row::new("owner", &owner.name)
            .number("pid", owner.pid.map(|pid| pid.to_string()))
            .number("written", size(io.device_written_bytes as f64))
            .number("share", has_writes.then(|| percent(share)))
            .number("metadata", io.metadata_share().filter(|_| !is_unknown).map(percent))
            .number("read", size(io.device_read_bytes as f64))
            .number("flushes", flushes(io.flushes))
            .number("cores", owner.cores.map(|cores| format!("{cores:.4}")))
            .text("cgroup", owner.cgroup)
            .text("path", owner.path)
    }));
    let lost = lost_events(case, &summary.owners).map(|lost| {
        format!("The trace lost {}; their I/O is among the unattributed.", plural(lost, "event"))
    });
    document.lines(Tone::Quiet, lost);
}

/// Returns what tells an owner from its namesakes.
pub fn full_name(owner: &OwnerSummary) -> String {
    match (&owner.path, owner.pid) {
        (Some(path), _) => path.clone(),
        (_, Some(pid)) => format!("{} ({pid})", owner.name),
        _ => owner.name.clone(),
    }
}

/// Returns what a traced program caused at its devices: in one run, or in all the time watched.
pub fn of_program(case: &Case, summary: &Summary) -> Option<String> {
    let io = summary.owners.first().filter(|_| case.load.is_program())?.io;
    let runs = f64::from(summary.run.runs.unwrap_or(1));
    let metadata = io.metadata_share().map(|share| format!("({} metadata)", percent(share)));
    let written = format!("{} written", size(io.device_written_bytes as f64 / runs));
    // A command's table has its flushes, without the closing one that iotoll makes.
    let flushes = case.load.is_live().then(|| flushes(io.flushes));
    let figures = [
        Some(joined([Some(written), metadata], " ")),
        Some(format!("{} read", size(io.device_read_bytes as f64 / runs))),
        flushes.map(|n| format!("{n} {}", if n == "1" { "flush" } else { "flushes" })),
        summary.write_amplification.map(|ratio| format!("amplification {}", FACTOR.show(ratio))),
    ];
    (io != DeviceIo::default()).then(|| joined(figures, ", "))
}

fn size(bytes: f64) -> String {
    BYTES.show(bytes)
}

fn flushes(number: f64) -> String {
    if number < 1000.0 { format!("{number:.0}") } else { count(number) }
}
