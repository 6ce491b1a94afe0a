//! One interval of the live machine: a screen for a terminal, or a line for a pipe.

use super::describe::part_name;
use super::document::Column::{Number, Text};
use super::document::{Document, Tone, printable};
use super::lists::joined;
use super::sections::toll;
use crate::plan::format::{count, digits, percent, rate};
use crate::record::Summary;

const MOST_PARTS_IN_A_LINE: usize = 5;

pub fn screen(summary: &Summary) -> Document {
    let (cpu, seconds) = (&summary.cpu, summary.wall_seconds);
    let mut document = Document::default();
    let idle = cpu.idle_share.map(|share| format!(", {} idle", percent(share))).unwrap_or_default();
    document.heading(format!(
        "iotoll watch: {} for {} cores{idle}",
        rate(summary.overall.bytes_per_second.mean),
        digits(cpu.cores.mean)
    ));
    document.lines(Tone::Quiet, [format!("The whole machine, by {}. Ctrl-C ends.", cpu.method)]);
    let rows = summary.devices.iter().map(|device| {
        let [read, written] =
            [device.read_bytes, device.write_bytes].map(|bytes| rate(bytes as f64 / seconds));
        let [reads, writes] =
            [device.read_ios, device.write_ios].map(|ios| count(ios as f64 / seconds));
        vec![
            device.name.clone(),
            read,
            reads,
            written,
            writes,
            device.busy_share.map(percent).unwrap_or_default(),
        ]
    });
    document.table(
        &[
            Text("device"),
            Number("read"),
            Number("reads/s"),
            Number("written"),
            Number("writes/s"),
            Number("busy"),
        ],
        rows,
    );
    document.lines(
        Tone::Plain,
        summary.devices.is_empty().then(|| "No device is doing anything.".to_owned()),
    );
    toll::bill(&mut document, cpu);
    document
}

pub fn line(summary: &Summary, elapsed_seconds: f64) -> String {
    let devices = summary.devices.iter().map(|device| {
        let [read, written] = [device.read_bytes, device.write_bytes]
            .map(|bytes| rate(bytes as f64 / summary.wall_seconds));
        Some(format!("{} read {read} write {written}", device.name))
    });
    let devices = Some(joined(devices, ", ")).filter(|devices| !devices.is_empty());
    let mut parts: Vec<_> = summary.cpu.parts.iter().filter(|part| part.cores >= 0.0005).collect();
    parts.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    let parts = parts
        .iter()
        .take(MOST_PARTS_IN_A_LINE)
        .map(|part| Some(format!("{} {:.3}", part_name(part), part.cores)));
    let (devices, cores) = (devices.unwrap_or_else(|| "no I/O".to_owned()), summary.cpu.cores.mean);
    printable(&format!(
        "{elapsed_seconds:.1} s | {devices} | {cores:.3} cores | {}",
        joined(parts, ", ")
    )) + "\n"
}
