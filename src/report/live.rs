//! What `watch` shows of a load that it did not start: a screen for a terminal, or a line for a pipe.

use super::describe::part_name;
use super::devices::{self, Bytes};
use super::document::{Document, Tone, printable};
use super::lists::{joined, non_empty};
use super::sections::{overview, owners, toll};
use crate::analysis::owners::worst;
use crate::plan::format::{duration, percent, rate};
use crate::record::{Case, CpuSummary, LoadKind, Record, Summary};

const MAX_PARTS_IN_A_LINE: usize = 3;
const MAX_OWNERS_IN_A_LINE: usize = 3;

/// Shows the traced machine's totals since the start.
pub fn owners_screen(case: &Case, summary: &Summary, record: &Record) -> Document {
    let mut document = Document::default();
    let time = duration(summary.wall_seconds);
    document.heading(format!("iotoll watch: totals over {time}. Ctrl-C ends."));
    document.lines(Tone::Strong, owners::answer(summary, &record.settings));
    owners::table(&mut document, case, summary, owners::MAX_OWNERS_IN_BRIEF);
    document.table(devices::rows(summary, "", Bytes::PerSecond));
    document
}

/// Shows one interval.
pub fn screen(case: &Case, summary: &Summary, record: &Record) -> Document {
    let program = (case.load == LoadKind::Attached).then_some(&case.label);
    let cpu = &summary.cpu;
    let mut document = Document::default();
    let idle = cpu.idle_share.map(|share| format!(", {} idle", percent(share))).unwrap_or_default();
    let speed =
        summary.overall.known_bytes_per_second().map(|known| format!("{} for ", rate(known.mean)));
    document.heading(format!("iotoll watch: {}{}{idle}", speed.unwrap_or_default(), cores(cpu)));
    let subject = program
        .map_or("The whole machine".to_owned(), |name| format!("{name}, beside all programs' I/O"));
    let method = format!("{subject}, by {}. Ctrl-C ends.", cpu.method);
    document.lines(Tone::Quiet, [method].into_iter().chain(footnote(summary, record)));
    let devices = devices::rows(summary, "", Bytes::PerSecond);
    document
        .lines(Tone::Plain, devices.is_empty().then(|| "No device is doing anything.".to_owned()));
    document.table(devices);
    toll::bill(&mut document, cpu);
    document
}

pub fn footnote(summary: &Summary, record: &Record) -> Option<String> {
    overview::root_would_add(record, !summary.cpu.includes_interrupts && !record.host.privileged)
}

fn cores(cpu: &CpuSummary) -> String {
    match cpu.cores {
        Some(cores) => format!("{:.3} cores", cores.mean),
        None => format!("{:.3} cores of its own", cpu.own_cores.mean),
    }
}

pub fn line(case: &Case, summary: &Summary, elapsed_seconds: f64) -> String {
    let busy = summary.devices.iter().filter(|one| one.read_bytes + one.write_bytes > 0);
    let devices =
        busy.map(|one| traffic(one.name.clone(), [one.write_bytes, one.read_bytes], summary));
    let devices = non_empty(joined(devices, ", ")).unwrap_or_else(|| "no I/O".to_owned());
    let mut parts: Vec<_> = summary.cpu.parts.iter().filter(|part| part.cores >= 0.0005).collect();
    parts.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    parts.truncate(MAX_PARTS_IN_A_LINE);
    let parts = joined(parts.iter().map(|p| format!("{} {:.3}", part_name(p), p.cores)), ", ");
    let cores = cores(&summary.cpu);
    let owners = worst_owners(summary).filter(|_| case.load == LoadKind::Machine);
    let causes = owners.unwrap_or(parts);
    printable(&format!("{elapsed_seconds:.1} s | {devices} | {cores} | {causes}")) + "\n"
}

fn traffic(name: String, [written_bytes, read_bytes]: [u64; 2], summary: &Summary) -> String {
    let moved = |verb: &str, bytes: u64| {
        (bytes > 0).then(|| format!("{verb} {}", rate(bytes as f64 / summary.wall_seconds)))
    };
    joined([Some(name), moved("written", written_bytes), moved("read", read_bytes)], " ")
}

fn worst_owners(summary: &Summary) -> Option<String> {
    let rows = worst(&summary.owners, MAX_OWNERS_IN_A_LINE);
    let named = rows.iter().filter(|owner| owner.io.bytes() > 0).map(|owner| {
        let bytes = [owner.io.device_written_bytes, owner.io.device_read_bytes];
        traffic(owners::full_name(owner), bytes, summary)
    });
    non_empty(joined(named, ", "))
}
