//! The table of `layers`, and its conclusion.

use super::huge_pages;
use crate::plan::format;
use crate::record::{
    Analysed, Bottleneck, Estimate, KernelLayer, LayerShare, Layers, Metric, Status,
};
use crate::report::document::{Document, Tone};
use crate::report::table::Row;

pub fn table(document: &mut Document, record: &Analysed, layers: &Layers) {
    document.table(record.cases.iter().enumerate().map(|(index, case)| {
        let row = Row::new("", &case.label);
        let summary = match &case.summary {
            Some(summary) if case.status != Status::Failed => summary,
            _ => return row.number("rate", case.status.word().to_owned()),
        };
        let latency = summary.overall.latency_ns;
        let step = layers.steps.iter().find(|step| step.below == index);
        row.metrics(&[Metric::BytesPerSecond], case.load, summary)
            .number("median", latency.map(|latency| format::nanoseconds(latency.p50)))
            .number("step", step.and_then(|step| step.median_latency_ns).map(signed))
            .number("p99", latency.map(|latency| format::nanoseconds(latency.p99)))
            .metrics(&[Metric::CpuNsPerIo], case.load, summary)
            .number("step", step.and_then(|step| step.cpu_ns_per_io).map(|ns| cost(ns, signed)))
    }));
    let note = "A step is the change from the row above; one in brackets may be noise.";
    document.lines(Tone::Quiet, [note.to_owned()]);
    document.table(layers.shares.iter().map(share));
}

fn share(share: &LayerShare) -> Row {
    let name = match share.name {
        KernelLayer::File => "the file layer, and pinning pages",
        KernelLayer::SystemCall => "the system call and iotoll's loop",
        KernelLayer::Block => "the block layer and its scheduler",
        KernelLayer::Driver => "the driver, the interrupt and waking",
    };
    Row::new("direct I/O spends on", name)
        .number("CPU per I/O", cost(share.cpu_ns_per_io, format::nanoseconds))
}

fn signed(ns: f64) -> String {
    format!("{}{}", if ns > 0.0 { "+" } else { "" }, format::nanoseconds(ns))
}

/// Puts a cost in brackets unless its interval excludes zero.
fn cost(ns: Estimate, show: fn(f64) -> String) -> String {
    let is_clear = ns.interval().is_some_and(|(low, high)| low > 0.0 || high < 0.0);
    if is_clear { show(ns.mean) } else { format!("({})", show(ns.mean)) }
}

pub fn conclusion(record: &Analysed, layers: &Layers) -> Option<String> {
    let row = |index: Option<usize>| {
        let case = record.cases.get(index?)?;
        Some((&case.label, case.summary.as_ref()?))
    };
    let rate = |index| Some(format::rate(row(index)?.1.overall.bytes_per_second.mean));
    let most = rate(layers.fastest)?;
    let least = rate(layers.slowest)?;
    let (cheapest_name, cheapest) = row(layers.cheapest)?;
    let cost = format::nanoseconds(cheapest.cpu.ns_per_io?.mean);
    let pages = huge_pages::caveat([&record.cases[layers.cheapest?]]);
    Some(if layers.conclusion? == Bottleneck::DeviceBound {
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
