//! One interval of what `watch` did not start: a screen for a terminal, or a line for a pipe.

use super::describe::part_name;
use super::devices::{self, Bytes};
use super::document::{Document, Tone, printable};
use super::lists::{joined, non_empty};
use super::sections::toll;
use super::table::Row;
use crate::plan::format::{percent, rate};
use crate::record::{CpuSummary, Summary};

const MAX_PARTS_IN_A_LINE: usize = 5;

/// The screen is about the whole machine, unless a program is named.
pub fn screen(summary: &Summary, program: Option<&str>) -> Document {
    let cpu = &summary.cpu;
    let mut document = Document::default();
    let idle = cpu.idle_share.map(|share| format!(", {} idle", percent(share))).unwrap_or_default();
    let speed =
        summary.overall.known_bytes_per_second().map(|known| format!("{} for ", rate(known.mean)));
    document.heading(format!("iotoll watch: {}{}{idle}", speed.unwrap_or_default(), cores(cpu)));
    let subject = program
        .map_or("The whole machine".to_owned(), |name| format!("{name}, beside all programs' I/O"));
    document.lines(Tone::Quiet, [format!("{subject}, by {}. Ctrl-C ends.", cpu.method)]);
    let devices = devices::rows(summary, "", Bytes::PerSecond);
    document
        .lines(Tone::Plain, devices.is_empty().then(|| "No device is doing anything.".to_owned()));
    document.table(devices);
    toll::bill(&mut document, cpu);
    document
}

fn cores(cpu: &CpuSummary) -> String {
    match cpu.cores {
        Some(cores) => format!("{:.3} cores", cores.mean),
        None => format!("{:.3} cores of its own", cpu.own_cores.mean),
    }
}

pub fn line(summary: &Summary, elapsed_seconds: f64) -> String {
    let devices = devices::rows(summary, "", Bytes::PerSecond).into_iter().map(Row::in_words);
    let devices = non_empty(joined(devices, ", ")).unwrap_or_else(|| "no I/O".to_owned());
    let mut parts: Vec<_> = summary.cpu.parts.iter().filter(|part| part.cores >= 0.0005).collect();
    parts.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    parts.truncate(MAX_PARTS_IN_A_LINE);
    let parts = joined(parts.iter().map(|p| format!("{} {:.3}", part_name(p), p.cores)), ", ");
    let cores = cores(&summary.cpu);
    printable(&format!("{elapsed_seconds:.1} s | {devices} | {cores} | {parts}")) + "\n"
}
