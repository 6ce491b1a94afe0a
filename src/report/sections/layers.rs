//! The table of `layers`, and its conclusion.

use super::huge_pages;
use crate::plan::format::{self, BYTES_PER_SECOND, NANOSECONDS};
use crate::record::{Estimate, LayerShare, Layers, Record, Status};
use crate::report::describe::cells;
use crate::report::document::Column::{Margin, MinorMargin, Number, Text};
use crate::report::document::{Document, Tone};

pub fn table(document: &mut Document, record: &Record, layers: &Layers) {
    let rows = record.cases.iter().enumerate().map(|(index, case)| {
        let mut row = vec![case.label.clone()];
        let Some(summary) = case.summary.as_ref().filter(|_| case.status != Status::Failed) else {
            return [row, vec![case.status.word().to_owned()]].concat();
        };
        let (latency, step) =
            (summary.overall.latency_ns, layers.steps.iter().find(|step| step.below == index));
        row.extend(cells(Some(summary.overall.bytes_per_second), BYTES_PER_SECOND));
        row.push(latency.map(|latency| format::nanoseconds(latency.p50)).unwrap_or_default());
        row.push(step.and_then(|step| step.median_latency_ns).map(signed).unwrap_or_default());
        row.push(latency.map(|latency| format::nanoseconds(latency.p99)).unwrap_or_default());
        row.extend(cells(summary.cpu.ns_per_io, NANOSECONDS));
        row.push(step.and_then(|step| step.cpu_ns_per_io).map(cpu_step).unwrap_or_default());
        row
    });
    let columns = [
        Text(""),
        Number("rate"),
        MinorMargin,
        Number("median"),
        Number("step"),
        Number("p99"),
        Number("CPU per I/O"),
        Margin,
        Number("step"),
    ];
    document.table(&columns, rows);
    document.lines(
        Tone::Quiet,
        ["A step is the change from the row above; one in brackets may be noise.".to_owned()],
    );
    if !layers.shares.is_empty() {
        document.table(
            &[Text("direct I/O spends on"), Number("CPU per I/O")],
            layers.shares.iter().map(share),
        );
    }
}

fn share(share: &LayerShare) -> Vec<String> {
    let name = match share.name {
        "file" => "the file layer, and pinning pages",
        "system-call" => "the system call and iotoll's loop",
        "block" => "the block layer and its scheduler",
        _ => "the driver, the interrupt and waking",
    };
    let cost = share.cpu_ns_per_io;
    vec![name.to_owned(), in_brackets_unless_clear(cost, format::nanoseconds(cost.mean))]
}

fn signed(ns: f64) -> String {
    format!("{}{}", if ns > 0.0 { "+" } else { "" }, format::nanoseconds(ns))
}

fn cpu_step(step: Estimate) -> String {
    in_brackets_unless_clear(step, signed(step.mean))
}

fn in_brackets_unless_clear(figure: Estimate, text: String) -> String {
    let is_clear = figure.interval().is_some_and(|(low, high)| low > 0.0 || high < 0.0);
    if is_clear { text } else { format!("({text})") }
}

pub fn conclusion(record: &Record, layers: &Layers) -> Option<String> {
    let row = |index: Option<usize>| {
        let case = record.cases.get(index?)?;
        Some((&case.label, case.summary.as_ref()?))
    };
    let ((_, fastest), (_, slowest), (cheapest_name, cheapest)) =
        (row(layers.fastest)?, row(layers.slowest)?, row(layers.cheapest)?);
    let [most, least] =
        [fastest, slowest].map(|summary| format::rate(summary.overall.bytes_per_second.mean));
    let cost = format::nanoseconds(cheapest.cpu.ns_per_io?.mean);
    let pages = huge_pages::caveat([&record.cases[layers.cheapest?]]);
    Some(if layers.conclusion.as_ref()? == "device-bound" {
        format!(
            "Device-bound: the direct paths agree, so {most} is the device's ceiling for this workload. The cheapest is {cheapest_name}, at {cost} per I/O{pages}."
        )
    } else {
        let allowed = format::rate(cheapest.cpu.one_core_bytes_per_second?);
        format!(
            "Host-bound: the direct paths run at {least} to {most}, limited by the way in rather than the device. The cheapest, {cheapest_name} at {cost} per I/O{pages}, would allow {allowed} on one core."
        )
    })
}
